"""The outcome of a sweep: its table, its winner, and how far the winner can be believed."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from btcore.arrays import Floats
from btcore.errors import StrategyError
from btcore.feeds.feed import Feed
from btcore.luck.deflation import LEAST_PERIODS, Deflated, deflated_sharpe
from btcore.luck.resampling import bootstrap
from btcore.parameters import json_value
from btcore.reports.preface import Preface, Table
from btcore.reports.prefaced import Prefaced, as_text, interval_table
from btcore.reports.text import amount
from btcore.results.result import Result
from btcore.strategy import Strategy
from btcore.sweeps.ranking import Ranking
from btcore.sweeps.runner import Job, Runner, Scores
from btcore.sweeps.space import Between, spelled
from btcore.text import counted

if TYPE_CHECKING:
    import polars as pl

_ROWS_PRINTED, _ROWS_ON_A_PAGE, _ERRORS_SHOWN = 5, 10, 3
_SHOWN = "total_pnl", "gross_pnl", "max_drawdown", "fills"


class Sweep(Prefaced):
    """Candidates, best first. `best` is the winner's whole result, replayed on first use.

    Attributes:
        by: The column that ranks the table.
        trials: How many candidates the deflated Sharpe ratio allows for.
        reused: How many results came from the checkpoint.
        failures: How many candidates failed.
    """

    def __init__(
        self, job: Job, feed: Feed, points: Floats, scores: Scores, trials: int, reused: int
    ) -> None:
        self._job, self._feed, self._axes = job, feed, job.candidates.axes
        self._ranking = Ranking(self._axes, points, scores, job.measures)
        self.by, self.trials, self.reused = job.measures.by, trials, reused
        self.failures = len(scores.errors)

    def __len__(self) -> int:
        return len(self._ranking.order)

    @cached_property
    def table(self) -> "pl.DataFrame":
        """A row per candidate: its number, values and figures, and its `error` if it failed."""
        return self._ranking.to_frame()

    @property
    def winner(self) -> dict[str, Any]:
        """The values of the best candidate, by name."""
        return self._ranking.values(0)

    @property
    def score(self) -> float | None:
        """The winner's figure in the column `by`. None if no candidate's is defined."""
        score = float(self._ranking.figures[self.by][0])
        return None if math.isnan(score) else score

    @property
    def strategy(self) -> Strategy:
        """The best candidate, ready for a backtest on other data."""
        return self._job.candidates.at(self._ranking.point(0), self._feed)[0]

    @cached_property
    def best(self) -> Result:
        result = Runner(self._job).replay_in_full(self._feed, self._ranking.point(0))
        swept = self._ranking.figures["total_pnl"][0]
        if not math.isclose(pnl := result.metrics["total_pnl"], swept, rel_tol=1e-6, abs_tol=1e-9):
            raise StrategyError(
                f"The winner earned {swept:.10g} in the sweep, and earns {pnl:.10g} now. Its "
                "code has changed, or it draws unseeded random numbers. Mend that and sweep again."
            )
        return result

    @cached_property
    def luck(self) -> Deflated:
        """The winner's deflated Sharpe ratio."""
        return deflated_sharpe(self.best, self.trials)

    @property
    def results(self) -> Mapping[str, Result]:
        return self.best.results

    @property
    def verdict(self) -> list[str]:
        """Which candidate won, and whether luck can explain it."""
        values = ", ".join(f"{name}={spelled(value)}" for name, value in self.winner.items())
        among = counted(len(self), "candidate")
        found = f"The best of {among} is {values}, with a {self.by} of {amount(self.score)}."
        if self.score is None:
            found = f"{self.by} is undefined for every candidate. The first is {values}."
        return [found, self._on_luck()]

    def _on_luck(self) -> str:
        luck = self.luck
        if not self.best.metrics["fills"]:
            return "It never traded, so there is nothing to believe."
        if luck.probability is None:
            return (
                "Luck cannot be ruled out: a deflated Sharpe ratio needs returns that vary, over "
                f"at least {LEAST_PERIODS} periods. There are {luck.periods:,}."
            )
        finding = "Luck is unlikely to explain it" if luck.significant else "Luck can explain it"
        return (
            f"{finding}: its deflated Sharpe ratio is {luck.probability:.3f}, and significance "
            f"takes more than {luck.level:g}. Its Sharpe ratio is {amount(luck.sharpe)}, where the "
            f"best of {counted(luck.trials, 'trial')} without skill would reach about "
            f"{amount(luck.hurdle)}. Both are on {self.best.metrics.grid}."
        )

    @property
    def notes(self) -> list[str]:
        return list(self._notes())

    def _notes(self) -> Iterator[str]:
        if self.failures:
            yield f"{self.failures:,} of {len(self):,} candidates failed. See the column error."
        for cause, count in Counter(self._ranking.causes).most_common(_ERRORS_SHOWN):
            yield f"{count:,} failed with: {cause}"
        if swept := self._job.candidates.swept_settings:
            yield (
                f"Settings were swept ({', '.join(swept)}), so the winner had the kindest of them. "
                "Read the rows for the terms that you would really get."
            )
        for axis, value in zip(self._axes, self.winner.values(), strict=True):
            tried = [] if isinstance(axis.values, Between) or not axis.numeric else axis.values
            if len(tried) > 2 and axis.name not in swept and value in (min(tried), max(tried)):
                yield f"The best {axis.name} is at the edge of the values tried."
        if self.trials > len(self):
            yield "This sampler learns as it goes, so every point of its space counts as a trial."
        if self.reused:
            yield f"{self.reused:,} of {len(self):,} results came from the checkpoint."

    def describe(self) -> dict[str, Any]:
        """The winner, the verdict and the search, as JSON values."""
        return {
            "by": self.by,
            "candidates": len(self),
            "failures": self.failures,
            "reused": self.reused,
            "space": {axis.name: json_value(axis.values) for axis in self._axes},
            "winner": json_value(self.winner),
            "score": json_value(self.score),
            "deflated_sharpe": {**self.luck._asdict(), "significant": self.luck.significant},
            "verdict": self.verdict,
            "notes": self.notes,
        }

    def _leaders(self, count: int) -> Table:
        measures = self._job.measures
        names = list(dict.fromkeys([*measures.asked, *_SHOWN]))
        ranks = range(min(count, len(self) - self.failures))
        rows = [[str(at + 1), *map(spelled, self._ranking.values(at).values())] for at in ranks]
        for name in names:
            figures = self._ranking.figures[name][:count].astype(float)
            scale = max((abs(each) for each in figures if math.isfinite(each)), default=0)
            for row, value in zip(rows, figures, strict=True):
                whole = name in measures.counts
                row.append(f"{value:,.0f}" if whole else amount(value, scale=scale))
        order = "lowest" if measures.lowest else "highest"
        caption = f"The first {len(rows)} of {len(self):,}, by {order} {self.by}."
        if self._feed.episodes > 1:
            caption += " Totals are over all episodes, and the drawdown is the worst of any."
        heading = ["Rank", *(axis.name for axis in self._axes), *names]
        return Table("Best candidates", caption, [heading, *rows])

    def _introduction(self) -> str:
        return as_text(self.verdict, [self._leaders(_ROWS_PRINTED)], self.notes)

    def _title(self) -> str:
        return f"Sweep of {self.best.name}"

    def _preface(self) -> Preface:
        from btcore.reports.heat import heat_maps

        ranking, scores = self._ranking, np.full(len(self), np.nan)
        scores[ranking.scored] = ranking.figures[self.by]
        caution = " They are the winner's alone, and do not allow for its having been picked."
        return Preface(
            self.verdict,
            self.notes,
            [self._leaders(_ROWS_ON_A_PAGE), interval_table(bootstrap(self.best), caution)],
            partial(heat_maps, self._axes, ranking.points, scores, ranking.order, self.by),
            {"sweep": self.describe()},
            frames={"candidates": self.table},
        )
