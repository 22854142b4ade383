"""Where training gets its prices: fresh paths of a market, or stretches of a feed."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from btcore.arrays import Floats, Ints
from btcore.engine.series import Kind
from btcore.errors import FeedError, SettingError, suggest
from btcore.feeds import rows
from btcore.feeds.feed import Feed
from btcore.feeds.market import MAX_LEVELS, RegimeOU, training_generator
from btcore.feeds.stretches import nights
from btcore.learn.fills import market_fills, usable_rows
from btcore.learn.settings import Settings
from btcore.strategies.agents.model import TradingTerms, unit_cost

# The streams of random numbers under one seed.
PILOT, VALIDATION, ENCODER_PATHS, POLICY_PATHS, EXPLORATION, WEIGHTS = range(6)
_EPISODE = 2_000


class Ticks(NamedTuple):
    """Consecutive ticks along the last axis of each array.

    Attributes:
        prices: What the agent sees.
        fills: The mid or print at which an order placed on the tick fills.
    """

    prices: Floats
    fills: Floats
    half_spreads: Floats
    labels: Ints

    def at(self, index: Any) -> "Ticks":
        return Ticks._make(column[index] for column in self)

    def unit_costs(self, terms: TradingTerms) -> Floats:
        costs: Floats = unit_cost(self.prices, self.half_spreads, terms.rates)
        return costs


@dataclass(frozen=True)
class Part:
    """The training or the validation part of a source.

    Attributes:
        episodes: Unbroken stretches, to take measures on and to replay.
        draw: Gives `(rng, paths, ticks)` random paths, of at most `longest` ticks.
    """

    episodes: Sequence[Ticks]
    draw: Callable[[np.random.Generator, int, int], Ticks]
    longest: int


@dataclass(frozen=True)
class Source:
    """What an agent learns from. `levels` counts the labels, and `origin` is JSON values."""

    training: Part
    validation: Part
    levels: int
    origin: dict[str, Any]


def open_source(
    source: RegimeOU | Feed, labels: ArrayLike | str | None, settings: Settings, seed: int
) -> Source:
    if isinstance(source, Feed):
        return _from_feed(source, labels, settings)
    if not isinstance(source, RegimeOU):
        raise SettingError(
            f"Cannot train on a {type(source).__name__}. Give a market, such as "
            "bt.feeds.RegimeOU.preset('theta'), or a feed from bt.feeds.read or from_prices."
        )
    if labels is not None:
        raise SettingError("labels= is for a feed: a market gives its own regimes. Leave it out.")
    return _from_market(source, settings, seed)


def _from_market(market: RegimeOU, settings: Settings, seed: int) -> Source:
    def simulate(rng: np.random.Generator, paths: int, ticks: int, start: Any = None) -> Ticks:
        drawn = market.draw(paths, ticks - 1, rng, start)
        labels = drawn.theta_level.astype(np.int64)
        return Ticks(drawn.prices, drawn.prices, np.zeros_like(drawn.prices), labels)

    def draw(rng: np.random.Generator, paths: int, ticks: int) -> Ticks:
        if settings.starts == "study":
            deviation = 3 * min(market.sigma) / (2 * min(market.kappa))
            return simulate(rng, paths, ticks, rng.normal(market.start, deviation, paths))
        typical = rng.choice(pilot.prices.ravel(), paths)
        return simulate(
            rng, paths, ticks, np.where(rng.random(paths) < 0.25, market.start, typical)
        )

    def part(paths: Ticks) -> Part:
        return Part([paths.at(row) for row in range(len(paths.prices))], draw, 2**62)

    if settings.starts == "study" and not min(market.kappa):
        raise SettingError("starts='study' divides by kappa, which is 0. Set starts='typical'.")
    pilot = simulate(training_generator(seed, PILOT), 128, 2 * _EPISODE)
    length = min(max(_EPISODE, 4 * settings.span), settings.validation_ticks)
    count = settings.validation_ticks // length
    unseen = simulate(training_generator(seed, VALIDATION), count, length)
    return Source(part(pilot), part(unseen), len(market.theta), {"market": market.to_dict()})


def _from_feed(feed: Feed, labels: ArrayLike | str | None, settings: Settings) -> Source:
    if feed.assets != 1:
        raise FeedError(
            f"An agent trades one asset, and the feed has {feed.assets}: "
            f"{', '.join(feed.names):.200}. Train on a feed of one of them, or of their spread."
        )
    levels = np.zeros(feed.ticks, np.int64) if labels is None else _labels(labels, feed)
    ticks, stretch = _tradable(feed, levels)
    count = len(stretch)
    cut = count - min(round(count * settings.validation_share), settings.validation_ticks)
    edges = np.union1d(np.flatnonzero(np.diff(stretch)) + 1, [0, cut, count])
    digest = hashlib.sha256()
    for column in (*ticks, edges):
        digest.update(np.ascontiguousarray(column).data)
    origin = {"asset": feed.names[0], "digest": digest.hexdigest()}
    return Source(
        _stretches(ticks, edges[edges <= cut], "training", settings.span),
        _stretches(ticks, edges[edges >= cut], "validation", settings.span),
        int(levels.max()) + 1,
        origin | {"training_ticks": cut, "validation_ticks": count - cut},
    )


def _labels(labels: ArrayLike | str, feed: Feed) -> Ints:
    if isinstance(labels, str):
        series = feed.series[0]
        if labels not in series.columns:
            advice = suggest(labels, series.columns)
            raise SettingError(f"labels={labels!r}: the feed has no such column. {advice}")
        column, labels = series.columns[labels], np.zeros(feed.ticks)
        labels[rows.row_ticks(series)] = column
    values = np.asarray(labels).reshape(-1)
    if len(values) != feed.ticks:
        raise SettingError(
            f"There are {len(values):,} labels for {feed.ticks:,} ticks. Give one for each tick."
        )
    if values.dtype.kind not in "biuf" or not np.isin(values, np.arange(MAX_LEVELS)).all():
        raise SettingError(
            f"labels={values!r:.80}: number the regimes 0, 1, 2 and so on, below {MAX_LEVELS:,}."
        )
    return values.astype(np.int64)


def _tradable(feed: Feed, labels: Ints) -> tuple[Ticks, Ints]:
    """The ticks on which an order would fill, and the number of each one's unbroken stretch."""
    series, fills = feed.series[0], market_fills(feed, 0)
    usable = usable_rows(series)
    at = rows.row_ticks(series)[usable]
    stretch = np.arange(feed.episodes).repeat(np.diff(at.searchsorted(feed.episode_edges)))
    if feed.time is not None:
        stretch[1:] += nights(feed, at).cumsum()
    each = usable if series.ticks is None else at
    ticks = Ticks(
        rows.row_mids(series)[usable], fills.prices[each], fills.half_spreads[each], labels[each]
    )
    if series.kind in (Kind.PRICES, Kind.QUOTES):
        return ticks, stretch
    later = fills.ticks[each]
    in_time = (later >= 0) & (stretch[at.searchsorted(later)] == stretch)
    return ticks.at(in_time), stretch[in_time]


def _stretches(ticks: Ticks, edges: Ints, name: str, span: int) -> Part:
    lengths = np.diff(edges)
    usable = np.sort(lengths[lengths >= 2 * span])
    if not len(usable):
        raise FeedError(
            f"The feed is too short to train on: the longest day or episode of its {name} part has "
            f"{lengths.max(initial=0):,} usable ticks, and {2 * span:,} are needed. Give more "
            "ticks, or lower the settings window, unroll and stride."
        )
    # Paths fit in the stretches that hold nine tenths of the ticks, and have room to differ.
    common = usable[usable.cumsum().searchsorted(usable.sum() / 10)]
    longest = min(int(common), max(int(usable.sum()) // 8, 2 * span))
    episodes = [ticks.at(slice(start, stop)) for start, stop in pairwise(edges) if stop > start + 1]
    return Part(episodes, partial(_draw_stretches, ticks, edges), longest)


def _draw_stretches(
    ticks: Ticks, edges: Ints, rng: np.random.Generator, paths: int, length: int
) -> Ticks:
    lengths = np.diff(edges)
    chances = np.where(lengths >= length, lengths, 0)
    chosen = rng.choice(len(lengths), paths, p=chances / chances.sum())
    first = edges[chosen] + rng.integers(lengths[chosen] - length + 1)
    return ticks.at(first[:, None] + np.arange(length))
