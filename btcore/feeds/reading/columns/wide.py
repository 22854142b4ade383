"""Tables whose headers name assets: "AAPL" or "AAPL close", and not just "close"."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from btcore.arrays import Floats
from btcore.errors import FeedError
from btcore.feeds.reading.columns import names
from btcore.feeds.reading.columns.fields import KEYS, PRICE, Fields, fields_of, has_price
from btcore.feeds.reading.numbers import is_numeric, leniently
from btcore.feeds.reading.options import Options
from btcore.feeds.reading.tables import Table
from btcore.feeds.reading.times.hints import looks_like_times

_TICKER = re.compile(r"(?!DATE|TIME|LAST)[A-Z]{1,4}")
_INITIALS = {"o": "open", "h": "high", "l": "low", "c": "close", "v": "volume"}
_COUNTED_ROWS = 20
_FIELDS_OF_A_BAR = 12  # A table with more columns than this is no single asset's bars.


def tickers_like_fields(table: Table, headers: Mapping[int, str]) -> dict[int, str]:
    """The columns of a wide table in which some tickers read like fields: LOW, PX, DAY, TS..."""
    tickers = {at: name for at, name in headers.items() if _TICKER.fullmatch(name)}
    fields = {names.field_of(name) for name in tickers.values()}
    others = [name for at, name in headers.items() if at not in tickers]
    plain = sum(not names.role_of(name) for name in tickers.values())
    many = plain >= 8 or (plain > 0 and not "".join(others).isupper() and not fields & {"mid"})
    priced = {"bid", "ask"} <= fields or {"open", "high"} <= fields
    priced |= any(PRICE.fullmatch(names.field_of(name)) for name in others)
    if not many or priced or fields == {""}:
        return {}
    wide = {
        at: name
        for at, name in headers.items()
        if at in tickers or not (names.role_of(name) or names.is_row_number(name))
    }
    return {
        at: name
        for at, name in wide.items()
        if is_numeric(table.sample[at]) and not looks_like_times(table.sample[at], first=at == 0)
    }


def assets_of(
    table: Table, headers: Mapping[int, str], fields: Fields, long: bool, options: Options
) -> dict[str | None, Fields]:
    """The fields of each asset, in a table that has no column which is plainly the price."""
    unknown = {at: name for at, name in headers.items() if names.field_of(name) in ("", *KEYS)}
    if len(unknown) <= _FIELDS_OF_A_BAR and {*"ohlc"} <= {*map(str.lower, unknown.values())}:
        return {None: {_INITIALS.get(field.lower(), field): at for field, at in fields.items()}}
    if not long and (grouped := _grouped(table, headers, fields, options.depth)):
        return grouped
    signals = {name: at for at, name in unknown.items() if names.is_signal(name)}
    unknown = {at: name for at, name in unknown.items() if name not in signals}
    if len(unknown) > 1 and 0 in unknown and _counts_rows(table):
        fields = {field: at for field, at in fields.items() if at != 0}
        del unknown[0]
    if not unknown or any(map(PRICE.fullmatch, fields)) or (long and len(unknown) > 1):
        listed = ", ".join(table.header or headers.values())[:200]
        raise FeedError(
            f"{table.label}: no price was found among the columns {listed}. A feed needs bid and "
            "ask, a close, a price, or one column for each asset. Name them as in "
            "columns={'bid': 'b', 'ask': 'a'}."
        )
    if len(unknown) == 1:
        ((at, name),) = unknown.items()
        others = {field: column for field, column in fields.items() if column != at}
        return {None if long else name: {"price": at, **others}}
    if len(unknown) <= _FIELDS_OF_A_BAR and options.kind is None:
        _refuse_bars(table, list(unknown))
    return {name: {"price": at, **signals} for at, name in unknown.items()}


def _counts_rows(table: Table) -> bool:
    """Whether the first column is 0, 1, 2... or 1, 2, 3..., for longer than prices would be."""
    values = leniently(table.sample[0])
    return len(values) >= _COUNTED_ROWS and values[0] in (0, 1) and (values.diff() == 1).all()


def _grouped(
    table: Table, headers: Mapping[int, str], fields: Fields, depth: int | None
) -> dict[str | None, Fields]:
    """Assets with columns such as "A_bid" and "A_ask". They share the columns that name none."""
    groups: dict[str, dict[int, str]] = {}
    for at, name in headers.items():
        if split := names.asset_and_field(name):
            groups.setdefault(split[0], {})[at] = split[1]
    for at, name in headers.items():
        if name in groups and not has_price(fields_of(table, groups[name], {}, depth)):
            groups[name][at] = "price"  # "AAPL" beside "AAPL_volume"
    owned = {at for group in groups.values() for at in group}
    shared = {field: at for field, at in fields.items() if at not in owned}
    if any(map(PRICE.fullmatch, shared)):
        return {}
    grouped = {name: fields_of(table, group, {}, depth) for name, group in groups.items()}
    return {name: shared | own for name, own in grouped.items() if has_price(own)}


def _refuse_bars(table: Table, columns: list[int]) -> None:
    """Bars under headers in another language must not be traded as four assets."""
    for start in range(len(columns) - 3):
        four = columns[start : start + 4]
        prices = sample_values(table, four)
        if len(prices) < 5 or not (high_and_low := _extremes(prices)):
            continue
        # Unlike different assets, a bar's prices lie about as far apart as they move.
        if 0 < np.median(np.ptp(prices, axis=1)) < 5 * np.abs(np.diff(prices, axis=0)).mean():
            high, low = (table.title(four[at]) for at in high_and_low)
            raise FeedError(
                f"{table.label}: the columns {high} and {low} behave as the high and low of bars, "
                "not as assets. Name the fields as in columns={'open': 'a', 'close': 'b'}, "
                "or give kind='prices'."
            )


def sample_values(table: Table, columns: Sequence[int]) -> Floats:
    """The first rows that have a number in all of some columns, leniently read."""
    values = np.column_stack([leniently(table.sample[at]) for at in columns])
    complete: Floats = values[~np.isnan(values).any(axis=1)]
    return complete


def _extremes(prices: Floats) -> tuple[int, int] | None:
    """The columns that are nearly always the highest and the lowest, where the other two cross."""
    highest = (prices == prices.max(axis=1, keepdims=True)).mean(axis=0)
    lowest = (prices == prices.min(axis=1, keepdims=True)).mean(axis=0)
    high, low = int(highest.argmax()), int(lowest.argmax())
    if high == low or min(highest[high], lowest[low]) < 0.9:
        return None
    body = np.diff(np.delete(prices, [high, low], axis=1))
    return (high, low) if body.min() < 0 < body.max() else None
