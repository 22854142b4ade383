"""The ticks that a run kept, as NumPy arrays."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from btcore.arrays import Floats, Ints, Records
from btcore.engine import records
from btcore.engine.driver import Recording
from btcore.engine.kernels import kernel
from btcore.engine.terms import Interval
from btcore.feeds.feed import Feed


def joined(pieces: Sequence[Any], dtype: Any) -> Any:
    """The pieces of a log as one array, copied only when there are several."""
    if len(pieces) == 1:
        return pieces[0]
    raw = f"V{np.dtype(dtype).itemsize}"  # NumPy would copy records field by field.
    return np.concatenate([each.view(raw) for each in pieces or [np.empty(0, dtype)]]).view(dtype)


class History:
    """One row for each kept tick, episode after episode.

    Attributes:
        pnl: The episode's cumulative PnL, after the tick's orders.
        edges: Episode k is the rows from `edges[k]` up to `edges[k + 1]`.
    """

    pnl: Floats
    edges: Ints

    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._starts: Ints = joined(recording.episode_starts, np.int64)

    @property
    def time(self) -> Ints | None:
        """UTC nanoseconds, or None without a clock."""
        raise NotImplementedError

    @property
    def feed_ticks(self) -> Ints:
        """Each row's tick, counted through the whole feed."""
        raise NotImplementedError

    def position(self, asset: int) -> Floats:
        """What is held after the tick's orders."""
        raise NotImplementedError

    def mid(self, asset: int) -> Floats:
        """The price at which the asset was marked. NaN until it has had one."""
        raise NotImplementedError

    def rows_of(self, feed_ticks: Ints) -> Ints:
        """The first row at or after each of these ticks."""
        return np.searchsorted(self.feed_ticks, feed_ticks)

    def first_rows(self, tick: int) -> Ints:
        """Each episode's first row at or after this tick of it, or else its end."""
        return np.minimum(self.rows_of(self._starts + tick), self.edges[1:])

    def places_of(self, feed_ticks: Ints) -> tuple[Ints, Ints]:
        """The episode of each of these ticks, and its number within that episode."""
        if len(self._starts) == 1 and not self._starts[0]:
            return np.zeros(len(feed_ticks), np.int64), feed_ticks
        episodes = self._starts.searchsorted(feed_ticks, "right") - 1
        return episodes, feed_ticks - self._starts[episodes]

    @property
    def episode(self) -> Ints:
        if len(self._starts) == 1:  # Zeros take no memory until they are written to.
            return np.zeros(len(self.pnl), np.int64)
        return np.repeat(np.arange(len(self._starts)), np.diff(self.edges))

    @property
    def tick(self) -> Ints:
        """Each row's tick within its episode."""
        if not self._starts.any():
            return self.feed_ticks
        starts = np.repeat(self._starts, np.diff(self.edges))
        return np.subtract(self.feed_ticks, starts, out=starts)

    @property
    def reward(self) -> Floats:
        """The change in PnL since the row before, or since the episode began."""
        reward = np.empty_like(self.pnl)
        np.subtract(self.pnl[1:], self.pnl[:-1], out=reward[1:])
        reward[self.edges[:-1]] = self.pnl[self.edges[:-1]]
        return reward

    @cached_property
    def recorded(self) -> dict[str, Floats]:
        """The series from `ctx.record`, NaN at the ticks that gave no value."""
        log = joined(self._recording.records, records.RECORD)
        ticks, labels, values = log["tick"], log["label"], log["value"]
        rows, used = self.rows_of(ticks), np.bincount(labels) > 0
        if not isinstance(self, EveryTick):  # A chunk's end is recorded even if it is not kept.
            kept = self.feed_ticks[rows] == ticks
            rows, labels, values = rows[kept], labels[kept], values[kept]
        table = np.full((used.sum(), len(self.pnl)), np.nan)
        table[(used.cumsum() - 1)[labels], rows] = values
        names = (self._recording.labels[label] for label in np.flatnonzero(used))
        return dict(sorted(zip(names, table, strict=True), key=lambda pair: pair[0]))


class EveryTick(History):
    """Only PnL and fills were written. The rest is derived from them and from the feed."""

    def __init__(self, recording: Recording, accounts: Records, chunks: Sequence[Feed]) -> None:
        super().__init__(recording)
        self._chunks = chunks
        pnl = joined(recording.pnl, np.float64)
        self._reached = np.flatnonzero(~np.isnan(pnl)) if accounts["ruined"].any() else slice(None)
        self.pnl = pnl[self._reached]
        self.edges = np.concatenate([[0], np.cumsum(accounts["tick"] + 1)])

    @cached_property
    def time(self) -> Ints | None:
        if self._chunks[0].time is None:
            return None
        return joined([chunk.time for chunk in self._chunks], np.int64)[self._reached]

    @property
    def feed_ticks(self) -> Ints:
        return np.arange(len(self.pnl)) if isinstance(self._reached, slice) else self._reached

    def rows_of(self, feed_ticks: Ints) -> Ints:
        return feed_ticks if isinstance(self._reached, slice) else super().rows_of(feed_ticks)

    @cached_property
    def fills(self) -> Records:
        return joined(self._recording.fills, records.FILL)

    @property
    def events(self) -> Records:
        return joined(self._recording.events, records.EVENT)

    @cached_property
    def _fills_by_asset(self) -> list[Any]:
        assets = self._chunks[0].assets
        if assets == 1:
            return [slice(None)]
        order = np.argsort(self.fills["asset"], kind="stable")
        return np.split(order, np.searchsorted(self.fills["asset"][order], np.arange(1, assets)))

    def position(self, asset: int) -> Floats:
        return next(self.position_pieces(asset, len(self.pnl)))[1]

    def position_pieces(self, asset: int, length: int) -> Iterator[tuple[int, Floats]]:
        """`position` in consecutive pieces, each with its first row."""
        own, edges = self._fills_by_asset[asset], self.edges
        rows, held = self.rows_of(self.fills["tick"][own]), self.fills["position"][own]
        for start in range(0, len(self.pnl), length):
            stop = min(start + length, len(self.pnl))
            first, last = bisect_left(rows, start), bisect_left(rows, stop)
            bounds = edges[bisect_right(edges, start) - 1 : bisect_left(edges, stop) + 1]
            carried = held[first - 1] if first and rows[first - 1] >= bounds[0] else 0.0
            positions = np.full(stop - start, np.nan)
            within = bounds.clip(start, stop) - start
            _hold(rows[first:last], held[first:last], start, within, carried, positions)
            yield start, positions

    def mid(self, asset: int) -> Floats:
        pieces: list[Floats] = []
        for chunk in self._chunks:
            marks = chunk.marks(asset)
            if chunk.continues and np.isnan(marks[0]):  # The mid carried from the chunk before.
                marks = marks.copy()
                continued = marks[: chunk.episode_edges[1]]
                continued[np.isnan(continued)] = pieces[-1][-1]
            pieces.append(marks)
        return joined(pieces, np.float64)[self._reached]


class Sampled(History):
    """The last tick of each interval."""

    def __init__(self, recording: Recording, interval: Interval, like: Feed) -> None:
        super().__init__(recording)
        samples = joined(recording.samples, records.SAMPLE).reshape(-1, like.assets)
        episode, ticks = self.places_of(samples["tick"][:, 0])
        place = samples["time"][:, 0] - 1 if interval.by_time else ticks
        # The end of a chunk is sampled too, in case its interval ends there.
        last = np.append((np.diff(place // interval.length) != 0) | (np.diff(episode) != 0), True)
        self._samples, self._has_clock = samples[last], like.time is not None
        self.pnl = self._samples["pnl"][:, 0].copy()
        self.edges = np.searchsorted(episode[last], np.arange(len(self._starts) + 1))

    @cached_property
    def time(self) -> Ints | None:
        return self._samples["time"][:, 0].copy() if self._has_clock else None

    @cached_property
    def feed_ticks(self) -> Ints:
        return self._samples["tick"][:, 0].copy()

    def position(self, asset: int) -> Floats:
        return self._samples["position"][:, asset].copy()

    def mid(self, asset: int) -> Floats:
        return self._samples["mid"][:, asset].copy()


@kernel
def _hold(
    rows: Ints, held: Floats, start: int, edges: Ints, position: float, positions: Floats
) -> None:
    """In two passes, since a branch on whether a row has a fill would often be mispredicted."""
    for fill in range(len(rows)):
        positions[rows[fill] - start] = held[fill]
    for episode in range(len(edges) - 1):
        own = positions[edges[episode] : edges[episode + 1]]
        for row in range(len(own)):
            own[row] = position = position if np.isnan(own[row]) else own[row]
        position = 0.0
