"""The decorator for the package's own compiled functions, which are cached on disk."""

import contextlib
import hashlib
import inspect
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.extending import register_jitable

_ENGINE = Path(__file__).parent
Function = TypeVar("Function", bound=Callable[..., Any])


@cache
def _digest(folder: Path) -> str:
    sources = b"".join(path.read_bytes() for path in sorted(folder.rglob("*.py")))
    return hashlib.sha256(sources).hexdigest()


class _LabelledFiles(IndexDataCacheFile):
    """Two processes can give one file name to two versions of a kernel, so each file names its own.

    Otherwise every later run would call the wrong machine code.
    """

    def save(self, key: Any, data: Any) -> None:
        super().save(key, ((key, self._version), data))

    def load(self, key: Any) -> Any:
        label, data, *_ = super().load(key) or (None, None)
        return data if label == (key, self._version) else None


class _FolderCache(FunctionCache):
    """Numba watches a kernel's own file only, and would miss an edit to what it uses."""

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._cache_file.__class__ = _LabelledFiles

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        folder = Path(inspect.getfile(self._py_func)).parent
        return super()._index_key(signature, codegen), _digest(folder), _digest(_ENGINE)


def kernel_with(**options: Any) -> Callable[[Function], Function]:
    """`kernel`, with further options for `numba.njit`."""

    def decorate(function: Function) -> Function:
        compiled = numba.njit(function, **{"nogil": True, "no_cfunc_wrapper": True, **options})
        with contextlib.suppress(RuntimeError):  # No folder is writable: compile in each process.
            compiled._cache = _FolderCache(function)
        return cast(Function, compiled)

    return decorate


def kernel(function: Function) -> Function:
    """Compile on first call, release the GIL, and cache until its folder or the engine changes."""
    return kernel_with()(function)


def inlined(function: Function) -> Function:
    """A step of the loop. It may not allocate, and so pays for no reference counting."""
    return cast(Function, register_jitable(_nrt=False, forceinline=True)(function))


def routine(function: Function) -> Function:
    """Like `inlined`, for a step that is too long or too rare to copy to each of its callers."""
    return cast(Function, register_jitable(_nrt=False)(function))


def machine_code(function: Any, *signature: Any) -> tuple[Callable[..., Any], int]:
    """A kernel for one signature: as a callable that skips dispatch, and as an address."""
    entry = function.compile(signature)
    compiled = function.overloads[signature]
    return entry, compiled.library.get_pointer_to_function(compiled.fndesc.mangled_name)
