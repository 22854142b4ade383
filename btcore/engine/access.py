"""How compiled code finds the parts of a block, and the rows of the feed, from its run record."""

import math
from typing import Any

from btcore.engine import records
from btcore.engine.kernels import inlined, routine
from btcore.engine.pointers import float_at, int_at, reader
from btcore.engine.records import CARRIED_ROW
from btcore.engine.series import DEPTH_FIELDS, Kind

TRADES, BARS = int(Kind.TRADES), int(Kind.BARS)

# The columns' slots: those that fills depend on, then the book's levels, then a strategy's own.
FILL_COLUMNS = "open", "high", "low", "size", "trade_price", "trade_size", "trade_side"
OPEN, HIGH, LOW, SIZE, TRADE_PRICE, TRADE_SIZE, TRADE_SIDE, _DEPTH = range(len(FILL_COLUMNS) + 1)
BID, ASK, BID_SIZE, ASK_SIZE, _PER_LEVEL = range(len(DEPTH_FIELDS) + 1)

run_at = reader(records.RUN)
book_of = reader(records.BOOK, records.BOOKS_OFFSET)
source_at, request_at = reader(records.SOURCE), reader(records.REQUEST)
order_at, notice_at = reader(records.WORKING), reader(records.NOTICE)
_account_in, _column_at = reader(records.ACCOUNT, records.ACCOUNT_OFFSET), reader(records.COLUMN)


@inlined
def account_of(run: Any) -> Any:
    return _account_in(run, 0)


@inlined
def depth_slot(level: int, field: int) -> int:
    return _DEPTH + level * _PER_LEVEL + field


@inlined
def value_in(column: Any, row: int) -> float:
    if row >= 0:
        return float_at(column.address, row)
    return column.carried if row == CARRIED_ROW else math.nan


@inlined
def latest(run: Any, asset: int, slot: int) -> float:
    """A column's value in the asset's latest row, or NaN if the asset has no such column."""
    column = _column_at(run.columns, slot * run.assets + asset)
    return value_in(column, book_of(run, asset).row) if column.address else math.nan


@inlined
def next_row(run: Any, log: Any) -> int:
    """Take a row of one of the logs that most ticks leave alone."""
    log.count += 1
    run.lacks_room |= log.count > log.last_safe
    return log.count - 1


@routine
def count_below(address: int, length: int, value: int) -> int:
    """How many of the sorted integers at an address are less than `value`."""
    low, high = 0, length
    while low < high:
        middle = (low + high) // 2
        if int_at(address, middle) < value:
            low = middle + 1
        else:
            high = middle
    return low


@inlined
def is_open(account: Any, book: Any) -> bool:
    """Whether the asset is not halted, and its latest row is not from an earlier day."""
    return not book.halted and book.row_time > account.day_start


@inlined
def taking_price(book: Any, quantity: float) -> float:
    """The best price for an order of this sign. NaN if that side is missing."""
    bid, ask = book.bid, book.ask
    if bid > ask:  # A crossed quote must not pay for a round trip.
        bid, ask = ask, bid
    return ask if quantity > 0 else bid
