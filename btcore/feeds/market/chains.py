"""A market's exact step from one price to the next, and from one regime to the next."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from btcore.arrays import Floats
from btcore.errors import SettingError
from btcore.feeds.market.checks import Matrix
from btcore.feeds.market.paths import fill_paths

if TYPE_CHECKING:
    from btcore.feeds.market.model import RegimeOU


class Regimes(NamedTuple):
    """Each combination of levels, with sigma varying fastest and theta slowest.

    In regime r the next price is normal, with mean `theta[r] + (price - theta[r]) * decay[r]` and
    standard deviation `deviation[r]`. The regime then becomes j with chance `transition[r, j]`.
    """

    theta: Floats
    decay: Floats
    deviation: Floats
    transition: Floats


class Chains:
    """The chains of theta, kappa and sigma, each on its own."""

    def __init__(self, market: "RegimeOU") -> None:
        pull = np.array(market.kappa) * market.dt
        shrink = np.divide(-np.expm1(-2 * pull), 2 * pull, out=np.ones_like(pull), where=pull > 0)
        self._theta, self._decay = np.array(market.theta), np.exp(-pull)
        self._deviation = np.outer(np.sqrt(shrink * market.dt), market.sigma)
        self._transitions = [
            _transition(name, getattr(market, f"{name}_rates"), market.dt)
            for name in ("theta", "kappa", "sigma")
        ]

    def combined(self) -> Regimes:
        axes = self._theta[:, None, None], self._decay[:, None], self._deviation
        theta, decay, deviation = (column.flatten() for column in np.broadcast_arrays(*axes))
        means, speeds, noises = self._transitions
        return Regimes(theta, decay, deviation, np.kron(np.kron(means, speeds), noises))

    def fill(self, rng: np.random.Generator, prices: Floats, regimes: NDArray[np.int32]) -> None:
        counts = np.array([len(matrix) for matrix in self._transitions], np.int64)
        cumulative = np.ones((len(counts), counts.max(), counts.max()))
        for chain, matrix in enumerate(self._transitions):
            cumulative[chain, : len(matrix), : len(matrix)] = matrix.cumsum(axis=1)
        levels = self._theta, self._decay, self._deviation
        fill_paths(rng, *levels, cumulative, counts, prices, regimes)


def _transition(name: str, rates: Matrix, dt: float) -> Floats:
    if len(rates) == 1:
        return np.ones((1, 1))
    from scipy.linalg import expm

    jumps = np.array(rates) * dt
    if jumps.max() > 1e6:
        raise SettingError(
            f"{name}_rates and dt={dt:g} make {jumps.max():g} jumps in one step, and the limit is "
            "a million. Give both in the same unit of time."
        )
    chances: Floats = expm(jumps - np.diag(jumps.sum(axis=1))).clip(min=0)
    chances /= chances.sum(axis=1, keepdims=True)
    return chances
