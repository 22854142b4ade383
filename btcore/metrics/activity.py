"""What a run held and traded. Samples would miss what lay between, so these need every tick."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from btcore.arrays import Flags, Floats, Ints, Records
from btcore.engine.kernels import kernel, kernel_with
from btcore.metrics.grid import HOUR
from btcore.metrics.periods import Curve
from btcore.metrics.trading import quotient, round_trips
from btcore.results.history import EveryTick
from btcore.results.trades import STILL_OPEN, matched

if TYPE_CHECKING:
    from btcore.results.result import Result

HELD = "time_in_market", "mean_exposure", "exposure", "mean_equity"
TRADED = "traded_value", "turnover", "break_even_bps"
TRADES = *round_trips([]), "open_trades", "mean_trade_ticks"
_CACHED_ROWS = 1 << 16


class Holdings(NamedTuple):
    """The figures named in `HELD`, and each asset's mean absolute position."""

    figures: tuple[float | None, ...]
    sizes: Floats


@kernel
def _weigh(time: Ints, firsts: Ints, lasts: Ints, usual: int, start: int, weights: Floats) -> None:
    """How long the positions of the rows from `start` stand. A night counts as one usual wait."""
    for episode in range(len(firsts)):
        for row in range(max(firsts[episode], start), min(lasts[episode], start + len(weights))):
            wait = time[row + 1] - time[row] if len(time) else 1
            weights[row - start] = wait if wait <= max(usual, HOUR) else usual


@kernel_with(fastmath={"reassoc"}, error_model="numpy")
def _sums(
    weights: Floats, position: Floats, mid: Floats, pnl: Floats, cash: float, held: Flags
) -> tuple[float, ...]:
    """Weighted sums of 1, PnL, the size, the worth, its share of equity, and being newly held."""
    total = gain = size = worth = share = time = 0.0
    for row in range(len(weights)):
        amount, price = weights[row] * abs(position[row]), abs(mid[row])
        value, equity = amount * price if amount else 0.0, cash + pnl[row]
        total, gain = total + weights[row], gain + weights[row] * pnl[row]
        size, worth = size + amount, worth + value
        share += value / (equity if cash and value else np.inf)
        time += weights[row] * ((amount != 0) & (not held[row]))
        held[row] |= amount != 0
    return total, gain, size, worth, share, time


def holdings(result: "Result", curve: Curve) -> Holdings | None:
    history, cash, calendar = result.history, result.terms.cash, curve.calendar
    if not isinstance(history, EveryTick):
        return None
    time, usual = (calendar.time, calendar.spacing) if calendar else (np.empty(0, np.int64), 1)
    # Warm-up has no weight, and nor has an episode's last row.
    firsts, lasts = np.maximum(curve.scored - 1, curve.edges[:-1]), curve.edges[1:] - 1
    held, sums = np.zeros(len(curve.pnl), bool), np.zeros((len(result.names), 6))
    traded = np.flatnonzero(result.asset_fills).tolist() or [0]
    for asset in traded:
        mid = history.mid(asset)
        for start, position in history.position_pieces(asset, _CACHED_ROWS):
            rows, weights = slice(start, start + len(position)), np.zeros(len(position))
            episodes = slice(lasts.searchsorted(start), firsts.searchsorted(rows.stop))
            _weigh(time, firsts[episodes], lasts[episodes], usual, start, weights)
            sums[asset] += _sums(
                weights, position, mid[rows], curve.pnl[rows], cash or 0.0, held[rows]
            )
    if not (total := sums[traded[0], 0]):
        return None
    _, gain, sizes, worth, share, time_held = sums.T / total
    multiplier = np.array(result.terms.multiplier)
    figures = (
        float(time_held.sum()),
        float(worth @ multiplier),
        cash and float(share @ multiplier),
        cash and cash + float(gain[traded[0]]),
    )
    return Holdings(figures, sizes)


@kernel
def _traded_value(fills: Records, multiplier: Floats) -> float:
    total = 0.0
    for fill in fills:
        total += abs(fill.quantity * fill.price) * multiplier[fill.asset]
    return total


def traded(result: "Result", mean_equity: float | None) -> tuple[Any, ...] | None:
    if not isinstance(result.history, EveryTick):
        return None
    value, sums = (
        _traded_value(result.history.fills, np.array(result.terms.multiplier)),
        result.summed,
    )
    break_even = quotient(1e4 * (sums["total_pnl"] + sums["fees"]), value)
    return value, quotient(value / sums["episodes"], mean_equity), break_even


def trades(result: "Result") -> tuple[Any, ...] | None:
    if not isinstance(result.history, EveryTick):
        return None
    found = matched(result.history, result._books)
    closed = found["exit_row"] != STILL_OPEN
    pnl = found["realised"] * np.array(result.terms.multiplier)[found["asset"]] - found["fees"]
    ticks = (found["exit_row"] - found["entry_row"])[closed]
    open_trades = len(found) - len(ticks)
    return *round_trips(pnl[closed]).values(), open_trades, quotient(ticks.sum(), len(ticks))
