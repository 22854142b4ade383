"""The state that a strategy's code can reach beyond its own attributes.

A check runs a strategy many times. Putting this state back before each run makes each the first,
as it would be in a new process: a leak cannot wear off, and a printed example fails again.
"""

import contextlib
import copy
import inspect
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from types import CodeType, MethodType
from typing import Any, NamedTuple

import numpy as np

from btcore.engine.attributes import from_library, is_plain_object
from btcore.modules import is_users
from btcore.precomputed import variable_lengths

_ABSENT = object()
_LARGEST = 100_000  # A container with more than this is taken to be data, and not state.


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names(inner)


def _contents(cell: Any) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return _ABSENT


def _same(one: Any, other: Any) -> bool:
    if isinstance(one, np.ndarray):
        return bool(one.tobytes() == other.tobytes())
    if isinstance(one, set):
        return bool(one == other)
    pairs = [[*each, *each.values()] if isinstance(each, dict) else each for each in (one, other)]
    return [*map(id, pairs[0])] == [*map(id, pairs[1])]


def _refill(container: Any, saved: Any) -> None:
    if isinstance(container, np.ndarray):
        container[...] = saved
        return
    container.clear()
    if isinstance(container, (dict, set)):
        container.update(saved)
    else:
        container.extend(saved)


class _Place(NamedTuple):
    label: str
    is_intact: Callable[[], bool]
    restore: Callable[[], Any]


class Outside:
    """Globals, class attributes, closures and default arguments, as they are when this is made."""

    def __init__(self, *roots: Any) -> None:
        self._places: list[_Place] = []
        self._pending: deque[tuple[str, Any]] = deque()
        self._seen: dict[int, Any] = {}
        self._scopes: list[tuple[CodeType, dict[str, Any]]] = []
        self.include(roots)

    def include(self, root: Any) -> None:
        self._pending.append(("an object that the strategy holds", root))
        while self._pending:
            label, value = self._pending.popleft()
            if not isinstance(value, (int, float, str)) and id(value) not in self._seen:
                self._seen[id(value)] = value
                self._visit(label, value)

    def changed(self) -> list[str]:
        return sorted({place.label for place in self._places if not place.is_intact()})

    def restore(self) -> None:
        for place in self._places:
            if not place.is_intact():
                place.restore()

    def lengths(self) -> Iterator[tuple[str, int]]:
        """The name and length of each array, table or feed that is read from outside."""
        for code, scope in self._scopes:
            yield from variable_lengths(code, scope)

    def _visit(self, label: str, value: Any) -> None:
        if callable(value):  # What a decorator such as numba.njit was given.
            self._pending.append((label, getattr(value, "__dict__", {}).get("__wrapped__", 0)))
        if isinstance(value, (list, dict, set, deque, np.ndarray)):
            self._container(label, value)
        elif isinstance(value, tuple):
            self._pending.extend((label, each) for each in value)
        elif isinstance(value, (property, staticmethod, classmethod, partial, MethodType)):
            parts = "fget", "fset", "__func__", "__self__", "func", "args", "keywords"
            self._pending.extend((label, getattr(value, part, 0)) for part in parts)
        elif inspect.isfunction(value):
            if is_users(value.__globals__.get("__name__")):
                self._function(value)
        elif inspect.isclass(value):
            self._pending.extend((label, base) for base in value.__bases__)
            if is_users(value.__module__):
                self._class(value)
        elif is_plain_object(value) and not inspect.ismodule(value):
            self._pending.append((label, kind := type(value)))
            if is_users(kind.__module__) or hasattr(value, "on_tick") or from_library(kind):
                self._pending.append((label, getattr(value, "__dict__", 0)))

    def _container(self, label: str, value: Any) -> None:
        is_array = isinstance(value, np.ndarray)
        if (value.size if is_array else len(value)) <= _LARGEST:
            saved = copy.copy(value)
            self._places.append(
                _Place(label, partial(_same, value, saved), partial(_refill, value, saved))
            )
            if not is_array:
                members = value.values() if isinstance(value, dict) else value
                self._pending.extend((label, each) for each in members)

    def _binding(self, label: str, read: Callable[[], Any], write: Any, delete: Any) -> None:
        value = read()
        restore = delete if value is _ABSENT else partial(write, value)
        self._places.append(_Place(label, lambda: read() is value, restore))
        self._pending.append((label, value))

    def _globals(self, scope: dict[str, Any], names: set[str], depth: int = 0) -> None:
        for name in sorted(names):
            label, read = f"the global {name}", partial(scope.get, name, _ABSENT)
            self._binding(
                label, read, partial(scope.__setitem__, name), partial(scope.pop, name, None)
            )
            if depth < 2 and inspect.ismodule(module := read()) and is_users(module.__name__):
                self._globals(vars(module), names, depth + 1)

    def _function(self, function: Any) -> None:
        code, closure = function.__code__, {}
        self._globals(function.__globals__, set(_names(code)))
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            closure[name] = _contents(cell)
            self._binding(
                f"the closure's {name}",
                partial(_contents, cell),
                partial(setattr, cell, "cell_contents"),
                partial(delattr, cell, "cell_contents"),
            )
        self._scopes.append((code, function.__globals__ | closure))
        name = function.__name__
        defaults = function.__defaults__, function.__kwdefaults__
        self._pending.append((f"a default argument of {name}", defaults))
        self._pending.append((f"an attribute of {name}", vars(function)))

    def _class(self, cls: type) -> None:
        def read(name: str) -> Any:
            return vars(cls).get(name, _ABSENT)

        def delete(name: str) -> None:
            with contextlib.suppress(AttributeError):
                delattr(cls, name)

        codes = [each.__code__ for each in vars(cls).values() if inspect.isfunction(each)]
        for name in sorted({*vars(cls), *(name for code in codes for name in _names(code))}):
            self._binding(
                f"the class attribute {cls.__name__}.{name}",
                partial(read, name),
                partial(setattr, cls, name),
                partial(delete, name),
            )
