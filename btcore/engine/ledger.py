"""The one ledger: what a fill does to the books, what the books are worth, and their logs."""

import math
from typing import Any

from btcore.engine import records
from btcore.engine.access import account_of, book_of, next_row
from btcore.engine.costs import fee, unit_fee
from btcore.engine.kernels import inlined, kernel, routine
from btcore.engine.pointers import reader

inlined(fee)
inlined(unit_fee)
_fill_at, _event_at = reader(records.FILL), reader(records.EVENT)


@inlined
def fee_on(book: Any, quantity: float, price: float, flags: int) -> float:
    rates = book.maker if flags & records.MAKER else book.taker
    if not rates.per_order and not rates.bps:  # The other terms are slow to come out as 0.
        return unit_fee(quantity, rates.per_unit)
    per_order = 0.0 if flags & records.LATER_PART else rates.per_order
    return fee(quantity, quantity * book.multiplier * price, rates.per_unit, rates.bps, per_order)


@kernel
def write_fees(fills: Any, books: Any, fees: Any) -> None:
    """The fees of logged fills, which the log leaves out."""
    for index, fill in enumerate(fills):
        fees[index] = fee_on(books[fill.asset], fill.quantity, fill.price, fill.flags)


@inlined
def book_fill(
    run: Any,
    asset: int,
    serial: int,
    flags: int,
    quantity: float,
    after: float,
    price: float,
    reference: float,
) -> float:
    """Enter a fill that leaves the position at `after`, and return its fee.

    What is paid beyond `reference` counts as spread. A fill of nothing changes nothing, and needs
    no branch around it: whether a strategy trades on a tick is a coin toss to the processor, and a
    wrong guess costs more than the whole fill.
    """
    book = book_of(run, asset)
    units, paid = quantity * book.multiplier, fee_on(book, quantity, price, flags)
    if run.fills.address:
        fill = _fill_at(run.fills.address, run.fills.count)
        run.fills.count += quantity != 0
        fill.tick = run.first_tick + run.tick
        fill.serial, fill.asset, fill.flags = serial, asset, flags
        fill.quantity, fill.price, fill.position = quantity, price, after
    if price != reference:
        book.spread += units * (price - reference)
    book.position = after
    book.cash = book.cash - units * price - paid
    book.fees += paid
    book.volume += abs(quantity)
    book.fills += quantity != 0
    return paid


@routine
def book_event(
    run: Any,
    asset: int,
    serial: int,
    order_type: int,
    what: int,
    quantity: float,
    price: float,
    available: float,
) -> None:
    """Count and log that an order was placed, or that some of it will never fill."""
    account = account_of(run)
    account.orders_cut += what == records.OUT_OF_BOUNDS
    account.orders_rejected += records.BELOW_ONE_LOT <= what <= records.NO_FUNDS
    account.orders_expired += records.NO_PRICE <= what <= records.MARKET_CLOSING
    if run.events.address:
        event = _event_at(run.events.address, next_row(run, run.events))
        event.tick = run.first_tick + run.tick
        event.serial, event.asset, event.what, event.type = serial, asset, what, order_type
        event.quantity, event.price, event.available = quantity, price, available


@inlined
def value_of(book: Any, price: float) -> float:
    """What the position is worth. An asset that has never had a price cannot be held."""
    return book.position * book.multiplier * (0.0 if math.isnan(price) else price)


@inlined
def pnl_of(book: Any) -> float:
    """Cash flow plus position x mid x multiplier."""
    return book.cash + value_of(book, book.mid)


@inlined
def mark(run: Any, assets: int) -> None:
    pnl = -0.0  # Unlike 0.0, adding this is known to change nothing, so it is compiled away.
    for asset in range(assets):
        pnl += pnl_of(book_of(run, asset))
    account_of(run).pnl = pnl


@inlined
def score(account: Any, has_cash: bool) -> None:
    """Follow the drawdown, which is measured from the start as well as from later peaks."""
    account.peak = max(account.peak, account.pnl)
    drawdown = account.peak - account.pnl
    account.max_drawdown = max(account.max_drawdown, drawdown)
    if has_cash:
        relative = drawdown / (account.capital + account.peak)
        account.max_relative_drawdown = max(account.max_relative_drawdown, relative)
        account.ruined = account.pnl <= -account.capital
