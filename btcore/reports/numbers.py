"""A report's numbers for other programs: JSON and Parquet."""

import io
import json
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from btcore.reports.contents import Entry

FORMAT = "btcore-report"
VERSION = 1
_CURVES = {
    "strategy": pl.String(),
    "tick": pl.Int64(),
    "time": pl.Datetime("ns", "UTC"),
    "cumulative_pnl": pl.Float64(),
    "drawdown": pl.Float64(),
}


def as_json(entries: Sequence[Entry], more: Mapping[str, Any]) -> bytes:
    document = {"format": FORMAT, "version": VERSION, "results": list(map(_described, entries))}
    return (json.dumps({**document, **more}, indent=2, allow_nan=False) + "\n").encode()


def episodes(entries: Sequence[Entry]) -> bytes:
    return parquet([_named(entry, entry.result.episodes) for entry in entries])


def curves(entries: Sequence[Entry]) -> bytes:
    frames = [pl.DataFrame(schema=_CURVES)]
    for entry in entries:
        if kept := entry.curves:
            columns = {
                "tick": kept.ticks,
                "time": kept.time,
                "cumulative_pnl": kept.pnl,
                "drawdown": np.abs(kept.drawdown),
            }
            frames.append(_named(entry, pl.DataFrame(columns)).cast(pl.Schema(_CURVES)))
    return parquet(frames)


def is_our_parquet(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return FORMAT in pl.read_parquet_metadata(file)
    except pl.exceptions.PolarsError:
        return False


def _described(entry: Entry) -> dict[str, Any]:
    best = entry.optimum
    return {
        "name": entry.name,
        "metrics": {key: _finite(value) for key, value in entry.result.metrics.items()},
        "share_of_optimum": entry.share._asdict() if entry.share else None,
        "optimum_mean_pnl": _finite(float(best.bayes.mean())) if best else None,
        "full_information_mean_pnl": _finite(float(best.bound.mean())) if best else None,
        "notes": entry.notes,
        "rerun": entry.result.rerun,
    }


def _finite(value: Any) -> Any:
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _named(entry: Entry, frame: pl.DataFrame) -> pl.DataFrame:
    name = entry.name.encode(errors="replace").decode()  # File names may hold lone surrogates.
    return frame.select(pl.lit(name).alias("strategy"), pl.all())


def parquet(frames: Sequence[pl.DataFrame]) -> bytes:
    buffer = io.BytesIO()
    pl.concat(frames).write_parquet(buffer, metadata={FORMAT: str(VERSION)})
    return buffer.getvalue()
