"""The figures that a sweep keeps for each candidate, and the one that ranks them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from btcore.engine import records
from btcore.engine.driver import Recording
from btcore.errors import SettingError, suggest
from btcore.feeds.feed import Feed
from btcore.metrics import figures
from btcore.metrics.runs import DERIVED, keep_for
from btcore.results.history import joined
from btcore.results.result import Result
from btcore.results.totals import episode_totals, run_metrics

By = str | Callable[[Result], float | None]
SCORE = "score"
_ON_PERIODS = {*figures.GRID, *figures.RATIOS, *figures.TAIL, *figures.FALLS}
_LESS_IS_BETTER = {
    *("max_drawdown", "max_relative_drawdown", "drawdown_periods", "longest_drawdown_periods"),
    *("std_pnl", "standard_error", "volatility", "sharpe_error", "var", "cvar"),
    *("fees", "spread", "borrow", "ruined"),
}


def summed(recording: Recording, cash: float | None) -> dict[str, Any]:
    accounts = joined(recording.accounts, records.ACCOUNT)
    totals = episode_totals(accounts, joined(recording.books, records.BOOK))
    return run_metrics(totals, accounts, cash)


class Measures:
    """Every figure that comes from totals, and those others that were asked for.

    Attributes:
        counts: The names of those that are whole numbers.
    """

    def __init__(self, by: By, lowest: bool | None, wanted: Sequence[str]) -> None:
        nothing = Recording([np.zeros(1, records.ACCOUNT)], [np.zeros((1, 1), records.BOOK)])
        free = summed(nothing, None)
        self.score = by if callable(by) else None
        self.by = SCORE if callable(by) else by
        asked = [*[self.by] * (not self.score), *([wanted] if isinstance(wanted, str) else wanted)]
        known = [*free, *(name for name in DERIVED if name != "grid")]
        for name in asked:
            if name not in known:
                raise SettingError(f"There is no metric {name!r}. {suggest(str(name), known)}")
        self.asked = self.by, *asked
        self.names = tuple(dict.fromkeys([*self.asked, *free]))
        self.counts = {name for name, value in free.items() if isinstance(value, int)}
        self.lowest = self.by in _LESS_IS_BETTER if lowest is None else lowest
        self._further = set(self.names) - set(free)

    def keep(self, feed: Feed) -> str:
        """The least that a replay must keep to give these figures."""
        if self._further - _ON_PERIODS:
            return "all"
        return keep_for(feed) if self._further else "totals"

    def of_result(self, result: Result) -> list[Any]:
        if self.score is None:
            return self.among(result.metrics)
        return [self.score(result), *map(result.metrics.__getitem__, self.names[1:])]

    def among(self, metrics: Mapping[str, Any]) -> list[Any]:
        return [metrics[name] for name in self.names]
