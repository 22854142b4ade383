"""What the first values of a column show about the times that it may hold."""

import re
from typing import Any

import numpy as np
import polars as pl

from btcore.arrays import Floats
from btcore.durations import SECOND
from btcore.feeds.reading.times.spellings import spelling_of

UNITS = {"s": SECOND, "ms": 10**6, "us": 10**3, "ns": 1}
# The epochs of 1973 to 2255 in each unit. The ranges are far apart, so the size tells the unit.
EPOCHS = {unit: (10**17 // size, 9 * 10**18 // size) for unit, size in UNITS.items()}
SERIAL_DAYS = (10_000, 90_000)

_TIME_OF_DAY = re.compile(r"(?i)\s*\d\d?:\d\d(:\d\d([.,]\d+)?)?( ?[ap]m)?\s*$")
_PACKED_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(\d{4}|\d{6})?$")
_GROUPED_WHOLE = re.compile(r"\d{1,3}([,. \xa0\u202f]\d{3}){2,}$")
_GROUPED_DECIMAL = re.compile(r"\d{1,3}(([, \xa0]\d{3})+\.|([. \xa0]\d{3})+,)\d+$")
_DECIMAL = re.compile(r"\d+[.,]\d+$")
_COMMA_IN_SECONDS = re.compile(r":\d\d,\d")


def first_values(column: pl.Series, count: int = 50) -> list[Any]:
    """On so few values, Python's patterns are much quicker than a query."""
    return (column.drop_nulls() if column.null_count() else column).slice(0, count).to_list()


def as_text(column: pl.Series) -> pl.Series:
    """A column as text. Whole numbers lose any point or grouping that a spreadsheet gave them."""
    text = column.cast(pl.String).str.strip_chars()
    head = first_values(text)
    if all(map(_GROUPED_WHOLE.match, head)):
        return text.str.replace_all(r"[,. \xa0\x{202f}]", "")
    if any(map(_GROUPED_DECIMAL.match, head)):
        return text.str.replace_all(r"[,.](\d{3}[.,])|\s", "${1}").str.replace(",", ".")
    if any(map(_DECIMAL.match, head)):
        return text.str.replace(r"^(\d+)[.,]0+$", "${1}").str.replace(",", ".")
    if any(map(_COMMA_IN_SECONDS.search, head)):
        return text.str.replace(r"(:\d\d),(\d)", "${1}.${2}")
    return text


def as_numbers(text: pl.Series) -> Floats | None:
    """A sample's values, if most are numbers."""
    values = text.cast(pl.Float64, strict=False).to_numpy()
    values = values[~np.isnan(values)]
    return values if 2 * len(values) > len(text) - text.null_count() else None


def epoch_unit(value: float) -> str | None:
    return next((unit for unit, (low, high) in EPOCHS.items() if low <= value < high), None)


def are_packed_dates(text: pl.Series) -> bool:
    head = first_values(text, len(text))
    return sum(map(bool, map(_PACKED_DATE.match, head))) > 0.9 * len(head)


def are_times_of_day(column: pl.Series) -> bool:
    if column.dtype not in (pl.String, pl.Time):
        return False
    head = first_values(column, 20)
    return 2 * sum(bool(_TIME_OF_DAY.match(str(cell))) for cell in head) > len(head)


def looks_like_times(column: pl.Series, *, named: bool = False, first: bool = True) -> bool:
    """Whether a sample holds dates. Bare numbers count only as the `first` or a `named` column."""
    if column.dtype in (pl.Date, pl.Datetime):
        return True
    if column.null_count() == len(column) or (column.dtype.is_numeric() and not (first or named)):
        return False
    head = as_text(column.drop_nulls().slice(0, 20))
    if (numbers := as_numbers(head)) is None:
        return named or spelling_of(head[0], day_first=True) is not None
    steps, least = np.diff(numbers), numbers.min()
    if first and ((steps >= 0).all() or (steps <= 0).all()):
        packed = all(map(_PACKED_DATE.match, head))
        if packed or (epoch_unit(least) and least > 6e8):
            return True
    return named and least > SERIAL_DAYS[0]
