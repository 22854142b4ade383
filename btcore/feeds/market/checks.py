"""Checks on the values that define a simulated market."""

import numpy as np
from numpy.typing import ArrayLike

from btcore.arrays import Floats
from btcore.errors import SettingError
from btcore.text import counted

MAX_LEVELS = 1_000
_MAX_MAGNITUDE = 1e100  # Squares of prices and of their moves must stay finite.

Matrix = tuple[tuple[float, ...], ...]


def checked_numbers(name: str, value: ArrayLike) -> Floats:
    try:
        array = np.asarray(value)
    except ValueError:
        raise SettingError(f"{name}={value!r:.80}: its rows differ in length.") from None
    if array.dtype.kind not in "iuf" or not (np.abs(array.astype(float)) < _MAX_MAGNITUDE).all():
        raise SettingError(f"{name}={value!r:.80}: give finite numbers, below {_MAX_MAGNITUDE:g}.")
    return array.astype(np.float64)


def checked_number(name: str, value: ArrayLike) -> float:
    if (array := checked_numbers(name, value)).ndim:
        raise SettingError(f"{name}={value!r:.80}: give one number.")
    return float(array)


def checked_levels(name: str, value: ArrayLike, *, signed: bool = False) -> tuple[float, ...]:
    levels = np.atleast_1d(checked_numbers(name, value))
    if levels.ndim > 1 or not 0 < len(levels) <= MAX_LEVELS:
        raise SettingError(
            f"{name}={value!r:.80}: give one number, or a list of 1 to {MAX_LEVELS:,} levels."
        )
    if not signed and (levels < 0).any():
        raise SettingError(f"{name}={value!r:.80}: every level must be zero or more.")
    return tuple(levels.tolist())


def checked_rates(parameter: str, value: ArrayLike, levels: int) -> Matrix:
    """The rates between levels, with zeros on the diagonal."""
    name = f"{parameter}_rates"
    given = checked_numbers(name, value)
    if given.shape not in ((), (levels, levels)):
        raise SettingError(
            f"{name} has the shape {given.shape}, but {parameter} has {counted(levels, 'level')}. "
            f"Give one rate, or a {levels} x {levels} matrix."
        )
    rates = np.where(np.eye(levels, dtype=bool), 0.0, given)
    if (rates < 0).any():
        raise SettingError(f"{name}={value!r:.80}: rates between levels must be zero or more.")
    if given.ndim:
        diagonal = given.diagonal()
        if diagonal.any() and not np.allclose(diagonal, -rates.sum(axis=1), rtol=1e-3, atol=0):
            raise SettingError(
                f"{name} has the diagonal {diagonal.tolist()!r:.80}. It holds rates per unit of "
                "time, not probabilities: make the diagonal zero, or each row sum to zero."
            )
    return tuple(map(tuple, rates.tolist()))
