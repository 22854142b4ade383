"""Indicators of bars. A bar with a missing field is skipped, and `value` is NaN until `ready`."""

import math

import numpy as np

from btcore.arrays import Floats
from btcore.engine.kernels import kernel
from btcore.indicators.averages import Smoothed
from btcore.indicators.base import Indicator
from btcore.indicators.windows import whole_window


def true_range(high: float, low: float, last_close: float) -> float:
    return max(high - low, abs(high - last_close), abs(low - last_close))


class ATR(Indicator):
    """Wilder's average true range. Ready after `window + 1` bars."""

    def __init__(self, window: int = 14) -> None:
        self._range = Smoothed(whole_window("ATR", window))
        self._close = math.nan

    def update(self, high: float, low: float, close: float) -> None:
        if not math.isnan(high + low + close):
            if not math.isnan(self._close):
                self._range.update(true_range(high, low, self._close))
            self._close = close

    @property
    def ready(self) -> bool:
        return self._range.ready

    @property
    def value(self) -> float:
        return self._range.value if self.ready else math.nan


class ADX(Indicator):
    """Wilder's average directional index, from 0 to 100. Ready after `2 * window` bars.

    `plus` and `minus` are the directional indicators +DI and -DI, known after `window + 1` bars.
    """

    def __init__(self, window: int = 14) -> None:
        self.plus = self.minus = math.nan
        self._window = whole_window("ADX", window)
        self._index = Smoothed(self._window)
        self._high = self._low = self._close = math.nan
        self._moves = 0
        self._up = self._down = self._range = 0.0

    def update(self, high: float, low: float, close: float) -> None:
        if math.isnan(high + low + close):
            return
        if not math.isnan(self._close):
            self._move(high - self._high, self._low - low, true_range(high, low, self._close))
        self._high, self._low, self._close = high, low, close

    def _move(self, up: float, down: float, span: float) -> None:
        self._moves += 1
        decay = 1.0 if self._moves < self._window else 1 - 1 / self._window
        self._up = decay * self._up + (up if up > max(down, 0.0) else 0.0)
        self._down = decay * self._down + (down if down > max(up, 0.0) else 0.0)
        self._range = decay * self._range + span
        if self._moves >= self._window:
            scale = 100 / self._range if self._range > 1e-200 else 0.0
            self.plus, self.minus = scale * self._up, scale * self._down
            both = self.plus + self.minus
            if both > 0 or not self._index.ready:  # A bar without direction leaves it as it is.
                self._index.update(100 * abs(self.plus - self.minus) / both if both else 0.0)

    @property
    def ready(self) -> bool:
        return self._index.ready

    @property
    def value(self) -> float:
        return self._index.value if self.ready else math.nan


@kernel
def _deviations_above_mean(values: Floats, newest: float) -> float:
    """In mean absolute deviations. Differences from `newest` make a constant window exactly 0."""
    mean = spread = 0.0
    for at in range(len(values)):
        mean += values[at] - newest
    mean /= len(values)
    for at in range(len(values)):
        spread += abs(values[at] - newest - mean)
    return -mean * len(values) / spread if spread > 1e-14 * len(values) * abs(newest) else 0.0


class CCI(Indicator):
    """Lambert's commodity channel index. Ready after `window` bars, and 0 while they are flat."""

    def __init__(self, window: int = 14) -> None:
        self.value = math.nan
        self._typical = np.zeros(whole_window("CCI", window))
        self._count = 0

    def update(self, high: float, low: float, close: float) -> None:
        typical = (high + low + close) / 3
        if not math.isnan(typical):
            self._typical[self._count % len(self._typical)] = typical
            self._count += 1
            if self.ready:
                self.value = _deviations_above_mean(self._typical, typical) / 0.015

    @property
    def ready(self) -> bool:
        return self._count >= len(self._typical)


class OBV(Indicator):
    """Granville's on-balance volume: the first bar's, plus each later one's signed by its move."""

    def __init__(self) -> None:
        self.value = self._close = math.nan

    def update(self, close: float, volume: float) -> None:
        if math.isnan(close + volume):
            return
        if not self.ready:
            self.value = volume
        elif close != self._close:
            self.value += volume if close > self._close else -volume
        self._close = close

    @property
    def ready(self) -> bool:
        return not math.isnan(self._close)
