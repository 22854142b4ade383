"""A trained policy as a strategy, which observes and acts with its environment's own parts."""

import copy
import hashlib
import math
import sys
from typing import Any

import gymnasium
import numpy as np

from btcore.engine.context import Context
from btcore.engine.costs import Costs
from btcore.errors import SettingError, StrategyError
from btcore.gym.assembly import Actor, Observer
from btcore.gym.choosers import NetworkChooser, PythonChooser, is_baselines
from btcore.gym.fleet import Fleet
from btcore.strategies.agents.dense import Layer
from btcore.strategy import Info, Strategy, TrainedFor

_TRIALS = 64
# Wrappers that leave observations and actions as they are. Any other might not.
_HARMLESS = {
    *("PassiveEnvChecker", "OrderEnforcing", "TimeLimit", "Autoreset", "RecordEpisodeStatistics"),
    *("TransformReward", "NormalizeReward", "ClipReward", "DictInfoToList"),
    *("Monitor", "VecMonitor", "VecCheckNan", "VecNormalize", "DummyVecEnv", "SyncVectorEnv"),
}


class Policy(Strategy):
    """A policy as a strategy. The settings of its environment are the defaults of its runs.

    Args:
        policy: A Stable-Baselines3 model, a torch module, or a function of one observation. It
            gives the action or, for a discrete one, may give a score for each choice.
        env: The environment that it was trained in, or one with the same parts and settings.
        name: Its name in summaries and reports.

    Attributes:
        converted: Whether it is a plain feed-forward network, which runs as compiled code. Anything
            else is called in Python on each tick.
    """

    def __init__(self, policy: Any, env: Any, *, name: str | None = None) -> None:
        super().__init__()
        fleet, normaliser = _opened(env)
        if not (is_baselines(policy) or callable(policy)):
            raise SettingError(
                f"A {type(policy).__name__} is not a policy. Give a Stable-Baselines3 model, a "
                "torch module or a function."
            )
        self.name = name or getattr(policy, "__name__", type(policy).__name__)
        if is_baselines(policy):
            _refuse_other_spaces(policy, fleet)
            normaliser = normaliser or _normaliser_of(policy)
        self.scaling = _scaling(normaliser, len(fleet.observation_space.low))
        self.chooser = _chooser(policy, fleet)
        self.converted = isinstance(self.chooser, NetworkChooser)
        self._kept: dict[str, Any] = {
            "parts": copy.deepcopy((fleet.given_observation, fleet.given_action)),
            "spaces": (fleet.observation_space, fleet.action_space),
            "settings": dict(fleet.settings),
            "names": fleet.names,
        }

    def setup(self, info: Info) -> None:
        names = self._kept["names"]
        if len(names) != info.assets or (names != info.names and set(names) == set(info.names)):
            raise StrategyError(
                f"{self.label} was trained on the assets {names!s:.100}, and the feed has "
                f"{info.names!s:.100}. Give it as many, in the same order."
            )
        observation, action = self._kept["parts"]
        self.actor, self.observer = Actor(action, info), Observer(observation, info)
        if (self.observer.space(), self.actor.space()) != self._kept["spaces"]:
            raise StrategyError(
                f"Under these settings {self.label}'s observation or action has another size than "
                "in training. Give cash if its environment had cash, and otherwise leave it out."
            )
        self.seen, self.started = np.zeros_like(self.observer.values), False

    def on_tick(self, ctx: Context) -> None:
        self.observer.update(ctx)
        if ctx.warming_up:
            return
        values, scaling, seen = self.observer.values, self.scaling, self.seen
        for at in range(len(values)):
            scaled = (values[at] - scaling[at, 0]) / scaling[at, 1]
            seen[at] = min(max(scaled, -scaling[at, 2]), scaling[at, 2])
        self.chooser.choose(seen, self.actor.values, not self.started)
        self.started = True
        self.actor.act(ctx)

    @property
    def label(self) -> str:
        return str(self.name)

    @property
    def trained_for(self) -> TrainedFor:
        others = dict(self._kept["settings"])
        costs, bounds = others.pop("costs", Costs()), others.pop("bounds", (-math.inf, math.inf))
        return TrainedFor(costs, bounds, others.pop("multiplier", 1.0), others)

    def describe(self) -> dict[str, Any]:
        observation, action = self._kept["parts"]
        described = {
            "policy": self.label,
            "observation": [type(part).__name__ for part in observation],
            "action": type(action).__name__,
        }
        if isinstance(self.chooser, NetworkChooser):
            described["sha256"] = hashlib.sha256(self.chooser.network.weights.data).hexdigest()
        return described

    def __repr__(self) -> str:
        return f"<Policy {self.label}, {'compiled' if self.converted else 'called in Python'}>"


def _opened(env: Any) -> tuple[Fleet, Any]:
    """What lies under any wrappers, and Stable-Baselines3's VecNormalize if that is among them."""
    normaliser = None
    while "fleet" not in (own := getattr(env, "__dict__", {})):
        inner = own.get("env") or own.get("venv") or own.get("envs", [None])[0]
        if inner is None:
            raise SettingError(f"env is a {type(env).__name__}. Give the policy's TradingEnv.")
        if not (type(env).__name__ in _HARMLESS or isinstance(env, gymnasium.RewardWrapper)):
            raise SettingError(
                f"The wrapper {type(env).__name__} may change observations or actions, which a "
                "replay would not repeat. Do that in a part. If it does not, pass env.unwrapped."
            )
        normaliser, env = env if type(env).__name__ == "VecNormalize" else normaliser, inner
    return own["fleet"], normaliser


def _refuse_other_spaces(model: Any, fleet: Fleet) -> None:
    shapes = model.observation_space.shape, fleet.observation_space.shape
    if shapes[0] != shapes[1] or model.action_space != fleet.action_space:
        raise SettingError(
            f"The model takes observations of shape {shapes[0]} and acts in {model.action_space}, "
            f"but the environment has {shapes[1]} and {fleet.action_space}. Give its own."
        )


def _normaliser_of(model: Any) -> Any:
    normaliser = getattr(model, "get_vec_normalize_env", lambda: None)()
    # PPO and A2C keep a raw observation only under VecNormalize. The others always keep one.
    kept = hasattr(model, "rollout_buffer") and getattr(model, "_last_original_obs", None)
    if normaliser is None and isinstance(kept, np.ndarray):
        raise SettingError(
            "The model was trained under VecNormalize, whose statistics its file does not hold. "
            "Give env=VecNormalize.load(...)."
        )
    return normaliser


def _scaling(normaliser: Any, size: int) -> Any:
    """For each entry, what is taken from it, what it is divided by, and its limit."""
    if normaliser is None or not normaliser.norm_obs:
        return np.tile([0.0, 1.0, math.inf], (size, 1))
    stats = normaliser.obs_rms
    deviation = np.sqrt(stats.var + normaliser.epsilon)
    return np.column_stack([stats.mean, deviation, np.full(size, normaliser.clip_obs)])


def _chooser(policy: Any, fleet: Fleet) -> NetworkChooser | PythonChooser:
    layers: list[Layer] | None = None
    module = getattr(policy, "policy", policy) if is_baselines(policy) else policy
    if (torch := sys.modules.get("torch")) and isinstance(module, torch.nn.Module):
        from btcore.learn.policies import as_function, plain_layers

        layers = plain_layers(module, is_baselines(policy))
        policy = policy if is_baselines(policy) else as_function(policy)
    original = PythonChooser(policy, fleet.action_space)
    if layers is None:
        return original
    size = len(fleet.observation_space.low)
    if (takes := layers[0].matrix.shape[1]) != size:
        raise SettingError(f"The network takes {takes} inputs, and an observation has {size}.")
    network = NetworkChooser(layers, fleet.action_space)
    return network if _agree(network, original, size, fleet.action_space) else original


def _agree(network: NetworkChooser, original: PythonChooser, size: int, space: Any) -> bool:
    """A hook, or a subclass's own prediction, can do what no reading of the layers shows."""
    low, high = (np.ravel(getattr(space, *end)) for end in (("low", -np.inf), ("high", np.inf)))
    action = np.zeros(network.choices.size)
    for observation in np.random.default_rng(0).normal(size=(_TRIALS, size)).astype(np.float32):
        network.choose(observation, action, True)
        ours, theirs = (each.clip(low, high) for each in (action, original.try_on(observation)))
        if not np.allclose(ours, theirs, rtol=1e-3, atol=1e-4):
            return False
    return True
