"""Readers, streams, transforms, and simulated markets."""

import zipfile
from functools import partial

import numpy as np
import polars as pl

import btcore as bt
from cases import command, operation, python
from cases import feed_files as files

ROWS, PARSING = 200_000, "`polars.read_csv`, with dates"


def parse(path, **style):
    style = {"has_header": style.get("include_header", True)} | {
        name: style[name] for name in ("separator", "decimal_comma") if name in style
    }
    return pl.read_csv(path, try_parse_dates=True, **style)


def read_text(layout, size):
    path = files.text(layout, size)
    return lambda: bt.feeds.read(path), lambda: parse(path, **files.TEXTS[layout][1])


_SIZES = {"nasdaq": 5_000, "investing": 5_000, "long_table": 300, "wide_table": 300}
for _layout in files.TEXTS:
    _unit = "assets of 500 days" if _layout.endswith("table") else "rows"
    operation(size=_SIZES.get(_layout, ROWS), unit=_unit, against=PARSING, name=f"read_{_layout}")(
        partial(read_text, _layout)
    )


def sheet_rows(path):
    from python_calamine import load_workbook

    return load_workbook(path).get_sheet_by_index(0).to_python()


def dbn_records(path):
    from databento_dbn import DBNDecoder

    return DBNDecoder().write_and_decode(path.read_bytes())


def read_stored(suffix, baseline, size):
    path = files.stored(suffix, size)
    return lambda: bt.feeds.read(path), lambda: baseline(path)


for _suffix, _size, _against, _baseline in [
    ("csv.gz", ROWS, PARSING, parse),
    ("parquet", 500_000, "`polars.read_parquet`", pl.read_parquet),
    ("arrow", 500_000, "`polars.read_ipc` of its bytes", lambda p: pl.read_ipc(p.read_bytes())),
    ("xlsx", 10_000, "calamine's rows", sheet_rows),
    ("dbn", 100_000, "Databento's decoder", dbn_records),
]:
    operation(size=_size, unit="rows", against=_against, name=f"read_{_suffix}")(
        partial(read_stored, _suffix, _baseline)
    )


def read_folder(path, tz=None, **style):
    return lambda: bt.feeds.read(path, tz=tz), lambda: [
        parse(file, **style) for file in path.iterdir()
    ]


@operation(size=100_000, unit="rows of 5 levels", against=PARSING)
def read_lobster(size):
    return read_folder(files.lobster(size), **files.NO_HEADER)


@operation(size=50, small=2, unit="files of 400 rows", against=PARSING)
def read_zip_of_days(size):
    archive = zipfile.ZipFile(path := files.zipped(files.folder("days", size)))
    return lambda: bt.feeds.read(path), lambda: [parse(archive.read(n)) for n in archive.namelist()]


@operation(size=50, small=2, unit="files of 400 rows", against=PARSING)
def read_folder_of_assets(size):
    return read_folder(files.folder("assets", size), tz="America/New_York")


@operation(size=50, small=2, unit="files of 1,000 assets", against=PARSING)
def read_folder_of_exchange_days(size):
    return read_folder(files.folder("exchange", size))


@operation(size=500_000, unit="rows", against="a float copy of the frame")
def feed_from_frame_polars(size):
    frame = files.quotes(size)
    return lambda: bt.feeds.from_frame(frame), lambda: [np.array(each, float) for each in frame]


@operation(size=500_000, unit="rows", against="a copy of the frame")
def feed_from_frame_pandas(size):
    frame = files.quotes(size).to_pandas().set_index("time")
    return lambda: bt.feeds.from_frame(
        frame
    ), lambda: frame.reset_index().astype({"bid": "f8"}).copy()


@operation(size=300, unit="assets of 500 days", against="`polars.from_pandas`")
def feed_from_frame_of_assets(size):
    frame = files.wide_table(size).to_pandas().set_index("date")
    return lambda: bt.feeds.from_frame(frame), lambda: pl.from_pandas(frame, include_index=True)


@operation(size=1_000_000, unit="ticks", against="a copy of the array")
def feed_from_prices(size):
    prices = files.market(size)["bid"].to_numpy()
    return lambda: bt.feeds.from_prices(prices), prices.copy


def streamed(path):
    return lambda: sum(chunk.ticks for chunk in bt.feeds.stream(path).chunks())


@operation(size=ROWS, unit="rows", against=PARSING)
def read_stream_csv(size):
    path = files.text("csv", size)
    return streamed(path), lambda: parse(path)


@operation(size=500_000, unit="rows", against="`polars.read_parquet`")
def read_stream_parquet(size):
    path = files.stored("parquet", size)
    return streamed(path), lambda: pl.read_parquet(path)


def with_feed(frame):
    return frame, bt.feeds.from_frame(frame)


@operation(size=500_000, unit="rows", against="polars' `group_by_dynamic` and `upsample`")
def feed_resample_quotes(size):
    frame, feed = with_feed(files.quotes(size))
    groups = frame.group_by_dynamic("time", every="1s", closed="right", label="right")
    return (
        lambda: feed.resample("1s"),
        lambda: (
            groups.agg(pl.all().last()).upsample("time", every="1s").fill_null(strategy="forward")
        ),
    )


def summed(frame, every, **by):
    ends = pl.first("open"), pl.max("high"), pl.min("low"), pl.last("close"), pl.sum("volume")
    return frame.group_by_dynamic(frame.columns[0], every=every, **by).agg(ends)


@operation(size=300_000, unit="rows", against="polars' `group_by_dynamic`")
def feed_resample_bars(size):
    frame, feed = with_feed(files.bars(size))
    return lambda: feed.resample("15m"), lambda: summed(frame, "15m")


@operation(size=300, unit="assets of 500 days", against="polars' `group_by_dynamic`")
def feed_resample_assets(size):
    frame, feed = with_feed(files.long_table(size))
    return lambda: feed.resample("7d"), lambda: summed(frame, "1w", group_by="symbol")


@operation(size=500_000, unit="rows", against="a copy of the prices and times")
def feed_sample_by_move(size):
    frame, feed = with_feed(files.quotes(size))
    return lambda: feed.sample(move=0.5), lambda: [np.array(each) for each in frame[:, :3]]


@operation(size=300_000, unit="one-minute bars", against="polars' `filter`")
def feed_hours_by_day(size):
    frame, feed = with_feed(files.bars(size))
    inside = pl.col("time").dt.hour().is_between(9, 15)
    return lambda: feed.hours("09:00", "16:00").by_day(), lambda: frame.filter(inside)


def joined(assets, rows):
    frames, feeds = zip(*(with_feed(files.quotes(rows, n)) for n in range(assets)), strict=True)
    times = [frame["time"] for frame in frames]
    return lambda: bt.feeds.join(*feeds), lambda: pl.concat(times).rank("dense")


@operation(size=250_000, unit="rows of each of 2", against="polars' `rank` of all the times")
def feed_join_two(size):
    return joined(2, size)


@operation(size=50, small=2, unit="assets of 2,000 rows", against="polars' `rank` of all the times")
def feed_join_many(size):
    return joined(size, 2_000)


@operation(size=500_000, unit="rows", against="`(bid + ask) / 2`")
def feed_mids_and_split(size):
    frame, feed = with_feed(files.quotes(size))
    return lambda: feed.mids().split(0.7), lambda: (frame["bid"] + frame["ask"]) / 2


@operation(size=100_000, unit="rows of each of 3", against="a copy of the result")
def feed_to_frame(size):
    feed = bt.feeds.join(*(bt.feeds.from_frame(files.quotes(size, n)) for n in range(3)))
    result = feed.to_frame()
    return feed.to_frame, lambda: result[np.arange(len(result))]


@operation(size=500, unit="paths of 2,000 steps", against="NumPy's draw of the random numbers")
def market_simulate(size):
    market, rng = bt.feeds.RegimeOU.preset("theta-kappa-sigma"), np.random.default_rng(0)
    return (
        lambda: market.simulate(episodes=size, seed=3),
        lambda: (rng.standard_normal((size, 2_000)), [rng.random((3, 2_000)) for _ in range(size)]),
    )


@operation(size=20_000, small=2_000, unit="ticks", against="ten likelihoods in statsmodels")
def market_fit(size):
    from statsmodels.tsa.regime_switching.markov_regression import MarkovRegression

    market = bt.feeds.RegimeOU([49.7, 50.2], 0.08, 0.05, dt=1, theta_rates=0.004)
    feed = market.simulate(episodes=1, steps=size, seed=5)
    prices = feed.marks(0)
    model = MarkovRegression(prices[1:], 2, exog=prices[:-1], switching_exog=False)
    start = model.start_params
    return lambda: bt.feeds.RegimeOU.fit(feed), lambda: [model.loglike(start) for _ in range(10)]


@operation(size=ROWS, unit="rows", against="a process that has polars describe the file")
def cli_inspect(size):
    path = files.text("csv", size)
    describe = f"import polars; polars.read_csv({str(path)!r}, try_parse_dates=True).describe()"
    return command("inspect", path), python("-c", describe)
