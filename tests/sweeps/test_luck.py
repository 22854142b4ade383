import math

import numpy as np
import pytest
from scipy import signal, stats
from swept import Bands, Hold, quoted_days, walk, walks

import btcore as bt


def earning(changes, size=1.0, **settings):
    """A result whose periods earn these amounts. Each row is an episode."""
    prices = 1000 + np.pad(np.atleast_2d(changes), ((0, 0), (1, 0))).cumsum(axis=1)
    return bt.backtest(Hold(size=size), bt.feeds.from_prices(prices), **settings)


def test_the_deflated_ratio_is_the_published_formula_on_a_long_series():
    returns = np.random.default_rng(0).normal(0.012, 1, 100_000)
    found = bt.luck.deflated_sharpe(returns, 1000)
    best = 0.4228 * stats.norm.ppf(1 - 1e-3) + 0.5772 * stats.norm.ppf(1 - 1e-3 / math.e)
    score = returns.mean() / returns.std() * math.sqrt(len(returns))
    assert found.hurdle == pytest.approx(best / math.sqrt(len(returns)), rel=0.02)
    assert found.probability == pytest.approx(stats.norm.cdf(score - best), abs=0.03)


def test_the_best_of_a_thousand_on_random_walks_is_seldom_significant():
    space = {"window": range(2, 102), "gain": np.linspace(0.3, 3, 10)}
    swept = [bt.sweep(Bands, walks(400, seed=seed), space) for seed in range(4)]
    assert not any(each.luck.significant for each in swept)
    assert {each.luck.trials for each in swept} == {1000}
    assert any(bt.luck.deflated_sharpe(each.best, 1).significant for each in swept)


@pytest.mark.parametrize("periods", [10, 20, 250])
def test_the_level_holds_for_independent_trials_however_few_the_periods(periods):
    rng, called = np.random.default_rng(0), 0
    for _ in range(200):
        returns = rng.normal(size=(1000, periods))
        best = returns[np.argmax(returns.mean(axis=1) / returns.std(axis=1))]
        called += bt.luck.deflated_sharpe(best, 1000).significant
    assert called <= 10


def test_a_real_edge_is_found():
    prices = 100 + signal.lfilter([1], [1, -0.9], np.random.default_rng(0).normal(size=3000))
    space = {"window": range(10, 110, 10), "gain": [1, 2]}
    swept = bt.sweep(Bands, bt.feeds.from_prices(prices), space)
    assert swept.luck.significant and "unlikely" in swept.verdict[1]


def test_one_win_or_smoothed_returns_are_no_evidence():
    assert not bt.luck.deflated_sharpe([1.0, *[0.0] * 99], 1).significant
    rng = np.random.default_rng(0)
    smoothed = signal.lfilter([1], [1, -0.6], rng.normal(size=(400, 2000)))
    assert np.mean([bt.luck.deflated_sharpe(each, 1).significant for each in smoothed]) < 0.09


def test_what_is_undefined_is_none():
    assert bt.luck.deflated_sharpe([0.1] * 50, 1).probability is None
    assert not bt.luck.deflated_sharpe([1, 1.1, 1.2], 1).significant
    assert bt.luck.bootstrap(earning(np.ones(50), size=0))[:2] == ((0, 0, 0, 1), (None,) * 4)
    assert bt.luck.bootstrap(earning([1, 2, 4])).pnl == (7, None, None, None)


def test_intervals_cover_the_truth_when_periods_are_correlated():
    rng, covered = np.random.default_rng(0), []
    for _ in range(200):
        result = earning(0.1 + signal.lfilter([1], [1, -0.5], rng.normal(size=1000)))
        blocks, single = (bt.luck.bootstrap(result, block=b, draws=200) for b in (None, 1))
        truths = (blocks.pnl, 100), (blocks.sharpe, 0.1 * 0.75**0.5), (single.pnl, 100)
        covered.append([found.low < truth < found.high for found, truth in truths])
    pnl, sharpe, without_blocks = np.mean(covered, axis=0)
    assert 0.91 <= pnl <= 0.98 and 0.91 <= sharpe <= 0.98 and without_blocks < 0.85


def test_a_long_runs_interval_has_the_width_of_theory():
    changes = signal.lfilter([1], [1, -0.5], np.random.default_rng(0).normal(size=250_001))
    result = earning(changes)
    returns, found = result.metrics.returns, bt.luck.bootstrap(result)
    assert found.pnl.high - found.pnl.value == pytest.approx(1.96 * 2 * 500, rel=0.08)
    assert found.sharpe.high - found.sharpe.value == pytest.approx(1.96 * 3**0.5 / 500, rel=0.08)
    assert found.blocks == pytest.approx(500, rel=0.02)
    assert np.array_equal(result.metrics.returns, returns)


def test_many_episodes_are_resampled_whole():
    rng = np.random.default_rng(0)
    result = earning(rng.normal(size=(50, 1)) + rng.normal(0, 0.1, (50, 200)))
    pnl = bt.luck.bootstrap(result).pnl
    error = 50 * result.metrics["standard_error"]
    assert pnl.high - pnl.value == pytest.approx(stats.t.ppf(0.975, 49) * error, rel=0.05)


def test_pnl_stays_in_currency_with_cash_and_sharpe_is_annualised():
    feed = quoted_days(10)
    plain, funded = (bt.backtest(Hold(), feed, cash=cash) for cash in (None, 1e4))
    found = bt.luck.bootstrap(funded)
    assert found.pnl == pytest.approx(bt.luck.bootstrap(plain).pnl)
    assert found.sharpe.value == funded.metrics["sharpe"]
    reach = found.sharpe.high - found.sharpe.value
    assert reach == pytest.approx(2 * funded.metrics["sharpe_error"], rel=0.3)


def test_pairing_sees_a_small_steady_difference_under_shared_noise():
    feed = walks(1000)
    free, charged = (bt.backtest(Bands(), feed, costs=bt.Costs(per_unit=c)) for c in (0, 0.001))
    found = bt.luck.paired(free, charged)
    assert found.pnl.value == pytest.approx(charged.metrics["fees"])
    assert found.pnl.low > 0 and found.sharpe.low > 0 and found.pnl.p_value < 0.001
    assert bt.luck.bootstrap(free).pnl.p_value > 0.05
    assert bt.luck.paired(free, free).pnl == (0, 0, 0, 1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda one: bt.luck.paired(one, earning(walk(50, seed=1))), "different data"),
        (lambda one: bt.luck.paired(one, earning(walk(40))), "same feed"),
        (lambda one: bt.luck.bootstrap(earning(walk(50), keep="totals")), "kept only totals"),
        (lambda one: bt.luck.bootstrap(one, block=26), "at most half"),
        (lambda one: bt.luck.bootstrap(one, level=0.05), "such as 0.95"),
        (lambda one: bt.luck.bootstrap([1, 2]), "not a list"),
        (lambda one: bt.luck.deflated_sharpe(one, 0), "trials=0"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(bt.BtcoreError, match=message):
        call(earning(walk(50)))
