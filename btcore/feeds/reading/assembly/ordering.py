"""Putting a part's rows in order of time, in memory or, for a large one, through a scratch file."""

import pickle
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from btcore.arrays import Floats, Ints
from btcore.feeds.notes import Notes
from btcore.feeds.reading.columns.fields import SEQUENCE
from btcore.feeds.reading.columns.lookalikes import refuse_stacked_assets
from btcore.feeds.reading.parts import UNNAMED
from btcore.feeds.timed import NEVER, Block, Timed, stack_blocks

_GAPS_FROM_A_BLOCK = 10_000
_LABELS = 24
_ROWS_PER_MARK = 1_024
_VALUES_IN_A_BUCKET = 2**22


class Survey:
    """What one pass over a part's times shows.

    Attributes:
        rows: The number of rows of each asset, in the order in which the assets appear.
        spans: The first and last time of each asset.
        gaps: How often each step of time occurs between an asset's rows, if that was asked for.
        all_gaps: Those of all the assets together.
        labels: Some of each asset's times, if the gaps were asked for.
        doubted: The table's label, if nothing vouches that its unnamed rows are of one asset.
        back: How many rows are earlier than the one before them; `forward`, how many are later.
    """

    def __init__(self, blocks: Iterable[Block], *, count_gaps: bool, doubted: str | None) -> None:
        self.doubted = doubted
        self.rows = Counter[str]()
        self.spans: dict[str, tuple[int, int]] = {}
        self.gaps: defaultdict[str, Counter[int]] = defaultdict(Counter)
        self.all_gaps = Counter[int]()
        self.labels: dict[str, Ints] = {}
        self.back = self.forward = 0
        self.first, self.last = NEVER, -NEVER
        self._marks: list[Ints] = []
        self._blocks_overlap = self._blocks_touch = False
        self._latest: dict[str, tuple[int, float]] = {}
        for block in filter(None, blocks):
            # The assets of a wide table share one array of times, which is looked at once.
            sharing = defaultdict(list)
            for name, rows in block.items():
                sharing[id(rows.time)].append(name)
            spans = [self._add(names, block[names[0]], count_gaps) for names in sharing.values()]
            first, last = min(span[0] for span in spans), max(span[1] for span in spans)
            self._blocks_overlap |= first < self.last
            self._blocks_touch |= first == self.last
            self.first, self.last = min(self.first, first), max(self.last, last)

    def _add(self, names: list[str], rows: Timed, count_gaps: bool) -> tuple[int, int]:
        time, sequence = rows.time, rows.series.columns.get(SEQUENCE)
        back, forward = _steps(time, sequence)
        ordered = np.sort(time) if back else time
        first, last = int(ordered[0]), int(ordered[-1])
        begins, ends = ((time[at], 0 if sequence is None else sequence[at]) for at in (0, -1))
        latest = self._latest.get(names[0], begins)
        self.back += back + bool(begins < latest)
        self.forward += forward + bool(begins[0] > latest[0])
        self._latest[names[0]] = ends
        marks = time[-self.rows[names[0]] % _ROWS_PER_MARK :: _ROWS_PER_MARK].copy()
        if count_gaps:
            lengths, counts = np.unique(np.diff(ordered[:_GAPS_FROM_A_BLOCK]), return_counts=True)
            gaps = dict(zip(lengths.tolist(), counts.tolist(), strict=True))
            self.all_gaps.update(gaps)
            labels = ordered[:_LABELS].copy()
        for name in names:
            if count_gaps:
                self.gaps[name].update(gaps)
                self.labels.setdefault(name, labels)
            self._marks.append(marks)
            self.rows[name] += len(time)
            before = self.spans.get(name, (NEVER, -NEVER))
            self.spans[name] = min(before[0], first), max(before[1], last)
        return first, last

    @property
    def newest_first(self) -> bool:
        return self.back > self.forward

    @property
    def in_runs(self) -> bool:
        """Whether time mostly goes one way, unlike that of rows sorted on another column."""
        return 3 * min(self.back, self.forward) < max(self.back, self.forward)

    def write(self, notes: Notes) -> None:
        if self.newest_first:
            notes.say("The rows were newest first, and were reversed.")
        notes.count(
            "Rows out of order, which a stable sort put right", min(self.back, self.forward)
        )

    def in_order(self, block: Block) -> Block:
        ordered = {name: _without_sequence(self._sorted(rows)) for name, rows in block.items()}
        if self.doubted and self.back and self.in_runs and UNNAMED in block:
            prices = (each[UNNAMED].series.sides[0] for each in (block, ordered))
            refuse_stacked_assets(self.doubted, *prices)
        return ordered

    def _sorted(self, rows: Timed) -> Timed:
        if not self.back:
            return rows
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


def _steps(time: Ints, sequence: Floats | None) -> tuple[int, int]:
    """How many rows step back in time, and how many forward. A vendor's sequence breaks ties."""
    before, after = time[:-1], time[1:]
    back, forward = after < before, after > before
    if sequence is not None:
        back |= (after == before) & (sequence[1:] < sequence[:-1])
    return int(np.count_nonzero(back)), int(np.count_nonzero(forward))


def _without_sequence(rows: Timed) -> Timed:
    if SEQUENCE not in rows.series.columns:
        return rows
    columns = {name: values for name, values in rows.series.columns.items() if name != SEQUENCE}
    return rows.having(columns=columns)
