"""A feed as a table, and what it takes to read that table back."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from btcore.arrays import Ints
from btcore.engine.series import Kind, Series
from btcore.errors import FeedError
from btcore.feeds import rows
from btcore.feeds.transforms.grid import MAX_VALUES_IN_MEMORY

if TYPE_CHECKING:
    from btcore.feeds.feed import Feed

_UTC = pl.Datetime("ns", "UTC")


def size_of(feed: "Feed") -> int:
    """About how many values the feed's table has."""
    columns = {name for series in feed.series for name in series.columns}
    return feed.ticks * feed.assets * (4 + len(columns))


def check_size(values: int) -> None:
    if values > MAX_VALUES_IN_MEMORY:
        raise FeedError(
            f"to_frame() has a row for each tick and asset, which makes {values:,} values or more, "
            f"and the limit is {MAX_VALUES_IN_MEMORY:,}. Use resample or between first, or take "
            "to_frame() of each of chunks(100_000)."
        )


def to_frame(feed: "Feed") -> pl.DataFrame:
    check_size(size_of(feed))
    ticks, sparse = np.arange(feed.ticks), any(one.rows < feed.ticks for one in feed.series)
    frame = pl.concat([_own_rows(series) for series in feed.series], how="diagonal")
    if feed.assets > 1 or sparse:
        ticks, shown = _shown_rows(feed)
        frame = frame[shown]
    if sparse:
        own_ticks = np.concatenate([rows.row_ticks(series) for series in feed.series])
        frame = frame.with_columns(carried=own_ticks[shown] != ticks)
    columns = {"tick": pl.Series(ticks)}
    if feed.episodes > 1:
        episodes = np.repeat(np.arange(feed.episodes), np.diff(feed.episode_edges))
        columns["episode"] = pl.Series(episodes[ticks])
    if feed.time is not None:
        columns["time"] = pl.Series(feed.time[ticks]).cast(_UTC)
    return pl.DataFrame(columns | {c.name: c for c in frame if c.name not in columns})


def _own_rows(series: Series) -> pl.DataFrame:
    columns = {
        "asset": pl.repeat(series.name, series.rows, eager=True),
        "mid": pl.Series(rows.row_mids(series), nan_to_null=True),
    }
    for name, values in series.columns.items():
        if (name, series.kind) != ("price", Kind.PRICES):
            columns.setdefault(name, pl.Series(values, nan_to_null=True))
    if series.opened is not None:
        columns["opened"] = pl.Series(series.opened).cast(_UTC)
    if series.halted is not None:
        columns["halted"] = pl.Series(series.halted)
    return pl.DataFrame(columns)


def _shown_rows(feed: "Feed") -> tuple[Ints, Ints]:
    """The tick of each row of the table, and its place among the assets' rows laid end to end."""
    ticks, start = np.arange(feed.ticks), 0
    places = np.empty((feed.assets, feed.ticks), np.int64)
    for asset, series in enumerate(feed.series):
        latest = rows.latest_rows(feed, rows.row_ticks(series), ticks)
        places[asset] = np.where(latest < 0, -1, latest + start)
        start += series.rows
    shown = places.T >= 0
    return np.repeat(ticks, shown.sum(axis=1)), places.T[shown]


def restore_episodes(chunks: Iterable["Feed"]) -> Iterator["Feed"]:
    """Turn the `episode` column of a table made by `to_frame` back into episodes."""
    latest = np.nan
    for chunk in chunks:
        episodes, series = np.zeros(chunk.ticks), []
        for one in chunk.series:
            columns = dict(one.columns)
            episodes[rows.row_ticks(one)] = columns.pop("episode", 0)
            series.append(replace(one, columns=columns))
        edges = np.concatenate([[0], np.flatnonzero(np.diff(episodes) > 0) + 1, [chunk.ticks]])
        continues = bool(episodes[0] == latest)
        yield replace(chunk, series=tuple(series), episode_edges=edges, continues=continues)
        latest = episodes[-1]
