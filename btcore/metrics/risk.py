"""Figures of a series of returns, or of changes in PnL, over equal periods."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from btcore.arrays import Floats
from btcore.engine.kernels import kernel, kernel_with
from btcore.metrics.inputs import changes, confidence, finite, known, yearly

_ROUNDING = 1e-7  # A deviation below this share of the mean is rounding error, and not risk.
_SAMPLE = 20_000


def ratio(above: float | None, below: float | None) -> float | None:
    """A quotient, or None where the denominator is nothing but rounding error."""
    if above is None or below is None or not below > _ROUNDING * abs(above):
        return None
    return float(above / below)


def annualised(value: float | None, periods_per_year: float | None) -> float | None:
    scale = 1.0 if periods_per_year is None else math.sqrt(yearly(periods_per_year))
    return None if value is None else value * scale


class Moments(NamedTuple):
    """`excess` is the mean less a target, and `downside` is measured from that target."""

    excess: float | None = None
    deviation: float | None = None
    downside: float | None = None


@kernel_with(fastmath={"reassoc"})
def _squares(values: Floats, mean: float, target: float) -> tuple[float, float]:
    around = below = 0.0
    for at in range(len(values)):
        around += (values[at] - mean) ** 2
        below += min(values[at] - target, 0.0) ** 2
    return around, below


def moments(values: Floats, target: float = 0.0) -> Moments:
    count = len(values)
    if count < 2:
        return Moments()
    mean = float(values.mean())
    around, below = _squares(values, mean, target)
    deviation = math.sqrt(around / (count - 1))
    varies = deviation > _ROUNDING * abs(mean)
    return Moments(mean - target, deviation if varies else 0.0, math.sqrt(below / count))


def volatility(returns: ArrayLike, periods_per_year: float | None = None) -> float | None:
    """The sample standard deviation: a period's, or a year's if `periods_per_year` is given."""
    return annualised(moments(known("returns", returns)).deviation, periods_per_year)


def sharpe(
    returns: ArrayLike, periods_per_year: float | None = None, *, risk_free: float = 0.0
) -> float | None:
    """The mean return above `risk_free`, a rate per period, over the sample deviation."""
    found = moments(known("returns", returns), finite("risk_free", risk_free))
    return annualised(ratio(found.excess, found.deviation), periods_per_year)


def sortino(
    returns: ArrayLike, periods_per_year: float | None = None, *, target: float = 0.0
) -> float | None:
    """The mean return above `target`, over the root mean square shortfall of all periods."""
    found = moments(known("returns", returns), finite("target", target))
    return annualised(ratio(found.excess, found.downside), periods_per_year)


@kernel
def _log_growth(returns: Floats) -> float:
    total, growth = 0.0, 1.0
    for value in returns:
        if value <= -1:
            return -math.inf
        growth *= 1 + value
        if not 1e-100 < growth < 1e100:
            total, growth = total + math.log(growth), 1.0
    return total + math.log(growth)


def growth_rate(returns: Floats, years: float) -> float | None:
    exponent = _log_growth(returns) / years
    return math.expm1(exponent) if exponent < 700 else None


def annual_return(
    returns: ArrayLike, periods_per_year: float, *, compound: bool = True
) -> float | None:
    """The yearly growth rate. With `compound=False`, as for changes in PnL, the yearly sum."""
    values, periods = changes(returns, compound), yearly(periods_per_year)
    if not len(values):
        return None
    years = len(values) / periods
    return growth_rate(values, years) if compound else float(values.sum()) / years


@kernel
def _copy_below(values: Floats, limit: float, found: Floats) -> int:
    count = 0
    for value in values:
        found[count] = value
        count += value < limit
    return count


def _lowest(values: Floats, count: int) -> Floats:
    """So many of the lowest values, in any order. A sample says which are worth sorting."""
    candidates = values
    if len(values) > 10 * _SAMPLE and count < len(values) // 2:
        sample = values[np.random.default_rng(0).integers(len(values), size=_SAMPLE)]
        limit, found = np.quantile(sample, count / len(values) + 0.02), np.empty(len(values) + 1)
        if (below := _copy_below(values, limit, found)) >= count:
            candidates = found[:below]
    return np.partition(candidates, count - 1)[:count]


def tail_losses(values: Floats, level: float) -> tuple[float | None, float | None]:
    """The value at risk and the conditional value at risk, from one partial sort."""
    share, count = 1 - confidence(level), len(values)
    if not count:
        return None, None
    size = share * count
    last = min(int(size) + 1, count - 1)
    worst = _lowest(values, last + 1)
    top = max(last - 2, 0)
    worst.partition(top)
    worst[top:].sort()
    place = share * (count - 1)
    low, high = worst[int(place)], worst[min(int(place) + 1, last)]
    total = worst[: int(size)].sum() + size % 1 * worst[int(size)]
    return 0.0 - float(low + place % 1 * (high - low)), 0.0 - float(total / size)


def value_at_risk(returns: ArrayLike, level: float = 0.95) -> float | None:
    """The loss, as a positive number, that a share `level` of the periods do not exceed."""
    return tail_losses(known("returns", returns), level)[0]


def cvar(returns: ArrayLike, level: float = 0.95) -> float | None:
    """The mean loss of the worst `1 - level` of the periods, the boundary one counted in part."""
    return tail_losses(known("returns", returns), level)[1]
