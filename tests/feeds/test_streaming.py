"""Streams give the ticks, notes and results that reading into memory does."""

import numpy as np
import polars as pl
import pytest
from feed_checks import assert_same, column

import btcore as bt

pytestmark = pytest.mark.usefixtures("small_blocks")
ROWS = 3_000


def quotes(seed=0):
    rng = np.random.default_rng(seed)
    bid = (100 + rng.normal(0, 0.1, ROWS).cumsum()).round(2)
    time = 1704153600 + rng.choice([0, 0, 1, 200], ROWS).cumsum()
    return pl.DataFrame({"time": time, "bid": bid, "ask": bid + 0.25, "n": range(ROWS)})


def bars():
    symbols = pl.Series("symbol", ["A", "B", "C"] * (ROWS // 3))
    frame = quotes().select(
        symbols, time=1704153600 + pl.col("n") // 3 * 60, open="bid", close="ask"
    )
    return frame.filter((pl.col("symbol") != "C") | (pl.int_range(ROWS) % 1_400 < 30))


TABLES = {
    "in order": quotes,
    "newest first": lambda: quotes().reverse(),
    "shuffled": lambda: quotes().sample(fraction=1, shuffle=True, seed=0),
    "no clock": lambda: quotes().drop("time"),
    "wide": lambda: quotes().select("time", A="bid", B="ask"),
    "bars by time": bars,
    "bars by symbol": lambda: bars().sort("symbol", maintain_order=True),
}


class Revert(bt.Strategy):
    def setup(self, info):
        self.last = np.zeros(info.assets)

    def on_tick(self, ctx):
        for asset in range(ctx.assets):
            ctx.target(1.0 if ctx.mid(asset) < self.last[asset] else -1.0, asset)
            self.last[asset] = ctx.mid(asset)


def assert_streams_as_it_reads(stream, feed):
    assert len(list(stream.chunks())) > 3
    assert_same(stream.collect(), feed)
    assert (stream.names, stream.notes, stream.source) == (feed.names, feed.notes, feed.source)
    streamed, whole = (bt.backtest(Revert(), each) for each in (stream, feed))
    assert streamed.fills.equals(whole.fills) and len(whole.fills) > 10
    assert streamed.metrics["total_pnl"] == whole.metrics["total_pnl"]


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("table", TABLES)
def test_one_file(tmp_path, table, suffix):
    frame = TABLES[table]()
    getattr(frame, f"write_{suffix}")(path := tmp_path / f"asset.{suffix}")
    feed = bt.feeds.read(path, name="asset" if "bid" in frame else None)
    assert_same(feed, bt.feeds.from_frame(frame))
    assert_streams_as_it_reads(bt.feeds.stream(**feed.source["read"]), feed)


def test_parquet_whose_times_alone_fit_in_one_block(tmp_path):
    quotes()[:1_100].reverse().write_parquet(path := tmp_path / "a.parquet")
    assert_same(bt.feeds.stream(path).collect(), bt.feeds.read(path))


def test_days_of_two_assets_with_transforms(tmp_path):
    for seed, name in enumerate("AB"):
        for (day,), rows in quotes(seed).group_by(pl.col("time") // 86_400):
            rows.write_csv(tmp_path / f"{name}_part{day}.csv")

    def transformed(feed):
        return feed.hours("02:00", "20:00").by_day().resample("1m")

    assert_streams_as_it_reads(bt.feeds.stream(tmp_path), bt.feeds.read(tmp_path))
    assert_streams_as_it_reads(
        *(transformed(f(tmp_path)) for f in (bt.feeds.stream, bt.feeds.read))
    )
    a, b = (bt.feeds.read(tmp_path / f"{name}*") for name in "AB")
    joined = bt.feeds.join(bt.feeds.stream(tmp_path / "A*"), b)
    assert_streams_as_it_reads(joined, bt.feeds.join(a, b))


def test_a_column_that_only_later_files_have(write, tmp_path):
    quotes()[:1_500].drop("n").write_csv(tmp_path / "X_part1.csv")
    quotes()[1_500:].write_csv(tmp_path / "X_part2.csv")
    assert all("n" in chunk.series[0].columns for chunk in bt.feeds.stream(tmp_path).chunks())
    assert_streams_as_it_reads(bt.feeds.stream(tmp_path), bt.feeds.read(tmp_path))


def test_files_glued_together_with_their_headers(write):
    frame = quotes().with_columns(pl.from_epoch("time"))
    path = write(frame[:1_500].write_csv() + frame[1_500:].write_csv())
    assert_streams_as_it_reads(bt.feeds.stream(path), bt.feeds.read(path))


def test_a_lobster_halt_lasts_across_blocks(write):
    halts = {700: "7,0,0,-1,-1", 2_000: "7,0,0,1,-1"}
    events = (f"{34200 + n}.5,{halts.get(n, '4,1,1,1000000,1')}\n" for n in range(ROWS))
    write("".join(f"100{n % 7}100,1,100{n % 7}000,1\n" for n in range(ROWS)), "X_orderbook.csv")
    path = write("".join(events), "X_message.csv")
    feed = bt.feeds.read(path)
    assert np.flatnonzero(feed.series[0].halted).tolist() == list(range(700, 2_000))
    assert_streams_as_it_reads(bt.feeds.stream(path), feed)


def test_the_compiled_parser_rounds_as_python_does(read):
    rng = np.random.default_rng(0)
    texts = ["9007199254740993.0", "-0.000", "5."]
    for length in rng.integers(1, 19, 30_000):
        digits, point = str(rng.integers(10 ** (length - 1), 10**length)), rng.integers(1, 19)
        texts.append(f"{rng.choice(['', '-'])}{digits[:point]}.{digits[point:]}".rstrip("."))
    texts += ["1e-3", "+2", "0.1234567890123456789012", "99999999999999999999"]
    feed = read("price,note\r\n" + "".join(f"{text},x\r\n" for text in texts))
    assert column(feed, "price") == [float(text) for text in texts]


def test_a_quoted_line_break_may_fall_on_a_blocks_edge(read):
    assert read("price,note\n" + '1,"a\nb\nc\nd"\n' * ROWS, separator=",").ticks == ROWS


def test_large_data_streams_by_itself(tmp_path, monkeypatch):
    quotes().write_parquet(path := tmp_path / "a.parquet")
    assert isinstance(bt.feeds.read_or_stream(path), bt.feeds.Feed)
    monkeypatch.setattr("btcore.feeds.reading.api._STREAM_COLUMNS_FROM", 1_000)
    assert isinstance(bt.feeds.read_or_stream(path), bt.feeds.Stream)


@pytest.mark.parametrize("at", [0.6, 1_234, "2024-01-03 05:00"])
@pytest.mark.parametrize("by_day", [False, True])
def test_a_stream_splits_and_makes_a_frame_as_a_feed_does(tmp_path, at, by_day):
    quotes().write_parquet(path := tmp_path / "a.parquet")
    both = [f(path).by_day() if by_day else f(path) for f in (bt.feeds.stream, bt.feeds.read)]
    for stream, feed in zip(*(each.split(at) for each in both), strict=True):
        assert stream.to_frame().equals(feed.to_frame())
        assert (stream.notes, stream.source) == (feed.notes, feed.source)


def test_a_file_that_changes_under_a_stream_is_not_replayed_out_of_order(tmp_path):
    quotes().write_csv(path := tmp_path / "a.csv")
    stream = bt.feeds.stream(path)
    quotes().reverse().write_csv(path)
    with pytest.raises(bt.BtcoreError, match=r"a\.csv has changed"):
        stream.collect()
