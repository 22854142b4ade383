"""The optimal band of a trader who sees only prices, by policy iteration on simulated paths.

Each round follows the current band along the paths to find what a unit held at each tick went on
to be worth, regresses that on the belief for the ticks near an edge, and moves the edge to where
the unit is worth its cost. Sums are made in our own loops: a threaded BLAS may vary their bits.
"""

import math
from functools import lru_cache
from itertools import combinations_with_replacement, islice
from typing import NamedTuple

import numpy as np

from btcore.arrays import Floats, Ints
from btcore.strategies.solver.belief import each_tick, edge, filter_paths, filter_table
from btcore.strategies.solver.informed import informed_band
from btcore.strategies.solver.problem import Problem

_SIDES = 2
_FACTORS = 6
_TERMS = 28
_ROUNDS = 8
_EPISODES = 64
_TRADES = 30_000
_FEWEST_TICKS, _MOST_TICKS = 600_000, 2_000_000


class FilteredBand(NamedTuple):
    """The arguments of `belief.verdict` that describe a band."""

    loadings: Floats
    recipe: Ints
    weights: Floats


@lru_cache(maxsize=64)
def filtered_band(problem: Problem) -> FilteredBand:
    informed = informed_band(problem)
    if problem.market.regime_count == 1 or not informed.edges.any():
        constant = np.zeros((1, 2), np.int64)
        return FilteredBand(informed.edges.T.copy(), constant, np.zeros((2, 1)))

    coarse, stride = problem.coarsened()
    prices = _sample(coarse, informed.edges * stride)
    loadings, drifts, summaries = _summaries(coarse, informed.edges * stride, prices)
    recipe = _monomials(len(loadings) - _SIDES)
    weights = _improve(drifts, summaries, coarse.cost(prices), recipe)
    loadings[:_SIDES] /= stride
    return FilteredBand(loadings, recipe, weights / stride)


def _sample(problem: Problem, edges: Floats) -> Floats:
    """Paths long enough to show many trades, as far as a second or two allow."""
    pilot = problem.sample(_EPISODES, 500)
    drifts, expected_edges = _filter(problem, edges.T.copy(), pilot)
    signs = np.sign(drifts[np.abs(drifts) > expected_edges.mean(axis=-1)])
    trades = 1 + int(np.count_nonzero(np.diff(signs)))
    ticks = min(max(_TRADES * pilot.size // trades, _FEWEST_TICKS), _MOST_TICKS)
    return problem.sample(_EPISODES, min(ticks, 30_000_000 // len(edges)) // _EPISODES)


def _filter(problem: Problem, loadings: Floats, prices: Floats) -> tuple[Floats, Floats]:
    drifts, summaries = np.empty(prices.shape), np.empty((*prices.shape, len(loadings)))
    table = filter_table(problem.regimes)
    filter_paths(prices, table, problem.regimes.transition, loadings, drifts, summaries)
    return drifts, summaries


def _summaries(problem: Problem, edges: Floats, prices: Floats) -> tuple[Floats, Floats, Floats]:
    """Loadings, and the drifts and summaries that they give along the paths.

    A summary is the two informed edges, then uncorrelated factors of the belief at unit scale.
    """
    theta, _, deviation, transition = problem.regimes
    level = theta - theta.mean()
    heading = (transition * level).sum(axis=1) - level
    traits = np.array([level, deviation, level**2, problem.pull, *edges.T, heading, level**3])

    seen = (
        _filter(problem, traits, prices[:, : prices.shape[1] // 8].copy())[1]
        .reshape(-1, len(traits))
        .T
    )
    # The first columns are the traits of each regime; the rest, their expectations on the paths.
    regimes = len(theta)
    factors: list[Floats] = []
    for trait in np.hstack([traits, seen]):
        residual = trait - trait[regimes:].mean()
        for factor in factors:
            residual -= factor * np.mean(factor[regimes:] * residual[regimes:])
        scale = residual[regimes:].std()
        if scale > max(0.02 * trait[regimes:].std(), 1e-6 * np.abs(trait).max()):
            factors.append(residual / scale)
    loadings = np.array([*edges.T, *(factor[:regimes] for factor in factors[:_FACTORS])])
    return loadings, *_filter(problem, loadings, prices)


def _monomials(factors: int) -> Ints:
    """The recipe, as `belief.edge` reads it, of the lowest powers and products of the factors."""
    products = (
        product
        for degree in range(5)
        for product in combinations_with_replacement(range(_SIDES, _SIDES + factors), degree)
    )
    terms = list(islice(products, _TERMS))
    return np.array([(terms.index(term[:-1]), term[-1] if term else 0) for term in terms], np.int64)


def _improve(drifts: Floats, summaries: Floats, costs: Floats, recipe: Ints) -> Floats:
    """The polynomial's weights for each edge."""

    def follow(weights: Floats, width: float) -> tuple[float, Floats]:
        size = len(recipe) + 2
        sums, row = np.zeros((_SIDES, size, size)), np.empty(size)
        profit = _follow(drifts, summaries, costs, recipe, weights, width, sums, row)
        return profit, sums + np.triu(sums, 1).transpose(0, 2, 1)

    weights = best = np.zeros((_SIDES, len(recipe)))
    best_profit = -np.inf
    widest, move = 0.3 * drifts.std(), np.diff(drifts).std()
    if not widest:
        return best
    linear = recipe[:, 0] == 0
    doubt = widest * np.where(linear, 1.0, 0.2)
    doubt[0] = 3 * widest
    for width in np.geomspace(widest, min(widest, move), _ROUNDS):
        profit, moments = follow(weights, width)
        if profit < best_profit - 0.01 * abs(best_profit):
            weights = (weights + best) / 2  # The last step went too far.
            continue
        if profit > best_profit:
            best, best_profit = weights, profit
        # Ticks that follow one another near an edge share their fate, and count as one.
        repeats = 2 * (1 + width / move)
        weights = weights + width * np.array(
            [_step(moments[side], weights[side] / width, doubt / width, repeats) for side in (0, 1)]
        )
    return best


def _step(moments: Floats, weights: Floats, doubt: Floats, repeats: float) -> Floats:
    """Newton's step for one edge, in widths, from the regression of gain on terms and gap.

    `doubt` is the prior deviation of each weight. Where few ticks come near the edge, it keeps
    the band at the informed trader's.
    """
    gram, gain = moments[:-1, :-1], moments[:-1, -1]
    fit = np.linalg.solve(gram + np.eye(len(gram)), gain)
    slope = max(fit[-1], 1.0)
    noise = repeats * (moments[-1, -1] - fit @ gain) / (gram[0, 0] + 1) / slope**2
    ridge = (noise + 1) / doubt**2
    excess = gain[:-1] / slope - gram[:-1, -1] + ridge * weights
    step: Floats = -0.8 * np.linalg.solve(gram[:-1, :-1] + np.diag(ridge), excess)
    # The regression says nothing about edges more than a width away.
    near = step @ gram[:-1, :-1] @ step / (gram[0, 0] + 1)
    return step / max(math.sqrt(near), float(np.linalg.norm(step)), 1.0)


@each_tick
def _follow(
    drifts: Floats,
    summaries: Floats,
    costs: Floats,
    recipe: Ints,
    weights: Floats,
    width: float,
    sums: Floats,
    row: Floats,
) -> float:
    """What the band is expected to earn with bounds of 1, working back along every path.

    For ticks within `width` of an edge, adds to the upper triangle of `sums[side]` the products of
    the polynomial's terms, the gap to the edge, and the worth of a trade net of its cost.
    """
    terms = len(recipe)
    profit = 0.0
    for episode in range(drifts.shape[0]):
        later = 0.0
        for tick in range(drifts.shape[1] - 1, -1, -1):
            drift, cost = drifts[episode, tick], costs[episode, tick]
            side = 0 if drift > 0 else 1
            sign = 1 - 2 * side
            gap = abs(drift) - edge(summaries[episode, tick], side, recipe, weights, row)
            later += drift
            gain = sign * later - cost
            if abs(gap) < width:
                row[terms], row[terms + 1] = gap / width, gain / width
                nearness = 1 - (gap / width) ** 2
                for first in range(terms + 2):
                    scaled = nearness * row[first]
                    for second in range(np.uint64(first), np.uint64(terms + 2)):
                        sums[side, first, second] += scaled * row[second]
            if gap > 0:
                profit += gain
                later = sign * cost
    return profit
