"""Simulated paths, and the seeds that they are drawn from."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from btcore.arrays import Floats
from btcore.engine.series import Kind, Series
from btcore.errors import SettingError
from btcore.feeds.feed import Feed
from btcore.feeds.market.checks import checked_numbers
from btcore.settings import whole_number

if TYPE_CHECKING:
    from btcore.feeds.market.model import RegimeOU

MAX_PRICES = 500_000_000


@dataclass(frozen=True)
class Paths:
    """Prices with the truth behind them. Every array has the shape (episodes, steps + 1).

    Attributes:
        regimes: The index into `market.regimes` under which each price moves to the next.
    """

    market: "RegimeOU"
    prices: Floats
    regimes: NDArray[np.int32]

    @property
    def theta_level(self) -> NDArray[np.int32]:
        """The index into `market.theta` under which each price moves to the next."""
        return self.regimes // (len(self.market.kappa) * len(self.market.sigma))


@dataclass(frozen=True)
class Simulation:
    """All that is needed to draw a simulated feed again."""

    market: "RegimeOU"
    seed: int
    episodes: int
    steps: int

    def paths(self) -> Paths:
        """The feed's prices with their hidden regimes, which the feed itself never holds."""
        return self.market.draw(self.episodes, self.steps, replay_generator(self.seed))

    def feed(self, **columns: Floats) -> Feed:
        """The feed that holds these columns, each of the shape (episodes, steps + 1)."""
        rows = {name: column.reshape(-1) for name, column in columns.items()}
        for column in rows.values():
            column.flags.writeable = False
        return Feed(
            series=(Series("simulated", Kind.PRICES, rows),),
            episode_edges=np.arange(self.episodes + 1, dtype=np.int64) * (self.steps + 1),
            source={"simulate": vars(self) | {"market": self.market.to_dict()}},
            simulation=self,
        )


def first_prices(episodes: int, steps: int, start: ArrayLike) -> Floats:
    """Room for the paths, with only the first price of each filled in."""
    shape = whole_number("episodes", episodes, 1), whole_number("steps", steps, 1) + 1
    if (size := math.prod(shape)) > MAX_PRICES:
        raise SettingError(
            f"{episodes:,} episodes of {steps:,} steps are {size:,} prices, and the limit is "
            f"{MAX_PRICES:,} (8 bytes each). Simulate fewer at a time, each batch with its "
            "own seed."
        )
    first = checked_numbers("start", start)
    if first.shape not in ((), (episodes,)):
        raise SettingError(f"start has the shape {first.shape}: give one price per episode.")
    prices = np.empty(shape)
    prices[:, 0] = first
    return prices


def replay_generator(seed: int) -> np.random.Generator:
    return _generator(seed, 0)


def training_generator(seed: int, *stream: int) -> np.random.Generator:
    """Random numbers that `simulate` uses under no seed. Each `stream` is independent."""
    return _generator(seed, 1, *stream)


def _generator(seed: int, *stream: int) -> np.random.Generator:
    return np.random.default_rng(
        np.random.SeedSequence(whole_number("seed", seed), spawn_key=stream)
    )
