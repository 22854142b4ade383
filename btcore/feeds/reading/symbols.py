"""Dealing the rows of a long table out to the assets that its symbol column names."""

import unicodedata
from collections.abc import Iterable, Iterator
from itertools import filterfalse

import numpy as np
import polars as pl

from btcore.arrays import Ints
from btcore.feeds.notes import Notes
from btcore.feeds.reading.tables import Cells
from btcore.feeds.timed import Block, Timed, stack

_ROWS_AN_ASSET = 1_024  # Each asset of a block has a fixed cost, so blocks grow with their number.


class Symbols:
    """The assets met so far, each under its first spelling: "aapl" further down is still AAPL."""

    def __init__(self, column: int, notes: Notes) -> None:
        self._column, self._notes = column, notes
        self._names: list[str] = []
        self._by_spelling: dict[str, int] = {}
        self._by_key: dict[str, int] = {}

    def split(self, blocks: Iterable[tuple[Cells, Timed]]) -> Iterator[Block]:
        held: list[tuple[Timed, Ints]] = []
        count = 0
        for cells, rows in blocks:
            held.append((rows, self._assets(cells)))
            if (count := count + len(rows)) >= _ROWS_AN_ASSET * len(self._names):
                yield self._dealt(held)
                count = 0
        if held:
            yield self._dealt(held)

    def _assets(self, cells: Cells) -> Ints:
        """The number of each row's asset."""
        symbols = cells[self._column].cast(pl.String).fill_null("")
        if (symbols == symbols[0]).all():
            spellings = [symbols[0]]
        else:
            spellings = symbols.unique(maintain_order=True).to_list()
        for spelling in filterfalse(self._by_spelling.__contains__, spellings):
            if not spelling.strip():
                problem = "names no asset. Fill it in or remove the row."
                cells.refuse(symbols == spelling, self._column, problem)
            self._by_spelling[spelling] = self._asset(spelling.strip())
        assets: Ints = np.array([self._by_spelling[spelling] for spelling in spellings])
        if len(assets) == 1:
            return np.broadcast_to(assets, len(symbols))
        return assets.take(symbols.cast(pl.Enum(spellings)).to_physical().to_numpy())

    def _asset(self, symbol: str) -> int:
        key = unicodedata.normalize("NFKC", symbol).casefold()
        asset = self._by_key.setdefault(key, len(self._names))
        if asset == len(self._names):
            self._names.append(symbol)
        elif (name := self._names[asset]) != symbol:
            self._notes.say(f"The symbols {symbol!r} and {name!r} were taken as one asset.")
        return asset

    def _dealt(self, held: list[tuple[Timed, Ints]]) -> Block:
        """Empties `held`."""
        rows, pieces = stack([rows for rows, _ in held]), [assets for _, assets in held]
        held.clear()
        if len(self._names) == 1:
            return {self._names[0]: rows}
        # NumPy sorts integers of up to 16 bits in linear time.
        assets = np.concatenate(pieces).astype(np.min_scalar_type(len(self._names)))
        rows, counts = rows[np.argsort(assets, kind="stable")], np.bincount(assets)
        spans = zip(self._names, counts.tolist(), counts.cumsum().tolist(), strict=False)
        return {name: rows[end - count : end] for name, count, end in spans if count}
