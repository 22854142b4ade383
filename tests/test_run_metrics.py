"""The figures of a backtest, and the grid on which they are measured."""

import pickle
import weakref

import empyrical
import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scripted import InChunks, orders, prices, script, targets, timed

import btcore as bt
from btcore.metrics import activity

RISK = "grid", "periods", "periods_per_year", "sharpe", "sortino", "var", "cvar", "calmar"


class Hold(bt.Strategy):
    def on_tick(self, ctx):
        ctx.target(1)


def sessions(days, freq="15min", start="09:45", stop="16:00", first="2023-01-02"):
    return pd.DatetimeIndex(
        np.concatenate(
            [
                pd.date_range(f"{day} {start}", f"{day} {stop}", freq=freq)
                for day in pd.bdate_range(first, periods=days).date
            ]
        )
    ).tz_localize("America/New_York")


def walk(times, seed=0):
    return pd.Series(100 + np.random.default_rng(seed).normal(0, 0.1, len(times)).cumsum(), times)


def feed_of(series):
    return bt.feeds.from_frame(pd.DataFrame({"time": series.index, "price": series.to_numpy()}))


def held(series, **settings):
    return bt.backtest(Hold(), feed_of(series), **settings).metrics


def risk(metrics):
    return {name: metrics[name] for name in RISK}


def irregular(days):
    """About a quote every 20 seconds of each session."""
    seconds = sessions(days, "1s", "09:30:01")
    return walk(seconds[np.random.default_rng(1).random(len(seconds)) < 0.05])


@pytest.fixture(scope="module")
def year_of_bars():
    times = sessions(252)
    noise = np.random.default_rng(0).normal(size=len(times) - 1)
    changes = (noise - noise.mean()) / noise.std(ddof=1) + 0.01
    return pd.Series(1_000 + np.append(0, changes).cumsum(), times)


def test_annualising_counts_the_bars_of_a_day(year_of_bars):
    metrics = held(year_of_bars)
    assert metrics["sharpe"] == approx(0.01 * (26 * 252) ** 0.5) == approx(0.81, abs=0.005)
    assert str(metrics.grid) == "periods of 15m, 6,552 a year (26 a day on 252 trading days)"


def test_repeated_quotes_change_nothing(year_of_bars):
    echoes = [year_of_bars.shift(wait, "s") for wait in (1, 7, 400)]
    echoed = pd.concat([year_of_bars, *echoes]).sort_index()
    all_night_and_weekend = year_of_bars.resample("5min").ffill()
    assert risk(held(echoed)) == approx(risk(held(year_of_bars)))
    assert risk(held(all_night_and_weekend)) == approx(risk(held(year_of_bars)))


def test_unchanged_bars_in_trading_hours_are_periods():
    series = walk(sessions(30, "1h", "10:00")).round(1)
    metrics = held(series)
    assert (series.diff() == 0).mean() > 0.2
    assert metrics["sharpe"] == approx(bt.metrics.sharpe(series.diff(), 7 * 252))


def test_a_daily_run_agrees_with_empyrical():
    series = walk(pd.bdate_range("2020-01-01", periods=500)).round(1)
    metrics, returns = held(series, cash=series.iloc[0]), series.pct_change().dropna()
    assert metrics.returns == approx(returns.to_numpy())
    assert metrics["sharpe"] == approx(empyrical.sharpe_ratio(returns))
    assert metrics["sortino"] == approx(empyrical.sortino_ratio(returns))
    assert metrics["calmar"] == approx(empyrical.calmar_ratio(returns))
    assert metrics["annual_return"] == approx(empyrical.annual_return(returns))
    assert metrics["var"] == approx(-empyrical.value_at_risk(returns))


def forex():
    hours = pd.date_range("2024-01-01", periods=24 * 7 * 30, freq="1h", tz="UTC")
    return hours[(hours + pd.Timedelta("1h59min")).day_of_week < 5]


@pytest.mark.parametrize(
    ("times", "grid", "factor"),
    [
        (pd.date_range("2024-01-01", periods=90, freq="1D"), "1d", 365),
        (pd.date_range("2024-01-01 13:00", periods=300, freq="1h"), "1h", 24 * 365),
        (pd.date_range("2024-01-06 00:01", periods=1_440, freq="1min"), "1m", 1_440 * 365),
        (pd.date_range("2024-01-02 23:01", periods=360, freq="1min"), "1m", 360 * 252),
        (forex(), "1h", approx(24 * 252, rel=1e-3)),
        (pd.date_range("2020-01-03", periods=100, freq="W-FRI"), "1 tick", 52),
        (pd.date_range("2020-01-01", periods=30, freq="ME"), "1 tick", 12),
        (sessions(1, "1s", "09:30:01"), "1m", 390 * 252),
        (sessions(1, "100ms", "09:30:00.1", "09:40"), "1s", 600 * 252),
        (sessions(20, "20s", "09:30:20"), "1d", 252),
    ],
)
def test_the_default_grid_suits_the_data(times, grid, factor):
    metrics = held(walk(times))
    assert (metrics["grid"], metrics["periods_per_year"]) == (grid, factor)
    assert metrics.returns.sum() == approx(metrics["total_pnl"])


def test_quiet_minutes_are_periods_and_nights_are_not():
    series = irregular(3)
    closes = series.resample("1min", closed="right", label="right").last().ffill()
    closes = closes.between_time("09:31", "16:00")
    assert held(series).returns[1:] == approx(closes.diff()[1:].to_numpy())


def test_another_grid_or_factor_can_be_asked_for(year_of_bars):
    result = bt.backtest(Hold(), feed_of(year_of_bars))
    daily = np.diff(year_of_bars.iloc[25::26], prepend=1_000)
    assert bt.metrics.of(result, every="1d")["sharpe"] == approx(bt.metrics.sharpe(daily, 252))
    assert bt.metrics.of(result, every=26).returns == approx(daily)
    assert bt.metrics.of(result, every=26)["periods_per_year"] == 252
    assert bt.metrics.of(result, every="2d").returns == approx(daily[::2] + daily[1::2])
    assert bt.metrics.of(result, every="2d")["periods_per_year"] == 126
    assert bt.metrics.of(result, periods_per_year=100)["sharpe"] == approx(0.1)
    assert bt.metrics.of(result, every="1d", level=0.99)["cvar"] == approx(
        bt.metrics.cvar(daily, 0.99)
    )


def test_warm_up_is_not_scored(year_of_bars):
    settings = {"cash": 5_000, "costs": bt.Costs(per_unit=1)}
    warmed, short = (
        held(year_of_bars, warmup=260, **settings),
        held(year_of_bars[260:], **settings),
    )
    assert risk(warmed) == approx(risk(short))
    assert warmed["time_in_market"] == 1
    assert np.prod(1 + warmed.returns) - 1 == approx(warmed["mean_return"])


@pytest.mark.parametrize("days", [2, 21])
def test_keeping_less_or_replaying_in_chunks_gives_the_same_figures(days):
    feed = feed_of(irregular(days))
    whole = risk(bt.backtest(Hold(), feed, warmup=100).metrics)
    kept = bt.backtest(Hold(), feed, warmup=100, keep=bt.metrics.keep_for(feed))
    assert len(kept.history.pnl) < feed.ticks / 2
    assert risk(kept.metrics) == approx(whole)
    assert kept.metrics["time_in_market"] is None
    assert risk(bt.backtest(Hold(), InChunks(feed, 999), warmup=100).metrics) == approx(whole)


def test_a_grid_finer_than_what_was_kept_is_refused():
    result = bt.backtest(Hold(), feed_of(irregular(2)), keep="5m")
    assert (result.metrics["grid"], result.metrics["periods_per_year"]) == ("5m", 78 * 252)
    with pytest.raises(bt.BtcoreError, match="keep='5m'"):
        bt.metrics.of(result, every="1m")


def test_totals_alone_give_no_ratios():
    metrics = bt.backtest(Hold(), prices(1, 3, 2), keep="totals").metrics
    assert metrics["sharpe"] is metrics["turnover"] is metrics["trades"] is metrics.grid is None
    assert metrics["break_even_per_unit"] == 1


def test_days_as_episodes_make_one_record():
    series = irregular(21)
    metrics = bt.backtest(Hold(), feed_of(series).by_day(), cash=200).metrics
    days = series.groupby(series.index.date)
    returns = (days.last() - days.first()).to_numpy() / 200
    assert metrics.returns == approx(returns)
    assert metrics["sharpe"] == approx(empyrical.sharpe_ratio(returns))
    assert metrics["longest_drawdown_periods"] == bt.metrics.drawdown(returns).longest > 1


def test_without_a_clock_episodes_are_pooled_and_nothing_is_annualised():
    paths = np.array([[9, 5, 7, 6, 5], [9, 20, 19, 22, 23]], float)
    result = bt.backtest(Hold(), bt.feeds.from_prices(paths), warmup=1)
    metrics = result.metrics
    assert metrics.returns.tolist() == [2, -1, -1, -1, 3, 1]
    assert metrics["sharpe"] == approx(bt.metrics.sharpe(metrics.returns))
    assert metrics["longest_drawdown_periods"] == 2
    assert metrics["periods_per_year"] is metrics["calmar"] is metrics["annual_pnl"] is None
    assert metrics["turnover"] is metrics["exposure"] is None
    assert bt.metrics.of(result, every=3).returns.tolist() == [2, -2, -1, 4]


def test_a_run_that_never_trades_has_no_ratios():
    metrics = bt.backtest(orders(), timed(range(9), price=range(9)), cash=10).metrics
    undefined = "sharpe", "sortino", "calmar", "win_rate", "break_even_bps", "break_even_per_unit"
    assert [metrics[name] for name in undefined] == [None] * 6
    assert metrics["trades"] == metrics["time_in_market"] == metrics["turnover"] == 0


def test_first_loss_and_ruin():
    metrics = bt.backtest(orders(1), prices(200, 180, 190, 170), cash=200).metrics
    assert (metrics["max_relative_drawdown"], metrics["drawdown_periods"]) == (approx(0.15), 3)
    ruined = bt.backtest(orders(-10), timed(range(4), price=[100, 90, 210, 100]), cash=1_000)
    assert ruined.metrics.returns == approx([0.1, -12 / 11])
    assert ruined.metrics["annual_return"] == -1


def test_exposure_is_weighted_by_time_and_turnover_by_equity():
    feed = bt.feeds.join(
        A=timed([0, 10, 40, 100], price=[10, 20, 30, 30]), B=timed([0, 40, 100], price=[4, 5, 5])
    )
    trading = script([(0, 0, False, 1), (1, 1, False, -1), (2, 0, True, 0), (2, 1, True, 0)])
    metrics = bt.backtest(trading, feed, cash=100, multiplier=[1, 2]).metrics
    assert metrics["time_in_market"] == approx(0.4)
    assert metrics["mean_exposure"] == approx(0.1 * 10 + 0.3 * 28)
    assert metrics["exposure"] == approx(0.1 * 10 / 100 + 0.3 * 28 / 110)
    assert metrics["traded_value"] == 10 + 8 + 30 + 10
    assert metrics["turnover"] == approx(58 / (0.1 * 100 + 0.3 * 110 + 0.6 * 118))


def test_round_trips_are_net_of_fees_and_leave_out_open_ones():
    result = bt.backtest(
        orders(10, -10, 1, 0, -2), prices(100, 100.15, 100, 90, 110), costs=bt.Costs(bps=10)
    )
    metrics = result.metrics
    assert (metrics["trades"], metrics["open_trades"], metrics["win_rate"]) == (2, 1, 0.5)
    assert (metrics["worst_trade"], metrics["best_trade"]) == approx((-0.5015, 9.79))
    assert metrics["mean_trade_ticks"] == 1.5


@pytest.mark.parametrize("fee", ["per_unit", "bps"])
def test_a_run_at_its_break_even_fee_earns_nothing(fee):
    def run(costs):
        feed = timed(range(4), bid=[9, 12, 10, 15], ask=[10, 13, 11, 16])
        return bt.backtest(orders(2, -1, 3), feed, costs=costs, multiplier=5).metrics

    rate = run(bt.Costs(per_unit=0.1, per_order=2))[f"break_even_{fee}"]
    assert rate > 0
    assert run(bt.Costs(**{fee: rate}))["total_pnl"] == approx(0, abs=1e-9)


def test_metrics_behave_as_a_mapping_and_do_not_keep_a_run_alive():
    result = bt.backtest(Hold(), prices(1, 3, 2))
    assert result.metrics["total_pnl"] == 1
    assert "history" not in vars(result)
    assert pickle.loads(pickle.dumps(result.metrics)) == dict(result.metrics)
    assert result.metrics.get("sharp") is None
    with pytest.raises(bt.BtcoreError, match="Did you mean 'sharpe'"):
        result.metrics["sharp"]
    alive = weakref.ref(result)
    del result
    assert alive() is None


@pytest.mark.parametrize(("every", "factor"), [("21d", 12), (21, 12), ("250d", 1.008)])
def test_a_short_last_period_does_not_dilute_the_annual_return(every, factor):
    days = np.busday_offset("2022-01-03", np.arange(301))
    found = bt.metrics.of_curve(np.linspace(100, 130, 301), time=days, every=every)
    assert found["periods_per_year"] == pytest.approx(factor)
    assert found["annual_return"] == pytest.approx(1.3 ** (252 / 300) - 1)
    assert found["annual_pnl"] == pytest.approx(30 * 252 / 300)


def test_daily_figures_are_never_labelled_as_a_minutes():
    days = np.busday_offset("2022-01-03", np.arange(30))
    with pytest.raises(bt.BtcoreError, match="'21d' for a month"):
        bt.metrics.of_curve(np.linspace(100, 130, 30), time=days, every="1m")


@pytest.mark.parametrize("cash", [None, 1e4])
def test_holdings_do_not_depend_on_where_their_pieces_are_cut(monkeypatch, cash):
    feed = bt.feeds.from_prices(100 + np.random.default_rng(0).normal(size=(7, 23)).cumsum(axis=1))
    result = bt.backtest(targets(0, 0, 0, 2, 2, 0, -3, -3, 1), feed, warmup=4, cash=cash)
    whole = [result.metrics[name] for name in activity.HELD]
    assert whole[0] == pytest.approx(17 / 18)
    for rows in (1, 5, 23, 50):
        monkeypatch.setattr(activity, "_CACHED_ROWS", rows)
        assert [bt.metrics.of(result)[name] for name in activity.HELD] == pytest.approx(whole)


@pytest.mark.parametrize(("frequency", "per_year"), [("B", 252), ("ME", 12)])
def test_a_curve_is_annualised_however_pandas_holds_its_dates(frequency, per_year):
    dates = pd.date_range("2020-01-01", periods=90, freq=frequency)
    equity = 100 + np.random.default_rng(0).normal(size=90).cumsum()
    expected = bt.metrics.of_curve(pd.Series(equity, dates))
    assert expected["periods_per_year"] == per_year
    for index in (dates.date, dates.to_period(frequency[0].replace("B", "D"))):
        assert bt.metrics.of_curve(pd.Series(equity, index)) == expected
