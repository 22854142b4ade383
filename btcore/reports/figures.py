"""Which figures a report has, and those that are not over time."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from btcore.arrays import Floats
from btcore.reports import bars
from btcore.reports.contents import Entry, shared_optimum
from btcore.reports.history_figures import HistoryFigures
from btcore.reports.vega import Figure, Spec
from btcore.results.summary import costs_of
from btcore.text import counted

MOST_STRATEGIES = 30
POINTS = 12_000
_MOST_ASSET_BARS = 20


def charted(entries: Sequence[Entry], room: int = MOST_STRATEGIES) -> list[Entry]:
    """The entries that there is room for: those with the best PnL, in their own order."""
    best = np.argsort([-entry.mean("pnl") for entry in entries], kind="stable")[:room]
    return [entries[index] for index in sorted(best)]


def figures_of(entries: Sequence[Entry], points: int = POINTS) -> list[Figure]:
    """In the page's order. Each chart over time has at most about `points` points."""
    entries = charted(entries)
    first = [*_shares(entries), *_histograms(entries)]
    last = [_costs(entries), *_assets(entries)]
    if not any(entry.curves for entry in entries):
        return [*first, *last]
    over_time = HistoryFigures(entries, points)
    pnl, drawdown = over_time.pnl_and_drawdown()
    return [pnl, *first, *over_time.prices(), *over_time.recorded(), drawdown, *last]


def _figure(entries: Sequence[Entry], name: str, title: str, caption: str, chart: Spec) -> Figure:
    return Figure(name, title, caption, [chart], [entry.name for entry in entries])


def _pnl_title(entries: Sequence[Entry]) -> str:
    return "PnL per episode" if any(entry.episodes > 1 for entry in entries) else "PnL"


def _shares(entries: Sequence[Entry]) -> Iterator[Figure]:
    shares = [entry.share for entry in entries]
    if not any(shares):
        return
    marks = {"optimum": 1.0}
    if (best := shared_optimum(entries)) and (bound := best.share(best.bound)):
        marks["full information"] = bound.value
    values, low, high = np.array([share or [None] * 3 for share in shares], float).T
    yield _figure(
        entries,
        "share-of-optimum",
        "Share of the optimum",
        "Mean PnL over that of the Bayes-optimal strategy on the same paths, with a 95% "
        "confidence interval. Only a trader who saw the hidden regimes could expect more.",
        bars.shares(values, low, high, marks),
    )


def _histograms(entries: Sequence[Entry]) -> Iterator[Figure]:
    rows = " Each row is scaled to its own tallest bar." if len(entries) > 1 else ""
    histograms = partial(bars.histograms, rows=len(entries) > 1)
    if any(entry.episodes > 1 for entry in entries):
        totals = [entry.result.totals["pnl"] for entry in entries]
        caption = "How many episodes ended with each net PnL." + rows
        chart = histograms(totals, "PnL of an episode", "Episodes")
        yield _figure(entries, "episode-totals", "Episode totals", caption, chart)
    elif any(entry.curves for entry in entries):
        levels: list[Floats] = [np.empty(0)] * len(entries)
        rewards = levels.copy()
        for key, result in enumerate(entry.result for entry in entries):
            if history := result.history:
                (scored,) = history.first_rows(result.terms.warmup)
                levels[key], rewards[key] = history.pnl[scored:], history.reward[scored:]
        step = "interval" if any(entry.sampled for entry in entries) else "tick"
        yield _figure(
            entries,
            "cumulative-reward-histogram",
            "Distribution of cumulative reward",
            f"How many {step}s ended with PnL at each level." + rows,
            histograms(levels, "Cumulative PnL", f"{step.title()}s"),
        )
        yield _figure(
            entries,
            "step-rewards",
            "Step rewards",
            f"The change in PnL over one {step}. Heights are logarithmic, so that rare large "
            "steps show." + rows,
            histograms(rewards, f"Reward of one {step}", f"{step.title()}s", log=True),
        )


def _costs(entries: Sequence[Entry]) -> Figure:
    def means(total: str) -> Floats:
        return np.array([entry.mean(total) for entry in entries])

    costs = {total.title(): means(total) for total in costs_of(entry.result for entry in entries)}
    title = _pnl_title(entries)
    chart = bars.waterfalls(means("gross_pnl"), costs, means("pnl"), title)
    caption = "Gross PnL is what the same fills would have earned at the mid and without fees."
    return _figure(entries, "gross-to-net", "From gross to net", caption, chart)


def _assets(entries: Sequence[Entry]) -> Iterator[Figure]:
    (entry, *others), result = entries, entries[0].result
    if others or len(result.names) == 1:
        return
    pnl = result.asset_pnl / entry.episodes
    largest = np.argsort(-np.abs(pnl), kind="stable")[:_MOST_ASSET_BARS]
    shown = largest[np.argsort(-pnl[largest], kind="stable")]
    caption = "Net of each asset's own spread and fees."
    if len(shown) < len(pnl):
        caption += f" The {len(shown)} largest of {counted(len(pnl), 'asset')} are shown."
    chart = bars.signed_bars(pnl[shown], _pnl_title(entries))
    names = [result.names[asset] for asset in shown]
    yield Figure("pnl-by-asset", "PnL by asset", caption, [chart], names)
