"""The functions through which users read data."""

from collections.abc import Iterator
from typing import Any

from btcore.errors import FeedError
from btcore.feeds.export import restore_episodes
from btcore.feeds.feed import Feed
from btcore.feeds.notes import Notes
from btcore.feeds.reading import sources
from btcore.feeds.reading.assembly.ticks import Assembly
from btcore.feeds.reading.formats.frames import FrameTable, to_polars
from btcore.feeds.reading.opening import frame_part, open_parts
from btcore.feeds.reading.options import Options
from btcore.feeds.reading.sources import Paths
from btcore.feeds.reading.vendors import OWN
from btcore.feeds.streams import Stream

MAX_BYTES_IN_MEMORY = 2**34
# Above these sizes in memory, streaming pays. Text has to be parsed twice for it.
_STREAM_TEXT_FROM = 2**30
_STREAM_COLUMNS_FROM = 2**27


def read(path: Paths, **options: Any) -> Feed:
    """Read a file, a folder, a zip archive, a glob pattern or a list of them as one feed.

    Args:
        options: `tz`, `columns`, `date_order` and the others of `bt.feeds.Options`.
    """
    reading = Reading(path, options)
    if reading.size > MAX_BYTES_IN_MEMORY:
        raise FeedError(
            f"{reading.parts[0].table.label}: the data would take {reading.size / 1e9:,.0f} GB "
            f"of memory, and the limit is {MAX_BYTES_IN_MEMORY / 1e9:.0f} GB. Use bt.feeds.stream."
        )
    return reading.load()


def stream(path: Paths, **options: Any) -> Stream:
    """Like `read`, but only a chunk is in memory at a time. The times are scanned once, now."""
    return Reading(path, options).stream()


def read_or_stream(path: Paths, **options: Any) -> Feed | Stream:
    """`read` for data that is small in memory, and otherwise `stream`."""
    return Reading(path, options).by_size()


def from_frame(frame: Any, **options: Any) -> Feed:
    """A feed from a pandas or polars frame, whose columns are understood as a file's are."""
    settings, notes = Options.of(options), Notes()
    part = frame_part(FrameTable(to_polars(frame), "The frame", first_row=0), settings, notes)
    source = {"from_frame": {"rows": part.table.rows, **settings.given()}}
    return _stream(Assembly([part], settings, notes, keep=True), source).collect()


class Reading:
    """Files that have been found and recognised, but not yet read through."""

    def __init__(self, path: Paths, options: dict[str, Any]) -> None:
        paths = sources.as_list(path)
        self._options, self._notes = Options.of(options), Notes()
        self._source = {"read": {"path": paths[0] if len(paths) == 1 else paths}}
        self._source["read"] |= self._options.given()
        self.parts = open_parts(paths, self._options, self._notes)

    @property
    def size(self) -> int:
        """About how many bytes the feed would take in memory."""
        return sum(
            8 * part.table.rows * (1 + sum(map(len, part.columns.assets.values())))
            for part in self.parts
        )

    def stream(self, *, keep: bool = False) -> Stream:
        assembly = Assembly(self.parts, self._options, self._notes, keep=keep)
        return _stream(assembly, self._source)

    def by_size(self) -> Feed | Stream:
        text = any(part.table.separator for part in self.parts)
        large = self.size > (_STREAM_TEXT_FROM if text else _STREAM_COLUMNS_FROM)
        return self.stream() if large else self.load()

    def load(self) -> Feed:
        return self.stream(keep=True).collect()


def _stream(assembly: Assembly, source: dict[str, Any]) -> Stream:
    def produce(notes: Notes) -> Iterator[Feed]:
        chunks = assembly.chunks(notes)
        return restore_episodes(chunks) if assembly.parts[0].layout is OWN else chunks

    return Stream(produce, tuple(assembly.kinds), assembly.zone, source, assembly.rows)
