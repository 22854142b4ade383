"""The table of orders, put together from the logs of fills and of other events."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from btcore.arrays import Floats, Ints, Records
from btcore.engine import records
from btcore.engine.kernels import kernel
from btcore.results.frames import ORDER_TYPES, coded, log_places, order_ids
from btcore.results.history import EveryTick

_FILLED, _UNFINISHED = records.PLACED, records.POSITION_CLOSED + 1
_STATUS = pl.Enum(["filled", "cut", "rejected", "cancelled", "expired"])
_OUTCOMES = {
    _FILLED: ("filled", "filled in full"),
    records.OUT_OF_BOUNDS: ("cut", "the bounds"),
    records.ROUNDED_TO_LOTS: ("cut", "rounded to whole lots"),
    records.FITTED_TO_FUNDS: ("cut", "fitted to the funds available"),
    records.BELOW_ONE_LOT: ("rejected", "less than one lot"),
    records.NO_FUNDS: ("rejected", "not enough funds"),
    records.NO_PRICE: ("expired", "no price to fill at"),
    records.NO_DEPTH: ("expired", "beyond the visible book"),
    records.MARKET_CLOSING: ("expired", "positions were being closed"),
    records.CANCELLED: ("cancelled", "cancelled by the strategy"),
    records.POSITION_CLOSED: ("cancelled", "the position was closed"),
    _UNFINISHED: ("expired", "the episode ended"),
}
_ORDER = np.dtype(
    [("tick", "i8"), ("serial", "u4"), ("asset", "u2"), ("type", "u1"), ("outcome", "u1")]
)
_AMOUNTS = "quantity", "price", "filled", "fill_price", "needed", "available"
_QUANTITY, _PRICE, _FILLED_QUANTITY, _FILL_PRICE, _NEEDED, _AVAILABLE = range(len(_AMOUNTS))


@kernel
def _sum_up(
    events: Records, fills: Records, steps: Ints, edges: Ints, found: Records, amounts: Floats
) -> None:
    """Order k's `steps` lie between `edges[k]` and the next. They number events, and then fills."""
    for index in range(len(found)):
        order = found[index]
        order.tick, order.outcome = records.NEVER, _FILLED
        asked = price = needed = available = math.nan
        settled = filled = paid = 0.0
        has_quantity = False  # A weight on an asset without a price has none.
        for at in range(edges[index + 1] - 1, edges[index] - 1, -1):  # So that the first stands.
            if steps[at] >= len(events):
                fill = fills[steps[at] - len(events)]
                order.tick, order.serial = min(order.tick, fill.tick), fill.serial
                order.asset, order.type = fill.asset, fill.flags & records.TYPE_BITS
                filled, paid = filled + fill.quantity, paid + fill.quantity * fill.price
                has_quantity = True
                continue
            event = events[steps[at]]
            order.tick, order.serial = min(order.tick, event.tick), event.serial
            order.asset, order.type = event.asset, event.type
            has_quantity |= not math.isnan(event.quantity)
            if event.what == records.PLACED:
                asked, price = event.quantity, event.price
                continue
            settled += 0.0 if math.isnan(event.quantity) else event.quantity
            order.outcome = event.what if order.outcome == _FILLED else order.outcome
            if event.what == records.OUT_OF_BOUNDS:
                price = event.price
            elif event.what == records.NO_FUNDS:
                needed, available = event.price, event.available
        settled = settled + filled if has_quantity else math.nan
        if abs(asked - settled) > 1e-9 * abs(asked):
            order.outcome = _UNFINISHED
        amounts[_QUANTITY, index] = settled if math.isnan(asked) else asked
        amounts[_PRICE, index], amounts[_FILLED_QUANTITY, index] = price, filled
        amounts[_FILL_PRICE, index] = paid / filled if filled else math.nan
        amounts[_NEEDED, index], amounts[_AVAILABLE, index] = needed, available


def _steps_by_order(history: EveryTick, logs: Sequence[Records], assets: int) -> tuple[Any, Any]:
    """The rows of the logs, sorted by episode and order, and where each order's begin."""
    keys = np.concatenate([order_ids(log, assets) for log in logs])
    if len(history.edges) > 2:
        episodes = np.concatenate([history.places_of(log["tick"])[0] for log in logs])
        keys += episodes * (keys.max(initial=0) + 1)
    steps = np.argsort(keys, kind="stable")  # Quick, as each log is nearly sorted.
    keys = keys[steps]
    return steps, np.flatnonzero(np.concatenate([[len(keys) > 0], keys[1:] != keys[:-1], [True]]))


def orders(history: EveryTick, names: Sequence[str]) -> pl.DataFrame:
    logs = history.events, history.fills
    steps, edges = _steps_by_order(history, logs, len(names))
    count = len(edges) - 1
    found, amounts = np.empty(count, _ORDER), np.empty((len(_AMOUNTS), count))
    _sum_up(*logs, steps, edges, found, amounts)
    statuses, reasons = zip(*(_OUTCOMES[code] for code in range(len(_OUTCOMES))), strict=True)
    columns = [pl.Series(*each, nan_to_null=True) for each in zip(_AMOUNTS, amounts, strict=True)]
    return log_places(history, found, names).with_columns(
        coded(ORDER_TYPES, found["type"]).alias("type"),
        *columns[:_NEEDED],
        coded(pl.Series(statuses, dtype=_STATUS), found["outcome"]).alias("status"),
        coded(pl.Series(reasons), found["outcome"]).alias("reason"),
        *columns[_NEEDED:],
    )
