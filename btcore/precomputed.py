"""Finds the data that a strategy is given beforehand, which may have a value for each tick."""

from collections.abc import Iterator, Mapping
from numbers import Real
from typing import Any

import numpy as np

from btcore.engine.attributes import attributes, is_plain_object, reachable
from btcore.feeds.feed import Feed


def held_lengths(root: Any) -> Iterator[tuple[str, int]]:
    """The name and length of each array, table or feed in a user's own objects."""
    for owner in reachable(root):
        if is_plain_object(owner) and not type(owner).__module__.startswith("btcore."):
            for name, value in attributes(owner).items():
                yield from lengths(name, value)


def lengths(name: str, value: Any) -> Iterator[tuple[str, int]]:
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
