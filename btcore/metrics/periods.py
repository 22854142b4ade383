"""Cuts a curve of PnL into the returns of a grid's periods."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from btcore.arrays import Floats, Ints
from btcore.durations import DAY
from btcore.engine.kernels import kernel
from btcore.engine.terms import Interval
from btcore.errors import SettingError
from btcore.metrics.grid import EACH_TICK, Calendar, Grid, spelled


class Periods(NamedTuple):
    """The returns of a curve on a grid.

    Attributes:
        edges: The bounds of the stretches of `returns` that follow one another in time.
        length: The time covered, in periods, if a short one at an end makes that a fraction.
    """

    grid: Grid
    returns: Floats
    edges: Ints
    length: float | None = None

    def with_factor(self, periods_per_year: float | None) -> "Periods":
        grid = Grid(self.grid.step, periods_per_year) if periods_per_year else self.grid
        return self._replace(grid=grid)


@dataclass(frozen=True)
class Curve:
    """Cumulative PnL, episode after episode.

    Attributes:
        scored: In each episode, the first row that can end a period. Those before are warm-up, or
            the starting tick, whose costs belong to the period that follows.
        kept: The interval at which the rows were sampled, if they are not every tick.
    """

    pnl: Floats
    edges: Ints
    scored: Ints
    capital: float | None
    calendar: Calendar | None
    kept: Interval | None = None

    def step_near(self, wanted: Interval) -> Interval:
        """`wanted`, or else the kept interval if the rows cannot give it."""
        return (self.kept or EACH_TICK) if self._obstacle(wanted) else wanted

    def _obstacle(self, step: Interval) -> str | None:
        kept = self.kept
        if step == kept:
            return None
        if step.by_time and self.calendar is None:
            return "there is no clock. Give a number of ticks"
        if step.by_time and self.calendar and self.calendar.sparse:
            return "the rows lie several days apart. Give a number of ticks"
        if step.by_time and self.calendar and step.length <= DAY // 2 < self.calendar.spacing:
            return "prices move once a day. Give trading days, such as '21d' for a month"
        if kept is None or (step.by_time and (step.length >= DAY or not kept.by_time)):
            return None
        if step.by_time != kept.by_time or step.length % kept.length:
            return f"the run has keep={spelled(kept)!r}. Give a multiple of that"
        return None

    def cut(self, step: Interval) -> Periods:
        if obstacle := self._obstacle(step):
            raise SettingError(f"every={spelled(step)!r}: {obstacle}.")
        periods = self._cut(step)
        unit = self.kept or EACH_TICK
        if step.by_time and self.calendar and not self.calendar.sparse:
            unit = Interval(min(step.length, DAY), by_time=True)
        if (units := step.length // unit.length) == 1:
            return periods
        # The last period may be short, so time is counted in the days or ticks that make them.
        fine = self._cut(unit)
        factor = fine.grid.periods_per_year
        grid = replace(fine.grid, step=step, periods_per_year=factor and factor / units)
        return periods._replace(grid=grid, length=len(fine.returns) / units)

    def _cut(self, step: Interval) -> Periods:
        calendar, many = self.calendar, len(self.scored) > 1
        stride = step.length // (self.kept or EACH_TICK).length
        if calendar is None and stride == 1:
            return self._each_row(step)
        if calendar and step.by_time and not calendar.sparse:
            ends = calendar.periods(step)
        elif stride == 1:
            ends = np.arange(len(self.pnl))
        else:
            ends = np.empty(len(self.pnl) // stride + len(self.scored), np.int64)
            ends = ends[: _strides(self.edges, stride, ends)]
        grid = Grid(step)
        if calendar and calendar.sparse:
            grid = Grid(step, calendar.rows_per_year())
        elif calendar:
            grid = calendar.grid(step, ends, whole_days=False)
        returns = np.empty(len(ends))
        count = _returns(self.pnl, self.edges, self.scored, self.capital or 0.0, ends, returns)
        if calendar is None:
            return Periods(grid, returns[:count], ends[:count].searchsorted(self.edges))
        if many and not calendar.sparse:  # Each episode's warm-up shortens its day.
            grid = calendar.grid(step, ends[:count], whole_days=True)
        return Periods(grid, returns[:count], np.array([0, count]))

    def _each_row(self, step: Interval) -> Periods:
        """The usual grid without a clock, which needs no list of its periods' ends."""
        returns = np.empty(len(self.pnl))
        count = _returns(self.pnl, self.edges, self.scored, self.capital or 0.0, None, returns)
        edges = np.concatenate([[0], np.cumsum(self.edges[1:] - self.scored)[:-1], [count]])
        return Periods(Grid(step), returns[:count], edges)


@kernel
def _strides(edges: Ints, stride: int, ends: Ints) -> int:
    count = 0
    for episode in range(len(edges) - 1):
        for row in range(edges[episode], edges[episode + 1], stride):
            ends[count] = min(row + stride, edges[episode + 1]) - 1
            count += 1
    return count


@kernel
def _returns(
    pnl: Floats, edges: Ints, scored: Ints, capital: float, ends: Ints | None, returns: Floats
) -> int:
    """Write each scored period's return, keep only those periods in `ends`, and count them."""
    count, episode, before, carried, equity = 0, 0, 0.0, 0.0, capital
    for at in range(len(returns)):
        row = at if ends is None else ends[at]
        while row >= edges[episode + 1]:
            episode += 1
            carried += pnl[edges[episode] - 1] - before
            before = 0.0
        change = carried + (pnl[row] - before)
        if row >= scored[episode] or (at == len(returns) - 1 and change != 0):
            returns[count] = change / equity if capital else change
            if ends is not None:
                ends[count] = row
            count, before, carried = count + 1, pnl[row], 0.0
            equity = capital if row == edges[episode + 1] - 1 else capital + before
    return count
