import inspect
from functools import partial

import numpy as np
import polars as pl
import pytest
from scripted import orders, targets, timed

import btcore as bt
from btcore.strategies import Spread, ZScore

both_ways = pytest.mark.parametrize("compiled", [True, False])
DAY = 86_400
interpret = partial(bt.backtest, compiled=False)


def table(**columns):
    return bt.feeds.from_frame(pl.DataFrame({k: np.array(v, float) for k, v in columns.items()}))


def walks(ticks=300):
    return 50 + np.random.default_rng(0).normal(size=(3, ticks)).cumsum(axis=1)


def held(result):
    return np.column_stack([result.history.position(a) for a in range(len(result.names))]).tolist()


def said(result, text):
    return [note for note in result.notes if text in note]


class Witness(bt.Strategy):
    """Buys, and records what it is told."""

    def setup(self, info):
        self.costs, self.bounds = info.costs[0], info.bounds[0]

    def on_tick(self, ctx):
        ctx.record("per_unit", self.costs.per_unit)
        ctx.record("per_order", self.costs.per_order)
        ctx.record("low", self.bounds.low)
        ctx.record("high", self.bounds.high)
        ctx.record("bid", ctx.bid())
        ctx.record("ask", ctx.ask(0))
        ctx.record("held", ctx.position())
        ctx.target(0.7)


@both_ways
def test_through_its_legs_a_spread_earns_what_its_own_series_does(compiled):
    a, b, c = walks()
    zscore = ZScore(window=5, gain=2)
    spread = Spread(strategy=zscore, weights=(1, -2, 0.3), bounds=(-1.5, 2), offset=-7, scale=4)
    legs = bt.backtest(
        spread,
        table(A=a, B=b, C=c),
        costs=[bt.Costs(per_unit=each) for each in (0.04, 1, 0)],
        multiplier=[1, 50, 3],
        compiled=compiled,
    )
    series = bt.feeds.from_prices((a - 2 * b + 0.3 * c + 7) / 4)
    own = bt.backtest(zscore, series, costs=bt.Costs(per_unit=0.02), bounds=(-1.5, 2))
    assert legs.history.pnl == pytest.approx(own.history.pnl)
    assert not said(legs, "leg")


def test_a_shipped_agent_trades_a_spread_unchanged():
    series = bt.feeds.RegimeOU.preset("theta").simulate(episodes=1, steps=299)
    agent, b = bt.strategies.load("band/theta"), walks()[0]
    feed = table(A=2 * b + series.marks(0), B=b)
    spread = Spread(strategy=agent, weights={"B": -2, "A": 1})
    legs = bt.backtest(spread, feed, costs=[bt.Costs(per_unit=0.03), bt.Costs(per_unit=0.01)])
    assert legs.metrics["total_pnl"] == pytest.approx(bt.backtest(agent, series).history.pnl[-1])
    assert legs.metrics["total_pnl"] > 0
    assert not said(legs, "Trained for")
    assert said(bt.backtest(spread, feed), "Trained for costs of 0.05 per unit")


@both_ways
def test_each_leg_crosses_its_own_quotes_and_pays_its_own_fees(compiled):
    feed = bt.feeds.join(
        timed([0, 1], "SPY", bid=[100, 102], ask=[100.02, 102.02]),
        timed([0, 1], "ES", bid=[1000, 1010], ask=[1000.25, 1010.25]),
    )
    result = bt.backtest(
        Spread(strategy=Witness(), weights=(1, -0.1), multiplier=500),
        feed,
        costs=[bt.Costs(per_unit=0.005, per_order=1), bt.Costs(per_unit=2, bps=1, per_order=0.5)],
        multiplier=[1, 50],
        bounds=[(-5_000, 600), (-3, 2)],
        compiled=compiled,
    )
    assert held(result)[-1] == pytest.approx([350, -0.7])
    spy = 350 * (102.01 - 100.02) - 350 * 0.005 - 1
    es = -0.7 * 50 * (1010.125 - 1000) - 0.7 * 2 - 0.7 * 50 * 1000 * 1e-4 - 0.5
    assert result.asset_pnl == pytest.approx([spy, es])
    first, second = result.ticks.to_dicts()
    half = 0.01 + 0.1 * (0.125 + 1000.125e-4)
    expected = {"per_unit": 4.5, "per_order": 1.5, "low": -2, "high": 1.2, "ask": -0.0025 + half}
    assert {key: first[key] for key in expected} == pytest.approx(expected)
    assert first["bid"] == pytest.approx(-0.0025 - half)
    assert (first["held"], second["held"]) == (0, 0.7)


@both_ways
def test_the_bounds_of_one_leg_cut_all_of_them(compiled):
    spread = Spread(strategy=orders(1, 9, -30, 0.1), weights=(1, -2))
    feed = table(A=[1] * 4, B=[1] * 4)
    result = bt.backtest(spread, feed, bounds=[(-3, 10), (-8, 8)], compiled=compiled)
    assert held(result) == [[1, -2], [4, -8], [-3, 6], [-2.9, 5.8]]
    assert said(result, "cut to its bounds. (times: 2)")


def test_small_orders_add_up_to_exactly_flat():
    spread = Spread(strategy=orders(0.1, 0.2, -0.3), weights=(1, -0.37))
    assert held(interpret(spread, table(A=[1] * 3, B=[1] * 3)))[-1] == [0, 0]


def test_orders_of_the_warm_up_are_dropped_for_good():
    spread = Spread(strategy=orders(1, 1, 0, 1), weights=(1, -2))
    result = interpret(spread, table(A=[1] * 4, B=[1] * 4), warmup=2)
    assert held(result) == [[0, 0], [0, 0], [0, 0], [1, -2]]


@both_ways
def test_no_leg_is_traded_while_another_has_no_price(compiled):
    spread = Spread(strategy=Witness(), weights=(1, -1))
    result = bt.backtest(spread, table(A=[1, 1, 1], B=[np.nan, np.nan, 2]), compiled=compiled)
    assert held(result) == [[0, 0], [0, 0], [0.7, -0.7]]
    assert said(result, "no price to trade at. (times: 2)")


@pytest.mark.parametrize(
    "other",
    [
        timed([0, 2 * DAY], "B", price=[2, 2]),
        timed([0, DAY, 2 * DAY], "B", price=[2, np.nan, 2]),
        timed([0, DAY, 2 * DAY], "B", bid=[2, np.nan, 2], ask=[2, 2, 2]),
    ],
    ids=["yesterday's", "missing", "one-sided"],
)
def test_no_leg_is_traded_against_a_stale_price(other):
    feed = bt.feeds.join(timed([0, DAY, 2 * DAY], "A", price=[1, 1, 1]), other)
    result = interpret(Spread(strategy=targets(1, 5, 2), weights=(1, -1)), feed)
    assert held(result) == [[1, -1], [1, -1], [2, -2]]
    assert result.metrics["orders_expired"] == 0


@both_ways
def test_a_leg_that_fills_later_is_ordered_once_and_reported(compiled):
    feed = bt.feeds.join(
        timed([0, 1, 2, 3], "A", bid=[1] * 4, ask=[1] * 4),
        timed([0, 2], "B", price=[5, 6], size=[1, 1]),
    )
    result = bt.backtest(Spread(strategy=Witness(), weights=(1, -1)), feed, compiled=compiled)
    assert held(result) == [[0.7, 0], [0.7, 0], [0.7, -0.7], [0.7, -0.7]]
    assert result.ticks["held"].to_list() == [0, 0, 0.7, 0.7]
    assert result.fills["price"].to_list() == [1, 6]
    assert said(result, "not hedged on that tick. (times: 1)")


class LosesALeg(Spread):
    def on_tick(self, ctx):
        super().on_tick(ctx)
        if ctx.tick == 0:
            ctx.target(-2.0, 1)


def test_legs_out_of_proportion_are_cut_back_and_reported():
    result = interpret(LosesALeg(strategy=orders(3), weights=(1, -2)), table(A=[1, 1], B=[1, 1]))
    assert held(result) == [[3, -2], [1, -2]]
    assert said(result, "cut back to match. (times: 1)")


def test_a_rejected_leg_is_not_left_naked():
    spread = Spread(strategy=orders(6), weights=(1, -2))
    result = interpret(spread, table(A=[100] * 3, B=[50] * 3), cash=1_000)
    assert held(result) == [[6, 0], [0, 0], [0, 0]]
    assert said(result, "cut back to match. (times: 1)")


def test_with_lots_a_spread_trades_in_whole_lots_of_its_coarsest_leg():
    spread = Spread(strategy=orders(499, 1_200, 0, -1_200), weights=(1, -0.0995))
    feed, terms = table(SPY=[1] * 4, ES=[1] * 4), {"multiplier": [1, 50], "lot": 1}
    result = interpret(spread, feed, **terms)
    assert held(result) == [[0, 0], [1_005, -2], [1_005, -2], [0, 0]]
    assert not said(result, "leg")
    with pytest.raises(bt.BtcoreError, match="Whole lots of every leg take 502"):
        interpret(spread, feed, bounds=(-10, 10), **terms)


class Scalper(bt.Strategy):
    """Buys 3, and sells a unit for each fill until it holds 1."""

    def on_tick(self, ctx):
        if ctx.tick == 0:
            ctx.order(1)
            ctx.order(2)

    def on_fill(self, ctx, fill):
        ctx.record("price", fill.price)
        ctx.record("fee", fill.fee)
        if fill.position == ctx.position() > 1:
            ctx.order(-1)


@both_ways
def test_a_strategy_is_told_of_the_spreads_fills(compiled):
    feed = bt.feeds.join(
        timed(range(4), "A", bid=[10] * 4, ask=[11] * 4),
        timed(range(4), "B", bid=[2] * 4, ask=[2.5] * 4),
    )
    spread = Spread(strategy=Scalper(), weights=(1, -2), offset=1)
    result = bt.backtest(spread, feed, costs=bt.Costs(per_unit=0.1), latency=1, compiled=compiled)
    assert held(result) == [[0, 0], [3, -6], [2, -4], [1, -2]]
    assert result.ticks["price"].to_list()[1:] == pytest.approx([6, 4, 4])
    assert result.ticks["fee"].to_list()[2:] == pytest.approx([0.3, 0.3])


def test_a_refitted_hedge_ratio_creates_no_profit():
    class Refitted(bt.Strategy):
        def setup(self, info):
            self.spreads = [Spread(strategy=Witness(), weights=(1, -ratio)) for ratio in (2, 3)]
            for spread in self.spreads:
                spread.setup(info)

        def on_tick(self, ctx):
            self.spreads[ctx.tick // 2].on_tick(ctx)

    result = interpret(Refitted(), table(A=[105] * 4, B=[50] * 4))
    assert held(result)[-1] == pytest.approx([0.7, -2.1])
    assert result.history.pnl == pytest.approx([0] * 4)


class Peeks(bt.Strategy):
    what: int

    def on_tick(self, ctx):
        if self.what == 0:
            ctx.record("seen", ctx.bid_size())
        elif self.what == 1:
            ctx.record("seen", ctx.ask(0, 1))
        elif self.what == 2:
            ctx.record("seen", ctx.column("bid_size"))
        elif self.what == 3:
            ctx.record("seen", ctx.mid(1))
        elif self.what == 4:
            ctx.target(np.nan)
        elif self.what == 5:
            ctx.cancel(ctx.limit(1, 0.5))
        elif self.what == 6:
            ctx.stop(1, 0.5, reduce_only=True)
        else:
            ctx.target_weight(0.5)


@both_ways
@pytest.mark.parametrize(
    ("what", "message"), [*enumerate([*["no depth"] * 3, "one asset", "NaN", *["ctx.target"] * 3])]
)
def test_nothing_of_a_leg_passes_for_the_spreads(what, message, compiled):
    legs = (timed([0], name, bid=[1], ask=[2], bid_size=[5], ask_size=[5]) for name in "AB")
    spread = Spread(strategy=Peeks(what=what), weights=(1, -1))
    with pytest.raises(bt.BtcoreError, match=message):
        bt.backtest(spread, bt.feeds.join(*legs), compiled=compiled)


def test_every_method_about_an_asset_is_the_spreads_own():
    spread = Spread(strategy=ZScore(), weights=(1, -1))
    spread.setup(bt.Info(("A", "B"), (bt.Bounds(-1, 1),) * 2, (bt.Costs(),) * 2, (1.0, 1.0)))
    inherited = {
        name
        for name, member in inspect.getmembers(type(spread.combined))
        if not name.startswith("_") and member is getattr(bt.DerivedContext, name, None)
    }
    clock = {"tick", "time", "has_clock", "warming_up"}
    assert inherited == {*clock, "over", "equity", "random", "record", "warn"}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"weights": (1,)}, "each of the feed's 2 assets"),
        ({"weights": (0, 0)}, "not all zero"),
        ({"weights": (1, np.nan)}, "finite number"),
        ({"weights": {"A": 1, "Bb": 2}}, "no asset 'Bb'"),
        ({"scale": 0}, "above zero"),
        ({"bounds": (1, 2)}, "must include 0"),
        ({"strategy": ZScore}, "Pass an instance"),
    ],
)
def test_bad_settings_are_named(settings, message):
    spread = Spread(**{"strategy": ZScore(), "weights": (1, -1)} | settings)
    with pytest.raises(bt.BtcoreError, match=message):
        bt.backtest(spread, table(A=[1, 2], B=[1, 2]))
