"""Memory for a run's large outputs, taken back from results that have been dropped.

The first write to a page costs more than the arithmetic that fills it, and many times more on a
virtual machine. The pages that are kept here are marked as free, so the system can still take them.
"""

import mmap
import weakref
from collections import defaultdict, deque
from contextlib import suppress
from typing import Any

import numpy as np

_SMALL_BYTES, _HUGE_PAGE = 1 << 20, 1 << 21
_SPARE: dict[str, deque[mmap.mmap]] = defaultdict(lambda: deque(maxlen=4))


def _give_back(purpose: str, region: mmap.mmap) -> None:
    with suppress(OSError):
        region.madvise(mmap.MADV_FREE)
        _SPARE[purpose].append(region)


def _region(purpose: str, size: int) -> mmap.mmap:
    with suppress(IndexError):
        if size <= len(region := _SPARE[purpose].pop()) <= 2 * size:
            return region
    region = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE)
    with suppress(AttributeError, OSError):  # Not every system has huge pages.
        region.madvise(mmap.MADV_HUGEPAGE)
    return region


def output(purpose: str, rows: int, dtype: Any) -> Any:
    """Like `np.empty`. Its memory serves the same purpose again once no view of it is left."""
    size = int(rows) * np.dtype(dtype).itemsize
    if size < _SMALL_BYTES or not hasattr(mmap, "MADV_FREE"):
        return np.empty(rows, dtype)
    region = _region(purpose, size + -size % _HUGE_PAGE)  # Only whole pages are aligned to one.
    array = np.frombuffer(region, dtype, rows)
    weakref.finalize(array, _give_back, purpose, region).atexit = False
    return array


def trimmed(array: Any, rows: int) -> Any:
    """The rows that were written. A few are copied, so that they do not hold on to the rest."""
    return array[:rows].copy() if rows * array.itemsize < _SMALL_BYTES else array[:rows]
