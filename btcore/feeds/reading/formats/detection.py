"""Telling a source's format from its first bytes, and opening it as a table."""

import io
from collections.abc import Iterator
from functools import partial
from typing import Any

import polars as pl

from btcore.errors import FeedError
from btcore.feeds.reading import sources
from btcore.feeds.reading.formats.frames import FrameTable
from btcore.feeds.reading.formats.text import TextTable
from btcore.feeds.reading.options import Options
from btcore.feeds.reading.sources import Source
from btcore.feeds.reading.tables import Table


def open_table(source: Source, options: Options) -> Table:
    with source.open() as file:
        magic = file.read(8)
        stored_plainly = source.member is None and file.packed is None
    if not magic:
        raise FeedError(f"{source} is empty: row 1 is missing.")
    if magic.startswith((b"PAR1", b"ARROW1", b"\xff\xff\xff\xff")):
        data = source.path if stored_plainly else io.BytesIO(b"".join(_bytes(source)))
        return FrameTable(_scan(data, magic, source), str(source), first_row=1)
    if magic.startswith(b"DBN") and magic[3:4] < b"\t":
        return TextTable(str(source), partial(_dbn_as_csv, source), source.size * 2, options, ",")
    if source.suffix in sources.WORKBOOKS and magic.startswith((b"PK", b"\xd0\xcf")):
        from btcore.feeds.reading.formats.workbooks import open_sheet

        return open_sheet(source, b"".join(_bytes(source)), options)
    return TextTable(str(source), partial(_bytes, source), source.size, options)


def _bytes(source: Source, size: int = 2**23) -> Iterator[bytes]:
    with source.open() as file:
        while piece := file.read(size):
            yield piece


def _scan(data: Any, magic: bytes, source: Source) -> pl.LazyFrame:
    if magic.startswith(b"PAR1"):
        return pl.scan_parquet(data, glob=False, hive_partitioning=False)
    if magic.startswith(b"ARROW1"):
        return pl.scan_ipc(data, glob=False, hive_partitioning=False)
    try:
        return pl.read_ipc_stream(data).lazy()
    except (pl.exceptions.PolarsError, OSError) as error:
        raise FeedError(f"{source}, row 1: this is not a table ({error}).") from None


def _dbn_as_csv(source: Source, size: int) -> Iterator[bytes]:
    try:
        import databento_dbn as dbn
    except ModuleNotFoundError:
        raise FeedError(
            f"{source} is DBN, which needs the library databento-dbn. Install it, or if it has no "
            "release for this Python, convert the file to CSV."
        ) from None

    text = io.BytesIO()
    transcoder = dbn.Transcoder(
        text,
        dbn.Encoding.from_str("csv"),
        dbn.Compression.from_str("none"),
        pretty_px=False,
        pretty_ts=False,
    )
    try:
        for piece in _bytes(source, size):
            transcoder.write(piece)
            transcoder.flush()
            yield text.getvalue()
            text.seek(0)
            text.truncate()
    except (dbn.DBNError, ValueError) as error:
        raise FeedError(f"{source} is not sound DBN ({error}).") from None
    if transcoder.buffer():
        raise FeedError(f"{source} ends in the middle of a record. Fetch it again.")
