"""Any number of environments, which one call takes a step further."""

from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np

from btcore.arrays import Ints
from btcore.engine import stepping
from btcore.engine.block import column_names
from btcore.engine.context import MissingColumnError
from btcore.engine.failures import strategy_failure
from btcore.errors import SettingError, StrategyError, suggest
from btcore.feeds.feed import Feed
from btcore.gym.actions import Action, Target
from btcore.gym.assembly import Environment, listed
from btcore.gym.episodes import Source, open_episodes
from btcore.gym.observations import Account, Observation, Prices
from btcore.gym.readings import Indicator
from btcore.gym.rewards import PnL, Reward
from btcore.gym.steppers import CompiledStepper, PythonStepper, Rows
from btcore.indicators import Rolling
from btcore.replay import refuse_settings_that_need_a_clock
from btcore.settings import Settings, checked_terms, whole_number
from btcore.strategy import Info, prepared


class Options(Settings, total=False):
    """The terms of `bt.Settings`, other than `seed` and `keep`, and these.

    Attributes:
        observation: A part or a list of them. By default `Prices(10)`, the z-score over 100 ticks,
            and `Account()`.
        action: By default `Target()`.
        reward: A part or a list of them, which are added up. By default `PnL()`.
        steps: The length of an episode. By default 2,000 on a market, and a feed's own episodes.
        compiled: False runs the parts as plain Python, for breakpoints and any library.
    """

    observation: Observation | Sequence[Observation] | None
    action: Action | None
    reward: Reward | Sequence[Reward] | None
    steps: int | None
    compiled: bool


_OPTIONS = Options.__annotations__.keys() - {"seed", "keep"}


class Fleet:
    """Write `rows.actions`, call `step()`, and read the rest of `rows`."""

    def __init__(self, source: Source, count: int, **options: Unpack[Options]) -> None:
        given: Any = {name: value for name, value in options.items() if value is not None}
        for name in given.keys() - _OPTIONS:
            advice = "Give it to reset." if name == "seed" else suggest(name, sorted(_OPTIONS))
            raise SettingError(f"An environment has no setting {name!r}. {advice}")
        usual = [Prices(), Indicator(Rolling(100)), Account()]
        self.given_observation = listed("observation", given.pop("observation", usual), Observation)
        (self.given_action,) = listed("action", given.pop("action", Target()), Action)
        reward = listed("reward", given.pop("reward", PnL()), Reward)
        stepper = CompiledStepper if given.pop("compiled", True) else PythonStepper
        warmup = whole_number("warmup", given.get("warmup", 0))
        self._episodes = open_episodes(source, count, given.pop("steps", None), warmup)
        feed = self._episodes.feed
        if self.given_action.default_bounds is not None:
            given.setdefault("bounds", self.given_action.default_bounds)
        self.settings: Settings = given
        self.names, terms = feed.names, checked_terms(feed.names, **given, keep="totals")
        if feed.time is None:
            refuse_settings_that_need_a_clock(terms)

        strategy: Any = prepared(
            Environment(self.given_observation, self.given_action, reward),
            Info.of(feed.names, terms),
        )
        self.observation_space = strategy.observer.space()
        self.action_space = strategy.actor.space()
        self.rows = Rows(count, strategy, feed.assets)
        self._stepper = stepper(strategy, terms, feed, self.rows)
        self.step = self._stepper.step

    def renew(self, which: Ints, rng: np.random.Generator, options: Any = None) -> None:
        """Choose new episodes for some environments, which start them at the next call."""
        self.rows.edges[which] = self._episodes.draw(which, rng, options or {})
        self._stepper.number_episodes(which, rng.integers(2**62, size=len(which)))
        self.rows.stages[which] = stepping.DUE

    def start(self) -> int:
        """Start the new episodes, step no other, and return how many environments have ended."""
        try:
            return self._stepper.start()
        except Exception as error:
            raise self.failure(error) from error

    def episode(self, row: int) -> Feed:
        if not self.rows.edges[row, 1]:
            raise SettingError("There is no episode yet. Call reset() first.")
        return self._episodes.as_feed(range(*self.rows.edges[row].tolist()))

    def failure(self, error: Exception) -> StrategyError:
        """The error of a step, after which every environment needs a reset."""
        row, tick, player = self._stepper.place()
        self.rows.stages[:] = stepping.TRUNCATED
        if isinstance(error, MissingColumnError):
            names = column_names(player.levels, player.labels)
            error.name_column(self._episodes.feed.series, names)
        which = f"Environment {row}" if len(self.rows.stages) > 1 else "The environment"
        return strategy_failure(error, f"{which} failed at tick {tick} of its episode")
