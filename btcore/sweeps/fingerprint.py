"""Digests that change with anything that could change a result, and agree between processes."""

import copyreg
import dis
import hashlib
import importlib
import inspect
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from types import (
    CodeType,
    FunctionType,
    GetSetDescriptorType,
    MemberDescriptorType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any

import numpy as np
from numba.core.dispatcher import Dispatcher

import btcore
from btcore.engine.attributes import from_library
from btcore.errors import SettingError
from btcore.modules import is_users

_PLAIN = type(None), bool, int, float, complex, str, bytes, type(...)
_DYNAMIC_LOOKUPS = {"globals", "eval", "exec"}
# Written by Python or by copying, and with no bearing on what the code does.
_BOOKKEEPING = {
    *("__module__", "__doc__", "__firstlineno__", "__slotnames__", "_abc_impl", "__builtins__"),
    *("__file__", "__cached__", "__loader__", "__spec__", "__path__", "__warningregistry__"),
    *("__dataclass_fields__", "__dataclass_params__", "__annotate_func__", "__annotations_cache__"),
}


def software() -> list[Any]:
    return [sys.version, btcore.__version__, *map(_release, ("btcore", "numba", "numpy"))]


def _release(module: str | None) -> tuple[str, ...]:
    return str(module), *_package(str(module).partition(".")[0])


@cache
def _package(name: str) -> tuple[str, str]:
    """The sources count too: a small package is often edited and installed under one number."""
    scope, sources = getattr(sys.modules.get(name), "__dict__", {}), hashlib.sha256()
    if scope.get("__file__") and not (
        is_users(name) or from_library(SimpleNamespace(__module__=name))
    ):
        file = Path(scope["__file__"])
        for each in sorted(file.parent.rglob("*.py")) if "__path__" in scope else [file]:
            sources.update(each.read_bytes())
    return str(scope.get("__version__")), sources.hexdigest()


class Fingerprints:
    """Each class and function is read once, so use one of these only while no code is edited."""

    def __init__(self) -> None:
        self._definitions: dict[int, tuple[Any, bytes]] = {}

    def __call__(self, value: Any) -> bytes:
        return _Walk(self._definitions).digest(value)


class _Walk:
    def __init__(self, definitions: dict[int, tuple[Any, bytes]] | None, seen: Any = ()) -> None:
        self._definitions = definitions
        self._seen: dict[int, tuple[int, Any]] = dict(seen)

    def digest(self, root: Any) -> bytes:
        hashed, pending = hashlib.sha256(), [root]
        while pending:
            value = pending.pop()
            if type(value) in _PLAIN:
                hashed.update(f"{value!a}\n".encode())
            elif type(value) is memoryview:
                hashed.update(value)
            else:
                parts = self._parts(value)
                hashed.update(f"<{type(value).__name__} {len(parts)}>".encode())
                pending.extend(reversed(parts))
        return hashed.digest()

    def _parts(self, value: Any) -> list[Any]:
        if type(value) is tuple:
            return list(value)
        if id(value) in self._seen:  # Also tells one array held twice from two equal ones.
            return ["again", self._seen[id(value)][0]]
        self._seen[id(value)] = len(self._seen), value
        if isinstance(value, (type, FunctionType, ModuleType)):
            if self._definitions is None:
                return _definition(value)
            if id(value) not in self._definitions:
                self._definitions[id(value)] = value, _Walk(None).digest(value)
            return [self._definitions[id(value)][1]]
        if type(value) in (set, frozenset):
            return sorted(_Walk(self._definitions, self._seen).digest(member) for member in value)
        return _contents(value)


def _contents(value: Any) -> list[Any]:
    if type(value) is list:
        return value
    if isinstance(value, Mapping) and type(value).__module__ == "builtins":
        return list(value.items())
    if type(value) in (np.ndarray, np.memmap) and not value.dtype.hasobject:
        raw = np.ascontiguousarray(value).reshape(-1).view(np.uint8)
        return [str(value.dtype), value.shape, raw.data]
    if isinstance(value, CodeType):
        kept = "code consts names varnames freevars cellvars argcount kwonlyargcount exceptiontable"
        flags = value.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS)
        return [flags, *(getattr(value, f"co_{name}") for name in kept.split())]
    if isinstance(value, Dispatcher):
        return [value.py_func, value.targetoptions, value.locals]
    if isinstance(value, property):
        return [value.fget, value.fset]
    if isinstance(value, cached_property):
        return [value.func]
    if isinstance(value, (MemberDescriptorType, GetSetDescriptorType)):
        return [value.__name__]
    if inspect.ismethod(value):
        return [value.__func__, value.__self__]
    if wrapped := inspect.getattr_static(value, "__wrapped__", None) and value.__wrapped__:
        return [wrapped] if not is_users(type(value).__module__) else [type(value), vars(value)]
    return _reduced(value)


def _reduced(value: Any) -> list[Any]:
    """What pickle would keep of an object. Nothing is ever loaded from it."""
    try:
        special: Any = copyreg.dispatch_table.get(type(value))
        parts = special(value) if special else value.__reduce_ex__(4)
    except Exception as error:
        raise SettingError(
            f"A checkpoint must tell when the strategy changes, and cannot look into the "
            f"{type(value).__name__} that it reaches ({error}). Keep that out of the strategy's "
            "state and modules, or sweep without a checkpoint."
        ) from None
    if isinstance(parts, str):
        return [parts, *_release(getattr(value, "__module__", None))]
    return [list(part) if isinstance(part, Iterator) else part for part in parts]


def _namespace(owner: Any) -> list[tuple[str, Any]]:
    return [pair for pair in sorted(vars(owner).items()) if pair[0] not in _BOOKKEEPING]


def _definition(value: Any) -> list[Any]:
    """A library's is known by name and release, and a user's by all that it is made of."""
    if isinstance(value, ModuleType):
        return _namespace(value) if is_users(value.__name__) else [_release(value.__name__)]
    if isinstance(value, type):
        if not is_users(value.__module__):
            return [value.__qualname__, *_release(value.__module__)]
        return [value.__name__, value.__bases__, *_namespace(value)]
    cells = []
    for cell in value.__closure__ or ():
        with suppress(ValueError):  # An empty cell.
            cells.append(cell.cell_contents)
    module = value.__globals__.get("__name__")
    if not is_users(module):  # A library's decorator holds the user's function in its closure.
        return [value.__qualname__, *_release(module), *filter(inspect.isfunction, cells)]
    code = value.__code__, value.__defaults__, value.__kwdefaults__, vars(value)
    return [*code, cells, *_reached(value.__code__, value.__globals__)]


def _reached(code: CodeType, scope: Mapping[str, Any]) -> Iterator[Any]:
    """The globals that some code reads, and the modules that it imports as it runs."""
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    for at, step in enumerate(steps):
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            if step.argval in scope:
                yield step.argval, scope[step.argval]
            elif step.argval in _DYNAMIC_LOOKUPS:
                yield from (pair for pair in sorted(scope.items()) if pair[0] not in _BOOKKEEPING)
        elif step.opname == "IMPORT_NAME":
            name = "." * steps[at - 2].argval + step.argval
            with suppress(ImportError):
                module = importlib.import_module(name, scope.get("__package__"))
                for member in steps[at - 1].argval or ():
                    with suppress(ImportError):
                        importlib.import_module(f"{module.__name__}.{member}")
                yield module
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _reached(inner, scope)
