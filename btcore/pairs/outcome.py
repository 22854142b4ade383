"""A model's test period, and what can be concluded from it."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import Any

from btcore.comparing import compare
from btcore.errors import SettingError
from btcore.feeds.feed import Feed
from btcore.pairs import model_file, wording
from btcore.pairs.evidence import LEVEL, LONG_BLOCKS, SHORT_BLOCKS, Evidence, weighed
from btcore.pairs.model import Flat, PairModel
from btcore.pairs.periods import Period
from btcore.reports.preface import Preface, Table
from btcore.reports.prefaced import Prefaced, as_text
from btcore.reports.text import UNDEFINED, amount
from btcore.results.comparison import Comparison
from btcore.strategies.zscore import ZScore
from btcore.strategy import Strategy

_FINDINGS = {
    "gain": "{} made money, by more than chance explains",
    "loss": "{} lost money, by more than chance explains",
    "unclear": "{} cannot be told from zero",
    "unfilled": "{} placed orders, of which none could fill",
    "flat": "{} stayed flat",
}


class PairOutcome(Prefaced, Comparison):
    """A comparison on the test period, with the model behind it and a verdict."""

    def __init__(
        self,
        model: PairModel,
        legs: Feed,
        training: Feed | None,
        further: Mapping[str, Strategy],
        settings: Mapping[str, Any],
    ) -> None:
        if settings.get("keep", "all") != "all":
            raise SettingError("The verdict needs every tick, so leave keep out.")
        for name in further.keys() & {*model.agents, "flat"}:
            raise SettingError(f"The test already has a strategy called {name!r}. Rename yours.")
        named: dict[str, Strategy] = {**model.agents, "zscore": ZScore(), **further}
        spreads: dict[str, Strategy] = {name: model.strategy(each) for name, each in named.items()}
        super().__init__(compare(spreads | {"flat": Flat()}, legs, **settings).results)
        flat = self["flat"]  # That it filled no order goes without saying.
        flat.notes = [note for note in flat.notes if note in self["zscore"].notes]
        self.model, self.feed, self.training = model, legs, training
        self.period = Period.of(legs)

    @cached_property
    def evidence(self) -> dict[str, Evidence]:
        return weighed(self.results)

    @property
    def verdict(self) -> list[str]:
        """Whether the legs are cointegrated, and whether any result differs from zero."""
        findings = {name: each.finding for name, each in self.evidence.items() if name != "flat"}
        found = [
            text.format(wording.listed([name for name in findings if findings[name] == finding]))
            for finding, text in _FINDINGS.items()
            if finding in findings.values()
        ]
        lead = "No strategy is shown to make money after costs:"
        results = f"{'After costs,' if 'gain' in findings.values() else lead} {'; '.join(found)}."
        return [wording.cointegration(self.model), results, *self._cautions()]

    def describe(self) -> dict[str, Any]:
        """The verdict, the evidence and the model, as JSON values."""
        return {
            "verdict": self.verdict,
            "cointegrated": self.model.cointegrated,
            "evidence": {name: each._asdict() for name, each in self.evidence.items()},
            "model": model_file.as_json(self.model),
        }

    def report(self, path: str | PathLike[str], **options: Any) -> Path:
        return super().report(path, **{"benchmark": False} | options)  # Staying flat is the one.

    def _title(self) -> str:
        return f"Pair trading: {wording.listed(self.model.names)}"

    def _introduction(self) -> str:
        return as_text(self.verdict, self._tables(), self.model.notes)

    def _preface(self) -> Preface:
        from btcore.reports.pair import pair_figures

        figures = partial(pair_figures, self.model, self.training, self.feed)
        tables, numbers = self._tables(), {"pair": self.describe()}
        preface = Preface(self.verdict, self.model.notes, tables, figures, numbers)
        return replace(preface, units="the spread's scaled units") if self.model.scaled else preface

    def _tables(self) -> list[Table]:
        rows = [["Strategy", "Net PnL", "Std. error", "p-value", "Finding"]]
        for name, (pnl, error, chance, finding) in self.evidence.items():
            p_value = "" if chance is None else "<0.001" if chance < 0.001 else f"{chance:.3f}"
            rows.append([name, amount(pnl), amount(error), p_value or UNDEFINED, finding])
        caption = (
            f"On {wording.span(self.period)}. The weaker of two t-tests at {LEVEL:.0%}, on the PnL "
            f"of {LONG_BLOCKS} and of {SHORT_BLOCKS} consecutive blocks, with p-values multiplied "
            "by the number of strategies that traded."
        )
        return [*wording.tables(self.model), Table("Against zero", caption, rows)]

    def _cautions(self) -> Iterator[str]:
        trained, tested = self.model.period, self.period
        traded = [each.metrics for each in self.results.values() if each.metrics["fills"]]
        if traded and not any(metrics["spread"] or metrics["fees"] for metrics in traded):
            yield "No cost was charged, since the legs have no quotes and no fees were given."
        if trained.last is not None and tested.first is not None and tested.first <= trained.last:
            yield "This is no out-of-sample test: it begins before the training period ends."
        if trained.step and tested.step and not 0.5 < trained.step / tested.step < 2:
            yield (
                f"The model was fitted to ticks {wording.duration(trained.step)} apart, and these "
                f"are {wording.duration(tested.step)} apart. Resample them alike."
            )
