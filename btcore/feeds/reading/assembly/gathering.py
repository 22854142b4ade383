"""Collecting a part's blocks into whole columns, without ever holding two copies of them."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from btcore.feeds.timed import Block, Timed


class Gathered:
    """Blocks that were seen on their way past. `expected_rows` is a guess for the whole table."""

    def __init__(self, expected_rows: int) -> None:
        self._expected_rows = expected_rows
        self._assets: dict[str, _Asset] = {}

    def watch(self, blocks: Iterable[Block], *, wide: bool) -> Iterator[Block]:
        for block in blocks:
            total = sum(map(len, block.values()))
            expected = 0 if self._assets else self._expected_rows
            for name, rows in block.items():
                if name in self._assets:
                    self._assets[name].append(rows)
                else:
                    share = 1 if wide else len(rows) / total
                    self._assets[name] = _Asset(rows, int(1.1 * share * expected))
            yield block

    def block(self) -> Block:
        return {name: asset.whole() for name, asset in self._assets.items()}


class _Asset:
    """The first rows stay as they came; later ones go to arrays whose unused ends cost nothing."""

    def __init__(self, first: Timed, room: int) -> None:
        self._rows, self._length, self._room = first, len(first), room

    def append(self, rows: Timed) -> None:
        start, stop = self._length, self._length + len(rows)
        if stop > self._room:
            self._room = stop * 3 // 2

        def extended(held: NDArray[Any] | None, more: NDArray[Any] | None) -> Any:
            if held is None:  # Halts come only with the first block that has one.
                held = None if more is None else np.zeros(start, more.dtype)
            if held is not None:
                if len(held) < stop:
                    held, before = np.empty(self._room, held.dtype), held
                    held[:start] = before[:start]
                held[start:stop] = 0 if more is None else more
            return held

        own, new = self._rows.series, rows.series
        series = replace(
            own,
            columns={name: extended(held, new.columns[name]) for name, held in own.columns.items()},
            opened=extended(own.opened, new.opened),
            halted=extended(own.halted, new.halted),
        )
        self._rows, self._length = Timed(extended(self._rows.time, rows.time), series), stop

    def whole(self) -> Timed:
        return self._rows[: self._length]
