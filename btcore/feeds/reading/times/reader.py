"""Choosing how to read a table's times, from its first rows."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import NoReturn, cast

import numpy as np
import polars as pl

from btcore.arrays import Floats, Ints
from btcore.durations import DAY
from btcore.feeds import clock
from btcore.feeds.reading.layouts import simplify
from btcore.feeds.reading.numbers import is_plain
from btcore.feeds.reading.tables import Cells
from btcore.feeds.reading.times import counts, hints
from btcore.feeds.reading.times.hints import EPOCHS, SERIAL_DAYS, UNITS, as_text, epoch_unit
from btcore.feeds.reading.times.spellings import spelling_of
from btcore.feeds.reading.times.stamps import Stamps

_PACKED_MILLISECONDS = r"^[012]?\d[0-5]\d[0-5]\d{4}$"
_ROUNDED_EPOCH = r"^\d([.,]\d{1,5})?E\+(09|1\d)$"
_OFFSET = r":\d\d(\.\d+)? ?(UTC|GMT)?[-+][\d:]*[1-9]|[ \d](E[SD]T|CES?T)$| [A-Z]\w+/[A-Z]"

Read = Callable[[Cells], pl.Series]


class TimeReader:
    """Reads the time of each row from one column, or from a date and a time of day.

    Attributes:
        read: Gives Int64, with null where a row has no time. Set `stamps.day_first` before use.
        types: The columns that it needs.
        own_zone: The zone that a typed column carries.
        has_clock: False for numbers that only put the rows in order, such as 1, 2, 3.
        naive: True if the times do not say what zone they are in.
    """

    def __init__(
        self,
        sample: Cells,
        column: int,
        date_column: int | None,
        *,
        zone: str,
        unit: str | None,
        date: str | None,
    ) -> None:
        self.column, self._sample, self._date = column, sample, date
        self.stamps = Stamps(column, column, zone)
        self.own_zone: str | None = getattr(sample[column].dtype, "time_zone", None)
        self.has_clock = self.naive = True
        self.types: dict[int, type[pl.DataType]] = {column: pl.String}
        self.read = self._choose(date_column, unit)

    def _choose(self, date_column: int | None, unit: str | None) -> Read:
        column, stamps, raw = self.column, self.stamps, self._sample[self.column]
        if raw.dtype in (pl.Date, pl.Datetime):
            self.naive = self.own_zone is None
            return lambda cells: stamps.to_utc(cells, cells[column])
        text = as_text(raw).drop_nulls()
        numbers, of_day = hints.as_numbers(text), hints.are_times_of_day(raw)
        largest = np.inf if numbers is None else np.abs(numbers).max()
        packed = numbers is not None and unit not in UNITS and hints.are_packed_dates(text)
        within_a_day = largest * UNITS[unit] <= DAY if unit in UNITS else largest < 24e7
        if date_column is not None and (of_day or (within_a_day and not packed)):
            stamps.dates, self.types[date_column] = date_column, pl.String
            if within_a_day and unit in UNITS:
                return partial(self._from_date_and_count, unit=UNITS[unit])
            digits = 0 if of_day else self._packed_digits(text, largest)
            return lambda cells: self._on_dates(cells, as_text(cells[column]).str.zfill(digits))
        if of_day and self._date is None:
            self._refuse("has no date. Give date='2024-01-31'.")
        if of_day:
            return lambda cells: stamps.from_text(cells, f"{self._date} " + as_text(cells[column]))
        if numbers is None or (packed and unit is None):
            found = spelling_of(text[0], day_first=True) if len(text) else None
            self.naive = not found or not (found.zone or "%#z" in found.format)
            return lambda cells: stamps.from_text(cells, as_text(cells[column]))
        return self._choose_count(numbers, largest, unit)

    def _packed_digits(self, text: pl.Series, largest: float) -> int:
        """The length of times of day such as 0930, 093000 or 093000123."""
        length = cast(int, text.str.len_bytes().max())
        if largest < 240_000 and 2 < length <= 6:
            return 4 if largest < 2400 and length != 6 else 6
        if length > 6 and text.str.zfill(9).str.contains(_PACKED_MILLISECONDS).all():
            return 9
        self._refuse(
            "is a time of day in no clear form. Write it as 09:30:00, or give time_unit= if it "
            "counts from midnight."
        )

    def _choose_count(self, numbers: Floats, largest: float, unit: str | None) -> Read:
        column, raw = self.column, self._sample[self.column]
        if raw.dtype == pl.String and is_plain(raw, pl.Int64):
            self.types[column] = pl.Int64
        elif raw.dtype == pl.String and raw.str.contains(_ROUNDED_EPOCH).all():
            self._refuse("is a time that a spreadsheet has rounded. Use the original file.")
        serial = SERIAL_DAYS[0] < numbers.min() <= largest < SERIAL_DAYS[1]
        header = simplify(self._sample.table.title(column))
        if unit == "excel" or (unit is None and serial and ("dat" in header or "day" in header)):
            return lambda cells: self.stamps.to_utc(cells, counts.serials(cells, column))
        if self._date is not None and largest * UNITS[unit or "s"] < 2 * DAY:
            if raw.dtype == pl.String and is_plain(raw):
                self.types[column] = pl.Float64
            # Noon has the offset of the trading hours.
            midnight = clock.parse_moment(f"{self._date} 12:00", self.stamps.zone) - DAY // 2
            return lambda cells: counts.from_midnight(cells, column, UNITS[unit or "s"], midnight)
        self.naive = False
        # One or two values below the others' range are faults. More of them are early history.
        if unit is None and epoch_unit(np.sort(numbers)[:3][-1]):
            return partial(counts.from_epoch, column=column, unit=None)
        unit = unit or epoch_unit(largest)
        if unit is None and (serial or largest >= EPOCHS["s"][0]):
            self._refuse(
                "is a time in no clear unit. Give time_unit= ('s', 'ms', 'us', 'ns' or 'excel'), "
                "and date= if it counts from midnight."
            )
        self.has_clock = unit is not None
        return partial(counts.from_epoch, column=column, unit=UNITS[unit or "s"])

    def _refuse(self, problem: str) -> NoReturn:
        self._sample.refuse(self._sample[self.column].is_not_null(), self.column, problem)

    def _from_date_and_count(self, cells: Cells, unit: int) -> pl.Series:
        nanoseconds = (counts.below(cells, self.column, DAY / unit) * unit).round().cast(pl.Int64)
        return self._on_dates(cells, nanoseconds.cast(pl.Time).dt.to_string("%T%.9f"))

    def _on_dates(self, cells: Cells, of_day: pl.Series) -> pl.Series:
        dates = as_text(cells[self.stamps.dates])
        numbers = hints.as_numbers(dates.slice(0, 20))
        if numbers is not None and numbers.max() < SERIAL_DAYS[1]:
            dates = counts.serials(cells, self.stamps.dates).dt.to_string("%F")
        elif dates.str.contains(":", literal=True).any():
            dates = dates.str.replace(r"[ T]00:00(:00(\.0+)?)?$", "")
        return self.stamps.from_text(cells, dates + " " + of_day)

    @property
    def has_offsets(self) -> bool:
        """Whether times are written with offsets from UTC, other than zero."""
        written = self._sample[self.column]
        return written.dtype == pl.String and bool(written.str.contains(_OFFSET).any())

    @cached_property
    def first_times(self) -> Ints:
        """Those of the sample."""
        return self.read(self._sample).drop_nulls().to_numpy()

    def at_midnight(self) -> bool:
        """Whether the sample is all stamped at midnights: of its own offset, the zone, or UTC."""
        times = self.first_times
        if not self.has_clock or not len(times):
            return False
        if not (times % DAY).any():
            return True
        midnights = clock.midnights(times.min(), times.max(), self.own_zone or self.stamps.zone)
        written = self._sample[self.column].cast(pl.String)
        at_offset = written.str.contains(r"[ T]00:00(:00(\.0+)?)? ?[-+]")
        return bool(np.isin(times, midnights).all() or at_offset.all())
