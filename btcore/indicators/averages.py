"""Exponential averages of one series, and the oscillators made from them."""

import math

from btcore.errors import SettingError
from btcore.indicators.base import Indicator
from btcore.indicators.windows import whole_window


class EMA(Indicator):
    """An exponential moving average that starts at the first value.

    Give `span`, for a weight of 2 / (span + 1) on the newest value, or that weight as `alpha`.
    """

    def __init__(self, span: float | None = None, *, alpha: float | None = None) -> None:
        if span is not None and alpha is None and span >= 1:
            self._alpha, self._span = 2 / (span + 1), float(span)
        elif span is None and alpha is not None and 0 < alpha <= 1:
            self._alpha, self._span = float(alpha), 2 / alpha - 1
        else:
            raise SettingError(
                f"EMA(span={span!r}, alpha={alpha!r}): give either a span of 1 or more, "
                "or an alpha above 0 and up to 1."
            )
        self.count = 0
        self.value = math.nan

    def update(self, value: float) -> None:
        if not math.isnan(value):
            self.value = self.value + self._alpha * (value - self.value) if self.count else value
            self.count += 1

    @property
    def ready(self) -> bool:
        """Whether it has seen a span's worth of values."""
        return self.count >= self._span


class Smoothed(Indicator):
    """An exponential average that starts as the mean of its first `window` values.

    The newest value's weight is Wilder's 1 / window, unless `alpha` is given.
    """

    def __init__(self, window: int, alpha: float | None = None) -> None:
        self.value = 0.0
        self._count, self._window, self._alpha = 0, window, alpha or 1 / window

    def update(self, value: float) -> None:
        if self._count == self._window:
            self.value += self._alpha * (value - self.value)
        else:
            self._count += 1
            self.value += (value - self.value) / self._count

    @property
    def ready(self) -> bool:
        return self._count == self._window


class MACD(Indicator):
    """Appel's moving average convergence and divergence.

    `value` is the fast average less the slow one, `signal` its own average, and `histogram` their
    difference. All are NaN until it is `ready`, after `slow + signal - 1` values.
    """

    def __init__(self, fast: int = 12, slow: int = 26, signal: int = 9) -> None:
        fast, slow, signal = (whole_window("MACD", each) for each in (fast, slow, signal))
        if fast >= slow:
            raise SettingError(f"MACD(fast={fast}, slow={slow}): make fast shorter than slow.")
        self.value = self.signal = math.nan
        self._fast, self._slow, self._signal = (
            Smoothed(each, 2 / (each + 1)) for each in (fast, slow, signal)
        )
        self._delay = slow - fast  # So that both averages start on the same value.

    def update(self, value: float) -> None:
        if math.isnan(value):
            return
        self._slow.update(value)
        if self._delay:
            self._delay -= 1
        else:
            self._fast.update(value)
        if self._slow.ready:
            line = self._fast.value - self._slow.value
            self._signal.update(line)
            if self._signal.ready:
                self.value, self.signal = line, self._signal.value

    @property
    def ready(self) -> bool:
        return self._signal.ready

    @property
    def histogram(self) -> float:
        return self.value - self.signal


class RSI(Indicator):
    """Wilder's relative strength index, from 0 to 100, and 50 if the price has not moved.

    `value` is NaN until it is `ready`, after `window + 1` values.
    """

    def __init__(self, window: int = 14) -> None:
        self.value = self._last = math.nan
        self._gain, self._move = (Smoothed(whole_window("RSI", window)) for _ in range(2))

    def update(self, value: float) -> None:
        if math.isnan(value):
            return
        change, self._last = value - self._last, value
        if math.isnan(change):
            return
        self._gain.update(max(change, 0.0))
        self._move.update(abs(change))
        if self._move.ready and math.isnan(self.value):
            self.value = 50.0
        # An unchanged price leaves the ratio as it is, while both averages decay toward underflow.
        if self._move.ready and self._move.value > 1e-200:
            self.value = 100 * (self._gain.value / self._move.value)

    @property
    def ready(self) -> bool:
        return self._move.ready
