"""Runs a user's Python file, and finds the strategies that it defines."""

import inspect
import sys
from pathlib import Path
from types import ModuleType

from btcore.engine.failures import strategy_failure
from btcore.errors import StrategyError, suggest
from btcore.strategy import Strategy

Found = Strategy | type[Strategy]


def run_file(path: Path) -> ModuleType:
    """The file gets a name of its own, so that it can be called strategies.py or signal.py."""
    module = ModuleType(f"workspace_{path.stem}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    sys.path.append(str(path.resolve().parent))  # For the helpers beside it.
    try:
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except Exception as error:
        raise strategy_failure(error, f"{path} could not be loaded") from error
    return module


def _named(module: ModuleType) -> dict[str, Found]:
    return {
        name: each
        for name, each in vars(module).items()
        if isinstance(each, Strategy) or (inspect.isclass(each) and issubclass(each, Strategy))
    }


def own_strategies(module: ModuleType) -> dict[str, Found]:
    """A file's instances, and its own classes that have none and are not mere bases."""
    found = _named(module)
    instances = {name: each for name, each in found.items() if isinstance(each, Strategy)}
    classes = {
        name: each
        for name, each in found.items()
        if isinstance(each, type)
        and each.__module__ == module.__name__
        and each.on_tick is not Strategy.on_tick
        and each not in map(type, instances.values())
    }
    return {**classes, **instances}


def strategy_in(path: Path, name: str) -> Found:
    """The strategy of that name, or without one the file's only strategy."""
    module = run_file(path)
    if name:
        if name not in (found := _named(module)):
            raise StrategyError(f"{path} has no strategy {name!r}. {suggest(name, found)}")
        return found[name]
    if not (found := own_strategies(module)):
        raise StrategyError(f"{path} defines no subclass of btcore.Strategy with an on_tick.")
    if len(set(map(id, found.values()))) > 1:
        choices = " or ".join(f"{path}:{key}" for key in found)
        raise StrategyError(f"{path} has several strategies. Name one: {choices}.")
    return next(iter(found.values()))
