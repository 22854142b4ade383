"""Arrays of rational numbers, in which sums and products of floats have no rounding error."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from btcore.arrays import Flags, Floats

_BLOCK = 1 << 16  # Python's integers are large, so only this many exist at a time.


@dataclass(frozen=True)
class Exact:
    """Python integers over one denominator, which is many times faster than Fractions."""

    numerators: Any
    denominator: int

    @classmethod
    def of(cls, values: Floats, over: int = 1) -> "Exact":
        mantissas, exponents = np.frexp(values)
        least = int(exponents.min(initial=0))
        whole = np.ldexp(mantissas, 53).astype(np.int64).astype(object)
        return cls(whole << (exponents - least).astype(object), over << (53 - least))

    def over(self, denominator: int) -> Any:
        scale = denominator // self.denominator
        return self.numerators if scale == 1 else self.numerators * scale

    def __add__(self, other: "Exact") -> "Exact":
        common = math.lcm(self.denominator, other.denominator)
        return Exact(self.over(common) + other.over(common), common)

    def __mul__(self, other: "Exact") -> "Exact":
        return Exact(self.numerators * other.numerators, self.denominator * other.denominator)

    def __abs__(self) -> "Exact":
        return Exact(abs(self.numerators), self.denominator)

    def rounded(self) -> Floats:
        return np.asarray(self.numerators / self.denominator, np.float64)


def running_totals(terms: Callable[[slice], Exact], restarts: Flags) -> Floats:
    """Cumulative sums that begin anew at each restart, each rounded just once."""
    totals, carried = np.empty(len(restarts)), Exact(np.zeros(1, object), 1)
    for start in range(0, len(restarts), _BLOCK):
        part = slice(start, start + _BLOCK)
        block = terms(part)
        common = math.lcm(block.denominator, carried.denominator)
        sums = np.concatenate([[0], carried.over(common), block.over(common)]).cumsum()
        begun = np.maximum.accumulate(restarts[part] * np.arange(1, len(sums) - 1))
        own = sums[2:] - sums[begun]
        totals[part], carried = Exact(own, common).rounded(), Exact(own[-1:], common)
    return totals
