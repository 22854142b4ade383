"""Streaming indicators. Make them in `setup`, and call `update` once a tick or bar.

They are plain classes, compiled with the strategy that holds them, as your own would be.
`update` skips NaN, so an asset that has no price yet does not spoil them.
"""

from btcore.indicators.averages import EMA, MACD, RSI
from btcore.indicators.bars import ADX, ATR, CCI, OBV
from btcore.indicators.clock import Clock
from btcore.indicators.turbulence import Turbulence
from btcore.indicators.windows import Lag, Rolling, RollingMax, RollingMin

__all__ = [
    "ADX",
    "ATR",
    "CCI",
    "EMA",
    "MACD",
    "OBV",
    "RSI",
    "Clock",
    "Lag",
    "Rolling",
    "RollingMax",
    "RollingMin",
    "Turbulence",
]
