"""`fit`: everything that is learned from the training period."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from btcore.arrays import Floats
from btcore.engine.costs import Costs
from btcore.engine.series import Kind
from btcore.errors import FeedError, SettingError, suggest
from btcore.feeds.feed import Feed
from btcore.feeds.market import RegimeOU
from btcore.feeds.regimes import SwitchingLevels as SwitchingLevels
from btcore.feeds.stretches import Stretches, stretches, within
from btcore.pairs import cointegration
from btcore.pairs.alignment import align
from btcore.pairs.cointegration import Johansen
from btcore.pairs.model import PairModel
from btcore.pairs.periods import Period
from btcore.pairs.training import Trainer
from btcore.settings import PerAsset, checked_terms

AGENTS = ("prob-ddpg", "hid-ddpg", "reg-ddpg", "band")
METHODS = ("var", "johansen", "ols")


def fit(
    feed: Feed,
    *,
    method: str = "var",
    leg: str | None = None,
    lags: int = 1,
    regimes: int = 2,
    costs: PerAsset[Costs] | None = None,
    multiplier: PerAsset[float] = 1.0,
    bounds: tuple[float, float] = (-10.0, 10.0),
    scaled_cost: float | None = None,
    agents: Sequence[str] | None = None,
    recipe: str = "tuned",
    training: Mapping[str, Any] | None = None,
    seed: int = 0,
    progress: Callable[[float, int], object] | bool = True,
) -> PairModel:
    """Fit a spread of two or more assets to a training period, and train agents to trade it.

    Args:
        method: The weights: "var" for the fastest-reverting eigenvector, "johansen" or "ols".
        leg: The asset whose weight is 1. By default the first.
        lags: The lagged differences in Johansen's tests.
        regimes: How many levels the spread switches between.
        costs: The legs' fees: one for all, a list, or a dictionary by name. Likewise `multiplier`.
        bounds: The lowest and highest position in the spread, in units of `leg`.
        scaled_cost: Use the study's setting: the spread scaled to [0, 1], fills at the mid, and
            this cost for each unit traded, in place of `costs`. The study's is 0.05.
        agents: The kinds to train, such as `bt.pairs.AGENTS` for all four. They need torch.
        recipe: "tuned", or "paper" for the study's settings on a pair.
        training: Settings of `bt.learn.train`, in place of the recipe's.
        progress: Called with how many agents are trained, as a fraction, and their number.
            True draws a bar on a terminal.
    """
    feed = align(feed)
    names, leg = feed.names, feed.names[0] if leg is None else leg
    for setting, value, known in (("method", method, METHODS), ("leg", leg, names)):
        if value not in known:
            raise SettingError(f"There is no {setting} {value!r}. {suggest(str(value), known)}")
    if scaled_cost is not None and costs is not None:
        raise SettingError("The study's flat cost takes the place of the legs' fees. Give one.")
    terms = checked_terms(names, costs=costs, multiplier=multiplier, seed=seed)
    low, high = checked_terms([leg], bounds=bounds).bounds[0]
    trainer = Trainer(agents, recipe, training or {}, seed)

    data = stretches(feed)
    for name, prices in zip(names, data.prices.T, strict=True):
        if not np.diff(prices)[within(data.edges, 1) - 1].any():
            raise FeedError(f"{name} is constant at {prices[0]:.10g}, so it cannot be a leg.")
    tests = cointegration.rank_tests(data.prices, data.edges, lags)
    notes = list(_doubts(feed, data, tests))
    weights = _weights(method, data, tests, names.index(leg))
    if weights is None:
        notes.append("The VAR's eigenvalues are complex, so the weights are Johansen's vector.")
        method, weights = "johansen", np.array(tests.vector)
    shares = np.abs(weights) * data.prices.std(axis=0)
    if shares[names.index(leg)] < 1e-9 * shares.max():
        raise SettingError(f"{leg} has no part in the spread. Scale it on another leg.")
    weights = weights / weights[names.index(leg)]
    spread = data.prices @ weights
    model = PairModel(
        names=names,
        weights=weights,
        method=method,
        leg=leg,
        johansen=tests,
        half_life=cointegration.half_life(spread, data.edges),
        lowest=float(spread.min()),
        highest=float(spread.max()),
        scaled=scaled_cost is not None,
        costs=terms.costs,
        multiplier=terms.multiplier,
        bounds=(low, high),
        period=Period.of(feed),
    )
    if scaled_cost is not None:  # Charged on one leg, so that the ledger needs no special case.
        flat = Costs(per_unit=scaled_cost).per_unit / model.holdings[names.index(leg)]
        model = replace(model, costs=tuple(Costs(per_unit=flat * (n == leg)) for n in names))

    quoted = model.spread(feed)
    bid, ask = quoted.series[0].sides
    levels = SwitchingLevels.fit(quoted, regimes)
    model = replace(model, crossing=float((ask - bid).mean() / 2), regimes=levels)
    try:
        model = replace(model, market=RegimeOU.fit(quoted, theta=regimes))
    except FeedError as reason:
        notes.append(f"No simulated market was fitted to the spread. {reason}")
    trained, failures = trainer.train(model, feed, progress)
    return replace(model, agents=trained, notes=(*notes, *failures))


def _weights(method: str, data: Stretches, tests: Johansen, leg: int) -> Floats | None:
    if method == "var":
        return cointegration.fastest_reverting(cointegration.reversion(data.prices, data.edges))
    if method == "ols":
        return cointegration.least_squares(data.prices, leg)
    return np.array(tests.vector)


def _doubts(feed: Feed, data: Stretches, tests: Johansen) -> Iterator[str]:
    """Noise from tick to tick, such as the bounce of prints, passes for reversion at few lags."""
    if tests.cointegrated and (lags := cointegration.best_lags(*data[1:])) > tests.lags:
        longer = cointegration.rank_tests(*data[1:], lags)
        if not longer.cointegrated:
            yield (
                f"The prices call for lags={lags}, at which the trace is {longer.trace[0]:.1f} and "
                "shows no cointegration. The reversion may be noise from one tick to the next."
            )
    if any(series.kind == Kind.TRADES for series in feed.series):
        yield "Prints bounce between bid and ask, so a spread of them seems to revert too fast."
