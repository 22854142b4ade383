"""Measures of the training prices, which make the defaults fit any level, scale and speed."""

from collections.abc import Sequence

import numpy as np

from btcore.errors import TrainingError
from btcore.learn.recurrent.sources import Source, Ticks
from btcore.learn.settings import Settings
from btcore.strategies.agents.model import Scaler, TradingTerms

_LONGEST_STRIDE = 32


def fit_scaler(episodes: Sequence[Ticks], settings: Settings) -> Scaler:
    prices = np.concatenate([episode.prices for episode in episodes])
    lowest, highest = float(prices.min()), float(prices.max())
    if not (move := _move(episodes, 1)):
        raise TrainingError(
            "The training prices never move within a day or an episode, so there is nothing to "
            "learn. Give prices that vary."
        )
    standard = settings.scaling == "standard"
    return Scaler(
        offset=float(prices.mean()) if standard else lowest,
        scale=float(prices.std()) if standard else highest - lowest,
        move=move,
        step=_move(episodes, settings.stride or 1) or move,
        lowest=lowest,
        highest=highest,
    )


def choose_stride(source: Source, settings: Settings, terms: TradingTerms) -> int:
    """How many ticks one training step should span.

    A position in a slow market pays for itself over hundreds of ticks, and values are learned one
    step at a time. The stride grows while it is a small part of the time that a position is held,
    and prices over it still look like a random walk, so that no faster pattern is stepped over.
    """
    episodes = source.training.episodes
    if not (move := _move(episodes, 1)):
        return 1
    cost = np.concatenate([episode.unit_costs(terms) for episode in episodes]).mean()
    longest = min(source.training.longest, source.validation.longest) - settings.span
    deviation = np.concatenate([episode.prices for episode in episodes]).std()
    memory = 2 * (deviation / move) ** 2
    holding = (1.5 * memory * cost / move) ** (2 / 3)  # Time to cross an OU price's no-trade band.
    stride = 1
    while (longer := 2 * stride) <= min(holding / 4, _LONGEST_STRIDE, longest):
        if abs((_move(episodes, longer) / move) ** 2 / longer - 1) > 0.15:
            break
        stride = longer
    return stride


def _move(episodes: Sequence[Ticks], ticks: int) -> float:
    """The root mean square of the price's move over a number of ticks."""
    moves = np.concatenate([each.prices[ticks:] - each.prices[:-ticks] for each in episodes])
    return float(np.sqrt(np.mean(moves**2)))
