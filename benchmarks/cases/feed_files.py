"""Simulated market data, saved in each format and in each vendor's layout."""

import gzip
import zipfile
from datetime import datetime

import numpy as np
import polars as pl
from polars import col, lit

from cases import saved

OHLC = "open", "high", "low", "close"
NO_HEADER = {"include_header": False}


def market(rows, step_ms=None, seed=0):
    """Quotes, trades and bars side by side, at random times unless `step_ms` is given."""
    rng = np.random.default_rng([rows, seed])
    steps = rng.exponential(250, rows) if step_ms is None else np.full(rows, step_ms)
    start = np.datetime64(datetime(2019, 3, 14), "ms")
    bid = (4_000 + 0.05 * rng.integers(-3, 4, rows).cumsum()).round(2)
    ask = (bid + 0.05 * rng.integers(1, 4, rows)).round(2)
    buys, sizes = rng.random(rows) < 0.5, rng.integers(1, 900, (3, rows))
    return pl.DataFrame(
        {"time": start + steps.astype(np.int64).cumsum(), "bid": bid, "ask": ask}
        | {"bid_size": sizes[0], "ask_size": sizes[1], "volume": sizes[2], "buy": buys}
        | {"open": bid, "high": ask + 1, "low": bid - 1, "close": np.where(buys, ask, bid)}
    ).with_row_index("id")


def quotes(rows, seed=0):
    return market(rows, seed=seed).select("time", "bid", "ask", "bid_size", "ask_size")


def bars(rows, step_ms=60_000, seed=0):
    return market(rows, step_ms, seed).select("time", *OHLC, "volume")


def long_table(assets, days=500):
    """Daily bars of many assets, a day at a time."""
    one = bars(days, 86_400_000).with_columns(col("time").dt.date()).rename({"time": "date"})
    symbols = pl.DataFrame({"symbol": [f"S{n}X" for n in range(assets)], "n": range(assets)})
    return one.join(symbols, how="cross").with_columns(col(OHLC) + col("n")).drop("n")


def wide_table(assets, days=500):
    return long_table(assets, days).pivot("symbol", index="date", values="close")


def _epoch(unit):
    return col("time").dt.epoch(unit)


def _spelled(form):
    return col("time").dt.to_string(form)


def _databento(rows):
    fixed = {side: (col(side) * 1e9).round().cast(int) for side in ("close", "bid", "ask")}
    return market(rows).select(
        **{"ts_recv": _epoch("ns") + 9, "ts_event": _epoch("ns"), "rtype": 1, "publisher_id": 1},
        instrument_id=118,
        action=pl.when(col("id") % 9 == 0).then(lit("T")).otherwise(lit("A")),
        side=pl.when("buy").then(lit("B")).otherwise(lit("A")),
        **{"depth": 0, "price": fixed["close"], "size": "volume", "flags": 130, "ts_in_delta": 17},
        **{"sequence": "id", "bid_px_00": fixed["bid"], "ask_px_00": fixed["ask"]},
        **{"bid_sz_00": "bid_size", "ask_sz_00": "ask_size", "bid_ct_00": 3, "ask_ct_00": 4},
    )


def _tardis(rows):
    stamps = {"timestamp": _epoch("us"), "local_timestamp": _epoch("us") + 900}
    return market(rows).select(
        **{"exchange": lit("deribit"), "symbol": lit("ETH-PERPETUAL")} | stamps,
        **{"ask_amount": "ask_size", "ask_price": "ask", "bid_price": "bid"},
        bid_amount="bid_size",
    )


def _binance_book(rows):
    return market(rows).select(
        **{"update_id": "id", "best_bid_price": "bid", "best_bid_qty": "bid_size"},
        **{"best_ask_price": "ask", "best_ask_qty": "ask_size"},
        **{"transaction_time": _epoch("ms"), "event_time": _epoch("ms") + 5},
    )


def _binance_trades(rows):
    columns = {"first": "id", "last": "id", "time": _epoch("us"), "buy": "buy", "best": True}
    return market(rows).select("id", "close", "volume", **columns)


def _binance_bars(rows):
    others = {"end": _epoch("ms") + 59_999} | dict.fromkeys("abcde", "volume")
    return bars(rows).select(_epoch("ms"), *OHLC, "volume", **others)


def _dukascopy(rows):
    columns = {"Gmt time": _spelled("%d.%m.%Y %T%.3f"), "Ask": "ask", "Bid": "bid"}
    return market(rows).select(**columns, AskVolume="ask_size", BidVolume="bid_size")


def _metatrader(rows):
    stamps = {"date": _spelled("%Y.%m.%d"), "time": _spelled("%T")}
    columns = stamps | {name: name for name in OHLC} | {"tickvol": "volume", "vol": 0, "spread": 3}
    return bars(rows).select(**columns).rename(lambda name: f"<{name.upper()}>")


def _nasdaq(rows):
    dollars = {name.title(): "$" + col(name).cast(str) for name in OHLC}
    frame = bars(rows, 86_400_000).select(Date=_spelled("%m/%d/%Y"), Volume="volume", **dollars)
    return frame.rename({"Close": "Close/Last"}).reverse()


def _investing(rows):
    grouped = {name.title(): col(name).cast(str).str.replace(r"^(\d)", "$1,") for name in OHLC}
    others = {"Vol.": col("volume").cast(str) + "K", "Change %": lit("0.07%")}
    frame = bars(rows, 86_400_000).select(Date=_spelled("%d-%m-%Y"), **grouped, **others)
    return frame.rename({"Close": "Price"}).reverse()


# For each layout: its frame, and how it is written.
TEXTS = {
    "csv": (quotes, {}),
    "csv_shuffled": (lambda rows: quotes(rows).sample(fraction=1, shuffle=True, seed=0), {}),
    "csv_decimal_commas": (quotes, {"separator": ";", "decimal_comma": True}),
    "binance_book": (_binance_book, {}),
    "binance_trades": (_binance_trades, NO_HEADER),
    "binance_bars": (_binance_bars, NO_HEADER),
    "databento": (_databento, {}),
    "tardis": (_tardis, {}),
    "dukascopy": (_dukascopy, {}),
    "histdata": (bars, NO_HEADER | {"separator": ";", "datetime_format": "%Y%m%d %H%M%S"}),
    "metatrader": (_metatrader, {"separator": "\t"}),
    "nasdaq": (_nasdaq, {}),
    "investing": (_investing, {"quote_style": "always"}),
    "long_table": (long_table, {}),
    "wide_table": (wide_table, {}),
}


def text(layout, size):
    frame, style = TEXTS[layout]
    return saved(f"{size}/{layout}.csv", lambda path: frame(size).write_csv(path, **style))


def stored(suffix, rows):
    """Quotes in another format than plain text."""

    writers = {
        "csv.gz": lambda path: path.write_bytes(gzip.compress(text("csv", rows).read_bytes(), 1)),
        "parquet": lambda path: quotes(rows).write_parquet(path),
        "arrow": lambda path: quotes(rows).write_ipc(path),
        "xlsx": lambda path: quotes(rows).write_excel(path),
        "dbn": lambda path: path.write_bytes(_dbn(rows)),
    }
    return saved(f"{rows}/quotes.{suffix}", writers[suffix])


def _dbn(rows):
    import databento_dbn as dbn

    frame, records = _databento(rows), np.zeros(rows, dbn.MBP1Msg._dtypes)
    for name in frame.columns:
        records[name] = frame[name].to_numpy()
    records["length"] = records.itemsize // 4
    kinds = dbn.SType.RAW_SYMBOL, dbn.SType.INSTRUMENT_ID, dbn.Schema.MBP_1
    return dbn.Metadata("GLBX.MDP3", 0, *kinds).encode() + records.tobytes()


def lobster(rows):
    """The folder of a day's two files, five levels deep."""

    def write(folder):
        folder.mkdir()
        day = market(rows).with_columns((col("bid", "ask", "close") * 1e4).round().cast(int))
        time = 34_200 + col("id") * (23_400 / rows)
        kind, side = (col("id") % 5 + 1).alias("type"), col("buy") * 2 - 1
        messages = day.select(time.alias("time"), kind, "id", "volume", "close", side)
        levels = [
            [col("ask") + n, col("ask_size"), col("bid") - n, col("bid_size")] for n in range(5)
        ]
        book = day.select(each.alias(str(at)) for at, each in enumerate(np.ravel(levels)))
        for half, frame in (("message", messages), ("orderbook", book)):
            path = folder / f"SIM_2019-03-14_34200000_57600000_{half}_5.csv"
            frame.write_csv(path, float_precision=9, **NO_HEADER)

    return saved(f"{rows}/lobster", write)


def folder(of, files):
    """Small files of bars: "days" of one asset, "assets" listed at different dates, or a whole
    "exchange" with a file for each day."""

    def each():
        if of == "exchange":
            yield from long_table(1_000, files).partition_by("date")
        for n in range(files * (of != "exchange")):
            frame = bars(400, 60_000 if of == "days" else 86_400_000, seed=n)
            yield frame.with_columns(col("time") + pl.duration(days=n if of == "days" else n % 365))

    def write(path):
        path.mkdir()
        for n, frame in enumerate(each()):
            style = {"datetime_format": "%F"} if of == "assets" else {}
            frame.write_csv(path / (f"S{n}X.csv" if of == "assets" else f"day{n}.csv"), **style)

    return saved(f"{files}/{of}", write)


def zipped(path):
    """A file, or the files of a folder, in an archive."""

    def write(target):
        with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for file in path.iterdir() if path.is_dir() else [path]:
                archive.write(file, file.name)

    return saved(f"{path.parent.name}/{path.stem}.zip", write)
