"""The workload as a btcore user would write it."""

import os

from workloads import BOUND, COST, GAIN, WINDOW

import btcore as bt


class RoundedZScore(bt.Strategy):
    window: int = WINDOW
    gain: float = GAIN

    def setup(self, info):
        self.stats = bt.indicators.Rolling(self.window)

    def on_tick(self, ctx):
        self.stats.update(ctx.mid())
        if self.stats.ready:
            ctx.target(round(-self.gain * self.stats.zscore))


def run(prices):
    result = bt.backtest(
        RoundedZScore(),
        bt.feeds.from_prices(prices),
        costs=bt.Costs(per_unit=COST),
        bounds=(-BOUND, BOUND),
        threads=int(os.environ.get("THREADS", 1)),
        compiled=os.environ.get("COMPILED") != "0",
    )
    return result.metrics["total_pnl"], result.metrics["fills"], result


def report(result, path):
    result.report(path)
