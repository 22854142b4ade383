"""Zones, calendar days and moments as users write them. Inside, time is UTC nanoseconds."""

from collections.abc import Sequence
from datetime import UTC, date, datetime, time, timedelta
from functools import cache, lru_cache
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

import numpy as np

from btcore.arrays import Ints
from btcore.errors import SettingError, suggest
from btcore.feeds.notes import Notes

Moment = str | date | np.datetime64
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
zone_names = cache(available_timezones)


def zone_named(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        advice = suggest(name, zone_names())
        hint = f" {advice}" if advice.endswith("?") else ""
        raise SettingError(
            f"tz={name!r} is not a time zone. Give a name such as 'America/New_York'.{hint}"
        ) from None


def shared_zone(zones: Sequence[str], chosen: str | None, notes: Notes) -> str:
    """The zone of a feed's days: the one chosen, or else the first that is not UTC."""
    if chosen:
        return zone_named(str(chosen)).key
    zone = next((zone for zone in zones if zone != "UTC"), "UTC")
    if len(set(zones)) > 1:
        notes.say(f"The data is in several zones, and days are counted in {zone}; tz= changes it.")
    return zone


def to_nanoseconds(moment: datetime) -> int:
    return (moment - _EPOCH) // timedelta(microseconds=1) * 1_000


def to_datetime(nanoseconds: int, zone: str) -> datetime:
    return (_EPOCH + timedelta(microseconds=int(nanoseconds) // 1_000)).astimezone(zone_named(zone))


def show(nanoseconds: int, zone: str) -> str:
    """A moment on the zone's wall clock, for a message."""
    return to_datetime(nanoseconds, zone).replace(tzinfo=None).isoformat(" ")


def daily(at: time, first: int, last: int, zone: str) -> Ints:
    """A time on the zone's wall clock, on every day from the eve of `first` to after `last`."""
    eve = to_datetime(first, zone).date() - timedelta(days=1)
    after = to_datetime(last, zone).date() + timedelta(days=1)
    years = [_daily_in(year, at, zone) for year in range(eve.year, after.year + 1)]
    return np.concatenate(years)[eve.timetuple().tm_yday - 1 :][: (after - eve).days + 1]


@lru_cache(1_024)
def _daily_in(year: int, at: time, zone: str) -> Ints:
    days, tzinfo = (
        range(date(year, 1, 1).toordinal(), date(year + 1, 1, 1).toordinal()),
        ZoneInfo(zone),
    )
    return np.array(
        [to_nanoseconds(datetime.combine(date.fromordinal(d), at, tzinfo)) for d in days]
    )


def midnights(first: int, last: int, zone: str) -> Ints:
    """Every start of a day, from strictly before `first` to strictly after `last`."""
    return daily(time(), first, last, zone)


def parse_moment(moment: Any, zone: str, *, end_of_day: bool = False) -> int:
    """A moment in UTC nanoseconds. One without a zone is read on the wall clock of `zone`.

    A bare date means the start of that day, or its end when `end_of_day` is set.
    """
    parsed = moment
    if isinstance(moment, str | np.datetime64):
        text = str(moment).strip()
        try:
            parsed = date.fromisoformat(text) if len(text) <= 10 else datetime.fromisoformat(text)
        except ValueError:
            parsed = None
    if not isinstance(parsed, date):
        raise SettingError(
            f"{moment!r} is not a date or a time. Write it as '2024-01-31' or '2024-01-31 09:30'."
        )
    if not isinstance(parsed, datetime):
        parsed = datetime.combine(parsed + timedelta(days=end_of_day), time())
    if parsed.tzinfo is None:
        parsed = parsed.replace(tzinfo=zone_named(zone))
    limits = np.iinfo(np.int64)
    return min(max(to_nanoseconds(parsed), limits.min + 1), limits.max)


def parse_time_of_day(value: str | time) -> time:
    if isinstance(value, time):
        return value
    text = str(value).strip()
    try:
        return time.fromisoformat(
            "00:00" if text == "24:00" else text.zfill(len(text) + (text[1:2] == ":"))
        )
    except ValueError:
        raise SettingError(f"{value!r} is not a time of day. Write it as '09:30'.") from None
