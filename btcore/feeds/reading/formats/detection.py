"""Opening a source as a table. Workbooks and DBN become CSV first, and then read like any text."""

import csv
import io
import re
from collections.abc import Iterator
from datetime import date, time
from itertools import islice
from typing import Any

import polars as pl

from btcore.errors import FeedError, suggest
from btcore.feeds.reading import sources
from btcore.feeds.reading.formats.text import TextTable
from btcore.feeds.reading.options import Options
from btcore.feeds.reading.sources import Source
from btcore.feeds.reading.tables import FrameTable, Table

_FIRST_BYTES = 2**16  # Enough to recognise a file by, and quick in a large folder.
_PIECE_BYTES = 2**23
_NUMBER = re.compile(r"\W*\d[\d\W]*")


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
        return TextTable(str(source), lambda: _dbn_as_csv(source), source.size * 2, options, ",")
    if source.suffix in sources.WORKBOOKS and magic.startswith((b"PK", b"\xd0\xcf")):
        return _open_sheet(source, options)
    return TextTable(str(source), lambda: _bytes(source), source.size, options)


def _bytes(source: Source) -> Iterator[bytes]:
    with source.open() as file:
        yield file.read(_FIRST_BYTES)
        while piece := file.read(_PIECE_BYTES):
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


def _dbn_as_csv(source: Source) -> Iterator[bytes]:
    import databento_dbn as dbn

    text = io.BytesIO()
    transcoder = dbn.Transcoder(
        text,
        dbn.Encoding.from_str("csv"),
        dbn.Compression.from_str("none"),
        pretty_px=False,
        pretty_ts=False,
    )
    try:
        for piece in _bytes(source):
            transcoder.write(piece)
            transcoder.flush()
            yield text.getvalue()
            text.seek(0)
            text.truncate()
    except (dbn.DBNError, ValueError) as error:
        raise FeedError(f"{source} is not sound DBN ({error}).") from None
    if transcoder.buffer():
        raise FeedError(f"{source} ends in the middle of a record. Fetch it again.")


def _open_sheet(source: Source, options: Options) -> Table:
    """The sheet that was asked for, or else the first with numbers in two rows."""
    import python_calamine as calamine

    data = b"".join(_bytes(source))
    if data.startswith(b"PK"):
        sources.members(source, io.BytesIO(data))
    try:
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
        names = book.sheet_names
        if options.sheet not in (None, *names):
            advice = suggest(str(options.sheet), names)
            raise FeedError(f"{source} has no sheet {options.sheet!r}. {advice}")
        for name in [options.sheet] if options.sheet else names:
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            rows = sheet.to_python(skip_empty_area=False)
            numeric = (row for row in rows if any(map(_NUMBER.fullmatch, map(str, row))))
            if len(list(islice(numeric, 2))) == 2:
                break
    except calamine.CalamineError as error:
        raise FeedError(f"{source} cannot be read as a workbook ({error}).") from None
    written = io.StringIO()
    csv.writer(written).writerows(map(_cell_text, row) for row in rows)
    text = written.getvalue().encode()
    table = TextTable(f"{source}, sheet {name!r}", lambda: iter([text]), len(text), options, ",")
    if len(names) > 1 and not options.sheet:
        table.remark = f"Of {len(names)} sheets, only {name!r} was read; sheet= chooses another."
    return table


def _cell_text(cell: object) -> object:
    if isinstance(cell, float) and cell.is_integer():
        return int(cell)
    return cell.isoformat() if isinstance(cell, date | time) else cell
