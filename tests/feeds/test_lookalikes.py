"""Ordinary tables that could be taken for something else, and so give a plausible wrong number."""

import numpy as np
import pandas as pd
import pytest
from feed_checks import column, fill_prices, frame_feed, noted, utc

import btcore as bt


def minutes(header, row, count=12):
    return f"time,{header}\n" + "".join(f"2024-01-02 10:{n:02},{row(n)}\n" for n in range(count))


def days(header, row):
    return f"date,{header}\n" + "".join(f"2024-01-{n + 2:02},{row(n)}\n" for n in range(8))


def test_daily_quotes_are_not_a_day_ahead_of_daily_closes(read):
    quotes = read(days("bid,ask", lambda n: f"{99 + n},{101 + n}"), "a.csv")
    closes = read(days("close", lambda n: 100 + n), "b.csv")
    both = bt.feeds.join(quotes, closes)
    assert utc(both)[0] == "2024-01-03"
    assert both.marks(0).tolist() == both.marks(1).tolist() == list(range(100, 108))


@pytest.mark.parametrize(
    ("header", "options"), [("bid,ask", {}), ("price,size", {"kind": "trades"})]
)
def test_ticks_with_only_a_date_are_all_kept(read, header, options):
    rows = "".join(f"2024-01-02,{n},20\n" for n in range(1, 9))
    assert read(f"date,{header}\n{rows}", **options).ticks == 8


@pytest.mark.parametrize(("header", "first_fill"), [("bid,ask", 102), ("price,size", 101)])
def test_ticks_that_repeat_the_days_open_do_not_fill_at_it(read, header, first_fill):
    feed = read(minutes(f"{header},open,close", lambda n: f"{100 + n},{102 + n},90,95"))
    assert fill_prices(feed) == [first_fill]
    assert (utc(feed)[0], column(feed, "day_open")[0]) == ("2024-01-02 10:00", 90)
    assert noted(feed, "day_open")


@pytest.mark.parametrize(
    "header", ["BidOpen,BidClose,AskOpen,AskClose", "bid_open,bid_close,ask_open,ask_close"]
)
def test_bars_of_bid_and_ask_are_one_assets_closing_quotes(read, header):
    feed = read(minutes(header, lambda n: f"{n + 1},{n + 2},{n + 3},{n + 4}"))
    assert (feed.assets, utc(feed)[0], fill_prices(feed)) == (1, "2024-01-02 10:01", [4])


def test_bars_read_as_quotes_are_still_known_at_their_end(read):
    text = minutes("open,close,bid,ask", lambda n: f"{n},{n + 1},{n},{n + 2}")
    assert utc(read(text, kind="quotes"))[0] == "2024-01-02 10:01"


def test_an_adjusted_close_is_never_traded_against_raw_opens(read):
    text = days("Open,High,Low,Close,Adj Close", lambda n: f"{100 + n},120,90,{101 + n},{50 + n}")
    with pytest.raises(bt.BtcoreError, match=r"'Adj Close' mostly lies outside.*kind='prices'"):
        read(text, columns={"close": "Adj Close"})
    assert fill_prices(read(text, columns={"price": "Adj Close"})) == [50]


def test_a_symbol_under_an_unknown_header_is_not_one_leaping_asset(read):
    text = minutes("coin,price,size", lambda n: f"{'AB'[n % 2]},{100 * (1 + n % 2) + n / 10},1")
    with pytest.raises(bt.BtcoreError, match=r"columns=\{'symbol': 'coin'\}"):
        read(text)
    assert read(text, columns={"symbol": "coin"}).names == ("A", "B")
    assert read(minutes("venue,price,size", lambda n: f"{'AB'[n % 2]},{100 + n},1")).assets == 1


def test_volumes_beside_bare_tickers_are_not_assets(read):
    feed = read(days("A,B,A_volume,B_volume", lambda n: "1,2,30,40"))
    assert (feed.names, column(feed, "price", 1)[0], column(feed, "volume", 1)[0]) == (
        ("A", "B"),
        2,
        40,
    )


@pytest.mark.parametrize(
    ("times", "options", "first"),
    [
        ((93000123, 93100000), {}, "2024-01-02 09:30:00.123"),
        ((34200, 34201), {"time_unit": "s"}, "2024-01-02 09:30"),
        ((34200123, 34299000), {"time_unit": "ms"}, "2024-01-02 09:30:00.123"),
        ((34200, 34201), {"time_unit": "s", "tz": "America/New_York"}, "2024-01-02 14:30"),
    ],
)
def test_a_number_beside_a_date_is_a_time_of_day(read, times, options, first):
    rows = "".join(f"20240102,{time},1,2\n" for time in times)
    assert utc(read(f"date,time,bid,ask\n{rows}", **options))[0] == first


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("date,time,price\n2024-01-02,9,1\n2024-01-02,10,2\n", "row 2.*no clear form"),
        ("date,time,price\n2024-01-02,34200000,1\n2024-01-02,34299000,2\n", "time_unit="),
        ("year,month,day,close\n2024,1,31,1\n2024,2,1,2\n", "separate columns"),
        ("date,close\n24-01-02,1\n24-01-03,2\n24-01-04,3\n", "row 2.*year first"),
    ],
)
def test_times_that_would_be_scrambled_are_refused(read, text, message):
    with pytest.raises(bt.BtcoreError, match=message):
        read(text)


def test_two_digit_years_stay_in_order_across_1969(read):
    feed = read("date,close\n12/30/68,1\n01/02/70,2\n01/02/24,3\n")
    assert utc(feed) == ["1968-12-31", "1970-01-03", "2024-01-03"]


def test_offsets_without_a_zone_say_that_hours_are_utc(read):
    text = "time,price\n2024-01-02 09:30:00{0},1\n2024-01-02 09:31:00{0},2\n"
    assert noted(read(text.format("-05:00")), "those of UTC")
    assert not noted(read(text.format("-05:00"), tz="America/New_York"), "those of UTC")
    assert not noted(read(text.format("+00:00")), "those of UTC")


def test_resampling_does_not_fill_the_break_of_overnight_hours():
    times = [f"2024-01-02 {at}" for at in ("00:30", "02:30", "12:00", "22:30", "23:30")]
    feed = frame_feed(times, price=[1, 2, 3, 4, 5]).hours("22:00", "04:00").resample("1h")
    assert [stamp[11:13] for stamp in utc(feed)] == ["01", "02", "03", "23", ""]
    assert column(feed, "price") == [1, 1, 2, 4, 5]


@pytest.mark.parametrize(
    ("dates", "known"),
    [
        (["2024-01-31", "2024-02-29", "2024-03-31"], ["2024-02-01", "2024-03-01", "2024-04-01"]),
        (["2024-03-01", "2024-03-08", "2024-03-15"], ["2024-03-02", "2024-03-09", "2024-03-16"]),
    ],
)
def test_bars_dated_by_their_last_day_do_not_sell_an_open_that_has_passed(read, dates, known):
    rows = "".join(f"{date},{10 + n},{20 + n}\n" for n, date in enumerate(dates))
    bars = read(f"date,open,close\n{rows}", tz="America/New_York")
    assert [stamp[:10] for stamp in utc(bars)] == known
    assert (fill_prices(bars), fill_prices(bars, start=1)) == ([11], [12])
    within_the_second = frame_feed([f"{dates[1][:8]}06 12:00", "2024-05-01 12:00"], price=[1, 1])
    assert fill_prices(bt.feeds.join(within_the_second, bars), start=1) == [12]


def test_a_stacked_pandas_frame_keeps_its_assets_and_its_zone(read):
    times = pd.date_range("2024-01-02 09:00", periods=4, freq="min", tz="Japan")
    stacked = pd.concat({"A": pd.Series(1.0, times), "B": pd.Series(2.0, times)})
    assert bt.feeds.from_frame(stacked).zone == "Japan"
    for feed in bt.feeds.from_frame(stacked.swaplevel()), read(stacked.rename("price").to_csv()):
        assert (feed.names, feed.ticks, column(feed, "price", 1)) == (("A", "B"), 4, [2] * 4)


@pytest.mark.parametrize("assets", ["A", "A,B"])
def test_a_counter_and_a_signal_are_not_assets(read, assets):
    prices = assets.replace("A", "5").replace("B", "6")
    feed = read(f"n,{assets},my_signal\n" + "".join(f"{n},{prices},-1\n" for n in range(20)))
    assert (",".join(feed.names), column(feed, "my_signal")[0]) == (assets, -1)


def test_epochs_that_a_spreadsheet_rounded_are_refused(read):
    with pytest.raises(bt.BtcoreError, match=r"row 2.*rounded"):
        read("time,price\n1.70419E+12,1\n1.70419E+12,2\n")
    assert utc(read("time,price\n1.7041536e+09,1\n1.70415366e+09,2\n"))[1] == "2024-01-02 00:01"


@pytest.mark.parametrize("rows", [20, 3_000])
@pytest.mark.parametrize("opening", [bt.feeds.read, lambda path: bt.feeds.stream(path).collect()])
def test_assets_saved_one_after_another_are_not_dealt_together(write, small_blocks, rows, opening):
    def table(levels):
        times = pd.date_range("2024-01-02 10:00", periods=rows, freq="s")
        bids = pd.Series(range(rows)) % 7 / 100
        quotes = [
            pd.DataFrame(
                {"time": times, "desk": desk, "bid": level + bids, "ask": level + bids + 1}
            )
            for desk, level in levels.items()
        ]
        return write(pd.concat(quotes).to_csv(index=False))

    assert opening(table({"east": 100, "west": 100.01})).ticks == 2 * rows
    stacked = table({"east": 100, "west": 250})
    with pytest.raises(bt.BtcoreError, match="times start over"):
        opening(stacked)
    assert bt.feeds.read(stacked, columns={"symbol": "desk"}).names == ("east", "west")
    assert bt.feeds.read(stacked, name="one").ticks == 2 * rows


def test_one_asset_that_was_sorted_by_price_is_put_back_in_order(read):
    prices = 100 + np.random.default_rng(0).normal(size=2_000).cumsum().round(4)
    frame = pd.DataFrame({"date": pd.date_range("2015-01-01", periods=2_000), "close": prices})
    feed = read(frame.sort_values("close").to_csv(index=False))
    assert feed.marks(0).tolist() == prices.tolist()
