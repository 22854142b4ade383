"""Delimited text as a table, parsed by polars a block of lines at a time."""

import csv
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice, pairwise

import polars as pl

from btcore.errors import FeedError
from btcore.feeds.notes import Notes
from btcore.feeds.reading.formats.lines import HEAD_BYTES, Lines, Pieces, closed
from btcore.feeds.reading.formats.parsing import Parser
from btcore.feeds.reading.formats.preamble import outline
from btcore.feeds.reading.options import Options
from btcore.feeds.reading.tables import SAMPLE_ROWS, Cells, Table, Types

_SEPARATORS = [",", ";", "\t", "|"]
_HEAD_LINES = 120
_BLOCK_BYTES = 2**23
_BYTES_A_COLUMN = 2**15  # Each column of a block has a fixed cost, so wide tables get larger ones.
_LARGE_BYTES = 2**24  # From here on, a thread and a compiled parser repay their start.
_MAX_FOOTER_LINES = 8


class TextTable(Table):
    """A `separator` is given for text that was made here, which is in UTF-8."""

    separator: str

    def __init__(
        self, label: str, pieces: Pieces, size: int, options: Options, separator: str | None = None
    ) -> None:
        self.label = label
        self._lines = Lines(label, pieces, "utf-8" if separator else options.encoding)
        self._large = size > _LARGE_BYTES
        head, whole = b"", True
        for block in self._lines.blocks(HEAD_BYTES):
            if head.count(b"\n") > _HEAD_LINES:
                whole = False
                break
            head += block
        # Every file of a folder keeps its sample, so those with long rows keep fewer.
        count = min(max(head.count(b"\n", 0, HEAD_BYTES) + whole, _HEAD_LINES), SAMPLE_ROWS)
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
        body = self._without_footer(body, Notes()) if whole else closed(body)
        self._parser = Parser(label, found.header, found.width, self.separator)
        frame = self._parser.parse(body, texts, found.start + 1, Notes(), tidy=True)
        self.sample = Cells(self, frame, found.start + 1).filled()
        if not len(self.sample):
            raise FeedError(f"{label} has no rows of numbers after row {found.start}.")

    def blocks(self, types: Types, notes: Notes) -> Iterator[Cells]:
        blocks = self._blocks(types, notes)
        return _ahead(blocks) if self._large else blocks

    def _blocks(self, types: Types, notes: Notes) -> Iterator[Cells]:
        notes.count("Lines above the data that were skipped", self._outline.skipped)
        row, to_skip = self._outline.start + 1, self._outline.start
        size = max(_BLOCK_BYTES, _BYTES_A_COLUMN * self.in_use)
        for block, following in pairwise(chain(self._lines.blocks(size), [None])):
            assert block is not None
            if to_skip:
                *skipped, block = block.split(b"\n", to_skip)
                to_skip -= len(skipped)
            if following is None:
                block = self._without_footer(block, notes)
            if block:
                frame = self._parse(block, types, row, notes)
                yield Cells(self, frame, row, open_ended=not block.endswith(b"\n"))
                row += len(frame)

    def _parse(self, block: bytes, types: Types, first_row: int, notes: Notes) -> pl.DataFrame:
        if self._large and pl.String not in types.values():
            from btcore.feeds.reading.formats import plain

            if (numbers := plain.parse(block, self.separator, self.width, types)) is not None:
                return numbers
        return self._parser.parse(block, types, first_row, notes)

    def _split(self, line: str) -> list[str]:
        text = line.lstrip("\ufeff")
        try:
            cells = next(csv.reader([text], delimiter=self.separator, skipinitialspace=True), [])
        except csv.Error:
            return []
        return list(map(str.strip, cells))

    def _without_footer(self, block: bytes, notes: Notes) -> bytes:
        end = len(block)
        for _ in range(_MAX_FOOTER_LINES):
            filled_to = len(block[:end].rstrip(b' \t\r\n,;|"'))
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
    present = [mark for mark in possible if mark in sample or mark == possible[0]]
    dialect = clevercsv.Detector().detect(sample.replace("\0", ""), delimiters=present)
    return dialect.delimiter if dialect and dialect.delimiter in possible else possible[0]
