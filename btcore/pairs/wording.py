"""A fitted pair in sentences and tables, for the terminal and for the page."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from btcore.durations import DAY, SECOND
from btcore.feeds import clock
from btcore.pairs.critical_values import LEVELS
from btcore.pairs.periods import Period
from btcore.reports.preface import Table

if TYPE_CHECKING:
    from btcore.pairs.model import PairModel

_METHODS = {
    "var": "the fastest-reverting eigenvector of a VAR",
    "johansen": "Johansen's vector",
    "ols": "least squares",
}
_UNITS = {"d": DAY, "h": 3_600 * SECOND, "min": 60 * SECOND, "s": SECOND, "ms": SECOND // 1_000}


def listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def duration(nanoseconds: float) -> str:
    unit = next((name for name, length in _UNITS.items() if nanoseconds >= length), "ms")
    return f"{nanoseconds / _UNITS[unit]:.3g} {unit}"


def span(period: Period) -> str:
    if period.first is None or period.last is None:
        return f"{period.ticks:,} ticks"
    first, last = (
        clock.show(time, period.zone)[:19].removesuffix(" 00:00:00")
        for time in (period.first, period.last)
    )
    return f"{period.ticks:,} ticks, {first} to {last} {period.zone}"


def cointegration(model: "PairModel") -> str:
    tests, found = model.johansen, model.cointegrated
    text = (
        f"{listed(model.names)} are {'' if found else 'not shown to be '}cointegrated: on the "
        f"training period Johansen's trace is {tests.trace[0]:,.1f}, and its 5% critical value "
        f"{tests.critical()[0]:.1f}."
    )
    if found != bool(tests.rank("max_eigenvalue")):
        return f"{text} This is borderline: the maximum-eigenvalue test says otherwise."
    if found != bool(tests.rank(level=0.01 if found else 0.1)):
        return f"{text} This is borderline: at {'1% they fail' if found else '10% they pass'}."
    if tests.rank() == len(model.names):
        return f"{text} Each price may also revert by itself."
    return text


def tables(model: "PairModel") -> list[Table]:
    return [_spread(model), _johansen(model), _regimes(model)]


def _spread(model: "PairModel") -> Table:
    life = "It does not revert"
    if math.isfinite(model.half_life):
        life = f"Its half-life is {model.half_life:,.2f} ticks"
        life += f" ({duration(model.half_life * step)})" if (step := model.period.step) else ""
    columns = model.names, model.weights, model.holdings, model.multiplier, model.costs
    rows = [
        [name, f"{weight:.5g}", f"{held:.5g}", f"{size:.10g}", str(costs)]
        for name, weight, held, size, costs in zip(*columns, strict=True)
    ]
    setting = f"Quotes and fees in bps cost a unit {model.crossing * model.size:.4g} on average."
    if model.scaled:
        flat = model.costs[leg := model.names.index(model.leg)].per_unit * model.holdings[leg]
        setting = (
            "In the study's setting that range is scaled to 0 to 1, PnL is in those units, and "
            f"orders fill at the mid for {flat:.6g} a unit."
        )
    return Table(
        "The spread",
        f"Fitted to {span(model.period)}, by {_METHODS[model.method]}. {life}, and it ranged from "
        f"{model.lowest:.6g} to {model.highest:.6g}. {setting} Positions run from "
        f"{model.bounds[0]:g} to {model.bounds[1]:g} units.",
        [["Leg", "Weight", "Held in a unit", "Multiplier", "Fees"], *rows],
    )


def _johansen(model: "PairModel") -> Table:
    tests = model.johansen
    rows = [["Null hypothesis", "Statistic", *(f"{level:.0%}" for level in LEVELS), "Rejected at"]]
    for test, name in (("trace", "Trace"), ("max_eigenvalue", "Maximum eigenvalue")):
        for rank, value in enumerate(getattr(tests, test)):
            limits = {level: tests.critical(test, level)[rank] for level in LEVELS}
            passed = [f"{level:.0%}" for level, limit in limits.items() if value > limit]
            numbers = (f"{each:,.2f}" for each in (value, *limits.values()))
            rows.append([f"{name}, rank {rank}{' or less' * bool(rank)}", *numbers])
            rows[-1].append(passed[-1] if passed else "no")
    return Table(
        "Johansen's tests",
        f"With a constant and lags={tests.lags}, on {tests.steps:,} steps. Critical values are for "
        "prices without drift.",
        rows,
    )


def _regimes(model: "PairModel") -> Table:
    (offset, scale), regimes = model.units, model.regimes
    rows = [["Regime", "Level", "Scaled to 0 to 1", "Lasts (ticks)"]]
    for number, (seen, ticks) in enumerate(zip(regimes.levels, regimes.durations, strict=True)):
        level = offset + scale * seen
        scaled = (level - model.lowest) / (model.highest - model.lowest)
        lasts = f"{ticks:,.0f}" if ticks < 10 * model.period.ticks else "never left"
        rows.append([str(number), f"{level:.6g}", f"{scaled:.4f}", lasts])
    deviation = scale * regimes.variances[0] ** 0.5
    caption = f"Hamilton's switching levels, around which the deviation is {deviation:.4g}."
    return Table("Regimes", caption, rows)
