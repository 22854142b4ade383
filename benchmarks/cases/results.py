"""What is read from a result: its tables, metrics and reports. Times include the replay."""

from operator import attrgetter

import numpy as np

import btcore as bt
from cases import new_path, operation
from cases.replay import TERMS, feed_of, random_walk


class Busy(bt.Strategy):
    """Trades on about two ticks in five, which is hard on the tables."""

    def setup(self, info):
        self.stats = bt.indicators.Rolling(60)

    def on_tick(self, ctx):
        self.stats.update(ctx.mid())
        ctx.target(round(-1.5 * self.stats.zscore))


class Recording(Busy):
    def on_tick(self, ctx):
        super().on_tick(ctx)
        ctx.record("mean", self.stats.mean)
        ctx.record("std", self.stats.std)
        ctx.record("zscore", self.stats.zscore)


def add_reading(name, read, kind="quotes", strategy=Busy):
    @operation(name=f"result_{name}", size=1_000_000, unit="ticks", against="the replay alone")
    def prepare(size):
        feed = feed_of(kind, size)
        return (
            lambda: read(bt.backtest(strategy(), feed, **TERMS)),
            lambda: bt.backtest(strategy(), feed, **TERMS),
        )


for table in ("ticks", "positions", "fills", "orders", "trades"):
    add_reading(table, attrgetter(table))
add_reading("recorded", attrgetter("ticks"), strategy=Recording)
add_reading("episodes", attrgetter("episodes"), "episodes")
add_reading("summary", str)
add_reading("metrics", lambda result: dict(result.metrics))
add_reading("metrics_no_clock", lambda result: dict(result.metrics), "prices")


def add_report(name, kind, write, charts):
    @operation(name=name, size=1_000_000, unit="ticks", against="the same for 1,000 ticks")
    def prepare(size):
        feed, short = feed_of(kind, size), feed_of(kind, 1_000)
        return (
            lambda: write(bt.backtest(Busy(), feed, **TERMS), new_path(charts)),
            lambda: write(bt.backtest(Busy(), short, **TERMS), new_path(charts)),
        )


add_report("report_page", "quotes", bt.Result.report, "report.html")
add_report("report_page_of_episodes", "episodes", bt.Result.report, "report.html")
add_report("report_figures", "quotes", bt.Result.save_figures, "figures")


@operation(size=1_000_000, unit="periods", against="empyrical's six nearest functions")
def metrics_of_curve(size):
    import empyrical

    equity = random_walk(size)

    def with_empyrical():
        returns = np.diff(equity) / equity[:-1]
        for name in ("sharpe_ratio", "sortino_ratio", "max_drawdown", "calmar_ratio"):
            getattr(empyrical, name)(returns)
        empyrical.value_at_risk(returns), empyrical.conditional_value_at_risk(returns)

    return lambda: dict(bt.metrics.of_curve(equity, periods_per_year=252)), with_empyrical
