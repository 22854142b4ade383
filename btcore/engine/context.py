"""What a strategy sees and does on a tick.

The same source runs compiled, over the records of the state block, and as plain Python, over
ctypes views of those records.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from btcore.engine import records
from btcore.engine.access import ASK, ASK_SIZE, BID, BID_SIZE, depth_slot, is_open, value_in
from btcore.engine.ledger import pnl_of
from btcore.engine.randomness import uniform
from btcore.engine.records import MAX_RECORDS_PER_TICK, MAX_REQUESTS_PER_TICK, NO_ORDER
from btcore.engine.series import Series
from btcore.errors import StrategyError, suggest

PARTS = "account", "books", "requests", "orders", "notices", "new_records", "warnings", "columns"
_ASSETS_SHOWN = 10
_NOT_FINITE = "an order's quantity is NaN or infinite. Check what it is computed from."
_TOO_MANY_ORDERS = f"more than {MAX_REQUESTS_PER_TICK:,} orders were placed on one tick."
_TOO_MANY_RECORDS = f"more than {MAX_RECORDS_PER_TICK:,} values were recorded on one tick."


class Fill(NamedTuple):
    """What `on_fill` is told. `position` is the one that the fill left."""

    order: int
    asset: int
    quantity: float
    price: float
    fee: float
    position: float
    maker: bool


class MissingColumnError(StrategyError):
    """Its arguments are the asset and the column's slot, until they are turned into words."""

    def name_column(self, series: Sequence[Series], names: Sequence[str]) -> None:
        asset, name = series[self.args[0]], names[self.args[1]]
        self.args = (f"{asset.name} has no column {name!r}. {suggest(name, asset.columns)}",)


def label_number(ctx: "Context", name: str) -> int:
    """The number that stands for a name in this run. Compiled code has it as a constant."""
    return ctx._labels.setdefault(name, len(ctx._labels))


class Context:
    """The present tick: prices, the account and orders. Nothing later can be reached from it.

    `asset` is an index into the feed's assets, and may be left out on a one-asset feed.
    """

    def __init__(self, parts: list[Any], levels: int) -> None:
        self._account, self._books, self._requests, self._orders, *rest = parts
        self._notices, self._records, self._warnings, self._columns = rest
        self._levels = levels
        self._labels: dict[str, int] = {}

    def __repr__(self) -> str:
        shown = range(min(self.assets, _ASSETS_SHOWN))
        mids, positions = ([read(asset) for asset in shown] for read in (self.mid, self.position))
        return f"Context(tick={self.tick}, {mids=}, {positions=}, equity={self.equity})"

    @property
    def tick(self) -> int:
        """The number of this tick in its episode, from 0."""
        return self._account.tick

    @property
    def warming_up(self) -> bool:
        """Whether this tick's orders will be dropped."""
        return self._account.tick < self._account.warmup

    @property
    def has_clock(self) -> bool:
        return bool(self._account.has_clock)

    @property
    def time(self) -> int:
        """When this tick became known, in nanoseconds since 1970 UTC."""
        if not self._account.has_clock:
            raise StrategyError("ctx.time was read, but this feed has no clock. Use ctx.tick.")
        return self._account.time

    @property
    def assets(self) -> int:
        return len(self._books)

    @property
    def equity(self) -> float:
        """The starting cash, if any, plus PnL at this tick's prices and before its orders."""
        account, books = self._account, self._books  # A simple run marks only after the orders.
        return account.capital + (pnl_of(books[0]) if len(books) == 1 else account.pnl)

    def updated(self, asset: int | None = None) -> bool:
        """Whether the asset has a new row on this tick, and is not just carrying its last."""
        return self._books[self._index(asset)].skipped != self._account.tick

    def tradable(self, asset: int | None = None) -> bool:
        """Whether the asset has a bid and an ask from today, and is not halted."""
        book = self._books[self._index(asset)]
        return not math.isnan(book.bid + book.ask) and is_open(self._account, book)

    def mid(self, asset: int | None = None) -> float:
        """The latest known mid, price or close. NaN until the asset has had one."""
        return self._books[self._index(asset)].mid

    def bid(self, asset: int | None = None, level: int | None = None) -> float:
        """The best bid, or the one `level` steps behind it. NaN where there is none."""
        if level is not None and level != 0:
            return self._depth(asset, level, BID)
        return self._books[self._index(asset)].bid

    def ask(self, asset: int | None = None, level: int | None = None) -> float:
        """The best ask, or the one `level` steps behind it. NaN where there is none."""
        if level is not None and level != 0:
            return self._depth(asset, level, ASK)
        return self._books[self._index(asset)].ask

    def bid_size(self, asset: int | None = None, level: int = 0) -> float:
        return self._depth(asset, level, BID_SIZE)

    def ask_size(self, asset: int | None = None, level: int = 0) -> float:
        return self._depth(asset, level, ASK_SIZE)

    def column(self, name: str, asset: int | None = None) -> float:
        """A column of the asset's latest row, such as "high", "volume" or your own signal."""
        slot = depth_slot(self._levels, 0) + label_number(self, name)
        return self._read(self._index(asset), slot)

    def position(self, asset: int | None = None) -> float:
        """What is held. Orders that have not filled yet are not part of it."""
        return self._books[self._index(asset)].position

    def working(self, asset: int | None = None) -> float:
        """The net quantity of earlier ticks' market and limit orders that is still to fill."""
        book = self._books[self._index(asset)]
        return book.pending + book.resting

    def remaining(self, order: int) -> float:
        """The signed quantity that an order has still to fill. 0 once it is over."""
        account, (serial, asset) = self._account, divmod(order, len(self._books))
        if account.serial <= serial < account.serial + account.new_requests:
            return self._requests[serial - account.serial].quantity
        slot = self._books[asset].first_order
        while slot != NO_ORDER:
            entry = self._orders[slot]
            if entry.serial == serial and entry.type < records.CANCEL:
                return entry.side * entry.remaining + 0.0
            slot = entry.next
        return 0.0

    def target(self, quantity: float, asset: int | None = None) -> None:
        """Order the difference between `quantity` and the position plus working orders."""
        self._request(records.TARGET, self._index(asset), 1.0 * quantity)

    def order(self, quantity: float, asset: int | None = None) -> int:
        """Buy `quantity` at the market, or sell if it is negative. Returns the order's id."""
        return self._request(records.ORDER, self._index(asset), 1.0 * quantity)

    def limit(
        self, quantity: float, price: float, asset: int | None = None, reduce_only: bool = False
    ) -> int:
        """An order that fills at `price` or better, and works until it is cancelled.

        A `reduce_only` order never goes past flat, and ends when the position is closed.
        """
        return self._for_venue(records.LIMIT, self._index(asset), quantity, price, reduce_only)

    def stop(
        self, quantity: float, price: float, asset: int | None = None, reduce_only: bool = False
    ) -> int:
        """A market order that waits for `price`: a rise to it for a buy, a fall for a sell."""
        return self._for_venue(records.STOP, self._index(asset), quantity, price, reduce_only)

    def cancel(self, order: int) -> None:
        """Cancel what is left of an order. Nothing happens if it is over already."""
        serial, asset = divmod(order, len(self._books))
        if order >= 0 and self._for_venue(records.CANCEL, asset, 0.0, 0.0, False) != NO_ORDER:
            self._requests[self._account.new_requests - 1].serial = serial

    def cancel_all(self, asset: int | None = None) -> None:
        """Cancel every order placed so far for one asset, or for all if it is left out."""
        if asset is None:
            for each in range(len(self._books)):
                self._for_venue(records.CANCEL_ALL, each, 0.0, 0.0, False)
        else:
            self._for_venue(records.CANCEL_ALL, self._index(asset), 0.0, 0.0, False)

    def target_weight(self, weight: float, asset: int | None = None) -> None:
        """Target the position that is worth this share of equity. Needs a run with cash."""
        self._weight(records.WEIGHT, self._index(asset), weight)

    def rebalance(self, weights: Any) -> None:
        """Target a share of equity for every asset at once. Sells go first, to fund the buys."""
        if len(weights) != len(self._books):
            raise ValueError("rebalance takes one weight for each asset.")
        for asset in range(len(self._books)):
            self._weight(records.REBALANCE, asset, weights[asset])

    def random(self) -> float:
        """A uniform number in [0, 1), from a stream fixed by the run's seed and the episode."""
        account = self._account
        account.draws += 1
        return uniform(account.seed, account.episode, account.draws)

    def record(self, name: str, value: float) -> None:
        """Add a value to the series `name`, which becomes a column of `result.ticks`."""
        account = self._account
        if account.new_records == MAX_RECORDS_PER_TICK:
            raise StrategyError(_TOO_MANY_RECORDS)
        record = self._records[account.new_records]
        record.label = label_number(self, name)
        record.value = value
        account.new_records += 1

    def warn(self, text: str) -> None:
        """Have the run's summary say `text`, and how often this was called after warm-up."""
        self._warnings[label_number(self, text)] += not self.warming_up

    def _index(self, asset: int | None) -> int:
        if asset is None:
            if len(self._books) > 1:
                raise StrategyError("this feed has several assets, so say which: ctx.mid(0).")
            return 0
        else:
            if not 0 <= asset < len(self._books):
                raise IndexError("an asset's index must be from 0 to ctx.assets - 1.")
            return asset | 0  # Refuses a float, which would be truncated.

    def _depth(self, asset: int | None, level: int, field: int) -> float:
        if not 0 <= level < self._levels:
            raise IndexError("the feed has no such level of the book. The best level is 0.")
        return self._read(self._index(asset), depth_slot(level, field))

    def _read(self, asset: int, slot: int) -> float:
        entry = slot * len(self._books) + asset
        if entry >= len(self._columns) or not self._columns[entry].address:
            raise MissingColumnError(asset, slot)
        return value_in(self._columns[entry], self._books[asset].row)

    def _request(self, kind: int, asset: int, quantity: float) -> int:
        """Queue a request for `execute`, and return its id, or -1 during warm-up."""
        account = self._account
        if account.tick < account.warmup:
            return NO_ORDER
        if not abs(quantity) < math.inf:
            raise StrategyError(_NOT_FINITE)
        index = account.new_requests
        if index >= MAX_REQUESTS_PER_TICK:
            raise StrategyError(_TOO_MANY_ORDERS)
        request = self._requests[index]
        request.kind, request.asset, request.quantity = kind, asset, quantity
        account.new_requests = index + 1
        return (account.serial + index) * len(self._books) + asset

    def _for_venue(
        self, kind: int, asset: int, quantity: float, price: float, reduce_only: bool
    ) -> int:
        """The venue is loaded only for a strategy whose compiled code reaches this method."""
        if not abs(price) < math.inf and not self.warming_up:
            raise StrategyError(
                "an order's price is NaN or infinite. Check what it is computed from."
            )
        order = self._request(kind, asset, 1.0 * quantity)
        if order != NO_ORDER:
            request = self._requests[self._account.new_requests - 1]
            request.price, request.reduce_only = price, bool(reduce_only)
        return order

    def _weight(self, kind: int, asset: int, weight: float) -> None:
        if not self._account.capital:
            raise StrategyError("weights are shares of equity, so the run needs cash=... (--cash).")
        self._for_venue(kind, asset, weight, 0.0, False)


def on_tick(strategy: Any, ctx: Context) -> None:
    """How the loop calls a strategy that has no `on_fill`."""
    strategy.on_tick(ctx)


def on_fills_and_tick(strategy: Any, ctx: Context) -> None:
    """The loop calls this again, on the same tick, for as long as the orders bring new fills."""
    account = ctx._account
    for index in range(account.new_fills):
        it = ctx._notices[index]
        strategy.on_fill(
            ctx, Fill(it.order, it.asset, it.quantity, it.price, it.fee, it.position, it.maker != 0)
        )
    account.new_fills = 0
    if account.rounds == 0:
        strategy.on_tick(ctx)
