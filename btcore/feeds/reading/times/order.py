"""Whether the day or the month comes first in dates such as 03/04/2024."""

from collections.abc import Iterable

import polars as pl

from btcore.feeds.notes import Notes
from btcore.feeds.reading.tables import Cells
from btcore.feeds.reading.times.hints import as_text

_YEAR_LAST = r"^\s*(?:[A-Za-z]+,? )?(\d\d?)([-/.])(\d\d?)[-/.]\d\d"
_SHORT_DATE = r"^(\d\d)[-/.](0\d|1[0-2])[-/.]([0-3]\d)\b"


class DateOrder:
    """The evidence in one column of dates."""

    def __init__(self, sample: Cells, column: int) -> None:
        self._sample, self._column = sample, column
        self._matters = False

    @property
    def is_needed(self) -> bool:
        dates = self._sample[self._column]
        if dates.dtype.is_numeric() or dates.dtype.is_temporal():
            return False
        return bool(dates.cast(pl.String).str.contains(_YEAR_LAST).any())

    def find(self, blocks: Iterable[Cells]) -> bool | None:
        """Whether the day comes first, as shown by the first number above 12; None if none is."""
        self._refuse_year_first()
        for cells in blocks:
            first, _, second = self._parts(cells)
            self._matters |= (first != second).any()
            if (first > 12).any() or (second > 12).any():
                return (first > 12).sum() >= (second > 12).sum()
        return None

    def _refuse_year_first(self) -> None:
        """In 24-01-02, 24-01-03... it is the last number that counts the days."""
        parts = as_text(self._sample[self._column]).str.extract_groups(_SHORT_DATE).struct.unnest()
        first, middle, last = (part.rle_id().n_unique() for part in parts.drop_nulls())
        if last > 2 * max(first, middle):
            self._sample.refuse(
                parts.to_series().is_not_null(),
                self._column,
                "may have its year first. Write years with four digits, or give "
                "date_order='day-first' or 'month-first' if the year is last.",
            )

    def assume(self, notes: Notes) -> bool:
        """The order of dates that cannot show it, where they are written in only one order."""
        first, mark, second = self._parts(self._sample)
        if (first == second).all() and not self._matters:
            return True
        if not (mark == ".").all():
            advice = (
                "may be day first or month first. Give date_order='day-first' or 'month-first'."
            )
            self._sample.refuse((first != second).fill_null(False), self._column, advice)
        notes.say("Dates such as 03.04.2024 were read day first; date_order= changes it.")
        return True

    def _parts(self, cells: Cells) -> tuple[pl.Series, pl.Series, pl.Series]:
        parts = as_text(cells[self._column]).str.extract_groups(_YEAR_LAST).struct
        return parts[0].cast(pl.Int8, strict=False), parts[1], parts[2].cast(pl.Int8, strict=False)
