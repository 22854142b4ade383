"""Versions of the builtins for which Numba returns a wrong number where Python raises."""

import math
from typing import Any

_LIMIT = 2.0**63
_NOT_WHOLE = "cannot convert NaN, infinity or a number beyond 64 bits to an integer"
_DOMAIN = "math domain error"
NOT_REAL = "a negative number was raised to a fractional power."
UNSEEDED = "this generator does not follow the run's seed. Draw from ctx.random() instead."


def is_random(function: Any) -> bool:
    owner = getattr(function, "__self__", None)
    modules = getattr(function, "__module__", None), type(owner).__module__
    return any(f"{module}.".startswith(("random.", "numpy.random.")) for module in modules)


def _whole(convert: Any) -> Any:
    def checked(number: float) -> int:
        plain = +number  # An enum or an optional becomes its number.
        if isinstance(plain, int):  # Numba would round it as a float, and lose digits of a time.
            return plain
        if not abs(plain) < _LIMIT:
            raise ValueError(_NOT_WHOLE)
        return convert(plain)

    checked.__qualname__ = convert.__name__  # For messages.
    return checked


def _within(function: Any, low: float, high: float) -> Any:
    def checked(number: float) -> float:
        if number < low or number > high:
            raise ValueError(_DOMAIN)
        return function(number)

    checked.__qualname__ = function.__name__
    return checked


def require_real_power(base: Any, exponent: Any) -> None:
    if isinstance(base, int) and isinstance(exponent, int) and exponent < 0:
        raise ValueError("an integer was raised to a negative power. Make it a float: 10.0 ** n.")
    if isinstance(base, (int, float)) and isinstance(exponent, float) and base < 0 < exponent % 1:
        raise ValueError(NOT_REAL)


def require_assigned(assigned: bool) -> None:
    if not assigned:
        raise UnboundLocalError("a local variable was read on a path that never assigned it.")


VERSIONS: dict[Any, Any] = {
    **{each: _whole(each) for each in (int, round, math.floor, math.ceil, math.trunc)},
    **{each: _within(each, math.ulp(0), math.inf) for each in (math.log, math.log2, math.log10)},
    **{each: _within(each, -1.0, 1.0) for each in (math.acos, math.asin)},
    math.log1p: _within(math.log1p, math.nextafter(-1, 0), math.inf),
    math.sqrt: _within(math.sqrt, 0.0, math.inf),
}
