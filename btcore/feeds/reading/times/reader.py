"""Time columns, however they are written, as UTC nanoseconds."""

import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, cast

import numpy as np
import polars as pl

from btcore.durations import DAY, SECOND
from btcore.feeds import clock
from btcore.feeds.notes import Notes
from btcore.feeds.reading.layouts import simplify
from btcore.feeds.reading.numbers import MISSING, is_plain
from btcore.feeds.reading.tables import Cells
from btcore.feeds.reading.times.spellings import YEAR_LAST, spelling_of

_UNITS = {"s": SECOND, "ms": 10**6, "us": 10**3, "ns": 1}
# The epochs of 1973 to 2255 in each unit. The ranges are far apart, so the size tells the unit.
_EPOCHS = {unit: (10**17 // size, 9 * 10**18 // size) for unit, size in _UNITS.items()}
_SERIAL_DAYS = (10_000, 90_000)
_SERIAL_OF_EPOCH = 25_569
_MAX_SPELLINGS = 12
_TIME_OF_DAY = r"(?i)^\d\d?:\d\d(:\d\d([.,]\d+)?)?( ?[ap]m)?$"
_PACKED_DATE = r"^(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(\d{4}|\d{6})?$"
_PACKED_MILLISECONDS = r"^[012]?\d[0-5]\d[0-5]\d{4}$"
_SHORT_DATE = r"^(\d\d)[-/.](0\d|1[0-2])[-/.]([0-3]\d)\b"
_ROUNDED_EPOCH = r"^\d([.,]\d{1,5})?E\+(09|1\d)$"
_LAST_SHORT_YEAR = 2049
_NOT_A_TIME = "is not a date or a time. Write it as 2024-01-31 09:30:00."


def _text(column: pl.Series) -> pl.Series:
    """A column as text. Whole numbers lose any point or grouping that a spreadsheet gave them."""
    text = column.cast(pl.String).str.strip_chars()
    head = text.drop_nulls().head(50)
    if head.str.contains(r"^\d{1,3}([,. \xa0\x{202f}]\d{3}){2,}$").all():
        return text.str.replace_all(r"[,. \xa0\x{202f}]", "")
    if head.str.contains(r"^\d{1,3}([, \xa0]\d{3})+\.\d+$|^\d{1,3}([. \xa0]\d{3})+,\d+$").any():
        return text.str.replace_all(r"[,.](\d{3}[.,])|\s", "${1}").str.replace(",", ".")
    if head.str.contains(r"^\d+[.,]\d+$").any():
        return text.str.replace(r"^(\d+)[.,]0+$", "${1}").str.replace(",", ".")
    if head.str.contains(r":\d\d,\d").any():
        return text.str.replace(r"(:\d\d),(\d)", "${1}.${2}")
    return text


def _numbers(column: pl.Series) -> pl.Series | None:
    """A sample's values, if most are numbers."""
    values = _text(column).cast(pl.Float64, strict=False).drop_nulls().drop_nans()
    return values if 2 * len(values) > column.count() else None


def _epoch_unit(value: Any) -> str | None:
    return next((unit for unit, (low, high) in _EPOCHS.items() if low <= value < high), None)


def _are_packed_dates(text: pl.Series) -> bool:
    return bool(text.str.contains(_PACKED_DATE).sum() > 0.9 * len(text))


def are_times_of_day(column: pl.Series) -> bool:
    if column.dtype not in (pl.String, pl.Time):
        return False
    head = column.drop_nulls().head(20).cast(pl.String).str.strip_chars()
    return 2 * head.str.contains(_TIME_OF_DAY).sum() > len(head)


def looks_like_times(column: pl.Series, *, named: bool = False, first: bool = True) -> bool:
    """Whether a sample holds dates. Bare numbers count only as the `first` or a `named` column."""
    if column.dtype in (pl.Date, pl.Datetime):
        return True
    if not column.count() or (column.dtype.is_numeric() and not (first or named)):
        return False
    head = column.drop_nulls().head(20)
    if (numbers := _numbers(head)) is None:
        return named or spelling_of(_text(head)[0], day_first=True) is not None
    if first and (numbers.is_sorted() or numbers.is_sorted(descending=True)):
        packed = _text(head).str.contains(_PACKED_DATE).all()
        if packed or (_epoch_unit(numbers.min()) and cast(float, numbers.min()) > 6e8):
            return True
    return named and cast(float, numbers.min()) > _SERIAL_DAYS[0]


class TimeReader:
    """Reads the time of each row from one column, or from a date and a time of day.

    Attributes:
        zone: The zone of times that have none.
        own_zone: The zone that a typed column carries.
        has_clock: False for numbers that only put the rows in order, such as 1, 2, 3.
        naive: True if the times do not say what zone they are in.
        day_first: How to read 03/04/2024. To be set before reading if `needs_order`.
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
        self.column, self.zone, self._date = column, zone, date
        self.own_zone: str | None = getattr(sample[column].dtype, "time_zone", None)
        self.has_clock = self.naive = True
        self.day_first: bool | None = None
        self._sample = sample
        self._order_matters = False
        self._date_column: int | None = None
        self.types: dict[int, type[pl.DataType]] = {column: pl.String}
        self._read = self._choose(sample, date_column, unit)
        self._dates = column if self._date_column is None else self._date_column

    def _choose(
        self, sample: Cells, date_column: int | None, unit: str | None
    ) -> Callable[[Cells], pl.Series]:
        raw = sample[self.column]
        if raw.dtype in (pl.Date, pl.Datetime):
            self.naive = self.own_zone is None
            return lambda cells: self._to_utc(cells, cells[self.column], self.zone)
        text, numbers = _text(raw).drop_nulls(), _numbers(raw)
        largest = 0.0 if numbers is None else cast(float, numbers.abs().max())
        of_day = are_times_of_day(raw)
        within_a_day = numbers is not None and largest < 24e7 and not _are_packed_dates(text)
        if unit in _UNITS:
            within_a_day = numbers is not None and largest * _UNITS[unit] <= DAY
        if date_column is not None and (of_day or within_a_day):
            self._date_column, self.types[date_column] = date_column, pl.String
            if within_a_day and unit in _UNITS:
                return partial(self._from_date_and_count, unit=_UNITS[unit])
            digits = 0 if of_day else self._packed_digits(text, largest)
            return partial(self._from_date_and_time, digits=digits)
        if of_day and self._date is None:
            sample.refuse(raw.is_not_null(), self.column, "has no date. Give date='2024-01-31'.")
        if of_day:
            return lambda cells: self._from_text(
                cells, f"{self._date} " + _text(cells[self.column])
            )
        if numbers is None or (unit is None and _are_packed_dates(text)):
            found = spelling_of(text[0], day_first=True) if len(text) else None
            self.naive = not found or not (found.zone or "%#z" in found.format)
            return lambda cells: self._from_text(cells, _text(cells[self.column]))
        return self._choose_numeric(sample, numbers, largest, unit)

    def _packed_digits(self, text: pl.Series, largest: float) -> int:
        """The length of times of day such as 0930, 093000 or 093000123."""
        length = cast(int, text.str.len_bytes().max())
        if largest < 240_000 and 2 < length <= 6:
            return 4 if largest < 2400 and length != 6 else 6
        if length > 6 and text.str.zfill(9).str.contains(_PACKED_MILLISECONDS).all():
            return 9
        self._sample.refuse(
            self._sample[self.column].is_not_null(),
            self.column,
            "is a time of day in no clear form. Write it as 09:30:00, or give time_unit= if it "
            "counts from midnight.",
        )

    def _choose_numeric(
        self, sample: Cells, numbers: pl.Series, largest: float, unit: str | None
    ) -> Callable[[Cells], pl.Series]:
        raw, smallest = sample[self.column], cast(float, numbers.min())
        if raw.dtype == pl.String and (rounded := raw.str.contains(_ROUNDED_EPOCH)).all():
            advice = "is a time that a spreadsheet has rounded. Use the original file."
            sample.refuse(rounded.fill_null(False), self.column, advice)
        if raw.dtype == pl.String and is_plain(raw, pl.Int64):
            self.types[self.column] = pl.Int64
        serial = _SERIAL_DAYS[0] < smallest <= largest < _SERIAL_DAYS[1]
        header = simplify(sample.table.title(self.column))
        if unit == "excel" or (unit is None and serial and ("dat" in header or "day" in header)):
            return self._from_serial
        if self._date is not None and largest * _UNITS[unit or "s"] < 2 * DAY:
            if raw.dtype == pl.String and is_plain(raw):
                self.types[self.column] = pl.Float64
            return partial(self._from_midnight, unit=_UNITS[unit or "s"])
        self.naive = False
        # One or two values below the others' range are faults. More of them are early history.
        if unit is None and _epoch_unit(numbers.bottom_k(3).max()):
            return partial(self._from_epoch, unit=None)
        unit = unit or _epoch_unit(largest)
        if unit is None and (serial or largest >= _EPOCHS["s"][0]):
            sample.refuse(
                raw.is_not_null(),
                self.column,
                "is a time in no clear unit. Give time_unit= ('s', 'ms', 'us', 'ns' or 'excel'), "
                "and date= if it counts from midnight.",
            )
        self.has_clock = unit is not None
        return partial(self._from_epoch, unit=_UNITS[unit or "s"])

    def read(self, cells: Cells) -> pl.Series:
        """Int64, with null where a row has no time."""
        return self._read(cells)

    @property
    def has_offsets(self) -> bool:
        """Whether times are written with offsets from UTC, other than zero."""
        written = self._sample[self.column]
        offset = r":\d\d(\.\d+)? ?(UTC|GMT)?[-+][\d:]*[1-9]|[ \d](E[SD]T|CES?T)$| [A-Z]\w+/[A-Z]"
        return written.dtype == pl.String and bool(written.str.contains(offset).any())

    @property
    def needs_order(self) -> bool:
        return bool(self._sample[self._dates].cast(pl.String).str.contains(YEAR_LAST).any())

    def find_order(self, blocks: Iterable[Cells]) -> bool | None:
        """Whether the day comes first, as shown by the first number above 12; None if none is."""
        self._refuse_year_first()
        for cells in blocks:
            first, _, second = self._date_parts(cells)
            self._order_matters |= (first != second).any()
            if (first > 12).any() or (second > 12).any():
                return (first > 12).sum() >= (second > 12).sum()
        return None

    def _refuse_year_first(self) -> None:
        """In 24-01-02, 24-01-03... it is the last number that counts the days."""
        parts = _text(self._sample[self._dates]).str.extract_groups(_SHORT_DATE).struct.unnest()
        first, middle, last = (part.rle_id().n_unique() for part in parts.drop_nulls())
        if last > 2 * max(first, middle):
            self._sample.refuse(
                parts.to_series().is_not_null(),
                self._dates,
                "may have its year first. Write years with four digits, or give "
                "date_order='day-first' or 'month-first' if the year is last.",
            )

    def assume_order(self, notes: Notes) -> bool:
        """The order of dates that cannot show it, where they are written in only one order."""
        first, mark, second = self._date_parts(self._sample)
        if (first == second).all() and not self._order_matters:
            return True
        if not (mark == ".").all():
            advice = (
                "may be day first or month first. Give date_order='day-first' or 'month-first'."
            )
            self._sample.refuse((first != second).fill_null(False), self._dates, advice)
        notes.say("Dates such as 03.04.2024 were read day first; date_order= changes it.")
        return True

    def _date_parts(self, cells: Cells) -> tuple[pl.Series, pl.Series, pl.Series]:
        parts = _text(cells[self._dates]).str.extract_groups(YEAR_LAST).struct
        return parts[0].cast(pl.Int8, strict=False), parts[1], parts[2].cast(pl.Int8, strict=False)

    def at_midnight(self, cells: Cells) -> bool:
        """Whether every row is stamped at a midnight: of its own offset, the zone, or UTC."""
        times = self.read(cells).drop_nulls().to_numpy()
        if not self.has_clock or not len(times):
            return False
        midnights = clock.midnights(times.min(), times.max(), self.own_zone or self.zone)
        written = cells[self.column].cast(pl.String).str.contains(r"[ T]00:00(:00(\.0+)?)? ?[-+]")
        return bool(np.isin(times, midnights).all() or (times % DAY == 0).all() or written.all())

    def _days(self, cells: Cells) -> pl.Series:
        dates = cells[self._dates]
        if (numbers := _numbers(dates.head(20))) is not None and (numbers < _SERIAL_DAYS[1]).all():
            dates = (_text(dates).cast(pl.Int32, strict=False) - _SERIAL_OF_EPOCH).cast(pl.Date)
        return _text(dates).str.replace(r"[ T]00:00(:00(\.0+)?)?$", "")

    def _from_date_and_time(self, cells: Cells, digits: int) -> pl.Series:
        of_day = _text(cells[self.column]).str.zfill(digits)
        return self._from_text(cells, self._days(cells) + " " + of_day)

    def _from_date_and_count(self, cells: Cells, unit: int) -> pl.Series:
        counts = self._floats(cells)
        self._check_range(cells, counts, 0, DAY / unit)
        of_day = (counts * unit).round().cast(pl.Int64).cast(pl.Time).dt.to_string("%T%.9f")
        return self._from_text(cells, self._days(cells) + " " + of_day)

    def _from_text(self, cells: Cells, text: pl.Series) -> pl.Series:
        """Parse all that are spelled like the first, then all like the first of the rest."""
        times = pl.repeat(None, len(text), dtype=pl.Int64, eager=True)
        for _ in range(_MAX_SPELLINGS):
            if (first := text.is_not_null().arg_max()) is None or text[first] is None:
                return times
            example = text[first]
            if example.lower() in MISSING:
                text = text.set(text.str.to_lowercase().is_in(MISSING).fill_null(False), None)
                continue
            if not (spelling := spelling_of(example, day_first=bool(self.day_first))):
                break
            parse = partial(text.str.to_datetime, spelling.format, strict=False, cache=False)
            stamps = parse(time_unit="ns")
            if stamps[first] is None:
                break
            if "%y" in spelling.format:  # polars puts 65 in 2065.
                past = stamps.dt.year() <= _LAST_SHORT_YEAR
                stamps = stamps.zip_with(past.fill_null(True), stamps.dt.offset_by("-100y"))
            # polars wraps a year that nanoseconds cannot hold into one that they can.
            years = text.filter(stamps.is_not_null())
            if spelling.format.startswith("%Y"):
                years = pl.Series([years.min(), years.max()])
            if _out_of_range(years.str.to_datetime(spelling.format, time_unit="ms")).any():
                self._to_utc(cells, parse(time_unit="ms"), "UTC")
            times = times.fill_null(self._to_utc(cells, stamps, spelling.zone or self.zone))
            if stamps.null_count() == text.null_count():
                return times
            text = text.set(stamps.is_not_null(), None)
        read_as = f"(read as {text.drop_nulls()[0][:60]!r}) " * (self._date_column is not None)
        cells.refuse(text.is_not_null(), self.column, read_as + _NOT_A_TIME)

    def _to_utc(self, cells: Cells, stamps: pl.Series, zone: str) -> pl.Series:
        if stamps.dtype == pl.Date:
            stamps = stamps.cast(pl.Datetime("ms"))
        if (
            stamps.dtype != pl.Datetime("ns", getattr(stamps.dtype, "time_zone", None))
            and _out_of_range(stamps).any()
        ):
            cells.refuse(_out_of_range(stamps), self._dates, "is outside the years 1700 to 2250.")
        if getattr(stamps.dtype, "time_zone", None) is None and zone != "UTC":
            naive = stamps
            key = clock.zone_named(zone).key
            stamps = naive.dt.replace_time_zone(key, ambiguous="null", non_existent="null")
            if stamps.null_count() > naive.null_count():
                cells.refuse(
                    stamps.is_null() & naive.is_not_null(),
                    self.column,
                    f"happens twice or never in {zone}, where the clocks change then. Write the "
                    "times with offsets, or give a fixed zone, as in tz='Etc/GMT+5'.",
                )
        return stamps.dt.epoch("ns")

    def _floats(self, cells: Cells) -> pl.Series:
        raw = cells[self.column]
        values = (raw if raw.dtype.is_numeric() else _text(raw)).cast(pl.Float64, strict=False)
        self._check_parsed(cells, values)
        return values.fill_nan(None) if math.isnan(values.sum()) else values

    def _check_parsed(self, cells: Cells, values: pl.Series) -> None:
        raw = cells[self.column]
        if values.null_count() > raw.null_count():
            lost = values.is_null() & ~_text(raw).str.to_lowercase().is_in(MISSING)
            if lost.any():
                cells.refuse(
                    lost.fill_null(False),
                    self.column,
                    "is not a time like the others. Mend it, or give time_unit=.",
                )

    def _check_range(self, cells: Cells, values: pl.Series, low: float, high: float) -> None:
        if (
            values.count()
            and not low <= cast(float, values.min()) <= cast(float, values.max()) < high
        ):
            outside = ~values.is_between(low, high, closed="left").fill_null(True)
            cells.refuse(outside, self.column, "is out of range for a time like those above it.")

    def _from_serial(self, cells: Cells) -> pl.Series:
        days = self._floats(cells)
        self._check_range(cells, days, 0, _SERIAL_DAYS[1])
        milliseconds = ((days - _SERIAL_OF_EPOCH) * (DAY // 10**6)).round().cast(pl.Int64)
        return self._to_utc(cells, milliseconds.cast(pl.Datetime("ms")), self.zone)

    def _from_midnight(self, cells: Cells, unit: int) -> pl.Series:
        # A float holds a day's nanoseconds exactly. Noon has the offset of the trading hours.
        values = self._floats(cells)
        self._check_range(cells, values, 0, 2 * DAY / unit)
        offsets = values.to_numpy() * unit
        with np.errstate(invalid="ignore"):  # Missing times, which are set to null again below.
            times = np.rint(offsets, out=offsets).astype(np.int64)
        times += clock.parse_moment(f"{self._date} 12:00", self.zone) - DAY // 2
        return (
            pl.Series(times).set(values.is_null(), None)
            if values.null_count()
            else pl.Series(times)
        )

    def _from_epoch(self, cells: Cells, unit: int | None) -> pl.Series:
        """Exact, through integers and decimals. Without `unit`, each value's size gives one."""
        raw = cells[self.column]
        if raw.dtype.is_integer():
            values, scale = raw.cast(pl.Int64, strict=False), 1
        else:
            values, scale = _text(raw).cast(pl.Decimal(38, 9), strict=False).to_physical(), SECOND
        self._check_parsed(cells, values)
        if not values.count():
            return values.cast(pl.Int64)
        if unit is None:
            units = {_epoch_unit(cast(int, end) // scale) for end in (values.min(), values.max())}
            if len(units) > 1 or None in units:
                return self._from_mixed_epochs(cells, values, scale)
            unit = _UNITS[cast(str, units.pop())]
        limit = _EPOCHS["ns"][1] // unit * scale
        self._check_range(cells, values, -limit, limit)
        return _scaled(values, unit, scale)

    def _from_mixed_epochs(self, cells: Cells, values: pl.Series, scale: int) -> pl.Series:
        times = pl.repeat(None, len(values), dtype=pl.Int64, eager=True)
        for unit, (low, high) in _EPOCHS.items():
            outside = ~(values // scale).is_between(low, high, closed="left").fill_null(False)
            times = times.fill_null(_scaled(values.set(outside, None), _UNITS[unit], scale))
        self._check_parsed(cells, times)
        return times


def _scaled(values: pl.Series, unit: int, scale: int) -> pl.Series:
    if scale > 1:
        return (values // (scale // unit)).cast(pl.Int64)
    return values * unit if unit > 1 else values


def _out_of_range(stamps: pl.Series) -> pl.Series:
    return ~stamps.dt.epoch("d").is_between(-98_600, 102_600).fill_null(True)
