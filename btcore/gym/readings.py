"""Any streaming indicator as an observation of unit scale."""

import copy
import inspect
from typing import Any

from btcore import indicators
from btcore.arrays import Singles
from btcore.engine.context import Context
from btcore.errors import SettingError
from btcore.gym.assets import Assets
from btcore.gym.observations import EachAsset
from btcore.gym.scales import SPAN, Typical


def _give_mid(indicator: Any, ctx: Context, asset: int) -> None:
    indicator.update(ctx.mid(asset))


def _give_volume(indicator: Any, ctx: Context, asset: int) -> None:
    indicator.update(ctx.mid(asset), ctx.column("volume", asset))


def _give_range(indicator: Any, ctx: Context, asset: int) -> None:
    indicator.update(ctx.column("high", asset), ctx.column("low", asset), ctx.mid(asset))


class _Reading:
    """Feeds an indicator, whose value a subclass brings to unit scale."""

    size = 1

    def __init__(self, indicator: Any, give: Any) -> None:
        self.indicator, self.give = copy.deepcopy(indicator), give
        self.typical = Typical()

    def update(self, ctx: Context, asset: int, out: Singles) -> None:
        self.give(self.indicator, ctx, asset)
        out[0] = self.read(ctx.mid(asset))

    def read(self, price: float) -> float:
        raise NotImplementedError

    def scaled(self, value: float) -> float:
        self.typical.update(value)
        return value * self.typical.inverse


class _Standardised(_Reading):
    def __init__(self, indicator: Any, give: Any) -> None:
        super().__init__(indicator, give)
        self.stats = indicators.Rolling(SPAN)

    def read(self, price: float) -> float:
        self.stats.update(self.indicator.value)
        return self.stats.zscore


class _ZScore(_Reading):
    def read(self, price: float) -> float:
        return float(self.indicator.zscore)


class _Distance(_Reading):
    def read(self, price: float) -> float:
        return self.scaled(price - self.indicator.value)


class _Signed(_Reading):
    def read(self, price: float) -> float:
        return self.scaled(self.indicator.value)


class _Oscillator(_Reading):
    def read(self, price: float) -> float:
        return self.scaled(self.indicator.value - 50)


_GIVERS = {1: _give_mid, 2: _give_volume, 3: _give_range}
_READINGS: dict[Any, type[_Reading]] = {
    indicators.Rolling: _ZScore,
    (indicators.EMA, indicators.RollingMax): _Distance,
    (indicators.MACD, indicators.CCI): _Signed,
    indicators.RSI: _Oscillator,
}


class Indicator(EachAsset):
    """For each asset, one of `bt.indicators`, or your own with an `update` and a `value`.

    `update` is given the mid; the close and the volume; or the high, low and close, according to
    how many values it takes.
    """

    def __init__(self, indicator: Any, assets: Assets = None) -> None:
        update = None if inspect.isclass(indicator) else getattr(indicator, "update", None)
        count = len(inspect.signature(update).parameters) if inspect.ismethod(update) else 0
        kinds = [reading for kind, reading in _READINGS.items() if isinstance(indicator, kind)]
        if count not in _GIVERS or not (
            kinds or hasattr(type(indicator), "value") or hasattr(indicator, "value")
        ):
            raise SettingError(
                f"Indicator({indicator!r:.60}): give an object with a `value`, and an `update` "
                "that takes one to three numbers, such as bt.indicators.RSI(14)."
            )
        self.example, self.assets = (
            (kinds[0] if kinds else _Standardised, indicator, _GIVERS[count]),
            assets,
        )

    def watcher(self) -> Any:
        reading, indicator, give = self.example
        return reading(indicator, give)
