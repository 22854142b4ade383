"""Hamilton's Markov-switching levels, fitted by expectation-maximisation."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from btcore.arrays import Floats, Ints
from btcore.errors import SettingError
from btcore.feeds.feed import Feed
from btcore.feeds.regimes import climbing, hidden_chain
from btcore.feeds.regimes.hidden_chain import Chain


@dataclass(frozen=True)
class SwitchingLevels:
    """A series that is normal around one of several levels, and moves between them as a chain.

    Attributes:
        transition: Row i and column j is the chance of going from level i to level j in a tick.
        log_likelihood: That of the series which it was fitted to.
    """

    levels: tuple[float, ...]
    variances: tuple[float, ...]
    transition: tuple[tuple[float, ...], ...]
    log_likelihood: float | None = None

    def __post_init__(self) -> None:
        levels, variances, transition = (
            np.array(each, float) for each in (self.levels, self.variances, self.transition)
        )
        if not (
            transition.shape == levels.shape + variances.shape == (levels.size,) * 2
            and np.isfinite([levels, variances]).all()
            and (variances > 0).all()
            and (transition >= 0).all()
            and np.allclose(transition.sum(axis=1), 1)
        ):
            raise SettingError(
                f"{self!r:.200}: give each level a variance above zero, and a row of chances that "
                "sum to 1."
            )
        vars(self).update(
            levels=tuple(levels.tolist()),
            variances=tuple(variances.tolist()),
            transition=tuple(map(tuple, transition.tolist())),
        )

    @classmethod
    def fit(
        cls, series: Feed | ArrayLike, levels: int = 2, *, own_variances: bool = False
    ) -> "SwitchingLevels":
        """The most likely model, with its levels in rising order.

        Args:
            series: A feed of one asset, or an array.
            own_variances: Give each level its own variance, and not one for all.
        """
        values, edges = climbing.observed(series)
        climbing.check_levels({"levels": levels}, values)
        centre, unit = values.mean(), values.std()
        y = (values - centre) / unit

        def improve(_: Chain, jumps: Floats, sums: Floats) -> Chain:
            ticks, total, squares = sums[0] + climbing.LEAST_CHANCE, sums[2], sums[5]
            errors = squares - total**2 / ticks
            variances = np.full(levels, max(errors.sum() / len(y), 1e-12))
            if own_variances:
                variances = np.maximum(errors / ticks, climbing.LEAST_VARIANCE_SHARE * variances)
            return _level_chain(total / ticks, variances, climbing.chances_from(jumps))

        middles = (np.arange(levels) + 0.5) / levels
        starts = np.quantile(np.unique(y), middles), y.min() + np.ptp(y) * middles
        guesses = [
            _level_chain(means, np.full(levels, 0.5), climbing.sticky(levels)) for means in starts
        ]
        chain, likelihood = climbing.climb(y, y, edges, guesses, lambda chain: chain, improve)
        order = chain.intercept.argsort()
        return cls(
            tuple(centre + unit * chain.intercept[order]),
            tuple(unit**2 * chain.variance[order]),
            tuple(chain.transition[np.ix_(order, order)]),
            float(likelihood - len(y) * np.log(unit)),
        )

    @property
    def durations(self) -> tuple[float, ...]:
        """How many ticks each level lasts on average."""
        leaving = np.maximum(1 - np.diag(self.transition), climbing.LEAST_CHANCE)
        return tuple((1 / leaving).tolist())

    def filtered(self, series: Feed | ArrayLike) -> Floats:
        """Each level's chance at each priced tick, given the ticks up to that one and no later."""
        return self._chances(*climbing.observed(series))

    def labels(self, series: Feed | ArrayLike) -> Ints:
        """The likeliest level at each priced tick, in hindsight: to learn from, not to trade."""
        y, edges = climbing.observed(series)
        chances = self._chances(y, edges)
        hidden_chain.backward(y, y, edges, np.array(self.transition), chances)
        return np.asarray(chances.argmax(axis=1))

    def _chances(self, y: Floats, edges: Ints) -> Floats:
        chain = _level_chain(*map(np.array, (self.levels, self.variances, self.transition)))
        chances = np.empty((len(y), len(self.levels)))
        hidden_chain.forward(y, y, edges, chain, chances)
        return chances


def _level_chain(levels: Floats, variances: Floats, transition: Floats) -> Chain:
    return Chain(
        levels, np.zeros_like(levels), variances, transition, climbing.steady_state(transition)
    )
