"""What a report is about: named results, with the numbers that its parts share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from btcore.engine.terms import Interval
from btcore.errors import SettingError
from btcore.optimum import Optimum, Share, optimum
from btcore.reports.curves import Curves, curves_of
from btcore.results.result import Result


@dataclass(frozen=True)
class Entry:
    """One result. On a simulated market it has an optimum, or `notes` says why not."""

    name: str
    result: Result
    optimum: Optimum | None
    share: Share | None
    notes: tuple[str, ...]

    @cached_property
    def curves(self) -> Curves | None:
        return curves_of(self.result.history) if self.result.history else None

    @property
    def sampled(self) -> bool:
        return isinstance(self.result.terms.keep, Interval)

    @property
    def episodes(self) -> int:
        return len(self.result.totals["pnl"])

    @property
    def parameters(self) -> str:
        """The strategy's plain parameters, as a user would write them."""
        given = self.result.rerun["strategy"].get("parameters", {})
        plain = {key: value for key, value in given.items() if not isinstance(value, dict)}
        return ", ".join(f"{key}={value!r}" for key, value in plain.items())

    def mean(self, total: str) -> float:
        """A column of `result.episodes`, per episode."""
        return float(self.result.totals[total].mean())


def entries_of(results: Mapping[str, Result], *, with_optimum: bool = True) -> list[Entry]:
    if not (
        isinstance(results, Mapping)
        and results
        and all(isinstance(result, Result) for result in results.values())
    ):
        raise SettingError("A report takes results by name, as in {'fast': first, 'slow': second}.")
    return [_entry(str(name), result, with_optimum) for name, result in results.items()]


def shared_optimum(entries: Sequence[Entry]) -> Optimum | None:
    """The optimum, if all entries are measured against the same one."""
    first = entries[0].optimum
    return first if all(entry.optimum is first for entry in entries) else None


def _entry(name: str, result: Result, with_optimum: bool) -> Entry:
    best, notes = None, tuple(result.notes)
    if with_optimum and getattr(result.feed, "simulation", None):
        try:
            best = optimum(result)
            notes += best.caveats
        except SettingError as reason:
            notes += (f"There is no share of the optimum. {reason}",)
    return Entry(name, result, best, best.share(result.totals["pnl"]) if best else None, notes)
