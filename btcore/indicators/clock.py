"""The time on a market's wall clock."""

from bisect import bisect_left
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import pairwise
from zoneinfo import ZoneInfo

import numpy as np

from btcore.durations import DAY, SECOND
from btcore.feeds.clock import zone_named
from btcore.indicators.base import Indicator

_EPOCH, _THURSDAY = datetime(1970, 1, 1, tzinfo=UTC), 3
_FIRST, _LAST = (int(datetime(year, 1, 1, tzinfo=UTC).timestamp()) for year in (1850, 2101))
_SHORTEST_OFFSET = 3 * 86_400  # No zone has kept one offset for fewer seconds.


@cache
def _offsets(zone: str) -> tuple[list[int], list[int]]:
    """The seconds at which a zone's offset from UTC changes, and the offset from each on."""
    tzinfo = zone_named(zone)

    def offset(second: int) -> int:
        moment = (_EPOCH + timedelta(seconds=second)).astimezone(tzinfo)
        return int((moment.utcoffset() or timedelta()).total_seconds())

    samples = [(second, offset(second)) for second in range(_FIRST, _LAST, _SHORTEST_OFFSET)]
    changes = [
        start + bisect_left(range(start, end), True, key=lambda at: offset(at) != before)
        for (start, before), (end, after) in pairwise(samples)
        if before != after
    ]
    return [_FIRST, *changes, _LAST], [*map(offset, [_FIRST, *changes])]


class Clock(Indicator):
    """Turns `ctx.time` into the time of day in a zone such as "America/New_York".

    Attributes:
        hour, minute: On the wall clock, which follows daylight saving.
        seconds: Since midnight on that clock, with their fraction.
        weekday: From 0 for Monday.
        new_day: Whether the date differs from that of the update before. True at the first.
    """

    def __init__(self, zone: str | ZoneInfo) -> None:
        self._starts, self._offsets = (SECOND * np.array(each) for each in _offsets(str(zone)))
        self._era = 0
        self._day = _FIRST
        self.hour = self.minute = self.weekday = 0
        self.seconds = 0.0
        self.new_day = False

    def update(self, time: int) -> None:
        starts = self._starts
        if not starts[0] <= time < starts[len(starts) - 1]:
            raise ValueError("Clock takes ctx.time, for the years from 1850 to 2100.")
        while time < starts[self._era]:
            self._era -= 1
        while time >= starts[self._era + 1]:
            self._era += 1
        day, of_day = divmod(time + int(self._offsets[self._era]), DAY)
        self.new_day, self._day = day != self._day, day
        self.weekday = (day + _THURSDAY) % 7
        self.hour, self.minute = divmod(of_day // (60 * SECOND), 60)
        self.seconds = of_day / SECOND
