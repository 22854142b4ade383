"""Zones, units, spellings and order of times, and when bars become known."""

import os
import subprocess
import sys
from datetime import date, datetime

import pandas as pd
import polars as pl
import pytest
from feed_checks import column, fill_prices, frame_feed, noted, utc

import btcore as bt

JANUARY_2 = 1704153600_000_000_000
NEW_YORK = "America/New_York"


def quotes(*times, header="time"):
    return f"{header},bid,ask\n" + "".join(f'"{time}",1,2\n' for time in times)


def bars(*times):
    return "time,open,close\n" + "".join(f"{t},{n},{n}.5\n" for n, t in enumerate(times, 1))


def test_bars_are_known_at_their_end():
    hourly = frame_feed(["2024-01-02 09:00", "2024-01-02 10:00"], open=[99, 101], close=[100, 110])
    ticks = frame_feed([f"2024-01-02 {at}" for at in ("09:30", "10:15", "11:00")], price=[1, 2, 3])
    feed = bt.feeds.join(ticks, hourly)
    seen = dict(zip(utc(feed), pl.Series(feed.marks(1)).fill_nan(None), strict=True))
    assert seen == {
        "2024-01-02 09:30": None,
        "2024-01-02 10:00": 100,
        "2024-01-02 10:15": 100,
        "2024-01-02 11:00": 110,
    }
    assert fill_prices(feed) == [101]


def test_daylight_saving_whatever_the_hosts_zone(write):
    path = write(quotes("2024-03-08 09:30", "2024-03-11 09:30"))
    feed = bt.feeds.read(path, tz=NEW_YORK)
    assert utc(feed) == ["2024-03-08 14:30", "2024-03-11 13:30"]
    code = f"import btcore; print(btcore.feeds.read({str(path)!r}, tz={NEW_YORK!r}).time.tolist())"
    environment = os.environ | {"TZ": "Asia/Tokyo"}
    printed = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
    assert printed.strip() == str(feed.time.tolist())


@pytest.mark.parametrize("time", ["2024-03-10 02:30", "2024-11-03 01:30"])
def test_a_time_that_happens_never_or_twice_is_named(read, time):
    with pytest.raises(bt.BtcoreError, match=f"sample.csv, row 3.*{time}.*twice or never"):
        read(quotes("2024-03-08 09:30", time), tz=NEW_YORK)


@pytest.mark.parametrize("times", [(2, 1, 2), (1704153602, 1704153601, 1704153602)])
def test_rows_out_of_order_are_sorted_stably(read, times):
    feed = read("t,price\n{},101\n{},100\n{},102\n".format(*times))
    assert feed.marks(0).tolist() == [100, 101, 102]
    assert noted(feed, "stable sort")


def test_newest_first_is_simply_reversed(read):
    feed = read("time,price\n2024-01-02 10:01,3\n2024-01-02 10:01,2\n2024-01-02 10:00,1\n")
    assert feed.marks(0).tolist() == [1, 2, 3]
    assert noted(feed, "newest first")


def test_two_legs_move_together():
    class Spread(bt.Strategy):
        a: int = 0

        def on_tick(self, ctx):
            ctx.record("spread", ctx.mid(self.a) - 2 * ctx.mid(1 - self.a))

    times = ["2024-01-02 10:00", "2024-01-02 10:01"]
    a, b = frame_feed(times, price=[100, 101]), frame_feed(times, price=[50, 50.5])
    for index, feed in enumerate([bt.feeds.join(a, b), bt.feeds.join(b, a)]):
        assert bt.backtest(Spread(a=index), feed, compiled=False).ticks["spread"].to_list() == [
            0,
            0,
        ]


def test_a_late_decimal(read):
    assert read("price\n" + "100\n" * 100_000 + "100.5\n").marks(0)[-2:].tolist() == [100, 100.5]
    assert read("price;signal\n" + "100;1\n" * 100_000 + "100,5;1\n").marks(0)[-1] == 100.5


@pytest.mark.parametrize("field", ["price", "mid"])
@pytest.mark.parametrize(
    "time",
    [
        *(pd.to_datetime(["2024-01-02"]).as_unit(unit) for unit in ("s", "ms", "us", "ns")),
        *(pl.Series([datetime(2024, 1, 2)], dtype=pl.Datetime(unit)) for unit in ("ms", "ns")),
        pl.Series([date(2024, 1, 2)]),
        *([JANUARY_2 // 10**power] for power in (9, 6, 3, 0)),
    ],
)
def test_time_units(time, field):
    library = pd if isinstance(time, pd.Index) else pl
    feed = bt.feeds.from_frame(library.DataFrame({"time": time, field: [1.0]}))
    assert feed.time.tolist() == [JANUARY_2]


def test_epochs_never_pass_through_a_float(read):
    assert (read(quotes(JANUARY_2 + 1, JANUARY_2 + 3)).time - JANUARY_2).tolist() == [1, 3]
    feed = read(quotes("1704153600.000000001", "1704153600.123456789"))
    assert (feed.time - JANUARY_2).tolist() == [1, 123456789]


def test_the_unit_of_epochs_may_change_within_a_file(read):
    assert (read(quotes(1704153600001, 1704153600002000)).time - JANUARY_2).tolist() == [1e6, 2e6]


@pytest.mark.parametrize(
    "text",
    [
        "2024-01-31T21:30:00Z",
        "2024-01-31 21:30",
        "2024-01-31 16:30:00.000-05:00",
        "2024-02-01T03:00:00+0530",
        "2024-01-31 21:30:00 UTC",
        "2024-01-31 16:30:00 EST",
        "2024-01-31 21:30:00,000",
        "20240131 16:30:00 America/New_York",
        "2024/1/31 21:30",
        "2024.01.31 21:30",
        "31.01.2024 23:30:00.000 GMT+0200",
        "31/01/24 21:30",
        "1/31/2024 9:30 PM",
        "1/31/2024 9:30:00 pm",
        "31 Jan 2024 21:30",
        "31-JAN-24 21:30",
        "January 31, 2024, 21:30",
        "Wed, 31 Jan 2024 21:30:00 GMT",
        "20240131 213000",
        "20240131T213000Z",
        "20240131213000",
        "202401312130",
        "1706736600.0",
        "1,706,736,600",
    ],
)
def test_spellings_of_one_time(read, text):
    assert utc(read(quotes(text, text))) == ["2024-01-31 21:30"] * 2


@pytest.mark.parametrize(
    ("day", "time"),
    [("2024-01-31", "9:30"), ("20240131", "93000"), ("31/01/2024", "0930"), ("45322", "09:30:00")],
)
def test_date_and_time_apart(read, day, time):
    assert utc(read("Date,Time,Price\n" + f"{day},{time},1\n" * 2)) == ["2024-01-31 09:30"] * 2


def test_spreadsheet_serials_and_mixed_spellings(read):
    assert utc(read(quotes(45322, 45322.5, header="Date"))) == ["2024-01-31", "2024-01-31 12:00"]
    assert utc(read(quotes("2024-01-31", "2024-01-31 12:00"))) == ["2024-01-31", "2024-01-31 12:00"]


def test_the_order_of_dates_is_found_or_asked_for(read, write):
    ambiguous = ["03/04/2024 10:00"] * 9_000
    with pytest.raises(bt.BtcoreError, match=r"row 2.*03/04/2024.*date_order="):
        read(quotes(*ambiguous))
    assert utc(read(quotes(*ambiguous), date_order="month-first"))[0] == "2024-03-04 10:00"
    assert utc(read(quotes(*ambiguous, "13/04/2024 10:00")))[0] == "2024-04-03 10:00"
    write(quotes(*ambiguous[:2]), "days/1.csv")
    folder = write(quotes("03/13/2024 10:00"), "days/2.csv").parent
    assert utc(bt.feeds.read(folder))[0] == "2024-03-04 10:00"


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (("13/04/2024", "04/14/2024"), "row 3"),
        (("2024-01-02", "9999-12-31"), "row 3.*outside the years"),
        (("02/13/2024", "02/13/0224"), "row 3.*outside the years"),
        (("2024-01-02", "2024-02-30"), "row 3.*not a date"),
        ((1704153600, 1704153601, "17041"), "row 4"),
        (("09:30", "09:31"), "date="),
        ((34200.5, 34201.5), "time_unit="),
    ],
)
def test_times_that_cannot_be_trusted_are_refused(read, times, message):
    with pytest.raises(bt.BtcoreError, match=message):
        read(quotes(*times))


def test_times_of_day_with_a_date_given(read):
    for times in (("09:30", "09:31"), (34200, 34260)):
        feed = read(quotes(*times), date="2024-01-02", tz=NEW_YORK)
        assert utc(feed) == ["2024-01-02 14:30", "2024-01-02 14:31"]


def test_daily_rows_are_known_at_the_next_midnight(read):
    days = ["2024-03-08", "2024-03-10", "2024-03-11"]
    known = ["2024-03-09 05:00", "2024-03-11 04:00", "2024-03-12 04:00"]
    assert utc(read(bars(*days), tz=NEW_YORK)) == known
    for header in ("Date,A,B", "Date,price,volume", "time,close,x"):
        feed = read(f"{header}\n" + "".join(f"{day},1,2\n" for day in days), tz=NEW_YORK)
        assert (utc(feed), feed.series[0].kind.name) == (known, "PRICES")
    unnamed = pd.DataFrame({"A": 1.0, "B": 2.0}, pd.bdate_range("2024-01-01", periods=9))
    assert utc(bt.feeds.from_frame(unnamed))[0] == "2024-01-02"


def test_monthly_bars_are_known_when_the_month_is_over(read):
    feed = read(bars("2024-01-01", "2024-02-01", "2024-03-01"))
    assert utc(feed) == ["2024-02-01", "2024-03-01", "2024-04-01"]


def test_monthly_closes_are_known_when_their_month_is_over(read):
    assert utc(read("date,A\n2024-01,1\n2024-02,2\n2024-03,3\n"))[:2] == [
        "2024-02-01",
        "2024-03-01",
    ]
    assert utc(read("date,A\n2024-01-31,1\n2024-02-29,2\n")) == ["2024-02-01", "2024-03-01"]


def test_a_short_first_bar_does_not_shorten_the_others(read):
    feed = read(bars(*(f"2024-01-02 {at}" for at in ("09:30", "10:00", "11:00", "12:00"))))
    assert [time[11:] for time in utc(feed)] == ["10:00", "11:00", "12:00", "13:00"]


def test_irregular_bars_last_until_the_next_begins(read):
    starts = [1704153600 + n * (n + 1) for n in range(8)]
    assert (read(bars(*starts)).time[:-1] // 10**9).tolist() == starts[1:]


def test_label_and_length_of_bars_can_be_given(read):
    text = bars("2024-01-02 10:00", "2024-01-02 10:05")
    assert utc(read(text, label="end")) == ["2024-01-02 10:00", "2024-01-02 10:05"]
    assert utc(read(text.replace("time", "close_time"))) == ["2024-01-02 10:00", "2024-01-02 10:05"]
    assert utc(read(text, bar="1m")) == ["2024-01-02 10:01", "2024-01-02 10:06"]
    assert fill_prices(read(text, label="end")) == [2]


def test_a_repeated_bar_is_dropped_and_counted(read):
    feed = read(bars("2024-01-02", "2024-01-02", "2024-01-03"))
    assert column(feed, "open") == [2, 3]
    assert noted(feed, "same time: 1")


def test_bars_of_several_assets_without_a_known_symbol_column_are_refused(read):
    text = "date,firm,close\n" + "".join(f"2024-01-0{d},{f},1\n" for d in "234" for f in "AB")
    with pytest.raises(bt.BtcoreError, match="'symbol'"):
        read(text)
    assert read(text, columns={"symbol": "firm"}).names == ("A", "B")


@pytest.mark.parametrize(
    ("header", "days", "known"),
    [
        ("A,B", "01-01 02-01 03-01 04-01 04-17", "02-01 03-01 04-01 04-17"),
        ("A,B", "01-02 02-01 03-01 04-01 05-01", "02-01 03-01 04-01 05-01"),
        ("A,B", "01-02 01-08 01-15 01-22 01-29", "01-08 01-15 01-22 01-29"),
        ("open,close", "01-31 02-29 03-28 04-30 05-14", "02-01 03-01 03-29 05-01"),
    ],
)
def test_a_holiday_or_a_part_period_does_not_move_the_other_rows(read, header, days, known):
    feed = read(f"date,{header}\n" + "".join(f"2024-{day},1,2\n" for day in days.split()))
    assert [time[5:] for time in utc(feed)[:4]] == known.split()


def test_fractions_of_every_length_in_one_column(read):
    fractions = ["123456789"[:length] for length in (3, 0, 6, 9, 1, 2, 4, 8)]
    feed = read(quotes(*(f"2024-01-02 00:00:00.{digits}".rstrip(".") for digits in fractions)))
    assert (feed.time - JANUARY_2).tolist() == sorted(int(f.ljust(9, "0")) for f in fractions)
    with pytest.raises(bt.BtcoreError, match=r"row 3.*outside the years"):
        read(quotes("2024-01-02 00:00:00.123456789", "2724-01-02 00:00:00.123456789"))


@pytest.mark.parametrize("days", [2, 3, 5])
def test_bars_of_a_few_days_are_known_when_those_are_over(read, days):
    dates = [f"2024-01-{1 + days * n:02}" for n in range(7)]
    assert utc(read(bars(*dates[:-1]))) == dates[1:]


def test_weekly_closes_dated_by_fridays_are_not_delayed_by_their_length(read):
    feed = read("date,close\n2024-01-05,1\n2024-01-12,2\n", bar="7d")
    assert utc(feed) == ["2024-01-06", "2024-01-13"]


def test_beside_ticks_a_bar_that_ends_at_midnight_belongs_to_the_day_before(write):
    daily = write(bars("2024-01-02", "2024-01-03"), "A.csv")
    ticks = write("time,bid,ask\n2024-01-02 10:00,1,2\n2024-01-03 10:00,1,2\n", "B.csv")
    joined = bt.feeds.join(bt.feeds.read(daily), bt.feeds.read(ticks))
    for feed in (bt.feeds.read([daily, ticks]), joined):
        assert feed.by_day().episode_edges.tolist() == [0, 2, 4]


def long_bars(days, close, symbols="AB"):
    rows = (f"2024-01-{day:02},{symbol},{close},{close}\n" for day in days for symbol in symbols)
    return "date,symbol,open,close\n" + "".join(rows)


@pytest.mark.parametrize("direction", [1, -1])
def test_the_later_of_overlapping_downloads_of_many_assets_is_used(write, tmp_path, direction):
    for first in range(1, 6):
        write(long_bars(range(first, first + 4)[::direction], first), f"{first}.csv")
    assert column(bt.feeds.read(tmp_path), "close") == [1, 2, 3, 4, 5, 5, 5, 5]


@pytest.mark.parametrize("days", [2, 15])
def test_copies_of_files_of_many_assets_add_nothing(write, tmp_path, days):
    for folder in "abc":
        for first in (1, 1 + days):
            write(long_bars(range(first, first + days), 1), f"{folder}/{first}.csv")
    feed = bt.feeds.read(tmp_path)
    assert (feed.names, feed.ticks) == (("A", "B"), 2 * days)


def test_two_bars_of_an_asset_in_each_days_file_are_refused(write, tmp_path):
    for day in range(1, 6):
        write(long_bars([day], day, "AAB"), f"{day}.csv")
    with pytest.raises(bt.BtcoreError, match="several bars or closes of A"):
        bt.feeds.read(tmp_path)


@pytest.mark.parametrize("middle", [15, 16])
def test_half_monthly_bars_are_never_known_before_they_end(read, middle):
    dates = [f"2023-{month:02}-{day:02}" for month in range(1, 9) for day in (1, middle)]
    known = utc(read(bars(*dates[:-1])))
    assert known[:-1] == dates[1:-1]
    assert known[-1] >= dates[-1]
