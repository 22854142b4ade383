"""Kritzman and Li's turbulence: how unusual the assets' returns are, taken together."""

import math

import numpy as np

from btcore.arrays import Floats, Ints
from btcore.engine.kernels import kernel, kernel_with
from btcore.errors import SettingError
from btcore.indicators.base import Indicator
from btcore.indicators.windows import MAX_WINDOW, whole_window

_ROUNDING = 1e-11


@kernel_with(fastmath={"reassoc", "contract"})
def _distance(
    new: Floats, sums: Floats, products: Floats, wear: Floats, seen: Ints, window: int, work: Floats
) -> float:
    """By Cholesky's method, leaving out any asset that those before it explain, or that is new."""
    total, scaled, scales = 0.0, work[-1], work[-2]
    for row in range(len(new)):
        own, surprise = work[row], new[row] - sums[row] / window
        for column in range(row + 1):
            other, rest = work[column], products[row, column] - sums[row] * sums[column] / window
            for earlier in range(column):
                rest -= own[earlier] * other[earlier]
            if column < row:
                own[column] = rest * scales[column]
                surprise -= own[column] * scaled[column]
            else:
                counts = seen[row] > window and rest > _ROUNDING * wear[row]
                scales[row] = 1 / math.sqrt(rest) if counts else 0.0
        scaled[row] = surprise * scales[row]
        total += scaled[row] ** 2
    return total * (window - 1)


@kernel
def _add(returns: Floats, sign: float, sums: Floats, products: Floats, wear: Floats) -> None:
    for row in range(len(returns)):
        signed = sign * returns[row]
        sums[row] += signed
        wear[row] += signed * signed
        for column in range(row + 1):
            products[row, column] += signed * returns[column]


@kernel
def _replace(
    past: Floats, at: int, new: Floats, sums: Floats, products: Floats, wear: Floats
) -> None:
    _add(past[at], -1.0, sums, products, wear)
    _add(new, 1.0, sums, products, wear)
    for asset in range(len(new)):
        past[at, asset] = new[asset]
    if at == len(past) - 1:  # A fresh count once a window keeps rounding error from gathering.
        sums[:], products[:], wear[:] = 0.0, 0.0, 0.0
        for row in range(len(past)):
            _add(past[row], 1.0, sums, products, wear)


class Turbulence(Indicator):
    """The squared Mahalanobis distance of the newest returns from the `window` before them.

    Give `update` an array of every asset's price. An asset counts once it has a full window, and
    `value` is NaN until one has. With `relative=False` it uses changes in price, as spreads need.
    """

    def __init__(self, assets: int, window: int = 252, *, relative: bool = True) -> None:
        assets, window = (whole_window("Turbulence", each) for each in (assets, window))
        if not assets + 2 <= window <= MAX_WINDOW // assets:
            raise SettingError(
                f"Turbulence(window={window}): for {assets:,} assets give a window from "
                f"{assets + 2:,} to {MAX_WINDOW // assets:,}, and best several times their number."
            )
        self.value = math.nan
        self._relative, self._count = bool(relative), 0
        self._prices, self._seen = np.full(assets, math.nan), np.zeros(assets, np.int64)
        self._past, self._products = np.zeros((window, assets)), np.zeros((assets, assets))
        self._new, self._sums, self._wear = (np.zeros(assets) for _ in range(3))
        self._work = np.zeros((assets + 2, assets))

    def update(self, prices: Floats) -> None:
        new, seen, window = self._new, self._seen, len(self._past)
        if len(prices) != len(new):
            raise ValueError("Turbulence.update takes one price for each asset.")
        most = 0
        for asset in range(len(new)):
            last, price = float(self._prices[asset]), float(prices[asset])
            if self._relative and price <= 0:
                raise ValueError("Turbulence met a price of 0 or less. Pass relative=False.")
            if math.isnan(price):
                price = last
            self._prices[asset], new[asset] = price, 0.0
            if not math.isnan(last):
                new[asset] = (price - last) / last if self._relative else price - last
                seen[asset] += 1
                most = max(most, seen[asset])
        sums, products, wear = self._sums, self._products, self._wear
        if most > window:
            self.value = _distance(new, sums, products, wear, seen, window, self._work)
        _replace(self._past, self._count % window, new, sums, products, wear)
        self._count += 1

    @property
    def ready(self) -> bool:
        return not math.isnan(self.value)
