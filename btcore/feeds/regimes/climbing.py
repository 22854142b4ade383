"""The search for the likeliest chain, which every model of regimes shares."""

from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from btcore.arrays import Floats, Ints
from btcore.errors import FeedError, SettingError
from btcore.feeds.feed import Feed
from btcore.feeds.prices import from_prices
from btcore.feeds.regimes import hidden_chain
from btcore.feeds.regimes.hidden_chain import Chain
from btcore.feeds.stretches import stretches

MAX_REGIMES = 32
LEAST_VARIANCE_SHARE = 0.01  # Stale prices would otherwise get a regime of their own, with none.
_TICKS_A_REGIME = 10
_TRIAL_ITERATIONS, _MOST_ITERATIONS = 8, 500
LEAST_CHANCE = 1e-12

Guess = TypeVar("Guess")


def observed(series: Feed | ArrayLike) -> tuple[Floats, Ints]:
    """The prices of one asset, and the edges of their stretches."""
    feed = series if hasattr(series, "chunks") else from_prices(series)
    _, prices, edges = stretches(feed)  # type: ignore[arg-type]
    if prices.shape[1] > 1:
        raise FeedError(
            f"Regimes are those of one price, and this feed has {prices.shape[1]} assets. Give one "
            "of them, or their spread: bt.pairs.fit(feed).spread(feed)."
        )
    return prices[:, 0], edges


def check_levels(counts: dict[str, int], values: Floats) -> None:
    """Refuse more levels than the limit, or than the prices can tell apart."""
    for name, count in counts.items():
        if not isinstance(count, int | np.integer) or count < 1:
            raise SettingError(f"{name}={count!r}: give the number of levels, 1 or more.")
    if (regimes := np.prod(list(counts.values()), dtype=float)) > MAX_REGIMES:
        raise SettingError(f"That makes {regimes:,.0f} regimes. Fit at most {MAX_REGIMES}.")
    if len(values) < _TICKS_A_REGIME * regimes:
        raise FeedError(
            f"There are {len(values):,} prices, and {regimes:.0f} regimes need at least "
            f"{_TICKS_A_REGIME * regimes:.0f}. Give more ticks, or fit fewer levels."
        )
    if np.ptp(values) <= 1e-13 * np.abs(values).max():
        raise FeedError(f"The series is constant at {values[0]:.10g}, so it has no regimes to fit.")
    if (distinct := len(np.unique(values))) <= max(counts.values()):
        raise FeedError(
            f"The series takes only {distinct} values, which would leave its regimes no variance. "
            "Give prices that vary more, or fit fewer levels."
        )


def climb(
    x: Floats,
    y: Floats,
    edges: Ints,
    guesses: Sequence[Guess],
    chain_of: Callable[[Guess], Chain],
    improve: Callable[[Guess, Floats, Floats], Guess],
) -> tuple[Guess, float]:
    """Improve a guess from its expected jumps and sums, until its log-likelihood stands still.

    The likelihood has several peaks, and a few steps from each guess show which one to follow.
    """
    chances = np.empty((len(y), len(chain_of(guesses[0]).start)))

    def follow(guess: Guess, iterations: int) -> tuple[Guess, float]:
        before = -np.inf
        for left in reversed(range(iterations)):
            chain = chain_of(guess)
            likelihood = hidden_chain.forward(x, y, edges, chain, chances)
            if not left or abs(likelihood - before) < 1e-4 + 1e-9 * len(y):
                break
            jumps, sums = hidden_chain.backward(x, y, edges, chain.transition, chances)
            jumps += _pull_of_first_ticks(chain, chances[edges[:-1]].sum(axis=0))
            guess, before = improve(guess, jumps, sums), likelihood
        return guess, likelihood

    best, _ = max((follow(guess, _TRIAL_ITERATIONS) for guess in guesses), key=itemgetter(1))
    return follow(best, _MOST_ITERATIONS)


def sticky(levels: int, pull: float = 0.5) -> Floats:
    """A first guess at the transitions: levels last long enough for the price to reach them."""
    return (1 - pull / 10) * np.eye(levels) + pull / 10 / levels


def chances_from(jumps: Floats) -> Floats:
    counts = np.maximum(jumps, LEAST_CHANCE * (1 + jumps.max(axis=1, keepdims=True).clip(min=0)))
    chances: Floats = counts / counts.sum(axis=1, keepdims=True)
    return chances


def steady_state(transition: Floats) -> Floats:
    ones = np.ones(len(transition))
    chances: Floats = np.linalg.lstsq((np.diag(ones) - transition + 1).T, ones)[0].clip(min=0)
    return chances


def _pull_of_first_ticks(chain: Chain, first: Floats) -> Floats:
    """Stretches start in the steady state, so their first regimes bear on the transitions too.

    This is the gradient of their log-likelihood, as jumps to add to those that were counted.
    """
    transition, start = chain.transition, chain.start
    weights = first / np.maximum(start, LEAST_CHANCE)
    worth = np.linalg.solve(np.eye(len(start)) - transition + start, weights)
    pull: Floats = start[:, None] * transition * (worth - (transition @ worth)[:, None])
    return pull
