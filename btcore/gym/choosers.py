"""The two ways from an observation to an action: a compiled network, or a call to Python."""

import math
import secrets
from collections.abc import Callable
from typing import Any
from weakref import WeakValueDictionary

import numba
import numpy as np
from gymnasium import spaces

from btcore.arrays import Floats, Ints, Singles
from btcore.errors import StrategyError
from btcore.strategies.agents.dense import Dense, Layer


class Choices:
    """Reads what a policy gives: the action itself or, for a discrete one, a score for each choice.

    Attributes:
        counts: How many choices each entry of the action has. Empty if it is continuous.
    """

    def __init__(self, space: Any) -> None:
        self.size = math.prod(space.shape)
        self.counts: Ints = np.empty(0, np.int64)
        self.first = self.counts.copy()
        if not isinstance(space, spaces.Box):
            counts = space.n if isinstance(space, spaces.Discrete) else space.nvec
            self.counts, self.first = (
                np.array(each, np.int64).flatten() for each in (counts, space.start)
            )

    def read(self, given: Any, action: Floats) -> None:
        if len(given) == self.size:
            for at in range(self.size):
                action[at] = given[at]
            return
        if len(given) != self.counts.sum():
            raise StrategyError(
                "the policy's output does not fit the action space. It must be the action, or a "
                "score for each of a discrete action's choices."
            )
        start = 0
        for at in range(self.size):
            scores = given[start : start + self.counts[at]]
            best = scores.argmax()
            action[at] = math.nan if math.isnan(scores[best]) else self.first[at] + best
            start += self.counts[at]


class NetworkChooser:
    def __init__(self, layers: list[Layer], space: Any) -> None:
        self.network, self.choices = Dense(layers), Choices(space)

    def choose(self, observation: Singles, action: Floats, first: bool) -> None:
        inputs = self.network.inputs
        for at in range(len(inputs)):
            inputs[at] = observation[at]
        self.network.run()
        self.choices.read(self.network.outputs, action)


_CALLERS: "WeakValueDictionary[int, _Caller]" = WeakValueDictionary()


class _Caller:
    """Holds a policy where compiled code can name it by a number, here or on a cluster's worker."""

    def __init__(self, key: int, policy: Any, choices: Choices) -> None:
        self.key, self.policy, self.choices = key, policy, choices
        self.states: dict[int, Any] = {}  # A recurrent policy's, for each episode under way.

    def __call__(self, observation: Singles, action: Floats, first: bool) -> None:
        if is_baselines(self.policy):
            before = self.states.pop(episode := action.ctypes.data, None)
            given, state = self.policy.predict(
                observation.copy(), None if first else before, np.array([first]), deterministic=True
            )
            if state is not None:
                self.states[episode] = state
        else:
            given = self.policy(observation.copy())
        numbers = given.tolist() if hasattr(given, "tolist") else given
        self.choices.read(np.ravel(np.array(numbers, np.float64)), action)

    def __deepcopy__(self, memo: Any) -> "_Caller":
        return self

    def __reduce__(self) -> Any:
        return _registered, (self.key, self.policy, self.choices)


def _registered(key: int, policy: Any, choices: Choices) -> _Caller:
    return _CALLERS.setdefault(key, _Caller(key, policy, choices))


def _call(key: int, observation: Singles, action: Floats, first: bool) -> None:
    _CALLERS[key](observation, action, first)


def _leave_compiled_code(key: int, observation: Singles, action: Floats, first: bool) -> None:
    with numba.objmode():
        _call(key, observation, action, first)


_call_python: Callable[..., None] = numba.njit(_leave_compiled_code)


class PythonChooser:
    def __init__(self, policy: Any, space: Any) -> None:
        self.key = secrets.randbits(62)
        self._kept = {"caller": _registered(self.key, policy, Choices(space))}

    def choose(self, observation: Singles, action: Floats, first: bool) -> None:
        _call_python(self.key, observation, action, first)

    def try_on(self, observation: Singles) -> Floats:
        """The action for one observation, with nothing compiled."""
        caller = self._kept["caller"]
        caller(observation, action := np.zeros(caller.choices.size), True)
        return action


def is_baselines(policy: Any) -> bool:
    """Whether it is one of Stable-Baselines3's models or policies."""
    return hasattr(policy, "predict") and hasattr(policy, "observation_space")
