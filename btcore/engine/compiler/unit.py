"""One compilation: a strategy's functions in one library, and all that was frozen into them."""

import inspect
from collections.abc import Callable, Hashable, Mapping
from contextvars import ContextVar
from types import FunctionType
from typing import Any

import numpy as np
from numba import types
from numba.core import compiler, errors
from numba.core.imputils import user_function
from numba.core.registry import cpu_target
from numba.core.typing.templates import fold_arguments

from btcore.engine.compiler.diagnosis import located, refusal
from btcore.engine.places import is_ours

_CURRENT: ContextVar["Unit"] = ContextVar("unit")
_INLINED_BYTECODE = 1_500
_MUTABLE = np.ndarray, list, tuple, np.void


def _fingerprint(value: Any) -> Any:
    """Equal for two readings of a global exactly when code compiled for one suits the other."""
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, hash(value.tobytes())
    if isinstance(value, (tuple, list)):
        return type(value), [_fingerprint(member) for member in value]
    if isinstance(value, (int, float, complex, str, np.generic)):
        return type(value), repr(value)
    if inspect.ismethod(value) or inspect.isbuiltin(value):
        return value  # Each reading makes a new object, but an equal one.
    return id(value)


class Unit:
    """Compiling everything into one library lets LLVM optimise and emit it just once."""

    def __init__(self, pipeline: type) -> None:
        self.labels: dict[str, int] = {}
        self._pipeline = pipeline
        self._library = cpu_target.target_context.codegen().create_library("strategy")
        self._compiled: dict[Any, Any] = {}
        self._frozen: dict[Hashable, tuple[Callable[[], Any], Any, Any]] = {}

    @staticmethod
    def current() -> "Unit":
        if (unit := _CURRENT.get(None)) is None:
            raise refusal("a strategy's objects can be passed to plain functions only, not @njit.")
        return unit

    def watch(self, place: Hashable, read: Callable[[], Any]) -> Any:
        """Read a value that is about to be frozen into the code."""
        value = read()
        self._frozen[place] = read, value, _fingerprint(value)  # Holding it keeps its id unique.
        return value

    def _watch_function(self, function: Any) -> None:
        def defaults() -> tuple[Any, ...]:
            return function.__defaults__, *(function.__kwdefaults__ or {}).values()

        if not is_ours(function.__code__.co_filename):  # Ours are never edited in place.
            self.watch((function, "code"), lambda: function.__code__)
            self.watch((function, "defaults"), defaults)

    def reaches(self, function: Any) -> bool:
        return any(compiled is function for compiled, _ in self._compiled)

    def is_stale(self) -> bool:
        try:
            for read, value, frozen in self._frozen.values():
                now = read()
                if (now is not value or isinstance(now, _MUTABLE)) and _fingerprint(now) != frozen:
                    return True
        except (LookupError, AttributeError, ValueError):
            return True
        return False

    def bind(
        self, function: Any, skip: int, args: Any, kws: Mapping[str, Any]
    ) -> tuple[inspect.Signature, tuple[Any, ...]]:
        """A call's signature, without its first `skip` parameters, and its types in that order."""
        self._watch_function(function)
        whole = inspect.signature(function, follow_wrapped=False)
        python = whole.replace(parameters=list(whole.parameters.values())[skip:])
        try:
            python.bind(*args, **kws)
        except TypeError as error:
            raise refusal(f"{function.__qualname__}() is called wrongly: {error}.") from None
        # Numba mishandles keyword-only parameters, and the call is now known to be valid.
        python = inspect.Signature(
            [
                each.replace(kind=each.POSITIONAL_OR_KEYWORD)
                if each.kind is each.KEYWORD_ONLY
                else each
                for each in python.parameters.values()
            ],
            __validate_parameters__=False,
        )

        def general(kind: Any) -> Any:  # Only names need a version for each value.
            return kind if isinstance(kind, types.StringLiteral) else types.unliteral(kind)

        return python, fold_arguments(
            python,
            args,
            kws,
            lambda index, parameter, kind: general(kind),
            lambda index, parameter, value: cpu_target.typing_context.resolve_value_type(value),
            lambda index, parameter, kinds: types.StarArgTuple([*map(general, kinds)]),
        )

    def compile(self, function: Any, kinds: tuple[Any, ...], returns: Any = None) -> Any:
        key = function, tuple(kinds)
        if key not in self._compiled:
            self._watch_function(function)
            self._compiled[key] = refusal(f"{function.__qualname__} is recursive. Use a loop.")
            try:
                self._compiled[key] = self._translate(function, kinds, returns)
            except (
                errors.NumbaError,
                errors.UnsupportedBytecodeError,
                NotImplementedError,
            ) as error:
                self._compiled[key] = located(error, function, kinds)
        if isinstance(self._compiled[key], Exception):
            raise errors.TypingError(self._compiled[key].args[0])
        return self._compiled[key]

    def _translate(self, function: Any, kinds: tuple[Any, ...], returns: Any) -> Any:
        if hasattr(function, "__wrapped__"):  # Numba would take the wrapped function's parameters.
            parts = function.__code__, function.__globals__, None, function.__defaults__
            function = FunctionType(*parts, function.__closure__)
        flags = compiler.Flags()
        flags.nrt = flags.boundscheck = True
        flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
        flags.forceinline = len(function.__code__.co_code) < _INLINED_BYTECODE
        typing, target = cpu_target.typing_context, cpu_target.target_context
        return compiler.compile_extra(
            typing, target, function, kinds, returns, flags, {}, self._library, self._pipeline
        )

    def call(self, context: Any, builder: Any, function: Any, kinds: Any, args: Any) -> Any:
        """Generate a call to one of the unit's functions."""
        compiled = self.compile(function, kinds)
        return user_function(compiled.fndesc, ())(context, builder, compiled.signature, args)

    def link(self, entry: Any, kinds: tuple[Any, ...]) -> int:
        """Compile `entry` and all that it reaches, and return the address of its machine code."""
        token = _CURRENT.set(self)
        try:
            name = self.compile(entry, kinds, types.none).fndesc.mangled_name
        finally:
            _CURRENT.reset(token)
        functions = [each for each in self._compiled.values() if not isinstance(each, Exception)]
        for each in functions:
            if each.fndesc.mangled_name != name:  # Private functions vanish once inlined.
                self._library.get_function(each.fndesc.mangled_name).linkage = "internal"
        address = self._library.get_pointer_to_function(name)
        for each in functions:  # `print` finds its constants through these.
            environment = each.target_context.get_env_name(each.fndesc)
            self._library.codegen.set_env(environment, each.environment)
        return address
