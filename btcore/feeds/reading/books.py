"""Conventions of order-book and trade files: empty levels, sides, events and halts."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
import polars as pl

from btcore.arrays import Flags, Floats, Ints
from btcore.engine.series import Series
from btcore.feeds.notes import Notes
from btcore.feeds.reading.columns.fields import Fields
from btcore.feeds.reading.layouts import Layout
from btcore.feeds.reading.numbers import leniently
from btcore.feeds.reading.tables import Cells
from btcore.feeds.timed import Timed

_SIDES = {
    **dict.fromkeys(("b", "buy", "bid", "true"), 1.0),
    **dict.fromkeys(("a", "s", "sell", "ask", "false"), -1.0),
}
_WITHOUT_A_TRADE = {"trade_price": np.nan, "trade_size": 0.0, "trade_side": 0.0}


def in_currency(raw: Floats, scale: float, no_price: float | None) -> Floats:
    """Prices without a vendor's scaling, and with NaN for its stand-in for none."""
    prices = raw if scale == 1 else raw / scale
    if no_price is not None and len(raw) and not -no_price < raw.min() <= raw.max() < no_price:
        return np.where(np.abs(raw) >= no_price, np.nan, prices)
    return prices


def at_trades(rows: Timed) -> Timed:
    columns = rows.series.columns
    return rows[(columns["trade_size"] != 0) | ~np.isnan(columns["trade_price"])]


class Conventions:
    """Applies a layout to consecutive blocks of a table. A halt lasts from one to the next."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._halted = 0.0

    def apply(self, series: Series, cells: Cells, fields: Fields, notes: Notes) -> Series:
        columns = dict(series.columns)
        if "side" in fields:
            columns["side"] = self._sides(cells[fields["side"]])
        halted = columns.pop("halted") > 0 if "halted" in columns else None
        if "event" in fields:
            events = cells[fields["event"]]
            if not events.dtype.is_numeric():
                events = events.cast(pl.String).str.strip_chars()
            changes = _among(events, [self._layout.halt_event])
            if changes.any() or self._halted:
                halted = self._halts(changes, columns.get("trade_price"), cells, fields["event"])
            notes.count("Auctions", int(_among(events, [self._layout.auction_event]).sum()))
            trades = np.flatnonzero(_among(events, self._layout.trade_events))
            self._mark(trades, columns, cells, fields)
        elif "trade_price" in fields:
            self._mark(np.flatnonzero(~np.isnan(columns["trade_price"])), columns, cells, fields)
        elif "trade_side" in fields:
            columns["trade_side"] = self._sides(cells[fields["trade_side"]])
        return replace(series, columns=columns, halted=halted)

    def _halts(self, changes: Flags, prices: Floats | None, cells: Cells, column: int) -> Flags:
        if prices is None:
            cells.refuse(changes, column, "is a halt or its end, and the price column tells which.")
        states = _filled(np.where(changes, prices <= 0, np.nan), self._halted)
        self._halted = states[-1]
        return states > 0

    def _mark(self, trades: Ints, columns: dict[str, Floats], cells: Cells, fields: Fields) -> None:
        """Give a book all three columns about trades, blank in the rows that are none."""
        for field, otherwise in _WITHOUT_A_TRADE.items():
            values = np.full(len(cells), otherwise)
            if field in columns:
                values[trades] = columns.pop(field)[trades]
            elif field in fields:
                values[trades] = self._sides(cells[fields[field]].gather(trades))
            elif field == "trade_size":  # So that a file without sizes still shows its trades.
                values[trades] = np.nan
            columns[field] = values

    def _sides(self, words: pl.Series) -> Floats:
        """1 where the buyer was the aggressor, -1 where the seller was, and otherwise 0."""
        if not words.dtype.is_numeric():
            words = words.cast(pl.String)
            signs = {word: _sign(word) for word in words.unique() if word}
            words = words.replace_strict(signs, default=0.0, return_dtype=pl.Float64)
        codes = words.cast(pl.Float64).to_numpy()
        sides = np.where(np.abs(codes) == 1, codes, 0.0)
        return 0.0 - sides if self._layout.passive_side else sides


@lru_cache
def _sign(word: str) -> float:
    return _SIDES.get(word.strip().lower()) or leniently(pl.Series([word]))[0] or 0.0


def _filled(values: Floats, before: float) -> Floats:
    return pl.Series(values, nan_to_null=True).forward_fill().fill_null(before).to_numpy()


def _among(events: pl.Series, codes: Sequence[str | None]) -> Flags:
    found = np.zeros(len(events), dtype=bool)
    for code in filter(None, codes):
        if code.isdigit():
            found |= events.cast(pl.Float64, strict=False).to_numpy() == int(code)
        else:
            found |= events.cast(pl.String).eq_missing(code).to_numpy()
    return found


def with_unchanged(rows: Timed, fields: Sequence[str], latest: dict[str, float]) -> Timed:
    """One asset's rows, in order of time, with empty cells filled. Updates `latest`."""
    columns = dict(rows.series.columns)
    for field in columns.keys() & fields:
        columns[field] = _filled(columns[field], latest.get(field, np.nan))
        latest[field] = columns[field][-1]
    return rows.having(columns=columns)


def without_empty_levels(rows: Timed) -> Timed:
    """A side with no orders is often written as a size of zero at a price of zero."""
    columns, blanked = rows.series.columns, {}
    for name in [name for name in columns if name.startswith(("bid_size", "ask_size"))]:
        price = name.replace("_size", "")
        if price in columns and not columns[price].all():
            empty = (columns[price] == 0) & (columns[name] == 0)
            blanked[price] = np.where(empty, np.nan, columns[price])
    return rows.having(columns={**columns, **blanked}) if blanked else rows
