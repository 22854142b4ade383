"""Works out the data and the terms on which a strategy runs and trades, by trying it."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from btcore.engine.attributes import reachable
from btcore.engine.costs import Costs
from btcore.engine.series import Kind
from btcore.errors import BtcoreError, StrategyError
from btcore.feeds import rows
from btcore.feeds.market import RegimeOU
from btcore.settings import checked_terms
from btcore.strategies import Agent
from btcore.strategies.spread import Spread
from btcore.strategy import Info, Strategy, prepared
from btcore.testing.checking.case import Inputs, Trial, error_sign
from btcore.testing.checking.plan import FEWEST_TICKS, MOST_TICKS, SHORTEST_SERIES, Plan
from btcore.testing.markets import SECOND

_LONGEST_WINDOW = 5_000  # A larger whole number among the parameters is taken for something else.
_MOST_GENERATED = 100_000
_CASH = 1e6
_LACK = re.compile("an asset's index must be|failed in setup|ColumnNotFoundError|KeyError")
_BOUNDS = -10.0, 10.0
_KIND_OF = {"size": Kind.TRADES} | dict.fromkeys(
    ("open", "high", "low", "close", "volume"), Kind.BARS
)


def _held_objects(plan: Plan) -> list[Any]:
    """The strategy and all that it holds, after `setup` if that can be run yet."""
    case, strategy = plan.make(), None
    with suppress(StrategyError):
        strategy = case.inputs().strategy
        terms = checked_terms(case.feed.names, **{"bounds": _BOUNDS, **case.settings})
        strategy = prepared(strategy, Info.of(case.feed.names, terms))
    return list(reachable(strategy))


def _informed(plan: Plan) -> Plan:
    """What can be read off the strategy: its windows, its legs, and the prices that it knows."""
    subject = plan.case.subject
    if isinstance(subject, Spread) and isinstance(subject.weights, Mapping):
        names = tuple(subject.weights)
        plan = plan.shaped("assets", names=names, kinds=plan.shape.kinds[:1] * len(names))
    held = _held_objects(plan)
    strategies = [each for each in held if isinstance(each, Strategy)]
    numbers = [value for each in strategies for value in each.parameters.values()]
    windows = [each for each in numbers if type(each) is int and each <= _LONGEST_WINDOW]
    if "ticks" not in plan.told:
        longest = max([0, *windows]) + (plan.case.settings.get("warmup") or 0)
        plan = replace(plan, ticks=max(FEWEST_TICKS, 3 * longest))
    if not any(isinstance(each, Spread) for each in strategies):
        for each in held:
            if isinstance(each, RegimeOU):
                prices = each.simulate(episodes=4, steps=500).marks(0)
                plan = plan.priced(prices.min(), prices.max() + 1e-9)
            elif isinstance(each, Agent):
                plan = plan.priced(each.model.scaler.lowest, each.model.scaler.highest)
    if not (strategies and strategies[0].trained_for):
        plan = plan.with_terms(costs=Costs(per_unit=0 if plan.given else plan.shape.step, bps=1))
    return plan


def _stated_remedy(plan: Plan, error: str) -> Plan | None:
    """What an error of the engine's own says is missing."""
    if found := re.search(r"has no column '(.+?)'", error):
        name = found[1]
        if re.fullmatch(r"(bid|ask)(_size)?(_\d+)?|trade_(price|size|side)", name):
            return plan.of_kind(Kind.QUOTES, int(re.sub(r"\D", "", name) or 0) + 1)
        if name in _KIND_OF and plan.shape.kinds[0] == Kind.PRICES and "kind" not in plan.told:
            return plan.of_kind(_KIND_OF[name])
        return plan.shaped("", columns=tuple(dict.fromkeys((*plan.shape.columns, name))))
    if "no such level" in error and plan.shape.depth < 100:
        return plan.of_kind(Kind.QUOTES, 2 * plan.shape.depth + 2)
    if "needs cash" in error:
        return plan.with_terms(cash=_CASH)
    if "has no clock" in error:
        return plan.shaped("interval", interval=60 * SECOND)
    return None


def _guesses(plan: Plan, error: str) -> Iterator[Plan]:
    """Terms or data that might end an error. They must not merely hide one that trading led to."""
    subject = plan.case.subject
    values = subject.parameters.values() if isinstance(subject, Strategy) else ()
    sizes = [len(each) for each in values if _has_rows(each) and len(each) > 1]
    if "IndexError" in error:
        yield from (replace(plan, ticks=n) for n in sizes if SHORTEST_SERIES < n < plan.ticks)
    if _LACK.search(error) or not _traded_before(plan, error):
        yield plan.with_terms(bounds=_BOUNDS)
        yield plan.with_terms(cash=_CASH)
        yield from (plan.with_assets(n) for n in (2, 3, 4, 5, 10, *sizes) if n <= 100)
        yield from (plan.of_kind(kind) for kind in (Kind.QUOTES, Kind.BARS, Kind.TRADES))


def _has_rows(value: Any) -> bool:
    return isinstance(value, (np.ndarray, list, tuple)) and getattr(value, "ndim", 1) > 0


def _traded_before(plan: Plan, error: str) -> bool:
    if not (found := re.search(r"failed at tick ([1-9]\d*)", error)):
        return False
    case = plan.make()
    strategy, feed = case.inputs()
    with suppress(BtcoreError):
        earlier = case.run(Inputs(strategy, rows.slice_ticks(feed, 0, int(found[1]))))
        return bool(earlier.metrics["fills"])
    return False


def _outcome(plan: Plan) -> str | int | None:
    """An error's text, or else the tick of the first fill, if there is one."""
    try:
        fills = Trial(plan.make()).result.fills
    except StrategyError as error:
        return str(error)
    return int(fills["tick"][0]) if len(fills) else None


def _mended(plan: Plan, guesses: int = 1) -> tuple[Plan, str | int | None]:
    """The plan with what it lacks. An error that nothing mends is the strategy's own."""
    while isinstance(outcome := _outcome(plan), str):
        if (remedied := _stated_remedy(plan, outcome)) is None or remedied.key == plan.key:
            break
        plan = remedied
    if not isinstance(outcome, str) or not guesses:
        return plan, outcome
    behind = []  # Faults of the strategy's own, which a lack was hiding.
    for guess in _distinct(_guesses(plan, outcome), plan):
        other, found = _mended(guess, 0)
        if isinstance(found, str) and guesses > 1 and error_sign(found) != error_sign(outcome):
            other, found = _mended(other, guesses - 1)  # Another error is progress.
        if not isinstance(found, str):
            return other, found
        if _LACK.search(outcome) and not _LACK.search(found):
            behind.append((other, found))
    return behind[0] if behind else (plan, outcome)


def _distinct(plans: Iterable[Plan], but: Plan) -> list[Plan]:
    return list({each.key: each for each in plans if each.key != but.key}.values())


def _livelier(plan: Plan) -> Iterator[Plan]:
    """Other plans for a strategy that runs, but does not trade."""
    yield plan.with_terms(cash=_CASH)
    if plan.given:
        yield from (replace(plan, episode=each) for each in range(min(plan.case.feed.episodes, 20)))
        return
    yield from (plan.of_kind(kind) for kind in (Kind.QUOTES, Kind.BARS))
    yield plan.with_assets(5).with_terms(cash=_CASH)
    yield plan.shaped("interval", interval=3_600 * SECOND)
    for prices in (0.5, 1.5), (5, 500), (-5, 5), (500, 50_000):
        yield plan.priced(*prices)


def worked_out(plan: Plan) -> Plan:
    """A plan on whose first case the strategy trades or fails, if one can be found."""
    plan, _ = _mended(_informed(plan), guesses=2)
    first, edges = plan, plan.case.feed.episode_edges
    most = min(int(np.diff(edges).max()), MOST_TICKS) if plan.given else _MOST_GENERATED
    while True:
        others = [plan, *_distinct(_livelier(plan), plan)]
        for other in others if plan.ticks < 20_000 else others[:1]:
            other, outcome = _mended(other, guesses=int(other is plan))
            if isinstance(outcome, int):
                # Long enough to go on trading well after the first fill, and no longer.
                is_late = outcome > first.ticks // 2
                ticks = 2 * outcome + FEWEST_TICKS if is_late else first.ticks
                return other if "ticks" in plan.told else replace(other, ticks=ticks)
            if outcome is not None and other.shape == plan.shape:
                return other
        if "ticks" in plan.told or plan.ticks >= most:
            return first
        plan = replace(plan, ticks=min(8 * plan.ticks, most))


def variants(plan: Plan) -> list[Plan]:
    """The plan, and those with other kinds of data or more assets on which it trades as well."""
    others = [plan.with_assets(3)] if len(plan.shape.names) == 1 else []
    others += [plan.of_kind(kind) for kind in Kind]
    chosen = [plan]
    for other in _distinct(others, plan):
        outcome = _outcome(other)
        # Other errors may only mean that it was not written for such data.
        orders_nan = plan.shape.kinds[0] == Kind.PRICES and "NaN or infinite" in str(outcome)
        chosen += [other] * (isinstance(outcome, int) or orders_nan)
    return chosen
