"""The flags that say which data to replay."""

from dataclasses import dataclass, fields
from functools import cache
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from btcore.cli.spelling import RENAMED, errors_as_flags
from btcore.errors import SettingError

if TYPE_CHECKING:
    from btcore.feeds.market import RegimeOU

_FEED_HELP = (
    "A data file, folder or glob; a name in feeds/; or a simulated market (a preset or a TOML "
    "file). Repeat it for more assets, or for more days of one."
)

_COLUMN_HELP = "Which column holds what, as in bid=b or time=0. May be repeated."


@dataclass(frozen=True, kw_only=True)
class ReadFlags:
    """The options of `bt.feeds.read`. Ordinary files need none."""

    heading = "Reading a file (ordinary ones need none of these)"

    tz: Annotated[str | None, Option(help="The zone of times without one, and of days.")] = None
    column: Annotated[list[str] | None, Option(metavar="FIELD=HEADER", help=_COLUMN_HELP)] = None
    layout: Annotated[str | None, Option(help="A vendor's name, or generic.")] = None
    data_kind: Annotated[str | None, Option(help="prices, quotes, trades or bars.")] = None
    asset_name: Annotated[str | None, Option(help="A name for the one asset of the files.")] = None
    asset: Annotated[list[str] | None, Option(help="An asset to keep. May be repeated.")] = None
    depth: Annotated[int | None, Option(min=1, help="Levels of a book to keep.")] = None
    trades_only: Annotated[bool, Option("--trades-only", help="Keep a book at trades.")] = False
    date: Annotated[str | None, Option(help="The day of a file with only times of day.")] = None
    date_order: Annotated[str | None, Option(help="day-first or month-first.")] = None
    time_unit: Annotated[str | None, Option(help="s, ms, us, ns or excel.")] = None
    bar: Annotated[str | None, Option(help="The length of the file's bars, such as 5m.")] = None
    bar_label: Annotated[str | None, Option(help="Whether times are a bar's start or end.")] = None
    decimal: Annotated[str | None, Option(help="The decimal mark.")] = None
    separator: Annotated[str | None, Option(help="The character between fields, or tab.")] = None
    encoding: Annotated[str | None, Option(help="The text encoding, such as cp1252.")] = None
    sheet: Annotated[str | None, Option(help="The sheet of a workbook.")] = None

    def options(self) -> dict[str, Any]:
        option_of = {flag.replace("-", "_"): option for option, flag in RENAMED.items()}
        given = {option_of.get(f.name, f.name): getattr(self, f.name) for f in fields(ReadFlags)}
        pairs = [_halves("--column", pair, "=", "bid=b") for pair in given.pop("column") or ()]
        separator = "\t" if self.separator in ("tab", "\\t") else self.separator
        return given | {"columns": dict(pairs), "separator": separator}


@dataclass(frozen=True)
class FeedFlags(ReadFlags):
    heading = "The feed"

    feed: Annotated[list[str] | None, Option(metavar="PATH", help=_FEED_HELP)] = None
    start: Annotated[str | None, Option(help="The first date or time to replay.")] = None
    end: Annotated[str | None, Option(help="The last date, or the time to stop at.")] = None
    hours: Annotated[str | None, Option(help="Trading hours, such as 09:30-16:00.")] = None
    by_day: Annotated[bool, Option("--by-day", help="Make each day an episode.")] = False
    resample: Annotated[str | None, Option(help="A time grid, such as 1s or 5m.")] = None
    sample_ticks: Annotated[int | None, Option(min=1, help="One tick for every so many.")] = None
    sample_move: Annotated[float | None, Option(help="One tick for each move this large.")] = None
    mids: Annotated[bool, Option("--mids", help="Trade at the mid, paying no spread.")] = False

    def market(self) -> "RegimeOU | None":
        """The simulated market that --feed names, if it names one."""
        from btcore.feeds.market import PRESETS, RegimeOU

        if not self.feed or len(self.feed) > 1:
            return None
        path = in_workspace(self.feed[0])
        if path.endswith(".toml"):
            return RegimeOU.load(path)
        return RegimeOU.preset(path) if path in PRESETS else None

    def open(self, *, in_memory: bool = False) -> Any:
        """The historical feed, which is streamed if it is large, unless `in_memory`."""
        from btcore import feeds

        if not self.feed:
            raise SettingError("Say which data to use, with --feed.")
        read = feeds.read if in_memory else feeds.read_or_stream
        with errors_as_flags():
            paths = [in_workspace(path) for path in self.feed]
            parts: list[Any] = [read(path, **self.options()) for path in paths]
            if _follow_on(parts):
                parts = [read(paths, **self.options())]
            return self.transform(feeds.join(*parts) if len(parts) > 1 else parts[0])

    def transform(self, feed: Any) -> Any:
        if self.start or self.end:
            feed = feed.between(self.start, self.end)
        if self.hours:
            feed = feed.hours(*_halves("--hours", self.hours, "-", "09:30-16:00"))
        if self.by_day:
            feed = feed.by_day()
        if self.resample:
            feed = feed.resample(self.resample)
        if self.sample_ticks is not None or self.sample_move is not None:
            feed = feed.sample(ticks=self.sample_ticks, move=self.sample_move)
        return feed.mids() if self.mids else feed


def _follow_on(parts: list[Any]) -> bool:
    """Whether some feeds hold the same asset at different times, as the files of its days do."""
    span = cache(_span)
    for one, other in combinations(parts, 2):
        if set(one.names) & set(other.names):
            earlier, later = sorted(map(span, (one, other)))
            if earlier and earlier[-1] <= later[0]:
                return True
    return False


def _span(feed: Any) -> list[int]:
    times = (chunk.time for chunk in feed.chunks() if chunk.time is not None)
    return [int(time[end]) for time in times for end in (0, -1)]


def in_workspace(name: str) -> str:
    """A path as given, or else the file of that name in feeds/, with or without its suffix."""
    namesakes = [path for path in Path("feeds").glob("*") if path.stem == name]
    places = Path(name), Path("feeds", name), *namesakes * (len(namesakes) == 1)
    return next((str(place) for place in places if name and place.exists()), name)


def _halves(flag: str, text: str, mark: str, example: str) -> tuple[str, str]:
    before, _, after = (part.strip() for part in text.partition(mark))
    if not before or not after:
        raise SettingError(f"{flag} {text}: write it as in {flag} {example}.")
    return before, after
