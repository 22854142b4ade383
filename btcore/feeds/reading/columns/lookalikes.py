"""Tables whose headers suggest one thing, and whose rows show another."""

from collections.abc import Mapping

import numpy as np

from btcore.arrays import Floats
from btcore.errors import FeedError
from btcore.feeds.reading.columns.fields import Fields
from btcore.feeds.reading.columns.wide import sample_values
from btcore.feeds.reading.numbers import leniently
from btcore.feeds.reading.tables import SAMPLE_ROWS, Table

_ENOUGH_ROWS = 5
_JUMP_BETWEEN_ASSETS = 20  # In ordinary moves.


def with_day_fields(table: Table, fields: Fields) -> Fields:
    """Ticks often repeat their day's open, high and low. As bars they would fill at that open."""
    live = fields.get("bid", fields.get("price"))
    if live is None or "open" not in fields:
        return fields
    opens, prices = (table.sample[at].n_unique() for at in (fields["open"], live))
    if 3 * opens > prices:
        return fields
    of_day = ("open", "high", "low", "close", "volume")
    return {f"day_{field}" if field in of_day else field: at for field, at in fields.items()}


def refuse_foreign_closes(table: Table, fields: Fields) -> None:
    """Buying at raw opens and marking at adjusted closes would book the adjustment as PnL."""
    if not {"low", "close", "high"} <= fields.keys():
        return
    low, close, high = sample_values(table, [fields[f] for f in ("low", "close", "high")]).T
    if len(close) >= _ENOUGH_ROWS and np.mean((close < low) | (close > high)) > 0.5:
        raise FeedError(
            f"{table.label}: column {table.title(fields['close'])} mostly lies outside the bars' "
            "low and high, as an adjusted close beside raw opens does. Adjust all four, or give "
            "kind='prices' to trade at that column alone."
        )


def refuse_mixed_assets(table: Table, fields: Fields, texts: Mapping[int, str]) -> None:
    """A column of text at whose every change the price leaps is a symbol under another name."""
    price = next(fields[field] for field in ("bid", "close", "price") if field in fields)
    for at, name in texts.items():
        rows = table.sample.frame.select(label=str(at), price=leniently(table.sample[price]))
        rows = rows.drop_nulls().drop_nans()
        labels, prices = rows["label"].rank("dense").to_numpy(), rows["price"].to_numpy()
        order = np.argsort(labels, kind="stable")
        within = np.abs(np.diff(prices[order]))[np.diff(labels[order]) == 0]
        across = np.abs(np.diff(prices))[np.diff(labels) != 0]
        if min(len(within), len(across)) < _ENOUGH_ROWS or not within.any():
            continue
        if np.median(across) > _JUMP_BETWEEN_ASSETS * np.median(within[within > 0]):
            raise FeedError(
                f"{table.label}: the price leaps whenever column {name!r} changes, so the rows "
                f"seem to be of several assets. Give columns={{'symbol': {name!r}}}, or name= if "
                "they are one."
            )


def refuse_stacked_assets(label: str, as_saved: Floats, by_time: Floats) -> None:
    """Assets that were saved one after another are dealt into each other by a sort on time."""
    saved_moves, moves = (np.abs(np.diff(prices)) for prices in (as_saved, by_time))
    ordinary = saved_moves[saved_moves > 0]
    if len(ordinary) < _ENOUGH_ROWS:
        return
    leap = _JUMP_BETWEEN_ASSETS * np.median(ordinary[:: 1 + len(ordinary) // SAMPLE_ROWS])
    if (moves > leap).sum() > _ENOUGH_ROWS * max((saved_moves > leap).sum(), 1):
        raise FeedError(
            f"{label}: its times start over, and in order of time the price leaps to and fro, so "
            "the rows seem to be of several assets. Say which column names them, as in "
            "columns={'symbol': 'desk'}, or give name= if they are one."
        )
