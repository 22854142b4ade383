"""LOBSTER's two files a day, found by name or by content, and read side by side as one table."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import NoReturn

import polars as pl

from btcore.arrays import Flags
from btcore.errors import FeedError
from btcore.feeds.notes import Notes
from btcore.feeds.reading import sources
from btcore.feeds.reading.columns import names
from btcore.feeds.reading.layouts import simplify
from btcore.feeds.reading.numbers import leniently
from btcore.feeds.reading.sources import Source
from btcore.feeds.reading.tables import Cells, Table, Types

_MESSAGE_HEADER = ("time", "type", "order_id", "size", "price", "direction", "participant")
_MESSAGE_ALIASES = {"eventtype": "type", "event": "type", "side": "direction", "id": "order_id"}
_LEVEL = ("ask_price", "ask_size", "bid_price", "bid_size")
_HALF = re.compile(r"(?:(messages?|msg)|order_?books?|book)(?:_\d+(?=\.|$))?", re.IGNORECASE)
_AS_DELIVERED = re.compile(r"\d{4}-\d\d-\d\d_.*(message|orderbook)_\d+\.", re.IGNORECASE)
_DATE = re.compile(r"(?<!\d)((?:19|20)\d\d)[-_.]?(0[1-9]|1[0-2])[-_.]?(0[1-9]|[12]\d|3[01])(?!\d)")


def has_messages(table: Table) -> bool:
    """Whether a table begins with seconds after midnight and LOBSTER's types of event."""
    header = message_header(table)
    if not {"time", "type"} <= set(header):
        return False
    time, event = (
        leniently(table.sample[header.index(name)].head(50)) for name in ("time", "type")
    )
    fits = time.is_between(0, 86_400) & event.is_in([1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0])
    return bool(fits.sum() > 0.9 * len(fits))


def _half_of(source: Source, table: Table) -> str | None:
    """Which of the two files a table is, "message" or "orderbook", if it is either."""
    named = _HALF.search(source.name)
    whole = table.width in (6, 7, 8) and not any(map(names.book_field, table.header))
    whole &= not table.header or bool(named) or "type" in "".join(table.header).lower()
    if (whole or (named and named[1])) and has_messages(table):
        directions = table.sample.frame.select(pl.all().cast(pl.String).is_in(["1", "-1"]).all())
        if named or any(directions.row(0)):
            return "message"
    if _AS_DELIVERED.search(source.name) and named:
        return "message" if named[1] else "orderbook"
    if table.header:
        return "orderbook" if named and not any(map(names.is_stamp, table.header)) else None
    whole_numbers = all(re.fullmatch(r"-?\d+", cell) for cell in table.first_cells)
    is_book = table.width % 4 == 0 and (named or (whole_numbers and len(table.first_cells[0]) < 11))
    return "orderbook" if is_book and ":" not in table.first_cells[0] else None


def _without_half(source: Source) -> str:
    return _HALF.sub("", Path(source.name).stem).casefold()


def _by_name(found: Sequence[Source]) -> defaultdict[str, list[Source]]:
    namesakes = defaultdict(list)
    for source in found:
        namesakes[_without_half(source)].append(source)
    return namesakes


def pair_up(
    found: Sequence[Source], open_table: Callable[[Source], Table]
) -> Iterator[tuple[Source, Table]]:
    """A table for each source, but just one for the two files of a LOBSTER day."""
    tables = {source: open_table(source) for source in found}
    halves = {source: _half_of(source, table) for source, table in tables.items()}
    messages, books = ([s for s in found if halves[s] == half] for half in ("message", "orderbook"))
    namesakes = _by_name(messages + books)
    namesakes_in = cache(lambda place: _by_name(sources.inside(place)))
    paired: set[Source] = set()
    for source, half in halves.items():
        if half is None:
            yield source, tables[source]
        elif source not in paired:
            partner = _partner(source, namesakes[_without_half(source)])
            place = source.path if source.member else source.path.parent
            partner = partner or _partner(source, namesakes_in(place)[_without_half(source)])
            if partner is None and len(messages) == len(books) == 1:
                partner = (books if half == "message" else messages)[0]
            if partner is None:
                yield source, _alone(source, tables[source], half)
                continue
            paired.add(partner)
            both = {source: tables[source], partner: tables.get(partner) or open_table(partner)}
            message, book = (source, partner) if half == "message" else (partner, source)
            yield message, PairedTable(both[message], both[book])


def _partner(source: Source, candidates: Sequence[Source]) -> Source | None:
    """The nearest other half, among files of the same name but for "message" and "orderbook"."""
    if not (own := _HALF.search(source.name)):
        return None
    partners = [
        other
        for other in candidates
        if (half := _HALF.search(other.name))
        and bool(half[1]) != bool(own[1])
        and (source.member is None) == (other.member is None)
    ]
    level = re.sub(r"\D", "", own[0])
    return max(
        partners,
        key=lambda other: (
            other.path == source.path,
            other.folder == source.folder,
            Path(other.name).stem.endswith(f"_{level}"),
            other.suffix == source.suffix,
        ),
        default=None,
    )


def _alone(source: Source, table: Table, half: str) -> Table:
    may_be_another = bool(table.header) or not _HALF.search(source.name)
    if half == "orderbook" and may_be_another and not _AS_DELIVERED.search(source.name):
        return table
    other = "orderbook" if half == "message" else "message"
    expected = re.sub(half, other, source.name, flags=re.IGNORECASE)
    partner = f"its partner {expected}" if expected != source.name else f"its {other} file"
    raise FeedError(
        f"{source} is a LOBSTER {half} file, and {partner} is missing. "
        "Put it in the same folder, or give both files as a list."
    )


def ticker_and_date(source: Source) -> tuple[str | None, str | None]:
    """From the file's name, or else from that of its folder or archive."""
    stem = _HALF.sub("", Path(source.name).stem)
    for text in (stem, source.folder.removeprefix("LOBSTER_SampleFile_")):
        if date := _DATE.search(text):
            ticker = text[: date.start()].strip("_-. ") if text is stem else stem.strip("_-. ")
            return ticker or text[: date.start()].strip("_-. ") or None, "-".join(date.groups())
    return stem.strip("_-. ") or None, None


def message_header(table: Table) -> list[str]:
    """LOBSTER's names for a message file's columns, whatever a user has called them."""
    known = {simplify(name): name for name in _MESSAGE_HEADER} | _MESSAGE_ALIASES
    header = [known.get(simplify(name), name) for name in table.header]
    if {"time", "type"} <= set(header) and (
        {"size", "price", "direction"} <= set(header) or table.width < 6
    ):
        return header
    index = [""] if _has_index(table) else []
    # With columns cut out, only the first two are certain.
    usual = _MESSAGE_HEADER if table.width - len(index) >= 6 else _MESSAGE_HEADER[:2]
    return [*index, *usual, *table.header[len(index) + len(usual) :], *[""] * table.width][
        : table.width
    ]


def _has_index(table: Table) -> bool:
    return bool(table.header) and names.is_row_number(table.header[0])


def _book_header(table: Table) -> list[str]:
    if {"bid", "ask"} <= {field[0] for field in map(names.book_field, table.header) if field}:
        return table.header
    index = [""] if _has_index(table) else []
    levels, spare = divmod(table.width - len(index), len(_LEVEL))
    if spare:
        raise FeedError(
            f"{table.label} has {table.width} columns, and a LOBSTER book has four for each level. "
            f"Add a header that names them: {', '.join(f'{name}_1' for name in _LEVEL)}..."
        )
    return index + [f"{name}_{level + 1}" for level in range(levels) for name in _LEVEL]


@dataclass(frozen=True)
class _PairedCells(Cells):
    halves: tuple[Cells, ...] = ()

    def keep(self, wanted: Flags) -> Cells:
        halves = tuple(half.keep(wanted) for half in self.halves)
        return replace(self, frame=self.frame.filter(pl.Series(wanted)), halves=halves)

    def refuse(self, faulty: Flags | pl.Series, column: int, problem: str) -> NoReturn:
        offset = self.halves[0].table.width
        self.halves[column >= offset].refuse(faulty, column - offset * (column >= offset), problem)


class PairedTable(Table):
    """The columns of a message file, then those of its book: row k is the book after message k."""

    def __init__(self, messages: Table, book: Table) -> None:
        if not has_messages(messages):
            raise FeedError(
                f"{messages.label}, row {messages.sample.first_row} is not a LOBSTER message, "
                "which begins with seconds after midnight and a type from 1 to 7."
            )
        self.messages, self.book = messages, book
        self.label, self.rows, self.separator = messages.label, messages.rows, messages.separator
        self.header = message_header(messages) + _book_header(book)
        rows = min(len(messages.sample), len(book.sample))
        self.sample = self._side_by_side(messages.sample.part(0, rows), book.sample.part(0, rows))

    def blocks(self, types: Types, notes: Notes) -> Iterator[Cells]:
        offset = self.messages.width
        left = self.messages.filled_blocks({c: t for c, t in types.items() if c < offset}, notes)
        if max(types) < offset:
            yield from left
            return
        right = self.book.filled_blocks(
            {c - offset: t for c, t in types.items() if c >= offset}, notes
        )
        messages, book, done = next(left, None), next(right, None), 0
        while messages is not None and book is not None:
            rows = min(len(messages), len(book))
            yield self._side_by_side(messages.part(0, rows), book.part(0, rows))
            done += rows
            messages = messages.part(rows, len(messages)) or next(left, None)
            book = book.part(rows, len(book)) or next(right, None)
        if messages is not None or book is not None:
            events, states = (
                done + len(rest or ()) + sum(map(len, blocks))
                for rest, blocks in ((messages, left), (book, right))
            )
            raise FeedError(
                f"{self.messages.label} has {events:,} rows and {self.book.label} has {states:,}, "
                f"so row {done + 1:,} has no partner. One is cut short, or they are not a pair."
            )

    def _side_by_side(self, messages: Cells, book: Cells) -> Cells:
        shifted = [
            column.alias(str(int(column.name) + self.messages.width)) for column in book.frame
        ]
        return _PairedCells(
            self,
            messages.frame.hstack(shifted),
            messages.first_row,
            messages.kept,
            halves=(messages, book),
        )
