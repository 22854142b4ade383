"""Values as text, which Python writes for compiled code: Numba would print a float's type."""

from typing import Any

import numba
from numba import types
from numba.extending import intrinsic, overload

from btcore.engine.compiler.diagnosis import refusal
from btcore.engine.compiler.kinds import ObjectType, SequenceType

# Numbered as in an f-string's bytecode.
_CONVERSIONS: tuple[Any, ...] = (lambda value: value), str, repr, ascii


def formatted(value: Any, conversion: int, specification: str) -> str:
    return format(_CONVERSIONS[conversion](value), specification)


def _require_plain(kind: Any) -> None:
    if isinstance(kind, types.BaseTuple):
        for member in kind:
            _require_plain(member)
    elif isinstance(kind, (ObjectType, SequenceType, types.Callable)):
        raise refusal(f"compiled code cannot show a {kind} as text. Show its numbers instead.")


@intrinsic
def require_printable(typing: Any, value: Any) -> Any:
    _require_plain(value)
    return types.none(value), lambda context, *_: context.get_dummy_value()


@overload(formatted, strict=False)
def _in_python(value: Any, conversion: Any, specification: Any) -> Any:
    _require_plain(value)
    if isinstance(value, types.List):
        raise refusal("compiled code cannot make text of a list. Use np.array(...), or print it.")

    def call_python(value: Any, conversion: int, specification: str) -> str:
        with numba.objmode(text="unicode_type"):
            text = formatted(value, conversion, specification)
        return text

    return call_python


VERSIONS: dict[Any, Any] = {
    str: lambda value: formatted(value, 1, ""),
    repr: lambda value: formatted(value, 2, ""),
}
