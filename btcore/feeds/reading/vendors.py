"""The layouts that are recognised without being asked for. The first that fits is used."""

from collections.abc import Sequence
from dataclasses import replace

from btcore.errors import SettingError, suggest
from btcore.feeds.reading.layouts import Layout

_NUMBER = r"[-+\d.eE]+"
_EPOCH = r"\d{13}(\d{3})?"
_FLAG = "(?i:true|false)"
_OHLC = ("open", "high", "low", "close")

GENERIC = Layout(name="generic")
OWN = Layout(
    name="btcore",
    signature=("tick", "asset", "mid"),
    columns={"opened": "opened", "carried": "carried", "episode": "episode"},
    label="end",
)
LOBSTER = Layout(
    name="LOBSTER",
    columns={
        "event": "type",
        "trade_price": "price",
        "trade_size": "size",
        "trade_side": "direction",
    },
    ignore=("order_id", "participant"),
    tz="America/New_York",
    time_unit="s",
    price_scale=1e4,
    no_price=9_999_999_999,
    trade_events=("4", "5"),
    auction_event="6",
    halt_event="7",
    passive_side=True,
)
_DATABENTO = Layout(
    name="Databento",
    signature=("ts_event", "rtype", "publisher_id"),
    columns={"time": "ts_recv"},
    ignore=("rtype", "publisher_id", "depth", "flags", "ts_in_delta", "sequence", "action"),
    tz="UTC",
    label="start",
    price_scale=1e9,
    no_price=2.0**63 - 2**20,
)
_TARDIS = Layout(
    name="Tardis",
    signature=("exchange", "symbol", "timestamp", "local_timestamp"),
    columns={"time": "local_timestamp"},
    ignore=("id", "exchange"),
    tz="UTC",
)
_BINANCE_TRADES = Layout(
    name="Binance trades",
    signature=("price", "is_buyer_maker"),
    header=("id", "price", "qty", "quote_qty", "time", "is_buyer_maker", "is_best_match"),
    first_row=rf"\d+(,{_NUMBER}){{3}},{_EPOCH},{_FLAG},{_FLAG}",
    file_name=r"(?P<asset>\w+)-trades-\d{4}-",
    columns={"side": "is_buyer_maker"},
    ignore=("id", "agg_trade_id", "first_trade_id", "last_trade_id", "quote_qty", "is_best_match"),
    tz="UTC",
    passive_side=True,
)
_BINANCE_AGGREGATED = replace(
    _BINANCE_TRADES,
    signature=("agg_trade_id", *_BINANCE_TRADES.signature),
    header=(
        *("agg_trade_id", "price", "qty", "first_trade_id", "last_trade_id", "time"),
        *("is_buyer_maker", "is_best_match"),
    ),
    first_row=rf"\d+(,{_NUMBER}){{4}},{_EPOCH},{_FLAG},{_FLAG}",
    file_name=r"(?P<asset>\w+)-aggTrades-\d{4}-",
)
_HISTDATA = Layout(
    name="HistData",
    header=("time", *_OHLC, "volume"),
    first_row=rf"\d{{8}} \d{{6}}(,{_NUMBER}){{5}}",
    file_name=r"(HISTDATA_COM|DAT)_(ASCII|MT|XLSX)_(?P<asset>[a-z\d]+)_",
    tz="Etc/GMT+5",  # UTC-5 all year: these names have the sign reversed.
    label="start",
)
_DUKASCOPY = Layout(
    name="Dukascopy",
    signature=("Gmt time",),
    file_name=r"(?P<asset>.+?)_(Ticks|Candlestick)_",
    tz="UTC",
    date_order="day-first",
    label="start",
)

_LAYOUTS = [
    OWN,
    replace(
        _DATABENTO,
        name="Databento orders",
        signature=(*_DATABENTO.signature, "order_id"),
        refusal="it lists single orders, not states of the book. Use the schema mbp-1 or mbp-10.",
    ),
    replace(
        _DATABENTO,
        name="Databento book",
        signature=(*_DATABENTO.signature, "bid_px_00", "action"),
        columns={
            "time": "ts_recv",
            "event": "action",
            "trade_price": "price",
            "trade_size": "size",
            "trade_side": "side",
        },
        trade_events=("T",),
    ),
    _DATABENTO,
    replace(
        _TARDIS,
        name="Tardis updates",
        signature=(*_TARDIS.signature, "is_snapshot"),
        refusal="it lists changes to levels, not states of the book. Use quotes or book_snapshot.",
    ),
    _TARDIS,
    Layout(
        name="Binance bookTicker",
        signature=("update_id", "best_bid_price", "best_ask_price", "event_time"),
        header=(
            *("update_id", "best_bid_price", "best_bid_qty", "best_ask_price", "best_ask_qty"),
            *("transaction_time", "event_time"),
        ),
        file_name=r"(?P<asset>\w+)-bookTicker-",
        columns={"time": "event_time", "tie_break": "update_id"},
        tz="UTC",
    ),
    _BINANCE_AGGREGATED,
    _BINANCE_TRADES,
    replace(
        _BINANCE_AGGREGATED,
        header=_BINANCE_AGGREGATED.header[:-1],
        first_row=rf"\d+(,{_NUMBER}){{4}},{_EPOCH},{_FLAG}",
    ),
    replace(
        _BINANCE_TRADES,
        header=_BINANCE_TRADES.header[:-1],
        first_row=rf"\d+(,{_NUMBER}){{3}},{_EPOCH},{_FLAG}",
    ),
    Layout(
        name="Binance klines",
        signature=("open_time", "close_time", "taker_buy_volume"),
        header=(
            *("open_time", *_OHLC, "volume", "close_time", "quote_volume", "count"),
            *("taker_buy_volume", "taker_buy_quote_volume", "ignore"),
        ),
        first_row=rf"{_EPOCH}(,{_NUMBER}){{5}},{_EPOCH}(,{_NUMBER}){{5}}",
        file_name=r"(?P<asset>\w+)-\d+(s|m|h|d|w|mo)-\d{4}-",
        columns={"trades": "count", "taker_volume": "taker_buy_volume"},
        ignore=("taker_buy_quote_volume", "ignore"),
        tz="UTC",
        label="start",
    ),
    _HISTDATA,
    replace(_HISTDATA, header=("date", "time", *_OHLC, "volume"), first_row=None),
    replace(
        _HISTDATA,
        header=("time", "bid", "ask", "volume"),
        first_row=rf"\d{{8}} \d{{9}}(,{_NUMBER}){{3}}",
    ),
    _DUKASCOPY,
    replace(_DUKASCOPY, signature=("Local time", "AskVolume", "BidVolume")),
    Layout(
        name="MetaTrader bars",
        signature=("date", "tickvol", "vol", "spread"),
        file_name=r"(?P<asset>.+?)_(M\d+|H\d+|Daily|Weekly|Monthly)(_|\.)",
        label="start",
    ),
    Layout(
        name="MetaTrader ticks",
        signature=("date", "time", "bid", "ask", "last", "flags"),
        ignore=("flags", "last", "volume"),
        unchanged=("bid", "ask"),
    ),
    Layout(
        name="Nasdaq.com",
        signature=("Date", "Close/Last"),
        file_name=r"HistoricalData_(?P<asset>[a-z]+)\.",
        date_order="month-first",
        label="start",
    ),
    Layout(
        name="investing.com",
        signature=("Date", "Price", "Open", "High", "Low", "Change %"),
        file_name=r"(?P<asset>.+?) Historical Data",
        ignore=("Change %",),
        label="start",
    ),
]


def register(layout: Layout) -> None:
    """Recognise files in this layout from now on, ahead of the built-in ones."""
    _LAYOUTS.insert(0, layout)


def choose_layout(
    wanted: Layout | str | None, header: Sequence[str], first_row: Sequence[str], file_name: str
) -> Layout:
    if isinstance(wanted, Layout):
        return wanted
    if wanted is None:
        return next(
            (one for one in _LAYOUTS if one.describes(header, first_row, file_name)), GENERIC
        )
    named = [one for one in (*_LAYOUTS, GENERIC) if one.name.casefold() == str(wanted).casefold()]
    if not named:
        names = dict.fromkeys(one.name for one in (*_LAYOUTS, GENERIC))
        raise SettingError(f"layout={wanted!r} is not known. {suggest(str(wanted), names)}")
    fitting = [one for one in named if one.describes(header, first_row, file_name)]
    return (fitting or [one for one in named if len(one.header) == len(first_row)] or named)[0]
