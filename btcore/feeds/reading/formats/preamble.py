"""Telling the header and the data from the titles, units and totals that people put around them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import filterfalse

from btcore.feeds.reading.columns.names import role_of
from btcore.feeds.reading.layouts import simplify
from btcore.feeds.reading.numbers import MISSING

_MONTH_OR_DAY = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|mon|tue|wed|thu|fri|sat|sun"
_VALUE = re.compile(rf"[^\w#]*(\d|inf(inity)?$|({_MONTH_OR_DAY})[a-z]*[ ,./-].*\d)", re.IGNORECASE)

_TOTAL = re.compile(r"(Grand )?Totals?:?|Sum|Average")

Row = Sequence[str]


def _is_value(cell: str) -> bool:
    """Whether a cell looks like a number or a date."""
    return bool(_VALUE.match(cell))


def _is_word(cell: str) -> bool:
    return cell.lower() not in MISSING and not _is_value(cell)


@dataclass(frozen=True)
class Outline:
    """The shape of a table, found from its first rows.

    Attributes:
        header: The name of each column; empty if there is no header.
        start: The index of the first row of data.
        skipped: How many rows above it are neither blank nor the header.
        valued: The columns that hold numbers or dates.
    """

    header: list[str]
    width: int
    start: int
    skipped: int
    valued: list[int]

    def is_footer(self, row: Row) -> bool:
        """Whether a row at the end of the table is a total or a remark."""
        first, *others = (row[at] if at < len(row) else "" for at in self.valued)
        if _is_word(first) and self.width == 1:
            return not first.isalnum() or bool(_TOTAL.fullmatch(first.title()))
        if _is_word(first):  # A full row of numbers is a fault, unless it says what it is.
            return (
                len(row) < self.width
                or not any(map(_is_value, others))
                or bool(_TOTAL.fullmatch(first.title()))
            )
        if len(row) == 1 < self.width and not _is_value(row[0]):
            return " " in row[0] or not row[0][:1].isalnum()
        return any(_TOTAL.fullmatch(cell) for cell in row[: self.valued[0]])


def outline(written: Sequence[Row]) -> Outline | None:
    """None if no row holds data."""
    body = [row for row in written if any(map(_is_value, row))]
    if not body:
        return None
    body = body[len(body) // 2 :][:50]
    width = sorted(map(len, body))[len(body) // 2]
    rows = [[*row, *[""] * (width - len(row))] for row in written]
    columns = ([row[at] for row in body if at < len(row)] for at in range(width))
    valued = [at for at, cells in enumerate(columns) if _mostly_values(cells)] or [0]

    def values(row: int) -> int:
        return sum(_is_value(rows[row][at]) for at in valued)

    sound = (
        at
        for at, row in enumerate(rows)
        if 2 * values(at) > len(valued) and not any(_is_word(row[column]) for column in valued)
    )
    first = next(sound, len(rows))
    header: list[str] = []
    if (top := _header_row(rows, first, valued)) is None:
        start = next((at for at in range(first) if 2 * values(at) >= len(valued) > 1), first)
    else:
        header, tickers = _with_tickers(written[top], rows[:first])
        below = (at for at in range(top + 1, len(rows)) if values(at) and at != tickers)
        start, width = next(below, len(rows)), len(header)
    if start == len(rows):
        return None
    while width > 1 and not any(any(row[width - 1 : width]) for row in (header, *rows[start:])):
        width -= 1
    skipped = sum(map(any, rows[:start])) - bool(header)
    return Outline(
        header[:width], width, start, skipped, [at for at in valued if at < width] or [0]
    )


def _mostly_values(cells: Row) -> bool:
    others = list(filterfalse(_VALUE.match, cells))
    return len(cells) - len(others) >= max(1, sum(map(_is_word, others)))


def _header_row(rows: Sequence[Row], first: int, valued: Sequence[int]) -> int | None:
    """Of the rows above the first that is plainly data, the one most like a header."""
    if first < len(rows) and _is_numbering(rows[first]):
        return first
    candidates = [at for at in range(first) if _could_be_header(rows[at], valued)]
    return max(candidates, key=lambda at: (*_header_score(rows[at]), at), default=None)


def _with_tickers(header: Row, above: Sequence[Row]) -> tuple[list[str], int | None]:
    """yfinance writes each column's field and ticker on two rows, headed Price and Ticker."""
    for at, row in enumerate(above):
        for column, pair in enumerate(zip(header, row, strict=False)):
            if tuple(map(simplify, pair)) == ("price", "ticker"):
                joined = list(map(" ".join, zip(header, row, strict=False)))
                return [*joined[:column], "Date", *joined[column + 1 :]], at
    return list(header), None


def _is_numbering(row: Row) -> bool:
    """Whether a row is the 0, 1, 2... that pandas writes above unnamed columns."""
    cells = row[1:] if row[0] == "" else row
    return list(cells) == [str(number) for number in range(len(cells))]


def _could_be_header(row: Row, valued: Sequence[int]) -> bool:
    words = sum(_is_word(row[at]) for at in valued)
    filled = sum(bool(row[at]) for at in valued)
    spans_table = bool(row[valued[-1]]) or 2 * filled > len(valued) or _header_score(row)[0] > 1
    return spans_table and words > 0 and (2 * words > filled or any(map(role_of, row)))


def _header_score(row: Row) -> tuple[int, int]:
    return sum(bool(role_of(cell)) for cell in row), len(set(filter(_is_word, row)))
