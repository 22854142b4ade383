"""Reducing each run of ticks to one tick: what sampling by time, count and move have in common."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from btcore.arrays import Flags, Floats, Ints
from btcore.engine.series import Kind, Series
from btcore.feeds import rows
from btcore.feeds.notes import Notes

if TYPE_CHECKING:
    from btcore.feeds.feed import Feed

# These describe one event and not a state, so carrying them on would repeat a trade.
EVENT_COLUMNS = ("trade_price", "trade_size", "trade_side")


@dataclass(frozen=True)
class Buckets:
    """Finished buckets of consecutive ticks.

    Attributes:
        feed: The original ticks, with each asset's rows reduced to one in each bucket. That row
            stays at the tick of the last row that went into it.
        keys: The key of each bucket.
        firsts: The first tick of each bucket.
        lasts: The last tick of each bucket.
    """

    feed: "Feed"
    keys: Ints
    firsts: Ints
    lasts: Ints

    def of_rows(self, series: Series) -> Ints:
        """The bucket of each row of an asset."""
        return np.searchsorted(self.lasts, rows.row_ticks(series))

    @property
    def episode_edges(self) -> Ints:
        return np.searchsorted(self.firsts, self.feed.episode_edges)


def fill_buckets(
    chunks: Iterable["Feed"], key_of: Callable[["Feed"], Ints], notes: Notes
) -> Iterator[Buckets]:
    """Group the neighbouring ticks of an episode that have the same key.

    A chunk's last bucket may go on in the next, so it waits there, already reduced.
    """
    held: Feed | None = None
    held_key = 0
    for chunk in chunks:
        keys = key_of(chunk)
        feed = replace(chunk, series=tuple(_reducible(s, chunk, notes) for s in chunk.series))
        if held is not None:
            feed = rows.concatenate([held, feed])
            keys = np.concatenate([np.full(held.ticks, held_key), keys])
        begins = np.empty(feed.ticks, dtype=bool)
        np.not_equal(keys[1:], keys[:-1], out=begins[1:])
        begins[feed.episode_edges[:-1]] = True
        firsts = np.flatnonzero(begins)
        feed = replace(feed, series=tuple(_reduce(series, firsts) for series in feed.series))
        if len(firsts) > 1:
            finished = rows.slice_ticks(feed, 0, int(firsts[-1]))
            yield Buckets(finished, keys[firsts[:-1]], firsts[:-1], firsts[1:] - 1)
        last = rows.slice_ticks(feed, int(firsts[-1]), feed.ticks)
        needed = np.concatenate([[0, last.ticks - 1], *map(rows.row_ticks, last.series)])
        held, held_key = rows.take_ticks(last, np.unique(needed)), int(keys[-1])
    if held is not None:
        yield Buckets(held, np.array([held_key]), np.array([0]), np.array([held.ticks - 1]))


def _reducible(series: Series, feed: "Feed", notes: Notes) -> Series:
    """The series with each trade as a bar of its own, and without columns about single events."""
    columns = {name: column for name, column in series.columns.items() if name not in EVENT_COLUMNS}
    if series.kind != Kind.TRADES:
        return replace(series, columns=columns)
    notes.say("Trades were gathered into bars; the spread is unknown.")
    columns.pop("side", None)
    bar = dict.fromkeys(("open", "high", "low", "close"), columns.pop("price"))
    if "size" in columns:
        bar["volume"] = columns.pop("size")
    # An order fills only at a print with a later time than its own, hence the nanosecond.
    opened = None if feed.time is None else rows.row_times(series, feed.time) - 1
    return replace(series, kind=Kind.BARS, columns={**columns, **bar}, opened=opened)


def _reduce(series: Series, first_ticks: Ints) -> Series:
    """One row for each bucket that has any: the last state, or the bar that sums its bars."""
    starts = first_ticks if series.ticks is None else np.searchsorted(series.ticks, first_ticks)
    stops = np.append(starts[1:], series.rows)
    starts, lasts = starts[starts < stops], stops[starts < stops] - 1
    reduced = rows.take_rows(series, lasts, lasts if series.ticks is None else series.ticks[lasts])
    if series.kind != Kind.BARS or len(starts) == series.rows:
        return reduced
    columns = dict(reduced.columns)
    bucket = np.repeat(np.arange(len(starts)), lasts + 1 - starts)
    for name, column in series.columns.items():
        if name == "trades" or ("volume" in name.lower() and name != "day_volume"):
            columns[name] = _sums(column, bucket)
        elif name in ("high", "low"):
            columns[name] = (np.fmax if name == "high" else np.fmin).reduceat(column, starts)
        elif name in ("open", "close"):
            columns[name] = _outermost(column, starts, lasts, first=name == "open")
    halted: Flags | None = None
    if series.halted is not None:
        halted = np.logical_or.reduceat(series.halted, starts)
    opened = None if series.opened is None else series.opened[starts]
    return replace(reduced, columns=columns, opened=opened, halted=halted)


def _sums(column: Floats, bucket: Ints) -> Floats:
    """Missing where all of a bucket is. bincount adds in order, so chunks change no bits."""
    known = ~np.isnan(column)
    if known.all():
        return np.asarray(np.bincount(bucket, column), np.float64)
    sums = np.bincount(bucket, np.where(known, column, 0))
    return np.where(np.bincount(bucket, known), sums, np.nan)


def _outermost(column: Floats, starts: Ints, lasts: Ints, *, first: bool) -> Floats:
    """The first, or else the last, value in each bucket that is not missing."""
    missing = np.isnan(column)
    if not missing.any():
        return column[starts if first else lasts]
    known = np.concatenate([[-1], np.flatnonzero(~missing), [len(column)]])
    at = known[known.searchsorted(starts) if first else known.searchsorted(lasts, "right") - 1]
    return np.where((starts <= at) & (at <= lasts), column.take(at, mode="clip"), np.nan)
