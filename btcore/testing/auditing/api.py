"""`audit`: whether a result's tables follow from its fills, its orders and its terms."""

from dataclasses import dataclass

import numpy as np

from btcore.errors import SettingError
from btcore.feeds.feed import Feed
from btcore.results.result import Reportable, Result
from btcore.testing.auditing.books import ULPS, Books, Fills
from btcore.testing.auditing.orders import Orders
from btcore.testing.auditing.tables import Tables
from btcore.testing.errors import AuditError
from btcore.text import counted


@dataclass(frozen=True)
class Audit:
    """What was found to agree. `tolerance` is the most that one tick's PnL could have been off."""

    ticks: int
    fills: int
    tolerance: float

    def __str__(self) -> str:
        return (
            f"The books agree: {counted(self.fills, 'fill')} over {counted(self.ticks, 'tick')}, "
            f"to within {self.tolerance:.1e} a tick."
        )


def audit(result: Reportable) -> Audit:
    """Derive the books again from the fills, and compare every table with them.

    Args:
        result: A result, or a comparison, that was run with keep="all".

    Raises:
        AuditError: Naming the table, row and column that disagree first.
    """
    __tracebackhide__ = True
    if not isinstance(result, Reportable):
        raise SettingError(f"audit takes the result of a backtest, not a {type(result).__name__}.")
    try:
        done = [_audit(each) for each in result.results.values()]
    except AuditError as error:
        raise error.with_traceback(None) from None
    return Audit(
        sum(each.ticks for each in done),
        sum(each.fills for each in done),
        max(each.tolerance for each in done),
    )


@np.errstate(invalid="ignore", divide="ignore")
def _audit(result: Result) -> Audit:
    tables = Tables(result)
    orders = Orders(tables)
    fills = Fills(tables, orders.first_fills)
    books = Books(tables, fills)
    fills.compare(tables)
    if isinstance(result.feed, Feed):
        _compare_feed(tables, result.feed)
    orders.compare_fills()
    books.compare_ticks()
    orders.compare_outcomes()
    books.compare_episodes()
    tables.conclude()
    for metric in ("total_pnl", "gross_pnl", "spread", "fees", "borrow", "volume", "fills"):
        column = metric.removeprefix("total_")
        shown, values = result.metrics[metric], tables.column("episodes", column)
        if not abs(shown - values.sum()) <= ULPS * len(values) * abs(values).sum():
            message = f"{metric} is {shown!r}, but the episodes give {values.sum().item()!r}."
            raise AuditError(f"{result.name}: the metric {message}", "metrics", 0, metric)
    return Audit(len(tables.tick), len(fills.row), float(books.step_slack.max()))


def _compare_feed(tables: Tables, feed: Feed) -> None:
    lengths, played = np.diff(feed.episode_edges), np.diff(tables.edges)
    if len(lengths) != len(played):
        message = f"{len(played):,} episodes are in the tables, and {len(lengths):,} in the feed."
        raise AuditError(f"{tables.name}: {message}", "episodes", min(len(played), len(lengths)))
    whole = (played == lengths) | (tables.column("episodes", "ruined") & (played < lengths))
    tables.require("episodes", "ticks", whole, "the feed's episode has {:,} in all", lengths)
    ticks = np.minimum(feed.episode_edges[tables.episode] + tables.tick, feed.ticks - 1)
    marks = np.stack([feed.marks(asset)[ticks] for asset in range(feed.assets)], axis=1)
    tables.agree("positions", "mid", marks, 0, "the feed has {!r}")
    if feed.time is not None:
        same = tables.column("ticks", "time") == feed.time[ticks]
        tables.require("ticks", "time", same, "the feed has another")
