"""Sampling by activity: one tick for every so many ticks, or for every move of some size."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from btcore.arrays import Flags, Floats, Ints
from btcore.engine.kernels import kernel
from btcore.engine.series import Kind
from btcore.feeds import rows
from btcore.feeds.notes import Notes
from btcore.feeds.transforms.buckets import fill_buckets

if TYPE_CHECKING:
    from btcore.feeds.feed import Feed

_MARKS_HELD = 2**22


def by_count(chunks: Iterable["Feed"], notes: Notes, *, ticks: int) -> Iterator["Feed"]:
    seen = 0

    def key_of(chunk: "Feed") -> Ints:
        nonlocal seen
        starts = chunk.episode_edges[:-1].copy()
        starts[0] = -seen if chunk.continues else 0
        into_episode = np.arange(chunk.ticks) - np.repeat(starts, np.diff(chunk.episode_edges))
        seen = int(into_episode[-1]) + 1
        return into_episode // ticks

    return _sample(chunks, key_of, notes)


def by_move(chunks: Iterable["Feed"], notes: Notes, *, move: float) -> Iterator["Feed"]:
    state = np.empty((2, 0))
    key = 0

    def key_of(chunk: "Feed") -> Ints:
        nonlocal state, key
        if not state.size:
            state = np.full((2, chunk.assets), np.nan)
        marks = np.column_stack([chunk.marks(asset) for asset in range(chunk.assets)])
        begins = np.zeros(chunk.ticks, dtype=np.bool_)
        begins[chunk.episode_edges[int(chunk.continues) : -1]] = True
        keys = np.empty(chunk.ticks, dtype=np.int64)
        # The margin lets a move of exactly one step count, whatever its binary rounding.
        key = _count_moves(marks, begins, move * (1 - 1e-6), state[0], state[1], key, keys)
        return keys

    pieces = (piece for chunk in chunks for piece in chunk.chunks(1 + _MARKS_HELD // chunk.assets))
    return _sample(pieces, key_of, notes)


@kernel
def _count_moves(
    marks: Floats, begins: Flags, move: float, latest: Floats, sampled: Floats, key: int, keys: Ints
) -> int:
    """Number the ticks by how many times before them some mid had moved from its last sample."""
    for tick in range(len(marks)):
        if begins[tick]:
            latest[:] = sampled[:] = np.nan
        moved = False
        for asset in range(len(latest)):
            if not np.isnan(marks[tick, asset]):
                latest[asset] = marks[tick, asset]
                moved |= not abs(latest[asset] - sampled[asset]) < move
        keys[tick] = key
        if moved:
            sampled[:] = latest
            key += 1
    return key


def _sample(
    chunks: Iterable["Feed"], key_of: Callable[["Feed"], Ints], notes: Notes
) -> Iterator["Feed"]:
    for buckets in fill_buckets(chunks, key_of, notes):
        feed = buckets.feed
        time = None if feed.time is None else feed.time[buckets.lasts]
        day_ends = None if time is None else feed.day_ends(buckets.lasts)
        placed = []
        for series in feed.series:
            ticks = buckets.of_rows(series)
            if day_ends is not None and series.kind != Kind.BARS:
                # Moving yesterday's quote to today's tick would let orders fill at it.
                current = feed.day_ends(rows.row_ticks(series)) == day_ends[ticks]
                series, ticks = rows.take_rows(series, current), ticks[current]
            placed.append(replace(series, ticks=None if len(ticks) == len(buckets.keys) else ticks))
        yield replace(feed, series=tuple(placed), episode_edges=buckets.episode_edges, time=time)
