"""Scoring an agent on ticks that it did not learn from, and saying what the score means."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from btcore.arrays import Floats
from btcore.engine.costs import fee
from btcore.errors import TrainingError
from btcore.learn.evidence import PROOF, mean_and_error
from btcore.learn.recurrent.batches import Problem
from btcore.learn.recurrent.sources import Ticks
from btcore.strategies.agents.model import Model
from btcore.strategies.agents.network import Network

_STILL = 0.01  # Positions that vary by less than this share of their range count as constant.


class Score(NamedTuple):
    """The mean net reward of a tick, its standard error, and how the position behaved.

    Attributes:
        position: The median position.
        behaviour: "trades"; "flat"; or "stuck", at a constant position other than zero.
    """

    reward: float
    error: float
    position: float
    behaviour: str

    @property
    def merit(self) -> float:
        """Docking a standard error puts a lucky gambler behind an agent that stays flat."""
        return -np.inf if self.behaviour == "stuck" else self.reward - self.error


def validate(model: Model, problem: Problem, episodes: Sequence[Ticks]) -> Score:
    """Replay the episodes through the same compiled forward pass as a backtest."""
    network = Network(model)
    positions = [
        network.follow(each.prices, each.unit_costs(model.terms), model.terms.bounds)[0]
        for each in episodes
    ]
    return _score(positions, problem, episodes)


def judge(score: Score, problem: Problem, episodes: Sequence[Ticks]) -> tuple[str, str]:
    """The verdict on the agent that is kept, as a word and as a sentence.

    Raises:
        TrainingError: If the agent collapsed.
    """
    floor, ceiling = problem.scaler.limits
    prices = np.concatenate([each.prices for each in episodes])
    if (outside := np.mean((prices < floor) | (prices > ceiling))) > 0.5:
        return "unproven", (
            f"The agent could not be validated: {outside:.0%} of its validation prices are far "
            "outside the range that it was trained on, where it does not trade."
        )
    remedy = "Try another seed, more iterations or a lower learning_rate."
    if score.behaviour == "stuck":
        raise TrainingError(
            f"Training collapsed: the agent holds {score.position:.3g} whatever the price does. "
            f"If the prices only trend, there is nothing else to learn. {remedy}"
        )
    if score.behaviour == "flat":
        rule = max(_simple_rules(problem, episodes), key=lambda s: s.reward - 4 * s.error)
        if rule.reward > 4 * rule.error:
            raise TrainingError(
                f"Training collapsed: the agent stays flat, though a simple rule earns "
                f"{_per_thousand(rule)} after costs. {remedy}"
            )
        return "flat", (
            "The agent stayed flat on its validation ticks, where neither it nor any simple rule "
            "found an edge above the costs."
        )
    earned = f"On its validation ticks the agent earned {_per_thousand(score)} after costs"
    if score.reward > PROOF * score.error:
        return "profitable", f"{earned}."
    return "unproven", f"{earned}, which is no evidence of an edge."


def _per_thousand(score: Score) -> str:
    return f"{1000 * score.reward:.4g} (standard error {1000 * score.error:.2g}) per 1,000 ticks"


def _score(positions: Sequence[Floats], problem: Problem, episodes: Sequence[Ticks]) -> Score:
    costs, multiplier, rewards = problem.terms.costs, problem.terms.multiplier, []
    for held, ticks in zip(positions, episodes, strict=True):
        trades = np.diff(held, prepend=0)
        notional = trades * (ticks.fills + np.sign(trades) * ticks.half_spreads) * multiplier
        paid = fee(trades, notional, costs.per_unit, costs.bps, costs.per_order)
        paid += np.abs(trades) * ticks.half_spreads * multiplier
        rewards.append(held[:-1] * np.diff(ticks.fills) * multiplier - paid[:-1])
    reward, error = mean_and_error(np.concatenate(rewards))

    deciding = np.concatenate([held[problem.settings.window :] for held in positions])
    still = _STILL * problem.terms.swing
    level = float(np.median(deciding))
    behaviour = "flat" if abs(level) < still else "stuck"
    rare_but_real = behaviour == "flat" and reward > PROOF * error
    if rare_but_real or np.abs(deciding - level).mean() >= still:
        behaviour = "trades"
    return Score(reward, error, level, behaviour)


def _simple_rules(problem: Problem, episodes: Sequence[Ticks]) -> Iterator[Score]:
    """The scores of rules that go to a bound when the price strays from its recent mean."""
    low, high = problem.terms.bounds
    for span in (2, 10, 50, 250, 2_000):
        gaps = [each.prices - _trailing_mean(each.prices, span) for each in episodes]
        deviation = np.concatenate(gaps).std()
        for entry, (below, above) in product((0.5, 1, 2, 3), ((high, low), (low, high))):
            positions = []
            for gap in gaps:
                # A gap is 0 on the first tick, which therefore stands for "no signal yet".
                latest = np.maximum.accumulate(np.arange(len(gap)) * (abs(gap) > entry * deviation))
                positions.append(np.where(gap[latest] > 0, above, below) * (latest > 0))
            yield _score(positions, problem, episodes)


def _trailing_mean(prices: Floats, span: int) -> Floats:
    sums = np.concatenate([[0], (prices - prices[0]).cumsum()])
    stop = np.arange(1, len(sums))
    start = np.maximum(stop - span, 0)
    means: Floats = prices[0] + (sums[stop] - sums[start]) / (stop - start)
    return means
