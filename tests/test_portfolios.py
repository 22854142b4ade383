"""The portfolio benchmarks, turbulence and its guard."""

import math
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy.optimize import brentq
from scripted import orders, play, prices, timed

import btcore as bt
from btcore.indicators import Turbulence
from btcore.strategies import OLMAR, UCRP, BuyAndHold, TurbulenceGuard

NAN = math.nan


def table(rows):
    return bt.feeds.from_frame(pl.DataFrame(np.array(rows, float), orient="row"))


def walks(ticks, assets, seed=0):
    return 100 * np.exp(np.random.default_rng(seed).normal(0, 0.01, (ticks, assets)).cumsum(0))


def held(result):
    return result.positions["position"].to_numpy().reshape(-1, len(result.names))


@pytest.mark.parametrize(
    ("file", "wealths"), [("djia", (0.7644, 0.8127, 2.537)), ("msci", (0.9064, 0.9268, 14.94))]
)
def test_published_wealths(data, file, wealths):
    feed = bt.feeds.read(data / "portfolios" / f"{file}_prices.csv")
    for strategy, wealth in zip((BuyAndHold(), UCRP(), OLMAR()), wealths, strict=True):
        found = 1 + bt.backtest(strategy, feed, cash=1).metrics["total_pnl"]
        assert float(f"{found:.4g}") == wealth


def olmar_wealth(paths, window, epsilon):
    weights, wealth = np.full(paths.shape[1], 1 / paths.shape[1]), 1.0
    for tick, (now, later) in enumerate(pairwise(paths)):
        if tick >= 2:
            recent = paths[tick + 1 - window : tick + 1]
            forecast = recent.mean(axis=0) / now if tick > window else now / paths[tick - 1]
            centred = forecast - forecast.mean()
            moved = weights + max(0, epsilon - weights @ forecast) / (centred @ centred) * centred
            level = brentq(lambda at, x=moved: np.maximum(x - at, 0).sum() - 1, -1e9, 1e9)
            weights = np.maximum(moved - level, 0)
        wealth *= weights @ (later / now)
    return wealth


@pytest.mark.parametrize("compiled", [True, False])
def test_wealths_agree_with_their_formulas(compiled):
    paths = walks(60, 6)
    for strategy, wealth in [
        (BuyAndHold(), (paths[-1] / paths[0]).mean()),
        (UCRP(), (paths[1:] / paths[:-1]).mean(axis=1).prod()),
        (UCRP(every=30), (paths[30] / paths[0]).mean() * (paths[-1] / paths[30]).mean()),
        (OLMAR(), olmar_wealth(paths, 5, 10)),
        (OLMAR(window=3, epsilon=1.002), olmar_wealth(paths, 3, 1.002)),
    ]:
        result = bt.backtest(strategy, table(paths), cash=1, compiled=compiled)
        assert 1 + result.metrics["total_pnl"] == approx(wealth, rel=1e-9), strategy


def test_buy_and_hold_waits_for_warm_up_and_for_a_late_listing():
    feed = table([[5, NAN], [10, NAN], [20, NAN], [20, 25], [30, 50]])
    result = bt.backtest(BuyAndHold(), feed, cash=100, warmup=1)
    assert held(result) == approx(np.array([[0, 0], [5, 0], [5, 0], [5, 2], [5, 2]]))


@pytest.mark.parametrize("fields", [["price"], ["open", "close"]])
def test_buy_and_hold_buys_again_after_a_close(fields):
    seconds = [*range(0, 300, 60), *range(86_400, 86_700, 60)]
    feed = timed(seconds, **dict.fromkeys(fields, [10] * 10))
    positions = held(bt.backtest(BuyAndHold(), feed, cash=100, close="day"))
    assert positions[[3, 8], 0].tolist() == [10, 10]
    assert 0 in positions[4:6]


def test_buy_and_hold_does_not_flood_the_log_with_orders_that_cannot_fill():
    result = bt.backtest(BuyAndHold(), prices(*[10] * 1_000), cash=1, bounds=(-1, 0))
    assert 1 < len(result.orders) < 15


def test_buy_and_hold_pays_its_fees_out_of_the_cash():
    result = bt.backtest(BuyAndHold(), table([[10, 20]] * 3), cash=1_000, costs=bt.Costs(bps=10))
    assert held(result)[-1] == approx([49.95, 24.975], rel=1e-5)
    assert result.metrics["fills"] == 2


@pytest.mark.parametrize("strategy", [UCRP(), OLMAR()])
def test_an_asset_without_a_positive_price_gets_no_weight(strategy):
    result = bt.backtest(strategy, table([[0.1, 0.7, NAN, -1]] * 9), cash=14)
    assert held(result) == approx(np.tile([70, 10, 0, 0], (9, 1)))
    assert any("0 or less" in note for note in result.notes)


def distance(returns, window):
    past, surprise = returns[-window - 1 : -1], returns[-1] - returns[-window - 1 : -1].mean(axis=0)
    return surprise @ np.linalg.inv(np.atleast_2d(np.cov(past.T))) @ surprise


@pytest.mark.parametrize("assets", [1, 5])
def test_turbulence_is_the_squared_mahalanobis_distance(assets):
    paths, turbulence = walks(100, assets), Turbulence(assets, 20)
    paths[40:] *= 3
    returns = paths[1:] / paths[:-1] - 1
    for tick, row in enumerate(paths):
        turbulence.update(row)
        assert turbulence.ready == (tick > 20)
        if turbulence.ready:
            assert turbulence.value == approx(distance(returns[:tick], 20))


def test_turbulence_leaves_out_constant_repeated_and_new_assets():
    paths, turbulence = walks(50, 3) - 100, Turbulence(5, 20, relative=False)
    for tick, (first, second, late) in enumerate(paths):
        turbulence.update(np.array([7, first, second, first - second, late if tick > 30 else NAN]))
    assert turbulence.value == approx(distance(np.diff(paths[:, :2], axis=0), 20))


def crash():
    paths = walks(40, 2)
    paths[30:, 0] *= 0.8
    return paths


@pytest.mark.parametrize(
    ("inner", "compiled"),
    [(BuyAndHold(), False), (UCRP(every=7), True), (bt.strategies.ZScore(window=5), False)],
)
def test_the_guard_is_flat_for_its_pause_and_else_changes_nothing(inner, compiled):
    guard = TurbulenceGuard(strategy=inner, window=20, pause=2)
    terms = {"cash": 1e4, "compiled": compiled}
    plain, guarded = (bt.backtest(each, table(crash()), **terms) for each in (inner, guard))
    assert np.flatnonzero(~held(guarded).any(axis=1))[-3:].tolist() == [30, 31, 32]
    assert held(guarded)[:30] == approx(held(plain)[:30])
    assert any("turbulent" in note and "(times: 3)" in note for note in guarded.notes)


class Stubborn(bt.Strategy):
    def setup(self, info):
        self.filled = 0.0

    def on_tick(self, ctx):
        if ctx.tick == 0:
            ctx.order(2)
            ctx.limit(5, 70.0)
            ctx.stop(-5, 65.0)
        if 30 <= ctx.tick <= 34:
            ctx.cancel_all()
            ctx.limit(1, 200.0)
            ctx.stop(-1, 200.0)
            ctx.target_weight(0.5)
        ctx.record("filled", self.filled)

    def on_fill(self, ctx, fill):
        self.filled += abs(fill.quantity)
        if fill.position == 0:
            ctx.order(1)


@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.parametrize("latency", [0, 2])
def test_the_guard_cancels_orders_and_passes_on_fills(latency, compiled):
    path = np.append(crash()[:36, 0], 50)
    guard = TurbulenceGuard(strategy=Stubborn(), window=20, pause=4)
    result = bt.backtest(guard, prices(*path), cash=1e4, latency=latency, compiled=compiled)
    assert result.fills.select("tick", "quantity").rows() == [(latency, 2), (30 + latency, -2)]
    assert result.ticks["filled"][-1] == 4


@pytest.mark.parametrize(
    ("strategy", "cash", "message"),
    [
        (UCRP(), None, "cash"),
        (UCRP(every=0), 1, "every"),
        (OLMAR(window=1), 1, "window"),
        (TurbulenceGuard(strategy=UCRP(), window=3), 1, "window from 4"),
        (TurbulenceGuard(strategy=UCRP(), threshold=NAN), 1, "threshold"),
    ],
)
def test_unusable_settings_are_refused(strategy, cash, message):
    with pytest.raises(bt.BtcoreError, match=message):
        bt.backtest(strategy, table(walks(3, 2)), cash=cash)


@pytest.mark.parametrize(
    ("settings", "quantity", "sizing"),
    [
        ({}, 2, "mean absolute position"),
        ({"cash": 110}, 10, "all the cash"),
        ({"cash": 110, "bounds": (-4, 4)}, 4, "as far as the bounds allow"),
        ({"keep": "totals", "bounds": (-4, 4)}, 4, "upper bound"),
    ],
)
def test_the_benchmark_is_sized_like_the_run_and_pays_its_costs(settings, quantity, sizing):
    feed = timed([0, 1, 2], price=[10, 12, 15])
    run = bt.backtest(orders(1, -4), feed, costs=bt.Costs(per_unit=1), **settings)
    benchmark = bt.strategies.benchmark(run)
    assert benchmark.result.metrics["total_pnl"] == approx(quantity * 4, rel=0.011)
    assert sizing in benchmark.sizing


def test_the_benchmark_of_a_long_run_is_compiled_and_holds_the_same():
    for ticks in (50, 100_000):
        feed = bt.feeds.from_prices(np.linspace(10, 15, ticks))
        found = bt.strategies.benchmark(bt.backtest(BuyAndHold(), feed, cash=100)).result
        assert (found.compiled, found.metrics["total_pnl"]) == (ticks > 50, approx(50))


@pytest.mark.parametrize("target", [0, 5])
def test_the_guard_allows_for_orders_that_are_on_their_way(target):
    inner = play((0, "target", 2), (29, "target", target))
    guard = TurbulenceGuard(strategy=inner, window=20, pause=9)
    result = bt.backtest(guard, prices(*crash()[:, 0]), latency=3, compiled=False)
    assert result.history.position(0)[31:].tolist() == [2, target, *[0] * 7]


def test_a_spread_says_when_an_order_is_too_small_for_its_legs_lots():
    spread = bt.strategies.Spread(strategy=orders(0.4, 1.2), weights=[1, -2])
    result = bt.backtest(spread, table(walks(3, 2)), lot=1, compiled=False)
    assert held(result).tolist() == [[0, 0], [1, -2], [1, -2]]
    assert "too small for whole lots. (times: 1)" in " ".join(result.notes)


@pytest.mark.parametrize(
    ("call", "amounts", "positions", "dropped"),
    [
        ("order", (3, -0.4, -1.5), [3, 3, 2], True),
        ("target", (3.5, 3.5, 3.2), [3, 3, 3], False),
        ("target", (0.4, 0, 0), [0, 0, 0], True),
    ],
)
def test_a_spread_rounds_to_lots_as_one_asset_does(call, amounts, positions, dropped):
    strategy = play(*((tick, call, amount) for tick, amount in enumerate(amounts)))
    alone = bt.backtest(strategy, table(walks(3, 1)), lot=1, compiled=False)
    spread = bt.strategies.Spread(strategy=strategy, weights=[1, -2])
    result = bt.backtest(spread, table(walks(3, 2)), lot=1, compiled=False)
    assert held(result)[:, 0].tolist() == held(alone)[:, 0].tolist() == positions
    assert ("too small for whole lots" in " ".join(result.notes)) == dropped
