"""The plain functions of bt.metrics."""

import math

import empyrical
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import btcore as bt
from btcore import metrics

RETURNS = np.random.default_rng(0).standard_t(4, 1_000) * 0.01 + 0.0005


@pytest.mark.parametrize(
    "given_as", [list, np.array, pd.Series, pl.Series, pd.DataFrame, pl.DataFrame]
)
def test_figures_agree_with_empyrical(given_as):
    own = given_as([math.nan, *RETURNS])
    assert metrics.sharpe(own, 252) == approx(empyrical.sharpe_ratio(RETURNS))
    assert metrics.sharpe(own, 12, risk_free=1e-4) == approx(
        empyrical.sharpe_ratio(RETURNS, 1e-4, "monthly")
    )
    assert metrics.sortino(own, 252, target=1e-4) == approx(empyrical.sortino_ratio(RETURNS, 1e-4))
    assert metrics.volatility(own, 252) == approx(empyrical.annual_volatility(RETURNS))
    assert metrics.annual_return(own, 252) == approx(empyrical.annual_return(RETURNS))
    assert metrics.calmar(own, 252) == approx(empyrical.calmar_ratio(RETURNS))
    assert metrics.max_drawdown(own) == approx(-empyrical.max_drawdown(RETURNS))
    assert metrics.value_at_risk(own) == approx(-empyrical.value_at_risk(RETURNS))
    assert metrics.cvar(own) == approx(-empyrical.conditional_value_at_risk(RETURNS))


def test_sortino_counts_every_period():
    assert metrics.sortino([0.02, -0.01, 0.03, -0.01]) == approx(1.0607, abs=5e-5)


@pytest.mark.parametrize(
    "returns", [[0.1] * 3, [0.0] * 3, [0.1], [], np.diff(1e6 + 0.01 * np.arange(50))]
)
def test_a_ratio_without_a_denominator_is_undefined(returns):
    assert metrics.sharpe(returns) is metrics.sortino(returns) is None
    assert metrics.calmar(returns, 252) is None


def test_tiny_returns_still_have_a_ratio():
    assert metrics.sharpe(RETURNS * 1e-15) == approx(metrics.sharpe(RETURNS))


@pytest.mark.parametrize(("gains", "loss"), [(38, 0.07), (28, 0.08)])
def test_cvar_counts_the_boundary_observation_in_part(gains, loss):
    assert metrics.cvar([-0.10, -0.04, *[0.01] * gains]) == approx(loss)


@given(st.lists(st.integers(-9, 9), min_size=1, max_size=70), st.integers(50, 99))
def test_tail_losses_agree_with_a_full_sort(values, level):
    # A hundred copies of each make the tail a whole number of observations.
    tail = np.repeat(sorted(values), 100)[: len(values) * (100 - level)]
    assert metrics.cvar(values, level / 100) == approx(-tail.mean(), abs=1e-9)
    assert metrics.value_at_risk(values, level / 100) == approx(
        -np.percentile(values, 100 - level), abs=1e-9
    )


def test_a_first_loss_is_a_drawdown():
    found = metrics.of_curve([180, 190, 170], capital=200)
    assert found["max_relative_drawdown"] == approx(0.15)
    assert (found["max_drawdown"], found["drawdown_periods"], found["periods"]) == (30, 3, 3)
    assert metrics.drawdown([-0.1, 190 / 180 - 1, 170 / 190 - 1]) == (approx(0.15), 3, False, 3)


def test_the_deepest_drawdown_need_not_be_the_longest():
    assert metrics.drawdown([0, 1, -5, 5, 0, -1, 0, 0, 2], compound=False) == (5, 2, True, 4)
    equity = np.array([100, 97.3, 93.1, 100, 100, 101])
    assert metrics.drawdown(equity[1:] / equity[:-1] - 1) == (approx(0.069), 3, True, 3)


def test_growth_neither_overflows_nor_outlives_ruin():
    assert metrics.annual_return([0.5] * 5_000, 1) == approx(0.5)
    assert metrics.annual_return([0.1, -1.2], 252) == -1
    assert metrics.annual_return([0.5], 1e6) is None


def test_differential_sharpe_is_the_slope_of_the_moving_sharpe_ratio():
    eta, returns = 0.05, RETURNS[:50]
    found, streaming = metrics.differential_sharpe(returns, eta), metrics.DifferentialSharpe(eta)
    mean = square = 0.0
    for value, own in zip(returns, found, strict=True):
        streaming.update(value)
        assert streaming.ready == (square > 0) == (not np.isnan(own))
        if square:
            nudges = np.array([-1e-7, 1e-7])
            first, second = mean + nudges * (value - mean), square + nudges * (value**2 - square)
            slope = np.diff(first / np.sqrt(second - first**2))[0] / 2e-7
            assert streaming.value == own == approx(slope, rel=1e-4)
        mean, square = mean + eta * (value - mean), square + eta * (value**2 - square)


def test_trading_figures_of_own_series():
    positions, prices = [[2, 0], [2, -1], [0, -1]], [[10, None], [12, 6], [9, 7]]
    assert metrics.turnover(positions, prices, 100) == approx((20 + 6 + 18) / 100)
    assert metrics.exposure(positions, prices, [100, 50, 70]) == approx((0.2 + 0.6 + 0.1) / 3)
    assert metrics.round_trips([3, -1, 0, 5, -3]) == {
        **{"trades": 5, "win_rate": 0.4, "profit_factor": 2, "mean_trade": 0.8},
        **{"mean_win": 4, "mean_loss": -2, "best_trade": 5, "worst_trade": -3},
    }
    assert metrics.round_trips([1])["profit_factor"] is None


def test_a_curve_takes_its_clock_from_pandas_or_polars():
    days = pd.bdate_range("2020-01-01", periods=len(RETURNS) + 1)
    equity = 100 * np.append(1, 1 + RETURNS).cumprod()
    for found in (
        metrics.of_curve(pd.Series(equity, days)),
        metrics.of_curve(pd.Series(equity, days.tz_localize("Asia/Tokyo"))),
        metrics.of_curve(pl.Series(equity), time=pl.Series(days.date.tolist())),
        metrics.of_curve(list(equity), time=days.to_pydatetime().tolist()),
        metrics.of_curve(equity, time=days.to_numpy().astype("datetime64[s]")),
    ):
        assert (found["grid"], found["periods_per_year"]) == ("1d", 252)
        assert found["sharpe"] == approx(empyrical.sharpe_ratio(RETURNS))
        assert found["calmar"] == approx(empyrical.calmar_ratio(RETURNS))
    unclocked = metrics.of_curve(pnl=RETURNS.cumsum())
    assert unclocked["sharpe"] == approx(metrics.sharpe(RETURNS))
    assert unclocked["calmar"] is unclocked["max_relative_drawdown"] is None


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: metrics.sharpe([0.1, math.inf]), "row 1"),
        (lambda: metrics.sharpe(np.ones((3, 2))), "one column"),
        (lambda: metrics.sharpe(["a"]), "not a series"),
        (lambda: metrics.sharpe([], "daily"), "252"),
        (lambda: metrics.cvar(RETURNS, 0.05), "0.95"),
        (lambda: metrics.differential_sharpe(RETURNS, 20), "eta"),
        (lambda: metrics.of_curve([0, 1, 2]), "pnl="),
        (lambda: metrics.of_curve([1, -1, 2]), "reached 0"),
        (lambda: metrics.of_curve([1, 2], time=[1, 2]), "date or datetime"),
        (lambda: metrics.of_curve([1, 2], time=pd.date_range("2020", periods=2)[::-1]), "sort"),
        (lambda: metrics.of_curve([1, 2], every="1d"), "no clock"),
        (lambda: metrics.turnover([1, 2], [1, None]), "row 1"),
        (lambda: metrics.of(RETURNS), "of_curve"),
    ],
)
def test_unusable_input_is_refused(call, message):
    with pytest.raises(bt.BtcoreError, match=message):
        call()


def test_amounts_are_not_compounded_as_if_they_were_returns():
    amounts = [5, -3, -4, 6]
    for figure in (bt.metrics.max_drawdown, lambda each: bt.metrics.annual_return(each, 252)):
        with pytest.raises(bt.BtcoreError, match="compound=False"):
            figure(amounts)
    assert bt.metrics.max_drawdown(amounts, compound=False) == 7
    assert bt.metrics.annual_return([0.1, -1.1], 252) == -1


@pytest.mark.parametrize("zeros", [0, 0.99])
def test_the_tail_of_a_long_series_is_exact(zeros):
    random = np.random.default_rng(0)
    returns = random.standard_t(3, 400_000) * (random.random(400_000) >= zeros)
    assert bt.metrics.value_at_risk(returns) == pytest.approx(-np.quantile(returns, 0.05))
    assert bt.metrics.cvar(returns) == pytest.approx(-np.sort(returns)[:20_000].mean())
