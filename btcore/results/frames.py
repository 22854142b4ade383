"""A result's tables, as polars frames."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import polars as pl

from btcore.arrays import Floats, Ints, Records
from btcore.engine import records
from btcore.results.history import EveryTick, History
from btcore.results.trades import STILL_OPEN, fill_fees, matched

_TYPES = {
    records.MARKET: "market",
    records.LIMIT: "limit",
    records.STOP: "stop",
    records.CLOSE: "close",
}
ORDER_TYPES = pl.Series([*map(_TYPES.get, range(max(_TYPES) + 1))], dtype=pl.Enum(_TYPES.values()))
_TIME = pl.Datetime("ns", "UTC")


def coded(words: pl.Series, codes: Any) -> pl.Series:
    """The word for each code. One word alone is kept once, however many rows it fills."""
    if len(codes) and (first := codes.min()) == codes.max():
        return words.new_from_index(int(first), len(codes))
    return words.gather(codes.astype(np.uint32))


def _assets(names: Sequence[str], indexes: Any) -> pl.Series:
    return coded(pl.Series(names, dtype=pl.String), indexes)


def _times(history: History, pick: Callable[[Ints], Ints]) -> pl.Series | pl.Expr:
    if history.time is None:
        return pl.lit(None, _TIME)
    return pl.Series(pick(history.time)).cast(_TIME)


def _places(history: History, repeats: int = 1) -> pl.DataFrame:
    """The episode, tick and time of every kept tick, each so many times in a row."""

    def repeated(column: Ints) -> Ints:
        return column if repeats == 1 else column.repeat(repeats)

    places = pl.DataFrame({"episode": repeated(history.episode), "tick": repeated(history.tick)})
    return places.with_columns(time=_times(history, repeated))


def ticks(history: History, cash: float | None) -> pl.DataFrame:
    frame = _places(history).with_columns(
        reward=history.reward,
        cumulative_pnl=history.pnl,
        equity=pl.lit(None, pl.Float64) if cash is None else history.pnl + cash,
    )
    return frame.with_columns(
        pl.Series(f"recorded_{name}" if name in frame.columns else name, values, nan_to_null=True)
        for name, values in history.recorded.items()
    )


def positions(history: History, names: Sequence[str]) -> pl.DataFrame:
    assets = len(names)

    def interleaved(column: Callable[[int], Floats]) -> Floats:
        columns = [*map(column, range(assets))]
        return columns[0] if assets == 1 else np.array(columns).ravel("F")

    return _places(history, assets).with_columns(
        asset=_assets(names, np.tile(np.arange(assets, dtype=np.uint16), len(history.pnl))),
        position=interleaved(history.position),
        mid=pl.Series(interleaved(history.mid), nan_to_null=True),
    )


def order_ids(log: Records, assets: int) -> Ints:
    ids = log["serial"].astype(np.int64)
    return ids if assets == 1 else ids * assets + log["asset"]


def log_places(history: History, log: Records, names: Sequence[str]) -> pl.DataFrame:
    """The episode, tick, time, asset and order of each row of a log."""
    feed_ticks = np.ascontiguousarray(log["tick"])
    episodes, ticks = history.places_of(feed_ticks)
    return pl.DataFrame({"episode": episodes, "tick": ticks}).with_columns(
        time=_times(history, lambda time: time[history.rows_of(feed_ticks)]),
        asset=_assets(names, np.ascontiguousarray(log["asset"])),
        order=order_ids(log, len(names)),
    )


def fills(history: EveryTick, names: Sequence[str], books: Records) -> pl.DataFrame:
    log = history.fills
    flags = np.ascontiguousarray(log["flags"])
    return log_places(history, log, names).with_columns(
        type=coded(ORDER_TYPES, flags & records.TYPE_BITS),
        maker=flags & records.MAKER != 0,
        quantity=log["quantity"].copy(),
        price=log["price"].copy(),
        fee=fill_fees(log, books),
        position=log["position"].copy(),
    )


def trades(history: EveryTick, names: Sequence[str], books: Records) -> pl.DataFrame:
    found = matched(history, books)
    book = found["episode"], found["asset"]
    mid, multiplier = books["mid"][book], books["multiplier"][book]
    entries, exits = found["entry_row"], found["exit_row"]
    firsts, is_open = history.edges[found["episode"]], pl.col("exit_row") == STILL_OPEN
    return (
        pl.DataFrame(found)
        .select(
            "episode",
            asset=_assets(names, found["asset"]),
            quantity="quantity",
            entry_tick=entries - firsts,
            exit_tick=pl.when(~is_open).then(exits - firsts),
            entry_time=_times(history, lambda time: time[entries]),
            exit_time=pl.when(~is_open).then(_times(history, lambda time: time[exits])),
            entry_price=pl.col("entered") / pl.col("quantity"),
            exit_price=pl.when(pl.col("closed") != 0).then(pl.col("exited") / pl.col("closed")),
            open=is_open,
            realised=found["realised"] * multiplier,
            unrealised=found["position"] * (mid - found["average_cost"]) * multiplier + 0.0,
            fees="fees",
        )
        .with_columns(pnl=pl.col("realised") + pl.col("unrealised") - pl.col("fees"))
    )
