"""`audit`: whether a result's tables follow from its fills, its orders and its terms."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from btcore.errors import SettingError
from btcore.feeds.feed import Feed
from btcore.results.result import Reportable, Result
from btcore.testing.auditing.books import ULPS, Books, Fills
from btcore.testing.auditing.tables import Tables
from btcore.testing.errors import AuditError


@dataclass(frozen=True)
class Audit:
    """What was found to agree. `tolerance` is the most that one tick's PnL could have been off."""

    ticks: int
    fills: int
    tolerance: float

    def __str__(self) -> str:
        return (
            f"The books agree: {self.fills:,} fill(s) over {self.ticks:,} tick(s), "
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


@np.errstate(invalid="ignore")
def _audit(result: Result) -> Audit:
    tables = Tables(result)
    fills = Fills(tables)
    books = Books(tables, fills)
    fills.compare(tables)
    if isinstance(result.feed, Feed):
        _compare_feed(tables, result.feed)
    _compare_orders(tables, fills)
    books.compare_ticks()
    _compare_filled(tables)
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


def _compare_orders(tables: Tables, fills: Fills) -> None:
    """Each fill must belong to an order, and keep to it."""
    once = tables.frames["orders"].select(pl.struct("episode", "order").is_first_distinct())
    tables.require("orders", "order", once.to_series().to_numpy(), "an earlier row has that id")
    orders = tables.frames["orders"].filter(once.to_series())
    pairs = tables.frames["fills"].join(
        orders, on=["episode", "order"], how="left", suffix="_asked", maintain_order="left"
    )
    latency = [0 if each.by_time else each.length for each in tables.terms.latency]
    delay = [each.length if each.by_time else 0 for each in tables.terms.latency]
    asset, col = fills.asset[fills.back], pl.col
    side, is_limit, closes = col("quantity").sign(), col("type") == "limit", col("type") == "close"
    waited = (col("time") - col("time_asked")).dt.total_nanoseconds().fill_null(0)
    arrived = (col("tick") - col("tick_asked") >= pl.Series(np.array(latency)[asset])) & (
        waited >= pl.Series(np.array(delay)[asset])
    )
    generous = side * (col("price") - col("price_asked")) > 1e-11 * col("price").abs()
    rules = (
        ("order", col("tick_asked").is_not_null(), "there is no such order"),
        ("asset", col("asset") == col("asset_asked"), "its order is for another"),
        ("type", col("type") == col("type_asked"), "its order is of another"),
        ("quantity", side * col("quantity_asked") > 0, "its order is on the other side"),
        ("tick", col("tick") >= tables.terms.warmup, "that is during the warm-up"),
        ("tick", closes | arrived, "its order had not arrived by then"),
        ("price", ~is_limit | ~generous, "that is beyond its order's limit"),
        ("maker", is_limit | ~col("maker"), "only a limit order can rest"),
    )
    found = pairs.select(**{rule: holds.fill_null(False) for _, holds, rule in rules})
    for column, _, rule in rules:
        tables.require("fills", column, found[rule].to_numpy(), rule)
    for table in ("fills", "orders"):
        same = tables.column(table, "time") == tables.column("ticks", "time")[tables.rows(table)]
        tables.require(table, "time", same, "its tick has another")


def _compare_filled(tables: Tables) -> None:
    """Each order's outcome must be that of its fills."""
    quantity, price = pl.col("quantity"), pl.col("price")
    sums = (
        tables.frames["fills"]
        .group_by("episode", "order")
        .agg(
            total=quantity.sum(),
            paid=(quantity * price).sum(),
            highest=price.abs().max(),
            parts=pl.len(),
            last=pl.col("tick").max(),
        )
    )
    orders = tables.frames["orders"].join(
        sums, on=["episode", "order"], how="left", maintain_order="left"
    )
    total, parts, last = (orders[key].fill_null(0).to_numpy() for key in ("total", "parts", "last"))
    asked, episode = orders["quantity"].to_numpy(), orders["episode"].to_numpy()
    tables.settle_orders(
        np.where(parts > 0, tables.edges[episode] + last, tables.edges[episode + 1] - 1)
    )
    tables.agree("orders", "filled", total, ULPS * parts * abs(total), "its fills come to {!r}")
    average, slack = orders["paid"] / orders["total"], ULPS * parts * orders["highest"].to_numpy()
    tables.agree("orders", "fill_price", average.to_numpy(), slack, "its fills average {!r}")
    # The table of orders takes a billionth of an order to be rounding error.
    left, dust = abs(asked) - abs(total), 1e-9 * abs(asked)
    tables.require("orders", "quantity", ~(left < -dust), "its fills come to {!r}", total)
    complete = (orders["status"] != "filled").to_numpy() | (left <= dust)
    tables.require("orders", "status", complete, "its fills come to only {!r}", total)
    rejected, expired, cut = (
        tables.by_episode(episode, (orders["status"] == status).to_numpy()).astype(int)
        for status in ("rejected", "expired", "cut")
    )
    tables.agree("episodes", "orders_rejected", rejected, 0, "the orders give {!r}")
    # An order that was cut to less than its dust shows as cut, even if the rest then expired.
    counted = tables.column("episodes", "orders_expired").clip(expired, expired + cut)
    tables.agree("episodes", "orders_expired", counted, 0, "the orders give {!r}")
