"""`check`: try a strategy on many feeds, and fail with the smallest that breaks a rule."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from datetime import timedelta
from typing import Any, Unpack

import numpy as np

from btcore.durations import nanoseconds
from btcore.engine.series import Kind
from btcore.errors import FeedError, SettingError, suggest
from btcore.feeds import rows
from btcore.feeds.feed import Feed
from btcore.feeds.market import RegimeOU
from btcore.settings import Settings, whole_number
from btcore.testing import markets
from btcore.testing.checking.case import Case, Subject, Trial
from btcore.testing.checking.features import Features
from btcore.testing.checking.plan import FEWEST_TICKS, MOST_TICKS, Plan
from btcore.testing.checking.rules import RULES, fault_in
from btcore.testing.checking.search import search
from btcore.testing.checking.verdicts import Passed
from btcore.testing.errors import CheckError, Failed
from btcore.testing.quirks import QUIRKS, quirk_names


def check(
    strategy: Subject,
    feed: Any = None,
    *,
    features: Features | None = None,
    compiled: bool = True,
    examples: int = 20,
    without: str | Iterable[str] = (),
    negative: bool = False,
    ticks: int | None = None,
    assets: int | Sequence[str] | None = None,
    kind: str | None = None,
    levels: int | None = None,
    interval: str | timedelta | None = None,
    prices: tuple[float, float] | None = None,
    progress: Callable[[int], None] | None = None,
    **settings: Unpack[Settings],
) -> Passed:
    """Check errors, finite orders, accounting, bounds, determinism, state, look-ahead, compilation.

    Args:
        strategy: A strategy, its class, or a function that makes one from a feed.
        feed: A feed or market to take stretches of. By default feeds are made to suit the strategy.
        features: How precomputed values are made: `{"name": function of one asset's mids}`, or one
            function that adds columns to `feed.to_frame()`. Each becomes the strategy's parameter
            of that name if it has one, and else a column of the feed.
        compiled: False for a strategy that is only ever run as plain Python.
        examples: How many feeds to try.
        without: Those of `QUIRKS` that your data never has.
        negative: Also try prices of zero and below.
        ticks: The length of each feed. This and the next five are worked out if left out.
        assets, kind, levels, interval, prices: For made-up feeds: a number of assets or their
            names, the kind of data, the book's levels, the time between ticks, the range of mids.
        progress: Called with the number of feeds done.
        settings: The terms, as for `backtest`. `seed` seeds the feeds too.

    Raises:
        Failed: With a small example that breaks the rule.
        Inconclusive: If it never traded, or has values for each tick that cannot be checked.
    """
    __tracebackhide__ = True
    shaping = {
        "assets": assets,
        "kind": kind,
        "levels": levels,
        "interval": interval,
        "prices": prices,
    }
    told: dict[str, Any] = {name: value for name, value in shaping.items() if value is not None}
    if feed is not None and told:
        raise SettingError(
            f"{', '.join(told)}: this is for made-up feeds. Leave out it or the feed."
        )
    terms: dict[str, Any] = {name: value for name, value in settings.items() if value is not None}
    seed, shape = whole_number("seed", terms.get("seed", 0)), _shape(**told)
    whole = markets.random_feed(shape, [1], np.zeros) if feed is None else _in_memory(feed, seed)
    plan = Plan(
        Case.of(strategy, whole, features, terms, compiled),
        given=feed is not None,
        shape=shape,
        ticks=FEWEST_TICKS if ticks is None else _ticks(ticks),
        told=frozenset([*told, *["ticks"] * (ticks is not None)]),
        seed=seed,
    )
    left_out = quirk_names(without) + ["negative"] * (not negative)
    quirks = [name for name in QUIRKS if name not in left_out]
    try:
        count = whole_number("examples", examples, least=1)
        outcome = search(plan, quirks, count, progress or (lambda done: None))
    finally:
        plan.case.session.outside.restore()
    if isinstance(outcome, CheckError):
        raise outcome
    for note in outcome.notes:
        if note.startswith("Not checked"):
            warnings.warn(f"{outcome.name}: {note}", stacklevel=2)
    return outcome


def verify(
    rule: str,
    strategy: Subject,
    feed: Feed,
    *,
    features: Features | None = None,
    compiled: bool = True,
    **settings: Unpack[Settings],
) -> None:
    """Check one rule on exactly this feed of one episode. A failure's example ends with this."""
    __tracebackhide__ = True
    if rule not in RULES:
        raise SettingError(f"There is no rule {rule!r}. {suggest(str(rule), RULES)}")
    if not isinstance(feed, Feed) or feed.episodes > 1:
        raise FeedError("verify takes a feed of one episode. For any other, use check.")
    case = Case.of(strategy, feed, features, settings, compiled)
    case.session.repeats = max(2, min(100, 100_000 // feed.ticks))  # Few ticks agree by chance.
    try:
        fault = fault_in(Trial(case), rule)
    finally:
        case.session.outside.restore()
    if fault is not None:
        raise Failed(f"{case.name} failed: {fault.rule}.\n{fault}", fault.rule, "", feed.ticks)


def _ticks(given: int) -> int:
    if whole_number("ticks", given, least=2) > MOST_TICKS:
        raise SettingError(f"ticks={given!r}: the limit is {MOST_TICKS:,}.")
    return int(given)


def _shape(
    assets: Any = ("asset",),
    kind: str = "",
    levels: int = 0,
    interval: Any = "1m",
    prices: Any = (80, 120),
) -> markets.Shape:
    if isinstance(assets, str) or not isinstance(assets, Sequence):
        assets = markets.asset_names(min(whole_number("assets", assets, least=1), 1_001))
    if not 0 < len(set(assets)) == len(assets) <= 1_000 or whole_number("levels", levels) > 100:
        raise SettingError("Give 1 to 1,000 assets with different names, and up to 100 levels.")
    chosen = markets.kind_named(kind or ("quotes" if levels else "prices"))
    span = markets.price_range(prices)
    return markets.Shape(
        names=tuple(assets),
        kinds=(chosen,) * len(assets),
        depth=levels or int(chosen == Kind.QUOTES),
        interval=nanoseconds(interval),
        prices=span,
        step=markets.step_for(span),
    )


def _in_memory(feed: Any, seed: int) -> Feed:
    if isinstance(feed, RegimeOU):
        feed = feed.simulate(episodes=16, steps=10_000, seed=seed)
    if isinstance(feed, Feed):
        return feed
    if not hasattr(feed, "chunks"):
        raise FeedError(f"A {type(feed).__name__} is not a feed. Make one with btcore.feeds.")
    chunks = []
    for chunk in feed.chunks():
        chunks.append(chunk)
        if sum(each.ticks for each in chunks) >= MOST_TICKS:
            break
    return rows.concatenate(chunks)
