"""Training EIIE: gradient ascent on the mean log growth of a portfolio, after costs."""

import math
import warnings
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from btcore.engine.costs import fee
from btcore.engine.terms import Terms
from btcore.errors import SettingError, TrainingError
from btcore.feeds.feed import Feed, part_of
from btcore.feeds.market import training_generator
from btcore.learn.checkpoint import History, load_checkpoint, save_checkpoint
from btcore.learn.panel import Panel
from btcore.learn.run import Progress
from btcore.learn.settings import MAX_WORKING_SIZE, checked_setting, within
from btcore.replay import replay_under
from btcore.strategies.agents.eiie import EIIE, LIMIT
from btcore.strategies.agents.evaluator import KIND, Evaluator
from btcore.strategies.portfolios import UCRP
from btcore.strategy import Strategy

_REACH = 3  # The rows that the first convolution spans.


@dataclass(frozen=True, kw_only=True)
class EIIESettings:
    """docs/gym.md says what each one does."""

    iterations: int = within(2_000, 1, 10**9)
    batch: int = within(128, 2, 10**6)
    window: int = within(50, _REACH, 1_000)
    maps: int = within(4, 1, 64)
    width: int = within(20, 1, 1_024)
    learning_rate: float = within(0.003, 0, math.inf)
    weight_decay: float = within(0.01, 0, 1e6)
    validation_share: float = within(0.2, 0.01, 0.9)
    validations: int = within(10, 1, 10**4)
    cash: float = within(1e6, 1e-6, 1e18)

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "EIIESettings":
        return cls(**{name: checked_setting(name, value, cls) for name, value in given.items()})


class Scorer(nn.Module):
    """`memory` has the weights last held on reaching each tick, which later batches start from."""

    memory: Tensor

    def __init__(self, columns: int, settings: EIIESettings, ticks: int, assets: int) -> None:
        super().__init__()
        self.near = nn.Conv1d(columns, settings.maps, _REACH)
        self.whole = nn.Conv1d(settings.maps, settings.width, settings.window - _REACH + 1)
        self.score = nn.Linear(settings.width + 1, 1)
        self.cash = nn.Parameter(torch.zeros(1))
        self.register_buffer("memory", torch.zeros(ticks, assets))

    def forward(self, windows: Tensor, held: Tensor, ready: Tensor) -> Tensor:
        """The assets' weights, from windows of the shape (ticks, assets, columns, window)."""
        near = self.near(windows.flatten(0, 1)).relu().flatten(1)
        features = nn.functional.linear(near, self.whole.weight.flatten(1), self.whole.bias).relu()
        scores = self.score(torch.cat([features, held.reshape(-1, 1)], 1)).reshape(held.shape)
        scores = scores.masked_fill(~ready, -math.inf)
        return torch.cat([scores, self.cash.expand(len(held), 1)], 1).softmax(1)[:, :-1]


class _Learner:
    """`networks`, `optimisers` and `carried` are what a checkpoint holds."""

    def __init__(self, panel: Panel, settings: EIIESettings, terms: Terms) -> None:
        self.panel, self.settings, self.terms, self.carried = panel, settings, terms, None
        with torch.random.fork_rng([]):
            torch.manual_seed(terms.seed)
            self.networks = Scorer(panel.prices.shape[2], settings, *panel.ready.shape)
        optimiser = torch.optim.AdamW(
            self.networks.parameters(), weight_decay=settings.weight_decay
        )
        self.optimisers = {KIND: optimiser}

    def learn(self, iteration: int) -> float:
        """One update on consecutive ticks. Returns their mean log growth before it."""
        panel, settings, optimiser = self.panel, self.settings, self.optimisers[KIND]
        rng = training_generator(self.terms.seed, iteration)
        first = int(rng.choice(panel.starts))
        ticks = slice(first, min(first + settings.batch, len(panel.ready)))
        inputs = (panel.windows(ticks) / panel.scale).clip(-LIMIT, LIMIT)
        gap, move, spread, price = (
            torch.tensor(each[ticks], dtype=torch.float32)
            for each in (panel.gap, panel.move, panel.half_spread, panel.prices[..., 0])
        )
        memory = self.networks.memory
        weights = self.networks(
            torch.tensor(inputs, dtype=torch.float32),
            memory[ticks],
            torch.tensor(panel.ready[ticks]),
        )
        drifted = weights * (1 + move) / (1 + (weights * move).sum(1, keepdim=True))
        held = torch.cat([memory[ticks][:1], drifted[:-1]])
        costs, worth = self.terms.costs[0], (weights - held) * settings.cash
        fees = fee(
            worth / (price * self.terms.multiplier[0]),
            worth,
            costs.per_unit,
            costs.bps,
            costs.per_order,
        )
        # Until an order fills, the price moves under the old weights.
        gains = (
            held * gap
            + weights * (move - gap)
            - fees / settings.cash
            - spread * (weights - held).abs()
        )
        growth = gains.sum(1).clamp(min=-0.999).log1p().mean()
        decay = (1 + math.cos(math.pi * iteration / settings.iterations)) / 2
        optimiser.param_groups[0]["lr"] = settings.learning_rate * decay
        optimiser.zero_grad()
        (-growth / panel.scale).backward()
        optimiser.step()
        memory[first + 1 : ticks.stop] = drifted.detach()[:-1]
        return float(growth.item())

    def weights(self) -> dict[str, Tensor]:
        return {name: each.detach().clone() for name, each in self.networks.named_parameters()}

    def model(self, weights: Mapping[str, Tensor]) -> Evaluator:
        return Evaluator(
            tensors={name: each.numpy() for name, each in weights.items()},
            scale=self.panel.scale,
            costs=self.terms.costs[0],
            multiplier=self.terms.multiplier[0],
            cash=self.settings.cash,
        )


def _growth(strategy: Strategy, feed: Feed, terms: Terms) -> float:
    """The mean log growth of a tick, by the ledger itself."""
    result = replay_under(strategy, feed, terms, threads=1)
    wealth = 1 + result.totals["pnl"] / (terms.cash or 1)
    return float(np.log(wealth.clip(1e-12)).sum() / result.summed["ticks"])


def train_eiie(
    feed: Feed,
    terms: Terms,
    settings: EIIESettings,
    checkpoint: Path | None,
    progress: Progress | None,
) -> EIIE:
    cut = round(feed.ticks * (1 - settings.validation_share))
    if min(cut - settings.window, feed.ticks - cut) < 2:
        raise SettingError(
            f"A feed of {feed.ticks:,} ticks is too short for window={settings.window} and "
            f"validation_share={settings.validation_share}. Give a longer one."
        )
    size = min(settings.batch, cut) * feed.assets * settings.window * (12 + 3 * settings.maps)
    if size > MAX_WORKING_SIZE:
        raise SettingError(f"A batch would hold {size:.2g} values. Lower batch, window or maps.")
    panel = Panel(part_of(feed, range(cut)), settings.window)
    later = part_of(feed, range(cut - settings.window + 1, feed.ticks))
    terms = replace(terms, warmup=settings.window - 1)
    learner: Any = _Learner(panel, settings, terms)
    origin = {"kind": KIND, "seed": terms.seed, "digest": panel.digest(), "ticks": feed.ticks}
    identity = (
        origin | asdict(settings) | asdict(terms.costs[0]) | {"multiplier": terms.multiplier[0]}
    )
    resumes = checkpoint and checkpoint.exists()
    history = (
        load_checkpoint(checkpoint, identity, learner) if checkpoint and resumes else History()
    )
    if checkpoint:
        save_checkpoint(checkpoint, identity, learner, history)
    every, seen = math.ceil(settings.iterations / settings.validations), []
    while history.done < settings.iterations:
        seen.append(learner.learn(history.done))
        history.done += 1
        if not all(each.isfinite().all() for each in learner.networks.parameters()):
            raise TrainingError(
                f"Training diverged after {history.done:,} iterations. Lower the learning_rate."
            )
        if history.done % every == 0 or history.done == settings.iterations:
            weights = learner.weights()
            reward = _growth(EIIE(learner.model(weights)), later, terms)
            if history.kept is None or reward >= history.curves[history.kept]["reward"]:
                history.kept, history.best = len(history.curves), weights
            entry = {
                "iteration": history.done,
                "growth_loss": -float(np.mean(seen)),
                "reward": reward,
            }
            history.curves.append({"stage": "policy", **entry})
            seen.clear()
            if checkpoint:
                save_checkpoint(checkpoint, identity, learner, history)
        if progress:
            progress(history.done, settings.iterations)

    kept = history.curves[history.kept or 0]
    record = {
        **origin,
        **_judged(kept["reward"], _growth(UCRP(), later, terms), feed.ticks - cut),
        "feed": dict(feed.source),
        "settings": asdict(settings),
        "kept_iteration": kept["iteration"],
        "curves": history.curves,
    }
    if record["verdict"] != "profitable":
        warnings.warn(str(record["finding"]), stacklevel=3)
    return EIIE(replace(learner.model(history.best), training=record))


def _judged(growth: float, uniform: float, ticks: int) -> dict[str, str]:
    wins = growth > max(uniform, 0.0)
    finding = (
        f"On the {ticks:,} held-out ticks, by which it was chosen, it grew by {1e4 * growth:.3g} "
        f"bps a tick after costs, and UCRP by {1e4 * uniform:.3g}."
    )
    doubt = "" if wins else " It did not beat both UCRP and holding cash."
    return {"verdict": "profitable" if wins else "unprofitable", "finding": finding + doubt}
