"""A page's tables of risk, trading and PnL by asset, with buy and hold to measure against."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from btcore.errors import BtcoreError
from btcore.parameters import json_value
from btcore.reports.contents import Entry
from btcore.reports.table import Column, Label, Sheet, money
from btcore.reports.text import UNDEFINED, amount, percent, shorten
from btcore.results.result import Result
from btcore.strategies.reference import benchmark
from btcore.text import counted

BENCHMARK = "Buy and hold"
_FEW_PERIODS = 30
_MOST_ASSETS = 8


class Held(NamedTuple):
    """Buy and hold, and a sentence on its size or on why there is none."""

    result: Result | None = None
    remark: str = ""

    @property
    def numbers(self) -> dict[str, Any] | None:
        if self.result is None:
            return None
        return {"remark": self.remark, "metrics": json_value(self.result.metrics)}


def bought_and_held(entries: Sequence[Entry]) -> Held:
    first, *others = (entry.result for entry in entries)
    if not all(each.feed is first.feed and each.terms == first.terms for each in others):
        return Held(None, "There is no benchmark, because the runs differ in feed or terms.")
    try:
        result, sizing = benchmark(first, *others)
    except BtcoreError as reason:  # A streamed file may have gone since the run.
        return Held(None, f"There is no benchmark. {reason}")
    return Held(result, f"{BENCHMARK} has the same feed and terms, and holds {sizing}.")


def tables(entries: Sequence[Entry], held: Held) -> list[Sheet]:
    results, names = [each.result for each in entries], [Label(each.name) for each in entries]
    if held.result:
        results, names = [*results, held.result], [*names, Label(BENCHMARK, "reference")]
    return [
        Sheet(names, _risk(results), "Risk", f"{_on_grids(results)} {held.remark}", "risk"),
        Sheet(names, _trading(results), "Trading", _on_trading(results), "trading"),
        *([_by_asset(results, names)] if len(entries) > 1 else []),  # One entry has a chart.
    ]


def _by_asset(results: Sequence[Result], names: list[Label]) -> Sheet:
    assets, columns = results[0].names, []
    caption = "Net of each asset's own costs."
    if len(assets) > 1 and all(each.names == assets for each in results):
        pnl = np.array([each.asset_pnl / each.metrics["episodes"] for each in results])
        shown = np.sort(np.argsort(-np.abs(pnl).sum(axis=0), kind="stable")[:_MOST_ASSETS])
        columns = [money(shorten(assets[at], 20), pnl[:, at].tolist()) for at in shown]
        if len(shown) < len(assets):
            rest = np.delete(pnl, shown, axis=1).sum(axis=1)
            columns.append(money(counted(len(assets) - len(shown), "other"), rest.tolist()))
    return Sheet(names, columns, "PnL by asset", caption, "pnl-by-asset")


def _on_grids(results: Sequence[Result]) -> str:
    measured = [each.metrics for each in results if each.metrics.grid]
    if not measured:
        return "Only totals were kept. For ratios, keep every tick or an interval."
    grids = list(dict.fromkeys(str(metrics.grid) for metrics in measured))
    fewest = min(metrics["periods"] for metrics in measured)
    text = f"Measured on {'; or on '.join(grids[:3])}. VaR and CVaR are losses of one period."
    if fewest < _FEW_PERIODS:
        text += f" With only {counted(fewest, 'period')}, the ratios mean little."
    elif any(12 * each["periods"] < (each["periods_per_year"] or 0) for each in measured):
        text += " The annualised figures rest on less than a month."
    if any(metrics["sharpe"] is not None for metrics in measured):
        text += " Under Sharpe is its standard error."
    return text


def _on_trading(results: Sequence[Result]) -> str:
    text = (
        "A trade is a closed round trip, net of fees. The break-even fee, in place of all fees "
        "paid, would leave no PnL on the same fills; a negative one is a rebate."
    )
    if any(each.metrics["episodes"] > 1 for each in results):
        text += " Counts and amounts traded are means per episode."
    if any(each.terms.keep != "all" for each in results):
        text += " The other figures need every tick to be kept."
    return text


class _Columns:
    """Collects columns, leaving out those that are undefined for every result."""

    def __init__(self, results: Sequence[Result]) -> None:
        self.results = results
        self.found: list[Column] = []
        self.with_cash = all(each.terms.cash is not None for each in results)

    def values(self, name: str, *, per_episode: bool = False) -> list[Any]:
        pairs = ((each.metrics[name], each.metrics["episodes"]) for each in self.results)
        return [value and value / (count if per_episode else 1) for value, count in pairs]

    def add(
        self,
        heading: str,
        values: list[Any],
        show: Callable[[Any], str] | None = None,
        asides: Sequence[str] = (),
    ) -> None:
        if any(value is not None for value in values):
            column = money(heading, values)
            if show:
                column = Column(heading, [UNDEFINED if x is None else show(x) for x in values])
            self.found.append(column._replace(asides=asides))

    def add_returns(self, heading: str, name: str) -> None:
        """Each in its own run's unit: a share of equity, or else currency."""
        values = self.values(name)
        if all(each.terms.cash is None for each in self.results):
            self.add(heading, values)
        elif any(value is not None for value in values):
            pairs = zip(self.results, values, strict=True)
            cells = [(_share if each.terms.cash else amount)(value) for each, value in pairs]
            self.found.append(Column(heading, cells))


def _share(value: float | None) -> str:
    """A percentage with two digits that count, as a minute's returns need."""
    if not value or abs(value) < 1e4:
        return percent(value, int(np.clip(-np.floor(np.log10(abs(value or 1))) - 1, 2, 6)))
    return f"{amount(100 * value, scale=1e15)}%"


def _count(value: float) -> str:
    return f"{value:,.1f}".removesuffix(".0")


def _risk(results: Sequence[Result]) -> list[Column]:
    table = _Columns(results)
    many = any(each.metrics["episodes"] > 1 for each in results)
    table.add("Mean PnL" if many else "Net PnL", table.values("mean_pnl"))
    if table.with_cash:
        table.add("Annual return", table.values("annual_return"), _share)
    else:
        table.add("Annual PnL", table.values("annual_pnl"))
    errors = [f"\N{PLUS-MINUS SIGN} {amount(x)}" if x else "" for x in table.values("sharpe_error")]
    table.add("Sharpe", table.values("sharpe"), asides=errors)
    table.add("Sortino", table.values("sortino"))
    table.add("Calmar", table.values("calmar"))
    yearly = all(table.values("periods_per_year"))
    table.add_returns("Annual volatility" if yearly else "Volatility", "volatility")
    table.add_returns("VaR 95%", "var")
    table.add_returns("CVaR 95%", "cvar")
    lengths = [
        "" if x is None else counted(int(x), "period") for x in table.values("drawdown_periods")
    ]
    heading = "Worst drawdown of any episode" if many else "Max. drawdown"
    if table.with_cash:
        table.add(heading, table.values("max_relative_drawdown"), _share, lengths)
    else:
        table.add(heading, table.values("max_drawdown"), asides=lengths)
    return table.found


def _trading(results: Sequence[Result]) -> list[Column]:
    table = _Columns(results)
    table.add("Break-even fee per unit", table.values("break_even_per_unit"), amount)
    table.add("Break-even fee in bps", table.values("break_even_bps"), amount)
    table.add("Time in market", table.values("time_in_market"), lambda x: percent(x, 1))
    if table.with_cash:
        table.add("Exposure", table.values("exposure"), _share)
        table.add(
            "Turnover", table.values("turnover"), lambda x: amount(x) + "\N{MULTIPLICATION SIGN}"
        )
    else:
        table.add("Mean exposure", table.values("mean_exposure"))
        table.add("Value traded", table.values("traded_value", per_episode=True))
    table.add("Trades", table.values("trades", per_episode=True), _count)
    table.add("Win rate", table.values("win_rate"), lambda x: percent(x, 1))
    table.add("Profit factor", table.values("profit_factor"))
    table.add("Mean trade", table.values("mean_trade"))
    return table.found
