"""Backtests on each kind of feed and under each kind of terms, and indicators."""

import numba
import numpy as np

import btcore as bt
from cases import command, operation, python, saved

FAST, SLOW, SIZE, COST = 7, 45, 25.0, 0.002
TERMS = {"costs": bt.Costs(per_unit=COST, bps=0.5), "bounds": (-50, 50), "threads": 1}
BY_HAND = "the rule as a Numba loop on the mids"


class Crossover(bt.Strategy):
    def setup(self, info):
        self.fast = [bt.indicators.EMA(FAST) for _ in info.names]
        self.slow = [bt.indicators.EMA(SLOW) for _ in info.names]

    def on_tick(self, ctx):
        for asset in range(ctx.assets):
            fast, slow = self.fast[asset], self.slow[asset]
            fast.update(ctx.mid(asset))
            slow.update(ctx.mid(asset))
            self.trade(ctx, SIZE if fast.value > slow.value else -SIZE, asset)

    def trade(self, ctx, target, asset):
        ctx.target(target, asset)


class WithLimits(Crossover):
    def trade(self, ctx, target, asset):
        if ctx.position(asset) + ctx.working(asset) != target:
            ctx.cancel_all(asset)
            ctx.limit(target - ctx.position(asset), ctx.mid(asset), asset)


def crossover_by_hand(prices, pnl):
    fast = slow = prices[0]
    position = cash = 0.0
    for tick, price in enumerate(prices):
        fast += 2 / (FAST + 1) * (price - fast)
        slow += 2 / (SLOW + 1) * (price - slow)
        target = SIZE if fast > slow else -SIZE
        cash -= (target - position) * price + (COST + 5e-5 * price) * abs(target - position)
        position = target
        pnl[tick] = cash + position * price


compiled_by_hand = numba.njit(crossover_by_hand)


def random_walk(ticks):
    return 500 * np.exp(np.random.default_rng(ticks).normal(scale=4e-5, size=ticks).cumsum())


def frame(kind, ticks):
    """A row every quarter of a second, or a bar a minute."""
    import polars as pl

    mid, step = random_walk(ticks), 60_000 if kind == "bars" else 250
    time = pl.Series(1_704_200_000_000 + step * np.arange(ticks)).cast(pl.Datetime("ms", "UTC"))
    columns = {
        "quotes": {"bid": mid - 0.01, "ask": mid + 0.01, "bid_size": 90.0, "ask_size": 70.0},
        "trades": {"price": mid, "size": 100.0},
        "bars": {"open": mid, "high": mid + 0.05, "low": mid - 0.05, "close": mid, "volume": 1e3},
    }
    return pl.DataFrame({"time": time}).with_columns(**columns[kind])


def feed_of(kind, ticks):
    if kind == "prices":
        return bt.feeds.from_prices(random_walk(ticks))
    if kind == "episodes":
        return bt.feeds.from_prices(random_walk(ticks).reshape(-1, 50))
    if kind == "assets":
        import polars as pl

        return bt.feeds.from_frame(pl.DataFrame(random_walk(ticks).reshape(500, -1).T))
    return bt.feeds.from_frame(frame(kind, ticks))


def add_backtest(name, kind, strategy=Crossover, **settings):
    @operation(name=f"backtest_{name}", size=1_000_000, unit="prices", against=BY_HAND)
    def prepare(size):
        feed, mids, pnl = feed_of(kind, size), random_walk(size), np.empty(size)
        return (
            lambda: bt.backtest(strategy(), feed, **TERMS, **settings),
            lambda: compiled_by_hand(mids, pnl),
        )


for kind in ("prices", "quotes", "trades", "bars"):
    add_backtest(kind, kind)
add_backtest("episodes_of_50", "episodes")
add_backtest("500_assets", "assets")
add_backtest("keep_1m", "quotes", keep="1m")
add_backtest("cash", "quotes", cash=1e7, borrow=0.02)
add_backtest("latency", "quotes", latency="5ms", slippage=bt.Slippage(fixed=0.01))
add_backtest("limit_orders", "quotes", WithLimits, tick_size=0.01)


@operation(size=50_000, unit="ticks", against="the rule as a bare Python loop")
def backtest_not_compiled(size):
    feed, mids, pnl = feed_of("quotes", size), random_walk(size).tolist(), [0.0] * size
    return (
        lambda: bt.backtest(Crossover(), feed, compiled=False, **TERMS),
        lambda: crossover_by_hand(mids, pnl),
    )


@operation(size=500_000, unit="ticks", against="four backtests")
def compare_four(size):
    feed, strategies = feed_of("quotes", size), dict.fromkeys("abcd", Crossover())
    return (
        lambda: bt.compare(strategies, feed, **TERMS).table,
        lambda: [bt.backtest(each, feed, **TERMS) for each in strategies.values()],
    )


class Technical(bt.Strategy):
    def setup(self, info):
        made = bt.indicators
        self.rolling, self.highest = made.Rolling(30), made.RollingMax(30)
        self.macd, self.rsi = made.MACD(), made.RSI()
        self.atr, self.adx, self.cci, self.obv = made.ATR(), made.ADX(), made.CCI(), made.OBV()

    def on_tick(self, ctx):
        high, low, close = ctx.column("high"), ctx.column("low"), ctx.mid()
        self.rolling.update(close)
        self.highest.update(close)
        self.macd.update(close)
        self.rsi.update(close)
        self.atr.update(high, low, close)
        self.adx.update(high, low, close)
        self.cci.update(high, low, close)
        self.obv.update(close, ctx.column("volume"))


@operation(size=500_000, unit="bars", against="TA-Lib on whole arrays")
def eight_indicators(size):
    import talib

    bars = frame("bars", size)
    feed = bt.feeds.from_frame(bars)
    high, low, close, volume = (bars[name].to_numpy() for name in bars.columns[2:])

    def with_talib():
        for function in (talib.STDDEV, talib.MAX, talib.MACD, talib.RSI):
            function(close)
        for function in (talib.ATR, talib.ADX, talib.CCI):
            function(high, low, close)
        talib.OBV(close, volume)

    return lambda: bt.backtest(Technical(), feed), with_talib


def add_run(name, *flags):
    against = "a new Python that reads the file and loads Numba"

    @operation(name=name, size=500_000, unit="rows", against=against)
    def prepare(size):
        path = saved(f"run_{size}.csv", lambda path: frame("quotes", size).write_csv(path))
        least = f"import numba, polars; polars.read_csv({str(path)!r}); numba.njit(lambda: 0)()"
        return command("run", "zscore", "--feed", path, *flags), python("-c", least)


add_run("cli_run", "--no-report")
add_run("cli_run_with_report")
