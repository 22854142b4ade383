"""pandas and polars frames, and Parquet and Arrow files, as tables."""

from collections.abc import Iterator, Mapping
from typing import Any, NoReturn

import numpy as np
import polars as pl

from btcore.errors import FeedError
from btcore.feeds import clock
from btcore.feeds.notes import Notes
from btcore.feeds.reading.tables import SAMPLE_ROWS, Cells, Table, Types

_VALUES_IN_A_BLOCK = 2**21
_MIN_BLOCK_ROWS = 2**13
_POLARS_FAULTS = (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError)


class FrameTable(Table):
    """A frame in memory, or a scan of a Parquet or Arrow file."""

    def __init__(self, frame: pl.DataFrame | pl.LazyFrame, label: str, first_row: int) -> None:
        self.label = label
        self._first_row = first_row
        try:
            self.header = frame.collect_schema().names()
            self._frame = frame.select(
                (pl.nth(at) if _is_scalar(dtype) else pl.repeat(str(dtype), pl.len())).alias(
                    str(at)
                )
                for at, dtype in enumerate(frame.collect_schema().dtypes())
            )
            self.sample = Cells(self, self._frame.lazy().head(SAMPLE_ROWS).collect(), first_row)
            self.rows = self._frame.lazy().select(pl.len()).collect().item()
        except _POLARS_FAULTS as error:
            self._refuse(error)
        if not self.rows:
            raise FeedError(f"{label} has no rows: row {first_row} is missing.")

    def blocks(self, types: Types, notes: Notes) -> Iterator[Cells]:
        frame = self._frame.select(map(str, types))
        if isinstance(frame, pl.DataFrame):
            yield Cells(self, frame, self._first_row)
            return
        size = max(_VALUES_IN_A_BLOCK // self.in_use, _MIN_BLOCK_ROWS)
        row = self._first_row
        try:
            for block in frame.collect_batches(chunk_size=size):
                yield Cells(self, block, row)
                row += block.height
        except _POLARS_FAULTS as error:
            self._refuse(error)

    def _refuse(self, error: BaseException) -> NoReturn:
        cause = str(error).partition("\n")[0]
        raise FeedError(f"{self.label} is damaged or cut short ({cause}).") from None


def _is_scalar(dtype: pl.DataType) -> bool:
    """Other columns are replaced by the name of their type, and so count as mere text."""
    return not dtype.is_nested() and dtype not in (pl.Object, pl.Binary, pl.Duration)


def to_polars(frame: Any) -> pl.DataFrame | pl.LazyFrame:
    """A user's table as a polars frame, with any pandas index as its first columns."""
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return frame
    if hasattr(frame, "to_frame"):
        frame = frame.to_frame(frame.name or "price")
    if hasattr(frame, "iloc"):
        return _from_pandas(frame)
    if isinstance(frame, pl.DataFrame | Mapping) or hasattr(frame, "__arrow_c_stream__"):
        try:
            return pl.DataFrame(frame)
        except (pl.exceptions.PolarsError, TypeError, ValueError) as error:
            raise FeedError(f"from_frame cannot make a table of this: {error}") from None
    raise FeedError(
        f"from_frame takes a pandas or polars frame, not {type(frame).__name__}. "
        "For an array use bt.feeds.from_prices, and for a file bt.feeds.read."
    )


def _from_pandas(frame: Any) -> pl.DataFrame:
    """Column by column, so that pyarrow is not needed."""
    levels = [frame.index.get_level_values(level) for level in range(frame.index.nlevels)]
    columns = [
        (level.name or f"__index_level_{at}__", level.to_series())
        for at, level in enumerate(levels)
        if level.name not in frame.columns or level.name is None
    ]
    columns += frame.items()
    names = [" ".join(map(str, n)).strip() if isinstance(n, tuple) else str(n) for n, _ in columns]
    if len(set(names)) < len(names):
        repeated = next(name for name in names if names.count(name) > 1)
        raise FeedError(f"The frame has two columns called {repeated!r}. Rename one.")
    return pl.DataFrame(
        {name: _column(data) for name, (_, data) in zip(names, columns, strict=True)}
    )


def _column(data: Any) -> pl.Series:
    if isinstance(data.dtype, np.dtype) and data.dtype.kind in "biufM":
        values = data.to_numpy(copy=True)  # Or a later edit of the frame would change the feed.
        return pl.Series(values.astype("M8[ms]") if values.dtype == "M8[s]" else values)
    if hasattr(data.dtype, "numpy_dtype") and data.dtype.kind in "biuf":
        values = data.to_numpy(data.dtype.numpy_dtype, copy=True, na_value=0)
        return pl.Series(values).set(pl.Series(data.isna().to_numpy()), None)
    zone = str(getattr(data.dtype, "tz", ""))
    if zone == "UTC" or (zone and zone in clock.zone_names()):
        instants = _column(data.dt.tz_convert(None))
        return instants.dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
    return pl.Series(
        data.astype("string").to_numpy(object, na_value=None).tolist(), dtype=pl.String
    )
