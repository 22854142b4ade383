"""Indicators of the last so many values."""

import math
from numbers import Real

import numpy as np

from btcore.errors import SettingError
from btcore.indicators.base import Indicator

MAX_WINDOW = 100_000_000


def whole_window(name: str, window: int) -> int:
    if not isinstance(window, Real) or not 1 <= window <= MAX_WINDOW or window % 1:
        raise SettingError(f"{name}({window!r}): give a whole number from 1 to {MAX_WINDOW:,}.")
    return int(window)


class Lag(Indicator):
    """The last `window` values: `lag[0]` is the newest, and `lag[1]` the one before it."""

    def __init__(self, window: int) -> None:
        self.count = 0
        self._values = np.zeros(whole_window("Lag", window))
        self._newest = -1

    def update(self, value: float) -> None:
        if not math.isnan(value):
            self._newest = self._newest + 1 if self._newest + 1 < len(self._values) else 0
            self._values[self._newest] = value
            self.count = min(self.count + 1, len(self._values))

    @property
    def ready(self) -> bool:
        """Whether the window is full."""
        return self.count == len(self._values)

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, back: int) -> float:
        if not 0 <= back < self.count:
            raise IndexError("a Lag's index counts back from 0, the newest, to the oldest seen.")
        return float(self._values[self._newest - back])

    def values(self) -> np.typing.NDArray[np.float64]:
        """A new array of the values seen, oldest first."""
        ordered = np.empty(self.count)
        for back in range(self.count):
            ordered[self.count - 1 - back] = self._values[self._newest - back]
        return ordered


class Rolling(Indicator):
    """The mean, sample deviation and z-score of the last `window` values, the newest included.

    Before the window is full they are those of the values so far. The deviation and the z-score
    are exactly 0 while the window is constant.
    """

    def __init__(self, window: int) -> None:
        self.count = 0
        self._values = np.zeros(whole_window("Rolling", window))
        self._next = 0
        self._newest = math.nan
        # The sums are of differences from `_anchor`, which keeps them small at any price level.
        self._anchor = math.nan
        self._sum = 0.0
        self._squares = 0.0
        self._per_value = self._per_degree = 0.0  # 1 / count and 1 / (count - 1)
        self._mean = 0.0
        self._variation = 0.0  # the sum of squared differences from the mean
        self._variance = 0.0
        self._wear = 0.0  # proportional to the rounding error that the sums may have gathered
        self._tolerance = 1 / max(1e4, 16.0 * window)

    def update(self, value: float) -> None:
        if abs(value) < math.inf:
            self._add(value)
        elif not math.isnan(value):
            raise ValueError("Rolling was given an infinite value.")
        # Set on every path, it reaches `zscore` in a register, and not through memory.
        self._variance = self._variation * self._per_degree

    def _add(self, value: float) -> None:
        values, at = self._values, self._next
        oldest, values[at] = float(values[at]), value
        if self.count < len(values):
            self._anchor = oldest = self._anchor if self.count else value
            self._per_degree = 1 / max(self.count, 1)
            self.count += 1
            self._per_value = 1 / self.count
        new, old = value - self._anchor, oldest - self._anchor
        self._newest = value
        self._next = at + 1 if at + 1 < len(values) else 0
        self._sum += new - old
        self._squares += new * new - old * old
        self._wear += self._squares + old * old
        self._mean = self._sum * self._per_value
        self._variation = self._squares - self._sum * self._mean
        if self._variation < self._tolerance * self._wear:
            self._recount()

    def _recount(self) -> None:
        total = squares = 0.0
        for at in range(self.count):
            difference = float(self._values[at]) - self._newest
            total += difference
            squares += difference * difference
        self._anchor, self._sum, self._squares, self._wear = self._newest, total, squares, 0.0
        self._mean = total / self.count
        self._variation = max(squares - total * self._mean, 0.0)

    @property
    def ready(self) -> bool:
        """Whether the window is full."""
        return self.count == len(self._values)

    @property
    def mean(self) -> float:
        return self._anchor + self._mean

    @property
    def std(self) -> float:
        return math.sqrt(self._variance)

    @property
    def zscore(self) -> float:
        """How many deviations the newest value lies above the mean."""
        variance = self._variance
        if variance > 0:  # In this form the division and the root run side by side.
            return (self._newest - self._anchor - self._mean) / variance * math.sqrt(variance)
        return 0.0


class RollingMax(Indicator):
    """The highest of the last `window` values, or of those so far, in constant time on average."""

    def __init__(self, window: int) -> None:
        self.count = 0
        self.value = math.nan
        self._sign = 1.0
        # Values arrive in blocks of `window`. The slots that this block has not yet reached hold
        # the highest value from there to the end of the block before (van Herk, Gil and Werman).
        self._values = np.full(whole_window(type(self).__name__, window) + 1, -math.inf)
        self._next = 0
        self._highest = -math.inf  # in this block

    def update(self, value: float) -> None:
        if math.isnan(value):
            return
        values, at, window = self._values, self._next, len(self._values) - 1
        values[at] = signed = self._sign * value
        self._highest = max(self._highest, signed)
        self.value = self._sign * max(self._highest, float(values[at + 1]))
        self.count = min(self.count + 1, window)
        self._next = at + 1
        if self._next == window:
            for back in range(window - 1, 0, -1):
                values[back] = max(values[back], values[back + 1])
            self._next, self._highest = 0, -math.inf

    @property
    def ready(self) -> bool:
        """Whether the window is full."""
        return self.count == len(self._values) - 1


class RollingMin(RollingMax):
    """The lowest of the last `window` values, or of those so far."""

    def __init__(self, window: int) -> None:
        super().__init__(window)
        self._sign = -1.0
