"""Episodes, threads, seeds, interruption, and what the context shows."""

import os
import signal
import subprocess
import sys
import textwrap

import numpy as np
import pytest
from polars.testing import assert_frame_equal
from scripted import SECOND, START, InChunks, orders, prices, timed

import btcore as bt
from btcore.engine import driver

modes = pytest.mark.parametrize("compiled", [True, False])


class Coin(bt.Strategy):
    def on_tick(self, ctx):
        draw = ctx.random()
        ctx.record("draw", draw)
        ctx.target(1 if draw < 0.5 else -1)


def walks(episodes):
    return bt.feeds.from_prices(
        np.random.default_rng(0).normal(size=(episodes, 400)).cumsum(axis=1)
    )


def test_the_same_seed_gives_the_same_bits_however_the_run_is_divided():
    expected = bt.backtest(Coin(), walks(7), seed=0, threads=1)
    for feed, options in (
        (walks(7), {"threads": 3}),
        (walks(7), {"threads": 50}),
        (walks(7), {"compiled": False}),
        (InChunks(walks(7), 900), {"threads": 3}),
    ):
        result = bt.backtest(Coin(), feed, seed=0, **options)
        for table in ("episodes", "ticks", "fills"):
            assert_frame_equal(getattr(result, table), getattr(expected, table), check_exact=True)
    assert_frame_equal(bt.backtest(Coin(), walks(2)).ticks, expected.ticks[:800], check_exact=True)


def test_draws_are_uniform_and_never_shared_between_seeds_or_episodes():
    draws = np.concatenate(
        [bt.backtest(Coin(), walks(5), seed=seed).ticks["draw"] for seed in range(5)]
    )
    assert len(set(draws)) == len(draws) == 10_000
    assert np.abs(np.sort(draws) - np.linspace(0, 1, len(draws))).max() < 0.02


@pytest.mark.parametrize("cash", [None, 1e6])
@pytest.mark.parametrize(
    ("log", "strategy", "settings"),
    [
        ("fills", bt.strategies.ZScore(window=5), {}),
        ("events", orders(*[1] * 400), {"bounds": (0, 0)}),
        ("records", Coin(), {"bounds": (0, 0), "warmup": 399}),
        ("samples", bt.strategies.ZScore(window=5), {"keep": 2}),
    ],
)
def test_a_log_that_outgrows_its_first_piece_loses_nothing(
    monkeypatch, log, strategy, settings, cash
):
    whole = bt.backtest(strategy, walks(2), cash=cash, **settings)
    monkeypatch.setattr(driver, "_LOG_ROWS", 50)
    pieces = bt.backtest(strategy, walks(2), cash=cash, **settings)
    written = getattr(pieces._recording, log)
    assert max(map(len, written)) == 51
    assert sum(map(len, written)) == sum(map(len, getattr(whole._recording, log)))
    assert_frame_equal(pieces.positions, whole.positions)
    assert_frame_equal(pieces.ticks, whole.ticks)


def test_a_later_run_never_writes_over_what_is_left_of_an_earlier_one():
    feed = bt.feeds.from_prices(np.random.default_rng(0).normal(size=200_000))
    result = bt.backtest(Coin(), feed)
    left = result.ticks["cumulative_pnl"], result.history.pnl[5:], result.history.fills["price"]
    expected = [np.array(each) for each in left]
    del result
    for seed in (1, 2):
        assert bt.backtest(Coin(), feed, seed=seed).metrics["total_pnl"] != expected[0][-1]
    assert all(map(np.array_equal, left, expected))


def test_the_earliest_failure_is_the_one_reported():
    class Inverse(bt.Strategy):
        def on_tick(self, ctx):
            ctx.target(1 / ctx.mid())

    paths = np.ones((4, 100_000))
    paths[1, -1] = paths[3, 0] = 0
    with pytest.raises(ZeroDivisionError, match="tick 99999 of episode 1"):
        bt.backtest(Inverse(), bt.feeds.from_prices(paths), threads=4)


@modes
def test_a_run_leaves_the_users_strategy_as_it_was(compiled):
    strategy = bt.strategies.ZScore(window=2)
    bt.backtest(strategy, prices(1, 2, 3), compiled=compiled)
    assert vars(strategy) == {"window": 2, "gain": 1.0}


@modes
def test_the_context_shows_the_present(compiled):
    class Watching(bt.Strategy):
        def on_tick(self, ctx):
            ctx.order(1)
            ctx.record("seconds", (ctx.time - START) / SECOND)
            ctx.record("sides", 1000 * ctx.bid() + ctx.ask())
            ctx.record("held", ctx.position())
            ctx.record("equity", ctx.equity)
            if ctx.tick == 1:
                ctx.warn("Something odd")

    feed = timed([0, 1.5], bid=[9, 19], ask=[11, 21])
    result = bt.backtest(Watching(), feed, cash=100, compiled=compiled)
    seen = result.ticks.select("seconds", "sides", "held", "recorded_equity", "equity")
    assert seen.rows() == [(0, 9011, 0, 100, 99), (1.5, 19021, 1, 109, 108)]
    assert "Something odd (times: 1)" in str(result)
    with pytest.raises(bt.BtcoreError, match="no clock"):
        bt.backtest(Watching(), prices(1), compiled=compiled)


@modes
def test_without_cash_equity_and_drawdown_follow_each_ticks_price(compiled):
    class Holding(bt.Strategy):
        def on_tick(self, ctx):
            ctx.record("seen", ctx.equity)
            if ctx.tick == 0:
                ctx.order(2)

    result = bt.backtest(Holding(), prices(10, 13, 12, 6), compiled=compiled)
    assert result.ticks["seen"].to_list() == [0, 6, 4, -8]
    assert result.metrics["max_drawdown"] == 14


class Reading(bt.Strategy):
    def on_tick(self, ctx):
        ctx.record("seen", ctx.column("signal", 1) + ctx.bid_size(1) + ctx.ask_size(1, 0))


@modes
@pytest.mark.parametrize("size", [1, 10])
def test_columns_are_read_from_the_latest_row(compiled, size):
    book = timed(
        [1, 3],
        "book",
        bid=[1, 1],
        ask=[2, 2],
        bid_size=[10, 20],
        ask_size=[100, 200],
        signal=[1, 2],
    )
    feed = bt.feeds.join(timed([0, 1, 2, 3], "clock", price=[1] * 4), book)
    assert bt.backtest(Reading(), InChunks(feed, size), compiled=compiled).ticks[
        "seen"
    ].to_list() == [None, 111, 111, 222]


@modes
def test_a_missing_column_is_named(compiled):
    feed = bt.feeds.join(timed([0], "a", price=[1]), timed([0], "b", bid=[1], ask=[2], signl=[3]))
    with pytest.raises(bt.BtcoreError, match=r"b has no column 'signal'\. Did you mean 'signl'"):
        bt.backtest(Reading(), feed, compiled=compiled)


@modes
def test_the_asset_must_be_named_when_there_are_several(compiled):
    feed = bt.feeds.join(timed([0], "a", price=[1]), timed([0], "b", price=[1]))
    with pytest.raises(bt.BtcoreError, match="several assets"):
        bt.backtest(Coin(), feed, compiled=compiled)


def test_frames_have_the_same_columns_whatever_the_input():
    busy = bt.backtest(orders(1, -1), timed([0, 1], bid=[1, 2], ask=[2, 3]), cash=10)
    idle = bt.backtest(orders(), prices(1))
    for table in ("episodes", "ticks", "positions", "fills", "trades"):
        assert getattr(busy, table).schema == getattr(idle, table).schema


def test_a_table_that_was_not_kept_is_an_error_and_not_empty():
    with pytest.raises(bt.BtcoreError, match="keep='all'"):
        _ = bt.backtest(orders(1), prices(1), keep="totals").fills


@pytest.mark.skipif(os.name == "nt", reason="sends a POSIX signal")
def test_ctrl_c_stops_a_run_that_would_take_hours(tmp_path):
    program = """
        import math, signal, threading, numpy as np, btcore as bt
        signal.signal(signal.SIGINT, signal.default_int_handler)
        class Slow(bt.Strategy):
            def on_tick(self, ctx):
                ctx.target(sum([math.sin(ctx.tick + each) for each in range(100_000)]))
        feed = bt.feeds.from_prices(np.ones((2, 5_000_000)))
        try:
            bt.backtest(Slow(), feed, progress=lambda _: print(flush=True))
        except KeyboardInterrupt:
            for thread in set(threading.enumerate()) - {threading.main_thread()}:
                thread.join()
            print("stopped")
    """
    with subprocess.Popen(
        [sys.executable, "-c", textwrap.dedent(program)], stdout=subprocess.PIPE, text=True
    ) as child:
        try:
            child.stdout.readline()
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=60)[0].strip() == "stopped"
        finally:
            child.kill()


def test_a_replay_loads_no_heavy_library():
    program = (
        "import sys, btcore as bt; assert 'numba' not in sys.modules;"
        "print(bt.backtest(bt.strategies.ZScore(), bt.feeds.from_prices([1, 2])));"
        "assert not {'polars', 'pandas', 'torch', 'altair'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True, capture_output=True)
