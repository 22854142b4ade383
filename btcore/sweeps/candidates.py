"""From a point to the strategy and the terms that it stands for."""

import copy
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, replace
from functools import partial
from typing import Any

from btcore.engine.costs import Costs, Slippage
from btcore.engine.terms import Terms
from btcore.errors import SettingError, StrategyError, suggest
from btcore.feeds.feed import Feed
from btcore.replay import terms_for
from btcore.settings import Settings
from btcore.strategy import Strategy
from btcore.sweeps.space import Axis, values_at

Maker = Strategy | Callable[..., Strategy]
_RATES = {"costs": Costs, "maker_costs": Costs, "slippage": Slippage}
_SETTINGS = (
    *(name for name in Settings.__annotations__ if name != "keep"),
    *(f"{name}.{rate.name}" for name, kind in _RATES.items() for rate in fields(kind)),
)
_MOST_TERMS = 256


class Candidates:
    """An axis names a parameter of the strategy, or else a setting: "run.seed" is always one.

    Attributes:
        swept_settings: The setting behind each axis that is not a parameter.
    """

    def __init__(self, maker: Maker, axes: Sequence[Axis], settings: Mapping[str, Any]) -> None:
        if isinstance(maker, Strategy):
            known, open_ended = _parameters_of(maker), False
            self._make: Callable[..., Any] = partial(_varied, copy.deepcopy(maker))
        elif callable(maker):
            (known, open_ended), self._make = _arguments_of(maker), maker
        else:
            raise StrategyError(
                f"A {type(maker).__name__} cannot be swept. Give a subclass of btcore.Strategy, an "
                "instance of one, or a function that makes one."
            )
        self.axes, self.settings = axes, settings
        self.from_function = not isinstance(maker, (Strategy, type))
        self.swept_settings = {
            name: setting
            for name, _ in axes
            if name not in known and (setting := name.removeprefix("run.")) in _SETTINGS
        }
        for name, _ in axes:
            if not (name in known or name in self.swept_settings or open_ended):
                advice = suggest(name, [*known, *_SETTINGS])
                raise SettingError(f"{name!r} is neither a parameter nor a setting. {advice}")
            if settings.get(self.swept_settings.get(name, "")) is not None:
                raise SettingError(f"{name} is both swept and fixed. Give it in one place.")
        self._places = [at for at, axis in enumerate(axes) if axis.name in self.swept_settings]
        self._terms: dict[Any, Terms] = {}

    def keeping(self, keep: str) -> "Candidates":
        same = copy.copy(self)
        same.settings, same._terms = {**self.settings, "keep": keep}, {}
        return same

    def at(self, point: Sequence[float], feed: Feed) -> tuple[Strategy, Terms]:
        values = values_at(self.axes, point)
        swept = {setting: values.pop(name) for name, setting in self.swept_settings.items()}
        strategy = self._make(**values)
        if not isinstance(strategy, Strategy):
            raise StrategyError(f"The function gave a {type(strategy).__name__}, not a strategy.")
        key = repr(strategy.trained_for), *(point[at] for at in self._places)
        if (terms := self._terms.get(key)) is None:
            if len(self._terms) > _MOST_TERMS:
                self._terms.clear()
            terms = self._terms[key] = self._checked(strategy, feed, swept)
        return strategy, terms

    def _checked(self, strategy: Strategy, feed: Feed, swept: Mapping[str, Any]) -> Terms:
        settings: Any = {**self.settings, **{k: v for k, v in swept.items() if "." not in k}}
        for name in sorted(swept):  # Costs come before the makers', which default to them.
            setting, _, rate = name.partition(".")
            if rate:
                by_asset = getattr(terms_for(strategy, feed, **settings), setting)
                settings[setting] = [replace(each, **{rate: swept[name]}) for each in by_asset]
        return terms_for(strategy, feed, **settings)


def _parameters_of(strategy: Strategy) -> list[str]:
    """Those of a strategy that it holds are named as in "strategy.window"."""
    held = [
        f"{name}.{inner}"
        for name, value in strategy.parameters.items()
        if isinstance(value, Strategy)
        for inner in _parameters_of(value)
    ]
    return [*strategy._parameter_types, *held]


def _arguments_of(maker: Any) -> tuple[list[str], bool]:
    """The names that a class or function takes, and whether it takes any other too."""
    arguments = inspect.signature(maker).parameters.values()
    named = [a.name for a in arguments if a.kind in (a.POSITIONAL_OR_KEYWORD, a.KEYWORD_ONLY)]
    if inspect.isclass(maker) and issubclass(maker, Strategy):
        return [*named, *maker._parameter_types], False
    return named, any(each.kind == each.VAR_KEYWORD for each in arguments)


def _varied(strategy: Strategy, /, **values: Any) -> Strategy:
    own = {name: value for name, value in values.items() if "." not in name}
    for holder in {name.partition(".")[0] for name in values if "." in name}:
        prefix = f"{holder}."
        inner = {k.removeprefix(prefix): v for k, v in values.items() if k.startswith(prefix)}
        own[holder] = _varied(own.get(holder) or getattr(strategy, holder), **inner)
    cls = type(strategy)
    if own and cls.__init__ is not Strategy.__init__:
        if unknown := set(_arguments_of(cls)[0]) - set(strategy._parameter_types):
            raise StrategyError(
                f"{cls.__name__} takes {min(unknown)}, which is not a parameter, so an instance "
                "cannot be made again. Sweep a function that makes one."
            )
        return cls(**strategy.parameters | own)
    varied = copy.copy(strategy)
    Strategy.__init__(varied, **own)
    return varied
