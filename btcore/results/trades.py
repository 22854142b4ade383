"""Round trips: from flat to flat in one asset, at average cost."""

import numpy as np

from btcore.arrays import Floats, Ints, Records
from btcore.engine.kernels import kernel
from btcore.engine.ledger import write_fees
from btcore.results.history import EveryTick

TRADE = np.dtype(
    [
        *((name, "i8") for name in ("episode", "asset", "entry_row", "exit_row")),
        *((name, "f8") for name in ("quantity", "entered", "closed", "exited")),
        *((name, "f8") for name in ("position", "average_cost", "realised", "fees")),
    ]
)
STILL_OPEN = -1


def fill_fees(log: Records, books: Records) -> Floats:
    fees = np.empty(len(log))
    write_fees(log, books[0], fees)
    return fees


def matched(history: EveryTick, books: Records) -> Records:
    """The run's trades, as TRADE records."""
    log = history.fills
    found, fees = np.zeros(len(log), TRADE), fill_fees(log, books)
    rows = history.rows_of(log["tick"])
    return found[: match_trades(log, history.edges, rows, fees, books.shape[1], found)]


@kernel
def match_trades(
    fills: Records, edges: Ints, rows: Ints, fees: Floats, assets: int, trades: Records
) -> int:
    """Write the trades in order of entry, and return how many there are.

    A fill that flips the position closes one trade and opens the next, and they share its fee by
    quantity. `entered` and `exited` are sums of quantity x price. `realised` is before the
    multiplier.
    """
    current = np.full(assets, -1)
    count = episode = 0
    for index in range(len(fills)):
        fill = fills[index]
        while rows[index] >= edges[episode + 1]:
            episode += 1
        opening, fee = fill.quantity, fees[index]
        at = current[fill.asset]
        if at >= 0 and trades[at].episode != episode:
            at = -1
        if at >= 0 and (fill.quantity > 0) != (trades[at].position > 0):
            trade = trades[at]
            ends = fill.position == 0 or (fill.position > 0) != (trade.position > 0)
            closing = trade.position if ends else -fill.quantity
            opening = fill.position if ends else 0.0
            share = fee * (1 - opening / fill.quantity)
            fee -= share
            trade.fees += share
            trade.closed += closing
            trade.exited += closing * fill.price
            trade.realised += closing * (fill.price - trade.average_cost)
            trade.position = 0.0 if ends else fill.position
            if ends:
                trade.exit_row, at = rows[index], -1
        if opening != 0:
            if at < 0:
                at, count = count, count + 1
                trades[at].episode, trades[at].asset = episode, fill.asset
                trades[at].entry_row, trades[at].exit_row = rows[index], STILL_OPEN
            trade = trades[at]
            trade.average_cost += (fill.price - trade.average_cost) * (opening / fill.position)
            trade.position = fill.position
            trade.quantity += opening
            trade.entered += opening * fill.price
            trade.fees += fee
        current[fill.asset] = at
    return count
