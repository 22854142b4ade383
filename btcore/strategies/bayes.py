"""The best strategy that sees only prices, on a market whose model is known."""

import math
import os

import numpy as np

from btcore.engine.context import Context
from btcore.errors import StrategyError
from btcore.feeds.market import RegimeOU
from btcore.strategies.solver.belief import filter_table, observe, verdict
from btcore.strategies.solver.filtered import filtered_band
from btcore.strategies.solver.informed import why_not_optimal
from btcore.strategies.solver.problem import Problem
from btcore.strategy import Info, Strategy


class BayesOptimal(Strategy):
    """Filter the hidden regime exactly, and trade the no-trade band that earns most on average.

    The band is solved in `setup` for the run's own costs and bounds, which must be finite. Each
    tick of the feed is taken to be one step of the market.

    Args:
        market: A market, the name of a preset, or the path of a TOML file.
    """

    market: RegimeOU

    def __init__(self, market: RegimeOU | str | os.PathLike[str] | None = None) -> None:
        if not isinstance(market, RegimeOU | str | os.PathLike):
            raise StrategyError(
                f"BayesOptimal needs a market, and was given {market!r:.60}. Pass a RegimeOU, a "
                "preset's name such as 'theta', or a .toml file."
            )
        super().__init__(market=RegimeOU.of(market))

    @property
    def label(self) -> str:
        return "Bayes-optimal"

    def setup(self, info: Info) -> None:
        if info.assets != 1:
            raise StrategyError(f"BayesOptimal trades one asset, and this feed has {info.assets}.")
        problem = self._problem(info)
        self.loadings, self.recipe, self.weights = filtered_band(problem)
        self.table, self.transition = filter_table(problem.regimes), problem.regimes.transition
        self.low, self.high = info.bounds[0]
        self.belief = np.full(self.market.regime_count, 1 / self.market.regime_count)
        self.before = math.nan
        self.work = np.zeros_like(self.belief)
        self.summary, self.terms = np.zeros(len(self.loadings)), np.zeros(len(self.recipe))

    def on_tick(self, ctx: Context) -> None:
        price = ctx.mid()
        if math.isnan(price):
            return
        if not math.isnan(self.before):
            observe(self.belief, self.before, price, self.table, self.transition, self.work)
        self.before = price
        side = verdict(
            self.belief,
            price,
            self.table,
            self.loadings,
            self.recipe,
            self.weights,
            self.summary,
            self.terms,
        )
        if side:
            ctx.target(self.high if side > 0 else self.low)

    def remarks(self, info: Info) -> list[str]:
        shortfall = why_not_optimal(self._problem(info))
        return [f"This band is not the optimum: {shortfall}."] if shortfall else []

    def _problem(self, info: Info) -> Problem:
        return Problem.of(self.market, info.costs[0], info.bounds[0], info.multiplier[0])
