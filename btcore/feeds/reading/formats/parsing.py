"""Blocks of delimited rows as columns, refused if a row has too few fields or too many."""

import csv
import io
from dataclasses import dataclass

import polars as pl

from btcore.errors import FeedError
from btcore.feeds.notes import Notes
from btcore.feeds.reading.tables import Types


@dataclass(frozen=True)
class Parser:
    label: str
    header: list[str]
    width: int
    separator: str

    def parse(
        self, block: bytes, types: Types, first_row: int, notes: Notes, *, tidy: bool = False
    ) -> pl.DataFrame:
        """Columns in the types asked for, or else, or with `tidy`, as text without padding."""
        width = self.width
        # The last column shows rows that are too short, and one more shows those too long.
        wanted: Types = {width - 1: pl.String, **types, width: pl.String}
        title = self.header[min(types)].encode() if self.header else b""
        tidy |= bool(title.strip(b"0123456789")) and title in block
        frame = None if tidy else self._read(block, wanted)
        if frame is None:
            frame = self._read(block, dict.fromkeys(wanted, pl.String))
            if frame is None:
                self._check_lengths(block, first_row)
                raise FeedError(
                    f"{self.label}: a quotation mark after row {first_row - 1} is never closed."
                )
            frame = self._tidied(frame, notes)
        last, extra = frame[str(width - 1)], frame[str(width)]
        overflows = extra.null_count() < len(extra) and (extra.str.strip_chars() != "").any()
        separators = block.count(self.separator.encode()) if last.null_count() else None
        if overflows or separators not in (None, (width - 1) * len(frame), width * len(frame)):
            self._check_lengths(block, first_row)
        return pl.DataFrame([frame.get_column(str(at)) for at in types])

    def _read(self, block: bytes, types: Types) -> pl.DataFrame | None:
        try:
            return pl.read_csv(
                block,
                has_header=False,
                separator=self.separator,
                schema={str(at): types.get(at, pl.String) for at in range(self.width + 1)},
                columns=sorted(types),
                missing_columns="insert",
                extra_columns="ignore",
                truncate_ragged_lines=True,
                raise_if_empty=False,
                encoding="utf8-lossy",
            )
        except pl.exceptions.PolarsError:
            return None

    def _tidied(self, frame: pl.DataFrame, notes: Notes) -> pl.DataFrame:
        """Text without padding. A repeat of the header, as in files glued together, is blanked."""
        frame = frame.select(pl.all().str.strip_chars(' \t\r"\xa0').replace("", None))
        read = set(frame.columns)
        named = [(str(at), name) for at, name in enumerate(self.header) if name and str(at) in read]
        if named:
            repeats = frame.select(pl.all_horizontal(pl.col(c) == name for c, name in named))
            if (repeat := repeats.to_series().fill_null(False)).any():
                notes.count("Repeats of the header that were skipped", int(repeat.sum()))
                return frame.select(pl.when(~repeat).then(pl.all()).name.keep())
        return frame

    def _check_lengths(self, block: bytes, first_row: int) -> None:
        width = self.width
        text = io.StringIO(block.decode(errors="replace"), newline=None)
        reader = csv.reader(text, delimiter=self.separator, skipinitialspace=True, strict=True)
        row = first_row
        try:
            for cells in reader:
                if "".join(cells).strip() and (
                    len(cells) < width or "".join(cells[width:]).strip()
                ):
                    cause = (
                        "The file may be cut short"
                        if len(cells) < width
                        else "A value may hold a separator without quotes"
                    )
                    raise FeedError(
                        f"{self.label}, row {row} has {len(cells)} fields, and the table has "
                        f"{width}. {cause}: mend or remove that row."
                    )
                row = first_row + reader.line_num
        except csv.Error as error:
            raise FeedError(
                f"{self.label}, row {row} is malformed or cut short ({error})."
            ) from None
