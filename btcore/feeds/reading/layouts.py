"""Declarative descriptions of how a producer lays out its files."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from btcore.errors import SettingError, suggest
from btcore.feeds import clock

_CHOICES = {
    "kind": ("prices", "quotes", "trades", "bars"),
    "date_order": ("day-first", "month-first"),
    "time_unit": ("s", "ms", "us", "ns", "excel"),
    "label": ("start", "end"),
    "decimal": (".", ","),
}


def check_choices(settings: object) -> None:
    """Refuse an unknown value in any setting that layouts and options share."""
    for name, choices in _CHOICES.items():
        if (value := getattr(settings, name, None)) not in (None, *choices):
            raise SettingError(f"{name}={value!r} is not known. {suggest(str(value), choices)}")
    if zone := getattr(settings, "tz", None):
        clock.zone_named(zone)


@lru_cache(2**14)
def simplify(header: str) -> str:
    """A header without case, spaces or punctuation: "<Bid Price>" and "bid_price" are the same."""
    return re.sub(r"[\W_]+", "", header).casefold()


@dataclass(frozen=True, kw_only=True)
class Layout:
    """A producer's conventions. Columns with usual names need no mention.

    Attributes:
        signature: Headers that, all together, identify a file.
        header: The headers, for files that come without any.
        first_row: A pattern that identifies such a file by its first row, joined with commas.
        file_name: A pattern that identifies such a file by name. Its group `asset`, if it has
            one, names the asset.
        columns: Which header holds what, where the name does not say. Missing ones are skipped.
        ignore: Headers of columns that are of no use to a strategy.
        tz: The zone of times that have none.
        date_order: "day-first" or "month-first", unless the dates show otherwise.
        time_unit: For times written as numbers, where their size does not settle it.
        label: "start" or "end": which end of its bar a row's time is.
        kind: "prices", "quotes", "trades" or "bars", where the columns would suggest another.
        price_scale: What prices are divided by, if all are whole and the largest is at least a
            thousandth of this. A file saved again in currency is thus left alone.
        no_price: A raw price this far from zero, or further, means that there is none.
        unchanged: Fields in which an empty cell repeats the asset's previous value.
        trade_events: The values of the `event` field that are trades.
        halt_event: The value of the `event` field at which a price below 1 halts trading, and a
            price of 1 resumes it, for all the assets of the table.
        auction_event: The value of the `event` field that is an auction.
        passive_side: True if a trade's side is that of the resting order, not the aggressor's.
        refusal: Why these files cannot be replayed, and what to use instead.
    """

    name: str
    signature: Sequence[str] = ()
    header: Sequence[str] = ()
    first_row: str | None = None
    file_name: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    ignore: Sequence[str] = ()
    tz: str | None = None
    date_order: str | None = None
    time_unit: str | None = None
    label: str | None = None
    kind: str | None = None
    price_scale: float = 1.0
    no_price: float | None = None
    unchanged: Sequence[str] = ()
    trade_events: Sequence[str] = ()
    halt_event: str | None = None
    auction_event: str | None = None
    passive_side: bool = False
    refusal: str | None = None

    def __post_init__(self) -> None:
        check_choices(self)

    def named(self, file_name: str) -> re.Match[str] | None:
        return re.match(self.file_name, file_name, re.IGNORECASE) if self.file_name else None

    def describes(self, header: Sequence[str], first_row: Sequence[str], file_name: str) -> bool:
        """Whether a table is in this layout. `header` is empty for a table without one."""
        if (
            header
            and self.signature
            and {*map(simplify, self.signature)} <= {*map(simplify, header)}
        ):
            return True
        if not self.header or not (header or len(first_row) == len(self.header)):
            return False
        fits = bool(self.first_row and re.fullmatch(self.first_row, ",".join(first_row)))
        if not header:
            return fits or bool(self.named(file_name))
        # Where the producer writes a header of its own, another one may well be a user's own data.
        return bool(self.named(file_name)) and (fits or not (self.signature and self.first_row))
