"""The outcome of one backtest."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from btcore import __version__
from btcore.arrays import Floats, Ints
from btcore.engine import records
from btcore.engine.driver import Recording
from btcore.engine.terms import Interval, Terms
from btcore.errors import SettingError
from btcore.feeds.feed import Feed
from btcore.metrics.runs import Metrics
from btcore.parameters import json_value
from btcore.results import summary
from btcore.results.history import EveryTick, History, Sampled, joined
from btcore.results.totals import asset_pnl, episode_totals, run_metrics
from btcore.settings import as_json
from btcore.strategy import Info, Strategy

if TYPE_CHECKING:
    import polars as pl

    from btcore.replay import Replayable


class Reportable:
    """What a result and a comparison share: a summary, a page and figures."""

    @property
    def results(self) -> Mapping[str, "Result"]:
        raise NotImplementedError

    def report(self, path: str | PathLike[str], **options: Any) -> Path:
        """Write an offline HTML page, with its numbers beside it as JSON and Parquet."""
        from btcore.reports import write_report

        return write_report(self.results, path, **options)

    def save_figures(self, folder: str | PathLike[str], format: str = "png", **options: Any) -> Any:
        """Save the report's figures as "png", "svg" or "pdf" files."""
        from btcore.reports import save_figures

        return save_figures(self.results, folder, format, **options)

    def plot(self, *names: str, **options: Any) -> Any:
        """The report's figures, or those named, as an image. In a script, call its `.show()`."""
        from btcore.reports import plot

        return plot(self.results, *names, **options)

    def __repr__(self) -> str:
        return summary.as_text(self.results)

    def _repr_html_(self) -> str:
        return summary.as_html(self.results)


class Result(Reportable):
    """Totals, tables and a report. The tables are polars frames, built on first use.

    Attributes:
        name: The strategy's name in summaries.
        terms: The run's costs, bounds and multiplier (one per asset), cash, warmup, seed and keep.
        totals: The columns of `episodes`, as NumPy arrays.
        summed: The part of `metrics` that comes from the totals.
    """

    def __init__(
        self,
        strategy: Strategy,
        ready: Strategy,
        feed: "Replayable",
        chunks: Sequence[Feed],
        terms: Terms,
        recording: Recording,
        compiled: bool,
    ) -> None:
        self.name = strategy.label
        self.strategy, self.feed, self.terms, self.compiled = strategy, feed, terms, compiled
        self.names, self.zone = feed.names, chunks[0].zone
        self.has_clock = chunks[0].time is not None
        self.kinds = tuple(series.kind for series in chunks[0].series)
        self._chunks, self._recording = chunks, recording
        self._accounts = joined(recording.accounts, records.ACCOUNT)
        self._books = joined(recording.books, records.BOOK)
        self._described = strategy.describe()  # Now, in case the user changes the object later.
        self.totals = episode_totals(self._accounts, self._books)
        self.summed = run_metrics(self.totals, self._accounts, terms.cash)
        self._figures: dict[str, Any] = {}
        self.notes = [
            *feed.notes,
            *summary.notes_on_run(self, recording.warnings),
            *ready.remarks(Info.of(self.names, terms)),
        ]

    @property
    def results(self) -> Mapping[str, "Result"]:
        return {self.name: self}

    @property
    def metrics(self) -> Metrics:
        """Figures over all episodes, such as "total_pnl" and "sharpe", worked out when read."""
        return Metrics(self, self._figures)  # Not kept: a cycle would delay freeing the run.

    @property
    def asset_pnl(self) -> Floats:
        """Each asset's PnL, summed over episodes."""
        return asset_pnl(self._books)

    @property
    def asset_fills(self) -> Ints:
        """Each asset's number of fills, summed over episodes."""
        return np.asarray(self._books["fills"].sum(axis=0))

    @cached_property
    def history(self) -> History | None:
        """The kept ticks as NumPy arrays, or None if only totals were kept."""
        if isinstance(self.terms.keep, Interval):
            return Sampled(self._recording, self.terms.keep, self._chunks[0])
        if self.terms.keep == "all":
            return EveryTick(self._recording, self._accounts, self._chunks)
        return None

    @property
    def rerun(self) -> dict[str, Any]:
        """What is needed to repeat this run, as JSON values."""
        return {
            "btcore": __version__,
            "strategy": self._described,
            "feed": json_value(self.feed.source),
            "assets": list(self.names),
            **as_json(self.terms),
            "compiled": self.compiled,
        }

    @cached_property
    def episodes(self) -> "pl.DataFrame":
        """A row per episode: `pnl`, its split into `gross_pnl`, `spread` and `fees`, and counts."""
        import polars as pl

        return pl.DataFrame(self.totals)

    @cached_property
    def ticks(self) -> "pl.DataFrame":
        """A row per kept tick: `reward`, `cumulative_pnl`, `equity`, and any recorded series."""
        from btcore.results import frames

        return frames.ticks(self._kept("ticks", History), self.terms.cash)

    @cached_property
    def positions(self) -> "pl.DataFrame":
        """A row per kept tick and asset: `position` after the tick's orders, and `mid`."""
        from btcore.results import frames

        return frames.positions(self._kept("positions", History), self.names)

    @cached_property
    def fills(self) -> "pl.DataFrame":
        """A row per fill: signed `quantity`, `price`, `fee`, and the `position` that it left."""
        from btcore.results import frames

        return frames.fills(self._kept("fills", EveryTick), self.names, self._books)

    @cached_property
    def orders(self) -> "pl.DataFrame":
        """A row per order: what was asked, what `filled`, its `status`, and the `reason`."""
        from btcore.results import orders

        return orders.orders(self._kept("orders", EveryTick), self.names)

    @cached_property
    def trades(self) -> "pl.DataFrame":
        """A row per round trip from flat to flat, those still open included."""
        from btcore.results import frames

        return frames.trades(self._kept("trades", EveryTick), self.names, self._books)

    def _kept(self, table: str, needed: type[History]) -> Any:
        if not isinstance(self.history, needed):
            raise SettingError(f"This run did not keep its {table}. Run it with keep='all'.")
        return self.history
