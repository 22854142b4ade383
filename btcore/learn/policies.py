"""Reads policies that were trained elsewhere: torch modules, and Stable-Baselines3's."""

import copy
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import fx, nn

from btcore.strategies.agents.dense import LEAK, Activation, Layer

_MODULES: dict[Any, Activation] = {
    **dict.fromkeys((nn.Identity, nn.Flatten, nn.Dropout), "none"),
    nn.ReLU: "relu",
    nn.LeakyReLU: "leaky_relu",
    nn.Tanh: "tanh",
    nn.Sigmoid: "sigmoid",
    nn.SiLU: "silu",
}
_FUNCTIONS = "relu", "tanh", "sigmoid", "silu"


class _NotPlainError(Exception):
    pass


def as_function(module: nn.Module) -> Callable[[Any], Any]:
    """A copy of the module as it is now, to call with one observation, on the CPU."""
    frozen = copy.deepcopy(module).to("cpu", torch.float32).eval()

    def call(observation: Any) -> Any:
        with torch.no_grad():
            return frozen(torch.tensor(observation)[None])

    return call


def plain_layers(network: Any, baselines: bool) -> list[Layer] | None:
    """The layers from an observation to an action or to its choices' scores, if that is all."""
    try:
        layers = _merged(
            _steps(nn.Sequential(*_baselines_parts(network)) if baselines else network)
        )
    except _NotPlainError:
        return None
    if baselines and network.squash_output:
        low, high = network.action_space.low.ravel(), network.action_space.high.ravel()
        layers.append(Layer(np.diag(high - low) / 2, (low + high) / 2))
    return layers


def _baselines_parts(network: Any) -> list[nn.Module]:
    """The modules that Stable-Baselines3's deterministic prediction goes through."""
    if hasattr(network, "q_net"):  # DQN
        parts = [network.q_net.features_extractor, network.q_net.q_net]
    elif hasattr(actor := getattr(network, "actor", None), "latent_pi"):  # SAC
        parts = [actor.features_extractor, actor.latent_pi, actor.mu, nn.Tanh()]  # type: ignore[union-attr]
    elif hasattr(actor, "mu"):  # TD3 and DDPG
        parts = [actor.features_extractor, actor.mu]  # type: ignore[union-attr]
    elif hasattr(network, "mlp_extractor") and not hasattr(network, "lstm_actor"):  # PPO and A2C
        parts = [
            network.pi_features_extractor,
            network.mlp_extractor.policy_net,
            network.action_net,
        ]
        parts += [nn.Tanh()] * network.squash_output
    else:
        raise _NotPlainError
    return parts


def _steps(module: nn.Module) -> Iterator[Layer | Activation]:
    whole = nn.Sequential(module)  # Tracing would open a bare Linear, and keeps an inner one whole.
    try:
        before, *nodes = fx.Tracer().trace(whole).nodes
    except Exception as error:  # A forward pass that branches on its values can raise anything.
        raise _NotPlainError from error
    for node in nodes:
        if node.args != (before,):
            raise _NotPlainError
        before = node
        if node.op == "call_module":
            yield _step_of(whole.get_submodule(str(node.target)))
        elif (name := getattr(node.target, "__name__", node.target)) in _FUNCTIONS:
            yield name
        elif node.op != "output":
            raise _NotPlainError


def _step_of(module: nn.Module) -> Layer | Activation:
    if type(module) is nn.Linear:
        bias = torch.zeros(module.out_features) if module.bias is None else module.bias
        arrays = [each.detach().float().cpu().numpy() for each in (module.weight, bias)]
        return Layer(arrays[0], arrays[1])
    if type(module) not in _MODULES or getattr(module, "negative_slope", LEAK) != LEAK:
        raise _NotPlainError
    return _MODULES[type(module)]


def _merged(steps: Iterator[Layer | Activation]) -> list[Layer]:
    layers: list[Layer] = []
    for step in steps:
        if isinstance(step, Layer):
            layers.append(step)
        elif step != "none":
            if not layers or layers[-1].activation != "none":
                raise _NotPlainError
            layers[-1] = layers[-1]._replace(activation=step)
    if not layers:
        raise _NotPlainError
    return layers
