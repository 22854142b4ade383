"""The usual headers of market data, and the field that each stands for."""

import re
from functools import lru_cache

from btcore.feeds.reading.layouts import simplify

_SIZE = "size|siz|sz|qty|quantity|amount|volume|vol"

# Where a table has several headers for one field, the earlier alternative is the one used.
_ALTERNATIVES = {
    "time": "datetime|timestamp|time|timeutc|datetimeutc|timestamputc|utctime|gmttime|localtime"
    "|timestampms|timestampus|timestampns|timems|timens|ts|tsevent|opentime|starttime|windowstart"
    "|transacttime|eventtime|tradetime|quotetime|siptimestamp|unixtime|unixtimestamp|unix|epoch"
    "|closetime|endtime",
    "date": "date|tradedate|tradingday|day|dates|datum|fecha",
    "symbol": "symbol|ticker|asset|instrument|sym|tic|pair|ric|security|stock|contract|code|isin"
    "|name|instrumentid|securityid|secid|permno|symroot|instrumentname|productid",
    "open": "open|openprice|opening|pxopen",
    "high": "high|highprice|pxhigh",
    "low": "low|lowprice|pxlow",
    "close": "close|closeprice|closelast|closing|closingprice",
    "adj_close": "adjclose|adjustedclose|closeadj",
    "price": "price|px|last|lastprice|pxlast",
    "mid": "mid|midprice|midpoint",
    "size": "size|qty|quantity|amount|lastsize|shares",
    "volume": "volume|vol|basevolume",
    "quote_volume": "quotevolume|quoteassetvolume",
    "tick_volume": "tickvolume|tickvol",
    "trades": "trades|tradecount|numberoftrades",
    "side": "side|takerside|aggressor|aggressorside",
    "trade_price": "tradeprice",
    "trade_size": "tradesize|tradeqty",
    "trade_side": "tradeside",
    "halted": "halted",
    **{
        f"{side}_{field}": f"{side}{field}|{field}{side}"
        for side in ("bid", "ask")
        for field in ("open", "high", "low", "close")
    },
}
_ROLES = {
    name: (field, rank)
    for field, alternatives in _ALTERNATIVES.items()
    for rank, name in enumerate(alternatives.split("|"))
}
_BOOK = re.compile(
    rf"(?:best|l(?:evel)?(?=\d))?(\d*)(bid|ask|offer)s?(\d*)(?:price|px|({_SIZE}))?(?:l(?:evel)?)?(\d*)"
)
_ROW_NUMBERS = re.compile(r"|unnamed\d+|indexlevel\d+|index|level0|row|id|tick|step|year")
_INDEX_LEVELS = re.compile(r"|(unnamed|indexlevel|level)\d+")
_SIGNAL = re.compile(r"(?i)(^|[ _])signals?([ _\d]|$)")
_STAMP = re.compile(r"(?i)[ _](date|time|timestamp)$")


def book_field(header: str) -> tuple[str, int] | None:
    """The side or size and the level as written (-1 for none), as in "asks[2].amount"."""
    if not (match := _BOOK.fullmatch(simplify(header))):
        return None
    side = "bid" if match[2] == "bid" else "ask"
    return f"{side}_size" if match[4] else side, int(match[1] or match[3] or match[5] or -1)


@lru_cache(2**14)
def role_of(header: str) -> tuple[str, int] | None:
    """The field that a header stands for, and its rank among that field's headers."""
    return _ROLES.get(simplify(header)) or book_field(header)


def field_of(header: str) -> str:
    return role[0] if (role := role_of(header)) else ""


def is_row_number(header: str) -> bool:
    return bool(_ROW_NUMBERS.fullmatch(simplify(header)))


def is_index_level(header: str) -> bool:
    """Whether a header is what pandas writes for an index without a name."""
    return bool(_INDEX_LEVELS.fullmatch(simplify(header)))


def is_signal(header: str) -> bool:
    return bool(_SIGNAL.search(header))


def is_stamp(header: str) -> bool:
    """Whether a header is about time, and so is neither a price nor a signal."""
    return field_of(header) in ("time", "date") or bool(_STAMP.search(header))


def asset_and_field(header: str) -> tuple[str, str] | None:
    """The two halves of a header such as "AAPL_bid_size", "SPY.Close" or "Adj Close BRK-B"."""
    cuts = [match.span() for match in re.finditer(r"[ _.:]+", header)]
    field_last = [(header[:start], header[end:]) for start, end in cuts]
    field_first = [(header[end:], header[:start]) for start, end in reversed(cuts)]
    halves = [
        (asset, field) for asset, field in field_last + field_first if asset and role_of(field)
    ]
    return max(halves, key=lambda half: len(half[1]), default=None)
