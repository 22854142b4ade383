"""Notes on what a reader assumed, and on faults in the rows that it passed on."""

import numpy as np

from btcore.engine.series import Kind
from btcore.feeds.feed import Feed
from btcore.feeds.notes import Notes
from btcore.feeds.reading.parts import Part


def about_part(part: Part, notes: Notes) -> None:
    layout, times = part.layout, part.times
    if part.table.remark:
        notes.say(part.table.remark)
    if times is not None and not times.has_clock:
        notes.say(
            f"Column {part.header[times.column]!r} was taken to number the rows, so the feed has "
            "no clock. If it is a time, give time_unit=."
        )
    elif times is not None and times.naive and not (layout.tz or part.options.tz):
        notes.say("The times have no zone and were taken as UTC; tz= sets another.")
    elif (
        times is not None
        and times.naive
        and part.options.tz not in (None, layout.tz or part.options.tz)
    ):
        notes.say(f"{layout.name} writes times in {layout.tz}; tz= sets only the days and hours.")
    if times is not None and times.has_offsets and not (layout.tz or part.options.tz):
        notes.say("Days and hours are those of UTC, not of the file's clock; tz= sets their zone.")
    if any("day_open" in fields for fields in part.columns.assets.values()):
        notes.say("The open hardly changes, so it was taken as the day's, 'day_open', not a bar's.")
    if not part.table.header and not layout.header and not part.options.columns:
        notes.say(f"There is no header, so the columns were taken as {', '.join(part.header)}.")
    if len(part.columns.assets) > 1 and all(len(f) == 1 for f in part.columns.assets.values()):
        notes.say("Each column of numbers was taken as the prices of an asset.")
    if part.columns.unused:
        notes.say(f"Columns that were not read: {', '.join(part.columns.unused[:12])}.")
    if any("adj_close" in fields for fields in part.columns.assets.values()):
        notes.say("Prices are as traded. Strategies can read the adjusted close as 'adj_close'.")


def about_rows(feed: Feed, notes: Notes) -> set[str]:
    """Count what is missing or impossible, and return the assets that have a price."""
    priced = set()
    for series in feed.series:
        bid, ask = series.sides
        missing = 0
        if series.rows and (np.isnan(bid.min()) or (ask is not bid and np.isnan(ask.min()))):
            missing = int(np.count_nonzero(np.isnan(bid) | np.isnan(ask)))
        what = "Quotes without a bid or an ask" if series.kind == Kind.QUOTES else "Missing prices"
        notes.count(what, missing)
        if missing < series.rows:
            priced.add(series.name)
        if series.halted is not None:
            notes.count("Rows during a halt, at which nothing fills", int(series.halted.sum()))
        if series.kind == Kind.BARS and {"high", "low"} <= series.columns.keys():
            first, high, low, last = (
                series.columns[name] for name in ("open", "high", "low", "close")
            )
            outside = (np.fmax(first, last) > high) | (np.fmin(first, last) < low)
            notes.count("Bars that open or close outside their range", int(outside.sum()))
    return priced
