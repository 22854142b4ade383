"""The record of what was assumed, repaired or dropped on the way to a feed."""

import re
import threading
from collections.abc import Iterable


def is_tally(sentence: str) -> bool:
    return bool(re.search(r": [\d,]+\.$", sentence))


class Notes:
    """Statements, and tallies that add up over chunks and files."""

    def __init__(self, earlier: Iterable[str] = ()) -> None:
        self._lock = threading.Lock()  # Files are read ahead in other threads.
        self._counts: dict[str, int | None] = dict.fromkeys(earlier)

    def say(self, sentence: str) -> None:
        self._counts.setdefault(sentence)

    def count(self, what: str, number: int) -> None:
        """Add to a tally, which reads as "Rows dropped: 3."."""
        if number:
            with self._lock:
                self._counts[what] = (self._counts.get(what) or 0) + int(number)

    def extend(self, other: "Notes") -> None:
        for what, number in other._counts.items():
            if number is None:
                self.say(what)
            else:
                self.count(what, number)

    def sentences(self) -> tuple[str, ...]:
        counts = self._counts.items()
        # Tallies are sorted, since the order in which they first come up depends on the chunks.
        tallies = sorted(f"{what}: {count:,}." for what, count in counts if count)
        return (*(what for what, count in counts if count is None), *tallies)
