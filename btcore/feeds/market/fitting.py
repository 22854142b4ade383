"""Estimating a regime-switching Ornstein-Uhlenbeck market from history."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from btcore.arrays import Floats
from btcore.errors import FeedError
from btcore.feeds.feed import Feed
from btcore.feeds.regimes import SwitchingLevels, climbing
from btcore.feeds.regimes.hidden_chain import Chain
from btcore.feeds.stretches import within

_PULLS = 1e-9, 0.999  # The market has no step that moves away from theta, or past it.


class _Guess(NamedTuple):
    """Levels along the axes (theta, kappa, sigma), for a time step of 1.

    Attributes:
        pull: The part of the distance to theta that a step closes.
        noise: Sigma squared.
    """

    theta: Floats
    pull: Floats
    noise: Floats
    transitions: list[Floats]

    @property
    def kappa(self) -> Floats:
        return -np.log1p(-self.pull)

    @property
    def shrink(self) -> Floats:
        """The variance of a step, over sigma squared."""
        return self.pull * (2 - self.pull) / (2 * self.kappa)

    def chain(self) -> Chain:
        columns = np.broadcast_arrays(self.pull * self.theta, -self.pull, self.noise * self.shrink)
        intercept, slope, variance = (column.flatten() for column in columns)
        transition = np.kron(np.kron(*self.transitions[:2]), self.transitions[2]).astype(float)
        return Chain(intercept, slope, variance, transition, climbing.steady_state(transition))

    def improved(self, jumps: Floats, sums: Floats, span: tuple[float, float]) -> "_Guess":
        """Each parameter in turn by weighted least squares, with the others held.

        Theta stays within the `span` of the prices, or a few large moves would get a far-off level.
        """
        shape = self.theta.size, self.pull.size, self.noise.size
        n, x, y, xx, xy, yy = sums.reshape(6, *shape)
        weight = 1 / (self.noise * self.shrink)

        def ratio(above: Floats, below: Floats, *axes: int) -> Any:
            return above.sum(axes, keepdims=True) / (below.sum(axes, keepdims=True) + 1e-300)

        theta = ratio(weight * self.pull * (y + self.pull * x), weight * self.pull**2 * n, 1, 2)
        theta = theta.clip(*span)
        gaps, closing = theta**2 * n - 2 * theta * x + xx, theta * y - xy
        pull = ratio(weight * closing, weight * gaps, 0, 2).clip(*_PULLS)
        errors = (yy - 2 * pull * closing + pull**2 * gaps) / self._replace(pull=pull).shrink
        least = max(climbing.LEAST_VARIANCE_SHARE * errors.sum() / n.sum(), 1e-18)
        jumps = jumps.reshape(shape * 2)
        return _Guess(
            theta,
            pull,
            ratio(errors, n, 0, 1).clip(min=least),
            [
                climbing.chances_from(np.einsum(f"abcdef->{own}", jumps))
                for own in ("ad", "be", "cf")
            ],
        )


def estimate(feed: Feed, theta: int, kappa: int, sigma: int, dt: float) -> dict[str, Any]:
    """The arguments of the `RegimeOU` that makes the feed's steps most likely."""
    prices, edges = climbing.observed(feed)
    before = within(edges, 1) - 1
    climbing.check_levels({"theta": theta, "kappa": kappa, "sigma": sigma}, prices[before])
    centre, unit = prices[before].mean(), prices[before].std()
    x, y = (prices[before] - centre) / unit, np.diff(prices)[before] / unit
    if not y.any():
        raise FeedError("The price never moves within a day or an episode. Give prices that vary.")

    steps = np.unique(edges - np.arange(len(edges)))
    improve = partial(_Guess.improved, span=(x.min(), x.max()))
    climb = partial(climbing.climb, x, y, steps, chain_of=_Guess.chain, improve=improve)
    # Regimes last for many steps, so the price's own clusters are where theta starts. Its jumps
    # make the price as a whole seem slower than it is, so faster speeds are tried too.
    levels = np.reshape(SwitchingLevels.fit(feed, theta).levels, (-1, 1, 1))
    guesses = [
        _Guess(
            (levels - centre) / unit,
            _around(pull, kappa).clip(*_PULLS)[None, :, None],
            _around(y @ y / len(y), sigma)[None, None, :],
            [climbing.sticky(count, pull) for count in (theta, kappa, sigma)],
        )
        for pull in np.geomspace(np.clip(-x @ y / len(x), 1 / len(x), 0.5), 0.5, 4)
    ]
    guess, _ = climb(guesses)
    if guess.pull.max() * len(x) < 1:
        raise FeedError(
            f"The price does not revert within these {len(prices):,} ticks, so it has no theta to "
            "estimate. Fit a price that does, such as the spread of a cointegrated pair."
        )
    found = {
        "theta": centre + unit * guess.theta,
        "kappa": guess.kappa / dt,
        "sigma": unit * np.sqrt(guess.noise / dt),
    }
    arguments: dict[str, Any] = {"dt": dt}
    for (name, values), transition in zip(found.items(), guess.transitions, strict=True):
        order = values.ravel().argsort()
        rates = _rates(transition[np.ix_(order, order)]) / dt
        arguments |= {name: values.ravel()[order], f"{name}_rates": rates}
    return arguments


def _around(value: float, count: int) -> Floats:
    return value * 2.0 ** (np.arange(count) - (count - 1) / 2)


def _rates(transition: Floats) -> Floats:
    """The logarithm of the matrix, less any negative rate, which no chain can have."""
    values, vectors = np.linalg.eig(transition)
    logarithm = vectors * np.log(values + 1e-12 + 0j) @ np.linalg.pinv(vectors)
    rates: Floats = logarithm.real.clip(min=0) * (1 - np.eye(len(transition)))
    return rates
