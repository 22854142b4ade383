"""One table as rows of assets: cells converted, and a layout's conventions applied."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
import polars as pl

from btcore.arrays import Floats, Ints
from btcore.engine.series import Kind, Series
from btcore.errors import FeedError
from btcore.feeds.notes import Notes
from btcore.feeds.reading import books
from btcore.feeds.reading.columns.fields import PRICE, SEQUENCE, Fields
from btcore.feeds.reading.columns.roles import header_of, understand
from btcore.feeds.reading.layouts import Layout, simplify
from btcore.feeds.reading.numbers import NumberReader
from btcore.feeds.reading.options import Options
from btcore.feeds.reading.symbols import Symbols
from btcore.feeds.reading.tables import Cells, Table, Types
from btcore.feeds.reading.times.reader import TimeReader
from btcore.feeds.reading.vendors import OWN
from btcore.feeds.timed import Block, Timed

UNNAMED = ""
_WORDED = ("side", "trade_side", "event")
_MIDNIGHTS_THAT_MEAN_DAYS = 5


class Part:
    """One file, pair of files or frame of a feed.

    Attributes:
        name: The asset of rows that do not name their own.
        name_is_guess: True if that is no more than the file's name.
        stem: The file's name without its suffix; `folder` is that of the folder that holds it.
        times: None if there is no time column. The time of a row is then its number, which the
            feed counts from `first_number`.
        level: A typical price of the first rows.
        daily: True if each row is stamped with just a date.
        followers: Parts with the same columns, whose rows are read as this one's.
    """

    def __init__(self, table: Table, layout: Layout, options: Options) -> None:
        if layout.refusal:
            raise FeedError(f"{table.label} cannot be replayed: {layout.refusal}")
        self.table, self.layout, self.options = table, layout, options
        self.name, self.name_is_guess = UNNAMED, True
        self.stem = self.folder = ""
        self.first_number = 0
        self.followers: list[Part] = []
        self.header = header_of(table, layout, options)
        self.columns = understand(table, self.header, layout, options)
        self.times = self._time_reader()
        self.daily = False
        fields = {at: field for own in self.columns.assets.values() for field, at in own.items()}
        numeric = [at for at, field in fields.items() if field not in _WORDED]
        self._numbers = NumberReader(table.sample, numeric, options.decimal)
        self._types = {at: self._numbers.dtype(table.sample[at]) for at in fields}
        table.in_use = len(fields) + len(self.columns.keys)
        self._opened = None
        if "opened" in self.columns.keys:
            self._opened = self._reader_of(self.columns.keys["opened"], None)
        if (
            options.trades_only
            and not {"event", "trade_price"} & {*fields.values()}
            and self.kind != Kind.TRADES
        ):
            raise FeedError(f"{table.label} does not mark trades, so trades_only cannot be used.")
        self._scale, self.level = self._scale_and_level(fields)

    @property
    def kind(self) -> Kind:
        return self.columns.kind

    @property
    def zone(self) -> str:
        """The zone that the data itself gives its days."""
        return self.layout.tz or (self.times.own_zone if self.times else None) or "UTC"

    @property
    def label(self) -> str | None:
        """Which end of its bar a row's time is, if anything says so."""
        header = simplify(self.header[self.times.column]) if self.times else ""
        by_header = {"opentime": "start", "closetime": "end", "endtime": "end"}.get(header)
        return self.options.label or self.layout.label or by_header

    @property
    def has_clock(self) -> bool:
        return self.times is not None and self.times.has_clock

    @property
    def has_periods(self) -> bool:
        """Whether each row sums up a period, and its time must move to that period's end."""
        periodic = self.kind == Kind.BARS or self.columns.closes or self.daily
        return periodic and self.has_clock and self.layout is not OWN

    @cached_property
    def repeats_are_overlaps(self) -> bool:
        """Whether an asset's rows that share a time come from different followers."""
        keys = (part._sample_keys() for part in (self, *self.followers))
        return bool(self.followers) and all(each.n_unique() == len(each) for each in keys)

    def _sample_keys(self) -> pl.DataFrame:
        return self.table.sample.frame.select(map(str, self.columns.keys.values()))

    def fields(self, asset: str) -> list[str]:
        """The columns that an asset's rows will have."""
        own = self.columns.assets.get(asset) or self.columns.assets.get(None) or {}
        return [field for field in own if field not in ("event", "halted", SEQUENCE)]

    def notice_days(self) -> None:
        """Take rows stamped with dates as daily closes. Call once the order of dates is set."""
        if self.times is None:
            return
        sample = self.table.sample
        if self.kind == Kind.QUOTES or self.options.kind == "trades":
            keys = self._sample_keys()
            if 2 * keys.n_unique() <= len(keys):  # Ticks that have lost their time of day.
                return
        called_dates = simplify(self.header[self.times.column]).endswith(("date", "dates", "day"))
        evident = called_dates or self.columns.closes or self.kind == Kind.BARS
        if (evident or len(sample) >= _MIDNIGHTS_THAT_MEAN_DAYS) and self.times.at_midnight():
            self.daily = True
            if self.kind == Kind.TRADES and not (self.options.kind or self.layout.kind):
                options = replace(self.options, kind="prices")
                self.columns = understand(self.table, self.header, self.layout, options)

    def _time_reader(self) -> TimeReader | None:
        keys = self.columns.keys
        if "time" in keys:
            return self._reader_of(keys["time"], keys.get("date"))
        return self._reader_of(keys["date"], None) if "date" in keys else None

    def _reader_of(self, column: int, date_column: int | None) -> TimeReader:
        return TimeReader(
            self.table.sample,
            column,
            date_column,
            zone=self.layout.tz or self.options.tz or "UTC",
            unit=self.options.time_unit or self.layout.time_unit,
            date=self.options.date,
        )

    def _scale_and_level(self, fields: dict[int, str]) -> tuple[float, float]:
        """What to divide prices by, and roughly where they begin."""
        prices = [at for at, field in fields.items() if PRICE.fullmatch(field)][:8]
        sample = self.table.sample
        raw = np.concatenate(
            [self._numbers.read(sample, at, Notes(), strict=True) for at in prices]
        )
        raw = raw[np.abs(raw) < (self.layout.no_price or np.inf)]
        scale = self.layout.price_scale
        if len(raw) and ((raw % 1).any() or np.abs(raw).max() < scale / 1_000):
            scale = 1.0
        return scale, float(np.median(raw)) / scale if len(raw) else np.nan

    def blocks(self, notes: Notes, *, times_only: bool = False) -> Iterator[Block]:
        """Each asset's rows in the file's order. With `times_only`, they may lack columns."""
        times_only &= self.times is not None
        read = (one for part in (self, *self.followers) for one in part._rows(notes, times_only))
        blocks: Iterable[Block] = (block for _, block in read)
        if "symbol" in self.columns.keys:
            long = ((cells, rows) for cells, block in read for rows in block.values())
            blocks = Symbols(self.columns.keys["symbol"], notes).split(long)
        numbered = Counter[str]()
        for block in blocks:
            block = dict(block if times_only or self.layout.unchanged else self._finished(block))
            if self.times is None:
                for name, rows in block.items():
                    start = numbered[name]
                    block[name] = Timed(np.arange(start, start + len(rows)), rows.series)
                    numbered[name] += len(rows)
            yield block

    def completed(self, blocks: Iterable[Block]) -> Iterator[Block]:
        """The same blocks once they are in order of time, with what depends on that order."""
        latest: defaultdict[str, dict[str, float]] = defaultdict(dict)
        for block in blocks:
            if fields := self.layout.unchanged:
                filled = {n: books.with_unchanged(r, fields, latest[n]) for n, r in block.items()}
                block = self._finished(filled)
            if block:
                yield block

    def _finished(self, block: Block) -> Block:
        block = {name: books.without_empty_levels(rows) for name, rows in block.items()}
        if self.options.trades_only and self.kind != Kind.TRADES:
            block = {name: books.at_trades(rows) for name, rows in block.items()}
        return {name: rows for name, rows in block.items() if len(rows)}

    def _rows(self, notes: Notes, times_only: bool) -> Iterator[tuple[Cells, Block]]:
        assets = {
            name or UNNAMED: {f: at for f, at in own.items() if not times_only or f == SEQUENCE}
            for name, own in self.columns.assets.items()
        }
        conventions = {name: books.Conventions(self.layout) for name in assets}
        for cells in self.table.filled_blocks(self._wanted(list(assets.values())), notes):
            cells, time = self._timed(cells, notes)
            if not len(cells):
                continue
            block, opened = {}, self._starts(cells)
            for name, fields in assets.items():
                series = Series(name, self.kind, self._read(cells, fields, notes), opened=opened)
                block[name] = Timed(time, conventions[name].apply(series, cells, fields, notes))
            yield cells, block

    def _wanted(self, assets: list[Fields]) -> Types:
        keys = self.columns.keys
        types = {at: self._types[at] for fields in assets for at in fields.values()}
        types |= {keys[key]: pl.String for key in ("symbol", "opened", "carried") if key in keys}
        return types | (self.times.types if self.times else {})

    def _timed(self, cells: Cells, notes: Notes) -> tuple[Cells, Ints]:
        if "carried" in self.columns.keys:
            carried = self._numbers.read(cells, self.columns.keys["carried"], notes, strict=True)
            cells = cells.keep(carried != 1)
        if self.times is None:
            return cells, np.zeros(len(cells), dtype=np.int64)
        time = self.times.read(cells)
        if time.null_count():
            notes.count("Rows without a time that were dropped", time.null_count())
            cells, time = cells.keep(time.is_not_null().to_numpy()), time.drop_nulls()
        return cells, time.to_numpy()

    def _starts(self, cells: Cells) -> Ints | None:
        return self._opened.read(cells).fill_null(0).to_numpy() if self._opened else None

    def _read(self, cells: Cells, fields: Fields, notes: Notes) -> dict[str, Floats]:
        columns = {}
        for field, at in fields.items():
            if field in _WORDED:
                continue
            is_price = bool(PRICE.fullmatch(field))
            values = self._numbers.read(cells, at, notes, strict=is_price)
            if is_price:
                self._check_ending(cells, at, values)
                values = books.in_currency(values, self._scale, self.layout.no_price)
            columns[field] = values
        return columns

    def _check_ending(self, cells: Cells, column: int, prices: Floats) -> None:
        """A file that stops in the middle of its last price looks like a crash of the market."""
        if cells.open_ended and column == self.table.width - 1 and len(prices) > 2:
            last, before = prices[-1], prices[-20:-1]
            if last % 1 == 0 and (before > 7 * last).all() and last > 0:
                advice = "seems to be cut short, as the file ends there. Mend or remove that row."
                cells.refuse(np.arange(len(prices)) == len(prices) - 1, column, advice)
