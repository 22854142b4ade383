"""Training agents on a spread, against what its legs really cost."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

import numpy as np

from btcore.engine.series import Kind, Series
from btcore.errors import FeedError, SettingError, TrainingError
from btcore.feeds.feed import Feed
from btcore.feeds.stretches import stretches
from btcore.learn.fills import market_fills
from btcore.learn.settings import UNUSED, choose_settings
from btcore.pairs.model import Flat, PairModel
from btcore.strategies import Agent
from btcore.strategy import Info

NEEDS_TORCH = "Training agents needs torch. Install btcore with its extra: 'btcore[train]'."
_PAPER = {"window": 100, "batch": 64, "layers": 6, "width": 64}


def can_train() -> bool:
    return find_spec("torch") is not None


class Trainer:
    """Checks its settings when it is made, so that a typo is refused before any work."""

    def __init__(
        self, kinds: Sequence[str] | None, recipe: str, settings: Mapping[str, Any], seed: int
    ) -> None:
        self.plans: dict[str, dict[str, Any]] = {}
        for kind in [kinds] if isinstance(kinds, str) else kinds or ():
            own = "tuned" if (kind, recipe) == ("band", "paper") else recipe  # The study has none.
            chosen = (_PAPER if own == "paper" else {}) | dict(settings)
            choose_settings(kind, own, chosen)
            used = {name: value for name, value in chosen.items() if name not in UNUSED[kind]}
            self.plans[kind] = {"recipe": own, "seed": seed, **used}
        if self.plans and not can_train():
            raise SettingError(NEEDS_TORCH)

    def train(
        self, model: PairModel, feed: Feed, progress: Callable[[float, int], object] | bool
    ) -> tuple[dict[str, Agent], list[str]]:
        """The agents, and a sentence on each one that could not be trained."""
        if not self.plans:
            return {}, []
        from btcore.learn.training import train

        legs = Info(model.names, **model.terms)
        fees = costs = model.strategy(Flat()).spread_info(legs).costs[0]
        source = _as_it_fills(model, model.legs(feed))
        if source.series[0].kind == Kind.BARS:  # Bars have no quotes to carry the crossing.
            costs = replace(fees, per_unit=fees.per_unit + model.crossing * model.size)
        agents: dict[str, Agent] = {}
        failures: list[str] = []

        def advance(done: int, total: int) -> None:
            if callable(progress):
                progress(len(agents) + len(failures) + done / total, len(self.plans))

        for kind, plan in self.plans.items():
            try:
                with warnings.catch_warnings():
                    # Its finding is repeated in the summary of every run.
                    warnings.filterwarnings("ignore", category=UserWarning, module=__name__)
                    learned = train(
                        kind,
                        source,
                        costs=costs,
                        bounds=model.bounds,
                        multiplier=model.size,
                        labels=model.regimes.labels(source) if kind == "prob-ddpg" else None,
                        progress=advance if callable(progress) else progress,
                        **plan,
                    ).model
                agents[kind] = Agent(replace(learned, terms=replace(learned.terms, costs=fees)))
            except (TrainingError, FeedError) as reason:
                failures.append(f"There is no {kind} agent. {reason}")
        return agents, failures


def _as_it_fills(model: PairModel, legs: Feed) -> Feed:
    """The spread with an episode for each day. If a leg fills later, bars that open at the fill."""
    ticks, _, edges = stretches(legs)
    spread = replace(model.spread(legs), episode_edges=edges, time=None)
    if all(series.kind in (Kind.PRICES, Kind.QUOTES) for series in legs.series):
        return spread
    offset, scale = model.units
    fills = np.column_stack([market_fills(legs, leg).prices[ticks] for leg in range(legs.assets)])
    opens = np.append(spread.marks(0)[0], (fills[:-1] @ model.weights - offset) / scale)
    columns = {"open": opens, "close": spread.marks(0)}
    return replace(spread, series=(Series("spread", Kind.BARS, columns),))
