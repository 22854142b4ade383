"""Says where a strategy failed: the episode, the tick and, where it is known, the line."""

import bdb
import traceback
from functools import cache
from typing import Any

from btcore.engine.places import describe_line, is_ours
from btcore.errors import BtcoreError, StrategyError, suggest


@cache
def _also(original: Any) -> type[StrategyError]:
    """A StrategyError that `except ZeroDivisionError`, or whichever it was, still catches."""
    builtin = next(cls for cls in original.__mro__ if cls.__module__ == "builtins")
    simple = original.__init__ is builtin.__init__ and not issubclass(original, UnicodeError)
    if issubclass(original, (BtcoreError, BaseExceptionGroup)) or not simple:
        return StrategyError

    def reduce(error: Exception) -> Any:
        return _rebuild, (original, str(error))

    members = {
        "__module__": StrategyError.__module__,
        "__reduce__": reduce,
        "__str__": Exception.__str__,
    }
    return type(StrategyError.__name__, (StrategyError, original), members)


def _rebuild(original: Any, message: str) -> StrategyError:
    return _also(original)(message)


def strategy_failure(error: Exception, place: str, compiled: bool = False) -> StrategyError:
    """`error`, which arose in a strategy's code, with the user's innermost line."""
    if isinstance(error, bdb.BdbQuit):  # The user has left the debugger.
        raise error
    cause = str(error) if isinstance(error, BtcoreError) else f"{type(error).__name__}: {error}"
    if isinstance(error, AttributeError) and error.name and error.obj is not None:
        public = [name for name in dir(error.obj) if not name.startswith("_")]
        cause += f". {suggest(error.name, public)}"
    lines = [f"{place}: {cause}"]
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not is_ours(frame.filename) and "site-packages" not in frame.filename
    ]
    if frames:
        lines.append(describe_line(frames[-1].filename, frames[-1].lineno or 0))
    elif compiled:
        lines.append("To see the line, run it with compiled=False.")
    return _rebuild(type(error), "\n".join(lines))
