"""Deciding what each column of a table is."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from btcore.engine.series import Kind
from btcore.errors import FeedError, suggest
from btcore.feeds.reading.columns import lookalikes, names, wide
from btcore.feeds.reading.columns.fields import KEYS, PRICE, Fields, fields_of, has_price, settle
from btcore.feeds.reading.layouts import Layout, simplify
from btcore.feeds.reading.numbers import is_numeric
from btcore.feeds.reading.options import Options
from btcore.feeds.reading.tables import Table
from btcore.feeds.reading.times.hints import are_times_of_day, looks_like_times


@dataclass(frozen=True)
class Columns:
    """Positions of columns, by what they hold.

    Attributes:
        keys: Those of `KEYS` that the table has, which say when and whose a row is.
        assets: The fields of each asset. The name is None if the header does not give it.
        closes: True for prices that a header calls closes.
        unused: The headers of text and other columns that were left out.
    """

    kind: Kind
    keys: Fields
    assets: Mapping[str | None, Fields]
    closes: bool = False
    unused: Sequence[str] = ()


def header_of(table: Table, layout: Layout, options: Options) -> list[str]:
    """The table's own header, its layout's, or what can safely be told from the values."""
    if table.header:
        return table.header
    if len(layout.header) == table.width:
        return list(layout.header)
    header = [f"column_{at}" for at in range(table.width)]
    if options.columns:
        return header
    stamps = ["time"] if looks_like_times(table.sample[0]) else []
    if stamps and table.width > 2 and are_times_of_day(table.sample[1]):
        stamps = ["date", "time"]
    numbers = range(len(stamps), table.width)
    if len(numbers) == 1:
        return [*stamps, "price"]
    if stamps and len(numbers) in (4, 5) and _are_bars(table, numbers[:4]):
        return [*stamps, "open", "high", "low", "close", "volume"][: table.width]
    comma = table.width == 2 and not stamps
    raise FeedError(
        f"{table.label} has no header, and row {table.sample.first_row} does not show what its "
        f"{table.width} columns are: {', '.join(table.first_cells)[:80]}. Add a header, or give "
        "positions, as in columns={'time': 0, 'bid': 1, 'ask': 2}."
        + (" If the comma is a decimal mark, give decimal=','." if comma else "")
    )


def _are_bars(table: Table, columns: Sequence[int]) -> bool:
    """Whether the second of four columns is nearly always the highest, and the third the lowest."""
    prices = wide.sample_values(table, columns)
    bounded = (prices[:, 1] == prices.max(axis=1)) & (prices[:, 2] == prices.min(axis=1))
    return bool(bounded.sum() > 0.9 * len(prices))


def understand(table: Table, header: Sequence[str], layout: Layout, options: Options) -> Columns:
    told = _told(table, header, layout, options)
    ignored = {*map(simplify, layout.ignore)}
    free = {
        at: name
        for at, name in enumerate(header)
        if at not in told.values() and simplify(name) not in ignored
    }
    keys = {key: told.pop(key) for key in KEYS if key in told}
    tickers = {} if told else wide.tickers_like_fields(table, free)
    keys |= _keys(table, {at: name for at, name in free.items() if at not in tickers}, keys)
    if tickers and "symbol" not in keys and len(set(tickers.values())) == len(tickers):
        return Columns(Kind.PRICES, keys, {name: {"price": at} for at, name in tickers.items()})
    free = {
        at: name
        for at, name in free.items()
        if at not in keys.values()
        and not _is_another_time(table, at, name)
        and not names.is_row_number(name)
        and not ("symbol" in keys and names.field_of(name) == "symbol")
    }
    usable = {at: name for at, name in free.items() if _is_usable(table, at, name)}
    texts = {at: name for at, name in free.items() if at not in usable}
    unused = list(texts.values())

    fields = fields_of(table, usable, told, options.depth)
    wanted = options.kind or layout.kind
    if wanted != "bars":
        fields = lookalikes.with_day_fields(table, fields)
    if "price" in told and {"open", "close"} <= fields.keys() - told.keys():
        wanted = wanted or "prices"  # Bars would trade at their own columns, not the one named.
    assets: dict[str | None, Fields] = {None: fields}
    if not has_price(fields):
        assets = wide.assets_of(table, usable, fields, "symbol" in keys, options)
        used = {at for own in assets.values() for at in own.values()}
        unused += [name for at, name in usable.items() if at not in used]
    settled = {name: settle(table, fields, wanted) for name, fields in assets.items()}
    kinds = {kind for kind, _, _ in settled.values()}
    if len(kinds) > 1:
        raise FeedError(
            f"{table.label}: its assets have different columns. Read each and join them."
        )
    for kind, own, _ in settled.values():
        if kind == Kind.BARS:
            lookalikes.refuse_foreign_closes(table, own)
        if None in settled and "symbol" not in keys and options.name is None:
            lookalikes.refuse_mixed_assets(table, own, texts)
    closes = any(closes for _, _, closes in settled.values())
    return Columns(kinds.pop(), keys, {n: s[1] for n, s in settled.items()}, closes, unused)


def _told(table: Table, header: Sequence[str], layout: Layout, options: Options) -> Fields:
    """The fields that the layout and the user have placed. The user's word comes first."""
    simple = [simplify(name) for name in header]
    given: Fields = {}
    for field, column in (options.columns or {}).items():
        if isinstance(column, str) and column in header:
            given[field] = list(header).index(column)
        elif simplify(str(column)) in simple:
            given[field] = simple.index(simplify(str(column)))
        elif str(column).isdecimal() and int(column) < len(header):
            given[field] = int(column)
        else:
            advice = suggest(str(column), header[:40])
            raise FeedError(f"{table.label} has no column {column!r} for {field!r}. {advice}")
    usual = {
        field: simple.index(simplify(name))
        for field, name in layout.columns.items()
        if simplify(name) in simple and simple.index(simplify(name)) not in given.values()
    }
    return usual | given


def _keys(table: Table, free: Mapping[int, str], told: Fields) -> Fields:
    """The columns of the time, the date and the symbol."""
    roles = [(role[1], at, role[0]) for at, name in free.items() if (role := names.role_of(name))]
    keys = {field: at for _, at, field in sorted(roles, reverse=True) if field in KEYS}
    if "date" in keys and not looks_like_times(table.sample[keys["date"]], named=True):
        del keys["date"]
    if "symbol" in keys and not _are_symbols(table.sample[keys["symbol"]]):
        del keys["symbol"]  # Prices under a header such as "asset" or "stock".
    keys |= told
    in_pieces = {"year", "month"} <= {*map(simplify, free.values())}
    if in_pieces and not any(looks_like_times(table.sample[at]) for at in [*free, *keys.values()]):
        raise FeedError(
            f"{table.label} has its years and months in separate columns. Combine them into one "
            "column of dates, such as 2024-01-31."
        )

    def holds_stamps(at: int) -> bool:
        if names.is_stamp(free[at]) or free[at] == "t":
            return True
        return not names.role_of(free[at]) and looks_like_times(table.sample[at], first=at == 0)

    if "time" not in keys:
        of_day = next((at for at in free if are_times_of_day(table.sample[at])), None)
        date = keys.get("date")
        if date is None:
            date = next((at for at in free if at != of_day and holds_stamps(at)), None)
        keys |= {key: at for key, at in (("time", of_day), ("date", date)) if at is not None}
    for at, name in free.items():
        if names.is_index_level(name) and at not in keys.values():
            labels = table.sample[at]
            repeat = 2 * labels.n_unique() <= len(labels)
            if repeat and not is_numeric(labels) and not looks_like_times(labels):
                keys.setdefault("symbol", at)
    return keys


def _is_another_time(table: Table, at: int, name: str) -> bool:
    return names.is_stamp(name) and (
        bool(names.role_of(name)) or looks_like_times(table.sample[at], named=True)
    )


def _are_symbols(column: pl.Series) -> bool:
    values = column.cast(pl.String).str.replace(",", ".").cast(pl.Float64, strict=False)
    return column.count() > 0 and not (values != values.floor()).any()


def _is_usable(table: Table, at: int, name: str) -> bool:
    field = names.field_of(name)
    return field.endswith("side") or bool(PRICE.fullmatch(field)) or is_numeric(table.sample[at])
