"""The figures of your own curve of equity or PnL, measured as those of a backtest are."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from btcore.arrays import Ints
from btcore.errors import SettingError
from btcore.metrics import figures
from btcore.metrics.grid import EACH_TICK, Calendar, Every, interval, moves
from btcore.metrics.inputs import between, numbers, yearly
from btcore.metrics.periods import Curve
from btcore.metrics.risk import tail_losses

_TIMES = "datetime64", "datetime", "date", "period"


def _clock(time: Any, rows: int) -> tuple[Ints, str]:
    """UTC nanoseconds and the zone of a column of dates or times."""
    import polars as pl

    if hasattr(time, "end_time"):  # pandas' periods, each known once it is over
        time = (time + 1).start_time
    dtype = getattr(time, "dtype", None)
    if getattr(dtype, "kind", "") == "M":  # NumPy's and pandas', in any unit.
        time = np.asarray(time, "datetime64[ns]")
    column = pl.Series(list(time) if dtype == np.dtype(object) else time, strict=False)
    if not isinstance(column.dtype, (pl.Date, pl.Datetime)) or len(column) != rows:
        raise SettingError(
            f"time has {len(column):,} values of type {column.dtype}. "
            f"Give a date or datetime for each of the curve's {rows:,} values."
        )
    if column.has_nulls() or not column.is_sorted():
        raise SettingError("time has missing values or is out of order. Drop those, and sort it.")
    zone = str(getattr(dtype, "tz", None) or getattr(column.dtype, "time_zone", None))
    return column.dt.epoch("ns").to_numpy(), zone if "/" in zone else "UTC"


def of_curve(
    equity: ArrayLike | None = None,
    *,
    pnl: ArrayLike | None = None,
    capital: float | None = None,
    time: Any = None,
    every: Every | None = None,
    periods_per_year: float | None = None,
    level: float = 0.95,
) -> dict[str, Any]:
    """The risk figures of an account's `equity`, or else of its cumulative `pnl`.

    Args:
        capital: What there was before the first value. By default the first equity. With `pnl`
            and no capital, figures are in currency.
        time: A date or datetime for each value. By default those in a pandas series' index.
        every, periods_per_year, level: As for `of`.
    """
    name, given = ("pnl", pnl) if equity is None else ("equity", equity)
    if given is None or (equity is not None and pnl is not None):
        raise SettingError("of_curve takes either an equity curve or pnl=, a cumulative PnL.")
    values = numbers(name, given)
    present = ~np.isnan(values)
    if not present.any():
        raise SettingError(f"{name} has no values. Give at least one.")
    index = getattr(given, "index", None)
    if time is None and getattr(index, "inferred_type", None) in _TIMES:
        time = index
    calendar, values = None, values[present]
    if time is not None:
        stamps, zone = _clock(time, len(present))
        # A flat curve may be a flat position, so here every row shows an open market.
        calendar = Calendar(stamps[present], moves([], len(values)), zone)
    if capital is not None:
        capital = between("capital", capital, 0, math.inf, "a positive amount")
    if equity is not None:
        advice = "a positive equity, or pass a curve that starts from 0 as pnl="
        capital = capital or between("equity[0]", float(values[0]), 0, math.inf, advice)
        values = values - capital
    if capital and (values[:-1] <= -capital).any():
        raise SettingError(f"{name} goes on after equity has reached 0. End it there.")

    scored = np.array([values[0] == 0], np.int64)
    curve = Curve(values, np.array([0, len(values)]), scored, capital, calendar)
    default = calendar.default if calendar else EACH_TICK
    periods = curve.cut(default if every is None else interval(every))
    periods = periods.with_factor(None if periods_per_year is None else yearly(periods_per_year))
    peaks = np.maximum.accumulate(np.maximum(values, 0))
    depth = float((peaks - values).max())
    relative = float(((peaks - values) / (capital + peaks)).max()) if capital else None
    total, worst = float(values[-1]), depth if relative is None else relative
    found = (
        *figures.on_grid(periods),
        *figures.ratios(periods),
        *tail_losses(periods.returns, level),
        *figures.falls(periods, bool(capital), total, worst),
    )
    names = *figures.GRID, *figures.RATIOS, *figures.TAIL, *figures.FALLS
    totals = {"total_pnl": total, "max_drawdown": depth, "max_relative_drawdown": relative}
    return totals | dict(zip(names, found, strict=True))
