"""The methods through which users ask for a transform."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import time, timedelta
from functools import partial
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from btcore.durations import DAY, nanoseconds
from btcore.errors import SettingError
from btcore.feeds import clock
from btcore.feeds.notes import Notes
from btcore.feeds.transforms import grid, selection

if TYPE_CHECKING:
    from btcore.feeds.feed import Feed

Step = Callable[[Iterable["Feed"], Notes], Iterator["Feed"]]


def extend_source(source: Mapping[str, Any], call: Mapping[str, Any]) -> dict[str, Any]:
    return {**source, "transforms": [*source.get("transforms", []), call]}


class Transforms(ABC):
    """Methods that return a new feed or stream, and leave this one as it is."""

    _in_memory = False

    @abstractmethod
    def _transformed(self, step: Step, call: Mapping[str, Any]) -> Self:
        """Apply `step`, and record `call`, a method's name with its arguments, in the source."""

    @abstractmethod
    def chunks(self, ticks: int | None = None) -> Iterator["Feed"]:
        """Consecutive pieces of at most `ticks` ticks, which replay exactly as the whole does."""

    def mids(self) -> Self:
        """Prices alone: the mid of a quote, the close of a bar. Orders then pay no spread."""
        return self._transformed(selection.mids, {"mids": {}})

    def resample(self, every: str | timedelta) -> Self:
        """One tick for each interval, such as "1s" or "5m", labelled by the interval's end.

        Quotes and prices carry their last row, from each day's first event to its last. Trades and
        bars are summed into bars, and an interval without any has no row.
        """
        length = nanoseconds(every)
        if length > DAY and (length % DAY or length > 366 * DAY):
            raise SettingError(f"resample({every!r}): above a day, give 2 to 366 whole days.")
        step = partial(grid.resample, step=length, in_memory=self._in_memory)
        text = every if isinstance(every, str) else f"{length}ns"
        return self._transformed(step, {"resample": {"every": text}})

    def sample(self, *, ticks: int | None = None, move: float | None = None) -> Self:
        """One tick for every `ticks` ticks, or whenever a mid has moved by `move` since the last.

        Rows combine as in `resample`. The last tick of an episode is always kept.
        """
        from btcore.feeds.transforms import sampling

        if move is None and isinstance(ticks, Integral) and ticks > 0:
            step: Step = partial(sampling.by_count, ticks=int(ticks))
            return self._transformed(step, {"sample": {"ticks": int(ticks)}})
        if ticks is None and isinstance(move, Real) and 0 < move < float("inf"):
            step = partial(sampling.by_move, move=float(move))
            return self._transformed(step, {"sample": {"move": float(move)}})
        raise SettingError(
            f"sample(ticks={ticks!r}, move={move!r}): give either a whole number of ticks, "
            "or a move in price units, above zero."
        )

    def hours(self, start: str | time, end: str | time) -> Self:
        """The ticks of each day from `start` up to `end`, on the wall clock of the feed's zone.

        `hours("18:00", "17:00")` runs overnight. Bars and resampled ticks are kept when they end
        after `start` and no later than `end`.
        """
        opens, closes = clock.parse_time_of_day(start), clock.parse_time_of_day(end)
        call = {"hours": {"start": str(opens), "end": str(closes)}}
        return self._transformed(partial(selection.hours, opens=opens, closes=closes), call)

    def between(self, start: clock.Moment | None = None, end: clock.Moment | None = None) -> Self:
        """The ticks from `start` up to `end`, in the feed's zone. An `end` date is included."""
        limits = {"start": start, "end": end}
        given = {name: str(limit) for name, limit in limits.items() if limit is not None}
        for limit in given.values():
            clock.parse_moment(limit, "UTC")  # A stream would otherwise fail only when replayed.
        step = partial(selection.between, start=given.get("start"), end=given.get("end"))
        return self._transformed(step, {"between": given})

    def split(self, at: clock.Moment | float) -> tuple[Self, Self]:
        """The feed before a point, and from that point on. Both share this feed's memory.

        A stream is read through once, now, to find the point.

        Args:
            at: A date or a time, in the feed's zone unless it has its own; a fraction such as 0.8,
                which keeps episodes whole when there are several; or the number of a tick.
        """
        cut, ticks = selection.cut_at(self.chunks(), at)
        if not 0 < cut < ticks:
            raise SettingError(f"split({at!r}) leaves one part empty. The feed is {self!r}.")
        argument = np.asarray(at).item() if isinstance(at, Real) else str(at)
        before, after = (
            self._transformed(
                partial(selection.tick_range, ticks=own), {"split": {"at": argument, "part": part}}
            )
            for part, own in enumerate([range(cut), range(cut, ticks)])
        )
        return before, after

    def by_day(self) -> Self:
        """Each day as an episode, which starts flat and with a fresh copy of the strategy."""
        return self._transformed(selection.by_day, {"by_day": {}})
