"""Cuts a feed into training periods, gaps and test periods."""

from collections.abc import Iterator
from datetime import timedelta
from typing import NamedTuple

import numpy as np

from btcore.arrays import Ints
from btcore.durations import DAY, nanoseconds
from btcore.errors import SettingError
from btcore.feeds import clock
from btcore.feeds.feed import Feed
from btcore.settings import Span, whole_number

MAX_WINDOWS = 100_000


class Window(NamedTuple):
    """Ticks of the feed. Those between `train` and `test` are the gap."""

    train: range
    test: range


class _Length(NamedTuple):
    """So many units, on a ruler that gives the place of each tick."""

    units: int
    ruler: Ints

    def after(self, tick: int) -> int:
        if not self.units or tick == len(self.ruler):
            return tick
        return int(self.ruler.searchsorted(min(int(self.ruler[tick]) + self.units, 2**63 - 1)))

    def before(self, tick: int) -> int:
        """The latest start from which the whole length fits before the tick, or else 0."""
        if not self.units:
            return tick
        last = self.ruler.searchsorted(int(self.ruler[tick]) - self.units, "right") - 1
        return int(self.ruler.searchsorted(self.ruler[max(int(last), 0)]))


def _length(name: str, span: Span, feed: Feed) -> _Length:
    if name == "gap" and span in (0, None, timedelta(0)):
        return _Length(0, np.empty(0, np.int64))
    if not isinstance(span, (str, timedelta)):
        units = whole_number(name, span, least=1)
        if feed.episodes == 1:
            return _Length(units, np.arange(feed.ticks))
        return _Length(units, np.repeat(np.arange(feed.episodes), np.diff(feed.episode_edges)))
    length, time = nanoseconds(span), feed.clock_for(f"{name}={span!r}")
    new_day = np.diff(feed.day_ends(np.arange(feed.ticks))) != 0
    if length % DAY == 0:
        return _Length(length // DAY, np.append(0, new_day.cumsum()))
    waits = np.diff(time)
    if (within := waits[~new_day & (waits > 0)]).size:  # A night counts as one usual wait.
        waits[new_day] = np.minimum(waits[new_day], np.median(within))
    return _Length(length, np.append(0, waits.cumsum()))


def windows(feed: Feed, train: Span, test: Span, gap: Span, expanding: bool) -> Iterator[Window]:
    """Test periods follow one another to the feed's end, so the last may be short."""
    training, testing, skipped = (
        _length(*pair, feed) for pair in (("train", train), ("test", test), ("gap", gap))
    )
    start, edges = skipped.after(training.after(0)), feed.episode_edges
    if start == feed.ticks:
        raise SettingError(
            f"train={train!r} and gap={gap!r} leave nothing to test on {feed!r}. Shorten them."
        )
    for _ in range(MAX_WINDOWS):
        end, stop = skipped.before(start), testing.after(start)
        first = 0 if expanding else training.before(end)
        if first == end:
            raise SettingError(f"gap={gap!r} leaves nothing of train={train!r}. Use one unit.")
        ends = [first, end, start]
        if feed.episodes > 1 and (edges[edges.searchsorted(ends)] != ends).any():
            raise SettingError(
                "These windows cut through an episode. Give train, test and gap as numbers of "
                "episodes, or use a feed of one episode."
            )
        yield Window(range(first, end), range(start, stop))
        if (start := stop) == feed.ticks:
            return
    raise SettingError(f"test={test!r} makes more than {MAX_WINDOWS:,} windows. Lengthen it.")


def described(feed: Feed, ticks: range) -> str:
    ends = ticks.start, ticks.stop - 1
    if feed.time is not None:
        times = (clock.show(feed.time[end], feed.zone)[:19] for end in ends)
        return " to ".join(time.removesuffix(" 00:00:00").removesuffix(":00") for time in times)
    if feed.episodes > 1:
        return "episodes {:,} to {:,}".format(*feed.episode_edges.searchsorted(ends, "right") - 1)
    return "ticks {:,} to {:,}".format(*ends)
