"""Where a market order would fill, so that training earns no move that a backtest would miss."""

from typing import NamedTuple

import numpy as np

from btcore.arrays import Flags, Floats, Ints
from btcore.engine.series import Kind, Series
from btcore.feeds import rows
from btcore.feeds.feed import Feed


class Fills(NamedTuple):
    """For an order on each tick of a feed.

    Attributes:
        ticks: That of the row which it fills at, or -1 if its episode has none.
        prices: That row's mid, print or open, or NaN.
    """

    ticks: Ints
    prices: Floats
    half_spreads: Floats


def usable_rows(series: Series) -> Flags | slice:
    """A slice where all are, so that taking them copies nothing."""
    usable: Flags = np.isfinite(rows.row_mids(series))
    if series.halted is not None:
        usable &= ~series.halted
    if series.kind == Kind.BARS:
        usable &= np.isfinite(series.columns["open"])
    return slice(None) if usable.all() else usable


def market_fills(feed: Feed, asset: int) -> Fills:
    """Prices and quotes fill at once, trades at the next later print, and bars at the next open."""
    series = feed.series[asset]
    usable, (bid, ask) = usable_rows(series), series.sides
    prices = series.columns["open"] if series.kind == Kind.BARS else rows.row_mids(series)
    own = Fills(rows.row_ticks(series)[usable], prices[usable], np.abs(ask - bid)[usable] / 2)
    ticks, at_once = own.ticks, series.kind in (Kind.PRICES, Kind.QUOTES)
    if at_once and len(ticks) == feed.ticks:
        return own
    row = np.bincount(ticks, minlength=feed.ticks).cumsum()  # The first after each tick.
    if at_once:
        row -= 1
    elif feed.time is not None and series.kind == Kind.TRADES:
        row = feed.time[ticks].searchsorted(feed.time, "right")
    elif feed.time is not None and series.opened is not None:
        row = np.maximum(row, series.opened[usable].searchsorted(feed.time))
    if feed.episodes > 1:
        episode = feed.episode_edges.searchsorted(np.arange(feed.ticks), "right")
        row[np.append(episode[ticks], 0)[row] != episode] = -1
    unfilled = -1, np.nan, 0.0
    return Fills._make(np.append(*pair)[row] for pair in zip(own, unfilled, strict=True))
