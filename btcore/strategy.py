"""The class that users subclass."""

import copy
import difflib
import inspect
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, dataclass_transform

from btcore.engine.attributes import refuse_overlapping_arrays
from btcore.engine.costs import Costs
from btcore.engine.failures import strategy_failure
from btcore.engine.places import describe_line, is_ours
from btcore.engine.terms import Bounds, Terms
from btcore.errors import StrategyError, suggest
from btcore.parameters import conform, declared_parameters, json_value

if TYPE_CHECKING:
    from btcore.engine.context import Context, Fill

_HOOKS = {
    "setup": ("self", "info"),
    "on_tick": ("self", "ctx"),
    "on_fill": ("self", "ctx", "fill"),
}


@dataclass(frozen=True)
class Info:
    """What `setup` may know about a run: one entry per asset, and no prices."""

    names: tuple[str, ...]
    bounds: tuple[Bounds, ...]
    costs: tuple[Costs, ...]
    multiplier: tuple[float, ...]
    lot: tuple[float, ...] = ()  # 0 where there is none, as for `tick_size`
    tick_size: tuple[float, ...] = ()
    cash: float | None = None

    @classmethod
    def of(cls, names: tuple[str, ...], terms: Terms) -> "Info":
        return cls(names, **{each.name: getattr(terms, each.name) for each in fields(cls)[1:]})

    @property
    def assets(self) -> int:
        return len(self.names)


class TrainedFor(NamedTuple):
    """The terms that a strategy was fitted to, which are then the defaults of its runs."""

    costs: Costs
    bounds: tuple[float, float]
    multiplier: float = 1.0
    others: Mapping[str, Any] = {}  # Further settings of `backtest`, such as cash.

    @property
    def settings(self) -> dict[str, Any]:
        return {
            "costs": self.costs,
            "bounds": self.bounds,
            "multiplier": self.multiplier,
            **self.others,
        }


@dataclass_transform(kw_only_default=True, eq_default=False)
class Strategy:
    """Subclass this and write `on_tick`. Annotated class attributes are keyword parameters."""

    _parameter_types: ClassVar[Mapping[str, Any]] = {}

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls._parameter_types = declared_parameters(cls)

    def __init__(self, *positional: Any, **parameters: Any) -> None:
        name, declared = type(self).__name__, self._parameter_types
        if positional:
            example = f"{name}({next(iter(declared), 'name')}=...)"
            raise StrategyError(f"{name} takes its parameters by keyword, as in {example}.")
        for key in parameters.keys() - declared:
            advice = suggest(key, declared)
            if hasattr(self, key):
                advice = f"To make it one, annotate it in the class, as in `{key}: float = 1.0`."
            raise StrategyError(f"{name} has no parameter {key!r}. {advice}")
        for key, kind in declared.items():
            if key in parameters or hasattr(self, key):
                value = parameters[key] if key in parameters else getattr(self, key)
                setattr(self, key, conform(value, kind, f"{name}'s parameter {key}"))

    def setup(self, info: Info) -> None:
        """Assign the state. Runs once, as plain Python, and each episode starts from a copy."""

    def on_tick(self, ctx: "Context") -> None:
        """Read the present from `ctx` and place orders. Compiled, unless `compiled=False`."""
        raise NotImplementedError

    def on_fill(self, ctx: "Context", fill: "Fill") -> None:
        """Called for each fill, on the tick that it happens. It may place orders too."""

    @property
    def parameters(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in self._parameter_types if hasattr(self, key)}

    @property
    def label(self) -> str:
        """The strategy's name in summaries and reports."""
        return type(self).__name__

    @property
    def trained_for(self) -> TrainedFor | None:
        return None

    def remarks(self, info: Info) -> list[str]:
        """Sentences for the summary of a run under these terms."""
        return []

    def describe(self) -> dict[str, Any]:
        """What is needed to make this strategy again, as JSON values."""
        cls = type(self)
        file = getattr(cls.on_tick, "__code__", None)
        return {
            "class": f"{cls.__module__}.{cls.__qualname__}",
            **({} if file is None or is_ours(file.co_filename) else {"file": file.co_filename}),
            "parameters": json_value(self.parameters),
        }

    def __repr__(self) -> str:
        values = ", ".join(f"{key}={value!r}" for key, value in self.parameters.items())
        return f"{type(self).__name__}({values})"


def prepared(strategy: Strategy, info: Info) -> Strategy:
    """A copy of the strategy, after `setup`. The user's own object is never changed."""
    if not isinstance(strategy, Strategy):
        if inspect.isclass(strategy) and issubclass(strategy, Strategy):
            raise StrategyError(f"Pass an instance, {strategy.__name__}(), and not the class.")
        raise StrategyError(f"A {type(strategy).__name__} is not a subclass of btcore.Strategy.")
    name = type(strategy).__name__
    _check_hooks(type(strategy))
    try:
        ready = copy.deepcopy(strategy)
        ready.setup(info)
    except Exception as error:
        if isinstance(error, AttributeError) and error.name in strategy._parameter_types:
            _require_parameter(strategy, str(error.name))
        raise strategy_failure(error, f"{name} failed in setup") from error
    refuse_overlapping_arrays(ready)
    for key in strategy._parameter_types:  # Only now, because `setup` may assign an annotated name.
        _require_parameter(ready, key)
    return ready


def _require_parameter(strategy: Strategy, key: str) -> None:
    if not hasattr(strategy, key):
        name = type(strategy).__name__
        raise StrategyError(f"{name}'s parameter {key} has no default. Pass {name}({key}=...).")


@cache
def _hooks_like(name: str) -> list[str]:
    return difflib.get_close_matches(name.lower(), _HOOKS, n=1, cutoff=0.8)


def _lacks_parameters(method: Any, wanted: tuple[str, ...]) -> bool:
    code = method.__code__
    return code.co_argcount < len(wanted) and not code.co_flags & inspect.CO_VARARGS


def _about(method: Any, message: str) -> StrategyError:
    line = describe_line(method.__code__.co_filename, method.__code__.co_firstlineno)
    return StrategyError(f"{message}\n{line}")


def _check_hooks(cls: type[Strategy]) -> None:
    """A mistyped hook would never be called, and the run would quietly do something else."""
    methods = [
        (owner, name, member)
        for owner in cls.__mro__
        if owner not in Strategy.__mro__
        for name, member in vars(owner).items()
        if inspect.isfunction(member)
    ]
    called = {name for _, _, method in methods for name in method.__code__.co_names}
    for owner, name, method in methods:
        near = _hooks_like(name)
        if near and near[0] not in vars(owner) and name not in called:
            raise _about(method, f"{owner.__name__}.{name} is never called. Rename it {near[0]}.")
        if name in _HOOKS and _lacks_parameters(method, _HOOKS[name]):
            wanted = ", ".join(_HOOKS[name])
            raise _about(method, f"{owner.__name__}.{name} must be defined as {name}({wanted}).")
    if cls.on_tick is Strategy.on_tick:
        raise StrategyError(f"{cls.__name__} needs a method `on_tick(self, ctx)`.")
