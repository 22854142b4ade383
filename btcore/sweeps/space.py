"""What a sweep varies. A candidate is a point: one number for each axis."""

import math
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from itertools import islice
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from btcore.arrays import Floats
from btcore.errors import SettingError

if TYPE_CHECKING:
    import polars as pl

MAX_CANDIDATES = 10_000_000


@dataclass(frozen=True)
class Between:
    """Any number from `low` to `high`, for a sampler to choose. Whole, if both ends are ints."""

    low: float
    high: float
    log: bool = False

    def __post_init__(self) -> None:
        ends = self.low, self.high
        if not all(isinstance(end, Real) and abs(end) < 2**53 for end in ends) or ends[0] > ends[1]:
            raise SettingError(f"{self}: give two finite numbers, the lower first.")
        if self.log and self.low <= 0:
            raise SettingError(f"{self}: a logarithmic range must lie above zero.")

    @property
    def whole(self) -> bool:
        return isinstance(self.low, Integral) and isinstance(self.high, Integral)


class Axis(NamedTuple):
    """A coordinate is an index into a list of values, or the value itself for `Between`."""

    name: str
    values: Sequence[Any] | Between

    def at(self, coordinate: float) -> Any:
        if isinstance(self.values, Between):
            return int(coordinate) if self.values.whole else float(coordinate)
        return self.values[int(coordinate)]

    def label(self, coordinate: float, digits: int) -> str:
        return spelled(self.at(coordinate), digits)

    @property
    def listed(self) -> bool:
        return not isinstance(self.values, Between)

    @property
    def size(self) -> int | None:
        """How many values it has, or None for a continuum."""
        if isinstance(self.values, Between):
            return int(self.values.high - self.values.low) + 1 if self.values.whole else None
        return len(self.values)

    @property
    def numeric(self) -> bool:
        return isinstance(self.values, Between) or all(
            isinstance(each, Real) and not isinstance(each, bool) for each in self.values
        )


Space = Mapping[str, Iterable[Any] | Between]


def axes_of(space: Space) -> tuple[Axis, ...]:
    if not isinstance(space, Mapping) or not space:
        raise SettingError("Give the values to try by name, as in {'window': [50, 100, 200]}.")
    return tuple(Axis(str(name), _values(name, given)) for name, given in space.items())


def _values(name: str, given: Any) -> Sequence[Any] | Between:
    if isinstance(given, Between):
        return given
    if isinstance(given, (str, bytes, Mapping, Set)) or not isinstance(given, Iterable):
        raise SettingError(f"{name}: {given!r:.60} is not a list. Put the values to try in one.")
    values = [
        each.item() if isinstance(each, (np.number, np.bool_, np.str_)) else each
        for each in islice(given, MAX_CANDIDATES + 1)
    ]
    if not 0 < len(values) <= MAX_CANDIDATES:
        raise SettingError(f"{name}: give from 1 to {MAX_CANDIDATES:,} values to try.")
    return values


def grid(axes: Sequence[Axis]) -> Floats:
    """Every point of axes that all have a size, with the last axis changing fastest."""
    sizes = [axis.size or 0 for axis in axes]
    if (count := math.prod(sizes)) > MAX_CANDIDATES:
        raise SettingError(
            f"This grid has {count:,} candidates, and the limit is {MAX_CANDIDATES:,}. Give fewer "
            "values, or a sampler and trials."
        )
    points = np.indices(sizes, np.float64).reshape(len(sizes), -1).T
    points += [values.low if isinstance(values, Between) else 0 for _, values in axes]
    return points


def values_at(axes: Sequence[Axis], point: Iterable[float]) -> dict[str, Any]:
    return {axis.name: axis.at(place) for axis, place in zip(axes, point, strict=True)}


def spelled(value: Any, digits: int = 6) -> str:
    """A value as tables and charts show it."""
    if isinstance(value, float):
        return f"{value:.{digits}g}"
    return getattr(value, "__name__", None) or str(value)


def column_of(values: Sequence[Any]) -> "pl.Series":
    """Numbers, flags and text as they are, and anything else by name."""
    import polars as pl

    kinds = {type(each) for each in values if each is not None}
    if kinds in ({bool}, {int}, {float}, {str}):
        return pl.Series(values)
    convert = float if kinds == {int, float} else spelled
    return pl.Series([each if each is None else convert(each) for each in values])
