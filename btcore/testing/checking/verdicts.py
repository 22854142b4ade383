"""How a check ends: passed, failed or inconclusive, and in what words."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from btcore.engine.series import Kind
from btcore.precomputed import held_lengths
from btcore.replay import set_up
from btcore.strategy import Strategy
from btcore.testing.checking.case import Case, Fault, Trial
from btcore.testing.checking.example import example
from btcore.testing.checking.plan import FEWEST_TICKS, SHORTEST_SERIES, Plan
from btcore.testing.checking.rules import RULES
from btcore.testing.checking.shrinking import shrunk
from btcore.testing.errors import Failed, Inconclusive
from btcore.testing.quirks import QUIRKS, is_market_data
from btcore.text import counted

_NEARLY_ALL = 0.8  # Differences and rolling windows leave a feature short of its feed.


@dataclass(frozen=True)
class Passed:
    """A check that ends any other way raises.

    Attributes:
        rules: Those that were checked.
        feeds: How many were tried, and `traded` on how many of them it had fills.
        data: What they were like.
    """

    name: str
    rules: tuple[str, ...]
    feeds: int
    traded: int
    fills: int
    data: str
    notes: tuple[str, ...]

    def __str__(self) -> str:
        head = f"{self.name} passed: {', '.join(self.rules)}."
        tried = (
            f"It made {counted(self.fills, 'fill')} on {self.traded} of "
            f"{counted(self.feeds, 'feed')}: {self.data}."
        )
        return "\n".join([head, tried, *self.notes])

    __repr__ = __str__


class Tried(NamedTuple):
    """A feed on which no rule was broken, with the kind of each of its assets."""

    kinds: tuple[Kind, ...]
    ticks: int
    fills: int


def failure(case: Case, fault: Fault, quirk: str) -> Failed:
    hint = ""
    if quirk and fault.rule in ("errors", "finite orders"):
        remedy = "leave out negative=True" if quirk == "negative" else f"pass without={quirk!r}"
        hint = f"\nOn this feed {QUIRKS[quirk]}. If your data is never like that, {remedy}."
    case, fault = shrunk(case, fault)
    script, ticks = example(case, fault.rule), case.feed.ticks
    repeat = f"This repeats it in {counted(ticks, 'tick')}:\n\n{script}"
    message = f"{case.name} failed: {fault.rule}.\n{fault}{hint}\n\n{repeat}"
    return Failed(message, fault.rule, script, ticks)


def without_fault(plan: Plan, busiest: Trial, feeds: list[Tried]) -> Passed | Inconclusive:
    """`busiest` is the trial with the most fills."""
    name, session, data = plan.case.name, plan.case.session, _described(plan, feeds)
    for doubt in _doubts(plan, busiest, f"{len(feeds)} feeds ({data})"):
        return Inconclusive(f"{name} is inconclusive: {doubt}")
    own = {key for series in busiest.case.feed.series for key in series.columns} - session.computed
    if unchecked := [key for key in sorted(own) if not is_market_data(key) and busiest.reads(key)]:
        session.note(
            f"Not checked: look-ahead within the column {', '.join(unchecked)}. If you computed "
            "it, say how with features=."
        )
    rules = tuple(rule for rule in RULES if session.meant_to_compile or rule != "compilation")
    fills = [feed.fills for feed in feeds]
    traded = sum(map(bool, fills))
    return Passed(name, rules, len(feeds), traded, sum(fills), data, tuple(session.notes))


def _doubts(plan: Plan, busiest: Trial, tried: str) -> Iterator[str]:
    """Why finding no fault does not amount to a pass."""
    if not busiest.result.metrics["fills"]:
        remarks = "".join(f"\n{note}" for note in busiest.result.notes)
        yield (
            f"it never traded on {tried}, so nothing was put to the test. Give a feed on which it "
            f"trades, or say what it needs with ticks, assets, kind, interval or prices.{remarks}"
        )
    case = plan.case
    if isinstance(case.subject, Strategy) and isinstance(case.features, Mapping):
        for name in case.features:
            if name not in case.subject._parameter_types and not busiest.reads(name):
                yield (
                    f"the feature {name!r} is neither a parameter nor a column that it read, so "
                    "it was not put to the test. Name it as the strategy does."
                )
    for name in _values_by_tick(plan, busiest):
        yield (
            f"{name} seems to have a value for each tick, and may look ahead. Make it a "
            f"parameter and say how it is computed, as in features={{{name!r}: function}}, or "
            "check a function that makes the strategy from a feed. If its values are not by tick, "
            "check on a feed that is much longer than it."
        )


def _values_by_tick(plan: Plan, busiest: Trial) -> Iterator[str]:
    """The names of data that is about as long as the feed, and that no given function makes."""
    case, episodes = plan.case, np.diff(plan.case.feed.episode_edges)

    def suspects(lengths: Iterator[tuple[str, int]], ticks: int) -> Iterator[str]:
        for name, length in lengths:
            is_long = length >= _NEARLY_ALL * (episodes.max() if plan.given else ticks)
            if length > SHORTEST_SERIES and (is_long or (plan.given and length in episodes)):
                yield name

    case.session.outside.restore()
    fewest = min(plan.ticks, FEWEST_TICKS)
    if isinstance(case.subject, Strategy):
        held = suspects(held_lengths(case.subject), fewest)
        yield from (name for name in held if name not in case.session.computed)
    yield from suspects(case.session.outside.lengths(), fewest)
    if not case.precomputes:  # What `setup` makes may be as long as a window, and no longer.
        ready = set_up(*busiest.inputs, busiest.result.terms)
        yield from suspects(held_lengths(ready), plan.ticks)


def _described(plan: Plan, feeds: list[Tried]) -> str:
    kinds = dict.fromkeys(kind.name.lower() for feed in feeds for kind in feed.kinds)
    *fewer, most = sorted({len(feed.kinds) for feed in feeds})
    assets = " or ".join([*map(str, fewer), counted(most, "asset")])
    low, high = plan.shape.prices
    origin = "from the given feed" if plan.given else f"at {low:.4g} to {high:.4g}"
    given = plan.case.settings
    terms = "".join(f", {name}={given[name]}" for name in ("bounds", "cash") if name in given)
    longest = max(feed.ticks for feed in feeds)
    return f"{longest:,} ticks of {', '.join(kinds)} for {assets}, {origin}{terms}"
