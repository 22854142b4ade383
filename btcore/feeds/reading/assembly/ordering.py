"""Putting a part's rows in order of time, in memory or, for a large one, through a scratch file."""

import pickle
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from btcore.arrays import Ints
from btcore.feeds.notes import Notes
from btcore.feeds.reading.columns.fields import SEQUENCE
from btcore.feeds.timed import NEVER, Block, Timed, stack_blocks

_GAPS_FROM_A_BLOCK = 10_000
_ROWS_PER_MARK = 1_024
_VALUES_IN_A_BUCKET = 2**22


class Survey:
    """What one pass over a part's times shows.

    Attributes:
        rows: The number of rows of each asset, in the order in which the assets appear.
        spans: The first and last time of each asset.
        gaps: How often each step of time occurs between an asset's rows, if that was asked for.
        back: How many rows are earlier than the one before them; `forward`, how many are later.
    """

    def __init__(self, blocks: Iterable[Block], *, count_gaps: bool) -> None:
        self.rows = Counter[str]()
        self.spans: dict[str, tuple[int, int]] = {}
        self.gaps: defaultdict[str, Counter[int]] = defaultdict(Counter)
        self.back = self.forward = 0
        self.first, self.last = NEVER, -NEVER
        self._marks: list[Ints] = []
        self._blocks_overlap = self._blocks_touch = False
        self._latest: dict[str, Timed] = {}
        for block in filter(None, blocks):
            spans = [self._add(name, rows, count_gaps) for name, rows in block.items()]
            first, last = min(span[0] for span in spans), max(span[1] for span in spans)
            self._blocks_overlap |= first < self.last
            self._blocks_touch |= first == self.last
            self.first, self.last = min(self.first, first), max(self.last, last)
        self._latest.clear()

    def _add(self, name: str, rows: Timed, count_gaps: bool) -> tuple[int, int]:
        back, forward = _steps(rows)
        first, last = rows.time[[0, -1]] if not back else (rows.time.min(), rows.time.max())
        if name in self._latest:
            seam = stack_blocks([{name: self._latest[name]}, {name: rows[:1]}])[name]
            back, forward = np.add((back, forward), _steps(seam))
        self._latest[name] = rows[np.array([-1])]
        self.back, self.forward = self.back + int(back), self.forward + int(forward)
        if count_gaps:
            gaps = np.diff(np.sort(rows.time, kind="stable")[:_GAPS_FROM_A_BLOCK])
            lengths, counts = np.unique(gaps, return_counts=True)
            self.gaps[name].update(dict(zip(lengths.tolist(), counts.tolist(), strict=True)))
        self._marks.append(rows.time[-self.rows[name] % _ROWS_PER_MARK :: _ROWS_PER_MARK].copy())
        self.rows[name] += len(rows)
        before = self.spans.get(name, (NEVER, -NEVER))
        self.spans[name] = min(before[0], int(first)), max(before[1], int(last))
        return int(first), int(last)

    @property
    def newest_first(self) -> bool:
        return self.back > self.forward

    def write(self, notes: Notes) -> None:
        if self.newest_first:
            notes.say("The rows were newest first, and were reversed.")
        notes.count(
            "Rows out of order, which a stable sort put right", min(self.back, self.forward)
        )

    def in_order(self, block: Block) -> Block:
        if not self.back:
            return {name: _without_sequence(rows) for name, rows in block.items()}
        return {name: _without_sequence(self._sorted(rows)) for name, rows in block.items()}

    def _sorted(self, rows: Timed) -> Timed:
        order = np.arange(len(rows))[:: -1 if self.newest_first else 1]
        if SEQUENCE in rows.series.columns:
            order = order[np.argsort(rows.series.columns[SEQUENCE][order], kind="stable")]
        return rows[order[np.argsort(rows.time[order], kind="stable")]]

    def ordered(self, blocks: Iterable[Block]) -> Iterator[Block]:
        """The surveyed blocks, none with a row earlier than one in the block before."""
        if self._blocks_overlap or (self._blocks_touch and self.back):
            blocks = self._regrouped(blocks)
        return map(self.in_order, filter(None, blocks))

    def _regrouped(self, blocks: Iterable[Block]) -> Iterator[Block]:
        """Deal the rows into ranges of time on disk, then read back one range at a time."""
        places: defaultdict[int, list[int]] = defaultdict(list)
        edges = None
        with tempfile.TemporaryFile(prefix="btcore-") as scratch:
            for block in blocks:
                for name, rows in block.items():
                    if edges is None:
                        size = _VALUES_IN_A_BUCKET // (1 + len(rows.series.columns))
                        edges = np.sort(np.concatenate(self._marks))[:: 1 + size // _ROWS_PER_MARK]
                    buckets = edges.searchsorted(rows.time, "right")
                    order = np.argsort(buckets, kind="stable")
                    for picked in np.split(order, np.flatnonzero(np.diff(buckets[order])) + 1):
                        places[buckets[picked[0]]].append(scratch.tell())
                        pickle.dump({name: rows[picked]}, scratch)
            for bucket in sorted(places):
                pieces = []
                for place in places[bucket]:
                    scratch.seek(place)
                    pieces.append(pickle.load(scratch))  # Only ever what was written just above.
                yield stack_blocks(pieces)


def _steps(rows: Timed) -> tuple[int, int]:
    """How many rows step back in time, and how many forward. A vendor's sequence breaks ties."""
    before, after = rows.time[:-1], rows.time[1:]
    back, forward = after < before, after > before
    if (sequence := rows.series.columns.get(SEQUENCE)) is not None:
        back |= (after == before) & (sequence[1:] < sequence[:-1])
    return int(np.count_nonzero(back)), int(np.count_nonzero(forward))


def _without_sequence(rows: Timed) -> Timed:
    columns = {name: values for name, values in rows.series.columns.items() if name != SEQUENCE}
    return Timed(rows.time, replace(rows.series, columns=columns))
