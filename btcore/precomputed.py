"""Finds the data that a strategy is given beforehand, which may have a value for each tick."""

import dis
from collections.abc import Iterator, Mapping
from itertools import pairwise
from numbers import Real
from types import CodeType, ModuleType
from typing import Any

import numpy as np

from btcore.engine.attributes import attributes, is_plain_object, reachable
from btcore.feeds.feed import Feed


def held_lengths(root: Any) -> Iterator[tuple[str, int]]:
    """The name and length of each array, table or feed in a user's own objects."""
    for owner in reachable(root):
        if is_plain_object(owner) and not type(owner).__module__.startswith("btcore."):
            for name, value in attributes(owner).items():
                yield from _lengths(name, value)


def variable_lengths(code: CodeType, scope: Mapping[str, Any]) -> Iterator[tuple[str, int]]:
    """The same for the variables that some code reads, less the logs that it only appends to."""
    scope = {**scope, **dict.fromkeys(code.co_cellvars)}  # These are its own.
    for step, following in pairwise(dis.get_instructions(code)):
        if step.opname in ("LOAD_GLOBAL", "LOAD_DEREF") and following.argval != "append":
            name, value = step.argval, scope.get(step.argval)
            if isinstance(value, ModuleType):
                name, value = following.argval, vars(value).get(following.argval)
            yield from _lengths(name, value)
            yield from held_lengths(value)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from variable_lengths(inner, scope)


def _lengths(name: str, value: Any) -> Iterator[tuple[str, int]]:
    for each in value.values() if isinstance(value, Mapping) else [value]:
        if length := _length(each):
            yield name, length


def _length(value: Any) -> int:
    if isinstance(value, Feed):
        return value.ticks
    if isinstance(value, (list, tuple)) and value:
        return max(len(value), _length(value[0])) if _is_data(value[0]) else 0
    if isinstance(value, np.ndarray) and value.size and _is_blank(value):
        return 0
    shape = getattr(value, "shape", ())
    return max(shape, default=0) if isinstance(shape, tuple) else 0


def _is_data(value: Any) -> bool:
    return isinstance(value, (Real, np.bool_, np.ndarray, list, tuple))


def _is_blank(array: Any) -> bool:
    """A buffer to be filled in, as from `np.zeros` or `np.full`."""
    return bool((array == array.flat[0]).all() or (array != array).all())
