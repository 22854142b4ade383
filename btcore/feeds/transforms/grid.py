"""Resampling: a feed's ticks moved onto a regular grid of times."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from btcore.arrays import Ints
from btcore.durations import DAY
from btcore.engine.series import Kind, Series
from btcore.errors import SettingError
from btcore.feeds import clock, rows
from btcore.feeds.notes import Notes
from btcore.feeds.transforms.buckets import Buckets, fill_buckets

if TYPE_CHECKING:
    from btcore.feeds.feed import Feed

MAX_VALUES_IN_MEMORY = 2**29  # 4 GiB of numbers
MAX_TICKS_FROM_A_CHUNK = 10**10
_VALUES_IN_A_PIECE = 2**22


def resample(
    chunks: Iterable["Feed"], notes: Notes, *, step: int, in_memory: bool
) -> Iterator["Feed"]:
    grid = _Grid(step, in_memory)
    for buckets in fill_buckets(chunks, lambda chunk: _labels(chunk, step), notes):
        yield from grid.pieces(buckets)


def _labels(feed: "Feed", step: int) -> Ints:
    """The first grid point at or after each tick. The grid restarts at every midnight."""
    time = feed.clock_for("resample")
    if step >= DAY:
        days = step // DAY
        midnights = clock.midnights(time[0], time[-1] + step, feed.zone)
        # Counted from a Monday, so that weeks end as Monday begins.
        ordinal = clock.to_datetime(midnights[0], feed.zone).toordinal()
        ends = midnights[(1 - ordinal) % days :: days]
        return np.repeat(ends, np.diff(time.searchsorted(ends, "right"), prepend=0))
    midnights = feed.midnights()
    labels = np.empty_like(time)
    bounds = time.searchsorted(midnights, "right")
    for day in np.flatnonzero(np.diff(bounds)):
        ticks = slice(bounds[day], bounds[day + 1])
        start, end = midnights[day : day + 2]
        np.minimum(start - (start - time[ticks]) // step * step, end, out=labels[ticks])
    return labels


def _session_ends(feed: "Feed", ticks: Ints) -> Ints:
    """How far each tick may be carried: to midnight, and never over a break in the hours."""
    ends = feed.day_ends(ticks)
    if feed.reopens is None:
        return ends
    time = feed.clock_for("resample")
    opens = clock.daily(feed.reopens, time[0], time[-1], feed.zone)
    return np.minimum(ends, opens[opens.searchsorted(time[ticks] - feed.end_stamped, "right")])


@dataclass(frozen=True)
class _States:
    """An asset's rows. Each shows from tick `start` up to `stop`, but never after `expires`."""

    series: Series
    start: Ints
    stop: Ints
    expires: Ints

    def at(self, ticks: Ints, time: Ints) -> Series:
        if not len(self.start):
            return replace(self.series, ticks=self.start)
        latest = self.start.searchsorted(ticks, "right") - 1
        shown = (latest >= 0) & (ticks < self.stop[latest]) & (time <= self.expires[latest])
        if shown.all():
            return rows.take_rows(self.series, latest)
        return rows.take_rows(self.series, latest[shown], np.flatnonzero(shown))


class _Grid:
    """Lays buckets on the grid, and remembers what the next ones may carry over."""

    def __init__(self, step: int, in_memory: bool) -> None:
        self.step = step
        self.in_memory = in_memory
        self.label = self.day_end = np.iinfo(np.int64).min
        self.ticks = 0
        self.carried: dict[int, tuple[Series, int]] = {}

    def pieces(self, buckets: Buckets) -> Iterator["Feed"]:
        feed, labels = buckets.feed, buckets.keys
        gaps = self._labels_up_to(buckets)
        ends = np.cumsum(gaps)
        ticks = int(ends[-1])
        width = 1 + sum(len(series.columns) for series in feed.series)
        self._check_size(ticks, width)
        edges = np.append(0, ends)[buckets.episode_edges]
        states = [self._states(buckets, asset, ends - 1, edges) for asset in range(feed.assets)]
        size = ticks if self.in_memory else max(_VALUES_IN_A_PIECE // width, 1)
        for start in range(0, ticks, size):
            tick = np.arange(start, min(start + size, ticks))
            bucket = ends.searchsorted(tick, "right")
            # Counted from the label before: a day's last label can be nearer than one step.
            before = np.append(self.label, labels)[bucket]
            steps = tick + 1 - (ends - gaps)[bucket]
            time = np.where(tick + 1 == ends[bucket], labels[bucket], before + steps * self.step)
            inner = edges[(start < edges) & (edges <= tick[-1])] - start
            yield replace(
                feed,
                series=tuple(state.at(tick, time) for state in states),
                episode_edges=np.concatenate([[0], inner, [len(tick)]]),
                time=time,
                continues=start not in edges if start else feed.continues,
                end_stamped=True,
            )
        self.label = labels[-1]

    def _labels_up_to(self, buckets: Buckets) -> Ints:
        """For each bucket, how many labels lead up to it: its own, and empty ones before it."""
        feed, labels = buckets.feed, buckets.keys
        day_ends = np.append(self.day_end, _session_ends(feed, buckets.lasts))
        self.day_end = day_ends[-1]
        if self.step >= DAY or all(series.kind == Kind.BARS for series in feed.series):
            return np.ones_like(labels)
        same_day = _session_ends(feed, buckets.firsts) == day_ends[:-1]
        same_day[buckets.episode_edges[int(feed.continues) : -1]] = False
        before = np.where(same_day, np.append(self.label, labels[:-1]), labels - 1)
        gaps: Ints = -((before - labels) // self.step)
        return gaps

    def _check_size(self, ticks: int, width: int) -> None:
        self.ticks = ticks = ticks + self.ticks * self.in_memory
        limit = MAX_VALUES_IN_MEMORY // width if self.in_memory else MAX_TICKS_FROM_A_CHUNK
        if ticks > limit:
            other = ", or bt.feeds.stream" if self.in_memory else ""
            raise SettingError(
                f"Resampling would make {ticks:,} ticks or more, and the limit here is {limit:,}. "
                f"Use a longer interval or a shorter range{other}."
            )

    def _states(self, buckets: Buckets, asset: int, own_ticks: Ints, edges: Ints) -> _States:
        feed = buckets.feed
        series = feed.series[asset]
        bucket = buckets.of_rows(series)
        start, expires = own_ticks[bucket], buckets.keys[bucket]
        if series.kind == Kind.BARS or self.step >= DAY:
            return _States(series, start, start + 1, expires)
        expires = _session_ends(feed, rows.row_ticks(series))
        stop = edges[edges.searchsorted(start, "right")]
        if (carried := self.carried.pop(asset, None)) and feed.continues:
            series = rows.stack_rows([carried[0], series])
            start, stop = np.append(0, start), np.append(edges[1], stop)
            expires = np.append(carried[1], expires)
        if len(stop) and stop[-1] == edges[-1]:
            self.carried[asset] = rows.take_rows(series, slice(-1, None)), int(expires[-1])
        return _States(series, start, stop, expires)
