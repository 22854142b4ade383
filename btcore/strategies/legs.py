"""The context in which several legs look like one asset."""

import math
from dataclasses import dataclass
from typing import Any

from btcore.engine.context import Fill
from btcore.engine.costs import fee
from btcore.engine.derived import DerivedContext
from btcore.engine.records import NO_ORDER
from btcore.engine.terms import Bounds
from btcore.errors import StrategyError

_ROUNDING = 1e-10
_UNPRICED = "An order for the spread expired whole, because a leg had no price to trade at."
_UNHEDGED = "One leg had filled and another had not, so the position was not hedged on that tick."
_TRIMMED = "A leg's order did not fill, so the other legs were cut back to match."
_CUT = "An order for the spread was cut to its bounds."
_TOO_SMALL = "An order for the spread was dropped, being too small for whole lots."
UNFILLED = _UNPRICED, _CUT, _TOO_SMALL  # The warnings that say that an order went unmet.
_NO_BOOK = "a spread has a bid and an ask, but no depth or columns. Those belong to its legs."
_NO_VENUE = (
    "a spread has no book for an order to rest in, and no value to take a share of equity. "
    "Trade it with ctx.target and ctx.order, and follow it with ctx.position and ctx.working."
)


def crossing(bid: Any, ask: Any, mid: Any, bps: float) -> Any:
    """What trading a leg costs beyond its mid, in units of its price. Takes arrays too."""
    return abs(ask - bid) / 2 + fee(0.0, mid, 0.0, bps, 0.0)


def same(one: float, other: float) -> bool:
    return abs(one - other) <= _ROUNDING * min(abs(one), abs(other))


def _only_asset(asset: int | None) -> None:
    if asset is not None and asset != 0:
        raise IndexError("a spread is one asset, whose index is 0.")


@dataclass
class Leg:
    """`weight` is its part in the spread's price, and `holding` its quantity in a unit."""

    asset: int
    weight: float
    holding: float
    bps: float
    lot: float
    low: float
    high: float
    quantity: float = 0.0  # The one being compared with the other legs'.
    told: float = 0.0  # Its position as of the latest fill that was passed on.


class LegsAsOne(DerivedContext):
    """The spread's position is read from those of its legs, so it cannot drift from them."""

    def __init__(self, legs: list[Leg], offset: float, bounds: Bounds, lot: float) -> None:
        self.legs, self.offset, self.lot = legs, offset, lot
        self.low, self.high = float(bounds.low), float(bounds.high)
        self.price = self.half_spread = math.nan
        self.read_at = -1
        self.held = 0.0
        self.ordered = 0.0  # With the working orders of earlier ticks.
        self.wanted = 0.0  # With this tick's too.
        self.hedged = self.balanced = True
        self.told = self.outlay = self.fees = 0.0

    def read(self) -> None:
        """Look at the legs. While one of them has no price, the spread has no quote."""
        price, half_spread, priced = -self.offset, 0.0, True
        for leg in self.legs:
            mid = self.parent.mid(leg.asset)
            bid, ask = self.parent.bid(leg.asset), self.parent.ask(leg.asset)
            price += leg.weight * mid
            half_spread += abs(leg.weight) * crossing(bid, ask, mid, leg.bps)
            priced = priced and self.parent.tradable(leg.asset)
            leg.quantity = self.parent.position(leg.asset)
        self.half_spread = math.nan
        if priced:
            self.price, self.half_spread = price, max(half_spread, 0.0)
        self.held, self.hedged = self._units()
        waiting = False
        for leg in self.legs:
            working = self.parent.working(leg.asset)
            leg.quantity, waiting = leg.quantity + working, waiting or working != 0
        self.ordered, self.balanced = self._units() if waiting else (self.held, self.hedged)
        if self.read_at != self.parent.tick:
            self.read_at, self.wanted = self.parent.tick, self.ordered

    def mend(self) -> None:
        """Never leave a leg naked in silence, nor for longer than the market forces."""
        if not self.hedged:
            self.parent.warn(_UNHEDGED)
        if not self.balanced and self.tradable():
            self.parent.warn(_TRIMMED)
            self.target(self.wanted)

    def combine(self, fill: Fill) -> Fill:
        """The spread's fill that a leg's completes. Its quantity is 0 until the last leg's."""
        for leg in self.legs:
            if leg.asset == fill.asset:
                leg.told = fill.position
                self.outlay += fill.quantity / leg.holding * leg.weight * fill.price
                self.fees += fill.fee
            leg.quantity = leg.told
        units, whole = self._units()
        if not whole or units == self.told:
            return Fill(NO_ORDER, 0, 0.0, math.nan, 0.0, self.told, False)
        quantity, outlay, fees = units - self.told, self.outlay, self.fees
        self.told, self.outlay, self.fees = units, 0.0, 0.0
        return Fill(NO_ORDER, 0, quantity, outlay / quantity - self.offset, fees, units, False)

    def _units(self) -> tuple[float, bool]:
        """The units of the spread that every leg's quantity covers, and whether none has more."""
        # Dividing by a holding rounds, and a strategy expects the very number that it asked for.
        for units in (self.wanted, self.held, self.told):
            if self._matches(units):
                return units, True
        least, most = math.inf, -math.inf
        for leg in self.legs:
            units = leg.quantity / leg.holding
            least, most = min(least, units), max(most, units)
        units = self._in_lots(least if least > 0 else min(most, 0.0))
        return units, self._matches(units)

    def _matches(self, units: float) -> bool:
        for leg in self.legs:
            due = units * leg.holding
            if abs(leg.quantity - due) > max(0.999_999 * leg.lot, _ROUNDING * abs(due)):
                return False
        return True

    def _in_lots(self, units: float) -> float:
        return math.trunc(units / self.lot * (1 + _ROUNDING)) * self.lot if self.lot else units

    def _no_book(self) -> float:
        if len(self.legs):  # Always so. The compiler needs a path that gives a number.
            raise StrategyError(_NO_BOOK)
        return math.nan

    def _no_venue(self) -> int:
        if len(self.legs):
            raise StrategyError(_NO_VENUE)
        return NO_ORDER

    @property
    def assets(self) -> int:
        return 1

    def updated(self, asset: int | None = None) -> bool:
        _only_asset(asset)
        fresh = False
        for leg in self.legs:
            fresh |= self.parent.updated(leg.asset)
        return fresh

    def tradable(self, asset: int | None = None) -> bool:
        _only_asset(asset)
        return not math.isnan(self.half_spread)

    def mid(self, asset: int | None = None) -> float:
        _only_asset(asset)
        return self.price

    def bid(self, asset: int | None = None, level: int | None = None) -> float:
        if level is not None and level != 0:
            return self._no_book()
        return self.mid(asset) - self.half_spread

    def ask(self, asset: int | None = None, level: int | None = None) -> float:
        return self.bid(asset, level) + 2 * self.half_spread

    def bid_size(self, asset: int | None = None, level: int = 0) -> float:
        return self._no_book()

    def ask_size(self, asset: int | None = None, level: int = 0) -> float:
        return self._no_book()

    def column(self, name: str, asset: int | None = None) -> float:
        return self._no_book()

    def position(self, asset: int | None = None) -> float:
        _only_asset(asset)
        return self.held

    def working(self, asset: int | None = None) -> float:
        return self.ordered - self.position(asset)

    def target(self, quantity: float, asset: int | None = None) -> None:
        _only_asset(asset)
        if self.parent.warming_up:
            return
        if not abs(quantity) < math.inf:
            raise StrategyError("an order's quantity is NaN or infinite. Check its inputs.")
        allowed = min(max(1.0 * quantity, self.low), self.high)
        if not same(allowed, quantity):
            self.parent.warn(_CUT)
        asked, allowed = allowed, self._in_lots(allowed)
        if asked != 0 and allowed == 0 and self.wanted == 0:
            self.parent.warn(_TOO_SMALL)
        if not self.tradable():
            if not same(allowed, self.wanted):
                self.parent.warn(_UNPRICED)
            return
        self.wanted = allowed
        for leg in self.legs:
            due = allowed * leg.holding
            due = round(due / leg.lot) * leg.lot if leg.lot else due
            self.parent.target(min(max(due, leg.low), leg.high), leg.asset)

    def order(self, quantity: float, asset: int | None = None) -> int:
        # Rounding the sum alone would let a fraction of a lot take a whole one off the position.
        whole = self._in_lots(1.0 * quantity) if abs(quantity) < math.inf else 1.0 * quantity
        if quantity != 0 and whole == 0 and not self.parent.warming_up:
            self.parent.warn(_TOO_SMALL)
        self.target(0.0 if same(self.wanted, -whole) else self.wanted + whole, asset)
        return NO_ORDER

    def cancel_all(self, asset: int | None = None) -> None:
        """A spread has market orders only, and those cannot be cancelled."""
        _only_asset(asset)

    def limit(
        self, quantity: float, price: float, asset: int | None = None, reduce_only: bool = False
    ) -> int:
        return self._no_venue()

    stop = limit

    def cancel(self, order: int) -> None:
        self._no_venue()

    def remaining(self, order: int) -> float:
        return float(self._no_venue())

    def target_weight(self, weight: float, asset: int | None = None) -> None:
        self._no_venue()

    def rebalance(self, weights: Any) -> None:
        self._no_venue()
