"""Delimited text as a table, parsed by polars a block of lines at a time."""

import codecs
import csv
import io
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import chain, islice, pairwise

import polars as pl

from btcore.errors import FeedError
from btcore.feeds.notes import Notes
from btcore.feeds.reading.formats.preamble import outline
from btcore.feeds.reading.options import Options
from btcore.feeds.reading.tables import SAMPLE_ROWS, Cells, Table, Types

MAX_LINE_BYTES = 2**24
_SEPARATORS = [",", ";", "\t", "|"]
_HEAD_BYTES = 2**16
_HEAD_LINES = 120
_LARGE_BYTES = 2**24  # From here on, a thread and a compiled parser repay their start.
_MAX_FOOTER_LINES = 8


class TextTable(Table):
    """`pieces` yields the file's bytes from the start, cut anywhere."""

    separator: str

    def __init__(
        self,
        label: str,
        pieces: Callable[[], Iterator[bytes]],
        size: int,
        options: Options,
        separator: str | None = None,
    ) -> None:
        self.label = label
        self._pieces = pieces
        self._large = size > _LARGE_BYTES
        start = next(filter(None, pieces()), b"")[:_HEAD_BYTES]
        self._encoding = "utf-8" if separator else options.encoding or self._detect_encoding(start)
        # polars takes such bytes as they are, which saves decoding most files.
        self._plain = self._encoding == "utf-8" and start.count(b"\r") <= start.count(b"\r\n") + 1
        self._plain &= b"\n" in start
        head, whole = b"", True
        for block in self._lines():
            if head.count(b"\n") > _HEAD_LINES:
                whole = False
                break
            head += block
        # Every file of a folder keeps its sample, so those with long rows keep fewer.
        count = min(max(head.count(b"\n", 0, _HEAD_BYTES) + whole, _HEAD_LINES), SAMPLE_ROWS)
        lines = head.split(b"\n", count)
        whole &= len(lines) <= count
        top = [line.decode(errors="replace").rstrip("\r") for line in lines[:count]]
        self.separator = separator or options.separator or _detect_separator(top, options)
        found = outline([self._split(line) for line in top[:_HEAD_LINES]])
        if found is None:
            filled = max((at + 1 for at, line in enumerate(top) if line.strip()), default=0)
            raise FeedError(
                f"{label} has no rows of numbers: it ends at row {filled}."
                if whole
                else f"{label} has no rows of numbers in rows 1 to {_HEAD_LINES}."
            )
        self._outline, self.header = found, found.header
        body = b"\n".join(lines[found.start : count])
        self.rows = size * len(lines[:count]) // max(len(body), 1)
        texts = dict.fromkeys(range(found.width), pl.String)
        if whole:
            body = self._without_footer(body, Notes())
        elif _ends_in_quotes(body):
            body = body[: _before_last_quote(body)]
        sample = self._parse(body, texts, found.start + 1, Notes(), tidy=True)
        self.sample = sample.filled()
        if not len(self.sample):
            raise FeedError(f"{label} has no rows of numbers after row {found.start}.")

    def blocks(self, types: Types, notes: Notes) -> Iterator[Cells]:
        blocks = self._blocks(types, notes)
        return _ahead(blocks) if self._large else blocks

    def _blocks(self, types: Types, notes: Notes) -> Iterator[Cells]:
        notes.count("Lines above the data that were skipped", self._outline.skipped)
        row, to_skip = self._outline.start + 1, self._outline.start
        for block, following in pairwise(chain(self._lines(), [None])):
            assert block is not None
            if to_skip:
                *skipped, block = block.split(b"\n", to_skip)
                to_skip -= len(skipped)
            if following is None:
                block = self._without_footer(block, notes)
            if block:
                cells = self._parse(block, types, row, notes)
                yield replace(cells, open_ended=not block.endswith(b"\n"))
                row += len(cells)

    def _detect_encoding(self, start: bytes) -> str:
        import chardet

        encoding = chardet.detect(start)["encoding"]
        if encoding is None:
            raise FeedError(
                f"{self.label}, row 1: this is binary data, not a table in a known format. "
                "If it is text after all, give its encoding=."
            )
        return "utf-8" if encoding == "ascii" else encoding

    def _utf8(self) -> Iterator[bytes]:
        if self._plain:
            yield from self._pieces()
            return
        decoder = codecs.getincrementaldecoder(self._encoding)("replace")
        lines = io.IncrementalNewlineDecoder(decoder, translate=True)
        for piece in self._pieces():
            yield lines.decode(piece).encode()
        yield lines.decode(b"", final=True).encode()

    def _lines(self) -> Iterator[bytes]:
        """The text in blocks of whole rows. The last block is never much shorter than a footer."""
        rest = b""
        for piece, following in pairwise(chain(filter(None, self._utf8()), [b""])):
            cut = piece.rfind(b"\n") + 1 if following else len(piece)
            if following and len(following) < 2**12:
                cut = 0
            block = b"".join([rest, memoryview(piece)[:cut]])
            if following and _ends_in_quotes(block):
                cut = _before_last_quote(piece[:cut])
                block = rest + piece[:cut]
            if not cut or (following and _ends_in_quotes(block)):
                if len(rest) > MAX_LINE_BYTES:
                    raise FeedError(
                        f"{self.label} has a row of more than {MAX_LINE_BYTES:,} bytes, or a "
                        "quotation mark that is never closed."
                    )
                rest += piece
                continue
            rest = piece[cut:]
            yield block

    def _split(self, line: str) -> list[str]:
        try:
            cells = next(csv.reader([line], delimiter=self.separator, skipinitialspace=True), [])
        except csv.Error:
            cells = []
        return [cell.strip().lstrip("\ufeff") for cell in cells]

    def _without_footer(self, block: bytes, notes: Notes) -> bytes:
        end = len(block)
        for _ in range(_MAX_FOOTER_LINES):
            filled_to = end
            while filled_to and block[filled_to - 1] in b' \t\r\n,;|"':
                filled_to -= 1
            start = block.rfind(b"\n", 0, filled_to) + 1
            line = block[start:end].decode(errors="replace").partition("\n")[0].rstrip("\r")
            if (
                not filled_to
                or line.count('"') % 2
                or not self._outline.is_footer(self._split(line))
            ):
                break
            notes.count("Lines below the data that were skipped", 1)
            end = start
        return block[:end]

    def _parse(
        self, block: bytes, types: Types, first_row: int, notes: Notes, *, tidy: bool = False
    ) -> Cells:
        width = self._outline.width
        if self._large and not tidy:
            from btcore.feeds.reading.formats import plain

            if (numbers := plain.parse(block, self.separator, width, types)) is not None:
                return Cells(self, numbers, first_row)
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
        return Cells(self, frame[list(map(str, types))], first_row)

    def _read(self, block: bytes, types: Types) -> pl.DataFrame | None:
        try:
            return pl.read_csv(
                block,
                has_header=False,
                separator=self.separator,
                schema={str(at): types.get(at, pl.String) for at in range(self._outline.width + 1)},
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
        named = [
            (str(at), name) for at, name in enumerate(self.header) if name and str(at) in frame
        ]
        if named:
            repeats = frame.select(pl.all_horizontal(pl.col(c) == name for c, name in named))
            if (repeat := repeats.to_series().fill_null(False)).any():
                notes.count("Repeats of the header that were skipped", int(repeat.sum()))
                return frame.select(pl.when(~repeat).then(pl.all()).name.keep())
        return frame

    def _check_lengths(self, block: bytes, first_row: int) -> None:
        width = self._outline.width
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


def _ends_in_quotes(text: bytes) -> bool:
    """Whether text was cut at a line break within a quoted value."""
    return b'"' in text and text.count(b'"') % 2 == 1


def _before_last_quote(text: bytes) -> int:
    return text.rfind(b"\n", 0, max(text.rfind(b'"'), 0)) + 1


def _ahead(blocks: Iterator[Cells]) -> Iterator[Cells]:
    """The same blocks, each made in another thread while the one before it is in use."""
    with ThreadPoolExecutor(1) as thread:
        coming = deque(thread.submit(next, blocks, None) for _ in range(2))
        while (cells := coming.popleft().result()) is not None:
            coming.append(thread.submit(next, blocks, None))
            yield cells


def _detect_separator(lines: list[str], options: Options) -> str:
    import clevercsv

    sample = "\n".join(line[:500] for line in islice(filter(None, lines), 24))
    # Beside decimal commas, a comma can separate only values that are quoted.
    possible = _SEPARATORS[1:] if options.decimal == "," and '"' not in sample else _SEPARATORS
    dialect = clevercsv.Detector().detect(sample.replace("\0", ""), delimiters=possible)
    return dialect.delimiter if dialect and dialect.delimiter in possible else possible[0]
