import json

import numpy as np
import polars as pl
import pytest
from swept import COSTS, Bands, Hold, Restless, quoted_days, walk, walks

import btcore as bt

SPACE = {"window": [4, 9, 30], "gain": [1, 3]}


def periods(walked):
    return walked.windows.select("train_start", "train_stop", "test_start", "test_stop").rows()


def hold(past):
    return Hold()


def test_a_worked_case_pays_to_close_and_reopen_at_the_join():
    feed = bt.feeds.from_prices([1, 2, 3, 10, 12, 15, 20, 27])
    walked = bt.walk_forward(hold, feed, train=2, gap=1, test=3, costs=bt.Costs(per_unit=0.25))
    assert periods(walked) == [(0, 2, 3, 6), (3, 5, 6, 8)]
    assert walked.ticks["cumulative_pnl"].to_list() == [-0.25, 1.75, 4.5, 4.25, 11]
    assert walked.positions["position"].to_list() == [1, 1, 0, 1, 0]
    assert walked.trades["pnl"].to_list() == walked.windows["test_pnl"].to_list() == [4.5, 6.5]
    assert walked.orders["status"].to_list() == ["filled", "filled", "expired"] * 2
    assert (walked.metrics["fees"], walked.metrics["max_drawdown"]) == (1, 0.25)


@pytest.mark.parametrize(
    ("layout", "expected"),
    [
        ({"train": "2d", "test": "2d"}, [(0, 72, 72, 144), (72, 144, 144, 180)]),
        ({"train": "2d", "gap": "1d", "test": "1d"}, [(0, 72, 108, 144), (36, 108, 144, 180)]),
        ({"train": "3d", "test": 50, "expanding": True}, [(0, 108, 108, 158), (0, 158, 158, 180)]),
        ({"train": "20h", "gap": "1h", "test": "7h"}, [(0, 120, 126, 168), (42, 162, 168, 180)]),
    ],
)
def test_windows_count_trading_days_and_market_time(layout, expected):
    feed, seen = quoted_days(5), []
    walked = bt.walk_forward(lambda past: seen.append(past) or Hold(), feed, **layout)
    assert periods(walked) == expected
    for past, (start, stop, _, _) in zip(seen, expected, strict=True):
        assert np.array_equal(past.time, feed.time[start:stop])


def test_no_choice_sees_its_gap_or_test_and_no_position_its_future():
    def run(prices):
        feed = bt.feeds.from_prices(prices)
        return bt.walk_forward(Bands, feed, SPACE, train=200, gap=30, test=100)

    prices = walk(700)[0]
    honest, choice = run(prices), ["window", "gain", "train_score"]
    for number, (_, stop, _, _) in enumerate(periods(honest)):
        for cut, same in ((stop, True), (stop - 1, False)):
            changed = run(np.append(prices[:cut], walk(700 - cut, seed=1)))
            assert changed.windows[number, choice].equals(honest.windows[number, choice]) == same
            known = max(cut - 230, 0)
            assert changed.positions[:known].equals(honest.positions[:known])


@pytest.mark.parametrize(("cash", "lead_in"), [(None, None), (250.0, 3)])
def test_each_test_is_a_backtest_of_the_sweeps_winner(cash, lead_in):
    prices, terms = walk(650)[0], {"costs": COSTS, "close": "end"}
    feed = bt.feeds.from_prices(prices)
    walked = bt.walk_forward(
        Bands, feed, SPACE, train=200, gap=10, test=100, lead_in=lead_in, costs=COSTS, cash=cash
    )
    curve, fills = np.zeros(1), 0
    for (first, end, start, stop), chosen in zip(periods(walked), walked.strategies, strict=True):
        past = bt.feeds.from_prices(prices[first:end])
        assert bt.sweep(Bands, past, SPACE, cash=cash, **terms).winner == chosen.parameters
        warmup = lead_in or start - first
        part = bt.feeds.from_prices(prices[start - warmup : stop])
        alone = bt.backtest(chosen, part, warmup=warmup, cash=cash and cash + curve[-1], **terms)
        curve = np.append(curve, curve[-1] + alone.history.pnl[warmup:])
        fills += alone.metrics["fills"]
    assert np.array_equal(walked.history.pnl, curve[1:])
    assert walked.metrics["fills"] == fills == len(walked.fills) > 50
    assert walked.metrics["max_drawdown"] == (np.maximum.accumulate(curve) - curve).max()
    bt.testing.audit(walked)
    assert walked.metrics["periods"] == 439 and walked.metrics["sharpe"] is not None


def test_a_window_measures_its_ratios_on_its_own_grid():
    feed = quoted_days(22).resample("7s")  # Long enough for daily periods, which no window is.
    walked = bt.walk_forward(Bands, feed, SPACE, train="2d", test="20d", by="sharpe")
    alone = bt.sweep(Bands, feed.split("2024-01-03")[0], SPACE, by="sharpe", close="end")
    assert walked.windows["train_score"][0] == alone.score


def test_resting_orders_and_records_join_up():
    walked = bt.walk_forward(lambda past: Restless(), walks(500), train=100, test=100)
    assert walked.orders["order"].is_unique().all()
    assert walked.orders["filled"].sum() == 0 < walked.metrics["orders_expired"]
    assert (walked.orders["status"] == "expired").sum() == walked.metrics["orders_expired"]
    assert walked.ticks["fills"].is_not_null().to_list() == [at % 5 == 0 for at in range(400)]


def test_episodes_stay_whole_and_each_has_its_warm_up():
    prices = walk(60, 10)
    walked = bt.walk_forward(hold, bt.feeds.from_prices(prices), train=3, gap=1, test=4, warmup=5)
    assert periods(walked) == [(0, 180, 240, 480), (240, 420, 480, 600)]
    alone = bt.backtest(Hold(), bt.feeds.from_prices(prices[4:]), warmup=5, close="end")
    assert walked.fills.equals(alone.fills) and walked.episodes.equals(alone.episodes)


def test_ruin_ends_the_walk():
    feed = bt.feeds.from_prices([10, 10, 10, 6, 6, 1, 1, 1, 50, 90])
    walked = bt.walk_forward(hold, feed, train=2, test=2, cash=8, leverage=np.inf)
    assert walked.ticks["equity"].to_list() == [8, 4, 4, -1]
    assert walked.metrics["ruined"] == 1 and len(walked.windows) == 2


def test_an_asset_with_no_market_at_a_join_leaves_at_its_last_quote_with_fees():
    feed = bt.feeds.join(a=quoted_days(4), b=quoted_days(2, seed=1).resample("30m"))
    walked = bt.walk_forward(hold, feed, train=20, test="3d", costs=COSTS)
    last = walked.fills.filter(asset="b")[-1]
    assert (last["price"][0], last["position"][0]) == (feed.series[1].columns["bid"][-1], 0)
    assert any("no market" in note for note in walked.notes)
    assert walked.trades["pnl"].sum() == pytest.approx(walked.history.pnl[-1])
    bt.testing.audit(walked)
    assert not walked.trades["open"].any() and walked.metrics["mean_exposure"] > 0


def test_a_refitted_hedge_ratio_creates_no_profit_by_itself():
    base, noise = walk(900)[0], np.random.default_rng(1).normal(0, 0.05, 900)
    legs = pl.DataFrame({"a": 2 * base + noise, "b": base})
    feed = bt.feeds.from_frame(pl.concat([legs, pl.concat([legs[-1]] * 600)]))

    def refit(past):
        return bt.pairs.fit(past, method="ols").strategy(Hold())

    walked = bt.walk_forward(refit, feed, train=900, test=300, expanding=True, compiled=False)
    assert walked.strategies[0].weights != walked.strategies[1].weights
    assert walked.metrics["fills"] == 8
    assert walked.metrics["total_pnl"] == pytest.approx(0, abs=1e-9)


def test_an_agent_is_retrained_on_each_window_and_brings_its_terms():
    pytest.importorskip("torch")
    feed = bt.feeds.RegimeOU.preset("theta").simulate(episodes=1, steps=6_999)
    costs = bt.Costs(per_unit=0.01)

    def retrain(past):
        return bt.learn.train("band", past, costs=costs, iterations=60, validations=1, gru_size=4)

    walked = bt.walk_forward(retrain, feed, train=5_000, test=1_000)
    assert (walked.terms.costs, len(walked.strategies)) == ((costs,), 2)
    assert walked.windows["test_pnl"].min() > 0


def test_the_report_has_the_verdict_and_the_windows(tmp_path):
    walked = bt.walk_forward(Bands, quoted_days(8), SPACE, train="3d", test="2d")
    assert "2024-01-04 10:00 to 2024-01-05 15:50" in str(walked)
    assert "Out of sample" in walked.report(tmp_path / "walk.html").read_text()
    numbers = json.loads((tmp_path / "walk.json").read_text())["walk_forward"]
    assert [row["test_pnl"] for row in numbers["windows"]] == walked.windows["test_pnl"].to_list()


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((Bands, walks(50)), {}, "nothing to choose"),
        ((hold, walks(20)), {}, "nothing to test"),
        ((hold, walks(50)), {"train": "1d"}, "needs a clock"),
        ((hold, walks(50)), {"test": 0}, "1 or more"),
        ((hold, walks(50)), {"gap": -1}, "gap=-1"),
        ((hold, walks(50)), {"trials": 5}, "trials belongs to a sweep"),
        ((hold, quoted_days(3).by_day()), {"train": "1h"}, "cut through an episode"),
        ((lambda past: None, walks(50)), {}, "Window 0, which tests ticks 20 to 29.*NoneType"),
        ((Bands, walks(50), {"costs.bps": [0, 1]}), {}, "not the strategy's to choose"),
    ],
)
def test_bad_input_is_refused(arguments, options, message):
    with pytest.raises(bt.BtcoreError, match=message):
        bt.walk_forward(*arguments, **{"train": 20, "test": 10} | options)


def test_a_warmup_that_leaves_nothing_to_score_is_refused_as_in_a_backtest():
    with pytest.raises(bt.BtcoreError, match="warmup=20 leaves no tick"):
        bt.walk_forward(hold, walks(20, 4), train=2, test=1, warmup=20)


def test_an_array_that_each_window_would_read_from_its_start_is_refused():
    class Indexed(bt.Strategy):
        signal: np.ndarray

        def on_tick(self, ctx):
            ctx.target(self.signal[ctx.tick % len(self.signal)])

    feed, layout = walks(41), {"train": 20, "test": 20, "expanding": True, "compiled": False}
    with pytest.raises(bt.BtcoreError, match="signal has a value for each tick"):
        bt.walk_forward(lambda past: Indexed(signal=np.arange(41.0)), feed, **layout)
    remembering = bt.walk_forward(lambda past: Indexed(signal=past.marks(0)), feed, **layout)
    assert len(remembering.windows) == 2


def test_so_is_one_that_it_reads_from_outside_or_makes_in_setup():
    signal = np.arange(41.0)

    class Closed(bt.Strategy):
        def on_tick(self, ctx):
            ctx.target(signal[ctx.tick])

    class Loaded(Hold):
        def setup(self, info):
            self.signal = np.arange(41.0)

    for strategy in (Closed(), Loaded()):
        with pytest.raises(bt.BtcoreError, match="signal has a value for each tick"):
            bt.walk_forward(
                lambda past, made=strategy: made, walks(41), train=20, test=20, compiled=False
            )
