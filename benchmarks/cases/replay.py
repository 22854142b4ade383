"""Backtests, their tables, metrics and reports."""

import numpy as np

import btcore as bt
from cases import operation

TERMS = {"costs": bt.Costs(per_unit=0.002, bps=0.5), "bounds": (-50, 50)}


class Crossover(bt.Strategy):
    fast: int = 7
    slow: int = 45

    def setup(self, info):
        self.quick, self.steady = bt.indicators.EMA(self.fast), bt.indicators.EMA(self.slow)

    def on_tick(self, ctx):
        self.quick.update(ctx.mid())
        self.steady.update(ctx.mid())
        ctx.target(25 if self.quick.value > self.steady.value else -25)


def random_walk(ticks):
    return 500 + np.random.default_rng(ticks).normal(scale=0.02, size=ticks).cumsum()


@operation(size=1_000_000, unit="ticks", against="the replay")
def result_ticks(size):
    feed = bt.feeds.from_prices(random_walk(size))
    return (
        lambda: bt.backtest(Crossover(), feed, **TERMS).ticks,
        lambda: bt.backtest(Crossover(), feed, **TERMS),
    )
