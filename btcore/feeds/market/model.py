"""The definition of a market, and what users do with one.

The model is that of Macrì, Jaimungal and Lillo, "Deep reinforcement learning for optimal trading
with partial information".
"""

import math
import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from btcore.errors import BtcoreError, FeedError, SettingError, suggest
from btcore.feeds.feed import Feed
from btcore.feeds.market.chains import Chains, Regimes
from btcore.feeds.market.checks import (
    Matrix,
    checked_levels,
    checked_number,
    checked_rates,
)
from btcore.feeds.market.simulation import Paths, Simulation, first_prices, replay_generator
from btcore.files import write_file

PRESETS = ("theta", "theta-kappa", "theta-kappa-sigma")
PRESET_FOLDER = Path(__file__).with_name("presets")
FORMAT_VERSION = 1
_PARAMETERS = "theta", "kappa", "sigma"
_MAX_FILE_BYTES = 100_000_000


@dataclass(frozen=True, init=False)
class RegimeOU:
    """The market `dS = kappa (theta - S) dt + sigma dW`, sampled by its exact step.

    Each of theta, kappa and sigma is one number, or a list of levels between which it switches as
    a Markov chain of its own. Every episode starts from levels drawn uniformly.

    Args:
        theta: The price that the market reverts to.
        kappa: The speed of reversion, per unit of time. Zero makes a random walk.
        sigma: The volatility, in units of price per square root of time.
        dt: The time between two prices.
        theta_rates: How often theta jumps to each other level, per unit of time: one rate, or a
            matrix whose row i and column j is the rate from level i to level j.
        kappa_rates: The same for kappa.
        sigma_rates: The same for sigma.
        start: The first price of each episode. By default, the mean of theta's levels.
        name: A label for summaries, which plays no part in equality.
    """

    theta: tuple[float, ...]
    kappa: tuple[float, ...]
    sigma: tuple[float, ...]
    dt: float
    theta_rates: Matrix
    kappa_rates: Matrix
    sigma_rates: Matrix
    start: float
    name: str = field(compare=False)

    def __init__(
        self,
        theta: ArrayLike,
        kappa: ArrayLike,
        sigma: ArrayLike,
        *,
        dt: float = 0.2,
        theta_rates: ArrayLike = 0.05,
        kappa_rates: ArrayLike = 0.1,
        sigma_rates: ArrayLike = 0.1,
        start: float | None = None,
        name: str = "custom",
    ) -> None:
        means = checked_levels("theta", theta, signed=True)
        speeds, noises = checked_levels("kappa", kappa), checked_levels("sigma", sigma)
        if checked_number("dt", dt) <= 0:
            raise SettingError(f"dt={dt!r}: the time between two prices must be above zero.")
        if not isinstance(name, str):
            raise SettingError(f"name={name!r}: give the market's name as text.")
        vars(self).update(
            theta=means,
            kappa=speeds,
            sigma=noises,
            dt=float(dt),
            theta_rates=checked_rates("theta", theta_rates, len(means)),
            kappa_rates=checked_rates("kappa", kappa_rates, len(speeds)),
            sigma_rates=checked_rates("sigma", sigma_rates, len(noises)),
            start=math.fsum(means) / len(means)
            if start is None
            else checked_number("start", start),
            name=name,
        )

    def __repr__(self) -> str:
        values = self.to_dict()
        del values["version"]
        return f"RegimeOU({', '.join(f'{key}={value!r}' for key, value in values.items())})"

    @classmethod
    def preset(cls, name: str) -> "RegimeOU":
        """One of the study's markets: "theta", "theta-kappa" or "theta-kappa-sigma"."""
        if name not in PRESETS:
            raise SettingError(f"There is no preset market {name!r}. {suggest(str(name), PRESETS)}")
        return cls.load(PRESET_FOLDER / f"{name}.toml")

    @classmethod
    def of(cls, given: "RegimeOU | str | os.PathLike[str]") -> "RegimeOU":
        """A market as it is, the one in a .toml file, or the preset of that name."""
        if isinstance(given, RegimeOU):
            return given
        name = os.fspath(given) if isinstance(given, os.PathLike) else str(given)
        return cls.load(name) if name.lower().endswith(".toml") else cls.preset(name)

    @classmethod
    def fit(
        cls, feed: Feed, *, theta: int = 2, kappa: int = 1, sigma: int = 1, dt: float = 1.0
    ) -> "RegimeOU":
        """The market that best explains a feed of one asset, each tick being one step.

        Args:
            theta: How many levels theta has, and likewise `kappa` and `sigma`.
            dt: The time between two ticks, in the unit that kappa, sigma and the rates are to have.
        """
        from btcore.feeds.market.fitting import estimate

        step = cls(0, 0, 0, dt=dt).dt  # Checked before the work.
        return cls(**estimate(feed, theta, kappa, sigma, step), name="fitted")

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "RegimeOU":
        """Read a TOML file whose keys are the constructor's arguments."""
        file = Path(path)
        try:
            if file.stat().st_size > _MAX_FILE_BYTES:
                raise SettingError(f"a market file may hold at most {_MAX_FILE_BYTES:,} bytes.")
            return cls.from_dict({"name": file.stem} | tomllib.loads(file.read_text("utf-8-sig")))
        except OSError as error:
            raise FeedError(f"{file}: cannot read the market: {error.strerror}.") from error
        except (tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError) as error:
            raise FeedError(f"{file} is not valid TOML in UTF-8: {error}.") from error
        except BtcoreError as error:
            raise FeedError(f"{file}: {error}") from error

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> Path:
        """Write the TOML file that `load` reads."""
        import tomli_w

        return write_file(path, tomli_w.dumps(self.to_dict()).encode(), overwrite=overwrite)

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> "RegimeOU":
        """The inverse of `to_dict`."""
        arguments = dict(values)
        version = arguments.pop("version", FORMAT_VERSION)
        if version != FORMAT_VERSION:
            raise SettingError(
                f"The market has format version {version!r}, and this btcore reads version "
                f"{FORMAT_VERSION}. Upgrade btcore."
            )
        known = [entry.name for entry in fields(cls)]
        for key in arguments:
            if key not in known:
                raise SettingError(f"A market has no setting {key!r}. {suggest(str(key), known)}")
        if missing := [key for key in _PARAMETERS if key not in arguments]:
            raise SettingError(f"The market lacks {missing[0]}. Give a number or a list of levels.")
        return cls(**arguments)

    def to_dict(self) -> dict[str, Any]:
        """The definition as JSON values, with a format version."""
        values: dict[str, Any] = {"version": FORMAT_VERSION, "name": self.name}
        values |= {"dt": self.dt, "start": self.start}
        for name in _PARAMETERS:
            levels, rates = getattr(self, name), getattr(self, f"{name}_rates")
            values[name] = list(levels) if len(levels) > 1 else levels[0]
            distinct = np.unique(np.array(rates)[~np.eye(len(levels), dtype=bool)]).tolist()
            if distinct:
                matrix = [list(row) for row in rates]
                values[f"{name}_rates"] = distinct[0] if len(distinct) == 1 else matrix
        return values

    @property
    def regime_count(self) -> int:
        return len(self.theta) * len(self.kappa) * len(self.sigma)

    @property
    def regimes(self) -> Regimes:
        """The market as one Markov chain over all combinations of levels."""
        return self._chains.combined()

    def simulate(self, *, episodes: int = 500, steps: int = 2_000, seed: int = 0) -> Feed:
        """A feed of `episodes` paths with `steps + 1` prices each, at most `MAX_PRICES` in all.

        An episode's path is the same however many episodes are asked for.
        """
        prices = first_prices(episodes, steps, self.start)
        self._chains.fill(replay_generator(seed), prices, np.empty((0, 0), np.int32))
        return Simulation(self, int(seed), int(episodes), int(steps)).feed(price=prices)

    def draw(
        self, episodes: int, steps: int, rng: np.random.Generator, start: ArrayLike | None = None
    ) -> Paths:
        """Price arrays with their true regimes, for training.

        Args:
            rng: Take it from `training_generator`, to be sure of paths that no test replays.
            start: The first price, or one for each episode. By default the market's own.
        """
        prices = first_prices(episodes, steps, self.start if start is None else start)
        regimes = np.empty(prices.shape, np.int32)
        self._chains.fill(rng, prices, regimes)
        return Paths(self, prices, regimes)

    @cached_property
    def _chains(self) -> Chains:
        return Chains(self)
