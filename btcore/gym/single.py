"""One environment."""

from contextlib import suppress
from functools import partial
from typing import Any, Unpack

import gymnasium
import numpy as np

from btcore.arrays import Singles
from btcore.engine.stepping import RUINED, TRUNCATED
from btcore.errors import BtcoreError, SettingError
from btcore.feeds.feed import Feed
from btcore.gym.episodes import Source
from btcore.gym.fleet import Fleet, Options

_ONLY = np.zeros(1, np.int64)


class ResetNeededError(BtcoreError, gymnasium.error.ResetNeeded):
    """`step` was called with no episode under way."""

    def __str__(self) -> str:
        return "There is no episode under way: it has ended, failed or not begun. Call reset()."


def refuse_rendering(render_mode: str | None) -> None:
    if render_mode is not None:
        # Stable-Baselines3 asks for a mode, and goes on without one after a TypeError.
        raise TypeError("There is no render_mode. Backtest the policy and write its report.")


class TradingEnv(gymnasium.Env[Singles, Any]):
    """A market or a feed as a Gymnasium environment, on the ledger that `backtest` uses.

    A step places the action's orders on the present tick and moves to the next. An episode is
    truncated at its last tick, and terminated only by ruin. `info` has the episode's `pnl` so far,
    and the `position` in each asset.

    Args:
        source: A market, the name of a preset, a market's TOML file, or a feed in memory.
        options: `observation`, `action`, `reward`, `steps`, `compiled`, and a run's settings.
    """

    def __init__(
        self, source: Source = "theta", *, render_mode: None = None, **options: Unpack[Options]
    ) -> None:
        refuse_rendering(render_mode)
        self._again = partial(type(self), source, **options)
        fleet = self.fleet = Fleet(source, 1, **options)
        self.observation_space, self.action_space = fleet.observation_space, fleet.action_space
        self._step, rows = fleet.step, fleet.rows
        self._action, self._observation = rows.actions[0], rows.observations[0]
        self._shape, self._positions = self._action.shape, rows.positions[0]
        self._numbers = {int, float, np.int64} if self._shape == (1,) else set()
        # These give and take plain Python numbers, in a fraction of the time that NumPy needs.
        self._stage, self._reward, self._pnl = rows.stages.data, rows.rewards.data, rows.pnl.data

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Singles, dict[str, Any]]:
        """On a feed, `options` may choose the `episode`, and the tick in it at which to `start`."""
        super().reset(seed=seed)
        self.fleet.renew(_ONLY, self.np_random, options)
        self.fleet.start()
        return self._observation.copy(), {"pnl": self._pnl[0], "position": self._positions.copy()}

    def step(self, action: Any) -> tuple[Singles, float, bool, bool, dict[str, Any]]:
        if self._stage[0]:
            raise ResetNeededError
        if getattr(action, "shape", None) == self._shape:
            self._action[...] = action
        elif type(action) in self._numbers:
            self._action[0] = action
        else:
            self._action[...] = flat_actions(action, self._shape, self.action_space)
        try:
            self._step()
        except Exception as error:
            raise self.fleet.failure(error) from error
        stage, info = self._stage[0], {"pnl": self._pnl[0], "position": self._positions.copy()}
        return self._observation.copy(), self._reward[0], stage == RUINED, stage == TRUNCATED, info

    def episode(self) -> Feed:
        """The whole of the present episode as a feed, to backtest or plot. It holds the future."""
        return self.fleet.episode(0)

    def __reduce__(self) -> Any:
        """Blocks hold addresses, so a copy is a new environment, which needs a reset."""
        return self._again, ()


def flat_actions(actions: Any, shape: tuple[int, ...], space: gymnasium.Space[Any]) -> Any:
    """The last axis of `shape` is one environment's action, which may be given in any shape."""
    with suppress(TypeError, ValueError):
        values = np.asarray(actions, np.float64)
        if values.shape[: len(shape) - 1] == shape[:-1]:
            return values.reshape(shape)
    raise SettingError(f"The action {actions!r:.60} does not fit the space {space}.")
