"""Moving each bar, or daily close, from its label to the time at which it became known."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import islice

import numpy as np
import polars as pl

from btcore.arrays import Ints
from btcore.durations import DAY, SECOND, duration_text, nanoseconds
from btcore.engine.series import Kind
from btcore.errors import FeedError
from btcore.feeds import clock
from btcore.feeds.notes import Notes
from btcore.feeds.reading.assembly.ordering import Survey
from btcore.feeds.reading.parts import Part
from btcore.feeds.timed import NEVER, Block, Timed, stack_blocks

MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
_MONTH = 31 * DAY
_DAYS_TO_LOOK_AT = 24


@dataclass(frozen=True)
class Period:
    """How long an asset's bars last at most, and which end their times are."""

    length: int
    labelled_by_end: bool
    dated_by_last_day: bool = False


def find_period(
    name: str, surveyed: Sequence[tuple[Part, Survey, str]], notes: Notes
) -> Period | None:
    """The period of an asset, from each part that holds it, its survey and its name there.

    None for closes that are stamped with the time of day at which they were struck.
    """
    part, survey, _ = surveyed[0]
    daily = all(part.daily for part, _, _ in surveyed)
    label, zone = part.label, part.options.tz or part.zone
    if part.options.bar:
        length: int | None = nanoseconds(part.options.bar)
    else:
        gaps = _pooled_gaps(name, surveyed) or survey.all_gaps
        length = _usual_length(gaps, daily=daily)
        if part.kind != Kind.BARS and (length is None or length >= DAY):
            if not daily:
                return None
            if length is None or not _dated_by_start(_days(surveyed, zone), length):
                length = DAY
    if length is None:
        raise FeedError(
            f"{part.table.label} has one bar of {name}, which does not show how long a bar is. "
            "Give it, as in bar='1m'."
        )
    if daily and length >= DAY:
        by_last_day = length > DAY and (
            label == "end" or (label is None and _dated_by_end(_days(surveyed, zone), length))
        )
        known = "the next midnight" if length == DAY or by_last_day else "the end of its period"
        notes.say(f"Rows are stamped with dates, so each is known at {known}.")
        return Period(length, labelled_by_end=False, dated_by_last_day=by_last_day)
    if label is None:
        notes.say(
            f"Times were taken as the start of bars of {duration_text(length)}, each known at its "
            "end; label='end' or bar= changes it."
        )
    return Period(length, labelled_by_end=label == "end")


def _days(surveyed: Sequence[tuple[Part, Survey, str]], zone: str) -> Iterator[datetime]:
    labels = (time for _, survey, own in surveyed for time in survey.labels.get(own, ()))
    return (clock.to_datetime(time + DAY // 2, zone) for time in islice(labels, _DAYS_TO_LOOK_AT))


def _dated_by_end(days: Iterable[datetime], length: int) -> bool:
    """Whether most weekly or monthly bars are dated by Fridays or by the last days of months."""
    return _mostly([day.weekday() == 4 if length < _MONTH else day.day > 25 for day in days])


def _dated_by_start(days: Iterable[datetime], length: int) -> bool:
    """Whether most weekly or monthly closes are dated by Mondays or by the first days of months.

    Not all are: holidays move some, and a download often ends with a row for its own day.
    """
    if length < _MONTH:
        return length > DAY and _mostly([day.weekday() == 0 for day in days])
    dates = [day.day for day in days]
    return 1 in dates and _mostly([date < 5 for date in dates])


def _mostly(facts: Sequence[bool]) -> bool:
    return 2 * sum(facts) > len(facts)


def _pooled_gaps(name: str, surveyed: Sequence[tuple[Part, Survey, str]]) -> Counter[int]:
    pooled = Counter[int]()
    lengths = {}
    for part, survey, own in surveyed:
        gaps = survey.gaps[own]
        if gaps[0] > 2 and 3 * gaps[0] > gaps.total() and not part.repeats_are_overlaps:
            raise FeedError(
                f"{part.table.label} has several bars or closes of {name} at most of its times. If "
                "they are of different assets, name that column, as in columns={'symbol': ...}; "
                "if they are trades, give kind='trades'."
            )
        pooled.update(gaps)
        if (
            len(surveyed) > 1
            and gaps.total() > 2 * gaps[0] + 3
            and 2 * max(gaps.values()) > gaps.total()
        ):
            lengths[_usual_length(gaps, daily=False) or 0] = part.table.label
    if len(lengths) > 1 and max(lengths) > 4 * min(lengths):
        sizes = " and ".join(
            f"{duration_text(n)} in {lengths[n]}" for n in (min(lengths), max(lengths))
        )
        raise FeedError(f"{name} has bars of {sizes}. Choose one length with a pattern or a list.")
    starts = [survey.spans[own][0] for _, survey, own in surveyed]
    return pooled or Counter(np.diff(starts).tolist())


def _usual_length(gaps: Counter[int], *, daily: bool) -> int | None:
    """A bar's length, from the steps between rows. Where in doubt it errs long, never early."""
    steps = Counter[int]()
    for gap in filter(None, gaps):
        steps[_in_calendar(gap)] += gaps[gap]
    if not steps:
        return DAY if daily else None
    usual = min(steps, key=lambda gap: (-steps[gap], gap))
    if usual == DAY:
        # Weekends and holidays part daily bars too, but not nearly all of them by the same days.
        step = max(filter(None, gaps), key=gaps.__getitem__)
        return DAY * round(step / DAY) if gaps[step] > max(3, 0.75 * steps.total()) else DAY
    if 7 * DAY < usual < _MONTH:  # Parts of a month differ, and the next bar cuts a short one off.
        return max(gap for gap in steps if gap <= usual + 3 * DAY)
    if usual > DAY:
        return usual
    if 4 * steps[usual] < sum(steps.values()) and any(gap % MINUTE for gap in steps):
        return min(max(steps), DAY)  # Bars by volume or ticks: each lasts until the next begins.
    return usual


def _in_calendar(gap: int) -> int:
    """A step of a day or more as a day, weeks or months, whatever holidays and clocks did to it."""
    if gap < DAY - HOUR:
        return gap
    days = round(gap / DAY)
    if days >= 27:
        return _MONTH * round(days / 30.4)
    return DAY * (1 if days < 6 else 7 if days < 9 else days)


def close_periods(
    blocks: Iterable[tuple[Block, int]], periods: Mapping[str, Period], zone: str, notes: Notes
) -> Iterator[Block]:
    """Restamp the assets that have periods. No later block has a row before a block's horizon.

    A bar that ends at or after the horizon waits, since the next bar may yet cut it short.
    """
    waiting: Block = {}
    for block, horizon in blocks:
        ready, rest = {}, {}
        for name, rows in stack_blocks([waiting, block]).items():
            if name not in periods:
                ready[name] = rows
                continue
            rows = _without_repeats(rows, notes)
            stamped = _stamped(rows, periods[name], zone)
            ready[name], _ = stamped.cut(horizon)
            if len(ready[name]) < len(rows):
                rest[name] = rows[len(ready[name]) :]
        waiting = rest
        yield ready


def _without_repeats(rows: Timed, notes: Notes) -> Timed:
    repeated = rows.time[:-1] == rows.time[1:]
    if not repeated.any():
        return rows
    notes.count("Rows dropped because a later one has the same time", int(repeated.sum()))
    return rows[np.append(~repeated, True)]


def _stamped(rows: Timed, period: Period, zone: str) -> Timed:
    if not len(rows):
        return rows
    if period.labelled_by_end:
        starts, ends = rows.time - period.length, rows.time
    elif period.dated_by_last_day:
        starts, ends = _first_days(rows.time, period.length, zone), _later(rows.time, DAY, zone)
    else:
        starts = rows.time
        ends = np.minimum(_later(starts, period.length, zone), np.append(starts[1:], NEVER))
    return Timed(
        ends, replace(rows.series, opened=starts if rows.series.kind == Kind.BARS else None)
    )


def _first_days(last_days: Ints, length: int, zone: str) -> Ints:
    """When the weeks or months that end on these days began."""
    noons = pl.Series(last_days + DAY // 2).cast(pl.Datetime("ns", "UTC"))
    dates = noons.dt.convert_time_zone(zone).dt.date()
    first = dates.dt.truncate(f"{length // _MONTH}mo" if length >= _MONTH else "1w")
    # The hour keeps a start after the end of the bar before, also where the clocks change.
    starts: Ints = last_days - (dates - first).dt.total_days().to_numpy() * DAY + HOUR
    return starts


def _later(starts: Ints, length: int, zone: str) -> Ints:
    """Whole days after a midnight end at a midnight, also where the clocks change."""
    if length % DAY or zone == "UTC":
        return starts + length
    midnights = clock.midnights(starts[0], starts[-1] + length + DAY, zone)
    day = midnights.searchsorted(starts)
    return np.where(midnights[day] == starts, midnights[day + length // DAY], starts + length)
