"""From one date or time as written, the format that polars needs to parse all like it."""

import re
from dataclasses import dataclass

from btcore.feeds.clock import zone_names

_DATE = re.compile(
    r"(?P<weekday>(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?:"
    r"(?P<digits>\d{8})"
    r"|(?P<year_first>\d{4}(?P<a>[-/. ])(?:\d\d?|(?P<month>[a-z]{3,9}))(?P<day>(?P=a)\d\d?)?)"
    r"|(?P<year_last>\d\d?(?P<b>[-/.])\d\d?(?P=b)(?:\d{4}|\d\d))"
    r"|(?P<named>(?:\d\d?\.?[-/ ]?[a-z]{3,9}|[a-z]{3,9}\.?[-/ ]\d\d?),?[-/ ]?(?:\d{4}|\d\d))"
    r")(?:(?P<gap>,? +|[T_D-]|)"
    r"(?P<time>\d\d?:\d\d(?::\d\d(?P<fraction>[.,]\d+)?)?|\d{9}|\d{6}|\d{4})"
    r"(?P<half> ?[ap]m)?"
    r"(?P<zone> ?(?:Z|UTC|GMT)| ?(?:UTC|GMT)?[-+]\d\d(?::?\d\d)?| [a-z]+(?:/[a-z_]+)*)?)?",
    re.IGNORECASE,
)
_PACKED_TIMES = {4: "%H%M", 6: "%H%M%S", 9: "%H%M%S%3f"}
# By their length, with the point. polars parses fixed widths seven times as fast.
_FRACTIONS = {0: "", 4: ".%3f", 7: ".%6f", 10: ".%9f"}
_ABBREVIATIONS = {
    **dict.fromkeys(("Z", "UTC", "GMT"), "UTC"),
    **{"EST": "Etc/GMT+5", "EDT": "Etc/GMT+4", "CET": "Etc/GMT-1", "CEST": "Etc/GMT-2"},
}


@dataclass(frozen=True)
class Spelling:
    """A strftime format, and the zone that the text itself names, if any."""

    format: str
    zone: str | None


def spelling_of(text: str, *, day_first: bool) -> Spelling | None:
    if not (match := _DATE.fullmatch(text)):
        return None
    form = re.sub(r"[A-Za-z]+", "%A", match["weekday"] or "") + _date_format(match, day_first)
    zone = None
    if time := match["time"]:
        hour = "%I" if match["half"] else "%H"
        if ":" not in time:
            form += match["gap"] + _PACKED_TIMES[len(time)]
        else:
            form += f"{match['gap']}{hour}:%M" + ":%S" * (time.count(":") == 2)
            form += _FRACTIONS.get(len(match["fraction"] or ""), "%.f")
        form += re.sub(r"\w+", "%p", match["half"] or "")
        if re.search(r"\d", suffix := match["zone"] or ""):
            form += re.sub(r"[-+].*", "%#z", suffix)
        elif name := suffix.strip():
            zone = (
                name if "/" in name and name in zone_names() else _ABBREVIATIONS.get(name.upper())
            )
            if zone is None:
                return None
            form += suffix
    return Spelling(form, zone)


def _date_format(match: re.Match[str], day_first: bool) -> str:
    if match["digits"]:
        return "%Y%m%d"
    if mark := match["a"]:
        return f"%Y{mark}{'%B' if match['month'] else '%m'}" + f"{mark}%d" * bool(match["day"])
    text = match["year_last"] or match["named"]
    year = "%Y" if text[-4:].isdigit() else "%y"
    if mark := match["b"]:
        return mark.join(["%d", "%m", year] if day_first else ["%m", "%d", year])
    before_year = text[: -4 if year == "%Y" else -2]
    return re.sub(r"\d+|[A-Za-z]+", lambda m: "%d" if m[0].isdigit() else "%B", before_year) + year
