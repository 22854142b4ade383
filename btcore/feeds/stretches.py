"""The ticks of a feed that a model can be fitted to, cut wherever a step is not an ordinary one."""

from typing import NamedTuple

import numpy as np

from btcore.arrays import Flags, Floats, Ints
from btcore.durations import SECOND
from btcore.engine.series import Kind
from btcore.errors import FeedError
from btcore.feeds import rows
from btcore.feeds.feed import Feed

CLOSED = 3_600 * SECOND  # A market that is silent for longer is taken to be closed.


class Stretches(NamedTuple):
    """The ticks at which every asset has a price, with those prices, of shape (ticks, assets).

    Attributes:
        edges: Stretch k is the rows from `edges[k]` up to `edges[k + 1]`. No stretch spans a
            night or the end of an episode.
    """

    ticks: Ints
    prices: Floats
    edges: Ints


def stretches(feed: Feed) -> Stretches:
    if not isinstance(feed, Feed):
        raise FeedError(
            f"Cannot fit to a {type(feed).__name__}. Give a feed in memory, from bt.feeds.read, "
            "join, from_frame or from_prices, or from a stream's collect()."
        )
    ticks = np.flatnonzero(np.all([_priced(feed, asset) for asset in range(feed.assets)], axis=0))
    if not len(ticks):
        raise FeedError(
            f"{feed!r} has no tick at which every asset has a price from that day. Check that "
            "their dates and time zones agree."
        )
    prices = np.column_stack([feed.marks(asset)[ticks] for asset in range(feed.assets)])
    cuts = np.diff(feed.episode_edges.searchsorted(ticks, "right")) > 0
    if feed.time is not None:
        cuts |= nights(feed, ticks)
    return Stretches(ticks, prices, np.concatenate([[0], np.flatnonzero(cuts) + 1, [len(ticks)]]))


def nights(feed: Feed, ticks: Ints) -> Flags:
    """Which steps between these ticks are a pause over midnight, or hours without a tick."""
    gaps, new_day = np.diff(feed.clock_for("Finding nights")[ticks]), np.diff(feed.day_ends(ticks))
    # With a tick or two a day, as on daily bars, a night is the ordinary step.
    if 4 * np.count_nonzero(new_day) >= len(gaps):
        return np.zeros(len(gaps), bool)
    usual = float(np.median(gaps))
    closed: Flags = gaps > np.where(new_day > 0, 1.5 * usual, max(CLOSED, 4.5 * usual))
    return closed


def within(edges: Ints, steps: int) -> Ints:
    """The rows that have at least `steps` rows before them in their stretch."""
    return np.flatnonzero(np.arange(edges[-1]) - np.repeat(edges[:-1], np.diff(edges)) >= steps)


def _priced(feed: Feed, asset: int) -> Flags:
    """A quote or a print stands until its day ends. A bar counts only as it closes."""
    series, ticks = feed.series[asset], np.arange(feed.ticks)
    good = np.isfinite(rows.row_mids(series))
    if series.halted is not None:
        good &= ~series.halted
    if series.ticks is None:
        return good
    latest = rows.latest_rows(feed, series.ticks, ticks)
    priced, since = np.append(good, False)[latest], np.append(series.ticks, 0)[latest]
    if series.kind == Kind.BARS:
        priced &= since == ticks
    elif feed.time is not None:
        priced &= feed.day_ends(since) == feed.day_ends(ticks)
    return priced
