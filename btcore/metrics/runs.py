"""The figures of a backtest, each worked out when it is first read."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from btcore.arrays import Floats
from btcore.durations import DAY
from btcore.engine.terms import Interval
from btcore.errors import SettingError, suggest
from btcore.feeds.feed import Feed
from btcore.metrics import activity, figures, trading
from btcore.metrics.grid import EACH_TICK, MINUTE, Calendar, Every, Grid, interval, moves, spelled
from btcore.metrics.inputs import confidence, yearly
from btcore.metrics.periods import Curve, Periods
from btcore.metrics.risk import tail_losses

if TYPE_CHECKING:
    from btcore.results.result import Result

_DEFAULTS: WeakKeyDictionary[Feed, Interval] = WeakKeyDictionary()


def _default_step(feed: Feed) -> Interval:
    if feed.time is not None and feed not in _DEFAULTS:
        moved = moves(map(feed.marks, range(feed.assets)), feed.ticks)
        _DEFAULTS[feed] = Calendar(feed.time, moved, feed.zone).default
    return _DEFAULTS.get(feed, EACH_TICK)


def keep_for(feed: Any) -> str:
    """The least that a run on this feed can `keep` and still have its default risk figures."""
    step = _default_step(feed) if isinstance(feed, Feed) else EACH_TICK
    if not step.by_time:
        return "all"
    if step.length == DAY and feed.zone != "UTC":  # Kept intervals are counted in UTC.
        step = Interval(15 * MINUTE, by_time=True)
    return str(spelled(step))


class Metrics(Mapping[str, Any]):
    """A run's figures by name. One that is undefined, or needs what was not kept, is None."""

    def __init__(
        self,
        result: "Result",
        found: dict[str, Any],
        step: Interval | None = None,
        periods_per_year: float | None = None,
        level: float = 0.95,
    ) -> None:
        self._result, self._found = result, found
        self._step, self._periods_per_year, self._level = step, periods_per_year, level

    def __getitem__(self, name: str) -> Any:
        if name in self._result.summed:
            return self._result.summed[name]
        if name not in _GROUP_OF:
            raise UnknownMetricError(f"There is no metric {name!r}. {suggest(str(name), self)}")
        if name not in self._found:
            names, work = _GROUP_OF[name]
            self._found |= zip(names, work(self) or [None] * len(names), strict=True)
        return self._found[name]

    def __contains__(self, name: object) -> bool:
        return name in self._result.summed or name in _GROUP_OF

    def __iter__(self) -> Iterator[str]:
        return iter([*self._result.summed, *_GROUP_OF])

    def __len__(self) -> int:
        return len(self._result.summed) + len(_GROUP_OF)

    def __repr__(self) -> str:
        width = max(map(len, self))
        return "\n".join(f"{name:{width}}  {_shown(value)}" for name, value in self.items())

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)  # Without the run, which may be gigabytes.

    @property
    def grid(self) -> Grid | None:
        """The periods behind the risk figures. None if only totals were kept."""
        return self._periods and self._periods.grid

    @property
    def returns(self) -> Floats:
        """Each period's return, or without cash its PnL, with all episodes in a row."""
        if self._periods is None:
            raise SettingError("This run kept only totals. Run it with keep='all' or an interval.")
        return self._periods.returns.copy()

    @property
    def pnl_periods(self) -> Periods | None:
        """The periods of `returns`, with each one's PnL even where there is cash."""
        curve, periods = self._curve, self._periods
        if curve and periods and curve.capital:
            return replace(curve, capital=None).cut(periods.grid.step)
        return periods

    @property
    def holdings(self) -> activity.Holdings | None:
        if self._curve and "_holdings" not in self._found:
            self._found["_holdings"] = activity.holdings(self._result, self._curve)
        return self._found.get("_holdings")

    @property
    def _curve(self) -> Curve | None:
        if "_curve" not in self._found:
            self._found["_curve"] = _curve_of(self._result)
        return self._found.get("_curve")

    @property
    def _periods(self) -> Periods | None:
        curve, feed = self._curve, self._result.feed
        if curve and "_periods" not in self._found:
            usual = curve.calendar.default if curve.calendar else EACH_TICK
            if curve.kept and curve.kept.by_time and isinstance(feed, Feed):
                usual = _default_step(feed)
            periods = curve.cut(self._step or curve.step_near(usual))
            self._found["_periods"] = periods.with_factor(self._periods_per_year)
        return self._found.get("_periods")

    def _falls(self, periods: Periods) -> tuple[Any, ...]:
        compound = self._result.terms.cash is not None
        depth = self["max_relative_drawdown" if compound else "max_drawdown"]
        return figures.falls(periods, compound, self["total_pnl"], depth)


def _shown(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.4f}" if abs(value) >= 1 else f"{value:.4g}"
    return f"{value:,}" if isinstance(value, int) else str(value)


class UnknownMetricError(SettingError, KeyError):
    __str__ = SettingError.__str__


def _curve_of(result: "Result") -> Curve | None:
    history, terms = result.history, result.terms
    if history is None:
        return None
    calendar = None
    if history.time is not None:
        moved = moves(map(history.mid, range(len(result.names))), len(history.pnl))
        calendar = Calendar(history.time, moved, result.zone)
    kept = terms.keep if isinstance(terms.keep, Interval) else None
    scored = history.first_rows(terms.warmup + 1)
    return Curve(history.pnl, history.edges, scored, terms.cash, calendar, kept)


_GROUPS: dict[tuple[str, ...], Callable[[Metrics], Any]] = {
    figures.GRID: lambda own: own._periods and figures.on_grid(own._periods),
    figures.RATIOS: lambda own: own._periods and figures.ratios(own._periods),
    figures.TAIL: lambda own: own._periods and tail_losses(own._periods.returns, own._level),
    figures.FALLS: lambda own: own._periods and own._falls(own._periods),
    activity.HELD: lambda own: own.holdings and own.holdings.figures,
    activity.TRADED: lambda own: activity.traded(own._result, own["mean_equity"]),
    ("break_even_per_unit",): lambda own: [
        trading.quotient(own["total_pnl"] + own["fees"], own["volume"])
    ],
    activity.TRADES: lambda own: activity.trades(own._result),
}
_GROUP_OF = {name: (names, work) for names, work in _GROUPS.items() for name in names}
DERIVED = tuple(_GROUP_OF)


def of(
    result: "Result",
    *,
    every: Every | None = None,
    periods_per_year: float | None = None,
    level: float = 0.95,
) -> Metrics:
    """`result.metrics`, measured another way.

    Args:
        every: The length of a period: a time such as "15m" or "1d", or a number of ticks.
        periods_per_year: The annualising factor, in place of the one that the clock gives.
        level: The confidence of "var" and "cvar".
    """
    if not hasattr(result, "summed"):
        raise SettingError(
            f"bt.metrics.of takes a backtest's Result, and not a {type(result).__name__}. "
            "For your own series, use of_curve."
        )
    step = None if every is None else interval(every)
    factor = None if periods_per_year is None else yearly(periods_per_year)
    metrics = Metrics(result, {}, step, factor, confidence(level))
    if step:
        _ = metrics.returns  # Refuses a grid that the run cannot give.
    return metrics
