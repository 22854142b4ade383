"""A result's PnL and drawdown over time, for one episode or averaged over many."""

from dataclasses import dataclass

import numpy as np

from btcore.arrays import Floats, Ints
from btcore.engine.kernels import kernel
from btcore.reports.decimation import buckets, extremes
from btcore.results.history import EveryTick, History

PERCENTILES = 5, 95
_BAND_POINTS = 120


class FirstEpisode:
    """Where the rows of a history's first episode lie, without an array as long as they are."""

    def __init__(self, history: History) -> None:
        self.length = int(history.edges[1])
        self.time = None if history.time is None else history.time[: self.length]
        self._ticks = None if isinstance(history, EveryTick) else history.tick
        self._buckets = buckets(self.length, self.time)

    def ticks(self, rows: Ints) -> Ints:
        return rows if self._ticks is None else self._ticks[rows]

    def outline(self, values: Floats) -> Ints:
        """The rows that a chart of `values` needs."""
        return extremes(values, self._buckets)


@dataclass(frozen=True)
class Curves:
    """Means over episodes, thinned if long. An episode that has ended keeps its last value.

    Attributes:
        time: The time of each tick, if there is one episode and it has a clock.
        drawdown: The distance below the highest PnL so far, counting the start, as zero or less.
        band: Some of the ticks, and the `PERCENTILES` of PnL there, if there are several episodes.
    """

    ticks: Ints
    time: Ints | None
    pnl: Floats
    drawdown: Floats
    band: tuple[Ints, Floats, Floats] | None


def curves_of(history: History) -> Curves:
    return _of_one(history) if len(history.edges) == 2 else _of_many(history)


def _of_one(history: History) -> Curves:
    episode = FirstEpisode(history)
    rows, drawdown = _with_troughs(history.pnl, episode.outline(history.pnl))
    time = None if episode.time is None else episode.time[rows]
    return Curves(episode.ticks(rows), time, history.pnl[rows], drawdown, None)


def _of_many(history: History) -> Curves:
    edges, lengths = history.edges, np.diff(history.edges)
    if isinstance(history, EveryTick):
        ticks, columns = np.arange(lengths.max()), None
    else:
        ticks, columns = np.unique(history.tick, return_inverse=True)
    shown = np.unique(np.linspace(0, len(ticks) - 1, _BAND_POINTS).astype(np.int64))
    sampled = np.zeros((len(shown), len(lengths)))
    changes = _changes(history.pnl, edges, columns, len(ticks), shown, sampled)
    pnl, drawdown = np.cumsum(changes, axis=1) / len(lengths)
    low, high = np.percentile(sampled, PERCENTILES, axis=1, overwrite_input=True)
    cuts = buckets(len(ticks))
    rows = np.union1d(extremes(pnl, cuts), extremes(drawdown, cuts))
    return Curves(ticks[rows], None, pnl[rows], drawdown[rows], (ticks[shown], low, high))


@kernel
def _with_troughs(pnl: Floats, rows: Ints) -> tuple[Ints, Floats]:
    """`rows` and the deepest drawdown between each two of them, with the drawdown at all these."""
    kept, drawdown = np.empty(2 * len(rows), np.int64), np.empty(2 * len(rows))
    count, start, peak = 0, 0, 0.0
    for stop in rows:
        trough, depth = start, 0.0
        for row in range(start, stop):
            if pnl[row] > peak:
                peak = pnl[row]
            elif pnl[row] - peak < depth:
                trough, depth = row, pnl[row] - peak
        if depth:
            kept[count], drawdown[count] = trough, depth
            count += 1
        peak = max(peak, pnl[stop])
        kept[count], drawdown[count] = stop, pnl[stop] - peak
        count, start = count + 1, stop + 1
    return kept[:count], drawdown[:count]


@kernel
def _changes(
    pnl: Floats, edges: Ints, columns: Ints | None, width: int, shown: Ints, sampled: Floats
) -> tuple[Floats, Floats]:
    """The summed changes of PnL and drawdown by column. `sampled` gets the PnLs at those `shown`.

    Without `columns`, a row's column is its place in its episode.
    """
    gains, falls = np.zeros(width), np.zeros(width)
    for episode in range(len(edges) - 1):
        level = peak = fall = 0.0
        sample = 0
        for row in range(edges[episode], edges[episode + 1]):
            column = row - edges[episode] if columns is None else columns[row]
            while shown[sample] < column:
                sampled[sample, episode] = level
                sample += 1
            peak = max(peak, pnl[row])
            gains[column] += pnl[row] - level
            falls[column] += pnl[row] - peak - fall
            level, fall = pnl[row], pnl[row] - peak
        for later in range(sample, len(shown)):
            sampled[later, episode] = level
    return gains, falls
