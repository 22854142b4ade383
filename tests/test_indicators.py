import math
import statistics
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scripted import prices

import btcore as bt
from btcore.indicators import EMA, Lag, Rolling

levels = st.sampled_from([0.0, 0.01, -3.5, 1e6, 1e6 + 0.01, 1e12, 223.895, 223.9])


@given(st.lists(levels, min_size=1, max_size=60), st.integers(1, 8))
def test_rolling_agrees_with_exact_statistics_after_any_jump(values, window):
    rolling = Rolling(window)
    for count, value in enumerate(values, 1):
        rolling.update(value)
        rolling.update(math.nan)
        recent = values[:count][-window:]
        centred = [each - value for each in recent]
        std = statistics.stdev(recent) if len(recent) > 1 else 0
        assert rolling.ready == (count >= window)
        assert rolling.mean == approx(statistics.mean(recent), abs=1e-9 * std, rel=1e-14)
        assert rolling.std == approx(std, rel=1e-9, abs=0)
        assert rolling.zscore == (approx(-statistics.mean(centred) / std, abs=1e-9) if std else 0)


def test_rolling_keeps_its_precision_for_ten_million_ticks():
    class Sampling(bt.Strategy):
        def setup(self, info):
            self.stats = Rolling(100)

        def on_tick(self, ctx):
            self.stats.update(ctx.mid())
            ctx.record("z", self.stats.zscore)

    moves = np.random.default_rng(0).choice([-0.01, 0.01], 10_000_000)
    values = 1e6 + np.append(moves, np.zeros(100)).cumsum()
    ticks = bt.backtest(Sampling(), bt.feeds.from_prices(values), keep=100_000).ticks
    windows = np.stack([values[end - 99 : end + 1] - values[end] for end in ticks["tick"][:-1]])
    assert ticks["z"][:-1].to_numpy() == approx(
        -windows.mean(axis=1) / windows.std(axis=1, ddof=1), abs=1e-9
    )
    assert ticks["z"][-1] == 0


def test_ema_and_lag_agree_with_pandas():
    class Smoothing(bt.Strategy):
        def setup(self, info):
            self.ema, self.lag = EMA(5), Lag(4)

        def on_tick(self, ctx):
            self.ema.update(ctx.mid())
            self.lag.update(ctx.mid())
            if self.lag.ready:
                ctx.record("ema", self.ema.value)
                ctx.record("lagged", self.lag[3] + self.lag.values()[1])

    series = pd.Series(np.random.default_rng(1).normal(size=30))
    ticks = bt.backtest(Smoothing(), bt.feeds.from_prices(series.to_numpy())).ticks[3:]
    assert ticks["ema"].to_list() == approx(series.ewm(span=5, adjust=False).mean()[3:].tolist())
    assert ticks["lagged"].to_list() == (series.shift(3) + series.shift(2))[3:].tolist()


@pytest.mark.parametrize("back", [-1, 1])
def test_history_that_has_not_been_seen_is_an_error(back):
    class Peeking(bt.Strategy):
        back: int

        def setup(self, info):
            self.lag = Lag(3)

        def on_tick(self, ctx):
            self.lag.update(ctx.mid())
            ctx.target(self.lag[self.back])

    with pytest.raises(IndexError, match="tick 0"):
        bt.backtest(Peeking(back=back), prices(1, 2, 3))


@pytest.mark.parametrize("make", [lambda: Lag(1.5), lambda: Rolling(10**12), EMA, lambda: EMA(0.1)])
def test_an_unusable_window_is_refused(make):
    with pytest.raises(bt.BtcoreError):
        make()


@pytest.mark.parametrize("zone", ["UTC", "America/New_York", "Australia/Lord_Howe", "Asia/Kolkata"])
def test_the_clock_agrees_with_pandas_in_any_order_and_at_a_change_of_offset(zone):
    seconds = np.random.default_rng(0).integers(-(10**9), 4 * 10**9, 500)
    spring = int(pd.Timestamp("2024-03-10 07:00", tz="UTC").timestamp())
    times = pd.to_datetime([*seconds, spring - 1, spring], unit="s", utc=True).tz_convert(zone)
    clock = bt.indicators.Clock(ZoneInfo(zone))
    for time in times:
        clock.update(time.value)
        expected = time.hour, time.minute, time.second, time.weekday()
        assert (clock.hour, clock.minute, clock.seconds % 60, clock.weekday) == expected


def test_a_compiled_clock_finds_each_local_day():
    class Days(bt.Strategy):
        def setup(self, info):
            self.clock = bt.indicators.Clock("America/New_York")

        def on_tick(self, ctx):
            self.clock.update(ctx.time)
            ctx.record("hour", self.clock.hour)
            ctx.record("new", self.clock.new_day)

    times = pd.to_datetime(["2024-03-09 14:30", "2024-03-10 04:59", "2024-03-11 13:30"], utc=True)
    feed = bt.feeds.from_frame(pd.DataFrame({"time": times, "price": 1.0}))
    assert bt.backtest(Days(), feed).ticks.select("hour", "new").rows() == [(9, 1), (23, 0), (9, 1)]
