"""A feed of several assets as arrays with a row for each tick, to learn a portfolio from."""

import hashlib

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from btcore.arrays import Floats
from btcore.engine.series import Series
from btcore.errors import FeedError
from btcore.feeds.feed import Feed
from btcore.feeds.rows import row_ticks
from btcore.learn.fills import market_fills


class Panel:
    """Every array has the shape (ticks, assets), and returns are fractions of the tick's close.

    Attributes:
        prices: With one more axis: the close and, if every asset has them, the high and the low.
        ready: Whether the asset has had a window of positive prices in this episode.
        move: The return to the next tick.
        gain: What a weight earns: from where its order fills to where the next tick's does.
        scale: The root mean square of the windows.
        starts: The ticks at which some asset is ready.
    """

    def __init__(self, feed: Feed, window: int) -> None:
        close = np.column_stack([feed.marks(asset) for asset in range(feed.assets)])
        priced, tick = close > 0, np.arange(feed.ticks)[:, None]
        first = np.repeat(feed.episode_edges[:-1], np.diff(feed.episode_edges))[:, None]
        broken = np.maximum.accumulate(np.where(priced, first - 1, tick))
        self.ready, self._window = tick - broken >= window, window
        self.starts = np.flatnonzero(self.ready[:-1].any(axis=1))
        close = np.where(priced, close, 1.0)

        columns = [close]
        if all({"high", "low"} <= each.columns.keys() for each in feed.series):
            for name in ("high", "low"):
                values = np.column_stack([_by_tick(each, name, feed.ticks) for each in feed.series])
                columns.append(np.where(np.isnan(values), close, values))
        self.prices = np.stack(columns, axis=2)

        goes_on = priced & np.roll(priced & (tick != first), -1, 0)
        self.move = (np.roll(close, -1, 0) / close - 1) * goes_on
        self.gain, self.half_spread = np.empty_like(close), np.empty_like(close)
        for asset in range(feed.assets):
            fills, own = market_fills(feed, asset), close[:, asset]
            gain = np.roll(fills.prices, -1) / own - fills.prices / own
            self.gain[:, asset] = np.nan_to_num(gain) * goes_on[:, asset]
            self.half_spread[:, asset] = fills.half_spreads / own
        self.scale = float(np.sqrt(np.square(self.move).sum() / max(goes_on.sum(), 1) * window / 2))
        if not (len(self.starts) and 0 < self.scale < np.inf):
            raise FeedError(
                f"No asset has {window} positive prices in a row that move, in the part of the "
                "feed that is learned from. Give a longer feed, or lower the window."
            )

    def windows(self, ticks: slice) -> Floats:
        """Of the shape (ticks, assets, columns, window): prices over the latest close, less 1."""
        rows = self.prices[ticks.start - self._window + 1 : ticks.stop]
        latest = self.prices[ticks, :, :1, None]
        relative: Floats = sliding_window_view(rows, self._window, axis=0) / latest - 1
        return relative

    def digest(self) -> str:
        digest = hashlib.sha256()
        for values in (self.prices, self.gain, self.half_spread):
            digest.update(values.data)
        return digest.hexdigest()


def _by_tick(series: Series, name: str, ticks: int) -> Floats:
    values = np.full(ticks, np.nan)
    values[row_ticks(series)] = series.columns.get(name, np.nan)
    return values
