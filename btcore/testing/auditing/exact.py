"""Arrays of rational numbers, in which sums and products of floats have no rounding error."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from btcore.arrays import Flags, Floats

_BLOCK = 1 << 12  # Python's integers are large, so only this many exist at a time.


@dataclass(frozen=True)
class Exact:
    """Python integers over one denominator, which is many times faster than Fractions.

    `numerators` is an array, or one integer that stands for every row.
    """

    numerators: Any
    denominator: int

    @classmethod
    def of(cls, values: Floats, over: int = 1) -> "Exact":
        if (values == values[0]).all():  # As rates and multipliers are.
            numerator, denominator = float(values[0]).as_integer_ratio()
            return cls(numerator, denominator * over)
        mantissas, exponents = np.frexp(values)
        least = int(exponents.min(initial=0))
        whole = np.ldexp(mantissas, 53).astype(np.int64).astype(object)
        return cls(whole << (exponents - least).astype(object), over << (53 - least))

    def over(self, denominator: int) -> Any:
        return _product(self.numerators, denominator // self.denominator)

    def __add__(self, other: "Exact") -> "Exact":
        if _is(other.numerators, 0):
            return self
        common = math.lcm(self.denominator, other.denominator)
        return Exact(self.over(common) + other.over(common), common)

    def __mul__(self, other: "Exact") -> "Exact":
        return Exact(
            _product(self.numerators, other.numerators), self.denominator * other.denominator
        )

    def __abs__(self) -> "Exact":
        return Exact(abs(self.numerators), self.denominator)

    def rounded(self) -> Floats:
        return np.asarray(self.numerators / self.denominator, np.float64)


def _is(numerators: Any, number: int) -> bool:
    return isinstance(numerators, int) and numerators == number


def _product(numerators: Any, factor: Any) -> Any:
    return 0 if _is(factor, 0) else numerators if _is(factor, 1) else numerators * factor


def running_totals(terms: Callable[[slice], Exact], restarts: Flags) -> Floats:
    """Cumulative sums that begin anew at each restart, each rounded just once."""
    totals, carried = np.empty(len(restarts)), Exact(0, 1)
    for start in range(0, len(restarts), _BLOCK):
        part = slice(start, start + _BLOCK)
        block = terms(part)
        common = math.lcm(block.denominator, carried.denominator)
        sums = np.zeros(2 + len(restarts[part]), object)
        sums[1], sums[2:] = carried.over(common), block.over(common)
        sums = sums.cumsum()
        begun = np.maximum.accumulate(restarts[part] * np.arange(1, len(sums) - 1))
        own = sums[2:] - sums[begun]
        totals[part], carried = Exact(own, common).rounded(), Exact(own[-1], common)
    return totals
