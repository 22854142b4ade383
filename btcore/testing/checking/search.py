"""Tries a plan's cases in turn, until one breaks a rule."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from btcore.engine.series import Kind
from btcore.testing.checking import needs, verdicts
from btcore.testing.checking.case import Trial
from btcore.testing.checking.plan import Plan
from btcore.testing.checking.rules import fault_in
from btcore.testing.errors import CheckError
from btcore.testing.quirks import with_quirks

_INTERPRETED_TICKS = 50_000  # Past this many in all, a long strategy is run only compiled.


def search(
    plan: Plan, quirks: list[str], count: int, progress: Callable[[int], None]
) -> verdicts.Passed | CheckError:
    plan = needs.worked_out(plan)
    tried: list[verdicts.Tried] = []
    most, busiest = 0, None
    for trial, quirk in itertools.islice(_trials(plan, quirks), count):
        if fault := fault_in(trial, interpreted=len(tried) * plan.ticks <= _INTERPRETED_TICKS):
            return verdicts.failure(trial.case, fault, quirk)
        fills = trial.result.metrics["fills"]
        tried.append(verdicts.Tried(trial.result.kinds, trial.case.feed.ticks, fills))
        if fills >= most:
            most, busiest = fills, trial
        progress(len(tried))
    assert busiest is not None
    if plan.case.session.compile_error and (fault := fault_in(busiest, "compilation")):
        return verdicts.failure(busiest.case, fault, "")
    return verdicts.without_fault(plan, busiest, tried)


def _trials(plan: Plan, quirks: list[str]) -> Iterator[tuple[Trial, str]]:
    """The plan as it is, under tight bounds, and with each quirk. Then its variants likewise."""
    first = Trial(plan.make())
    yield first, ""
    peak = float(abs(first.result.fills["position"].to_numpy()).max(initial=0))
    if peak and "bounds" not in first.case.settings:
        yield Trial(plan.with_terms(bounds=(-peak / 4, peak / 2)).make()), ""
    plans = needs.variants(plan)
    quoted = [p for p in plans if any(each.kind == Kind.QUOTES for each in p.make().feed.series)]
    quirks = [name for name in quirks if name != "crossed" or quoted]
    schedule = itertools.chain(
        ((plan, quirk) for quirk in quirks),
        ((other, "") for other in plans[1:]),
        (
            (plans[(turn + at) % len(plans)], quirk)
            for turn in itertools.count(1)
            for at, quirk in enumerate([*reversed(quirks), ""])
        ),
    )
    for number, (chosen, quirk) in enumerate(schedule, 1):
        case = (quoted[number % len(quoted)] if quirk == "crossed" else chosen).make(number)
        dice = np.random.default_rng([plan.seed, number, 1]).random
        yield Trial(replace(case, feed=with_quirks(case.feed, [quirk] * bool(quirk), dice))), quirk
