"""A pair's periods: what one covers, and their grid and split where the user has chosen none."""

from dataclasses import dataclass

import numpy as np

from btcore.durations import duration_text, nanoseconds
from btcore.engine.series import Kind
from btcore.feeds import rows
from btcore.feeds.feed import Feed
from btcore.feeds.stretches import nights, stretches
from btcore.pairs.alignment import grid_of

_GRIDS = "1s", "5s", "15s", "1m", "5m", "15m", "1h"
_TEST_SHARE = 0.2


@dataclass(frozen=True)
class Period:
    """The ticks at which every leg has a price. Times are in nanoseconds, or None without a clock.

    Attributes:
        step: The median time between two ticks.
        grid: The interval that the feed was resampled to, if it was.
    """

    ticks: int
    first: int | None
    last: int | None
    step: int | None
    zone: str
    grid: str | None = None

    @classmethod
    def of(cls, feed: Feed) -> "Period":
        ticks = stretches(feed).ticks
        if feed.time is None:
            return cls(len(ticks), None, None, None, feed.zone)
        time = feed.time[ticks]
        step = int(np.median(np.diff(time))) if len(time) > 1 else None
        return cls(len(ticks), int(time[0]), int(time[-1]), step, feed.zone, grid_of(feed))


def usual_grid(feed: Feed) -> str | None:
    """None if the legs tick together. Otherwise their bars' length, or a second or more."""
    if feed.time is None:
        return None
    ticks, time = stretches(feed).ticks, feed.time
    fresh = np.all([np.isin(ticks, rows.row_ticks(series)) for series in feed.series], axis=0)
    gap = np.median(np.diff(time[ticks])) if len(ticks) > 1 else 0
    bars = [
        int(np.median(rows.row_times(series, time) - series.opened))
        for series in feed.series
        if series.opened is not None
    ]
    if bars:
        return duration_text(max(bars)) if 2 * len(ticks) < feed.ticks else None
    if fresh.mean() > 0.8 and gap >= nanoseconds(_GRIDS[0]):
        return None
    for series in feed.series:  # Trades become bars, and most intervals should have one.
        if series.kind == Kind.TRADES and series.rows > 1:
            gap = max(gap, np.quantile(np.diff(rows.row_times(series, time)), 0.9))
    return next((grid for grid in _GRIDS if gap <= nanoseconds(grid)), None)


def usual_split(feed: Feed) -> int | float:
    """Where the last fifth begins, moved to the nearest start of a day if that is at all near."""
    if feed.time is None:
        return 1 - _TEST_SHARE
    ticks = stretches(feed).ticks
    wanted = int((1 - _TEST_SHARE) * len(ticks))
    mornings = np.flatnonzero(nights(feed, ticks)) + 1
    mornings = mornings[(mornings > 0.45 * len(ticks)) & (mornings < 0.95 * len(ticks))]
    return int(ticks[min(mornings, key=lambda at: abs(at - wanted), default=wanted)])
