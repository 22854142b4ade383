"""Python source that makes a value again: by import where it can, and else by definition."""

import ast
import dataclasses
import inspect
import linecache
import math
import pickle
import sys
import textwrap
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import timedelta
from functools import partial
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

import numpy as np

import btcore
from btcore.engine.attributes import is_plain_object
from btcore.modules import is_users
from btcore.strategies import Trained
from btcore.strategy import Strategy

_PUBLIC = {"bt": btcore} | {
    f"bt.{name}": getattr(btcore, name) for name in ("strategies", "feeds", "indicators")
}


class _Unshare(ast.NodeTransformer):
    """A closure's variables become globals of the example."""

    def visit_Nonlocal(self, node: ast.Nonlocal) -> ast.Global:
        return ast.Global(node.names)


def _functions(definition: Any) -> list[Any]:
    members = vars(definition).values() if inspect.isclass(definition) else [definition]
    members = [getattr(each, "fget", None) or getattr(each, "__func__", each) for each in members]
    return [each for each in members if inspect.isfunction(each)]


def _node(definition: Any) -> ast.AST | None:
    """The statement or lambda, found by a line of its code so that notebooks' cells work too."""
    own = [
        each.__code__
        for each in _functions(definition)
        if linecache.getlines(each.__code__.co_filename)
    ]
    if not own:
        with suppress(OSError, TypeError):
            return ast.parse(textwrap.dedent(inspect.getsource(definition))).body[0]
        return None
    code = own[0]
    found: list[ast.AST] = []
    spans = [each for each in code.co_positions() if each[2] != each[3] and None not in each]
    for node in ast.walk(ast.parse("".join(linecache.getlines(code.co_filename)))):
        if isinstance(node, ast.Lambda) and definition.__name__ == "<lambda>":
            start, end = (node.lineno, node.col_offset), (node.end_lineno, node.end_col_offset)
            inside = all(start <= (line, at) and (last, to) <= end for line, last, at, to in spans)
            found += [node] * (inside and node.lineno == code.co_firstlineno)
        elif isinstance(node, (ast.ClassDef, ast.FunctionDef)) and node.name == definition.__name__:
            first = min(each.lineno for each in (node, *node.decorator_list))
            found += [node] * (first <= code.co_firstlineno <= (node.end_lineno or 0))
    return found[-1] if found else None


def _free_names(node: ast.AST) -> Iterator[str]:
    nodes = list(ast.walk(node))
    names = [each for each in nodes if isinstance(each, ast.Name)]
    local = {each.id for each in names if isinstance(each.ctx, ast.Store)}
    local |= {each.arg for each in nodes if isinstance(each, ast.arg)}
    local -= {name for each in nodes if isinstance(each, ast.Global) for name in each.names}
    yield from dict.fromkeys(each.id for each in names if each.id not in local)


def _is_default(kind: type, name: str, value: Any) -> bool:
    is_simple = value is None or isinstance(value, (int, float, str))
    return is_simple and hasattr(kind, name) and bool(value == getattr(kind, name))


class Source:
    """`text(value)` is an expression. The statements that must come before it gather here."""

    def __init__(self) -> None:
        self.imports = {"import btcore as bt"}
        self.statements: list[str] = []
        self._bound: dict[str, Any] = {"bt": btcore}

    def text(self, value: Any) -> str:
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            self.imports.add(f"from math import {abs(value)}")
        if value is None or type(value) in (bool, int, float, str, bytes):
            return repr(value)
        if isinstance(value, np.ndarray):
            self.imports.add("import numpy as np")
            dtype = "" if value.dtype == float else f", {value.dtype.name!r}"
            return f"np.array({self.text(value.tolist())}{dtype})"
        if inspect.isclass(value) or inspect.isroutine(value) or isinstance(value, np.ufunc):
            return self._definition(value)
        if isinstance(value, Mapping):
            return (
                "{" + ", ".join(f"{self.text(k)}: {self.text(v)}" for k, v in value.items()) + "}"
            )
        if type(value) in (list, tuple):
            members = ", ".join(map(self.text, value))
            return (
                f"[{members}]" if type(value) is list else f"({members}{',' * (len(value) == 1)})"
            )
        return self._object(value)

    def call(self, function: str, *arguments: Any, **keywords: Any) -> str:
        named = [f"{name}={self.text(value)}" for name, value in keywords.items()]
        return f"{function}({', '.join([*map(self.text, arguments), *named])})"

    def _object(self, value: Any) -> str:
        kind = type(value)
        if isinstance(value, Trained) and value.origin:
            return self.call("bt.strategies.load", value.origin)
        if isinstance(value, partial):
            return self.call(self.text(partial), value.func, *value.args, **value.keywords)
        if isinstance(value, timedelta):
            return self.call(self.text(kind), value.days, value.seconds, value.microseconds)
        if isinstance(value, tuple):
            return self.call(self.text(kind), *value)
        if isinstance(value, btcore.feeds.RegimeOU):
            return self.call("bt.feeds.RegimeOU.from_dict", value.to_dict())
        if isinstance(value, Strategy) and kind.__init__ is Strategy.__init__:
            own = {k: v for k, v in value.parameters.items() if not _is_default(kind, k, v)}
            return self.call(self.text(kind), **own)
        if dataclasses.is_dataclass(value):
            fields = [each.name for each in dataclasses.fields(value) if each.init]
            return self.call(self.text(kind), **{name: getattr(value, name) for name in fields})
        if is_plain_object(value) and hasattr(value, "__dict__"):
            return self.call("bt.testing.rebuild", kind, **vars(value))
        with suppress(Exception):
            self.imports.add("import pickle")
            return f"pickle.loads({pickle.dumps(value)!r})"
        return self._by_hand(kind.__name__.lower())

    def _by_hand(self, name: str) -> str:
        self.statements.append(f"# Define {name} here: its source could not be found.")
        return name

    def _definition(self, value: Any) -> str:
        name: str = value.__name__
        if inspect.ismethod(value):
            return f"{self.text(value.__self__)}.{name}"
        for prefix, package in _PUBLIC.items():
            if name in package.__all__ and getattr(package, name) is value:
                return f"{prefix}.{name}"
        home = getattr(value, "__module__", None) or "numpy"
        module, file = sys.modules.get(home), getattr(sys.modules.get(home), "__file__", None)
        if home != "__main__" and getattr(module, name, None) is value:
            package = PathFinder.find_spec(home.partition(".")[0])
            if not is_users(home) or ("." in home and package and package.origin):
                self.imports.add(f"from {home} import {name}")
                return name
            if file:
                alias = "".join(each if each.isalnum() else "_" for each in Path(file).stem)
                alias = f"{alias}_file" if alias[0].isalpha() else f"file_{alias}"
                if self._bind(alias, module):
                    self.statements.append(
                        f"{alias} = {self.call('bt.testing.load', str(Path(file).resolve()))}"
                    )
                return f"{alias}.{name}"
        return self._inlined(value)

    def _bind(self, name: str, value: Any) -> bool:
        is_new = name not in self._bound
        self._bound.setdefault(name, value)
        return is_new

    def _inlined(self, definition: Any) -> str:
        name: str = definition.__name__
        if name != "<lambda>" and not self._bind(name, definition):
            return name
        if (node := _node(definition)) is None:
            return self._by_hand(name.strip("<>") + "_function" * (name == "<lambda>"))
        scope = dict(getattr(sys.modules.get(definition.__module__), "__dict__", {}))
        scope |= {base.__name__: base for base in getattr(definition, "__bases__", ())}
        for function in _functions(definition):
            with suppress(ValueError):
                scope |= function.__globals__ | dict(inspect.getclosurevars(function).nonlocals)
        node = _Unshare().visit(node)
        for free in _free_names(node):
            if free in scope:
                self._provide(free, scope[free])
        if name == "<lambda>":
            return ast.unparse(node)
        self.statements.append(f"\n{ast.unparse(node)}\n")
        return name

    def _provide(self, name: str, value: Any) -> None:
        if name in self._bound:
            return
        if inspect.ismodule(value):
            self.imports.add(f"import {value.__name__}" + f" as {name}" * (name != value.__name__))
        elif (text := self.text(value)) != name and self._bind(name, value):
            self.statements.append(f"{name} = {text}")
