"""The results of several strategies, side by side."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from btcore.results.result import Reportable, Result

if TYPE_CHECKING:
    import polars as pl


class Comparison(Reportable):
    """One result for each name: `comparison["name"]`."""

    def __init__(self, results: Mapping[str, Result]) -> None:
        self._results = dict(results)

    @property
    def results(self) -> Mapping[str, Result]:
        return self._results

    def __getitem__(self, name: str) -> Result:
        return self._results[name]

    @cached_property
    def table(self) -> "pl.DataFrame":
        """A row per strategy, with a column for each of its metrics."""
        import polars as pl

        rows = [{"strategy": name, **result.metrics} for name, result in self._results.items()]
        return pl.DataFrame(rows).cast({pl.Null: pl.Float64})
