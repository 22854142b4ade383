"""Training EIIE: gradient ascent on the mean log growth of a portfolio, after costs."""

import math
from dataclasses import asdict, replace
from functools import partial
from operator import itemgetter
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from btcore.arrays import Floats
from btcore.engine.costs import fee
from btcore.engine.terms import Terms
from btcore.errors import SettingError
from btcore.feeds import stretches
from btcore.feeds.feed import Feed, part_of
from btcore.feeds.market import training_generator
from btcore.learn.evidence import PROOF, mean_and_error
from btcore.learn.learner import Learner, Losses, repeatable
from btcore.learn.panel import Panel
from btcore.learn.run import Entry, Progress, Run, Stage
from btcore.learn.settings import EIIE_REACH, MAX_WORKING_SIZE, EIIESettings
from btcore.replay import replay_under
from btcore.settings import checked_terms
from btcore.strategies.agents.eiie import EIIE, LIMIT
from btcore.strategies.agents.evaluator import KIND, Evaluator
from btcore.strategies.portfolios import UCRP
from btcore.strategy import Strategy


class Scorer(nn.Module):
    def __init__(self, columns: int, settings: EIIESettings) -> None:
        super().__init__()
        self.near = nn.Conv1d(columns, settings.maps, EIIE_REACH)
        self.whole = nn.Conv1d(settings.maps, settings.width, settings.window - EIIE_REACH + 1)
        self.score = nn.Linear(settings.width + 1, 1)
        self.cash = nn.Parameter(torch.zeros(1))

    def forward(self, windows: Tensor, held: Tensor, ready: Tensor) -> Tensor:
        """The assets' weights, from windows of the shape (ticks, assets, columns, window)."""
        near = self.near(windows.flatten(0, 1)).relu().flatten(1)
        features = nn.functional.linear(near, self.whole.weight.flatten(1), self.whole.bias).relu()
        scores = self.score(torch.cat([features, held.reshape(-1, 1)], 1)).reshape(held.shape)
        scores = scores.masked_fill(~ready, -math.inf)
        return torch.cat([scores, self.cash.expand(len(held), 1)], 1).softmax(1)[:, :-1]


class _Ascent(Learner[Scorer]):
    """`carried` has the weights last held on reaching each tick, which later batches start from."""

    carried: Tensor

    def __init__(self, panel: Panel, settings: EIIESettings, terms: Terms) -> None:
        super().__init__(partial(Scorer, panel.prices.shape[2], settings), terms.seed, "cpu")
        self.optimise(KIND, [self.networks], settings.learning_rate, settings.weight_decay)
        self.panel, self.settings, self.terms = panel, settings, terms
        self.carried = torch.zeros(panel.ready.shape)

    def learn(self, iteration: int) -> Losses:
        """One update on consecutive ticks, toward a higher mean log growth."""
        panel, cash, costs = self.panel, self.settings.cash, self.terms.costs[0]
        first = int(training_generator(self.terms.seed, iteration).choice(panel.starts))
        ticks = slice(first, min(first + self.settings.batch, len(panel.ready)))
        inputs = (panel.windows(ticks) / panel.scale).clip(-LIMIT, LIMIT)
        gain, move, spread, price = (
            torch.tensor(each[ticks], dtype=torch.float32)
            for each in (panel.gain, panel.move, panel.half_spread, panel.prices[..., 0])
        )
        before, ready = self.carried[ticks], torch.tensor(panel.ready[ticks])
        weights = self.networks(torch.tensor(inputs, dtype=torch.float32), before, ready)
        drifted = weights * (1 + move) / (1 + (weights * move).sum(1, keepdim=True))
        traded = weights - torch.cat([before[:1], drifted[:-1]])
        units = traded * cash / (price * self.terms.multiplier[0])
        fees = fee(units, traded * cash, costs.per_unit, costs.bps, costs.per_order)
        gains = weights * gain - fees / cash - spread * traded.abs()
        growth = gains.sum(1).clamp(min=-0.999).log1p().mean()
        self.descend(KIND, -growth / panel.scale)
        self.carried[first + 1 : ticks.stop] = drifted.detach()[:-1]
        return {"growth": -growth.detach()}

    def model(self) -> Evaluator:
        return Evaluator(
            tensors={name: each.numpy() for name, each in self.weights().items()},
            scale=self.panel.scale,
            costs=self.terms.costs[0],
            multiplier=self.terms.multiplier[0],
            cash=self.settings.cash,
        )


@repeatable()
def train_evaluator(
    feed: Feed,
    given: Terms,
    settings: EIIESettings,
    checkpoint: Path | None,
    progress: Progress | None,
) -> Evaluator:
    """`given` has the costs and the multiplier of every asset, and the seed."""
    costs, multiplier = given.costs[0], given.multiplier[0]
    terms = checked_terms(
        feed.names, costs=costs, multiplier=multiplier, seed=given.seed, cash=settings.cash
    )
    cut, warmup = round(feed.ticks * (1 - settings.validation_share)), settings.window - 1
    later = part_of(feed, range(max(cut - warmup, 0), feed.ticks))
    scored = stretches.within(later.episode_edges, warmup)
    if min(cut - settings.window, len(scored)) < 2:
        raise SettingError(
            f"A feed of {feed.ticks:,} ticks is too short for window={settings.window} and "
            f"validation_share={settings.validation_share}. Give a longer one, or longer episodes."
        )
    size = min(settings.batch, cut) * feed.assets * settings.window * (12 + 3 * settings.maps)
    if size > MAX_WORKING_SIZE:
        raise SettingError(f"A batch would hold {size:.2g} values. Lower batch, window or maps.")
    panel = Panel(part_of(feed, range(cut)), settings.window)
    learner = _Ascent(panel, settings, terms)

    def growth(strategy: Strategy) -> Floats:
        return _log_growth(strategy, later, replace(terms, warmup=warmup))[scored]

    def validate() -> Entry:
        reward, error = mean_and_error(growth(EIIE(learner.model())))
        return {"reward": reward, "error": error}

    origin = {"kind": KIND, "seed": terms.seed, "digest": panel.digest(), "ticks": feed.ticks}
    charged = asdict(costs) | {"multiplier": multiplier}
    run = Run(learner, origin | asdict(settings) | charged, checkpoint, progress)
    lengths = settings.iterations, settings.validations
    _, record = run.finish(
        [Stage("policy", *lengths, learner.learn, validate, itemgetter("reward"))]
    )
    model = learner.model()
    judged = _judged(growth(EIIE(model)), growth(UCRP()))
    return replace(model, training={**origin, **judged, "settings": asdict(settings), **record})


def _log_growth(strategy: Strategy, feed: Feed, terms: Terms) -> Floats:
    """On each tick but an episode's first, by the ledger itself."""
    history = replay_under(strategy, feed, terms, threads=1).history
    assert history is not None  # The terms keep every tick.
    wealth = np.fmax(1 + history.pnl / (terms.cash or 1), 1e-12)  # PnL is NaN after ruin.
    return np.diff(np.log(wealth), prepend=0)


def _judged(growth: Floats, uniform: Floats) -> dict[str, str]:
    (own, error), (lead, lead_error) = mean_and_error(growth), mean_and_error(growth - uniform)
    proven = own > PROOF * error and lead > PROOF * lead_error
    finding = (
        f"On the {len(growth):,} held-out ticks, by which it was chosen, it grew by "
        f"{1e4 * own:.3g} bps a tick after costs (standard error {1e4 * error:.2g}), and led "
        f"UCRP by {1e4 * lead:.3g} ({1e4 * lead_error:.2g})"
    )
    if proven:
        return {"verdict": "profitable", "finding": f"{finding}."}
    return {"verdict": "unproven", "finding": f"{finding}, which is no evidence of an edge."}
