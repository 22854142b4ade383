"""Look-ahead: change what comes after a tick, and nothing up to that tick may change."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from btcore.arrays import Ints
from btcore.engine.series import Series
from btcore.feeds import rows
from btcore.feeds.feed import Feed
from btcore.testing.checking.behaviour import Behaviour, Difference, behaviour, first_difference
from btcore.testing.checking.case import Case, Fault, Inputs, Trial
from btcore.testing.quirks import is_market_data, is_price, moved

_ROUNDING = 1e-9  # A causal filter may still be computed from the whole array, as by an FFT.
_CUTS = 6
_ADVICE = (
    "Compute each value from its own tick and earlier ones: no negative shift, centred window, "
    "backfill, or statistic of the whole sample."
)


def _diverted(series: Series, cut: int, push: float) -> Series:
    """From the cut on, every column goes far up or far down, and by uneven amounts."""
    later = rows.row_ticks(series) >= cut
    amount = later * push * (1 + np.random.default_rng(cut).random(series.rows))
    columns = dict(moved(series, amount).columns)
    for name, values in series.columns.items():
        if not is_market_data(name):
            columns[name] = values + amount * (1 + 2 * abs(values))
        elif not is_price(name):
            columns[name] = -values * (2 * later - 1) if "side" in name else values * 2.0**amount
    return replace(series, columns=columns)


def _other_futures(case: Case, cut: int) -> Iterator[Inputs]:
    """Assets move by different amounts, in either order, so that ratios and ranks change too."""
    feed = case.feed
    for direction in (1, -1):
        pushes = [direction * (1 + asset % 3) for asset in range(feed.assets)]
        series = map(_diverted, feed.series, [cut] * feed.assets, pushes)
        yield case.inputs(replace(feed, series=tuple(series)))


def _cuts(ticks: int, count: int, favoured: Ints) -> list[int]:
    """Where the future begins: anywhere in a short feed, or else often after a favoured tick."""
    if ticks <= 2 * _CUTS:
        return [*range(1, ticks)]
    random, favoured = np.random.default_rng(ticks), favoured[favoured < ticks - 1]
    chosen = [*favoured[:1], *random.permutation(favoured)[: count // 2]]
    chosen += [*random.integers(ticks - 1, size=count)]
    return sorted({int(tick) + 1 for tick in chosen[:count]})


def _column(feed: Feed, name: str) -> Behaviour:
    found = {}
    for series in feed.series:
        values = np.full(feed.ticks, np.nan)
        values[rows.row_ticks(series)] = series.columns.get(name, np.nan)
        found[f"the column {name!r}" + f" of {series.name}" * (feed.assets > 1)] = values
    return found


def _fault(found: Difference, cut: int) -> Fault:
    changed = f"if only the data from tick {cut} on is changed"
    return Fault("look-ahead", f"{found.between('on this feed', changed)}\n{_ADVICE}")


def columns_are_causal(trial: Trial) -> None:
    """A column that the strategy reads must be known by its tick, whatever is done with it."""
    case, feed = trial.case, trial.inputs.feed
    if case.features is None:
        return
    missing = [rows.row_ticks(each)[np.isnan(rows.row_mids(each))] for each in feed.series]
    unread: set[str] = set()
    for cut in _cuts(feed.ticks, 2 * _CUTS, np.concatenate([[0], *missing])):
        for _, other in _other_futures(case, cut):
            for name in sorted(case.session.computed - unread):
                columns = _column(feed, name), _column(other, name)
                if found := first_difference(*columns, _ROUNDING, cut):
                    if trial.reads(name):
                        raise _fault(found, cut)
                    unread.add(name)


def ignores_the_future(trial: Trial) -> None:
    """Each run stops at its cut, and `close` is left out because it knows where a run stops."""
    case = trial.case
    whole = case.run(trial.inputs, close=None) if case.settings.get("close") else trial.result
    done, ordered = behaviour(whole), np.unique(whole.orders["tick"])
    cuts = _cuts(case.feed.ticks, _CUTS, ordered)
    for cut in cuts if case.precomputes else cuts[-1:]:
        if cut <= whole.terms.warmup:
            continue
        for strategy, feed in _other_futures(case, cut) if case.precomputes else [trial.inputs]:
            past = case.run(Inputs(strategy, rows.slice_ticks(feed, 0, cut)), close=None)
            if found := first_difference(done, behaviour(past), _ROUNDING, cut):
                raise _fault(found, cut)
