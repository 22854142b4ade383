"""The fields of one asset, and the kind of data that they make."""

import re
from collections.abc import Mapping, Sequence

from btcore.engine.series import Kind, depth_column
from btcore.errors import FeedError
from btcore.feeds.reading.columns import names
from btcore.feeds.reading.layouts import simplify
from btcore.feeds.reading.tables import Table

Fields = dict[str, int]

PRICE = re.compile(r"(bid|ask)(_\d+)?|open|high|low|close|price|mid|trade_price")
KEYS = ("time", "date", "symbol", "opened", "carried")
SEQUENCE = "tie_break"  # A field that orders the rows that share a time.
_CLOSING_QUOTE = {"bid_close", "ask_close"}
_NEEDED = {
    Kind.BARS: ("open", "close"),
    Kind.QUOTES: ("bid", "ask"),
    Kind.TRADES: ("price",),
    Kind.PRICES: ("price",),
}


def fields_of(table: Table, headers: Mapping[int, str], told: Fields, depth: int | None) -> Fields:
    """The field of each column: its usual name, or else its own header."""
    book = {at: found for at, name in headers.items() if (found := names.book_field(name))}
    levels = {
        level: rank for rank, level in enumerate(sorted({level for _, level in book.values()}))
    }
    fields = dict(told)
    by_rank = sorted(headers, key=lambda at: (names.role_of(headers[at]) or ("", 0))[1])
    for at in by_rank:
        field = name = headers[at].strip("<> ")
        if at in book:
            if depth is not None and levels[book[at][1]] >= depth:
                continue
            field = depth_column(book[at][0], levels[book[at][1]])
        elif role := names.role_of(name):
            field = name if role[0] in KEYS else role[0]
        rival = headers.get(fields.get(field, -1))
        if rival is not None and simplify(rival) == simplify(name):
            raise FeedError(f"{table.label} has two columns called {name!r}. Rename or remove one.")
        fields.setdefault(name if field in fields else field, at)
    return dict(sorted(fields.items(), key=lambda item: item[1]))


def has_price(fields: Fields) -> bool:
    return (
        {"bid", "ask"} <= fields.keys()
        or fields.keys() >= _CLOSING_QUOTE
        or bool(fields.keys() & {"price", "trade_price", "mid", "close", "adj_close"})
    )


def settle(table: Table, fields: Fields, wanted: str | None) -> tuple[Kind, Fields, bool]:
    """The kind of data, with the fields under the names that this kind uses."""
    fields = dict(fields)
    closes = fields.keys() >= _CLOSING_QUOTE and not fields.keys() & {"bid", "ask", "open"}
    if closes:
        fields["bid"], fields["ask"] = fields.pop("bid_close"), fields.pop("ask_close")
    if wanted == "trades" or not {"bid", "ask"} <= fields.keys():  # Only books mark their trades.
        for field in {"price", "size", "side"} - fields.keys():
            _rename(fields, (f"trade_{field}",), field)
    if "open" in fields and "close" not in fields:
        _rename(fields, ("price", "adj_close"), "close")
    if wanted:
        kind = Kind[wanted.upper()]
    elif {"open", "close"} <= fields.keys():
        kind = Kind.BARS
    elif {"bid", "ask"} <= fields.keys():
        kind = Kind.QUOTES
    elif "price" in fields and fields.keys() & {"size", "volume", "side"} and "close" not in fields:
        kind = Kind.TRADES
    else:
        kind = Kind.PRICES
    if kind in (Kind.PRICES, Kind.TRADES) and "price" not in fields:
        closes |= _rename(fields, ("mid", "close", "adj_close"), "price") in ("close", "adj_close")
    closes |= kind == Kind.PRICES and {"high", "low", "close"} <= fields.keys()
    closes |= kind in (Kind.PRICES, Kind.QUOTES) and {"open", "close"} <= fields.keys()
    if kind == Kind.TRADES and "size" not in fields:
        _rename(fields, ("volume",), "size")
    fields.pop("mid", None)
    if lacking := [field for field in _NEEDED[kind] if field not in fields]:
        raise FeedError(
            f"{table.label} has no {lacking[0]!r} column, which {kind.name.lower()} need. "
            f"Name it as in columns={{{lacking[0]!r}: ...}}."
        )
    return kind, fields, closes


def _rename(fields: Fields, candidates: Sequence[str], name: str) -> str | None:
    found = next((field for field in candidates if field in fields), None)
    if found:
        fields[name] = fields.pop(found)
    return found
