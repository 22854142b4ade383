"""The horizontal axis of charts over time: tick numbers, or a clock with its nights taken out."""

import math
from collections.abc import Callable
from datetime import datetime
from typing import Any

import numpy as np

from btcore.arrays import Floats, Ints
from btcore.durations import DAY, SECOND
from btcore.engine.kernels import kernel
from btcore.feeds import clock
from btcore.reports.vega import whole_numbers

_HOUR = 3_600 * SECOND
_MOST_LABELS = 8
_STEPS = sorted(
    [unit * 10**power for power in range(3, 10) for unit in (1, 2, 5)]
    + [unit * count for unit in (SECOND, 60 * SECOND) for count in (10, 15, 30, 60)]
    + [minutes * 60 * SECOND for minutes in (2, 5, 120, 180, 360, 720)]
)


@kernel
def _before_gaps(times: Ints, longest: float) -> Ints:
    rows = [row for row in range(len(times) - 1) if times[row + 1] - times[row] > longest]
    return np.array(rows, np.int64)


class Timeline:
    """Lays out tick numbers evenly. A stamp is a tick's number or, in a subclass, its time."""

    def __init__(self, first: int, last: int, title: str = "Tick") -> None:
        self.title = title
        self.domain = float(first), float(last)
        self.gaps: Floats = np.empty(0)

    def place(self, stamps: Ints) -> Floats:
        return stamps.astype(np.float64)

    def buckets(self, stamps: Ints, count: int) -> Ints:
        """Indices that cut `stamps` into `count` pieces of one width on the axis."""
        cuts = self._stamps(np.linspace(*self.domain, count + 1)[1:-1])
        return np.concatenate([[0], stamps.searchsorted(cuts), [len(stamps)]])

    def readings(self, stamps: Ints) -> dict[str, Ints]:
        """The column `t`, milliseconds on the wall clock, if a place does not speak for itself."""
        return {}

    def axis(self) -> dict[str, Any]:
        return whole_numbers(int(self.domain[1]))

    def _stamps(self, places: Floats) -> Ints:
        return places.astype(np.int64)


class ClockTimeline(Timeline):
    """Lays out times, with each long gap shrunk to one ordinary step.

    Drawn to scale, a night would be most of the chart, and a line across it would suggest prices
    that nobody quoted. A long gap is over an hour, and over four and a half ordinary steps.
    Daily data has none.
    """

    def __init__(self, times: Ints, zone: str) -> None:
        stride = len(times) // 100_003 + 1
        sample = times[1::stride] - times[:-1:stride]
        step = int(np.median(sample[sample > 0])) if sample.any() else 1
        longest = max(float(_HOUR), 4.5 * step) if step < DAY / 2 else np.inf
        closed = _before_gaps(times, longest)
        self._zone = zone
        self._opens, self._closes = times[np.append(0, closed + 1)], times[np.append(closed, -1)]
        lengths = self._closes - self._opens + step
        self._offsets = np.cumsum(lengths) - lengths
        self._length = int(lengths.sum()) - step
        self._unit = max(self._length, 1) / 10_000

        first, last = (clock.to_datetime(times[end], zone).date() for end in (0, -1))
        self._one_day = first == last
        days = str(first) if self._one_day else f"{first} to {last}"
        super().__init__(0, 10_000 if self._length else 0, f"{days}, {zone}")
        self.gaps = (self._offsets[1:] - step / 2) / self._unit

    def place(self, stamps: Ints) -> Floats:
        session = (self._opens.searchsorted(stamps, "right") - 1).clip(min=0)
        elapsed = np.minimum(stamps, self._closes[session]) - self._opens[session]
        places: Floats = (self._offsets[session] + elapsed) / self._unit
        return places

    def readings(self, stamps: Ints) -> dict[str, Ints]:
        offsets = np.array([self._utc_offset(stamp) for stamp in stamps], np.int64)
        return {"t": (stamps + offsets) // 10**6}

    def axis(self) -> dict[str, Any]:
        stamps, pattern = self._times_of_day() or self._dates()
        if not len(stamps):
            stamps, pattern = self._opens[:1], "%H:%M:%S"
        places = self.place(stamps).round(3).tolist()
        labels = [clock.to_datetime(stamp, self._zone).strftime(pattern) for stamp in stamps]
        if pattern.endswith("%f") and not (stamps % 10**6).any():
            labels = [label[:-3] for label in labels]
        lines = [label.split("|") for label in labels]
        expression = f"{lines}[indexof({places}, datum.value)]"
        return {"values": places, "tickCount": 100, "labelExpr": expression}

    def _stamps(self, places: Floats) -> Ints:
        elapsed = (places * self._unit).astype(np.int64)
        session = self._offsets.searchsorted(elapsed, "right") - 1
        stamps: Ints = self._opens[session] + elapsed - self._offsets[session]
        return stamps

    def _utc_offset(self, stamp: int) -> int:
        offset = clock.to_datetime(stamp, self._zone).utcoffset()
        return int(offset.total_seconds()) * SECOND if offset else 0

    def _times_of_day(self) -> tuple[Ints, str] | None:
        step = next((step for step in _STEPS if self._length <= step * _MOST_LABELS), None)
        if step is None or len(self._opens) > 3:
            return None
        stamps = [
            np.arange(start + -(start + self._utc_offset(start)) % step, stop + 1, step)
            for start, stop in zip(self._opens.tolist(), self._closes.tolist(), strict=True)
        ]
        pattern = "%H:%M" + (":%S" if step < 60 * SECOND else "") + (".%f" if step < SECOND else "")
        return np.concatenate(stamps), pattern if self._one_day else f"%b %d|{pattern}"

    def _dates(self) -> tuple[Ints, str]:
        """The first moment of each day, month or year that has ticks, thinned to a few."""
        midnights = clock.midnights(self._opens[0] - DAY, self._closes[-1], self._zone)
        midnights = midnights[midnights <= self._closes[-1]]
        stamps = np.unique(np.maximum(midnights, self._opens[self._closes.searchsorted(midnights)]))
        dates = [clock.to_datetime(stamp, self._zone) for stamp in stamps]
        periods: dict[str, Callable[[datetime], int]] = {
            "%Y": lambda date: date.year,
            "%b %Y": lambda date: date.month,
        }
        pattern = "%b %d"
        for longer, period in periods.items():
            starts = np.flatnonzero(np.diff([period(date) for date in dates])) + 1
            if len(starts) >= 3:
                stamps, pattern = stamps[starts], longer
                break
        return stamps[:: math.ceil(len(stamps) / _MOST_LABELS)], pattern
