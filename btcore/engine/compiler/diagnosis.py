"""Reduces Numba's long reports to the user's line and the cause."""

import re
from typing import Any

from numba import types
from numba.core.errors import TypingError

from btcore.engine.places import describe_line, is_ours

# Numba quotes an error's text in each enclosing one, so the cause and place travel inside it.
_CAUSE = re.compile("⟦(.*?)⟧", re.DOTALL)
_PLACE = re.compile(r"⟪(\d+) (.*?)⟫")
_COLOURS = re.compile(r"\x1b\[[\d;]*m")
_WRONG_ARGUMENTS = "cannot take values of these types"
_NOT_CALLED = "{0} is used here without being called. Add the brackets."
_REWORDINGS = {
    r">>> [^\n]*?\bfunction ([\w.<>]+)": _NOT_CALLED,
    r"Invalid use of ((?:float|int)\d+|bool) with parameters": (
        "a value of type {0} is called here, but it is not a method. Remove the brackets."
    ),
    r"Unknown attribute '(hour|minute|second|date|time|weekday|day)' of type int64": (
        "ctx.time is a number of nanoseconds. For the time of day, use bt.indicators.Clock."
    ),
    r"(?:>>> mod\(Literal\[str|Unknown attribute 'format'|Untyped global name 'format')": (
        "write an f-string, which is how compiled code formats text."
    ),
    r"Untyped global name 'breakpoint'": "breakpoints work only in plain Python.",
    r"Unknown attribute '(\w+)' of type ([^\n]+)": "compiled code has no attribute {0!r} on {1}.",
    r"No implementation of function.*?>>> ([^\n]+)": "this operation cannot be compiled: {0}.",
    r"Cannot unify (.+?) and (.+?) for '(\w+)": "{2!r} is {0} on one path and {1} on another.",
    r"Can't unify return type from the following types: ([^\n]+)": (
        "this function returns values of unlike types: {0}."
    ),
    r"use of yield in a closure": (
        "generator expressions cannot be compiled. Write a list comprehension or a loop."
    ),
    r"unsupported opcode \(STORE_GLOBAL\)": (
        "a global cannot be assigned to. Keep the value as state in setup."
    ),
    r"unsupported opcode \(IMPORT_NAME\)": "imports belong at the top of the file.",
}


def refusal(cause: str) -> TypingError:
    return TypingError(f"⟦{cause}⟧")


def _cause(report: str) -> str:
    if ours := _CAUSE.search(report):
        return ours[1]
    for pattern, wording in _REWORDINGS.items():
        if found := re.search(pattern, report, re.DOTALL):
            return wording.format(*found.groups())
    lines = [line.strip() for line in report.splitlines()]
    return next((line for line in lines if line and not line.startswith("Failed in")), "unknown")


def _wrong_arguments(function: Any, kinds: Any) -> TypingError:
    arguments = dict(zip(function.__code__.co_varnames, kinds, strict=False))
    written = kinds[1:] if "self" in arguments else kinds
    given = [str(types.unliteral(kind)) for kind in written if kind != types.none]
    cause = f"{function.__qualname__}() {_WRONG_ARGUMENTS}: {', '.join(given)}."
    for kind in (each for each in given if each.startswith("function ")):
        cause += " " + _NOT_CALLED.format(kind.removeprefix("function "))
    if isinstance(arguments.get("asset"), types.StringLiteral | types.UnicodeType):
        cause += " An asset is an index. Look it up in setup, with info.names.index(name)."
    return refusal(cause)


def located(error: Exception, function: Any, kinds: Any) -> TypingError:
    """An error from compiling `function`, with the innermost line that is the user's own."""
    report = _COLOURS.sub("", str(error))
    code = function.__code__
    if place := _PLACE.search(report):
        where = place[0]
    elif is_ours(code.co_filename):
        where = ""
        if not _CAUSE.search(report) or _WRONG_ARGUMENTS in report:  # Its insides would not help.
            return _wrong_arguments(function, kinds)
    else:
        lines = re.findall(rf'{re.escape(code.co_filename)}(?:", line | \(|:)(\d+)', report)
        line = lines[0] if lines else code.co_firstlineno
        if getattr(getattr(error, "loc", None), "filename", None) == code.co_filename:
            line = error.loc.line  # type: ignore[attr-defined]
        where = f"⟪{line} {code.co_filename}⟫"
    return TypingError(f"⟦{_cause(report)}⟧{where}")


def explanation(error: TypingError, strategy: str) -> str:
    place = _PLACE.search(str(error))
    cause = _cause(str(error))
    return "\n".join(
        [
            f"{strategy} cannot be compiled: {cause}",
            *([describe_line(place[2], int(place[1]))] if place else []),
            "To debug it, or to use Python that does not compile, run it with compiled=False.",
        ]
    )
