"""Makes a failing case as small as it can be while it still fails in the same way.

Hypothesis cannot do this job: the feed may be the user's own, or thousands of ticks long.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from btcore.engine.series import Kind, Series
from btcore.errors import BtcoreError
from btcore.feeds import rows
from btcore.feeds.feed import Feed
from btcore.strategy import Strategy
from btcore.testing.checking.case import Case, Fault, Trial, with_parameters
from btcore.testing.checking.rules import fault_in
from btcore.testing.quirks import is_market_data, with_prices, with_series, without_columns

_ATTEMPTS = 400
_TICKS_REPLAYED = 3_000_000


class _Shrinker:
    def __init__(self, case: Case, fault: Fault) -> None:
        self.case, self.fault = case, fault
        self._attempts, self._ticks = _ATTEMPTS, _TICKS_REPLAYED

    def accepts(self, case: Case) -> bool:
        """A fault that comes by chance must come several times over, to come in the example."""
        if self._attempts <= 0 or self._ticks <= 0:
            return False
        self._attempts, self._ticks = self._attempts - 1, self._ticks - case.feed.ticks
        for _ in range(3 if self.fault.rule == "determinism" else 1):
            try:
                fault = fault_in(Trial(case), self.fault.rule)
            except BtcoreError:  # The terms no longer suit the feed.
                return False
            if fault is None or fault.sign != self.fault.sign:
                return False
        self.case, self.fault = case, fault or self.fault
        return True

    def keeps(self, ticks: np.ndarray) -> bool:
        feed = replace(rows.take_ticks(self.case.feed, ticks), continues=False)
        return self.accepts(replace(self.case, feed=feed))

    def cut_the_ends(self) -> None:
        for from_the_end in (True, False):
            step = self.case.feed.ticks // 2
            while step:
                ticks = np.arange(self.case.feed.ticks)
                if not self.keeps(ticks[:-step] if from_the_end else ticks[step:]):
                    step //= 2
                step = min(step, self.case.feed.ticks // 2)

    def cut_the_middle(self) -> None:
        step = self.case.feed.ticks // 2
        while step and self.case.feed.ticks // step < 20:
            start = 0
            while start + step <= self.case.feed.ticks > step:
                if not self.keeps(
                    np.delete(np.arange(self.case.feed.ticks), np.s_[start : start + step])
                ):
                    start += step
            step //= 2

    def try_each(self, changes: Callable[[Case], Iterator[Callable[[Case], Case]]]) -> None:
        for change in changes(self.case):
            if (changed := change(self.case)) is not self.case:
                self.accepts(changed)


def _parameters(case: Case) -> Iterator[Callable[[Case], Case]]:
    """Shorter windows need fewer ticks, and an array need be no longer than the feed."""

    def lowered(name: str, most: int, case: Case) -> Case:
        assert isinstance(case.subject, Strategy)
        value = getattr(case.subject, name)
        is_array = isinstance(value, np.ndarray)
        if (len(value) if is_array else value) <= most:
            return case
        smaller = value[:most] if is_array else most
        return replace(case, subject=with_parameters(case.subject, {name: smaller}))

    for name, value in (
        case.subject.parameters.items() if isinstance(case.subject, Strategy) else ()
    ):
        if type(value) is int:
            yield from (partial(lowered, name, most) for most in (2, 3, 5, 10))
        elif isinstance(value, np.ndarray) and value.ndim and name not in case.session.computed:
            yield partial(lowered, name, case.feed.ticks)


def _terms(case: Case) -> Iterator[Callable[[Case], Case]]:
    def without(name: str, case: Case) -> Case:
        return replace(case, settings={k: v for k, v in case.settings.items() if k != name})

    yield from (partial(without, name) for name in sorted(case.settings, reverse=True))


def _data(case: Case) -> Iterator[Callable[[Case], Case]]:
    """Fewer assets, plainer kinds, no clock, fewer columns and rounder prices."""

    def to_feed(change: Callable[[Feed], Feed]) -> Callable[[Case], Case]:
        return lambda case: replace(case, feed=change(case.feed))

    def drop(name: str, feed: Feed) -> Feed:
        kept = tuple(each for each in feed.series if each.name != name)
        return replace(feed, series=kept or feed.series)

    def plainer(series: Series) -> Series:
        own = {k: v for k, v in series.columns.items() if not is_market_data(k)}
        columns = {"price": rows.row_mids(series), **own}
        return Series(series.name, Kind.PRICES, columns, series.ticks, None, series.halted)

    def rounded(digits: int, series: Series) -> Series:
        return with_prices(series, lambda values: values.round(digits))

    names = {name for series in case.feed.series for name in series.columns}
    spare = names - {"price", "bid", "ask", "open", "close"}
    changes: list[Callable[[Feed], Feed]] = [
        *(partial(drop, name) for name in reversed(case.feed.names)),
        partial(with_series, change=plainer),
        partial(with_series, change=lambda series: replace(series, halted=None)),
        lambda feed: with_series(replace(feed, time=None), lambda one: replace(one, opened=None)),
        partial(without_columns, names=spare),
        *(partial(without_columns, names={name}) for name in sorted(spare)[:40]),
        *(partial(with_series, change=partial(rounded, digits)) for digits in (4, 2, 0)),
    ]
    yield from map(to_feed, changes)


def shrunk(case: Case, fault: Fault) -> tuple[Case, Fault]:
    shrinker = _Shrinker(case, fault)
    shrinker.try_each(_terms)
    shrinker.try_each(_parameters)
    shrinker.cut_the_ends()
    shrinker.cut_the_middle()
    shrinker.try_each(_data)
    shrinker.try_each(_parameters)
    return shrinker.case, shrinker.fault
