"""The compiled draw of Ornstein-Uhlenbeck paths whose parameters follow Markov chains."""

import numpy as np
from numpy.typing import NDArray

from btcore.arrays import Floats, Ints
from btcore.engine.kernels import kernel


@kernel
def _next_level(cumulative: Floats, chain: int, level: int, count: int, draw: float) -> int:
    above_lower = level == 0 or draw >= cumulative[chain, level, level - 1]
    if above_lower and draw < cumulative[chain, level, level]:
        return level  # Staying is by far the likeliest, and needs no search.
    for candidate in range(count - 1):
        if draw < cumulative[chain, level, candidate]:
            return candidate
    return count - 1


@kernel
def fill_paths(
    rng: np.random.Generator,
    theta: Floats,
    decay: Floats,
    deviation: Floats,
    cumulative: Floats,
    counts: Ints,
    prices: Floats,
    regimes: NDArray[np.int32],
) -> None:
    """Continue each row of `prices` from its first column, and fill `regimes` if it has rows.

    Episodes use the generator one after another, so none depends on those that follow it.
    `cumulative[chain, level]` is a running sum of the chances of each next level.
    """
    thetas, kappas, sigmas = counts[0], counts[1], counts[2]
    for episode in range(prices.shape[0]):
        mean = int(rng.random() * thetas)
        speed = int(rng.random() * kappas)
        noise = int(rng.random() * sigmas)
        price = prices[episode, 0]
        for tick in range(prices.shape[1]):
            prices[episode, tick] = price
            if len(regimes):
                regimes[episode, tick] = (mean * kappas + speed) * sigmas + noise
            price = theta[mean] + (price - theta[mean]) * decay[speed]
            price += deviation[speed, noise] * rng.standard_normal()
            if thetas > 1:
                mean = _next_level(cumulative, 0, mean, thetas, rng.random())
            if kappas > 1:
                speed = _next_level(cumulative, 1, speed, kappas, rng.random())
            if sigmas > 1:
                noise = _next_level(cumulative, 2, noise, sigmas, rng.random())
