"""The layout of every record that the loop, the context and the result share."""

from typing import Any

import numpy as np

NO_ROW = -2  # The asset has had no row in this episode.
CARRIED_ROW = -1  # The asset's latest row was in an earlier chunk.
NO_ORDER = -1
NEVER = 2**63 - 1

MAX_ASSETS = 65_535
MAX_REQUESTS_PER_TICK = 65_536
MAX_WORKING_ORDERS = 200_000
MAX_RECORDS_PER_TICK = 4_096
MAX_LABELS = 16_384  # names of columns, records and warnings

# What a strategy can ask for. The first two are the market orders that need no venue.
ORDER, TARGET, WEIGHT, REBALANCE, LIMIT, STOP, CANCEL, CANCEL_ALL = range(8)
# The types of order, in the low bits of a fill's flags. CLOSE is the engine's own closing order.
MARKET, CLOSE = ORDER, 2
TYPE_BITS, MAKER, LATER_PART = 7, 8, 16

# What can happen to an order, other than a fill. After PLACED, each takes some quantity away.
(
    PLACED,
    OUT_OF_BOUNDS,
    ROUNDED_TO_LOTS,
    FITTED_TO_FUNDS,
    BELOW_ONE_LOT,
    NO_FUNDS,
    NO_PRICE,
    NO_DEPTH,
    MARKET_CLOSING,
    CANCELLED,
    POSITION_CLOSED,
) = range(11)

CLOSE_NEVER, CLOSE_AT_END, CLOSE_EACH_DAY = range(3)


def _record(**fields: Any) -> np.dtype[Any]:
    return np.dtype(list(fields.items()), align=True)


def _each(kind: str, names: str) -> dict[str, str]:
    return dict.fromkeys(names.split(), kind)


# One per episode.
ACCOUNT = _record(
    tick="i8",  # counted from the episode's start
    time="i8",
    **_each("i8", "day_start day_end"),  # a time at midnight belongs to the day that it ends
    **_each("i8", "has_clock warmup seed episode draws ruined closing"),
    capital="f8",  # 0 for a run without cash
    **_each("f8", "pnl peak max_drawdown max_relative_drawdown"),
    leverage="f8",  # infinite for no limit
    **_each("f8", "worth exposure"),  # equity and gross exposure, kept up while orders fill
    accrued_at="i8",
    serial="i8",  # of this tick's first request; an order's id is serial x assets + asset
    new_requests="u4",  # unsigned, which spares its use as an index a test for negatives
    **_each("i8", "new_records new_fills rounds"),
    **_each("i8", "orders_cut orders_rejected orders_expired orders_beyond_book crossed_quotes"),
    working_orders="i8",
    entries="i8",  # in the assets' lists: working orders, and cancellations on their way
    next_due="i8",  # no entry that is on its way arrives earlier
    used_slots="i8",
    free_slot="i8",
)

_RATES = _record(per_unit="f8", bps="f8", per_order="f8")
_TAKEN = _record(quantity="f8", best_price="f8", best_size="f8")

# One per asset and episode: its latest prices, its books, its terms and its working orders.
BOOK = _record(
    **_each("f8", "bid ask mid"),
    **_each("i8", "row row_time halted"),
    skipped="i8",  # the latest tick at which it had no row
    position="f8",
    dust="f8",  # a bound on the rounding error in `position`
    **_each("f8", "cash fees spread volume"),
    fills="i8",
    **_each("f8", "low high multiplier"),
    taker=_RATES,
    direct="i8",  # whether its market orders need nothing but the best quote
    first_order="i8",
    last_order="i8",
    maker=_RATES,
    **_each("f8", "lot tick_size slip_fixed slip_bps slip_by_size"),
    **_each("i8", "latency_ticks latency_time"),
    **_each("f8", "borrow_rate borrow accrued_mid valued_at"),
    pending="f8",  # the net quantity of market orders that have not filled
    resting="f8",  # the same for limit orders
    **_each("f8", "buys sells"),  # limit and stop orders, which may fill on one side only
    print_used="f8",  # how much of this row's trade has gone to our orders
    entered_at="f8",  # the price at which this bar last added to the position
    **_each("f8", "wake_below wake_above"),  # a row that stays between them concerns no order
    **_each("f8", "queue_below queue_above"),  # the most that is ahead of an order on each side
    taken_from_bids=_TAKEN,
    taken_from_asks=_TAKEN,
)

REQUEST = _record(
    **_each("u4", "kind asset"), quantity="f8", price="f8", serial="i8", reduce_only="i8"
)

WORKING = _record(
    **_each("i8", "serial asset type next due_tick due_time"),
    **_each("f8", "side size remaining price"),
    aim="f8",  # the position that a target wants, so that it is reached exactly
    ahead="f8",  # of it in the queue at its price
    **_each("u1", "listed arrived marketable reduce_only fit has_filled"),
    committed="u1",  # a market order, or a stop that has become one: too late to cancel
    leaving="u1",  # its cancellation is on its way
)

# One per asset: the addresses of its arrays in the current chunk, 0 for those it lacks.
SOURCE = _record(
    **_each("i8", "kind rows next_row levels"),
    **_each("i8", "bid ask bid_size ask_size ticks opened halted"),
)

# One per asset and column that can be read. `carried` is its value in CARRIED_ROW.
COLUMN = _record(address="i8", carried="f8")

# A fill as `on_fill` gets it.
NOTICE = _record(**_each("i8", "order asset maker"), **_each("f8", "quantity price fee position"))

# In the logs, `tick` counts through the whole feed. Writing to fresh memory is the loop's largest
# cost, so fees are derived on demand, and a market order that fills at once has no event.
FILL = _record(
    tick="i8", serial="u4", asset="u2", flags="u2", **_each("f8", "quantity price position")
)
EVENT = _record(
    tick="i8",
    serial="u4",
    asset="u2",
    **_each("u1", "what type"),
    quantity="f8",
    **_each("f8", "price available"),  # for NO_FUNDS, `price` is what was needed
)
RECORD = _record(tick="i8", label="i8", value="f8")
SAMPLE = _record(tick="i8", time="i8", pnl="f8", position="f8", mid="f8")
LOGS = {"fills": FILL, "events": EVENT, "records": RECORD, "samples": SAMPLE}

_LOG = _record(address="i8", count="i8", last_safe="i8")

# The head of a worker's block. It lets the loop return, and resume, at any point of a tick.
RUN = _record(
    tick="i8",  # within the chunk
    **_each("i8", "end segment last_segment in_segment phase"),
    stop="i8",  # set by another thread
    lacks_room="i8",  # in a log other than the fills
    **_each("i8", "assets interval by_time close borrows only_visible notify"),
    venue_each_tick="i8",
    # The chunk. `next_time` is that of the tick after it, or NEVER if its last episode ends.
    **_each("i8", "first_tick first_episode continues segments days next_time"),
    **_each("i8", "edges time midnights"),
    # The callbacks and their arguments. Without `respond`, the loop returns to Python for it.
    **_each("i8", "respond venue strategy context"),
    # The rest of the block, and the words of it that an episode begins by copying from `start`.
    **_each("i8", "sources columns requests orders notices new_records start start_words"),
    # The outputs, of which those that are not kept have the address 0.
    **_each("i8", "accounts books pnl"),
    **dict.fromkeys(LOGS, _LOG),
)

CACHE_LINE = 64


def padded(size: int) -> int:
    return size + -size % CACHE_LINE


ACCOUNT_OFFSET = padded(RUN.itemsize)
BOOKS_OFFSET = ACCOUNT_OFFSET + padded(ACCOUNT.itemsize)
