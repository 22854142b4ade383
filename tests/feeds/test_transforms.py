"""Resampling, sampling, choosing by time, and joining."""

import numpy as np
import polars as pl
import pytest
from feed_checks import assert_same, column, fill_prices, frame_feed, noted, utc
from hypothesis import given
from hypothesis import strategies as st

import btcore as bt
from btcore.feeds.stretches import stretches

NEW_YORK = "America/New_York"
HOUR = 3_600 * 10**9


def at(*times, day="2024-01-02"):
    return [time if "-" in time else f"{day} {time}" for time in times]


def clock(feed):
    return [time[11:] for time in utc(feed)]


def test_resampling_labels_by_the_end_and_never_crosses_a_night():
    times = at("10:00:30", "10:01:00", "10:03:10", "2024-01-03 09:00:01")
    feed = frame_feed(times, price=[1, 2, 3, 4]).resample("1m")
    assert clock(feed) == ["10:01", "10:02", "10:03", "10:04", "09:01"]
    assert column(feed, "price") == [2, 2, 2, 3, 4]


def test_an_asset_is_absent_from_the_grid_until_its_first_row_of_the_day():
    a = frame_feed(at("10:00", "2024-01-03 10:00", "2024-01-03 10:02"), price=[1, 2, 3])
    b = frame_feed(at("10:00", "2024-01-03 10:01"), price=[5, 6])
    feed = bt.feeds.join(a, b).resample("1m")
    assert (feed.series[1].ticks.tolist(), column(feed, "price", 1)) == ([0, 2, 3], [5, 6, 6])
    assert fill_prices(feed, start=1) == [6]


def test_trades_become_bars_without_rows_for_empty_intervals():
    times = at("10:00:10", "10:00:20", "10:00:30", "10:01:00", "10:03:05", "10:03:06")
    feed = frame_feed(times, price=[2, 4, 1, 3, 7, 8], size=[1, 2, 3, 4, 5, 6]).resample("1m")
    assert clock(feed) == ["10:01", "10:04"]
    fields = [column(feed, name) for name in ("open", "high", "low", "close", "volume")]
    assert fields == [[2, 7], [4, 8], [1, 7], [3, 8], [10, 11]]
    assert fill_prices(feed) == [7]


def test_bars_sum_up_and_are_never_known_before_their_end():
    times = at("09:30", "10:30", "11:30")
    bars = frame_feed(
        times, open=[None, 2, 3], close=[2, 3, None], high=[5, 9, 4], volume=[1, 2, 4]
    )
    feed = bars.resample("2h")
    assert (clock(feed), column(feed, "high"), column(feed, "volume")) == (
        ["12:00", "14:00"],
        [9, 4],
        [3, 4],
    )
    assert (column(feed, "open"), column(feed, "close")) == ([2, 3], [3, None])
    assert clock(bars.resample("1m")) == ["10:30", "11:30", "12:30"]


def test_the_grid_follows_the_zones_days():
    times = at("2024-11-02 23:00", "2024-11-03 23:30", "2024-11-04 12:00")
    feed = frame_feed(times, NEW_YORK, price=[1, 2, 3])
    assert utc(feed.resample("1d")) == ["2024-11-03 04:00", "2024-11-04 05:00", "2024-11-05 05:00"]
    assert utc(feed.resample("7d")) == ["2024-11-04 05:00", "2024-11-11 05:00"]
    assert clock(frame_feed(at("09:15"), "Asia/Kolkata", price=[1]).resample("1h")) == ["04:30"]


def test_resampling_twice_does_not_fill_the_night():
    feed = frame_feed(at("23:59:59.5", "2024-01-03 09:00"), price=[1, 2])
    assert_same(feed.resample("1s").resample("1m"), feed.resample("1m"))


@pytest.mark.parametrize(
    ("every", "message"),
    [("1ns", "3,600,000,000,001 ticks"), ("36h", "whole days"), ("fast", "not a length")],
)
def test_impossible_grids_are_refused(every, message):
    with pytest.raises(bt.BtcoreError, match=message):
        frame_feed(at("10:00", "11:00"), price=[1, 2]).resample(every)


@pytest.mark.parametrize(
    "transform",
    [
        lambda feed: feed.resample("1s"),
        lambda feed: feed.hours("09:00", "10:00"),
        lambda feed: feed.between("2024-01-02"),
        lambda feed: feed.by_day(),
    ],
)
def test_time_needs_a_clock(transform):
    with pytest.raises(bt.BtcoreError, match="needs a clock"):
        transform(bt.feeds.from_prices([1, 2]))


def test_sampling_by_count_restarts_in_each_episode():
    feed = bt.feeds.from_prices(np.arange(10.0).reshape(2, 5)).sample(ticks=2)
    assert (feed.marks(0).tolist(), feed.episodes) == ([1, 3, 4, 6, 8, 9], 2)


def test_sampling_by_move():
    feed = bt.feeds.from_prices([100, 100.05, 100.1, 100.15, 100.05, 100, 100.01]).sample(move=0.1)
    assert feed.marks(0).tolist() == [100, 100.1, 100, 100.01]


def test_bars_of_trades_never_fill_at_a_print_of_the_same_time():
    feed = frame_feed(at("10:00", "10:01", "10:01", "10:02", "10:03"), price=range(5), size=[1] * 5)
    assert fill_prices(feed.sample(ticks=2)) == [4]


def test_sampling_does_not_make_yesterdays_quote_fresh():
    a = frame_feed(at("2024-01-03 10:00", "2024-01-03 10:01"), price=[1, 2])
    b = frame_feed(at("10:00", "2024-01-03 10:01"), price=[5, 6])
    assert fill_prices(bt.feeds.join(a, b).sample(ticks=2)) == [6]


def test_hours_dates_and_days():
    hours = pl.datetime_range(pl.datetime(2024, 3, 9), pl.datetime(2024, 3, 12), "1h", eager=True)
    stamps = hours.dt.replace_time_zone("UTC")
    feed = frame_feed(stamps, NEW_YORK, price=range(len(hours)))
    session = feed.hours("9:30", "11:00")
    assert utc(session) == ["2024-03-09 15:00", "2024-03-10 14:00", "2024-03-11 14:00"]
    assert noted(session, "09:30:00 to 11:00:00: 70")
    assert feed.hours("23:00", "01:00").ticks == 6
    assert feed.between("2024-03-10", "2024-03-10").ticks == 23
    assert feed.between(end="2024-03-09 01:00").ticks == 6
    assert np.diff(feed.by_day().episode_edges).tolist() == [5, 24, 23, 21]
    with pytest.raises(bt.BtcoreError, match="runs from 2024-03-08 19:00:00"):
        feed.between("2025-01-01")


def test_hours_keep_the_bars_that_lie_within():
    bars = frame_feed(at("09:00", "09:30", "10:00", "10:30"), open=range(4), close=range(4))
    assert column(bars.hours("09:30", "10:30"), "open") == [1, 2]


def test_the_kth_rows_at_a_time_form_its_kth_tick():
    a = frame_feed(at("10:00", "10:01", "10:01", "10:01"), price=[1, 2, 3, 4])
    b = frame_feed(at("10:01", "10:01", "10:02"), price=[5, 6, 7])
    feed = bt.feeds.join(A=a, B=b)
    assert [series.ticks.tolist() for series in feed.series] == [[0, 1, 2, 3], [1, 2, 4]]
    assert np.shares_memory(feed.series[1].columns["price"], b.series[0].columns["price"])
    seen = feed.to_frame().filter(asset="B")
    assert seen.select("mid", "carried").rows() == [(5, False), (6, False), (6, True), (7, False)]


def test_joins_that_cannot_be_aligned_are_refused():
    short, long = bt.feeds.from_prices([1, 2]), bt.feeds.from_prices([1, 2, 3])
    timed = frame_feed(at("10:00", "2024-01-03 10:00"), price=[1, 2])
    assert bt.feeds.join(short, short).names == ("asset", "asset_2")
    for feeds in [(short, long), (short, timed), (timed.by_day(), timed), ([short, short],), ()]:
        with pytest.raises(bt.BtcoreError):
            bt.feeds.join(*feeds)


@st.composite
def feeds(draw):
    """Up to three assets of any kind on a coarse clock, so that times tie and fall on midnights."""
    parts = []
    for _ in range(draw(st.integers(1, 3))):
        steps = draw(st.lists(st.sampled_from([0, 1, 1, 2, 5, 30]), min_size=1, max_size=12))
        time = 1710028800 * 10**9 + np.cumsum(steps) * HOUR
        rng = np.random.default_rng(draw(st.integers(0, 9)))
        values = np.where(rng.random((2, len(time))) < 0.15, np.nan, rng.random((2, len(time))))
        values[:, 0] = 0.5
        fields = draw(st.sampled_from([("bid", "ask"), ("price", "size"), ("open", "close")]))
        columns = dict(zip(fields, values, strict=True), halted=values[0] < 0.2)
        frame = pl.DataFrame({"time": time, **columns}).unique(
            "time" if "open" in fields else None, keep="first", maintain_order=True
        )
        kind = "trades" if "size" in fields else None
        parts.append(bt.feeds.from_frame(frame, bar="1h", kind=kind))
    return bt.feeds.join(*parts, tz=draw(st.sampled_from(["UTC", NEW_YORK])))


TRANSFORMS = [
    *(lambda feed, every=every: feed.resample(every) for every in ("30m", "2h", "7h", "1d", "2d")),
    lambda feed: feed.sample(ticks=3),
    lambda feed: feed.sample(move=0.3),
    lambda feed: feed.hours("22:00", "21:00"),
    lambda feed: feed.between("2024-03-10 02:00+00:00"),
    lambda feed: feed.by_day(),
    lambda feed: feed.by_day(),
    lambda feed: feed.mids(),
]


@given(feeds(), st.lists(st.sampled_from(TRANSFORMS), min_size=1, max_size=3), st.integers(1, 4))
def test_transforms_give_the_same_bits_in_any_chunks(feed, transforms, size):
    stream = bt.feeds.Stream(
        lambda notes, whole=feed: whole.chunks(size), feed.names, feed.zone, {}
    )
    for transform in transforms:
        stream = transform(stream)
    try:
        for transform in transforms:
            feed = transform(feed)
    except bt.BtcoreError:
        with pytest.raises(bt.BtcoreError, match="No tick"):
            stream.collect()
    else:
        assert_same(stream.collect(), feed)


@given(
    st.lists(st.integers(0, 4 * 24 * 4), min_size=1, max_size=20), st.sampled_from([1, 3, 4, 16])
)
def test_resampling_agrees_with_the_rule_written_out(quarters, step):
    quarters = sorted(quarters)
    expected = {}
    for day in sorted({quarter // 96 for quarter in quarters}):
        today = [quarter for quarter in quarters if quarter // 96 == day]
        for label in range(-(-today[0] // step) * step, today[-1] + step, step):
            expected[label] = max(n for n, quarter in enumerate(quarters) if quarter <= label)
    start, prices = 1704153600, list(range(len(quarters)))
    feed = frame_feed([start + 900 * quarter for quarter in quarters], bid=prices, ask=prices)
    feed = feed.resample(f"{15 * step}m")
    labels = (feed.time // 10**9 - start) // 900
    assert dict(zip(labels.tolist(), column(feed, "bid"), strict=True)) == expected


def test_midnight_is_no_night_for_a_market_that_never_closes():
    feed = frame_feed(1704153600 + 3_600 * np.arange(72), price=range(72))
    assert stretches(feed).edges.tolist() == [0, 72]
    assert stretches(feed.hours("01:00", "23:30")).edges.tolist() == [0, 23, 46, 69]


def test_a_break_in_the_hours_outlasts_a_join():
    feed = frame_feed(at("16:30", "20:00"), price=[1, 2]).hours("20:00", "17:00")
    assert clock(bt.feeds.join(feed, feed).resample("1h")) == ["17:00", "20:00"]


def test_only_volumes_that_are_known_and_of_the_row_add_up():
    times = at(*(f"10:00:0{second}" for second in range(1, 6)))
    trades = frame_feed(times, price=range(5), size=[1] * 5, open=[1] * 5, volume=range(11, 16))
    assert [column(trades.resample("1m"), name) for name in ("volume", "day_volume")] == [[5], [15]]
    bars = frame_feed(times, open=range(5), close=range(5), volume=[None, None, 1, None, 2])
    assert column(bars.sample(ticks=2), "volume") == [None, 1, 2]


def test_a_quote_is_not_sampled_into_the_midnight_that_begins_the_next_day():
    a = frame_feed(at("2024-01-03 00:00", "2024-01-03 10:01"), price=[1, 2])
    b = frame_feed(at("10:00", "2024-01-03 10:01"), price=[5, 6])
    assert column(bt.feeds.join(a, b).sample(ticks=2), "price", 1) == [6]


def test_a_join_says_once_what_its_feeds_share():
    feed = frame_feed(at("10:00", "10:01"), price=[1, None])
    notes = bt.feeds.join(a=feed, b=feed).notes
    assert [note[:9] for note in notes] == ["a, b: The", "a: Missin", "b: Missin"]
