"""The result of a walk-forward test: one run out of sample, and what each window chose."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from btcore.feeds.feed import Feed
from btcore.luck import Intervals, bootstrap
from btcore.parameters import json_value
from btcore.reports.preface import Preface, Table
from btcore.reports.prefaced import Prefaced, as_text, interval_table
from btcore.reports.text import amount
from btcore.results.result import Result
from btcore.strategy import Strategy
from btcore.sweeps.space import column_of, spelled
from btcore.text import counted
from btcore.walks.trading import Trading
from btcore.walks.windows import Window, described

if TYPE_CHECKING:
    import polars as pl

_ROWS_PRINTED, _ROWS_ON_A_PAGE = 12, 200


class Step(NamedTuple):
    """What a window chose, with its `score` in training, and what that earned in its test."""

    window: Window
    strategy: Strategy
    values: Mapping[str, Any]
    by: str | None = None
    score: float | None = None
    failures: int = 0
    pnl: float = 0.0
    fills: int = 0


class WalkForward(Prefaced, Result):
    """A `Result` of the test periods alone.

    Attributes:
        strategies: The one that each window traded.
    """

    def __init__(
        self, whole: Feed, steps: Sequence[Step], trading: Trading, layout: Mapping[str, Any]
    ) -> None:
        self._whole, self._steps, self._layout = whole, steps, layout
        self.strategies = [step.strategy for step in steps]
        feed, latest, recording = trading.feed, steps[-1].strategy, trading.recording()
        super().__init__(
            latest, trading.ready, feed, [feed], trading.terms, recording, trading.compiled
        )
        self.name = f"{self.name}, walked forward"
        self.notes = [*dict.fromkeys([*self.notes, *trading.remarks, *self._notes(trading.forced)])]
        self._described = {key: v for key, v in self._described.items() if key != "parameters"}

    @cached_property
    def windows(self) -> "pl.DataFrame":
        """A row per window: its periods in ticks of the whole feed, its choice, and its test."""
        import polars as pl

        steps, time = self._steps, self._whole.time
        columns: dict[str, Any] = {"window_number": range(len(steps))}
        for period in Window._fields:
            for end in ("start", "stop"):
                columns[f"{period}_{end}"] = [
                    getattr(getattr(s.window, period), end) for s in steps
                ]
        starts = [None if time is None else time[step.window.test.start] for step in steps]
        columns["test_time"] = pl.Series(starts, dtype=pl.Int64).cast(pl.Datetime("ns", "UTC"))
        figures = {
            "train_score": pl.Series([step.score for step in steps], dtype=pl.Float64),
            "test_pnl": [step.pnl for step in steps],
            "test_fills": [step.fills for step in steps],
        }
        for name in self._chosen:
            heading = "swept_" * (name in columns | figures) + name
            columns[heading] = column_of([step.values.get(name) for step in steps])
        return pl.DataFrame(columns | figures)

    @property
    def _chosen(self) -> list[str]:
        return list(dict.fromkeys(name for step in self._steps for name in step.values))

    @cached_property
    def luck(self) -> Intervals:
        """Bootstrap intervals on the PnL and the Sharpe ratio."""
        return bootstrap(self)

    @property
    def verdict(self) -> list[str]:
        pnl, steps = self.luck.pnl, self._steps
        gains = sum(step.pnl > 0 for step in steps)
        found = (
            f"Out of sample the PnL is {amount(pnl.value)}, with a gain in {gains:,} of "
            f"{counted(len(steps), 'window')}."
        )
        if not self.metrics["fills"]:
            return [found, "No window traded."]
        if pnl.low is None or pnl.high is None:
            return [found, "There are too few periods to tell that from luck."]
        finding = "cannot be told from zero"
        if pnl.low > 0 or pnl.high < 0:
            finding = f"is a {'gain' if pnl.low > 0 else 'loss'} that luck is unlikely to explain"
        interval = f"{self.luck.level:.0%} interval is {amount(pnl.low)} to {amount(pnl.high)}"
        return [found, f"That {finding}: its {interval}."]

    @property
    def rerun(self) -> dict[str, Any]:
        chosen = [step.strategy.describe() for step in self._steps]
        return super().rerun | {"walk_forward": {**self._layout, "strategies": chosen}}

    def describe(self) -> dict[str, Any]:
        """The verdict and each window, as JSON values."""
        rows = self.windows.cast({"test_time": str}).to_dicts()
        intervals = {name: getattr(self.luck, name)._asdict() for name in ("pnl", "sharpe")}
        windows = list(map(json_value, rows))
        return {"verdict": self.verdict, **self._layout, **intervals, "windows": windows}

    def _notes(self, forced: int) -> Iterator[str]:
        steps = self._steps
        if self._whole.episodes == 1:
            yield "Positions are closed, at the usual costs, on the last tick of each window."
        if forced:
            yield f"Positions closed at their last quote, having no market: {forced:,}."
        if failures := sum(step.failures for step in steps):
            yield f"Candidates that failed in training, over all windows: {failures:,}."
        if blind := sum(step.by is not None and step.score is None for step in steps):
            yield f"Windows that took their first candidate, since none had a score: {blind:,}."

    def _table(self, most: int) -> Table:
        steps, by = self._steps[:most], self._steps[0].by
        rows = [["Test period", *self._chosen, *[f"{by} in training"] * bool(by), "PnL", "Fills"]]
        scores, gains = (max(abs(getattr(s, n) or 0) for s in steps) for n in ("score", "pnl"))
        for step in steps:
            values = [spelled(step.values.get(name, "")) for name in self._chosen]
            values += [amount(step.score, scale=scores)] * bool(by)
            period = described(self._whole, step.window.test)
            rows.append([period, *values, amount(step.pnl, scale=gains), f"{step.fills:,}"])
        given = self._layout
        caption = (
            f"{'Expanding' if given['expanding'] else 'Rolling'}, with train={given['train']}, "
            f"gap={given['gap']} and test={given['test']}."
        )
        if len(self._steps) > most:
            caption += f" These are the first {most} of {len(self._steps):,}."
        return Table("Windows", caption, rows)

    def _introduction(self) -> str:
        return as_text(self.verdict, [self._table(_ROWS_PRINTED)], ())

    def _title(self) -> str:
        return self.name

    def _preface(self) -> Preface:
        tables = [self._table(_ROWS_ON_A_PAGE), interval_table(self.luck)]
        return Preface(self.verdict, (), tables, numbers={"walk_forward": self.describe()})
