"""A feed: assets side by side on one sequence of ticks, cut into episodes."""

import datetime
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np

from btcore.arrays import Floats, Ints
from btcore.engine.series import Series
from btcore.errors import FeedError, SettingError
from btcore.feeds import clock, rows
from btcore.feeds.notes import Notes
from btcore.feeds.transforms import Step, Transforms, extend_source

if TYPE_CHECKING:
    import polars as pl

    from btcore.feeds.market import Simulation


@dataclass(frozen=True, eq=False, repr=False)
class Feed(Transforms):
    """Market data ready to replay. Feeds never change: every method returns a new one.

    Attributes:
        series: The rows of each asset.
        episode_edges: Episode k is the ticks from `episode_edges[k]` up to `episode_edges[k + 1]`.
        time: When each tick became known, in UTC nanoseconds, or None without a clock.
        zone: The time zone whose calendar days are the trading days.
        notes: What was assumed, repaired or dropped. The summary of every run repeats them.
        source: How the feed was made, as JSON values, so that a run can be repeated.
        simulation: The market and seed behind a feed that is exactly as it was simulated.
        continues: True for a chunk whose first episode began in the chunk before it.
        end_stamped: True when ticks close periods, as with any bars or after resampling. A tick at
            midnight then ends the day before, for `split`, `between`, `hours` and `by_day`.
        reopens: When trading resumes each day, once overnight `hours` have cut a break into it.
    """

    series: tuple[Series, ...]
    episode_edges: Ints
    time: Ints | None = None
    zone: str = "UTC"
    notes: tuple[str, ...] = ()
    source: Mapping[str, Any] = field(default_factory=dict)
    simulation: "Simulation | None" = None
    continues: bool = False
    end_stamped: bool = False
    reopens: datetime.time | None = None

    _in_memory = True

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(series.name for series in self.series)

    @property
    def assets(self) -> int:
        return len(self.series)

    @property
    def episodes(self) -> int:
        return len(self.episode_edges) - 1

    @property
    def ticks(self) -> int:
        """The number of ticks in all episodes together."""
        return int(self.episode_edges[-1])

    def midnights(self) -> Ints:
        """Every start of a day in the feed's zone, from before its first tick to after its last.

        Empty without a clock.
        """
        if self.time is None:
            return np.empty(0, dtype=np.int64)
        return clock.midnights(self.time[0], self.time[-1], self.zone)

    def day_ends(self, ticks: Ints) -> Ints:
        """The midnight that ends the day of each of the given ticks."""
        midnights = self.midnights()
        time = self.clock_for("Counting days")[ticks]
        return midnights[midnights.searchsorted(time - self.end_stamped, "right")]

    def marks(self, asset: int) -> Floats:
        """An asset's latest mid at each tick; NaN in each episode until it has one."""
        series = self.series[asset]
        mids = rows.row_mids(series)
        known = ~np.isnan(mids)
        if series.ticks is None and known.all():
            return mids
        latest = rows.latest_rows(self, rows.row_ticks(series)[known], np.arange(self.ticks))
        return np.append(mids[known], np.nan)[latest]

    def chunks(self, ticks: int | None = None) -> Iterator["Feed"]:
        if ticks is None:
            return iter([self])
        if not isinstance(ticks, Integral) or ticks < 1:
            raise SettingError(f"chunks({ticks!r}): give a whole number of ticks, at least 1.")
        starts = range(0, self.ticks, ticks)
        return (rows.slice_ticks(self, at, min(at + ticks, self.ticks)) for at in starts)

    def to_frame(self) -> "pl.DataFrame":
        """What a strategy sees: a row for each tick and asset, from the asset's first row on.

        The columns are `tick`, `episode` (if there are several), `time` (UTC, if there is a clock),
        `asset`, `mid` (a bar's close) and those of the data. Where assets tick at different times,
        `carried` marks the rows that repeat an earlier one. Missing values are null.
        """
        from btcore.feeds.export import to_frame

        return to_frame(self)

    def clock_for(self, use: str) -> Ints:
        """The times of the ticks, for a use that cannot do without them."""
        if self.time is None:
            raise FeedError(f"{use} needs a clock, and this feed has no time column.")
        return self.time

    def _transformed(self, step: Step, call: Mapping[str, Any]) -> Self:
        notes = Notes(self.notes)
        feed = rows.concatenate(list(step([self], notes)))
        source = extend_source(self.source, call)
        return cast(Self, replace(feed, notes=notes.sentences(), source=source, simulation=None))

    def __repr__(self) -> str:
        assets = [f"{series.name} ({series.kind.name.lower()})" for series in self.series[:4]]
        if self.assets > len(assets):
            assets.append(f"{self.assets - len(assets):,} more")
        size = f"{self.ticks:,} tick{'s' * (self.ticks != 1)}"
        if self.episodes > 1:
            size += f" in {self.episodes:,} episodes"
        span = "no clock"
        if self.time is not None:
            first, last = (clock.show(moment, self.zone) for moment in self.time[[0, -1]])
            span = f"{first} to {last} {self.zone}"
        return f"<Feed {', '.join(assets)}: {size}, {span}>"


def part_of(feed: Feed, ticks: range) -> Feed:
    """Some consecutive ticks as a feed of their own."""
    source = extend_source(feed.source, {"ticks": {"start": ticks.start, "stop": ticks.stop}})
    return replace(rows.slice_ticks(feed, ticks.start, ticks.stop), continues=False, source=source)
