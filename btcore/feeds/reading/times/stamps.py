"""Dates and times that are written out or typed as such, and the zones that they are in."""

from dataclasses import dataclass
from functools import partial

import polars as pl

from btcore.durations import DAY
from btcore.feeds import clock
from btcore.feeds.reading.numbers import MISSING
from btcore.feeds.reading.tables import Cells
from btcore.feeds.reading.times.hints import UNITS, first_values
from btcore.feeds.reading.times.spellings import spelling_of

_MAX_SPELLINGS = 24
_LAST_SHORT_YEAR = 2049
_EARLIEST, _LATEST = -98_600 * DAY, 102_600 * DAY


@dataclass
class Stamps:
    """Turns stamps into UTC nanoseconds, and blames the column of the time or the date for a fault.

    Attributes:
        zone: The zone of times that have none.
        day_first: How to read 03/04/2024.
    """

    times: int
    dates: int
    zone: str
    day_first: bool = False

    def from_text(self, cells: Cells, text: pl.Series) -> pl.Series:
        """Parse all that are spelled like the first, then all like the first of the rest."""
        times = None
        for _ in range(_MAX_SPELLINGS):
            if text.null_count() == len(text):
                return text.cast(pl.Int64) if times is None else times
            (example,) = first_values(text, 1)
            if example.lower() in MISSING:
                text = text.set(text.str.to_lowercase().is_in(MISSING).fill_null(False), None)
                continue
            if not (spelling := spelling_of(example, day_first=self.day_first)):
                break
            stamps = self._parsed(cells, text, spelling.format)
            if stamps.null_count() == len(stamps):
                break
            found = self.to_utc(cells, stamps, spelling.zone)
            times = found if times is None else times.fill_null(found)
            if stamps.null_count() == text.null_count():
                return times
            text = text.set(stamps.is_not_null(), None)
        read_as = f"(read as {text.drop_nulls()[0][:60]!r}) " * (self.dates != self.times)
        problem = "is not a date or a time. Write it as 2024-01-31 09:30:00."
        cells.refuse(text.is_not_null(), self.times, read_as + problem)

    def _parsed(self, cells: Cells, text: pl.Series, form: str) -> pl.Series:
        parse = partial(text.str.to_datetime, form, strict=False, cache=False)
        stamps = parse(time_unit="us")
        if "%9f" in form or "%.f" in form:
            # polars wraps a year that nanoseconds cannot hold into one that they can.
            self._check_years(cells, stamps)
            stamps = parse(time_unit="ns")
        if "%y" in form:  # polars puts 65 in 2065.
            past = stamps.dt.year() <= _LAST_SHORT_YEAR
            stamps = stamps.zip_with(past.fill_null(True), stamps.dt.offset_by("-100y"))
        return stamps

    def to_utc(self, cells: Cells, stamps: pl.Series, zone: str | None = None) -> pl.Series:
        if stamps.dtype == pl.Date:
            stamps = stamps.cast(pl.Datetime("ms"))
        self._check_years(cells, stamps)
        zone = zone or self.zone
        if getattr(stamps.dtype, "time_zone", None) is None and zone != "UTC":
            naive, key = stamps, clock.zone_named(zone).key
            stamps = naive.dt.replace_time_zone(key, ambiguous="null", non_existent="null")
            if stamps.null_count() > naive.null_count():
                cells.refuse(
                    stamps.is_null() & naive.is_not_null(),
                    self.times,
                    f"happens twice or never in {zone}, where the clocks change then. Write the "
                    "times with offsets, or give a fixed zone, as in tz='Etc/GMT+5'.",
                )
        counts, unit = _counted(stamps)
        return counts * unit if unit > 1 else counts

    def _check_years(self, cells: Cells, stamps: pl.Series) -> None:
        counts, unit = _counted(stamps)
        problem = "is outside the years 1700 to 2250."
        cells.check_range(counts, _EARLIEST // unit, _LATEST // unit, self.dates, problem)


def _counted(stamps: pl.Series) -> tuple[pl.Series, int]:
    return stamps.cast(pl.Int64), UNITS[getattr(stamps.dtype, "time_unit", "")]
