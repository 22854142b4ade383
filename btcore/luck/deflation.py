"""The deflated Sharpe ratio: whether the best of many trials is better than chance makes it."""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from btcore.arrays import Floats
from btcore.metrics import risk
from btcore.metrics.inputs import confidence, known
from btcore.results.result import Result
from btcore.settings import whole_number

LEAST_PERIODS = 10


class Deflated(NamedTuple):
    """A Sharpe ratio beside what the best of so many trials reaches without skill.

    Attributes:
        probability: The deflated Sharpe ratio: the confidence that `sharpe` is above `hurdle`.
            None for too few periods, or for returns that never vary.
    """

    probability: float | None
    sharpe: float | None
    hurdle: float | None
    trials: int
    periods: int
    level: float

    @property
    def significant(self) -> bool:
        return self.probability is not None and self.probability > self.level


def deflated_sharpe(result: Result | ArrayLike, trials: int, *, level: float = 0.95) -> Deflated:
    """Bailey and López de Prado's test of a result, or of its returns, as the best of `trials`.

    The trials count as independent, and scatter as Sharpe ratios do without skill. That is the
    hardest case: correlated trials give luck fewer chances.
    """
    from scipy import special

    if isinstance(result, Result):
        returns, per_year = result.metrics.returns, result.metrics["periods_per_year"]
    else:
        returns, per_year = known("returns", result), None
    if not isinstance(trials, int) or trials < 1:  # A sampler's space may be beyond 64 bits.
        trials = whole_number("trials", trials, least=1)
    count, sharpe = len(returns), risk.sharpe(returns)
    found = Deflated(
        None, risk.annualised(sharpe, per_year), None, trials, count, confidence(level)
    )
    if sharpe is None or count < LEAST_PERIODS:
        return found
    error, best = _sharpe_error(returns, sharpe), _expected_maximum(trials)
    # Through Student's distribution: few periods have heavy tails, which many trials would find.
    score = special.ndtri(special.stdtr(count - 1, -abs(sharpe) / error))
    hurdle = -special.stdtrit(count - 1, special.ndtr(-best)) * error
    return found._replace(
        probability=float(special.ndtr(math.copysign(score, sharpe) - best)),
        hurdle=risk.annualised(float(hurdle) + 0.0, per_year),
    )


def _expected_maximum(trials: int) -> float:
    """Of so many independent standard normal numbers."""
    if trials == 1:
        return 0.0
    first, second = (
        -NormalDist().inv_cdf(share / min(trials, 10**300)) for share in (1, 1 / math.e)
    )
    return (1 - np.euler_gamma) * first + np.euler_gamma * second


def _sharpe_error(returns: Floats, sharpe: float) -> float:
    """Skew, fat tails and serial correlation may widen it, and never narrow it."""
    count, standard = len(returns), returns - returns.mean()
    standard /= math.sqrt(standard @ standard / count)
    squares = np.square(standard)
    skew, kurtosis = squares @ standard / count, squares @ squares / count
    shape = 1 - skew * sharpe + (kurtosis - 1) / 4 * sharpe**2
    span = math.ceil(count ** (1 / 3))
    # The sums over each span, written over the arrays above, since a long run's are large.
    running, sums = standard.cumsum(out=standard), squares[span - 1 :]
    sums[:] = running[span - 1 :]
    sums[1:] -= running[:-span]
    persistence = sums @ sums / len(sums) / span
    return math.sqrt(max(shape, 1) * max(persistence, 1) / count)
