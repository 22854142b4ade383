"""Assets side by side."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, overload

import numpy as np

from btcore.errors import FeedError
from btcore.feeds import clock, rows
from btcore.feeds.feed import Feed
from btcore.feeds.notes import Notes, is_tally
from btcore.feeds.streams import Stream
from btcore.feeds.timed import NEVER, Block, Timed, align, merge


@overload
def join(*feeds: Feed, tz: str | None = None, **named: Feed) -> Feed: ...
@overload
def join(*feeds: Feed | Stream, tz: str | None = None, **named: Feed | Stream) -> Feed | Stream: ...
def join(*feeds: Any, tz: str | None = None, **named: Any) -> Feed | Stream:
    """One feed of all the assets of several, aligned by time. No column is copied or padded.

    Feeds without a clock are aligned tick by tick, and must have episodes of the same lengths.
    If any of the feeds is a stream, so is the result.

    Args:
        tz: The zone whose days are the trading days; by default the first that is not UTC.
        named: One-asset feeds under new names, as in `join(spot=a, future=b)`.
    """
    parts = [*feeds, *named.values()]
    if not parts or not all(isinstance(part, Feed | Stream) for part in parts):
        raise FeedError("join takes feeds, one argument each, as in join(a, b).")
    for name, part in named.items():
        if part.assets > 1:
            raise FeedError(f"join({name}=...) names one asset, and this feed has {part.assets}.")
    remarks = Notes()
    names = _distinct([*(name for feed in feeds for name in feed.names), *named], remarks)
    zone = clock.shared_zone([part.zone for part in parts], tz, remarks)
    left = iter(names)
    owned = [[next(left) for _ in part.names] for part in parts]

    def produce(notes: Notes) -> Iterator[Feed]:
        untimed = any(isinstance(part, Feed) and part.time is None for part in parts)
        for chunk in [_by_tick(parts)] if untimed else _by_time(parts, owned):
            series = (replace(s, name=name) for s, name in zip(chunk.series, names, strict=True))
            yield replace(chunk, series=tuple(series), zone=zone)
        notes.extend(remarks)
        for note in _named_notes(parts, owned):
            notes.say(note)

    source = {"join": {"feeds": [part.source for part in parts], "names": names, "tz": tz}}
    joined = Stream(produce, tuple(names), zone, source)
    return joined if any(isinstance(part, Stream) for part in parts) else joined.collect()


def _distinct(names: list[str], notes: Notes) -> list[str]:
    taken, seen, distinct = set(names), Counter[str](), []
    for name in names:
        seen[name] += 1
        if seen[name] > 1:
            while (numbered := f"{name}_{seen[name]}") in taken:
                seen[name] += 1
            notes.say(f"Another asset called {name} was renamed {numbered}.")
            name = numbered
        distinct.append(name)
    return distinct


def _named_notes(feeds: Sequence[Feed | Stream], owned: Sequence[Sequence[str]]) -> Iterator[str]:
    """Each note after the names of its assets. A statement is made once, and a tally for each."""
    whose = defaultdict[tuple[str, int | None], list[str]](list)
    for index, (feed, names) in enumerate(zip(feeds, owned, strict=True)):
        for note in feed.notes:
            whose[note, index if is_tally(note) else None].extend(names)
    for (note, _), names in whose.items():
        more = f" and {len(names) - 3:,} more" * (len(names) > 3)
        yield f"{', '.join(names[:3])}{more}: {note}"


def _by_tick(feeds: Sequence[Any]) -> Feed:
    for feed in feeds:
        if isinstance(feed, Stream) or feed.time is not None:
            raise FeedError(f"{feed!r} cannot be aligned with a feed that has no clock.")
        if not np.array_equal(feed.episode_edges, feeds[0].episode_edges):
            raise FeedError(
                f"{feeds[0]!r} and {feed!r} have no clock, so they are aligned tick by tick and "
                "need episodes of the same lengths."
            )
    return Feed(tuple(series for feed in feeds for series in feed.series), feeds[0].episode_edges)


def _by_time(feeds: Sequence[Feed | Stream], owned: Sequence[Sequence[str]]) -> Iterator[Feed]:
    without_rows: dict[str, Timed] = {}
    end_stamped, reopens = False, None

    def blocks(feed: Feed | Stream, names: Sequence[str]) -> Iterator[tuple[Block, int]]:
        nonlocal end_stamped, reopens
        for index, chunk in enumerate(feed.chunks()):
            if chunk.episodes > 1 or (index and not chunk.continues):
                raise FeedError(f"{feed!r} is already cut into episodes. Join, then by_day().")
            time = chunk.clock_for("Joining a stream")
            block = {
                name: Timed(rows.row_times(series, time), replace(series, ticks=None))
                for name, series in zip(names, chunk.series, strict=True)
            }
            without_rows.update({name: timed[:0] for name, timed in block.items()})
            end_stamped, reopens = end_stamped or chunk.end_stamped, reopens or chunk.reopens
            yield block, NEVER if isinstance(feed, Feed) else int(time[-1])

    started = False
    for block, _ in merge([(-NEVER, blocks(*pair)) for pair in zip(feeds, owned, strict=True)]):
        if any(map(len, block.values())):
            assets = [block.get(name, without_rows[name]) for names in owned for name in names]
            yield replace(
                align(assets), continues=started, end_stamped=end_stamped, reopens=reopens
            )
            started = True
