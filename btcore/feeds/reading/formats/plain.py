"""A fast path for large files of nothing but plain decimal numbers, such as LOBSTER's.

It gives the bits that polars would, at about twice the speed, and leaves any block that has
something else in it (a quote, a space, an exponent, a short row) to polars.
"""

import numpy as np
import polars as pl
from numba import uint64

from btcore.arrays import Bytes, Flags, Floats, Ints
from btcore.engine.kernels import inlined, kernel, kernel_with
from btcore.feeds.reading.tables import Types

_NEWLINE, _RETURN, _QUOTE, _MINUS, _POINT, _ZERO, _NINE = b'\n\r"-.09'
_MAX_DIGITS = 18  # As many as an int64 always holds.
_POWERS = np.array([float(10**power) for power in range(_MAX_DIGITS + 1)])


def parse(block: bytes, separator: str, width: int, types: Types) -> pl.DataFrame | None:
    """Some columns of a block, as Float64 or Int64, or None if it is not that simple."""
    if not block.endswith(b"\n"):
        return None
    text = np.frombuffer(block, dtype=np.uint8)
    slots, whole = np.full(width, -1), np.zeros(width, dtype=np.bool_)
    for slot, (column, dtype) in enumerate(types.items()):
        slots[column], whole[column] = slot, dtype == pl.Int64
    floats = np.empty((len(types), _count_rows(text)))
    integers = floats.view(np.int64)
    if not _parse(text, ord(separator), slots, whole, floats, integers):
        return None
    return pl.DataFrame({str(at): (integers if whole[at] else floats)[slots[at]] for at in types})


@kernel
def _count_rows(text: Bytes) -> int:
    rows = 0
    for at in range(len(text)):
        rows += text[at] == _NEWLINE
    return rows


@kernel_with(error_model="numpy", _nrt=False)
def _parse(
    text: Bytes, separator: int, slots: Ints, whole: Flags, floats: Floats, integers: Ints
) -> bool:
    # No scan passes a line end, and the text ends in one, so `at` stays in bounds.
    at, last = uint64(0), len(slots) - 1
    for row in range(floats.shape[1]):
        for column in range(last + 1):
            slot = slots[column]
            if slot < 0:
                if text[at] == _QUOTE:
                    return False
                while text[at] != separator and text[at] != _NEWLINE:
                    at += uint64(1)
            else:
                negative = text[at] == _MINUS
                start = at + uint64(negative)
                at, digits = _digits(text, start, 0)
                length, decimals = np.int64(at - start), np.int64(0)
                if text[at] == _POINT and not whole[column]:
                    start = at + uint64(1)
                    at, digits = _digits(text, start, digits)
                    decimals = np.int64(at - start)
                if length == 0 or length + decimals > _MAX_DIGITS + whole[column] or digits < 0:
                    return False
                if whole[column]:
                    integers[slot, row] = -digits if negative else digits
                else:
                    value = _quotient(digits, _POWERS[decimals]) if decimals else float(digits)
                    floats[slot, row] = -value if negative else value
                at += uint64(column == last and text[at] == _RETURN)
            if text[at] != (_NEWLINE if column == last else separator):
                return False
            at += uint64(1)
    return True


@inlined
def _digits(text: Bytes, at: int, number: int) -> tuple[int, int]:
    """Append the digits from `at` on to a number, and return where they end."""
    while _ZERO <= text[at] <= _NINE:
        number = number * 10 + (text[at] & 15)
        at += uint64(1)
    return at, number


@inlined
def _quotient(digits: int, power: float) -> float:
    """The float nearest to `digits / power`."""
    rounded = float(digits)
    quotient = rounded / power
    if digits <= 2**53:
        return quotient
    # The digits did not fit a float, so correct by the exact remainder (Dekker's product).
    product = quotient * power
    (a, b), (c, d) = _halves(quotient), _halves(power)
    error = a * c - product + a * d + b * c + b * d
    return quotient + (rounded - product - error + (digits - int(rounded))) / power


@inlined
def _halves(value: float) -> tuple[float, float]:
    scaled = (2**27 + 1) * value
    high = scaled - (scaled - value)
    return high, value - high
