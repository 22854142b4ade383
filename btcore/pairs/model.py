"""A fitted pair, and its use on new data."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from btcore.arrays import Floats
from btcore.engine.costs import Costs
from btcore.engine.series import Kind, Series
from btcore.engine.terms import Bounds
from btcore.errors import SettingError
from btcore.feeds import rows
from btcore.feeds.feed import Feed
from btcore.feeds.market import RegimeOU
from btcore.feeds.regimes import SwitchingLevels
from btcore.feeds.stretches import stretches
from btcore.pairs import wording
from btcore.pairs.alignment import align, matched
from btcore.pairs.cointegration import Johansen
from btcore.pairs.periods import Period
from btcore.replay import backtest
from btcore.reports.prefaced import as_text
from btcore.results.result import Result
from btcore.settings import checked_terms
from btcore.strategies import Agent
from btcore.strategies.bayes import BayesOptimal
from btcore.strategies.legs import crossing
from btcore.strategies.spread import Spread
from btcore.strategy import Strategy

if TYPE_CHECKING:
    from btcore.pairs.outcome import PairOutcome


class Flat(Strategy):
    """Never trades."""

    def on_tick(self, ctx: Any) -> None:
        pass


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class PairModel:
    """All that was learned from a training period. Nothing here changes when it is applied.

    Attributes:
        weights: The spread is the sum of weight x mid, in the order of `names`.
        method: Where the weights came from: "var", "johansen" or "ols".
        leg: The asset whose weight is 1.
        half_life: Of the spread, in ticks.
        lowest, highest: The spread's range in training.
        scaled: The study's setting. Strategies see that range as 0 to 1, and orders fill at mids.
        costs, multiplier: Those of each leg.
        bounds: The lowest and highest position in the spread.
        crossing: The mean cost of crossing the legs' quotes, in the price that strategies see.
        regimes: Hamilton's levels of that price.
        market: That price as a simulated market, or None if it does not revert.
    """

    names: tuple[str, ...]
    weights: Floats
    method: str
    leg: str
    johansen: Johansen
    half_life: float
    lowest: float
    highest: float
    scaled: bool
    costs: tuple[Costs, ...]
    multiplier: tuple[float, ...]
    bounds: tuple[float, float]
    period: Period
    crossing: float = 0.0
    regimes: SwitchingLevels = SwitchingLevels((0.0,), (1.0,), ((1.0,),))  # noqa: RUF009
    market: RegimeOU | None = None
    agents: Mapping[str, Agent] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    @property
    def cointegrated(self) -> bool:
        """By Johansen's trace test at 5%."""
        return self.johansen.cointegrated

    @property
    def units(self) -> tuple[float, float]:
        """Strategies see the spread less the first of these, over the second."""
        return (self.lowest, self.highest - self.lowest) if self.scaled else (0.0, 1.0)

    @property
    def size(self) -> float:
        """What a unit of the spread earns as the price that strategies see rises by 1."""
        return 1.0 if self.scaled else self.multiplier[self.names.index(self.leg)]

    @property
    def holdings(self) -> Floats:
        """The quantity of each leg in one unit of the spread."""
        return np.asarray(self.weights * self.size / self.units[1] / self.multiplier)

    def legs(self, feed: Feed) -> Feed:
        """A feed as this model trades it: aligned, in its order, and at mids if it is scaled."""
        feed = matched(align(feed), self.names)
        at_mids = all(series.kind == Kind.PRICES for series in feed.series)
        return feed.mids() if self.scaled and not at_mids else feed

    def spread(self, feed: Feed) -> Feed:
        """The spread as one asset, quoted as strategies see it, wherever all legs have a price."""
        feed = self.legs(feed)
        ticks, prices, _ = stretches(feed)
        offset, scale = self.units
        mid, half = (prices @ self.weights - offset) / scale, np.zeros(len(ticks))
        for asset, (series, costs) in enumerate(zip(feed.series, self.costs, strict=True)):
            latest = rows.latest_rows(feed, rows.row_ticks(series), ticks)
            bid, ask = (side[latest] for side in series.sides)
            cost = crossing(bid, ask, prices[:, asset], costs.bps)
            half += abs(self.weights[asset]) / scale * cost
        series = Series("spread", Kind.PRICES, {"price": mid})
        if (half := half.clip(min=0)).any():
            series = Series("spread", Kind.QUOTES, {"bid": mid - half, "ask": mid + half})
        source = {"spread": {"weights": self._by_name, "offset": offset, "scale": scale}}
        return replace(rows.take_ticks(feed, ticks), series=(series,), source=source)

    def strategy(self, strategy: Strategy) -> Spread:
        """A strategy for one asset, made to trade this spread through its legs."""
        offset, scale = self.units
        return Spread(
            strategy=strategy,
            weights=self._by_name,
            bounds=self.bounds,
            offset=offset,
            scale=scale,
            multiplier=self.size,
            allowance=self.crossing * self.size if isinstance(strategy, BayesOptimal) else 0.0,
        )

    def backtest(self, strategy: Strategy, feed: Feed, **settings: Any) -> Result:
        """`bt.backtest` of a strategy for one asset on the spread, under the model's own terms."""
        model, settings = self._under(settings)
        return backtest(model.strategy(strategy), model.legs(feed), **settings)

    def test(
        self,
        feed: Feed,
        strategies: Mapping[str, Strategy] | None = None,
        *,
        training: Feed | None = None,
        **settings: Any,
    ) -> "PairOutcome":
        """Replay the agents, the Z-score, any further `strategies`, and staying flat.

        `settings` are those of `bt.compare`. Costs default to the model's, as do `bounds`, which
        are the spread's. Given the `training` feed, the report draws that period too.
        """
        from btcore.pairs.outcome import PairOutcome

        if not isinstance(strategies or {}, Mapping):
            raise SettingError("Give the strategies by name, as in {'bands': Bands()}.")
        model, settings = self._under(settings)
        return PairOutcome(model, model.legs(feed), training, strategies or {}, settings)

    def _under(self, settings: Mapping[str, Any]) -> tuple["PairModel", dict[str, Any]]:
        """The model with a run's own bounds, which mean what they do in `fit`, and its settings."""
        given = {name: value for name, value in settings.items() if value is not None}
        if "multiplier" in given:
            raise SettingError("The multipliers size the model's legs. Give them to bt.pairs.fit.")
        bounds = checked_terms(["spread"], bounds=given.pop("bounds", self.bounds)).bounds[0]
        model = replace(self, bounds=(bounds.low, bounds.high))
        return model, model.terms | given

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> Path:
        """Write the one file that `bt.pairs.load` reads, agents included."""
        from btcore.pairs.model_file import FORMAT, to_bytes

        FORMAT.write(Path(path), to_bytes(self), overwrite=overwrite)
        return Path(path)

    def __repr__(self) -> str:
        return as_text([wording.cointegration(self)], wording.tables(self), self.notes)

    @property
    def _by_name(self) -> dict[str, float]:
        return dict(zip(self.names, self.weights.tolist(), strict=True))

    @property
    def terms(self) -> dict[str, Any]:
        """The legs' costs, bounds and multipliers, as settings of `bt.backtest`."""
        ends = ([end * held if held else 0.0 for end in self.bounds] for held in self.holdings)
        bounds = tuple(Bounds(float(min(each)), float(max(each))) for each in ends)
        return {"costs": self.costs, "bounds": bounds, "multiplier": self.multiplier}
