"""Many environments that step in one compiled call."""

from functools import partial
from typing import Any, Unpack

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from btcore.arrays import Singles
from btcore.engine.stepping import RUINED, TRUNCATED
from btcore.errors import SettingError
from btcore.feeds.feed import Feed
from btcore.gym.episodes import Source
from btcore.gym.fleet import Fleet, Options
from btcore.gym.single import ResetNeededError, flat_actions, refuse_rendering
from btcore.settings import whole_number

MAX_ENVIRONMENTS = 32_768


class VectorTradingEnv(VectorEnv[Singles, Any, Any]):
    """`num_envs` of `TradingEnv`, each with episodes of its own.

    Args:
        autoreset_mode: When an episode that has ended is replaced, as Gymnasium defines it.
    """

    metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP}  # noqa: RUF012 (as in VectorEnv)

    def __init__(
        self,
        source: Source = "theta",
        num_envs: int = 1,
        *,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: None = None,
        **options: Unpack[Options],
    ) -> None:
        refuse_rendering(render_mode)
        self.num_envs = whole_number("num_envs", num_envs, least=1)
        if self.num_envs > MAX_ENVIRONMENTS:
            raise SettingError(f"num_envs={num_envs:,}: the limit is {MAX_ENVIRONMENTS:,}.")
        try:
            self._mode = AutoresetMode(autoreset_mode)
        except ValueError:
            choices = ", ".join(repr(mode.value) for mode in AutoresetMode)
            raise SettingError(f"autoreset_mode={autoreset_mode!r}: give {choices}.") from None
        self.metadata = {"autoreset_mode": self._mode}
        self._again = partial(type(self), source, num_envs, autoreset_mode=self._mode, **options)
        fleet = self.fleet = Fleet(source, self.num_envs, **options)
        self.single_observation_space = fleet.observation_space
        self.single_action_space = fleet.action_space
        self.observation_space = batch_space(fleet.observation_space, self.num_envs)
        self.action_space = batch_space(fleet.action_space, self.num_envs)
        self._rows, self._all = fleet.rows, np.ones(self.num_envs, np.bool_)
        self._ended, self._usable = 0, False

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Singles, dict[str, Any]]:
        """`options` are those of `TradingEnv.reset`, and `reset_mask` to reset only some."""
        if seed is not None:
            super().reset(seed=whole_number("seed", seed))
        options = dict(options or {})
        mask = np.asarray(options.pop("reset_mask", self._all))
        if mask.shape != self._all.shape or mask.dtype != np.bool_ or not mask.any():
            raise SettingError("reset_mask: give a bool for each environment, one or more True.")
        if not (self._usable or mask.all()):
            raise ResetNeededError
        self.fleet.renew(np.flatnonzero(mask), self.np_random, options)
        self._start()
        return self._rows.observations.copy(), self._info(self._all)

    def step(self, actions: Any) -> tuple[Singles, Any, Any, Any, dict[str, Any]]:
        fleet, rows = self.fleet, self._rows
        if not self._usable or (self._ended and self._mode == AutoresetMode.DISABLED):
            raise ResetNeededError
        shape = rows.actions.shape
        fits = getattr(actions, "shape", None) == shape
        rows.actions[...] = actions if fits else flat_actions(actions, shape, self.action_space)
        if self._ended:
            fleet.renew(np.flatnonzero(rows.stages), self.np_random)
        try:
            self._ended = fleet.step()
        except Exception as error:
            self._usable = False
            raise fleet.failure(error) from error
        outcome = rows.rewards.copy(), rows.stages == RUINED, rows.stages == TRUNCATED
        final = self._replace() if self._ended and self._mode == AutoresetMode.SAME_STEP else {}
        return rows.observations.copy(), *outcome, self._info(self._all) | final

    def _start(self) -> None:
        self._usable = False
        self._ended, self._usable = self.fleet.start(), True

    def _replace(self) -> dict[str, Any]:
        """Start new episodes at once, and return the entries of `info` that tell of the old."""
        ended, last = self._rows.stages != 0, np.full(self.num_envs, None, object)
        for row in (which := np.flatnonzero(ended)):
            last[row] = self._rows.observations[row].copy()
        final = {"final_obs": last, "final_info": self._info(ended)}
        self.fleet.renew(which, self.np_random)
        self._start()
        return final | {f"_{name}": ended.copy() for name in final}

    def _info(self, mask: Any) -> dict[str, Any]:
        pnl, positions = self._rows.pnl.copy(), self._rows.positions.copy()
        return {"pnl": pnl, "_pnl": mask.copy(), "position": positions, "_position": mask.copy()}

    def episode(self, index: int) -> Feed:
        """`TradingEnv.episode`, for one of the environments."""
        return self.fleet.episode(index)

    def __reduce__(self) -> Any:
        return self._again, ()
