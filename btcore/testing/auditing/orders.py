"""The orders, held against the fills that belong to them."""

from typing import Any

import numpy as np

from btcore.arrays import Flags, Ints
from btcore.testing.auditing.books import ULPS
from btcore.testing.auditing.tables import Tables


class Orders:
    """`first_fills` marks the first fill of each order."""

    def __init__(self, tables: Tables) -> None:
        self._tables, episodes = tables, len(tables.edges) - 1
        orders, fills = (
            tables.column(table, "order") * episodes + tables.column(table, "episode")
            for table in ("orders", "fills")
        )
        ids, rows = np.unique(orders, return_index=True)
        at = ids.searchsorted(fills)
        at[np.append(ids, 0)[at] != fills] = len(ids)
        # The row of each fill's order, or one past the last if it has none.
        self._count, self._row = len(orders), np.append(rows, len(orders))[at]
        self._distinct = _marked(rows, len(orders))
        self.first_fills = _marked(np.unique(fills, return_index=True)[1], len(fills))

    def compare_fills(self) -> None:
        """Each fill must belong to an order, and keep to it."""
        tables, terms = self._tables, self._tables.terms

        def own(name: str) -> Any:
            return tables.column("fills", name)

        def asked(name: str) -> Any:
            return np.append(tables.column("orders", name), 0)[self._row]

        tables.require("orders", "order", self._distinct, "an earlier row has that id")
        delay, by_time = np.array(terms.latency)[asset := own("asset")].T
        arrived = (
            np.where(by_time, own("time") - asked("time"), own("tick") - asked("tick")) >= delay
        )
        arrived &= own("tick") >= asked("tick")
        side, price = np.sign(own("quantity")), own("price")
        within_limit = side * (price - asked("price")) <= 1e-11 * abs(price)
        is_limit, closes = (tables.matches("fills", "type", each) for each in ("limit", "close"))
        for column, holds, rule in (
            ("order", self._row < self._count, "there is no such order"),
            ("asset", asset == asked("asset"), "its order is for another"),
            ("type", own("type") == asked("type"), "its order is of another"),
            ("quantity", side * asked("quantity") > 0, "its order is on the other side"),
            ("tick", own("tick") >= terms.warmup, "that is during the warm-up"),
            ("tick", closes | arrived, "its order had not arrived by then"),
            ("price", ~is_limit | within_limit, "that is beyond its order's limit"),
            ("maker", is_limit | ~own("maker"), "only a limit order can rest"),
        ):
            tables.require("fills", column, holds, rule)
        for table in ("fills", "orders"):
            same = (
                tables.column(table, "time") == tables.column("ticks", "time")[tables.rows(table)]
            )
            tables.require(table, "time", same, "its tick has another")

    def compare_outcomes(self) -> None:
        """Each order's outcome must be that of its fills."""
        tables = self._tables
        quantity, price = (tables.column("fills", name) for name in ("quantity", "price"))
        asked, episode = (tables.column("orders", name) for name in ("quantity", "episode"))
        parts, total, paid = (
            np.bincount(self._row, each, self._count + 1)[:-1]
            for each in (None, quantity, quantity * price)
        )
        last, highest = self._greatest(tables.rows("fills")), self._greatest(abs(price))
        tables.settle_orders(np.where(parts > 0, last, tables.edges[episode + 1] - 1))
        tables.agree("orders", "filled", total, ULPS * parts * abs(total), "its fills come to {!r}")
        average, slack = paid / total, ULPS * parts * highest
        tables.agree("orders", "fill_price", average, slack, "its fills average {!r}")
        # The table of orders takes a billionth of an order to be rounding error.
        left, dust = abs(asked) - abs(total), 1e-9 * abs(asked)
        tables.require("orders", "quantity", ~(left < -dust), "its fills come to {!r}", total)
        complete = ~tables.matches("orders", "status", "filled") | (left <= dust)
        tables.require("orders", "status", complete, "its fills come to only {!r}", total)
        rejected, expired, cut = (
            tables.by_episode(episode, tables.matches("orders", "status", status)).astype(int)
            for status in ("rejected", "expired", "cut")
        )
        tables.agree("episodes", "orders_rejected", rejected, 0, "the orders give {!r}")
        # An order that was cut to less than its dust shows as cut, even if the rest then expired.
        counted = tables.column("episodes", "orders_expired").clip(expired, expired + cut)
        tables.agree("episodes", "orders_expired", counted, 0, "the orders give {!r}")

    def _greatest(self, values: Any) -> Any:
        """Among each order's fills, of values that are not negative."""
        found = np.zeros(self._count + 1, values.dtype)
        np.maximum.at(found, self._row, values)
        return found[:-1]


def _marked(rows: Ints, count: int) -> Flags:
    flags = np.zeros(count, bool)
    flags[rows] = True
    return flags
