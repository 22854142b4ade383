"""Hypothesis strategies for feeds, terms and streams of orders."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from btcore.arrays import Floats
from btcore.engine.costs import Costs, Slippage
from btcore.errors import SettingError, needs_extra
from btcore.feeds.feed import Feed
from btcore.replay import backtest
from btcore.results.result import Result
from btcore.settings import whole_number
from btcore.testing import markets
from btcore.testing.quirks import QUIRKS, quirk_names, with_quirks
from btcore.testing.scripts import CALLS, Script, call_number, script

with needs_extra("testing", "Generating feeds and orders"):
    from hypothesis import strategies as st

Count = int | tuple[int, int]
_MOST_DRAWN_ROWS = 120  # Beyond this Hypothesis runs out of room, and draws just a seed.
_EIGHTHS = st.integers(-120, 120).map(lambda count: count / 8)
# A grid so narrow that orders are often touched and queued behind, and one of inexact cents.
_GRIDS = ((97.0, 103.0), 1.0), ((1.0, 200.0), 0.01)


def _counts(setting: str, given: Count, least: int = 1) -> st.SearchStrategy[int]:
    low, high = given if isinstance(given, tuple) else (given, given)
    return st.integers(whole_number(setting, low, least), whole_number(setting, high, low))


def _some(setting: str, given: str | Iterable[str]) -> list[str]:
    if not (names := [given] if isinstance(given, str) else list(given)):
        raise SettingError(f"{setting} is empty. Give at least one.")
    return names


@st.composite
def feeds(
    draw: st.DrawFn,
    *,
    assets: Count = (1, 3),
    ticks: Count = (1, 30),
    episodes: Count = 1,
    kinds: str | Iterable[str] = markets.KINDS,
    quirks: str | Iterable[str] = tuple(QUIRKS),
    always: str | Iterable[str] = (),
    clock: bool | None = None,
    levels: Count = (0, 2),
    columns: Iterable[str] = (),
    prices: tuple[float, float] | None = None,
    step: float | None = None,
) -> Feed:
    """Small feeds. A count is a number, or the least and the most.

    Args:
        ticks: In each episode.
        kinds: Each asset is one of these: "prices", "quotes", "trades" or "bars".
        quirks: Those of `QUIRKS` that a feed may have.
        always: Those that every feed has.
        clock: Whether there is one. By default, either.
        levels: Of the book. Quotes with at least one have sizes and trades too.
        columns: The names of extra columns of noise.
        prices: The range of mids, before any quirk.
        step: Prices are multiples of this. A coarse one has orders touched and queued behind.
    """
    count = draw(_counts("assets", assets))
    lengths = [draw(_counts("ticks", ticks)) for _ in range(draw(_counts("episodes", episodes)))]
    kind = st.sampled_from([*map(markets.kind_named, _some("kinds", kinds))])
    span, grid = draw(st.sampled_from(_GRIDS))
    if prices is not None:
        span = markets.price_range(prices)
        grid = markets.step_for(span)
    if step is not None and not 0 < step < math.inf:
        raise SettingError(f"step={step!r}: give a positive number.")
    shape = markets.Shape(
        names=markets.asset_names(count),
        kinds=tuple(draw(kind) for _ in range(count)),
        depth=draw(_counts("levels", levels, least=0)),
        columns=(columns,) if isinstance(columns, str) else tuple(columns),
        interval=markets.SECOND * (draw(st.booleans()) if clock is None else clock),
        prices=span,
        step=step or grid,
        pace=1.0,
    )

    def drawn(size: int) -> Floats:
        return np.frombuffer(draw(st.binary(min_size=size, max_size=size)), np.uint8) / 256

    dice: markets.Dice = drawn
    if sum(lengths) * count * (1 + (shape.depth + len(shape.columns)) // 3) > _MOST_DRAWN_ROWS:
        dice = np.random.default_rng(draw(st.integers(0, 2**32))).random
    # Those that freeze the price hide most else, so they are the rarest.
    odds = {name: 0.9 if name in ("flat", "stale") else 0.6 for name in quirk_names(quirks)}
    chosen = [name for name, roll in zip(odds, drawn(len(odds)), strict=True) if roll > odds[name]]
    feed = markets.random_feed(shape, lengths, dice)
    return with_quirks(feed, [*chosen, *quirk_names(always)], dice)


def costs(*, rebates: bool = True) -> st.SearchStrategy[Costs]:
    rate = st.sampled_from([0, 0.005, 0.25, 3, *[-0.002] * rebates])
    return st.builds(Costs, per_unit=rate, bps=rate, per_order=rate)


def bounds() -> st.SearchStrategy[tuple[float, float]]:
    """The lowest and highest position: loose, tight, one-sided or none."""
    return st.tuples(
        st.sampled_from([-10, 0, -2.5, -1000, -math.inf]),
        st.sampled_from([10, 0, 4, 7.5, 1000, math.inf]),
    )


@st.composite
def terms(draw: st.DrawFn, feed: Feed, *, plain: bool = False) -> dict[str, Any]:
    """Keywords for `backtest` that suit a feed.

    Args:
        plain: Only costs, bounds, multipliers and warm-up: no account, latency, slippage or lots.
    """

    def each(values: st.SearchStrategy[Any]) -> list[Any]:
        return [draw(values) for _ in feed.names]

    drawn = {
        "costs": each(costs()),
        "bounds": each(bounds()),
        "multiplier": each(st.sampled_from([1, 1, 0.5, 50])),
        "warmup": min(draw(st.sampled_from([0, 0, 2])), int(np.diff(feed.episode_edges).max()) - 1),
    }
    if plain:
        return drawn
    timed = feed.time is not None
    choices: dict[str, list[Any]] = {
        "cash": [2_000, 2_000, 200, 1_000_000],
        "leverage": [1, 3, math.inf],
        "latency": [0, 0, 1, 3, *["1s", "1.5s"] * timed],
        "lot": [None, None, 0.5, 0.1, 3],
        "tick_size": [None, None, 0.25],
        "slippage": [None, Slippage(fixed=0.1, bps=3, by_size=0.01)],
        "depth": ["walk", "visible"],
        "close": [None, None, "end", *["day"] * timed],
        "borrow": [None, *[0.1] * timed],
    }
    drawn["maker_costs"] = each(costs())
    return drawn | {name: draw(st.sampled_from(options)) for name, options in choices.items()}


@st.composite
def orders(
    draw: st.DrawFn,
    feed: Feed,
    *,
    calls: str | Iterable[str] = ("order", "target"),
    count: Count = (3, 30),
    quantities: st.SearchStrategy[float] = _EIGHTHS,
) -> Script:
    """A strategy that plays a stream of orders in each episode, at prices that the feed reaches.

    Args:
        calls: Some of `CALLS`. One that is repeated comes up more often. "weight" needs cash.
        quantities: By default eighths from -15 to 15, whose sums have no rounding error.
    """
    numbers = [*map(call_number, _some("calls", calls))]
    size, rows = draw(_counts("count", count, least=0)), []
    seen = [np.ravel(series.sides) for series in feed.series]
    levels = [np.unique(each[~np.isnan(each)]).tolist() or [100.0] for each in seen]
    longest = int(np.diff(feed.episode_edges).max())
    for _ in range(size):
        # Bytes are drawn evenly, where Hypothesis's own integers would crowd the first ticks.
        rolls = np.frombuffer(draw(st.binary(min_size=8, max_size=8)), ">u2") / 2**16
        tick, asset, which = (rolls[:3] * [longest, feed.assets, len(numbers)]).astype(int)
        call, price = numbers[which], levels[asset][int(rolls[3] * len(levels[asset]))]
        special = {
            "weight": st.floats(-1, 1, allow_subnormal=False),
            "cancel": st.integers(0, size),
        }
        rows.append((tick, asset, call, draw(special.get(CALLS[call], quantities)), price))
    return script(rows)


@dataclass(frozen=True)
class Scenario:
    """All that a backtest takes."""

    feed: Feed
    strategy: Script
    settings: Mapping[str, Any]

    def run(self, feed: Any = None, **changes: Any) -> Result:
        return backtest(self.strategy, feed or self.feed, **{**self.settings, **changes})


_ANY_FEED = feeds(episodes=(1, 2))


@st.composite
def scenarios(
    draw: st.DrawFn,
    /,
    feeds: st.SearchStrategy[Feed] = _ANY_FEED,
    *,
    plain: bool = False,
    **stream: Any,
) -> Scenario:
    """A feed, with terms and orders of every type, or if `plain` with market orders only.

    Args:
        stream: The keywords of `orders`.
    """
    feed = draw(feeds)
    if not plain:
        stream = {"calls": (*CALLS, "order", "limit", "limit"), "count": (10, 60)} | stream
    return Scenario(feed, draw(orders(feed, **stream)), draw(terms(feed, plain=plain)))
