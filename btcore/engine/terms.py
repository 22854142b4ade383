"""The terms of a run, as the engine takes them: checked, and one entry per asset."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from btcore.durations import duration_text
from btcore.engine.costs import Costs, Slippage
from btcore.text import counted


class Bounds(NamedTuple):
    """The lowest and the highest position allowed in one asset."""

    low: float
    high: float

    def __str__(self) -> str:
        unbounded = self.low == -self.high == -float("inf")
        return "none" if unbounded else f"{self.low:.10g} to {self.high:.10g}"


class Interval(NamedTuple):
    """A length of time in nanoseconds, or a number of ticks."""

    length: int
    by_time: bool

    def __str__(self) -> str:
        return duration_text(self.length) if self.by_time else counted(self.length, "tick")


@dataclass(frozen=True)
class Terms:
    costs: tuple[Costs, ...]
    bounds: tuple[Bounds, ...]
    multiplier: tuple[float, ...]
    cash: float | None
    warmup: int
    seed: int
    keep: Literal["all", "totals"] | Interval
    maker_costs: tuple[Costs, ...]
    slippage: tuple[Slippage, ...]
    latency: tuple[Interval, ...]
    lot: tuple[float, ...]  # 0 for none, as for the next two
    tick_size: tuple[float, ...]
    borrow: tuple[float, ...]
    leverage: float
    depth: Literal["walk", "visible"]
    close: Literal["day", "end"] | None
