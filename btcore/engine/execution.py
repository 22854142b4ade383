"""A tick's requests, in call order. Plain market orders fill here, and the rest at the venue."""

from typing import Any

import numpy as np

from btcore.engine import records
from btcore.engine.access import account_of, book_of, is_open, request_at, source_at, taking_price
from btcore.engine.kernels import inlined, routine
from btcore.engine.ledger import book_event, book_fill, mark
from btcore.engine.pointers import call_back, float_at
from btcore.engine.sizing import sized

# The venue's second argument is one of these, or the index of the first request to take.
MATCH, ARRIVE = -1, -2


@routine
def _size_and_report(run: Any, request: Any, asset: int, serial: int) -> tuple[float, float, float]:
    book, is_target = book_of(run, asset), request.kind == records.TARGET
    quantity, after, dust, cut = sized(
        book, book.position, is_target, request.quantity, book.low, book.high
    )
    if cut:
        book_event(run, asset, serial, records.MARKET, records.OUT_OF_BOUNDS, cut, np.nan, np.nan)
    return quantity, after, dust


@inlined
def _fill_at_the_quote(run: Any, request: Any, asset: int, serial: int, simple: bool) -> None:
    """The cases are apart so that the usual ones wait on the strategy's arithmetic the least."""
    account, book, source = account_of(run), book_of(run, asset), source_at(run.sources, asset)
    quantity, after, dust = request.quantity - book.position, request.quantity, 0.0
    if request.kind != records.TARGET or book.dust or not book.low <= after <= book.high:
        quantity, after, dust = _size_and_report(run, request, asset, serial)
    price, priced = book.mid, True
    if book.bid != book.ask:
        price = taking_price(book, quantity)
        priced = book.bid < book.ask or not np.isnan(price + book.mid)
    if priced and (simple or is_open(account, book)):
        if source.bid_size and book.row >= 0:
            shown = float_at(source.ask_size if quantity > 0 else source.bid_size, book.row)
            account.orders_beyond_book += abs(quantity) > shown
        book.dust = dust
        book_fill(run, asset, serial, records.MARKET, quantity, after, price, book.mid)
    elif quantity:
        book_event(run, asset, serial, records.MARKET, records.NO_PRICE, quantity, np.nan, np.nan)


@inlined
def execute(run: Any, requests: int, simple: bool) -> None:
    """Carry out the tick's requests, and mark."""
    account, index = account_of(run), 0
    while index < requests:
        request = request_at(run.requests, index)
        asset: Any = 0 if simple else np.int64(request.asset)
        book = book_of(run, asset)
        if not simple and (
            request.kind > records.TARGET or not book.direct or book.first_order != records.NO_ORDER
        ):
            call_back(run.venue, run, index)
            break
        _fill_at_the_quote(run, request, asset, account.serial + index, simple)
        index += 1
    mark(run, 1 if simple else run.assets)
    account.serial += requests
    account.new_requests = 0
