"""Where episodes come from: fresh paths of a market, or stretches of a feed."""

import os
from typing import Any

import numpy as np

from btcore.arrays import Ints
from btcore.engine.series import Kind, Series
from btcore.errors import SettingError
from btcore.feeds.feed import Feed, part_of
from btcore.feeds.market import MAX_PRICES, RegimeOU
from btcore.feeds.prices import from_prices
from btcore.replay import in_memory
from btcore.settings import whole_number

Source = RegimeOU | Feed | str | os.PathLike[str]
_MARKET_STEPS = 2_000
_ASSET = "simulated"


class MarketEpisodes:
    """Each environment has one episode of the feed, whose prices are drawn anew in place."""

    def __init__(self, market: RegimeOU, count: int, steps: int | None, warmup: int) -> None:
        ticks = warmup + (steps or _MARKET_STEPS) + 1
        if count * ticks > MAX_PRICES:
            raise SettingError(
                f"{count:,} environments of {ticks:,} ticks are over the limit of {MAX_PRICES:,} "
                "prices. Lower steps or num_envs."
            )
        self._market, self._prices = market, np.zeros((count, ticks))
        series = Series(_ASSET, Kind.PRICES, {"price": self._prices.reshape(-1)})
        self.feed = Feed((series,), np.arange(count + 1) * ticks)

    def draw(self, rows: Ints, rng: np.random.Generator, options: dict[str, Any]) -> Ints:
        """The first tick and the end of a new episode for each of some environments."""
        _refuse_unknown(options, ())
        self._prices[rows] = self._market.draw(len(rows), self._prices.shape[1] - 1, rng).prices
        return np.column_stack([self.feed.episode_edges[at] for at in (rows, rows + 1)])

    def as_feed(self, ticks: range) -> Feed:
        return from_prices(self._prices.flat[ticks.start : ticks.stop], name=_ASSET)


class FeedEpisodes:
    """A whole episode of the feed at random or, given `steps`, any stretch within one."""

    def __init__(self, feed: Feed, steps: int | None, warmup: int) -> None:
        self.feed, self._least = feed, warmup + (steps or 1) + 1
        self._whole, lengths = steps is None, np.diff(feed.episode_edges)
        if lengths.max() < self._least:
            raise SettingError(
                f"An episode needs {self._least:,} ticks, for the warm-up, the steps and the price "
                f"after them, and the feed's longest has {lengths.max():,}. Lower steps or warmup."
            )
        starts = np.clip(lengths - self._least + 1, 0, 1 if self._whole else None)
        self._starts_before = np.concatenate([[0], starts.cumsum()])

    def draw(self, rows: Ints, rng: np.random.Generator, options: dict[str, Any]) -> Ints:
        _refuse_unknown(options, ("episode", "start"))
        edges, before = self.feed.episode_edges, self._starts_before
        if options:
            number, start = (whole_number(key, options.get(key, 0)) for key in ("episode", "start"))
            if number >= self.feed.episodes or start + self._least > np.diff(edges)[number]:
                raise SettingError(f"options={options!r}: no episode fits there in {self.feed!r}.")
            episode, offset = np.full(len(rows), number), np.full(len(rows), start)
        else:
            pick = rng.integers(before[-1], size=len(rows))
            episode = before.searchsorted(pick, "right") - 1
            offset = pick - before[episode]
        first = edges[episode] + offset
        return np.column_stack([first, edges[episode + 1] if self._whole else first + self._least])

    def as_feed(self, ticks: range) -> Feed:
        return part_of(self.feed, ticks)


def _refuse_unknown(options: dict[str, Any], known: tuple[str, ...]) -> None:
    for key in options.keys() - set(known):
        raise SettingError(
            f"reset has no option {key!r} here. On a feed it has 'episode' and 'start'."
        )


def open_episodes(
    source: Source, count: int, steps: int | None, warmup: int
) -> MarketEpisodes | FeedEpisodes:
    steps = None if steps is None else whole_number("steps", steps, least=1)
    if isinstance(source, (RegimeOU, str, os.PathLike)):
        return MarketEpisodes(RegimeOU.of(source), count, steps, warmup)
    return FeedEpisodes(in_memory(source, "An environment"), steps, warmup)
