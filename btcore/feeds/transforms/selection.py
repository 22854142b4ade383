"""Steps that keep some of a feed's columns or ticks."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from datetime import time
from numbers import Integral, Real
from typing import TYPE_CHECKING

import numpy as np

from btcore.arrays import Ints
from btcore.engine.series import Kind, Series
from btcore.errors import FeedError, SettingError
from btcore.feeds import clock
from btcore.feeds.notes import Notes
from btcore.feeds.rows import row_mids, slice_ticks, take_ticks

if TYPE_CHECKING:
    from btcore.feeds.feed import Feed

_FILL_PRICES = re.compile(r"(bid|ask)(_\d+)?|open|close|price")
_MIDS_FLATTER = {
    Kind.QUOTES: "Quotes were reduced to mids, so orders pay no spread.",
    Kind.BARS: "Bars were reduced to closes, so orders fill at the close just seen.",
    Kind.TRADES: "Trades were taken as prices, so orders fill at the print just seen. "
    "Prints bounce between bid and ask, which flatters mean reversion.",
}


def mids(chunks: Iterable["Feed"], notes: Notes) -> Iterator["Feed"]:
    def as_prices(series: Series) -> Series:
        if series.kind == Kind.PRICES:
            return series
        notes.say(_MIDS_FLATTER[series.kind])
        others = {k: v for k, v in series.columns.items() if not _FILL_PRICES.fullmatch(k)}
        columns = {"price": row_mids(series), **others}
        return replace(series, kind=Kind.PRICES, columns=columns, opened=None)

    for chunk in chunks:
        yield replace(chunk, series=tuple(map(as_prices, chunk.series)))


def hours(chunks: Iterable["Feed"], notes: Notes, *, opens: time, closes: time) -> Iterator["Feed"]:
    def pick(chunk: "Feed") -> Ints:
        stamps = chunk.clock_for("hours")
        starts, ends = (
            clock.daily(at, stamps[0], stamps[-1], chunk.zone) for at in (opens, closes)
        )
        if closes <= opens:
            starts, ends = starts[:-1], ends[1:]
        return _within(chunk, starts, ends)

    kept = _keep(chunks, pick, f"the hours {opens} to {closes}", notes)
    return (replace(chunk, reopens=opens) if closes < opens else chunk for chunk in kept)


def between(
    chunks: Iterable["Feed"], notes: Notes, *, start: str | None, end: str | None
) -> Iterator["Feed"]:
    def pick(chunk: "Feed") -> Ints:
        first = clock.parse_moment(start or "1678-01-01", chunk.zone)
        last = clock.parse_moment(end or "2261-12-31", chunk.zone, end_of_day=True)
        return _within(chunk, np.array([first]), np.array([last]))

    return _keep(chunks, pick, "the chosen dates", notes)


def by_day(chunks: Iterable["Feed"], notes: Notes) -> Iterator["Feed"]:
    day_end = None
    for chunk in chunks:
        first_end, last_end = chunk.day_ends(np.array([0, -1]))
        edges = np.union1d(chunk.episode_edges, _ticks_at(chunk, chunk.midnights()))
        continues = chunk.continues and bool(first_end == day_end)
        yield replace(chunk, episode_edges=edges, continues=continues)
        day_end = last_end


def cut_at(chunks: Iterable["Feed"], at: clock.Moment | float) -> tuple[int, int]:
    """The first tick after the point of a `split`, and how many ticks there are."""
    ticks, cut, episodes = 0, 0, []
    if isinstance(at, Real) and not isinstance(at, Integral) and not 0 < at < 1:
        raise SettingError(f"split({at!r}): a fraction lies between 0 and 1.")
    for chunk in chunks:
        if not isinstance(at, Real):
            moment = np.array([clock.parse_moment(at, chunk.zone)])
            cut += int(_ticks_at(chunk, moment, f"split({at!r})")[0])
        episodes.append(ticks + chunk.episode_edges[int(chunk.continues and ticks > 0) : -1])
        ticks += chunk.ticks
    if isinstance(at, Integral):
        cut = int(at)
    elif isinstance(at, Real):
        edges = np.concatenate([*episodes, [ticks]])
        share, count = float(at), len(edges) - 1
        cut = round(share * ticks) if count == 1 else int(edges[round(share * count)])
    return cut, ticks


def tick_range(chunks: Iterable["Feed"], notes: Notes, *, ticks: range) -> Iterator["Feed"]:
    seen = 0
    for chunk in chunks:
        start, stop = max(ticks.start - seen, 0), min(ticks.stop - seen, chunk.ticks)
        if start < stop:
            piece = slice_ticks(chunk, start, stop)
            yield piece if seen > ticks.start else replace(piece, continues=False)
        seen += chunk.ticks


def _ticks_at(chunk: "Feed", moments: Ints, use: str = "Choosing by time") -> Ints:
    """The first tick that belongs after each moment."""
    stamps = chunk.clock_for(use)
    return stamps.searchsorted(moments, "right" if chunk.end_stamped else "left")


def _within(chunk: "Feed", starts: Ints, ends: Ints) -> Ints:
    spans = zip(_ticks_at(chunk, starts), _ticks_at(chunk, ends), strict=True)
    return np.concatenate([np.arange(start, stop) for start, stop in spans])


def _keep(
    chunks: Iterable["Feed"], pick: Callable[["Feed"], Ints], what: str, notes: Notes
) -> Iterator["Feed"]:
    in_episode = any_kept = False  # Whether a tick of the current episode has been kept.
    span: list[str] = []
    for chunk in chunks:
        ticks = pick(chunk)
        notes.count(f"Ticks left out as outside {what}", chunk.ticks - len(ticks))
        in_episode &= chunk.continues
        if len(ticks):
            kept = take_ticks(chunk, ticks)
            yield replace(kept, continues=kept.continues and in_episode)
            in_episode, any_kept = bool(ticks[-1] >= chunk.episode_edges[-2]), True
        else:
            in_episode &= chunk.episodes == 1
        first, last = (clock.show(at, chunk.zone) for at in chunk.clock_for(what)[[0, -1]])
        span = [span[0] if span else first, f"{last} {chunk.zone}"]
    if not any_kept:
        raise FeedError(f"No tick lies within {what}. The feed runs from {' to '.join(span)}.")
