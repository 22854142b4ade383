"""Assets' rows with their times, before they share one sequence of ticks."""

import heapq
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from btcore.arrays import Ints
from btcore.engine.series import Series
from btcore.feeds import rows
from btcore.feeds.feed import Feed

NEVER = int(np.iinfo(np.int64).max)
_LEAST_ROWS, _ROWS_A_PIECE = 2**16, 2**9


@dataclass(frozen=True)
class Timed:
    """Rows of one asset, and the time of each."""

    time: Ints
    series: Series

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, picked: slice | NDArray[Any]) -> "Timed":
        return Timed(self.time[picked], rows.take_rows(self.series, picked))

    def having(self, **changes: Any) -> "Timed":
        """The same times, with changes to the series."""
        return Timed(self.time, replace(self.series, **changes))

    def cut(self, moment: int) -> tuple["Timed", "Timed"]:
        """Sorted rows before a moment, and from it on."""
        at = int(self.time.searchsorted(moment))
        return self[:at], self[at:]

    def sorted(self) -> "Timed":
        """In order of time. Rows that share a time keep their order."""
        if (self.time[1:] >= self.time[:-1]).all():
            return self
        return self[np.argsort(self.time, kind="stable")]


Block = Mapping[str, Timed]


def stack(pieces: Sequence[Timed]) -> Timed:
    pieces = [piece for piece in pieces if len(piece)] or pieces[:1]
    if len(pieces) == 1:
        return pieces[0]
    times = np.concatenate([piece.time for piece in pieces])
    return Timed(times, rows.stack_rows([piece.series for piece in pieces]))


def stack_blocks(blocks: Sequence[Block]) -> dict[str, Timed]:
    pieces: dict[str, list[Timed]] = {}
    for block in blocks:
        for name, timed in block.items():
            pieces.setdefault(name, []).append(timed)
    return {name: stack(own) for name, own in pieces.items()}


def merge(
    sources: Sequence[tuple[int, Iterator[tuple[Block, int]]]], *, at_once: bool = False
) -> Iterator[tuple[Block, int]]:
    """Sorted sources as one, holding about a block of each source that is under way.

    A source is its first time and its blocks. Each block, given or yielded, comes with a horizon:
    no later block has a row before it. All that is yielded lies before its horizon, so rows that
    share a time stay together, in the order of their sources. `at_once` yields just one block.
    """
    horizons = [(first, index) for index, (first, _) in enumerate(sources)]
    heapq.heapify(horizons)
    held: dict[int, Block] = {}
    reached, fresh, wanted = -NEVER, 0, NEVER if at_once else _LEAST_ROWS
    while horizons:
        _, index = heapq.heappop(horizons)
        block, horizon = next(sources[index][1], ({}, NEVER))
        if horizon < NEVER:
            heapq.heappush(horizons, (horizon, index))
        held[index] = stack_blocks([held.get(index, {}), block])
        fresh += sum(map(len, block.values()))
        horizon = horizons[0][0] if horizons else NEVER
        if horizon <= reached or (horizons and fresh < wanted):
            continue
        reached, ready = horizon, []
        for index in sorted(held):
            halves = {name: timed.cut(horizon) for name, timed in held.pop(index).items()}
            ready.append({name: before for name, (before, _) in halves.items()})
            if rest := {name: after for name, (_, after) in halves.items() if len(after)}:
                held[index] = rest
        # A cut goes through every piece that is held, so it waits for enough rows to repay that.
        fresh, wanted = 0, max(_LEAST_ROWS, _ROWS_A_PIECE * sum(map(len, held.values())))
        merged = stack_blocks(ready)
        yield {n: t.sorted() if len(ready) > 1 else t for n, t in merged.items()}, horizon


def align(assets: Sequence[Timed]) -> Feed:
    """Put sorted assets on shared ticks: the k-th rows at one time form its k-th tick."""
    time = assets[0].time
    if all(np.array_equal(asset.time, time) for asset in assets[1:]):
        return Feed(tuple(asset.series for asset in assets), rows.one_episode(len(time)), time)
    runs = [_runs(asset.time) for asset in assets]
    moments, pool = _pooled(a.time[starts] for a, (starts, _) in zip(assets, runs, strict=True))
    places = np.split(pool, np.cumsum([len(starts) for starts, _ in runs[:-1]]))
    ticks_at = np.zeros(len(moments), dtype=np.int64)
    for place, (_, lengths) in zip(places, runs, strict=True):
        ticks_at[place] = np.maximum(ticks_at[place], lengths)
    first_tick = np.cumsum(ticks_at) - ticks_at
    time = np.repeat(moments, ticks_at)
    series = []
    for asset, place, (starts, lengths) in zip(assets, places, runs, strict=True):
        ticks = np.arange(len(asset)) + np.repeat(first_tick[place] - starts, lengths)
        series.append(replace(asset.series, ticks=None if len(ticks) == len(time) else ticks))
    return Feed(tuple(series), rows.one_episode(len(time)), time)


def _runs(time: Ints) -> tuple[Ints, Ints]:
    """Where each distinct value of sorted times first appears, and how often it does."""
    starts = np.flatnonzero(np.append(len(time) > 0, time[1:] != time[:-1]))
    return starts, np.diff(starts, append=len(time))


def _pooled(times: Iterable[Ints]) -> tuple[Ints, Ints]:
    """The distinct values of sorted arrays, and the place among them of each value in turn."""
    pool = np.concatenate(list(times))
    order = np.argsort(pool, kind="stable")  # Unlike np.unique's sort, this merges sorted runs.
    pool.sort(kind="stable")
    new = np.append(True, pool[1:] != pool[:-1])
    moments = pool[new]
    pool[order] = new.cumsum() - 1
    return moments, pool
