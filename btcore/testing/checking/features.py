"""Values that the user computes ahead of a run, made again for each feed that a check tries."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from btcore.arrays import Floats
from btcore.engine.failures import strategy_failure
from btcore.errors import SettingError
from btcore.feeds import rows
from btcore.feeds.feed import Feed
from btcore.testing.quirks import is_price

Features: TypeAlias = Mapping[str, Callable[[Floats], Any]] | Callable[[pl.DataFrame], Any]
_FRAME_OWN = {"tick", "episode", "time", "asset", "mid", "opened", "halted", "carried"}


def checked_features(features: Any) -> Features | None:
    functions = features.values() if isinstance(features, Mapping) else [features]
    if features is not None and not all(map(callable, functions)):
        raise SettingError(
            "features: give the functions that make them, and not their values, as in "
            "features={'signal': make_signal}."
        )
    return features or None


def call(function: Callable[[Any], Any], argument: Any) -> Any:
    try:
        return function(argument)
    except Exception as error:
        name = getattr(function, "__name__", "A function")
        raise strategy_failure(error, f"{name} failed") from error


def compute(features: Features, feed: Feed) -> dict[str, Floats]:
    """Each feature, with a row for each tick and a column for each asset."""
    if not isinstance(features, Mapping):
        return _from_frame(features, feed)
    return {
        name: np.stack(
            [
                _numbers(name, call(function, feed.marks(asset).copy()), feed.ticks)
                for asset in range(feed.assets)
            ],
            axis=1,
        )
        for name, function in features.items()
    }


def _numbers(name: str, values: Any, count: int) -> Floats:
    try:
        numbers = np.asarray(values, np.float64)
    except (TypeError, ValueError) as error:
        raise SettingError(f"The feature {name!r} must be numbers: {error}") from None
    if numbers.shape != (count,):
        raise SettingError(
            f"The feature {name!r} has the shape {numbers.shape} for {count:,} rows. Give one "
            "value for each row, with NaN where there is none."
        )
    return numbers


def _from_frame(function: Callable[[pl.DataFrame], Any], feed: Feed) -> dict[str, Floats]:
    given = feed.to_frame()
    made = call(function, given.clone())
    if not hasattr(made, "columns") and not isinstance(made, Mapping):
        raise SettingError(
            f"features returned a {type(made).__name__}. Return the frame with its new columns, or "
            "for a function of prices write features={'name': function}."
        )
    names = list(getattr(made, "columns", made))
    places = made if {"tick", "asset"} <= set(names) else given  # It may sort rows, or drop some.
    before, after, found = _cells(given, feed), _cells(places, feed), {}
    for name in names:
        column = made[name]
        is_number = np.asarray(column).dtype.kind in "biuf" or _is_polars_flag(column)
        if is_number and name not in _FRAME_OWN and not (name in given and is_price(name)):
            values, old = np.full((2, feed.ticks, feed.assets), np.nan)
            values[after] = _numbers(name, column, len(after[0]))
            old[before] = given.get_column(name, default=np.nan)
            if name not in given or not np.array_equal(values[after], old[after], equal_nan=True):
                found[name] = values
    return found


def _is_polars_flag(column: Any) -> bool:
    """With nulls, NumPy would take one for objects."""
    return isinstance(column, pl.Series) and column.dtype == pl.Boolean


def _cells(frame: Any, feed: Feed) -> tuple[Any, Any]:
    index = {name: asset for asset, name in enumerate(feed.names)}
    return np.asarray(frame["tick"], int), np.array([index[name] for name in frame["asset"]], int)


def with_columns(feed: Feed, columns: Mapping[str, Floats]) -> Feed:
    series = []
    for asset, one in enumerate(feed.series):
        own = {name: values[rows.row_ticks(one), asset] for name, values in columns.items()}
        series.append(replace(one, columns={**one.columns, **own}))
    return replace(feed, series=tuple(series))
