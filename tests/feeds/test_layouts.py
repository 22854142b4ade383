"""What columns are taken to be, and how several files become one feed."""

import zipfile
from itertools import product

import pytest
from feed_checks import assert_same, column, noted, utc

import btcore as bt


def table(header, *rows, day="2024-01-02"):
    lines = (f"{day} 10:0{minute},{row}\n" for minute, row in enumerate(rows))
    return f"time,{header}\n" + "".join(lines)


@pytest.mark.parametrize(
    ("header", "kind", "fields"),
    [
        ("Bid Price,Offer,BidQty,ask_size", "QUOTES", "bid ask bid_size ask_size"),
        ("bid1,ask1,bid2,ask2", "QUOTES", "bid ask bid_1 ask_1"),
        ("bid_px_00,ask_px_00,ask_px_01,ask_sz_01", "QUOTES", "bid ask ask_1 ask_size_1"),
        ("Trade Price,Trade Size,Trade Side,x", "TRADES", "price size side x"),
        ("price,qty,side,RSI", "TRADES", "price size side RSI"),
        ("last,volume,hold_time,x", "TRADES", "price size hold_time x"),
        ("Open,Close,Adj Close,Vol.", "BARS", "open close adj_close volume"),
        ("mid,a,b,c", "PRICES", "price a b c"),
        ("PRICE,RSI,MACD,ADX", "PRICES", "price RSI MACD ADX"),
    ],
)
def test_usual_headers(read, header, kind, fields):
    (series,) = read(table(header, "1,2,1,4", "1,2,1,4")).series
    assert (series.kind.name, set(series.columns)) == (kind, set(fields.split()))


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("A,B,C,V", "A B C V"),
        ("HD,LOW,PX,DAY", "HD LOW PX DAY"),
        ("7203,6758,9984,8306", "7203 6758 9984 8306"),
        ("A_bid,A_ask,B_bid,B_ask", "A B"),
        ("Open X.L,Close X.L,Open Y,Close Y", "X.L Y"),
    ],
)
def test_wide_tables(read, header, names):
    assert read(table(header, "1.5,2,3,4", "1,2,3,4")).names == tuple(names.split())


def test_bars_under_unknown_headers_are_not_four_assets(read):
    rows = ["10,12,9,11", "11,12,8,9", "9,11,9,10", "10,13,10,12", "12,12,10,11"]
    with pytest.raises(bt.BtcoreError, match="'Hoch' and 'Tief' behave as the high and low"):
        read(table("Erster,Hoch,Tief,Schluss", *rows))
    assert read(table("Erster,Hoch,Tief,Schluss", *rows), kind="prices").assets == 4
    assert column(read(table("o,h,l,c", *rows)), "close") == [11, 9, 10, 12, 11]
    assert read(table("A,B,C,D", *(row.replace(",", ",5", 1) for row in rows))).assets == 4


def test_dates_and_times_are_found_under_any_header(read):
    feed = read("Tag;Uhrzeit;Bid;Ask\n31.01.2024;10:00;1;2\n31.01.2024;10:01;1;2\n")
    assert utc(feed) == ["2024-01-31 10:00", "2024-01-31 10:01"]


def test_an_asset_that_lists_late_has_missing_prices(read):
    feed = read("A,B\n" + "1,\n" * 20_000 + "2,3\n")
    assert column(feed, "price", 1)[-2:] == [None, 3]


def test_a_long_table_in_any_order(read):
    text = "ticker,time,price\nB,1704153601,1\nB,1704153602,2\nA,1704153600,3\na ,1704153602,4\n"
    feed = read(text)
    assert feed.names == ("B", "A")
    assert [series.ticks.tolist() for series in feed.series] == [[1, 2], [0, 2]]
    assert not noted(feed, "order")
    assert read(text, assets=["A"]).marks(0).tolist() == [3, 4]


def test_files_without_a_header(read):
    assert column(read("1.5\n2\n"), "price") == [1.5, 2]
    bars = read("2024.01.02,10:00,2,4,1,3,9\n2024.01.02,10:01,3,5,2,4,9\n")
    assert (column(bars, "close"), utc(bars)[0]) == ([3, 4], "2024-01-02 10:01")
    assert read(",0,1\n0,5,6\n1,7,8\n").names == ("0", "1")
    quotes = read("9,2024-01-02,1\n8,2024-01-03,2\n", columns={"time": 1, "bid": 2, "ask": 0})
    assert column(quotes, "ask") == [9, 8]


def test_strategies_read_signals_sizes_and_depth(read):
    class Look(bt.Strategy):
        def on_tick(self, ctx):
            ctx.record("seen", ctx.column("Alpha") + ctx.bid_size(0, 1) + ctx.ask(0, 1))

    feed = read(table("bid,ask,bid_1,ask_1,bid_size_1,Alpha", "1,2,0,3,10,100", "1,2,0,4,20,200"))
    assert bt.backtest(Look(), feed).ticks["seen"].to_list() == [113, 224]


def test_a_users_own_quotes_can_mark_trades(read):
    text = table("bid,ask,trade_price,trade_size,trade_side", "1,2,,,", "1,2,1,5,sell")
    fields = [column(read(text), f"trade_{field}") for field in ("price", "size", "side")]
    assert fields == [[None, 1], [0, 5], [0, -1]]
    assert read(text, trades_only=True).ticks == 1


def test_a_signal_that_is_not_a_number_is_missing_and_counted(read):
    feed = read(table("price,signal", "1,5", "1,oops", "1,inf", "1,6"))
    assert column(feed, "signal") == [5, None, None, 6]
    assert noted(feed, "taken as missing: 2")


def test_a_users_own_layout(read, monkeypatch):
    from btcore.feeds.reading import vendors

    layout = bt.feeds.Layout(
        name="Desk",
        signature=["stamp", "geld", "brief"],
        columns={"time": "stamp", "bid": "geld", "ask": "brief"},
        tz="Europe/Berlin",
        date_order="day-first",
        price_scale=100,
    )
    text = "Stamp;Geld;Brief\n03/04/2024 09:00;10050;10060\n03/04/2024 09:01;10055;10065\n"
    given = read(text, layout=layout)
    monkeypatch.setattr(vendors, "_LAYOUTS", list(vendors._LAYOUTS))
    bt.feeds.register(layout)
    for feed in (given, read(text), bt.feeds.read(**given.source["read"])):
        assert (utc(feed)[0], column(feed, "bid")) == ("2024-04-03 07:00", [100.5, 100.55])


def test_a_vendors_zone_reads_its_times_and_tz_sets_the_days(read):
    text = "Gmt time,Ask,Bid\n01.02.2024 15:00:00.000,2,1\n01.02.2024 15:01:00.000,2,1\n"
    feed = read(text, tz="America/New_York")
    assert (utc(feed)[0], feed.zone) == ("2024-02-01 15:00", "America/New_York")


def test_binance_futures_out_of_order(read):
    header = "update_id,best_bid_price,best_bid_qty,best_ask_price,best_ask_qty,event_time\n"
    rows = [(1, 0), (4, 1), (3, 1), (2, 0), (5, 2)]
    feed = read(header + "".join(f"{n},{n},1,9,1,170415360000{ms}\n" for n, ms in rows))
    assert column(feed, "bid") == [1, 2, 3, 4, 5]


def test_binances_single_trades_are_told_from_aggregated_ones_of_the_same_width(read):
    rows = "7,10.5,2,21,1704153600000,True,True\n8,10.6,3,31.8,1704153600001,False,True\n"
    for name, layout in product(
        ("ETHUSDT-trades-2024-01-02.csv", "x.csv"), (None, "Binance trades")
    ):
        feed = read(rows, name, layout=layout)
        assert (utc(feed)[0], column(feed, "side")) == ("2024-01-02", [-1, 1])


def test_binance_trades_have_the_aggressors_side(read):
    header = (
        "agg_trade_id,price,quantity,first_trade_id,last_trade_id,transact_time,is_buyer_maker\n"
    )
    rows = "1,10.5,2,1,1,1704153600000,true\n2,10.6,3,2,2,1704153600001,false\n"
    for text, layout in product((header + rows, rows), (None, "Binance trades")):
        feed = read(text, "ETHUSDT-aggTrades-2024-01-02.csv", layout=layout)
        assert (feed.names, utc(feed)[0]) == (("ETHUSDT",), "2024-01-02")
        assert (column(feed, "side"), column(feed, "size")) == ([-1, 1], [2, 3])


@pytest.mark.parametrize(
    ("bid", "ask", "none"),
    [("5528500000000", "5528750000000", 2**63 - 1), ("5528.5", "5528.75", "")],
)
def test_databento_prices_fixed_or_decimal(read, bid, ask, none):
    header = "ts_recv,ts_event,rtype,publisher_id,action,side,price,size,bid_px_00,ask_px_00,symbol"
    feed = read(
        f"{header}\n1704153600000000005,1704153600000000001,1,1,T,B,{ask},2,{bid},{ask},ES\n"
        f"1704153600000000006,1704153600000000000,1,1,C,A,{ask},3,{bid},{none},ES\n"
    )
    assert (feed.names, (feed.time % 10).tolist()) == (("ES",), [5, 6])
    assert column(feed, "ask") == column(feed, "trade_price") == [5528.75, None]
    assert column(feed, "trade_side") == [1, 0]


def test_metatrader_ticks_repeat_an_unchanged_side(read):
    header = "<DATE>\t<TIME>\t<BID>\t<ASK>\t<LAST>\t<VOLUME>\t<FLAGS>\n"
    feed = read(
        f"{header}2024.01.02\t10:00:00.1\t1.1\t1.2\t\t\t6\n2024.01.02\t10:00:00.2\t\t1.3\t\t\t4\n"
    )
    assert (column(feed, "bid"), column(feed, "ask")) == ([1.1, 1.1], [1.2, 1.3])


def test_changes_to_a_book_are_not_taken_for_trades(read):
    header = "exchange,symbol,timestamp,local_timestamp,is_snapshot,side,price,amount\n"
    with pytest.raises(bt.BtcoreError, match="changes to levels"):
        read(header + "x,B,1704153600000000,1704153600000000,true,bid,1,2\n" * 2)


def test_a_folder_glob_list_or_zip_of_days_and_assets(write, tmp_path):
    files = [
        write(table("price", price, price, day=day), f"data [1]/{name}_{day}.csv")
        for name, price in (("A", 1), ("B", 1.1))
        for day in ("2024-01-03", "2024-01-02")
    ]
    write("How these were made.", "data [1]/README.txt")
    write(b"\0\1", "data [1]/._A.csv")
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        for file in files:
            archive.write(file, file.name)
    for path in (files[0].parent, tmp_path / "*" / "[AB]_*.csv", files, tmp_path / "all.zip"):
        feed = bt.feeds.read(path)
        assert (feed.names, feed.ticks, utc(feed)[0]) == (("A", "B"), 4, "2024-01-02 10:00")


@pytest.mark.parametrize(
    ("files", "names"),
    [
        ({"jan.csv": (2, 10), "feb.csv": (3, 11)}, ("jan",)),
        ({"1928.HK.csv": (2, 10), "2020.HK.csv": (2, 11)}, ("1928.HK", "2020.HK")),
        ({"X.csv": (2, 10), "Y.csv": (3, 90)}, ("X", "Y")),
        ({"X/2024-01-02.csv": (2, 10), "Y/2024-01-02.csv": (2, 11)}, ("X", "Y")),
        ({"X/export.csv": (2, 10), "Y/export.csv": (2, 11)}, ("X", "Y")),
        ({"symbol=X/d/0.csv": (2, 10), "symbol=Y/d/0.csv": (2, 11)}, ("X", "Y")),
    ],
)
def test_assets_are_named_after_files_or_folders(write, tmp_path, files, names):
    for name, (day, price) in files.items():
        write(table("price", price, price, day=f"2024-01-0{day}"), name)
    assert bt.feeds.read(tmp_path).names == names


def test_downloads_of_bars_that_overlap_are_merged(write, tmp_path):
    write("date,open,close\n2024-01-02,1,1\n2024-01-03,2,2\n", "X_2023.csv")
    write("date,open,close\n2024-01-03,2,2.5\n2024-01-04,3,3\n", "X_2024.csv")
    assert column(bt.feeds.read(tmp_path), "close") == [1, 2.5, 3]


def test_files_without_times_follow_on_when_they_are_one_asset(write, tmp_path):
    write("price\n4\n5\n", "part10.csv")
    write("price\n1\n2\n3\n", "part2.csv")
    assert bt.feeds.read(tmp_path).marks(0).tolist() == [1, 2, 3, 4, 5]


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        (table("bid,ask", "1,2", "1,2"), table("bid,ask", "5,6", "5,6"), "both hold X"),
        (table("bid,ask", "1,2", "1,2"), table("price,size", "1,2", "1,2"), "quotes and trades"),
        (table("price", 1, 2), "price\n1\n2\n", "has none"),
        (
            table("close", *range(9)),
            "date,close\n" + "".join(f"2023-01-0{day},1\n" for day in range(1, 9)),
            "bars of 1m",
        ),
    ],
)
def test_files_that_do_not_fit_together_are_refused(write, first, second, message):
    with pytest.raises(bt.BtcoreError, match=message):
        bt.feeds.read([write(first, "X_part1.csv"), write(second, "X_part2.csv")], name="X")


def test_paths_that_lead_nowhere(write, tmp_path):
    write("x", "empty/notes.md")
    write("price\n1\n2\n", "prices.csv")
    cases = {
        tmp_path / "price.csv": "Did you mean 'prices.csv'",
        tmp_path / "empty": "holds no data file",
        write("7z", "day.7z"): "Unpack it",
        write("PK", "day.zip"): "damaged",
        (): "empty",
        3: "Expected a path",
    }
    for path, message in cases.items():
        with pytest.raises(bt.BtcoreError, match=message):
            bt.feeds.read(path)


def test_a_users_own_file_is_not_a_vendors_for_its_name_alone(read):
    text = table("price,size,side", "1,2,buy", "1,2,sell")
    feed = read(text, "AAPL-trades-2024-01-02.csv", tz="America/New_York")
    assert (utc(feed)[0], column(feed, "side")) == ("2024-01-02 15:00", [1, -1])


@pytest.mark.parametrize("step", [1, -1])
def test_an_unchanged_side_is_that_assets_own_and_from_the_past(read, step):
    rows = ["A,10:00:00,1,2", "B,10:00:01,100,101", "A,10:00:02,,3", "A,10:00:03,5,6"]
    lines = (f"2024.01.02,{row},,6\n" for row in rows[::step])
    feed = read("date,symbol,time,bid,ask,last,flags\n" + "".join(lines), assets=["A", "B"])
    assert column(feed, "bid") == [1, 1, 5]


def test_a_file_for_each_day_of_a_whole_exchange(write, tmp_path):
    header = "date,symbol,open,close\n"
    days = {
        name: "".join(f"2024-01-0{day},S{n},{n},{n}.{day}\n" for n in range(day, 9))
        for name, day in (("a", 3), ("b", 2), ("c", 4), ("copy", 4))
    }
    for name, rows in days.items():
        write(header + rows, f"days/{name}.csv")
    feed = bt.feeds.read(tmp_path / "days")
    assert (feed.assets, column(feed, "close", 6)) == (7, [8.2, 8.3, 8.4])
    assert not noted(feed, "order")
    assert_same(bt.feeds.stream(tmp_path / "days").collect(), feed)


def test_a_zip_of_many_files(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "all.zip", "w") as archive:
        for n in range(66):
            archive.writestr(f"part{n}.csv", f"price\n{n}.0\n{n}.5\n")
    assert bt.feeds.read(path).marks(0).tolist() == [n / 2 for n in range(132)]


def test_a_wide_tables_rows_out_of_order_are_counted_once(read):
    feed = read("t,A,B,C\n" + "".join(f"170415360{t},1,2,3\n" for t in (0, 2, 1, 3)))
    assert noted(feed, "put right: 1.")
