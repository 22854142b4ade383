"""Which Python objects and attributes count as a strategy's state."""

import inspect
import sys
from collections.abc import Iterator
from enum import Enum
from types import FunctionType, MemberDescriptorType, SimpleNamespace
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from btcore.errors import StrategyError

SHAPE_CHANGED = "{name} was given an array of another shape. Arrays keep their shape from setup."
_BEHAVIOUR = {FunctionType, property}  # Most members, and quick to tell from data.
_LIBRARIES = sys.stdlib_module_names | {
    *("numba", "numpy", "pandas", "polars", "pyarrow", "scipy", "sklearn", "statsmodels", "torch")
}


def from_library(definition: Any) -> bool:
    """Whether a class or function is a library's, whose insides are not meant for compiling."""
    package = str(definition.__module__).partition(".")[0]
    return package != "__main__" and package in _LIBRARIES


def is_plain_object(value: Any) -> bool:
    """Whether a value is an ordinary instance, whose attributes are all that there is to it."""
    kind = type(value)
    if kind is SimpleNamespace:
        return True
    return not from_library(kind) and not isinstance(
        value, (type, Enum, int, float, str, tuple, list, dict, set)
    )


def attributes(instance: Any) -> dict[str, Any]:
    """An object's data: its own attributes, and the plain values that it has from its class."""
    found: dict[str, Any] = {}
    for owner in reversed(type(instance).__mro__[:-1]):
        for name, value in vars(owner).items():
            if type(value) in _BEHAVIOUR:
                found.pop(name, None)
            elif name.startswith("__"):
                continue
            elif isinstance(value, MemberDescriptorType):
                if hasattr(instance, name):
                    found[name] = getattr(instance, name)
            elif hasattr(type(value), "__get__") or inspect.isclass(value):
                found.pop(name, None)
            else:
                found[name] = value
    return found | getattr(instance, "__dict__", {})


def reachable(root: Any) -> Iterator[Any]:
    """An object and all but the numbers that it holds, in attributes, lists and tuples, once."""
    seen, pending = {}, [root]
    while pending:
        if type(value := pending.pop()) not in (float, int) and id(value) not in seen:
            seen[id(value)] = value
            yield value
            if isinstance(value, (list, tuple)):
                pending.extend(value)
            elif is_plain_object(value):
                pending.extend(attributes(value).values())


def refuse_overlapping_arrays(strategy: Any) -> None:
    """Each episode gets its own copy of each array, so a view would stop following its base."""
    arrays = [each for each in reachable(strategy) if isinstance(each, np.ndarray)]
    if len(arrays) < 2:
        return
    earlier: list[Any] = []
    for array in sorted((each for each in arrays if each.flags.writeable), key=byte_bounds):
        earlier = [each for each in earlier if byte_bounds(each)[1] > byte_bounds(array)[0]]
        for other in earlier:
            if np.shares_memory(array, other):
                raise StrategyError(
                    f"Two arrays in {type(strategy).__name__}'s state, of shapes {array.shape} and "
                    f"{other.shape}, are views of the same memory. Keep one and slice it in "
                    "on_tick, or use .copy()."
                )
        earlier.append(array)
