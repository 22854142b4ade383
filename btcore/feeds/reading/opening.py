"""From paths to parts that are ready to read: recognised, named, and with their dates settled."""

from dataclasses import replace
from pathlib import Path

from btcore.errors import FeedError
from btcore.feeds.notes import Notes
from btcore.feeds.reading import sources, vendors
from btcore.feeds.reading.assembly.naming import guess_name
from btcore.feeds.reading.formats import lobster
from btcore.feeds.reading.formats.detection import open_table
from btcore.feeds.reading.options import Options
from btcore.feeds.reading.parts import Part
from btcore.feeds.reading.sources import Paths, Source
from btcore.feeds.reading.tables import Table
from btcore.feeds.reading.times.order import DateOrder


def open_parts(paths: Paths, options: Options, notes: Notes) -> list[Part]:
    found = sources.find(paths)
    if options.layout is None:
        tables = list(lobster.pair_up(found, lambda source: open_table(source, options)))
    else:
        tables = [(source, open_table(source, options)) for source in found]
    parts = [_file_part(source, table, options, notes) for source, table in tables]
    table = parts[0].table
    if len(parts) == 1 and len(table.sample) == 1:
        raise FeedError(
            f"{table.label} has data in one row only, row {table.sample.row_number(0)}. "
            "A replay needs at least two."
        )
    settle_dates(parts, notes)
    return parts


def frame_part(table: Table, options: Options, notes: Notes) -> Part:
    layout = vendors.choose_layout(options.layout, table.header, table.first_cells, "")
    part = Part(table, layout, options)
    part.name = "asset"
    settle_dates([part], notes)
    return part


def _file_part(source: Source, table: Table, options: Options, notes: Notes) -> Part:
    if isinstance(table, lobster.PairedTable):
        name, date = lobster.ticker_and_date(source)
        if not (date := options.date or date):
            notes.say("No date is in the LOBSTER files' names, so it is 1970-01-01; date= sets it.")
        part = Part(table, vendors.LOBSTER, replace(options, date=date or "1970-01-01"))
    else:
        layout = vendors.choose_layout(options.layout, table.header, table.first_cells, source.name)
        name = (match := layout.named(source.name)) and match.groupdict().get("asset")
        part = Part(table, layout, options)
    part.name, part.name_is_guess = name or guess_name(source), not name
    part.stem, part.folder = Path(source.name).stem, source.folder
    return part


def settle_dates(parts: list[Part], notes: Notes) -> None:
    """Find whether day or month comes first. Files that cannot show it follow those that do."""
    unsettled, shown = [], set()
    for part in parts:
        if part.times is None:
            continue
        stamps, sample = part.times.stamps, part.table.sample
        if not (order := DateOrder(sample, stamps.dates)).is_needed:
            continue
        if part.options.date_order:
            stamps.day_first = part.options.date_order == "day-first"
        elif (found := order.find([sample])) is not None:
            stamps.day_first = found
            shown.add(found)
        elif part.layout.date_order:
            stamps.day_first = part.layout.date_order == "day-first"
        else:
            unsettled.append((order, stamps, part.table.filled_blocks(part.times.types, Notes())))
    for order, _, blocks in unsettled:
        if not shown and (found := order.find(blocks)) is not None:
            shown.add(found)
    for order, stamps, _ in unsettled:
        stamps.day_first = next(iter(shown)) if len(shown) == 1 else order.assume(notes)
    for part in parts:
        part.notice_days()
