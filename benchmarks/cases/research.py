"""Pairs, sweeps, walk-forward tests, luck, audits and checks."""

import itertools

import numpy as np

import btcore as bt
from cases import command, new_path, operation, saved

TABLES = "fills", "positions", "ticks", "orders", "trades", "episodes"
SPACE = {"fast": range(2, 12), "slow": range(20, 120, 20)}
QUIET = {"threads": 1, "progress": False}
TERMS = {"costs": bt.Costs(per_unit=0.002, bps=0.5), "bounds": (-50, 50)}


class Trend(bt.Strategy):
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


def legs(ticks):
    """Quotes a second apart, 20,000 to a day. A - 1.5 B switches between two levels."""
    import polars as pl

    market = bt.feeds.RegimeOU(theta=(-0.1, 0.2), kappa=0.03, sigma=0.02, dt=1, theta_rates=0.001)
    b = random_walk(ticks)
    a = 1.5 * b + market.simulate(episodes=1, steps=ticks - 1, seed=ticks).marks(0)
    day, second = np.divmod(np.arange(ticks), 20_000)
    time = np.datetime64("2025-03-03T14:30", "ms") + 1_000 * (86_400 * day + second)
    bids = {"A": a.round(2), "B": b.round(2)}
    return {
        name: pl.DataFrame({"time": time, "bid": bid, "ask": bid + 0.01})
        for name, bid in bids.items()
    }


def pair(ticks):
    return bt.feeds.join(**{name: bt.feeds.from_frame(each) for name, each in legs(ticks).items()})


def leg_file(name, ticks):
    return saved(
        f"pair-{ticks}/{name}.csv",
        lambda path: legs(ticks)[name].write_csv(path, float_precision=2),
    )


def result_of(ticks, strategy=None):
    feed = bt.feeds.from_prices(random_walk(ticks))
    return lambda: bt.backtest(strategy or Trend(), feed, **TERMS)


def each_alone(feed, space):
    """The loop that a user would write in place of a sweep."""
    points = [dict(zip(space, each, strict=True)) for each in itertools.product(*space.values())]
    return lambda: [
        bt.backtest(Trend(**point), feed, keep="totals", threads=1, **TERMS).metrics["total_pnl"]
        for point in points
    ]


@operation(size=200_000, unit="ticks", against="statsmodels' `coint_johansen`")
def pairs_johansen(size):
    from statsmodels.tsa.vector_ar.vecm import coint_johansen

    prices = np.random.default_rng(size).normal(size=(size, 4)).cumsum(axis=0)
    return lambda: bt.pairs.johansen(prices, 3), lambda: coint_johansen(prices, 0, 3)


@operation(size=100_000, unit="ticks", against="its two likelihood fits alone")
def pairs_fit(size):
    feed = pair(size)
    spread = bt.feeds.from_prices(feed.marks(0) - 1.5 * feed.marks(1))
    return (
        lambda: bt.pairs.fit(feed),
        lambda: (bt.pairs.SwitchingLevels.fit(spread), bt.feeds.RegimeOU.fit(spread)),
    )


@operation(size=300_000, unit="ticks", against="the same orders, placed on each leg by hand")
def pairs_backtest(size):
    class ByHand(bt.Strategy):
        hedge: float

        def setup(self, info):
            self.stats = bt.indicators.Rolling(100)

        def on_tick(self, ctx):
            self.stats.update(ctx.mid(0) + self.hedge * ctx.mid(1))
            if self.stats.ready:
                ctx.target(-self.stats.zscore, 0)
                ctx.target(-self.stats.zscore * self.hedge, 1)

    feed, model = pair(size), bt.pairs.fit(pair(5_000))
    return (
        lambda: model.backtest(bt.strategies.ZScore(), feed),
        lambda: bt.backtest(ByHand(hedge=model.weights[1]), feed),
    )


@operation(size=300_000, unit="ticks", against="`model.backtest` of the Z-score")
def pairs_verdict(size):
    feed, model = pair(size), bt.pairs.fit(pair(5_000))
    return lambda: model.test(feed).verdict, lambda: model.backtest(bt.strategies.ZScore(), feed)


@operation(size=100_000, unit="ticks x 50", against="a loop of backtests")
def sweep_grid(size):
    feed = bt.feeds.from_prices(random_walk(size))
    return lambda: bt.sweep(Trend, feed, SPACE, **QUIET, **TERMS).table, each_alone(feed, SPACE)


@operation(size=100_000, unit="ticks x 50", against="the same sweep by PnL")
def sweep_by_sharpe(size):
    feed = bt.feeds.from_prices(random_walk(size))
    return (
        lambda: bt.sweep(Trend, feed, SPACE, by="sharpe", **QUIET, **TERMS).table,
        lambda: bt.sweep(Trend, feed, SPACE, **QUIET, **TERMS).table,
    )


@operation(size=500, unit="episodes of 200 ticks x 50", against="a loop of backtests")
def sweep_episodes(size):
    feed = bt.feeds.from_prices(random_walk(200 * size).reshape(size, -1))
    return lambda: bt.sweep(Trend, feed, SPACE, **QUIET, **TERMS).table, each_alone(feed, SPACE)


def many_candidates(count, **options):
    feed = bt.feeds.from_prices(random_walk(2_500))
    space = {"fast": range(2, 12), "slow": range(20, 20 + count // 10)}
    return bt.sweep(Trend, feed, space, **QUIET, **TERMS, **options).table


@operation(size=1_000, unit="candidates of 2,500 ticks", against="one backtest of as many ticks")
def sweep_candidates(size):
    feed = bt.feeds.from_prices(random_walk(2_500 * size))
    return (
        lambda: many_candidates(size),
        lambda: bt.backtest(Trend(), feed, keep="totals", **TERMS),
    )


@operation(size=1_000, unit="candidates of 2,500 ticks", against="the sweep without one")
def sweep_checkpoint(size):
    return lambda: many_candidates(size, checkpoint=new_path("db")), lambda: many_candidates(size)


def search(size, sampler):
    import optuna

    feed = bt.feeds.from_prices(random_walk(10_000))
    space = {"fast": bt.sweeps.Between(2, 200), "slow": bt.sweeps.Between(20, 2_000)}
    optuna.logging.set_verbosity(optuna.logging.ERROR)

    def objective(trial):
        values = {name: trial.suggest_int(name, at.low, at.high) for name, at in space.items()}
        return bt.backtest(Trend(**values), feed, keep="totals", **TERMS).metrics["total_pnl"]

    def by_hand():
        chosen = getattr(optuna.samplers, sampler)(seed=0)
        optuna.create_study(sampler=chosen, direction="maximize").optimize(objective, size)

    options = {"sampler": sampler.removesuffix("Sampler").lower(), "trials": size}
    return lambda: bt.sweep(Trend, feed, space, **options, **QUIET, **TERMS), by_hand


@operation(size=50, small=16, unit="trials", against="Optuna's `optimize` over backtests")
def sweep_tpe(size):
    return search(size, "TPESampler")


@operation(size=300, unit="trials", against="Optuna's `optimize` over backtests")
def sweep_random(size):
    return search(size, "RandomSampler")


@operation(size=20, unit="windows of 2,000 ticks x 50", against="one sweep of as many ticks")
def walk_forward(size):
    feed = bt.feeds.from_prices(random_walk(2_000 + 500 * size))
    whole = bt.feeds.from_prices(random_walk(2_000 * size))
    return (
        lambda: bt.walk_forward(Trend, feed, SPACE, train=2_000, test=500, **QUIET, **TERMS),
        lambda: bt.sweep(Trend, whole, SPACE, close="end", **QUIET, **TERMS),
    )


@operation(size=1_000_000, unit="ticks", against="the replay with its Sharpe ratio")
def luck_deflated_sharpe(size):
    run = result_of(size)
    return lambda: bt.luck.deflated_sharpe(run(), 500), lambda: run().metrics["sharpe"]


@operation(size=1_000_000, unit="ticks", against="the replay with its Sharpe ratio")
def luck_bootstrap(size):
    run = result_of(size)
    return lambda: bt.luck.bootstrap(run()), lambda: run().metrics["sharpe"]


@operation(size=1_000_000, unit="ticks", against="both replays with their Sharpe ratios")
def luck_paired(size):
    runs = result_of(size), result_of(size, Trend(fast=20))
    return (
        lambda: bt.luck.paired(*(run() for run in runs)),
        lambda: [run().metrics["sharpe"] for run in runs],
    )


@operation(size=100_000, unit="ticks, each with a fill", against="the replay with its six tables")
def testing_audit(size):
    run = result_of(size, bt.strategies.ZScore())

    def tables():
        result = run()
        return [getattr(result, name) for name in TABLES]

    return lambda: bt.testing.audit(run()), tables


@operation(size=300, small=30, unit="ticks x 20 feeds", against="100 plain-Python backtests")
def testing_check(size):
    feed = bt.feeds.from_prices(random_walk(size))
    return (
        lambda: bt.testing.check(Trend(fast=2, slow=5), ticks=size, assets=1),
        lambda: [bt.backtest(Trend(), feed, compiled=False, **TERMS) for _ in range(100)],
    )


def run_command(ticks):
    return command("run", "zscore", "--feed", leg_file("A", ticks), "--no-report")


@operation(size=100_000, unit="rows a leg", against="`btcore run` on one leg")
def cli_pairs(size):
    files = leg_file("A", size), leg_file("B", size)
    return command("pairs", *files, "--agents", "none", "--no-report"), run_command(size)


@operation(size=100_000, unit="rows x 50", against="`btcore run` of one")
def cli_sweep(size):
    flags = ["--vary", "window=20:200:20", "--vary", "gain=1:5:1", "--no-report"]
    return command("sweep", "zscore", "--feed", leg_file("A", size), *flags), run_command(size)


@operation(size=20, small=2, unit="feeds", against="`btcore run` on 1,000 rows")
def cli_check(size):
    return command("check", "zscore", "--examples", size), run_command(1_000)
