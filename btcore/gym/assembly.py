"""Joins the parts into the objects that are compiled, for the environment and for a policy."""

import copy
import inspect
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from btcore.arrays import Singles
from btcore.engine.context import Context
from btcore.errors import SettingError, StrategyError
from btcore.gym.actions import Action
from btcore.gym.observations import Observation
from btcore.gym.rewards import Reward
from btcore.settings import whole_number
from btcore.strategies.agents.lanes import bare
from btcore.strategy import Info, Strategy

MAX_PARTS = 64
_HOOKS: dict[type, tuple[str, ...]] = {
    Observation: ("setup", "observe"),
    Action: ("setup", "act"),
    Reward: ("score",),
}


def listed(setting: str, given: Any, kind: type) -> list[Any]:
    """Copies of one part or of a list of them, so that no two share their state."""
    parts = list(given) if isinstance(given, (list, tuple)) and kind is not Action else [given]
    if not 0 < len(parts) <= MAX_PARTS:
        raise SettingError(f"{setting} has {len(parts):,} parts. Give from 1 to {MAX_PARTS}.")
    for part in parts:
        if inspect.isclass(part) and issubclass(part, kind):
            raise SettingError(f"{setting}: pass an instance, {part.__name__}(), not the class.")
        if not isinstance(part, kind):
            raise SettingError(f"{setting}={part!r:.60}: give a btcore.gym.{kind.__name__}.")
        for hook in _HOOKS[kind]:
            if getattr(type(part), hook) is getattr(kind, hook):
                raise SettingError(f"{setting}: {type(part).__name__} needs a method `{hook}`.")
    return [copy.deepcopy(part) for part in parts]


class _Slice:
    def __init__(self, part: Observation, start: int, stop: int) -> None:
        self.part, self.start, self.stop = part, start, stop

    def observe(self, ctx: Context, out: Singles) -> None:
        self.part.observe(ctx, out[self.start : self.stop])


class _Both:
    """Compiled code cannot loop over unlike objects, so a list of parts becomes nested pairs."""

    def __init__(self, first: Any, second: Any) -> None:
        self.first, self.second = first, second

    def observe(self, ctx: Context, out: Singles) -> None:
        self.first.observe(ctx, out)
        self.second.observe(ctx, out)

    def score(self, ctx: Context, pnl: float) -> float:
        return float(self.first.score(ctx, pnl) + self.second.score(ctx, pnl))


def _paired(parts: Sequence[Any]) -> Any:
    half = len(parts) // 2
    return _Both(_paired(parts[:half]), _paired(parts[half:])) if half else parts[0]


@bare
def _tidy(values: Singles, limits: Singles, out: Singles) -> None:
    """Each value within its limit either way, and 0 if it is NaN."""
    for at in range(len(values)):
        value, limit = values[at], limits[at]
        value = value if value == value else np.float32(0)
        value = value if value < limit else limit
        out[at] = value if value > -limit else -limit


class Observer:
    """Keeps `values`, the observation of the latest tick."""

    def __init__(self, parts: Sequence[Observation], info: Info) -> None:
        sizes = [
            whole_number(f"What {type(part).__name__}.setup returns, its size", part.setup(info), 1)
            for part in parts
        ]
        stops = np.cumsum(sizes).tolist()
        self.parts = _paired([*map(_Slice, parts, [0, *stops], stops)])
        self.limits = np.repeat([part.limit for part in parts], sizes).astype(np.float32)
        self.raw, self.values = np.zeros_like(self.limits), np.zeros_like(self.limits)

    def update(self, ctx: Context) -> None:
        self.parts.observe(ctx, self.raw)
        _tidy(self.raw, self.limits, self.values)

    def space(self) -> spaces.Box:
        return spaces.Box(-self.limits, self.limits, dtype=np.float32)


class Actor:
    """Checks `values`, an action, and has the part place its orders."""

    def __init__(self, part: Action, info: Info) -> None:
        self.part, space = part, part.setup(info)
        self.discrete = not isinstance(space, spaces.Box)
        if isinstance(space, spaces.Box):
            low, high = space.low, space.high
        elif isinstance(space, (spaces.Discrete, spaces.MultiDiscrete)):
            low = np.asarray(space.start)
            high = low + (space.n if isinstance(space, spaces.Discrete) else space.nvec) - 1
        else:
            raise SettingError(
                f"{type(part).__name__}.setup returned {space!r:.60}. Return a Box, a Discrete or "
                "a MultiDiscrete from gymnasium.spaces."
            )
        self.ends = np.column_stack([np.ravel(low), np.ravel(high)]).astype(np.float64)
        self.values = np.zeros(len(self.ends))
        self._kept = {"space": space}  # The compiler does not look into a dictionary.

    def act(self, ctx: Context) -> None:
        values, ends = self.values, self.ends
        for at in range(len(values)):
            value = values[at]
            if math.isnan(value):
                raise StrategyError("the action is NaN. The policy's training may have diverged.")
            values[at] = min(max(value, ends[at, 0]), ends[at, 1])
            if self.discrete and (values[at] != value or value != int(value)):
                raise StrategyError("the action is not one of the action space's choices.")
        self.part.act(ctx, values)

    def space(self) -> spaces.Space[Any]:
        return copy.deepcopy(self._kept["space"])


class Environment(Strategy):
    """The strategy of an environment's blocks. `engine.stepping` says how it is called."""

    def __init__(
        self, observation: list[Observation], action: Action, reward: list[Reward]
    ) -> None:
        self.given = {"observation": observation, "action": action, "reward": reward}

    def setup(self, info: Info) -> None:
        given: Any = self.given
        self.actor = Actor(given["action"], info)
        self.observer = Observer(given["observation"], info)
        for part in given["reward"]:
            part.setup(info)
        self.rewards = _paired(given["reward"])
        self.acting, self.acted, self.reward, self.pnl = 0, False, 0.0, 0.0

    def on_tick(self, ctx: Context) -> None:
        if self.acting:
            self.acted = True
            self.actor.act(ctx)
            return
        self.observer.update(ctx)
        if self.acted:
            pnl = ctx._account.pnl  # Equity has lost the last digits of it.
            self.reward, self.pnl = self.rewards.score(ctx, pnl - self.pnl), pnl
            if not abs(self.reward) < math.inf:
                raise StrategyError("the reward is NaN or infinite.")
        if ctx._account.new_requests:
            raise StrategyError("an observation or a reward placed an order. Only an action may.")
