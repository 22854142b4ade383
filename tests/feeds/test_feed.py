"""Feeds from arrays and frames, and what every feed can do."""

import json
import subprocess
import sys
from datetime import date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from feed_checks import assert_same, column, frame_feed, noted, utc

import btcore as bt

NAN = float("nan")


def test_prices_are_shared_and_cut_into_episodes():
    prices = np.arange(6.0).reshape(2, 3)
    feed = bt.feeds.from_prices(prices)
    assert np.shares_memory(feed.series[0].columns["price"], prices)
    assert feed.episode_edges.tolist() == [0, 3, 6]
    assert repr(feed) == "<Feed asset (prices): 6 ticks in 2 episodes, no clock>"
    assert bt.feeds.from_prices(prices.T).marks(0).tolist() == [0, 3, 1, 4, 2, 5]


def test_prices_need_no_polars():
    code = "import sys, btcore; btcore.feeds.from_prices([1, 2]).mids().split(1)"
    subprocess.run(
        [sys.executable, "-c", f"{code}; assert 'polars' not in sys.modules"], check=True
    )


@pytest.mark.parametrize(
    ("prices", "message"),
    [
        ([[1, 2], [3, np.inf]], r"prices\[1, 1\] is inf"),
        ([], "not empty"),
        (np.ones((2, 2, 2)), "shape"),
        (np.ones((5, 1)), "ravel"),
        ([[1, 2], [3]], "equal length"),
        (["a"], "needs numbers"),
        (pd.DataFrame({"a": [1, 2], "b": [1, 2]}), "from_frame"),
    ],
)
def test_unusable_prices_are_refused(prices, message):
    with pytest.raises(bt.BtcoreError, match=message):
        bt.feeds.from_prices(prices)


def test_marks_carry_within_an_episode_only():
    feed = bt.feeds.from_prices(np.ma.masked_equal([[1, 0, 3], [0, 5, 0]], 0))
    np.testing.assert_array_equal(feed.marks(0), [1, 1, 3, NAN, 5, 5])
    assert noted(feed, "Missing prices, at which nothing fills: 3")


def test_chunks_say_which_go_on_with_an_episode():
    chunks = list(bt.feeds.from_prices(np.ones((2, 4))).chunks(3))
    assert [chunk.episode_edges.tolist() for chunk in chunks] == [[0, 3], [0, 1, 3], [0, 2]]
    assert [chunk.continues for chunk in chunks] == [False, True, True]


@pytest.mark.parametrize(
    ("at", "before"),
    [
        (0.25, 12),
        (5, 5),
        ("2024-01-03", 24),
        (date(2024, 1, 3), 24),
        ("2024-01-02 03:30", 4),
        (datetime(2024, 1, 2, 3), 3),
        ("2024-01-02T06:00Z", 1),
        (np.datetime64("2024-01-02T02"), 2),
        (pd.Timestamp("2024-01-02 07:00", tz="UTC"), 2),
    ],
)
def test_split(at, before):
    hours = pd.date_range("2024-01-02", periods=48, freq="h", tz="America/New_York")
    first, second = bt.feeds.from_frame(pd.Series(np.arange(48.0), hours)).split(at)
    assert (first.ticks, second.ticks, second.marks(0)[0]) == (before, 48 - before, before)
    json.dumps(second.source)


def test_split_keeps_episodes_whole_and_a_close_with_its_day():
    assert [p.episodes for p in bt.feeds.from_prices(np.ones((3, 10))).split(0.6)] == [2, 1]
    closes = frame_feed(["2024-01-02", "2024-01-03", "2024-01-04"], close=[2, 3, 4])
    assert closes.split("2024-01-03")[1].marks(0).tolist() == [3, 4]


@pytest.mark.parametrize("at", [0, 3, 1.0, -0.5, "2024-01-02", "soon"])
def test_a_split_that_makes_no_sense_is_refused(at):
    with pytest.raises(bt.BtcoreError):
        bt.feeds.from_prices([1, 2, 3]).split(at)


def test_mids_keep_signals_and_say_that_no_spread_is_paid():
    feed = frame_feed([1, 2], bid=[1, None], ask=[2, 3], signal=[7, 8]).mids()
    assert (column(feed, "price"), column(feed, "signal")) == ([1.5, None], [7, 8])
    assert noted(feed, "no spread")
    assert "bid" not in feed.to_frame().columns


def test_a_transform_is_no_longer_the_simulation():
    feed = bt.feeds.RegimeOU.preset("theta").simulate(episodes=2, steps=5)
    assert feed.simulation is not None
    made = [feed.mids(), feed.sample(ticks=2), *feed.split(0.5), bt.feeds.join(feed, feed)]
    assert [each.simulation for each in made] == [None] * 5


def test_pandas_indexes_zones_and_nullable_types():
    index = pd.date_range("2024-01-02 09:30", periods=2, freq="min", tz="America/New_York")
    frame = pd.DataFrame({"Bid": pd.array([1, None], "Int64"), "Ask": [2.5, 3], "note": "x"}, index)
    feed = bt.feeds.from_frame(frame)
    assert (utc(feed)[0], feed.zone) == ("2024-01-02 14:30", "America/New_York")
    assert column(feed, "bid") == [1, None]
    assert bt.feeds.from_frame(frame.reset_index(drop=True)).time is None


def test_pandas_columns_by_field_and_ticker():
    columns = pd.MultiIndex.from_product([["Open", "Close", "Adj Close"], ["A", "BRK-B"]])
    days = pd.date_range("2024-01-02", periods=2, name="Date")
    feed = bt.feeds.from_frame(pd.DataFrame(np.arange(12.0).reshape(2, 6), days, columns))
    assert feed.names == ("A", "BRK-B")
    assert (column(feed, "close", 1), utc(feed)) == ([3, 9], ["2024-01-03", "2024-01-04"])


def test_columns_of_odd_types_are_left_out():
    frame = pl.DataFrame({"price": [1, 2], "tags": [[1], [2]], "raw": [b"\xff", b""]})
    feed = bt.feeds.from_frame(frame.lazy())
    assert list(feed.series[0].columns) == ["price"]
    assert noted(feed, "not read: tags, raw")


@pytest.mark.parametrize("frame", [np.ones(3), "a.csv", pl.DataFrame(), pd.DataFrame({"a": []})])
def test_what_is_no_table_is_refused(frame):
    with pytest.raises(bt.BtcoreError, match=r"from_frame|no rows"):
        bt.feeds.from_frame(frame)


def test_a_frame_reads_back_as_the_same_feed():
    times = ["2024-01-02 10:00", "2024-01-02 10:01", "2024-01-03 10:00", "2024-01-03 10:01"]
    quotes = frame_feed(times, bid=[1, 2, 3, 4], ask=[2, 3, None, 5], halted=[0, 1, 0, 0])
    for feed in (
        bt.feeds.from_prices([[1, NAN], [3, 4]]),
        frame_feed(times, open=[1, 2, 3, 4], close=[2, 3, 4, 5]),
        frame_feed(times, price=[1, 2, 3, 4], size=[1, 1, 1, 1]),
        bt.feeds.join(a=quotes, b=quotes.sample(ticks=2)),
        quotes.by_day(),
    ):
        assert_same(bt.feeds.from_frame(feed.to_frame()), feed)


def test_the_source_is_enough_to_make_the_feed_again(write):
    path = write("when;x\n01/02/2024 10:00;1\n01/02/2024 10:07;2\n01/02/2024 10:09;3\n")
    options = {"tz": "Europe/Paris", "date_order": "day-first", "columns": {"price": "x"}}
    feed = bt.feeds.read(path, **options).between("2024-02-01").resample("1m").sample(ticks=2)
    source = json.loads(json.dumps(feed.source))
    again = bt.feeds.read(**source["read"])
    for call in source["transforms"]:
        ((method, arguments),) = call.items()
        again = getattr(again, method)(**arguments)
    assert_same(again, feed)


def test_a_feed_keeps_its_prices_when_the_frame_is_edited():
    frame = pd.DataFrame({"price": [1.0, 2.0], "signal": pd.array([3.5, None])})
    feed = bt.feeds.from_frame(frame)
    frame.iloc[0] = 9
    assert (column(feed, "price"), column(feed, "signal")) == ([1, 2], [3.5, None])


def test_a_table_too_large_for_memory_is_refused():
    one = bt.feeds.from_prices(np.zeros(10**6))
    with pytest.raises(bt.BtcoreError, match="resample or between first"):
        bt.feeds.join(*[one] * 120).to_frame()
