"""Replaying every strategy on the study's markets."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from typing import cast

from btcore.arrays import Floats
from btcore.comparing import compare
from btcore.errors import TrainingError
from btcore.feeds.market import PRESETS, RegimeOU, Simulation
from btcore.optimum import Optimum, optimum
from btcore.reproduce.retraining import Retraining, Stage
from btcore.reproduce.study import AGENT_NAMES, BOUNDS, COSTS, STEPS
from btcore.strategies import Agent, ZScore, load


@dataclass(frozen=True)
class Trial:
    """One market.

    Attributes:
        agents: By kind. One whose training failed is in `failures` instead, with the reason.
        pnl: Each episode's PnL by the strategy's name, ending with the optimum and the bound.
    """

    simulation: Simulation
    agents: Mapping[str, Agent]
    failures: Mapping[str, str]
    pnl: Mapping[str, Floats]
    optimum: Optimum


@dataclass(frozen=True)
class Reproduction:
    """The trials by preset. `retraining` is None if the agents were the shipped ones."""

    trials: Mapping[str, Trial]
    retraining: Retraining | None


def run(
    presets: Sequence[str] = PRESETS,
    *,
    episodes: int = 500,
    steps: int = STEPS,
    seed: int = 0,
    retraining: Retraining | None = None,
    stage: Stage = lambda description: nullcontext(),
) -> Reproduction:
    """Replay the agents, the Z-score and the optimum on paths that no agent was trained on.

    Args:
        stage: Given a description, a context that yields a progress callback or None.
    """
    markets = {preset: RegimeOU.preset(preset) for preset in presets}
    trials = {}
    for preset, market in markets.items():
        feed = market.simulate(episodes=episodes, steps=steps, seed=seed)
        agents, failures = _agents(preset, retraining, stage)
        strategies = {AGENT_NAMES[kind]: agent for kind, agent in agents.items()}
        with stage(f"Replaying {preset}") as progress:
            total = (len(strategies) + 1) * feed.ticks
            results = compare(
                {**strategies, "Z-score": ZScore()},
                feed,
                costs=COSTS,
                bounds=BOUNDS,
                keep="totals",
                progress=progress and partial(progress, total=total),
            ).results
            best = optimum(results["Z-score"])
        pnl = {name: result.totals["pnl"] for name, result in results.items()}
        pnl |= {"Bayes-optimal": best.bayes, "Full-information bound": best.bound}
        trials[preset] = Trial(
            Simulation(market, seed, episodes, steps), agents, failures, pnl, best
        )
    return Reproduction(trials, retraining)


def _agents(
    preset: str, retraining: Retraining | None, stage: Stage
) -> tuple[dict[str, Agent], dict[str, str]]:
    if retraining is None:
        return {kind: cast(Agent, load(f"{kind}/{preset}")) for kind in AGENT_NAMES}, {}
    agents, failures = {}, {}
    for kind in AGENT_NAMES:
        try:
            agents[kind] = retraining.agent(kind, preset, stage)
        except TrainingError as error:
            from btcore.learn.checkpoint import CheckpointError

            if isinstance(error, CheckpointError):
                raise
            failures[kind] = str(error)  # A collapse is a finding, and the other cells still count.
    return agents, failures
