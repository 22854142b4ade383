"""One iteration of learning: for the GRU, for the band, and for DDPG's critic and actor."""

from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from btcore.feeds.market import training_generator
from btcore.learn.learner import Learner, Losses
from btcore.learn.recurrent.batches import Batch, Problem
from btcore.learn.recurrent.networks import Networks
from btcore.learn.recurrent.sources import EXPLORATION, WEIGHTS


def bellman_target(
    reward: Tensor, next_value: Tensor, gamma: float, ruined: Tensor | None = None
) -> Tensor:
    """The end of a path only truncates it, so its next value counts. After ruin there is none."""
    if reward.shape != next_value.shape:
        raise ValueError(f"Rewards {reward.shape} would broadcast with values {next_value.shape}.")
    return reward + gamma * (next_value if ruined is None else next_value * ~ruined)


class Updates(Learner[Networks]):
    """`carried` is the GRU's state on the paths being read."""

    def __init__(self, problem: Problem, levels: int) -> None:
        kind, settings = problem.kind, problem.settings
        seed = int(training_generator(problem.seed, WEIGHTS).integers(2**63))
        super().__init__(partial(Networks, kind, settings, levels), seed, settings.device)
        self.problem, self.settings, networks = problem, settings, self.networks
        rate, decay = settings.learning_rate, settings.weight_decay
        encoder_rate = rate if kind == "band" else settings.encoder_learning_rate
        self.optimise("encoder", [networks.gru, networks.head], encoder_rate, decay)
        if kind != "band":
            self.optimise("critic", [networks.critic], rate, decay)
            self.optimise("actor", [networks.actor], rate, decay)
            self.copies = [
                *zip(networks.target.parameters(), networks.critic.parameters(), strict=True)
            ]

    def learn_encoder(self, batch: Batch) -> Losses:
        hidden = self._read(batch, self.settings.unroll)
        return self.descend("encoder", self.networks.prediction_loss(hidden, batch))

    def learn_band(self, batch: Batch, iteration: int) -> Losses:
        """Regress h on this step's gain plus the next h, clipped to the cost of trading there."""
        steps = self.settings.unroll
        edge = self.networks.summarise(self._read(batch)).squeeze(-1)
        cost = batch.costs[-steps:]
        later = edge.detach()[-steps:].clamp(-cost, cost)
        target = bellman_target(batch.gains, later, self.settings.gamma)
        return self.descend("encoder", functional.mse_loss(edge[:steps], target))

    def learn_ddpg(self, batch: Batch, iteration: int) -> Losses:
        settings, steps = self.settings, self.settings.unroll
        losses: Losses = {}
        hidden = None
        if self.problem.kind == "hid-ddpg":
            hidden = self._read(batch, steps)
            losses = self.descend("encoder", self.networks.prediction_loss(hidden, batch))
        with torch.no_grad():
            if hidden is None or settings.window:
                hidden = self._read(batch)
            states = torch.cat([batch.prices[..., None], self.networks.summarise(hidden)], -1)
        rng = training_generator(self.problem.seed, EXPLORATION, iteration)
        now, later = slice(None, steps), slice(-steps, None)
        columns = states[now], states[later], batch.costs[now], batch.costs[later], batch.gains
        pieces = (column.flatten(0, 1).tensor_split(settings.minibatches) for column in columns)
        for minibatch in zip(*pieces, strict=True):
            losses |= self._update(rng, iteration, *minibatch)
        return losses

    def _update(
        self,
        rng: np.random.Generator,
        iteration: int,
        state: Tensor,
        next_state: Tensor,
        cost: Tensor,
        next_cost: Tensor,
        gain: Tensor,
    ) -> Losses:
        """DDPG's update. Trades move no price, so any position and action fit any step."""
        networks, settings, problem = self.networks, self.settings, self.problem
        if settings.scaling == "range":  # The study's rewards are in currency.
            unit = problem.scaler.step * problem.terms.swing * problem.terms.multiplier / 2
            gain, cost, next_cost = unit * gain, unit * cost, unit * next_cost
        position = problem.tensor(rng.uniform(-1, 1, len(state)))
        with torch.no_grad():
            action = self._explore(rng, iteration, state, position)
            reward = action * gain - cost * (action - position).abs()
            next_action = networks.drive(next_state, action).tanh()
            next_value = networks.value(networks.target, next_state, action, next_action, next_cost)
            target = bellman_target(reward, next_value, settings.gamma)
            if settings.critic == "structured":
                target -= target.mean()

        for _ in range(settings.critic_steps):
            value = networks.value(networks.critic, state, position, action, cost)
            losses = self.descend("critic", functional.mse_loss(value, target))

        for _ in range(settings.actor_steps):
            drive = networks.drive(state, position)
            value = networks.value(networks.critic, state, position, drive.tanh(), cost)
            penalty = settings.saturation_penalty * drive.square()
            losses |= self.descend("actor", (penalty - value).mean())

        with torch.no_grad():
            for slow, quick in self.copies:
                slow.lerp_(quick, settings.target_step)
        return losses

    def _explore(
        self, rng: np.random.Generator, iteration: int, state: Tensor, position: Tensor
    ) -> Tensor:
        if self.settings.exploration == "uniform":
            # In opposite pairs, so that all which does not depend on the action cancels.
            action = self.problem.tensor(rng.uniform(-1, 1, len(state)))
            return torch.stack([action, -action])
        scale = max(100 / (100 + iteration), self.settings.noise_floor)
        noise = self.problem.tensor(rng.normal(0, scale, len(state)))
        return (self.networks.drive(state, position).tanh() + noise).clamp(-1, 1)

    def _read(self, batch: Batch, ticks: int | None = None) -> Tensor:
        carried = None if batch.restarts else self.carried
        hidden, self.carried = self.networks.read(batch.features, carried, ticks)
        return hidden
