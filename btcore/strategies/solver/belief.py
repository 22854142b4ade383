"""The exact forward filter over a market's regimes, and the band's verdict on a belief."""

import math

import numpy as np

from btcore.arrays import Floats, Ints
from btcore.engine.kernels import kernel, kernel_with
from btcore.feeds.market import Regimes

THETA, PULL, PRECISION, LOG_PRECISION = range(4)
# A regime must never become impossible, or a price that only it explains would break the filter.
_FAINTEST = 1e-200
# For what runs on every tick, where counting references to arrays costs more than the work.
each_tick = kernel_with(_nrt=False, forceinline=True)


def filter_table(regimes: Regimes) -> Floats:
    """The rows THETA, PULL, PRECISION and LOG_PRECISION, with a column per regime."""
    # Without noise a step either matches or does not, and rounding must not decide which.
    finest = 1e-12 * max(np.abs(regimes.theta).max(), regimes.deviation.max()) or 1e-12
    precision = 1 / np.maximum(regimes.deviation, finest)
    return np.array([regimes.theta, 1 - regimes.decay, precision, np.log(precision)])


@each_tick
def observe(
    belief: Floats, before: float, price: float, table: Floats, transition: Floats, work: Floats
) -> None:
    """Turn the belief about the regime that moved `before` into that about the one at `price`."""
    regimes = len(belief)
    best = -math.inf
    for regime in range(regimes):
        surprise = price - before - (table[THETA, regime] - before) * table[PULL, regime]
        surprise = min(abs(surprise * table[PRECISION, regime]), 1e150)
        work[regime] = table[LOG_PRECISION, regime] - surprise * surprise / 2
        best = max(best, work[regime])
    total = 0.0
    for regime in range(regimes):
        work[regime] = (belief[regime] + _FAINTEST) * math.exp(work[regime] - best)
        total += work[regime]
        belief[regime] = 0.0
    for regime in range(regimes):
        weight = work[regime] / total
        for following in range(regimes):
            belief[following] += weight * transition[regime, following]


@each_tick
def expected_drift(belief: Floats, price: float, table: Floats) -> float:
    drift = 0.0
    for regime in range(len(belief)):
        drift += belief[regime] * (table[THETA, regime] - price) * table[PULL, regime]
    return drift


@each_tick
def summarise(belief: Floats, loadings: Floats, summary: Floats) -> None:
    """The expectation of each row of `loadings`."""
    for row in range(len(loadings)):
        total = 0.0
        for regime in range(len(belief)):
            total += loadings[row, regime] * belief[regime]
        summary[row] = total


@each_tick
def edge(summary: Floats, side: int, recipe: Ints, weights: Floats, terms: Floats) -> float:
    """The drift beyond which to buy (side 0) or sell (side 1), given a summary of the belief.

    It is the informed trader's edge, whose expectation is `summary[side]`, plus a polynomial in
    the rest of the summary. Term k is term `recipe[k, 0]` times `summary[recipe[k, 1]]`.
    """
    terms[0] = 1.0
    total = summary[side] + weights[side, 0]
    for term in range(1, len(recipe)):
        # A polynomial is not to be trusted far from where it was fitted.
        factor = min(max(summary[np.uint64(recipe[term, 1])], -4.0), 4.0)
        terms[term] = terms[np.uint64(recipe[term, 0])] * factor
        total += weights[side, term] * terms[term]
    return max(total, 0.0)


@each_tick
def verdict(
    belief: Floats,
    price: float,
    table: Floats,
    loadings: Floats,
    recipe: Ints,
    weights: Floats,
    summary: Floats,
    terms: Floats,
) -> int:
    """1 to go to the upper bound, -1 to the lower, 0 to hold."""
    drift = expected_drift(belief, price, table)
    side = 0 if drift > 0 else 1
    summarise(belief, loadings, summary)
    return 1 - 2 * side if abs(drift) > edge(summary, side, recipe, weights, terms) else 0


@kernel
def filter_paths(
    prices: Floats,
    table: Floats,
    transition: Floats,
    loadings: Floats,
    drifts: Floats,
    summaries: Floats,
) -> None:
    """Fill in the expected drift and the summary of the belief at every price."""
    regimes = len(transition)
    belief, work = np.empty(regimes), np.empty(regimes)
    for episode in range(prices.shape[0]):
        belief[:] = 1 / regimes
        for tick in range(prices.shape[1]):
            price = prices[episode, tick]
            if tick:
                observe(belief, prices[episode, tick - 1], price, table, transition, work)
            drifts[episode, tick] = expected_drift(belief, price, table)
            summarise(belief, loadings, summaries[episode, tick])
