"""What a strategy did on each tick, in a form in which two runs can be compared."""

from typing import Any, NamedTuple

import numpy as np

from btcore.arrays import Floats
from btcore.engine import records
from btcore.results.result import Result

Behaviour = dict[str, Floats]


class Difference(NamedTuple):
    tick: int
    what: str
    one: float
    other: float

    def between(self, one: str, other: str) -> str:
        return (
            f"At tick {self.tick}, {self.what} is {self.one!r} {one}, but {self.other!r} {other}."
        )


def behaviour(result: Result, episode: int = 0) -> Behaviour:
    """Orders count as well as positions, since on bars and trades they fill only later."""
    history: Any = result.history
    own = slice(*history.edges[episode : episode + 2])
    at, ordered, quantity, price = _orders(history, own, len(result.names))
    assets, found = len(result.names), {}
    for asset, name in enumerate(result.names):
        of = f" in {name}" * (assets > 1)
        found[f"the position{of}"] = history.position(asset)[own]
        # Buys and sells are kept apart, or a pair of quotes would cancel out.
        for side, word in (1, "buy"), (-1, "sell"):
            placed = (ordered == asset) & (side * quantity > 0)
            for what, values in ("quantity", abs(quantity)), ("price", price):
                total = np.bincount(at[placed], values[placed], own.stop - own.start)
                found[f"the {what} of orders to {word}{of}"] = total.astype(float)
    found |= {f"the recorded {name!r}": each[own] for name, each in history.recorded.items()}
    return found | {"the PnL": history.pnl[own]}


def _orders(history: Any, own: slice, assets: int) -> tuple[Any, ...]:
    """Each order's tick, asset, quantity and price. `result.orders` takes longer than a short run.

    One that is settled at once is not logged as placed, but as its fill and the parts left over.
    """
    events, fills = history.events, history.fills
    tick, serial, asset, quantity, price = (
        np.concatenate([events[name], fills[name]])
        for name in ("tick", "serial", "asset", "quantity", "price")
    )
    placed = np.append(events["what"] == records.PLACED, np.zeros(len(fills), bool))
    rows, order = history.rows_of(tick), serial.astype(np.int64) * assets + asset
    inside = (own.start <= rows) & (rows < own.stop)
    kept = inside & (placed | ~np.isin(order, order[placed & inside]))
    numbers = np.nan_to_num([quantity[kept], (price * placed)[kept]])
    return rows[kept] - own.start, asset[kept], *numbers


def first_difference(
    one: Behaviour, other: Behaviour, tolerance: float = 0.0, ticks: int | None = None
) -> Difference | None:
    """Within the first `ticks`. The tolerance is a share of each series' typical size."""
    found = []
    for what in one | other:
        pair = [each.get(what, np.empty(0))[:ticks] for each in (one, other)]
        if pair[0].tobytes() == pair[1].tobytes():
            continue
        both = np.full((2, max(map(len, pair))), np.nan)
        both[0, : len(pair[0])], both[1, : len(pair[1])] = pair
        finite = np.nan_to_num(both, posinf=0, neginf=0)
        slack = tolerance * (abs(finite).max(axis=0) + abs(finite).sum() / max(finite.size, 1))
        with np.errstate(invalid="ignore"):
            alike = (both[0] == both[1]) | (abs(both[0] - both[1]) <= slack)
        if (unlike := np.flatnonzero(~(alike | np.isnan(both).all(axis=0)))).size:
            found.append(Difference(int(unlike[0]), what, *both[:, unlike[0]].tolist()))
    return min(found, key=lambda each: each.tick, default=None)
