"""The compiled passes of a hidden Markov chain over regressions.

In regime r, `y[t]` is normal with mean `intercept[r] + slope[r] * x[t]` and variance
`variance[r]`. Each stretch between two `edges` starts afresh from the chances `start`.
"""

import math
from typing import NamedTuple

import numpy as np

from btcore.arrays import Floats, Ints
from btcore.engine.kernels import kernel_with

_TINY = 1e-200  # No regime is ever ruled out, so that no point has a likelihood of zero.
_RESCALE = 1e-100


class Chain(NamedTuple):
    intercept: Floats
    slope: Floats
    variance: Floats
    transition: Floats
    start: Floats


@kernel_with(error_model="numpy")
def forward(x: Floats, y: Floats, edges: Ints, chain: Chain, chances: Floats) -> float:
    """Fill `chances` with Hamilton's filter, and return the log-likelihood."""
    intercept, slope, variance, transition, start = chain
    regimes = len(start)
    constant, precision = -0.5 * np.log(2 * np.pi * variance), 0.5 / variance
    prior, score = np.empty(regimes), np.empty(regimes)
    total, product = 0.0, 1.0
    for stretch in range(len(edges) - 1):
        prior[:] = start
        for t in range(edges[stretch], edges[stretch + 1]):
            best = -math.inf
            for r in range(regimes):
                score[r] = constant[r] - precision[r] * (y[t] - intercept[r] - slope[r] * x[t]) ** 2
                best = max(best, score[r])
            mass = 0.0
            for r in range(regimes):
                score[r] = max(prior[r], _TINY) * math.exp(score[r] - best)
                mass += score[r]
            for r in range(regimes):
                chances[t, r] = score[r] / mass
            for r in range(regimes):
                coming = 0.0
                for s in range(regimes):
                    coming += chances[t, s] * transition[s, r]
                prior[r] = coming
            total, product = total + best, product * mass
            if product < _RESCALE:
                total, product = total + math.log(product), 1.0
    return total + math.log(product)


@kernel_with(error_model="numpy")
def backward(
    x: Floats, y: Floats, edges: Ints, transition: Floats, chances: Floats
) -> tuple[Floats, Floats]:
    """Turn filtered chances into smoothed ones, in place.

    Returns the expected jumps between regimes, and the sums of 1, x, y, xx, xy and yy in each.
    """
    regimes = len(transition)
    jumps, sums = np.zeros((regimes, regimes)), np.zeros((6, regimes))
    ratio = np.empty(regimes)
    for stretch in range(len(edges) - 1):
        last = edges[stretch + 1] - 1
        for t in range(last, edges[stretch] - 1, -1):
            if t < last:
                for r in range(regimes):
                    prior = 0.0
                    for s in range(regimes):
                        prior += chances[t, s] * transition[s, r]
                    ratio[r] = chances[t + 1, r] / max(prior, _TINY)
                for s in range(regimes):
                    smoothed = 0.0
                    for r in range(regimes):
                        jump = chances[t, s] * transition[s, r] * ratio[r]
                        jumps[s, r] += jump
                        smoothed += jump
                    chances[t, s] = smoothed
            for r in range(regimes):
                weight = chances[t, r]
                sums[0, r] += weight
                sums[1, r] += weight * x[t]
                sums[2, r] += weight * y[t]
                sums[3, r] += weight * x[t] * x[t]
                sums[4, r] += weight * x[t] * y[t]
                sums[5, r] += weight * y[t] * y[t]
    return jumps, sums
