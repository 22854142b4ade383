"""The agents' networks in torch. `agents.forward` computes the same values without it."""

import copy
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from btcore.learn.recurrent.batches import Batch
from btcore.learn.recurrent.recurrence import run_gru
from btcore.learn.settings import Settings
from btcore.strategies.agents.model import AgentKind


def _stack(inputs: int, layers: int, width: int, outputs: int) -> nn.Sequential:
    modules: list[nn.Module] = []
    for before, after in pairwise([inputs, *[width] * layers, outputs]):
        modules += [nn.Linear(before, after), nn.SiLU()]
    return nn.Sequential(*modules[:-1])


class Networks(nn.Module):
    """A GRU with its head, and for the DDPG agents an actor, a critic and the critic's slow copy.

    A state is the scaled price followed by the summary, along the last axis. Positions and actions
    run from -1 at the lower bound to 1 at the upper.
    """

    def __init__(self, kind: AgentKind, settings: Settings, levels: int) -> None:
        super().__init__()
        self.kind, self.settings = kind, settings
        self.gru = nn.GRU(3 if settings.moves else 1, settings.gru_size, settings.gru_layers)
        outputs = levels if kind == "prob-ddpg" else 1
        self.head = _stack(settings.gru_size, settings.head_layers, settings.head_size, outputs)
        if kind != "band":
            state = 1 + (settings.gru_size if kind == "hid-ddpg" else outputs)
            self.actor = _stack(state + 1, settings.layers, settings.width, 1)
            inputs, outputs = (state, 2) if settings.critic == "structured" else (state + 2, 1)
            self.critic = _stack(inputs, settings.layers, settings.width, outputs)
            self.target = copy.deepcopy(self.critic).requires_grad_(False)

    def read(
        self, features: Tensor, carried: Tensor | None, ticks: int | None = None
    ) -> tuple[Tensor, Tensor | None]:
        """The GRU's output on a batch's first `ticks` ticks, and the state to carry on from."""
        if self.settings.window:
            windows = features[:, :ticks]
            last = run_gru(self.gru, windows.flatten(1, 2), None)[1][-1]
            return torch.unflatten(last, 0, windows.shape[1:3]), None
        hidden, carried = run_gru(self.gru, features, carried)
        return hidden, carried.detach()

    def predict(self, hidden: Tensor) -> Tensor:
        """The head's output, with the activation that the study gives a forecast of the price."""
        output: Tensor = self.head(hidden)
        if self.settings.forecast == "move" or self.kind in ("prob-ddpg", "band"):
            return output
        return (functional.leaky_relu if self.kind == "hid-ddpg" else functional.silu)(output)

    def summarise(self, hidden: Tensor) -> Tensor:
        if self.kind == "hid-ddpg":
            return hidden
        output = self.predict(hidden)
        return output.softmax(-1) if self.kind == "prob-ddpg" else output

    def prediction_loss(self, hidden: Tensor, batch: Batch) -> Tensor:
        """How badly the head predicts the regime, or else the next price."""
        steps = self.settings.unroll
        output = self.predict(hidden[:steps])
        if self.kind == "prob-ddpg":
            return functional.cross_entropy(output.flatten(0, 1), batch.labels.flatten())
        wanted = batch.gains if self.settings.forecast == "move" else batch.prices[-steps:]
        return functional.mse_loss(output.squeeze(-1), wanted)

    def drive(self, state: Tensor, position: Tensor) -> Tensor:
        """The actor's output before tanh."""
        state = state.expand(*position.shape, -1)
        inputs = torch.cat([state[..., :1], self._scaled(position), state[..., 1:]], -1)
        output: Tensor = self.actor(inputs)
        return output.squeeze(-1)

    def value(
        self, critic: nn.Module, state: Tensor, position: Tensor, action: Tensor, cost: Tensor
    ) -> Tensor:
        """What the critic or its copy expects from an action, in the shape of `action`."""
        if self.settings.critic == "structured":
            output: Tensor = critic(state)
            return action * output[..., 0] + output[..., 1] - cost * (action - position).abs()
        state, position = state.expand(*action.shape, -1), position.expand_as(action)
        value: Tensor = critic(torch.cat([state, self._scaled(position), action[..., None]], -1))
        return value.squeeze(-1)

    def _scaled(self, position: Tensor) -> Tensor:
        return (position if self.settings.scaling == "standard" else (position + 1) / 2)[..., None]
