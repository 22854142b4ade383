"""LOBSTER's pairs of files, small and simulated."""

import gzip

import pytest
from feed_checks import assert_same, column, fill_prices, noted, utc

import btcore as bt

NAME = "X_2024-01-02_34200000_57600000_{}_2.csv"
MESSAGES = """\
34200.000000000600,1,1,10,1000000,1
34200.5,4,1,4,1000000,1
34201.25,7,0,0,-1,-1
34202,7,0,0,0,-1
34203,6,0,500,1000100,1
34204,7,0,0,1,-1
34205.123456789,5,0,3,1000200,-1
"""
BOOK = """\
9999999999,0,1000000,10,9999999999,0,-9999999999,0
1000200,5,1000000,6,1000300,7,-9999999999,0
1000200,5,1000000,6,1000300,7,-9999999999,0
1000100,5,1000200,6,1000300,7,999900,8
1000300,5,1000000,6,1000400,7,999900,8
1000400,5,1000000,6,1000500,7,999900,8
1000500,5,1000100,6,1000600,7,999900,8
"""


@pytest.fixture
def pair(write):
    def pair(messages=MESSAGES, book=BOOK, name=NAME):
        return write(messages, name.format("message")), write(book, name.format("orderbook"))

    return pair


def test_a_day_from_either_file(pair):
    message, book = pair()
    feed = bt.feeds.read(message)
    assert (feed.names, feed.zone) == (("X",), "America/New_York")
    assert utc(feed)[0] == "2024-01-02 14:30:00.000000001"  # Rounded, not truncated.
    assert utc(feed)[-1] == "2024-01-02 14:30:05.123456789"
    assert column(feed, "ask")[:2] == [None, 100.02]
    assert column(feed, "bid_1") == [None, None, None, *[99.99] * 4]
    assert column(feed, "trade_price") == [None, 100, None, None, None, None, 100.02]
    assert column(feed, "trade_side") == [0, -1, 0, 0, 0, 0, 1]
    assert noted(feed, "Auctions: 1") and noted(feed, "without a bid or an ask: 1")
    for path in (book, [book, message], message.parent):
        assert_same(bt.feeds.read(path), feed)


def test_nothing_fills_during_a_halt_even_after_resampling(pair):
    feed = bt.feeds.read(pair()[0])
    assert feed.series[0].halted.tolist() == [False, False, True, True, True, False, False]
    assert fill_prices(feed, start=2) == [100.04]
    assert fill_prices(feed.resample("500ms"), start=2) == [100.04]


def test_trades_survive_a_frame_and_are_never_repeated_by_sampling(pair):
    feed = bt.feeds.read(pair()[0])
    assert_same(bt.feeds.from_frame(feed.to_frame()), feed)
    for sampled in (feed.resample("1s"), feed.sample(ticks=2)):
        assert not [name for name in sampled.series[0].columns if name.startswith("trade")]


def test_trades_only_and_depth(pair):
    feed = bt.feeds.read(pair()[0], trades_only=True, depth=1)
    assert (column(feed, "ask"), column(feed, "trade_size")) == ([100.02, 100.05], [4, 3])
    assert "ask_1" not in feed.series[0].columns


def each_row(text, change):
    return "".join(f"{change(line)}\n" for line in text.splitlines())


BOOK_HEADER = ",".join(
    f"{s} {f} {n}" for n in "12" for s in ("Ask", "Bid") for f in ("Price", "Size")
)
CHANGED = {
    "seventh column": (each_row(MESSAGES, "{},null".format).replace("null", "GSCO", 2), BOOK),
    "headers": ("Time,Type,Order ID,Size,Price,Direction\n" + MESSAGES, f"{BOOK_HEADER}\n{BOOK}"),
    "odd headers": ("t,e,i,q,p,d\n" + MESSAGES, "a,b,c,d,e,f,g,h\n" + BOOK),
    "one header": ("0,1,2,3,4,5\n" + MESSAGES, BOOK),
    "index": (
        ",0,1,2,3,4,5\n" + each_row(MESSAGES, "7,{}".format),
        ",0,1,2,3,4,5,6,7\n" + each_row(BOOK, "7,{}".format),
    ),
    "spreadsheet": (MESSAGES.replace(",", ";").replace(".", ","), BOOK.replace(",", ";")),
    "typography": (MESSAGES.replace("-", "\u2212").replace("3420", "34\xa020"), BOOK),
    "empty rows": (MESSAGES.replace("\n", "\r\n\r\n", 2), BOOK + "\n\n"),
    "compressed": (gzip.compress(MESSAGES.encode()), gzip.compress(BOOK.encode())),
}


@pytest.mark.parametrize("change", CHANGED)
def test_files_as_users_change_them(pair, change):
    clean = bt.feeds.read(pair()[0])
    for path in pair(*CHANGED[change]):
        assert_same(bt.feeds.read(path), clean)


@pytest.mark.parametrize(
    "name", ["X_20240102_{}.csv", "X 2024-01-02/{}.txt", "{}_X_2024-01-02.csv"]
)
def test_renamed_files(pair, name):
    assert_same(bt.feeds.read(pair(name=name)[1]), bt.feeds.read(pair()[0]))


def test_files_renamed_beyond_recognition(write):
    files = [write(BOOK, "b.csv"), write(MESSAGES, "a.csv")]
    assert noted(bt.feeds.read(files), "No date")
    assert utc(bt.feeds.read(files, date="2024-07-01"))[1] == "2024-07-01 13:30:00.500"


def test_cut_columns(pair):
    def first(count):
        return lambda line: ",".join(line.split(",")[:count])

    messages = each_row(MESSAGES.replace(",7,", ",1,"), first(2))
    feed = bt.feeds.read(pair(messages, each_row(BOOK, first(4)))[0], trades_only=True)
    assert column(feed, "bid") == [100, 100.01]


def test_a_folder_of_days_and_tickers(pair, tmp_path):
    for name in ("Y_2024-03-11", "X_2024-03-11", "X_2024-03-08"):
        pair(name=name + "_34200000_57600000_{}_2.csv")
    feed = bt.feeds.read(tmp_path)
    assert (feed.names, feed.ticks, feed.by_day().episodes) == (("X", "Y"), 14, 2)
    assert (utc(feed)[1], utc(feed)[8]) == ("2024-03-08 14:30:00.500", "2024-03-11 13:30:00.500")


@pytest.mark.parametrize("lost", [0, 1])
def test_a_missing_partner_is_named(pair, lost):
    files = pair()
    files[lost].unlink()
    with pytest.raises(bt.BtcoreError, match=f"{files[lost].name} is missing"):
        bt.feeds.read(files[1 - lost])


@pytest.mark.parametrize(
    ("messages", "book", "message"),
    [
        (MESSAGES, BOOK + BOOK, "message_2.csv has 7 rows and .*orderbook_2.csv has 14"),
        (MESSAGES + "34206,1,1,1,1,1\n", BOOK, "has 8 rows .* row 8 has no partner"),
        (MESSAGES, BOOK[:-12], "orderbook_2.csv, row 7 has 5 fields"),
        (MESSAGES, "\n" + BOOK.replace("1000500,5", "x,5"), "orderbook_2.csv, row 8.*'x'"),
        (BOOK, BOOK, "not a LOBSTER message"),
    ],
)
def test_faults_name_the_file_that_has_them(pair, messages, book, message):
    with pytest.raises(bt.BtcoreError, match=message):
        bt.feeds.read(pair(messages, book)[0])


def test_a_halt_in_files_that_are_newest_first_is_refused(pair):
    def backwards(text):
        return "".join(text.splitlines(keepends=True)[::-1])

    path, _ = pair(backwards(MESSAGES), backwards(BOOK))
    for opening in (bt.feeds.read, lambda path: bt.feeds.stream(path).collect()):
        with pytest.raises(bt.BtcoreError, match="halt, and its rows are not oldest first"):
            opening(path)
    assert (
        bt.feeds.read(pair(backwards(MESSAGES.replace(",7,", ",1,")), backwards(BOOK))[0]).ticks
        == 7
    )
