"""Buy and hold, under the terms of the runs that it is measured against."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from btcore.replay import replay_under
from btcore.results.result import Result
from btcore.strategies.portfolios import BuyAndHold, Hold


class Benchmark(NamedTuple):
    """`sizing` says in words what it holds."""

    result: Result
    sizing: str


def benchmark(result: Result, *others: Result) -> Benchmark:
    """Buy and hold on a result's feed and terms. Without cash, `others` help to size it."""
    terms = replace(result.terms, close=result.terms.close and "end")  # It holds overnight.
    replay = partial(replay_under, feed=result.feed, terms=terms, compiled=_is_long(result))
    in_lots = ", in whole lots" * any(terms.lot)
    if terms.cash is not None:
        run = replay(BuyAndHold())
        limited = any(np.isfinite(bounds.high) for bounds in terms.bounds)
        sizing = "equal weights of all the cash" if len(result.names) > 1 else "all the cash"
        return Benchmark(run, sizing + in_lots + ", as far as the bounds allow" * limited)
    highest = np.array([bounds.high for bounds in terms.bounds])
    held = [found.sizes for each in (result, *others) if (found := each.metrics.holdings)]
    if np.any(held):
        quantities = np.mean(held, axis=0)
        sizing = f"the mean absolute position of the strateg{'ies' if len(held) > 1 else 'y'}"
    elif np.isfinite(highest).all():
        quantities, sizing = highest, "the upper bound"
    else:
        quantities, sizing = np.ones(len(highest)), "for want of a better size"
    lots = np.array(terms.lot)
    whole = np.ceil(quantities / np.where(lots, lots, 1) - 1e-9) * lots
    quantities = np.minimum(np.where(lots, whole, quantities), highest)
    sizing += in_lots
    if len(set(quantities)) == 1:
        sizing = f"a position of {quantities[0]:,.4g}, {sizing}"
    return Benchmark(replay(Hold(quantities=quantities.tolist())), sizing)


def _is_long(result: Result) -> bool:
    """Whether compiling is quicker than plain Python, to which an episode is like 100 ticks."""
    unscored = (result.terms.warmup + 100) * len(result.totals["pnl"])
    return bool((result.summed["ticks"] + unscored) * len(result.names) > 100_000)
