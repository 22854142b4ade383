"""Thinning a long series for a chart without losing its spikes."""

import numpy as np

from btcore.arrays import Floats, Ints
from btcore.engine.kernels import kernel

MOST_ROWS = 100_000
_BUCKETS = MOST_ROWS // 8  # PnL and drawdown each keep up to four rows of one.


def buckets(length: int, time: Ints | None = None) -> Ints:
    """Edges for `extremes`, far finer than a chart's pixels. A short series loses no row."""
    if length <= MOST_ROWS:
        return np.arange(length + 1)
    if time is None:
        return np.linspace(0, length, _BUCKETS).astype(np.int64)
    by_rows = np.linspace(0, length, _BUCKETS // 2).astype(np.int64)
    by_time = time.searchsorted(np.linspace(time[0], time[-1], _BUCKETS // 2).astype(np.int64))
    return np.union1d(by_rows, by_time)


@kernel
def extremes(values: Floats, edges: Ints) -> Ints:
    """The indices of the first, lowest, highest and last value between each two `edges`.

    A line through them covers the same pixels as the whole series, at one pixel per bucket.
    """
    kept = np.empty(4 * len(edges), np.int64)
    count = 0
    for bucket in range(len(edges) - 1):
        first, stop = edges[bucket], edges[bucket + 1]
        if first == stop:
            continue
        lowest = highest = first
        low, high = np.inf, -np.inf
        for index in range(first, stop):
            if values[index] < low:
                lowest, low = index, values[index]
            if values[index] > high:
                highest, high = index, values[index]
        for index in (first, min(lowest, highest), max(lowest, highest), stop - 1):
            if count == 0 or index > kept[count - 1]:
                kept[count] = index
                count += 1
    return kept[:count]
