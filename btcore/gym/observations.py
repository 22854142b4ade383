"""What a policy sees. Each part reads the present tick, and remembers what it needs of the past."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from btcore import indicators
from btcore.arrays import Singles
from btcore.engine.context import Context
from btcore.errors import SettingError
from btcore.feeds.market import RegimeOU
from btcore.gym.assets import Assets, chosen
from btcore.gym.scales import LIMIT, Moves, Typical
from btcore.indicators.windows import whole_window
from btcore.strategies.solver.belief import filter_table, observe
from btcore.strategy import Info


class Observation:
    """Subclass this as you would a strategy: `setup` is plain Python, and `observe` is compiled.

    Attributes:
        limit: Entries are clipped to plus and minus this. One that is NaN is given as 0.
    """

    limit = math.inf

    def setup(self, info: Info) -> int:
        """Assign the state, and return the number of entries."""
        raise NotImplementedError

    def observe(self, ctx: Context, out: Singles) -> None:
        """Called on every tick. `out` holds the entries of the tick before, at first zeros."""
        raise NotImplementedError


def _has_news(ctx: Context, asset: int) -> bool:
    return ctx.updated(asset) and not math.isnan(ctx.bid(asset) + ctx.ask(asset))


class EachAsset(Observation):
    """The same entries for each of some assets, which stand still between an asset's rows."""

    limit = LIMIT
    assets: Assets

    def watcher(self) -> Any:
        """An object with a `size`, and a method `update(ctx, asset, out)`."""
        raise NotImplementedError

    def setup(self, info: Info) -> int:
        self.indices = chosen(self, self.assets, info)
        self.watchers = [self.watcher() for _ in self.indices]
        return int(self.watchers[0].size * len(self.indices))

    def observe(self, ctx: Context, out: Singles) -> None:
        for at in range(len(self.indices)):
            asset, watcher = self.indices[at], self.watchers[at]
            if _has_news(ctx, asset):
                watcher.update(ctx, asset, out[at * watcher.size : (at + 1) * watcher.size])


class _PriceWindow:
    def __init__(self, window: int) -> None:
        self.size, self.moves, self.seen = window, Moves(), False
        self.past = np.zeros(window)
        self.shrink = np.arange(1, window + 1) ** -0.5

    def update(self, ctx: Context, asset: int, out: Singles) -> None:
        price, past, shrink = ctx.mid(asset), self.past, self.shrink
        if not self.seen:
            past[:], self.seen = price, True
        self.moves.update(price)
        inverse, later = self.moves.size.inverse, price
        for back in range(len(past)):
            later, past[back] = past[back], later
            out[back] = (price - later) * inverse * shrink[back]


class Prices(EachAsset):
    """For each asset, the change in its mid over the last 1, 2... `window` rows.

    The change over k rows is in units of the typical move times the root of k.
    """

    def __init__(self, window: int = 10, assets: Assets = None) -> None:
        self.window, self.assets = whole_window("Prices", window), assets

    def watcher(self) -> Any:
        return _PriceWindow(self.window)


class _BarWindow:
    def __init__(self, window: int, volume: bool) -> None:
        self.fields = 4 + volume
        self.size, self.moves, self.volumes = window * self.fields, Moves(), Typical()
        self.bars = np.full((window, self.fields), math.nan)

    def update(self, ctx: Context, asset: int, out: Singles) -> None:
        close, bars, fields = ctx.mid(asset), self.bars, self.fields
        for back in range(len(bars) - 1, 0, -1):
            for field in range(fields):
                bars[back, field] = bars[back - 1, field]
        bars[0, 0], bars[0, 1] = ctx.column("open", asset), ctx.column("high", asset)
        bars[0, 2], bars[0, 3] = ctx.column("low", asset), close
        self.moves.update(close)
        if fields == 5:
            bars[0, 4] = ctx.column("volume", asset)
            self.volumes.update(bars[0, 4])
        for back in range(len(bars)):
            inverse = self.moves.size.inverse / math.sqrt(back + 1)
            for field in range(4):
                out[back * fields + field] = (bars[back, field] - close) * inverse
            if fields == 5:
                out[back * fields + 4] = bars[back, 4] * self.volumes.inverse


class Bars(EachAsset):
    """For each asset, its last `window` bars, newest first: open, high, low, close and volume.

    Prices are distances from the latest close, scaled as in `Prices`, and a volume is a multiple
    of the typical one.
    """

    def __init__(self, window: int = 10, assets: Assets = None, *, volume: bool = True) -> None:
        self.window, self.assets, self.volume = whole_window("Bars", window), assets, bool(volume)

    def watcher(self) -> Any:
        return _BarWindow(self.window, self.volume)


class Related(Observation):
    """The z-score, over `window` ticks, of a weighted sum of mids: `Related({"A": 1, "B": -2})`."""

    limit = LIMIT

    def __init__(self, weights: Mapping[str, float], window: int = 100) -> None:
        if not isinstance(weights, Mapping) or not np.isfinite([*weights.values()]).all():
            raise SettingError(
                f"Related({weights!r}): give weights by asset, as {{'A': 1, 'B': -2}}."
            )
        self.assets, self.weights = list(weights), np.array([*weights.values()], np.float64)
        self.stats = indicators.Rolling(window)

    def setup(self, info: Info) -> int:
        self.indices = chosen(self, self.assets, info)
        return 1

    def observe(self, ctx: Context, out: Singles) -> None:
        total = 0.0
        for at in range(len(self.indices)):
            total += self.weights[at] * ctx.mid(self.indices[at])
        self.stats.update(total)
        out[0] = self.stats.zscore


class Account(Observation):
    """Each asset's position, from -1 at its lower bound to 1 at its upper.

    Without finite bounds it is the position's share of equity. With cash, the return so far and the
    drawdown follow, both as fractions.
    """

    limit = LIMIT

    def __init__(self, assets: Assets = None) -> None:
        self.assets = assets

    def setup(self, info: Info) -> int:
        self.indices = chosen(self, self.assets, info)
        self.cash = self.peak = info.cash or 0.0
        self.scales = np.zeros((len(self.indices), 3))  # the centre, per unit, and per value
        for scale, asset in zip(self.scales, self.indices, strict=True):
            low, high = info.bounds[asset]
            if math.isfinite(high - low):
                scale[:2] = (low + high) / 2, 2 / (high - low) if low < high else 0.0
            elif self.cash:
                scale[2] = info.multiplier[asset]
            else:
                raise SettingError("Account has nothing to scale by. Give finite bounds, or cash.")
        return len(self.indices) + 2 * bool(self.cash)

    def observe(self, ctx: Context, out: Singles) -> None:
        count, scales, equity = len(self.indices), self.scales, ctx.equity
        for at in range(count):
            held = ctx.position(self.indices[at])
            out[at] = (held - scales[at, 0]) * scales[at, 1]
            if scales[at, 2] and equity > 0:
                out[at] = held * scales[at, 2] * ctx.mid(self.indices[at]) / equity
        if self.cash:
            self.peak = max(self.peak, equity)
            out[count], out[count + 1] = equity / self.cash - 1, 1 - equity / self.peak


class Regimes(Observation):
    """The probability of each of a market's regimes, filtered from one asset's prices so far."""

    limit = 1.0

    def __init__(self, market: RegimeOU | str, asset: str | int = 0) -> None:
        market = RegimeOU.of(market)
        self.table, self.transition = filter_table(market.regimes), market.regimes.transition
        self.belief = np.full(market.regime_count, 1 / market.regime_count)
        self.work, self.before, self.asset = np.zeros_like(self.belief), math.nan, asset

    def setup(self, info: Info) -> int:
        self.index = int(chosen(self, self.asset, info)[0])
        return len(self.belief)

    def observe(self, ctx: Context, out: Singles) -> None:
        price = ctx.mid(self.index)
        if _has_news(ctx, self.index) and not math.isnan(self.before):
            observe(self.belief, self.before, price, self.table, self.transition, self.work)
        self.before = price
        for regime in range(len(out)):
            out[regime] = self.belief[regime]
