"""One worker's state: a single block of memory, headed by the record that the loop runs from."""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any, Protocol

import numpy as np

from btcore.arrays import Ints
from btcore.engine import records
from btcore.engine.access import FILL_COLUMNS
from btcore.engine.series import DEPTH_FIELDS, Kind, Series, depth_column
from btcore.engine.sizing import toward_zero
from btcore.engine.terms import Interval, Terms
from btcore.errors import FeedError

PARTS: dict[str, np.dtype[Any]] = {
    "run": records.RUN,
    "account": records.ACCOUNT,
    "books": records.BOOK,
    "strategy": np.dtype(np.uint8),
    "context": np.dtype(np.uint8),
    "sources": records.SOURCE,
    "columns": records.COLUMN,
    "warnings": np.dtype(np.int64),
    "new_records": records.RECORD,
    "requests": records.REQUEST,
    "orders": records.WORKING,
    "notices": records.NOTICE,
}
_UNADDRESSED = {"run", "account", "books", "warnings"}  # at a fixed offset, or not the loop's
_CONTEXT_BYTES = 512
_CLOSE = {None: records.CLOSE_NEVER, "end": records.CLOSE_AT_END, "day": records.CLOSE_EACH_DAY}


class Chunk(Protocol):
    """Consecutive ticks of a feed."""

    @property
    def series(self) -> Sequence[Series]: ...
    @property
    def episode_edges(self) -> Ints: ...
    @property
    def time(self) -> Ints | None: ...
    @property
    def continues(self) -> bool: ...
    def midnights(self) -> Ints: ...


def book_levels(series: Sequence[Series]) -> int:
    """The depth of the deepest book."""
    levels = 1
    while any(depth_column("bid", levels) in each.columns for each in series):
        levels += 1
    return levels


def column_names(levels: int, labels: Mapping[str, int]) -> list[str]:
    """The column in each slot."""
    depth = [depth_column(field, level) for level in range(levels) for field in DEPTH_FIELDS]
    return [*FILL_COLUMNS, *depth, *labels]


def _has_sizes(series: Series) -> bool:
    return series.kind == Kind.QUOTES and {"bid_size", "ask_size"} <= series.columns.keys()


def most_per_round(assets: int, levels: int) -> int:
    """A generous bound on the fills, or the events, that one call of the strategy can bring."""
    return 4 * (records.MAX_REQUESTS_PER_TICK + records.MAX_WORKING_ORDERS + assets * levels)


class Block:
    """Everything that changes during a run. Episodes reset the account, books and strategy."""

    def __init__(
        self,
        terms: Terms,
        chunk: Chunk,
        strategy: bytes | bytearray,
        names: Sequence[str],
        notify: bool,
    ) -> None:
        assets, levels = len(chunk.series), book_levels(chunk.series)
        counts = {
            "books": assets,
            "strategy": len(strategy),
            "context": _CONTEXT_BYTES,
            "sources": assets,
            "columns": len(names) * assets,
            "warnings": records.MAX_LABELS,
            "new_records": records.MAX_RECORDS_PER_TICK,
            "requests": records.MAX_REQUESTS_PER_TICK,
            "orders": records.MAX_WORKING_ORDERS + 1,
            "notices": most_per_round(assets, levels) if notify else 0,
        }
        sizes = [
            records.padded(kind.itemsize * counts.get(name, 1)) for name, kind in PARTS.items()
        ]
        offsets = dict(zip(PARTS, accumulate(sizes, initial=0), strict=False))
        # The long queues at the end cost nothing until they are written to.
        memory = np.empty(sum(sizes) + records.CACHE_LINE, np.uint8)
        memory = memory[-memory.ctypes.data % records.CACHE_LINE :]
        memory[: offsets["new_records"]] = 0
        self.views: dict[str, Any] = {
            name: np.frombuffer(memory, kind, counts.get(name, 1), offsets[name])
            for name, kind in PARTS.items()
        }
        self.address, self.run, self.names = memory.ctypes.data, self.views["run"][0], names
        for name in PARTS.keys() - _UNADDRESSED:
            self.run[name] = self.address + offsets[name]
        self.views["strategy"][:] = np.frombuffer(strategy, np.uint8)
        self._set_up_run(terms, assets, notify)
        self._open_account(terms, chunk)
        self._open_books(terms, chunk, notify)
        self._start = memory[offsets["account"] : offsets["context"]].view(np.int64).copy()
        self.run["start"], self.run["start_words"] = self._start.ctypes.data, len(self._start)
        self._first_strategy = self._start.view(np.uint8)[
            offsets["strategy"] - offsets["account"] :
        ]
        self._chunk: Chunk | None = None
        self._series: Sequence[Series] = ()
        self._in_use: list[Any] = []

    @property
    def needs_venue(self) -> bool:
        """Whether even plain market orders do."""
        return not self.views["books"]["direct"].all() or bool(self.run["venue_each_tick"])

    def _set_up_run(self, terms: Terms, assets: int, notify: bool) -> None:
        run = self.run
        run["assets"], run["notify"], run["close"] = assets, notify, _CLOSE[terms.close]
        run["borrows"], run["only_visible"] = any(terms.borrow), terms.depth == "visible"
        run["venue_each_tick"] = run["borrows"] or run["close"]
        if isinstance(terms.keep, Interval):
            run["interval"], run["by_time"] = terms.keep

    def _open_account(self, terms: Terms, chunk: Chunk) -> None:
        account = self.views["account"]
        account["tick"], account["free_slot"] = -1, records.NO_ORDER
        account["has_clock"], account["seed"] = chunk.time is not None, terms.seed
        account["warmup"], account["capital"] = terms.warmup, terms.cash or 0.0
        account["leverage"] = terms.leverage

    def _open_books(self, terms: Terms, chunk: Chunk, notify: bool) -> None:
        books = self.views["books"]
        books["bid"] = books["ask"] = books["mid"] = np.nan
        books["row"], books["first_order"], books["skipped"] = records.NO_ROW, records.NO_ORDER, -1
        books["multiplier"], books["borrow_rate"] = terms.multiplier, terms.borrow
        books["lot"], books["tick_size"] = terms.lot, terms.tick_size
        plain_account = not (notify or terms.close or terms.leverage < np.inf)
        for asset, (book, series) in enumerate(zip(books, chunk.series, strict=True)):
            lot, latency = terms.lot[asset], terms.latency[asset]
            slippage = terms.slippage[asset].rates
            book["low"], book["high"] = (toward_zero(end, lot) for end in terms.bounds[asset])
            book["taker"], book["maker"] = terms.costs[asset].rates, terms.maker_costs[asset].rates
            book["slip_fixed"], book["slip_bps"], book["slip_by_size"] = slippage
            book["latency_time" if latency.by_time else "latency_ticks"] = latency.length
            levels = self.views["sources"]["levels"][asset] = book_levels([series])
            walks = _has_sizes(series) and (levels > 1 or terms.depth == "visible")
            at_once = series.kind < Kind.TRADES and not latency.length
            book["direct"] = plain_account and at_once and not (walks or lot or any(slippage))

    def restart(self, strategy: bytes | bytearray) -> None:
        """Forget the run so far, and start episodes from another strategy of the same type."""
        self._first_strategy[: len(strategy)] = np.frombuffer(strategy, np.uint8)
        self.run["in_segment"] = self.run["phase"] = self.run["stop"] = 0
        self.views["warnings"][: len(self.names)] = 0

    def load(self, chunk: Chunk, by_day: bool) -> None:
        """Point the block at a chunk's arrays, keeping each asset's last row of the one before."""
        if chunk is self._chunk and not chunk.continues:
            return
        self._carry_last_rows()
        self._chunk, self._series, self._in_use = chunk, chunk.series, []
        ticks, run = int(chunk.episode_edges[-1]), self.run
        run["segments"], run["continues"] = len(chunk.episode_edges) - 1, chunk.continues
        run["edges"] = self._address(chunk.episode_edges, np.int64, run["segments"] + 1)
        run["time"] = self._address(chunk.time, np.int64, ticks)
        by_day = by_day or any(series.ticks is not None for series in chunk.series)
        midnights = chunk.midnights() if by_day and chunk.time is not None else np.empty(0)
        run["midnights"], run["days"] = (
            self._address(midnights, np.int64, len(midnights)),
            len(midnights),
        )
        table = self.views["columns"]["address"].reshape(-1, len(chunk.series))
        for asset, series in enumerate(chunk.series):
            source, (bid, ask) = self.views["sources"][asset], series.sides
            rows = ticks if series.ticks is None else len(series.ticks)
            sizes = series.columns if _has_sizes(series) else {}
            source["kind"], source["rows"] = series.kind, rows
            for field, array, dtype in (
                ("bid", bid, np.float64),
                ("ask", ask, np.float64),
                ("bid_size", sizes.get("bid_size"), np.float64),
                ("ask_size", sizes.get("ask_size"), np.float64),
                ("ticks", series.ticks, np.int64),
                ("opened", series.opened, np.int64),
                ("halted", series.halted, np.bool_),
            ):
                source[field] = self._address(array, dtype, rows)
            table[:, asset] = [
                self._address(series.columns.get(name), np.float64, rows) for name in self.names
            ]

    def _address(self, array: Any, dtype: type, rows: int) -> int:
        """The loop reads through addresses unchecked, so this is where lengths are checked."""
        if array is None:
            return 0
        if np.shape(array) != (rows,):
            raise FeedError(f"The feed has a column of shape {np.shape(array)} for {rows} rows.")
        self._in_use.append(np.ascontiguousarray(array, dtype))
        return self._in_use[-1].ctypes.data

    def _carry_last_rows(self) -> None:
        books = self.views["books"]
        carried = self.views["columns"]["carried"].reshape(-1, len(books))
        for asset, series in enumerate(self._series):
            if (row := books["row"][asset]) < 0:
                continue
            for slot, name in enumerate(self.names):
                if name in series.columns:
                    carried[slot, asset] = series.columns[name][row]
            books["row"][asset] = records.CARRIED_ROW
