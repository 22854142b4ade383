"""A feed that is read piece by piece, each time it is replayed."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

from btcore.feeds import rows
from btcore.feeds.feed import Feed
from btcore.feeds.notes import Notes
from btcore.feeds.transforms import Step, Transforms, extend_source

if TYPE_CHECKING:
    import polars as pl


@dataclass(eq=False, repr=False)
class Stream(Transforms):
    """Market data of any size, which replays exactly as it would from memory.

    Attributes:
        produce: Yields the chunks from the start, and writes to the notes that it is given.
        names: The assets.
        zone: The time zone whose calendar days are the trading days.
        source: How the stream was made, as JSON values.
        ticks: About how many ticks a replay will have, or None after a transform that changes it.
        notes: What was assumed, repaired or dropped. Complete after the last chunk of a replay.
    """

    produce: Callable[[Notes], Iterator[Feed]]
    names: tuple[str, ...]
    zone: str
    source: Mapping[str, Any]
    ticks: int | None = None
    notes: tuple[str, ...] = field(default=(), init=False)

    @property
    def assets(self) -> int:
        return len(self.names)

    def chunks(self, ticks: int | None = None) -> Iterator[Feed]:
        notes = Notes()
        for chunk in self.produce(notes):
            yield from chunk.chunks(ticks)
        self.notes = notes.sentences()

    def collect(self) -> Feed:
        """All of it in memory: useful once resampling or a date range has made it small."""
        feed = rows.concatenate(list(self.chunks()))
        return replace(feed, notes=self.notes, source=self.source)

    def to_frame(self) -> "pl.DataFrame":
        """The table of `Feed.to_frame`, all in memory, and so within the same limit."""
        from btcore.feeds import export

        chunks, cells = [], 0
        for chunk in self.chunks():
            export.check_size(cells := cells + export.size_of(chunk))
            chunks.append(chunk)
        return rows.concatenate(chunks).to_frame()

    def _transformed(self, step: Step, call: Mapping[str, Any]) -> Self:
        return replace(
            self,
            produce=lambda notes: step(self.produce(notes), notes),
            source=extend_source(self.source, call),
            ticks=self.ticks if call.keys() <= {"mids", "by_day"} else None,
        )

    def __repr__(self) -> str:
        more = f" and {self.assets - 4:,} more" if self.assets > 4 else ""
        return f"<Stream {', '.join(self.names[:4])}{more}>"
