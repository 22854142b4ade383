"""Tables of raw cells, whatever they are stored in."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NoReturn, cast

import numpy as np
import polars as pl

from btcore.arrays import Flags, Ints
from btcore.errors import FeedError
from btcore.feeds.notes import Notes

SAMPLE_ROWS = 1_000

Types = Mapping[int, type[pl.DataType]]


@dataclass(frozen=True)
class Cells:
    """Consecutive rows of a table, which know where they came from.

    Attributes:
        frame: The columns, each named by its position.
        first_row: The number by which the user knows the first row.
        kept: Which of the original rows these are, once some have been dropped.
        open_ended: True if the file ends in the last of these rows, without a line end.
    """

    table: "Table"
    frame: pl.DataFrame
    first_row: int
    kept: Ints | None = None
    open_ended: bool = False

    def __getitem__(self, column: int) -> pl.Series:
        return self.frame.get_column(str(column))

    def __len__(self) -> int:
        return self.frame.height

    def keep(self, wanted: Flags) -> "Cells":
        kept = np.flatnonzero(wanted) if self.kept is None else self.kept[wanted]
        return replace(self, frame=self.frame.filter(pl.Series(wanted)), kept=kept)

    def part(self, start: int, stop: int) -> "Cells":
        frame, open_ended = self.frame[start:stop], self.open_ended and stop == len(self)
        if self.kept is None:
            return Cells(self.table, frame, self.first_row + start, None, open_ended)
        return Cells(self.table, frame, self.first_row, self.kept[start:stop], open_ended)

    def filled(self) -> "Cells":
        """Without the rows that hold nothing."""
        if not all(column.null_count() for column in self.frame):
            return self
        filled = self.frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
        return self.keep(filled.to_numpy())

    def row_number(self, index: int) -> int:
        return self.first_row + (index if self.kept is None else int(self.kept[index]))

    def refuse(self, faulty: Flags | pl.Series, column: int, problem: str) -> NoReturn:
        """Raise an error about the first faulty cell of a column."""
        index = int(np.argmax(np.asarray(faulty)))
        value = str(self[column][index])[:60]
        place = (
            f"{self.table.label}, row {self.row_number(index)}, column {self.table.title(column)}"
        )
        raise FeedError(f"{place}: {value!r} {problem}")

    def check_range(
        self, values: pl.Series, low: float, high: float, column: int, problem: str
    ) -> None:
        """Refuse the first row whose value is below `low`, or not below `high`."""
        least = cast(float | None, values.min())
        if least is not None and not low <= least <= cast(float, values.max()) < high:
            outside = ~values.is_between(low, high, closed="left").fill_null(True)
            self.refuse(outside, column, problem)


class Table(ABC):
    """Rows and columns that can be read any number of times.

    Attributes:
        label: What messages call the table.
        header: The name of each column; empty if the table has none.
        sample: The first rows.
        rows: About how many rows there are.
        separator: The character between fields, for text.
        remark: A choice that was made in opening the table, for the notes.
        in_use: How many columns a feed reads. It sets the size of blocks, so that they hold the
            same rows whichever columns are asked for.
    """

    label: str
    header: list[str]
    sample: Cells
    rows: int
    separator: str | None = None
    remark: str | None = None
    in_use: int = 1

    @property
    def width(self) -> int:
        return self.sample.frame.width

    @property
    def first_cells(self) -> list[str]:
        return ["" if cell is None else str(cell) for cell in self.sample.frame.row(0)]

    def title(self, column: int) -> str:
        return repr(self.header[column]) if self.header else f"{column} (counted from 0)"

    @abstractmethod
    def blocks(self, types: Types, notes: Notes) -> Iterator[Cells]:
        """All the rows of some columns. Text comes in the types asked for, where it can."""

    def filled_blocks(self, types: Types, notes: Notes) -> Iterator[Cells]:
        """`blocks`, without the empty rows of text. In a frame, those are missing values."""
        for cells in self.blocks(types, notes):
            filled = cells.filled() if self.separator else cells
            notes.count("Empty rows that were skipped", len(cells) - len(filled))
            if len(filled):
                yield filled
