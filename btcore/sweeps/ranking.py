"""A sweep's candidates in order, with their figures."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from btcore.arrays import Floats, Ints
from btcore.sweeps.measures import Measures
from btcore.sweeps.runner import Scores
from btcore.sweeps.space import Axis, Between, column_of, values_at

if TYPE_CHECKING:
    import polars as pl


class Ranking:
    """Best first and ties in order, then the undefined, and last those that failed.

    Attributes:
        order: The candidates' numbers, of which `scored` are those that did not fail.
        figures: Those of `scored` by name, written over the scores so that they are held once.
        causes: The failures, without the lines that quote source files, which workers lack.
    """

    def __init__(
        self, axes: Sequence[Axis], points: Floats, scores: Scores, measures: Measures
    ) -> None:
        self.axes, self.points = axes, points
        self.causes = [error.partition("\n")[0] for _, error in sorted(scores.errors.items())]
        failed, score = np.zeros(len(points), bool), scores.rows[:, 0]
        failed[list(scores.errors)] = True
        self.order = np.lexsort((score if measures.lowest else -score, failed))
        self.scored = self.order[: len(points) - len(self.causes)]
        self.figures: dict[str, Floats | Ints] = {}
        for name, values in zip(measures.names, np.asfortranarray(scores.rows).T, strict=True):
            column = values[: len(self.scored)].view(np.int64 if name in measures.counts else float)
            column[:] = values[self.scored]
            self.figures[name] = column

    def point(self, rank: int) -> list[float]:
        return list(self.points[self.order[rank]].tolist())

    def values(self, rank: int) -> dict[str, Any]:
        return values_at(self.axes, self.point(rank))

    def to_frame(self) -> "pl.DataFrame":
        import polars as pl

        columns = [pl.Series("candidate", self.order)]
        for axis, places in zip(self.axes, self.points.T, strict=True):
            taken = axis.name in (*self.figures, "candidate", "error")
            columns.append(_column(axis, places[self.order]).alias("swept_" * taken + axis.name))
        for name, figures in self.figures.items():
            column = pl.Series(name, figures, nan_to_null=True)  # It shares their memory.
            columns.append(column.append(column.clear(len(self.causes))))
        errors = pl.repeat(None, len(self.scored), dtype=pl.String, eager=True).alias("error")
        return pl.DataFrame([*columns, errors.extend(pl.Series(self.causes, dtype=pl.String))])


def _column(axis: Axis, places: Floats) -> "pl.Series":
    import polars as pl

    if isinstance(axis.values, Between):
        return pl.Series(places).cast(pl.Int64 if axis.values.whole else pl.Float64)
    return column_of(axis.values).gather(places.astype(int))
