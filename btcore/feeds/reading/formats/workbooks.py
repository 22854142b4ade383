"""A sheet of a workbook, which becomes CSV and is then read like any text."""

import csv
import io
import re
from datetime import date, time
from itertools import islice

import python_calamine as calamine

from btcore.errors import FeedError, suggest
from btcore.feeds.reading import sources
from btcore.feeds.reading.formats.text import TextTable
from btcore.feeds.reading.options import Options
from btcore.feeds.reading.sources import Source
from btcore.feeds.reading.tables import Table

MAX_CELLS_A_BYTE = 10  # Once past `_FEW_CELLS`. A filled cell takes several bytes.
_FEW_CELLS = 2**21
_NUMBER = re.compile(r"\W*\d[\d\W]*")


def open_sheet(source: Source, data: bytes, options: Options) -> Table:
    """The sheet that was asked for, or else the first with numbers in two rows."""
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
            _check_span(source, sheet, len(data))
            rows = sheet.to_python(skip_empty_area=False)
            numeric = (row for row in rows if any(map(_NUMBER.fullmatch, map(str, row))))
            if len(list(islice(numeric, 2))) == 2:
                break
    except calamine.CalamineError as error:
        raise FeedError(
            f"{source} cannot be read as a workbook ({error}). Save its table as CSV."
        ) from None
    written = io.StringIO()
    csv.writer(written).writerows([_cell_text(cell, options) for cell in row] for row in rows)
    text = written.getvalue().encode()
    table = TextTable(f"{source}, sheet {name!r}", lambda _: iter([text]), len(text), options, ",")
    if len(names) > 1 and not options.sheet:
        table.remark = f"Of {len(names)} sheets, only {name!r} was read; sheet= chooses another."
    return table


def _check_span(source: Source, sheet: calamine.CalamineSheet, size: int) -> None:
    """One stray cell far from the table makes every cell between them part of it."""
    rows, columns = (last + 1 for last in sheet.end or (0, 0))
    if rows * columns > max(_FEW_CELLS, MAX_CELLS_A_BYTE * size):
        raise FeedError(
            f"{source}, sheet {sheet.name!r} reaches to row {rows:,} and column {columns:,}, and "
            "is nearly all empty. Delete the cells outside the table, or save it as CSV."
        )


def _cell_text(cell: object, options: Options) -> object:
    if isinstance(cell, float):
        if cell.is_integer():
            return int(cell)
        return str(cell).replace(".", ",") if options.decimal == "," else cell
    return cell.isoformat() if isinstance(cell, date | time) else cell
