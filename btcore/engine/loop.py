"""The replay loop. A tick is `advance`, then the strategy, then `execute`."""

from typing import Any

import numpy as np

from btcore.engine import records
from btcore.engine.access import account_of, book_of, count_below, next_row, run_at, source_at
from btcore.engine.execution import ARRIVE, MATCH, execute
from btcore.engine.kernels import inlined, kernel_with, routine
from btcore.engine.ledger import mark, score
from btcore.engine.pointers import call_back, flag_at, float_at, int_at, reader, writer
from btcore.errors import StrategyError

FINISHED, NEEDS_STRATEGY, NEEDS_ROOM, STOPPED = range(4)
_BEFORE_TICK, _BEFORE_RESPONSE, _AFTER_RESPONSE = range(3)
_MAX_ROUNDS = 10_000
_ENDLESS = f"on_fill has answered its own fills with new orders {_MAX_ROUNDS:,} times on one tick."

_put_live_word, _put_float = writer(np.int64, records.ACCOUNT_OFFSET), writer(np.float64)
_put_account, _put_book = writer(records.ACCOUNT), writer(records.BOOK)
_record_at, _put_record = reader(records.RECORD), writer(records.RECORD)
_sample_at = reader(records.SAMPLE)


@routine
def _open_segment(run: Any) -> None:
    """A segment is the part of an episode that lies in this chunk."""
    run.tick, run.end = int_at(run.edges, run.segment), int_at(run.edges, run.segment + 1)
    if run.segment > 0 or not run.continues:
        for word in range(run.start_words):
            _put_live_word(run, word, int_at(run.start, word))
        account_of(run).episode = run.first_episode + run.segment
    for asset in range(run.assets):
        source = source_at(run.sources, asset)
        if source.ticks:
            source.next_row = count_below(source.ticks, source.rows, run.tick)
    # Days matter only to a chunk that was given its midnights.
    account_of(run).day_start = -records.NEVER
    account_of(run).day_end = -records.NEVER if run.days else records.NEVER
    run.in_segment = True


@routine
def _open_day(run: Any) -> None:
    account = account_of(run)
    day = count_below(run.midnights, run.days, account.time)
    account.day_start = int_at(run.midnights, day - 1) if day else -records.NEVER
    account.day_end = int_at(run.midnights, day) if day < run.days else records.NEVER


@routine
def _close_segment(run: Any) -> None:
    if run.pnl:
        for after_ruin in range(run.tick, run.end):
            _put_float(run.pnl, after_ruin, np.nan)
    _put_account(run.accounts, run.segment, account_of(run))
    for asset in range(run.assets):
        _put_book(run.books, run.segment * run.assets + asset, book_of(run, asset))
    run.segment += 1
    run.in_segment = False


@inlined
def advance(run: Any, simple: bool) -> None:
    """Apply every asset's row for this tick, and let working orders meet them."""
    account, tick = account_of(run), run.tick
    account.tick += 1
    if run.time:
        account.time = int_at(run.time, tick)
        if not simple and account.entries and account.time > account.next_due:
            call_back(run.venue, run, ARRIVE)
        if not simple and account.time > account.day_end:
            _open_day(run)
    for asset in range(1 if simple else run.assets):
        book, source, row = book_of(run, asset), source_at(run.sources, asset), tick
        if not simple and source.ticks:
            row = source.next_row
            if row == source.rows or int_at(source.ticks, row) != tick:
                book.skipped = account.tick
                continue
            source.next_row += 1
        bid, ask = float_at(source.bid, row), float_at(source.ask, row)
        book.bid, book.ask, book.row, book.row_time = bid, ask, row, account.time
        book.halted = flag_at(source.halted, row) if not simple and source.halted else 0
        if bid == ask:
            book.mid = bid
        elif bid < ask:
            book.mid = (bid + ask) / 2
        elif bid > ask:  # None holds when a side is missing, and the last mid stands.
            book.mid = (bid + ask) / 2
            account.crossed_quotes += 1
    if not simple and account.entries | run.venue_each_tick:
        call_back(run.venue, run, MATCH)


@routine
def _sample(run: Any) -> bool:
    """Log the state if this tick is the last of its interval, or may be."""
    account = account_of(run)
    if run.tick + 1 < run.end and not account.ruined:
        now, following = account.tick, account.tick + 1
        if run.by_time:
            now, following = account.time - 1, int_at(run.time, run.tick + 1) - 1
        if now // run.interval == following // run.interval:
            return False
    for asset in range(run.assets):
        sample = _sample_at(run.samples.address, next_row(run, run.samples))
        book = book_of(run, asset)
        sample.tick, sample.time = run.first_tick + run.tick, account.time
        sample.pnl, sample.position, sample.mid = account.pnl, book.position, book.mid
    return True


@routine
def _log_records(run: Any) -> None:
    for index in range(account_of(run).new_records):
        record = _record_at(run.new_records, index)
        record.tick = run.first_tick + run.tick
        _put_record(run.records.address, next_row(run, run.records), record)


@inlined
def _finish_tick(run: Any) -> None:
    account, kept = account_of(run), True
    if run.pnl:
        _put_float(run.pnl, run.tick, account.pnl)
    else:
        kept = run.samples.address != 0 and _sample(run)
    if account.new_records:
        if kept:
            _log_records(run)
        account.new_records = 0
    run.tick += 1


@inlined
def _must_return(run: Any) -> bool:
    return run.stop | run.lacks_room or run.fills.count > run.fills.last_safe


@inlined
def _play_segment(run: Any) -> int:
    account = account_of(run)
    while run.tick < run.end and not account.ruined:
        if run.phase != _AFTER_RESPONSE:
            if _must_return(run):
                return STOPPED if run.stop else NEEDS_ROOM
            if run.phase == _BEFORE_TICK:
                advance(run, False)
                mark(run, run.assets)
            if account.capital > 0 and account.pnl <= -account.capital:
                account.new_fills = 0
            elif run.respond:
                call_back(run.respond, run.strategy, run.context)
            else:
                run.phase = _AFTER_RESPONSE
                return NEEDS_STRATEGY
        if account.new_requests:
            execute(run, account.new_requests, False)
        if account.new_fills:  # The orders of `on_fill` execute on this tick too.
            account.rounds += 1
            if account.rounds > _MAX_ROUNDS:
                raise StrategyError(_ENDLESS)
            run.phase = _BEFORE_RESPONSE
        else:
            account.rounds, run.phase = 0, _BEFORE_TICK
            score(account, account.capital > 0)
            _finish_tick(run)
    return FINISHED


@inlined
def _play_simple_segment(run: Any) -> int:
    """The same steps, stripped of what a simple run cannot reach, and ordered for the processor.

    A tick is one chain of arithmetic from the price to the PnL, whose length sets the speed. So it
    is marked only once, and its drawdown is followed during the next tick.
    """
    account = account_of(run)
    while run.tick < run.end:
        if _must_return(run):
            return STOPPED if run.stop else NEEDS_ROOM
        advance(run, True)
        call_back(run.respond, run.strategy, run.context)
        score(account, False)
        if account.new_requests == 1:  # As a constant, this keeps the books in registers.
            execute(run, 1, True)
        else:
            execute(run, account.new_requests, True)
        _finish_tick(run)
    score(account, False)
    return FINISHED


@inlined
def _is_simple(run: Any) -> bool:
    """One asset with a row on every tick, and a compiled strategy that needs no venue or cash."""
    source = source_at(run.sources, 0)
    unusual = source.ticks | source.halted | run.venue
    return run.assets == 1 and run.respond != 0 and not unusual and not account_of(run).capital


@kernel_with(_nrt=False)
def replay(address: int) -> int:
    """Carry on with the block at an address until its segments end, or Python is needed."""
    run = run_at(address, 0)
    while run.segment < run.last_segment:
        if not run.in_segment:
            _open_segment(run)
        status = _play_simple_segment(run) if _is_simple(run) else _play_segment(run)
        if status != FINISHED:
            return status
        _close_segment(run)
    return FINISHED
