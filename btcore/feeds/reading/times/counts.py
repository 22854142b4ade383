"""Times that are written as numbers: epochs, counts from midnight, and spreadsheet serials."""

import math
from typing import cast

import numpy as np
import polars as pl

from btcore.durations import DAY, SECOND
from btcore.feeds.reading.numbers import MISSING
from btcore.feeds.reading.tables import Cells
from btcore.feeds.reading.times.hints import EPOCHS, SERIAL_DAYS, UNITS, as_text, epoch_unit

SERIAL_OF_EPOCH = 25_569
_OUT_OF_RANGE = "is out of range for a time like those above it."


def below(cells: Cells, column: int, limit: float) -> pl.Series:
    """A column of floats from zero up to a limit."""
    raw = cells[column]
    values = (raw if raw.dtype.is_numeric() else as_text(raw)).cast(pl.Float64, strict=False)
    _check_parsed(cells, column, values)
    values = values.fill_nan(None) if math.isnan(values.sum()) else values
    cells.check_range(values, 0, limit, column, _OUT_OF_RANGE)
    return values


def serials(cells: Cells, column: int) -> pl.Series:
    """Days from the start of 1900, as stamps without a zone."""
    days = below(cells, column, SERIAL_DAYS[1]) - SERIAL_OF_EPOCH
    return (days * (DAY // 10**6)).round().cast(pl.Int64).cast(pl.Datetime("ms"))


def from_midnight(cells: Cells, column: int, unit: int, midnight: int) -> pl.Series:
    values = below(cells, column, 2 * DAY / unit)
    offsets = values.to_numpy() * unit  # A float holds a day's nanoseconds exactly.
    with np.errstate(invalid="ignore"):  # Missing times, which are set to null again below.
        times = np.rint(offsets, out=offsets).astype(np.int64)
    times += midnight
    return pl.Series(times).set(values.is_null(), None) if values.null_count() else pl.Series(times)


def from_epoch(cells: Cells, column: int, unit: int | None) -> pl.Series:
    """Exact, through integers and decimals. Without `unit`, each value's size gives one."""
    raw = cells[column]
    if raw.dtype.is_integer():
        values, scale = raw.cast(pl.Int64, strict=False), 1
    else:
        values, scale = as_text(raw).cast(pl.Decimal(38, 9), strict=False).to_physical(), SECOND
    _check_parsed(cells, column, values)
    if values.null_count() == len(values):
        return values.cast(pl.Int64)
    if unit is not None:
        limit = EPOCHS["ns"][1] // unit * scale
        cells.check_range(values, -limit, limit, column, _OUT_OF_RANGE)
        return _scaled(values, unit, scale)
    least, most = (epoch_unit(cast(int, end) // scale) for end in (values.min(), values.max()))
    if least and least == most:
        return _scaled(values, UNITS[least], scale)
    times = pl.repeat(None, len(values), dtype=pl.Int64, eager=True)
    for name, (low, high) in EPOCHS.items():
        outside = ~(values // scale).is_between(low, high, closed="left").fill_null(False)
        times = times.fill_null(_scaled(values.set(outside, None), UNITS[name], scale))
    _check_parsed(cells, column, times)
    return times


def _scaled(values: pl.Series, unit: int, scale: int) -> pl.Series:
    if scale > 1:
        return (values // (scale // unit)).cast(pl.Int64)
    return values * unit if unit > 1 else values


def _check_parsed(cells: Cells, column: int, values: pl.Series) -> None:
    raw = cells[column]
    if values.null_count() > raw.null_count():
        lost = values.is_null() & ~as_text(raw).str.to_lowercase().is_in(MISSING)
        if lost.any():
            problem = "is not a time like the others. Mend it, or give time_unit=."
            cells.refuse(lost.fill_null(False), column, problem)
