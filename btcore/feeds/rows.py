"""Picking and gluing the ticks of feeds: the steps that every transform is made of."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from btcore.arrays import Floats, Ints
from btcore.engine.series import Kind, Series

if TYPE_CHECKING:
    from btcore.feeds.feed import Feed


def one_episode(ticks: int) -> Ints:
    return np.array([0, ticks], dtype=np.int64)


def row_ticks(series: Series) -> Ints:
    """The tick of each row."""
    return np.arange(series.rows) if series.ticks is None else series.ticks


def row_times(series: Series, time: Ints) -> Ints:
    """The time of each row, given that of each tick."""
    return time if series.ticks is None else time[series.ticks]


def row_mids(series: Series) -> Floats:
    """The mid of each row, NaN where a side is missing."""
    bid, ask = series.sides
    return (bid + ask) / 2 if series.kind == Kind.QUOTES else bid


def take_rows(series: Series, rows: slice | NDArray[Any], ticks: Ints | None = None) -> Series:
    """Some rows of an asset, placed at new ticks."""
    return replace(
        series,
        columns={name: column[rows] for name, column in series.columns.items()},
        ticks=ticks,
        opened=None if series.opened is None else series.opened[rows],
        halted=None if series.halted is None else series.halted[rows],
    )


def slice_ticks(feed: "Feed", start: int, stop: int) -> "Feed":
    """The ticks from `start` up to `stop`, as a chunk that shares the feed's memory."""
    if (start, stop) == (0, feed.ticks):
        return feed
    pieces = []
    for series in feed.series:
        if series.ticks is None:
            pieces.append(take_rows(series, slice(start, stop)))
        else:
            rows = slice(*np.searchsorted(series.ticks, [start, stop]))
            pieces.append(take_rows(series, rows, series.ticks[rows] - start))
    edges = feed.episode_edges
    first, last = np.searchsorted(edges, [start + 1, stop])
    return replace(
        feed,
        series=tuple(pieces),
        episode_edges=np.concatenate([[0], edges[first:last] - start, [stop - start]]),
        time=None if feed.time is None else feed.time[start:stop],
        simulation=None,
        continues=bool(edges[first - 1] != start) or (start == 0 and feed.continues),
    )


def take_ticks(feed: "Feed", ticks: Ints) -> "Feed":
    """The given ticks, in increasing order, with the rows that apply at them and no others."""
    if len(ticks) and ticks[-1] - ticks[0] == len(ticks) - 1:
        return slice_ticks(feed, int(ticks[0]), int(ticks[-1]) + 1)
    new_tick = np.full(feed.ticks, -1)
    new_tick[ticks] = np.arange(len(ticks))
    pieces = []
    for series in feed.series:
        if series.ticks is None:
            pieces.append(take_rows(series, ticks))
        else:
            rows = np.flatnonzero(new_tick[series.ticks] >= 0)
            pieces.append(take_rows(series, rows, new_tick[series.ticks[rows]]))
    edges = np.searchsorted(ticks, feed.episode_edges)
    return replace(
        feed,
        series=tuple(pieces),
        episode_edges=np.unique(edges),
        time=None if feed.time is None else feed.time[ticks],
        simulation=None,
        continues=feed.continues and bool(edges[1]),
    )


def stack_rows(pieces: Sequence[Series], ticks: Ints | None = None) -> Series:
    """The rows of one asset, end to end. A column that a piece lacks is missing in its rows."""

    def stack(arrays: Sequence[NDArray[Any] | None], blank: float | bool) -> Any:
        if all(array is None for array in arrays):
            return None
        pairs = zip(arrays, pieces, strict=True)
        return np.concatenate([np.full(p.rows, blank) if a is None else a for a, p in pairs])

    if len(pieces) == 1:
        return replace(pieces[0], ticks=ticks)
    names = dict.fromkeys(name for piece in pieces for name in piece.columns)
    return replace(
        pieces[0],
        columns={name: stack([p.columns.get(name) for p in pieces], np.nan) for name in names},
        ticks=ticks,
        opened=stack([piece.opened for piece in pieces], 0),
        halted=stack([piece.halted for piece in pieces], False),
    )


def concatenate(chunks: Sequence["Feed"]) -> "Feed":
    """Consecutive chunks as one feed."""
    if len(chunks) == 1:
        return chunks[0]
    *starts, ticks = np.cumsum([0, *(chunk.ticks for chunk in chunks)])
    series = []
    for pieces in zip(*(chunk.series for chunk in chunks), strict=True):
        placed = None
        if sum(piece.rows for piece in pieces) < ticks:
            placed = np.concatenate([row_ticks(p) + s for p, s in zip(pieces, starts, strict=True)])
        series.append(stack_rows(pieces, placed))
    edges = [
        chunk.episode_edges[int(chunk.continues and start > 0) : -1] + start
        for chunk, start in zip(chunks, starts, strict=True)
    ]
    times = [chunk.time for chunk in chunks if chunk.time is not None]
    return replace(
        chunks[0],
        series=tuple(series),
        episode_edges=np.concatenate([*edges, [ticks]]),
        time=np.concatenate(times) if times else None,
        simulation=None,
    )


def latest_rows(feed: "Feed", ticks_of_rows: Ints, ticks: Ints) -> Ints:
    """For each of `ticks`, the last row at or before it in the same episode, or -1."""
    rows: Ints = (np.bincount(ticks_of_rows, minlength=feed.ticks).cumsum() - 1)[ticks]
    if feed.episodes > 1:
        first_rows = np.searchsorted(ticks_of_rows, feed.episode_edges)
        rows[rows < first_rows[np.searchsorted(feed.episode_edges, ticks, side="right") - 1]] = -1
    return rows
