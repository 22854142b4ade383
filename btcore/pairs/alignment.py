"""Putting the legs on the hours that they share."""

from dataclasses import replace
from datetime import timedelta

import numpy as np

from btcore.arrays import Ints
from btcore.engine.series import Series
from btcore.errors import FeedError
from btcore.feeds import rows
from btcore.feeds.feed import Feed
from btcore.feeds.joining import join
from btcore.feeds.stretches import CLOSED
from btcore.feeds.transforms import extend_source


def align(*feeds: Feed, every: str | timedelta | None = None) -> Feed:
    """The legs side by side, on each day from the last one's open to the first one's close.

    A leg's last quote would otherwise stand until midnight, and a spread against it would earn
    money that nobody could. `every` resamples the legs once they are aligned.
    """
    if not feeds or not all(isinstance(each, Feed) for each in feeds):
        raise FeedError(
            "The legs must be feeds in memory: from bt.feeds.read, join or from_frame, or from a "
            "stream's collect()."
        )
    feed = join(*feeds) if len(feeds) > 1 else feeds[0]
    uneven = any(series.ticks is not None for series in feed.series)
    if feed.time is not None and (uneven or grid_of(feed)):
        feed = _shared_hours(feed)
    return feed if every is None else feed.resample(every)


def matched(feed: Feed, names: tuple[str, ...]) -> Feed:
    """The feed with these legs in this order. New names are taken for the old in their places."""
    if feed.names == names:
        return feed
    if set(feed.names) == set(names):
        return replace(feed, series=tuple(feed.series[feed.names.index(name)] for name in names))
    pairs = zip(feed.names, names, strict=False)
    if feed.assets != len(names) or any(new != old and new in names for new, old in pairs):
        raise FeedError(
            f"The model's legs are {', '.join(names)}, and the feed has "
            f"{', '.join(feed.names):.200}. Give it those, or name them in bt.feeds.join."
        )
    note = f"{', '.join(feed.names)} were taken, in order, as {', '.join(names)}."
    renamed = map(lambda series, name: replace(series, name=name), feed.series, names)
    return replace(feed, series=tuple(renamed), notes=(*feed.notes, note))


def grid_of(feed: Feed) -> str | None:
    """The interval that a feed was last resampled to, if it was."""
    calls = reversed(feed.source.get("transforms", ()))
    return next((call["resample"]["every"] for call in calls if "resample" in call), None)


def _own_ticks(feed: Feed, series: Series) -> Ints:
    """The ticks of a leg's rows, less those on which a grid carried its close for over an hour."""
    own = rows.row_ticks(series)
    if not grid_of(feed) or not len(own):
        return own
    time, new_day = feed.clock_for("align")[own], np.diff(feed.day_ends(own), prepend=0) != 0
    moved = new_day | (np.diff(rows.row_mids(series), prepend=0) != 0)
    starts = np.flatnonzero(moved)
    ends = np.append(starts[1:], len(own))
    closed = np.append(new_day, True)[ends] & (time[ends - 1] - time[starts] > CLOSED)
    return np.asarray(own[moved | ~np.repeat(closed, ends - starts)])


def _shared_hours(feed: Feed) -> Feed:
    ticks = np.arange(feed.ticks)
    edges = np.append(np.unique(feed.day_ends(ticks), return_index=True)[1], feed.ticks)
    owned, firsts, lasts = [_own_ticks(feed, series) for series in feed.series], [], []
    for own in owned:
        at, padded = own.searchsorted(edges), np.concatenate([[-1], own, [feed.ticks]])
        firsts.append(padded[at[:-1] + 1])
        lasts.append(padded[at[1:]])
    opened, closed = np.max(firsts, axis=0), np.min(lasts, axis=0)
    # Daily closes at different hours never overlap, and meet at the later one.
    stops = np.where(opened < edges[1:], np.maximum(opened, closed), -1)
    # A day starts with the prices that stand when its last leg opens.
    standing = [np.append(own, 0)[own.searchsorted(opened, "right") - 1] for own in owned]
    starts = np.min(standing, axis=0)
    day = np.repeat(np.arange(len(stops)), np.diff(edges))
    kept = np.flatnonzero((starts[day] <= ticks) & (ticks <= stops[day]))
    if len(kept) == feed.ticks:
        return feed
    if not len(kept):
        raise FeedError(
            f"The assets of {feed!r} have no day in common. Check their dates and time zones."
        )
    note = f"Ticks left out for lying outside a leg's hours: {feed.ticks - len(kept):,}."
    return replace(
        rows.take_ticks(feed, kept),
        notes=(*feed.notes, note),
        source=extend_source(feed.source, {"align": {}}),
    )
