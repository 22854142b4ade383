"""The books, derived again from the fills and the terms, without any of the engine's code.

Cash flows are summed exactly. What the tables may differ by is a bound on the engine's own
rounding: `ULPS` times the sizes of the numbers that it added and multiplied on the way.
"""

from typing import Any

import numpy as np
import polars as pl

from btcore.arrays import Flags, Floats
from btcore.testing.auditing.exact import Exact, running_totals
from btcore.testing.auditing.tables import Tables

# No number passes through more than eight operations, each off by at most 2**-53 of its size.
ULPS = 8 * 2.0**-53
_YEAR = 365 * 86_400 * 10**9
_COSTS = "spread", "fees", "borrow"


def _before(values: Any, restarts: Flags) -> Any:
    return np.where(restarts.reshape(-1, *[1] * (values.ndim - 1)), 0, np.roll(values, 1, axis=0))


class Fills:
    """The fills asset by asset, with the fee and the asset's cash flow so far at each."""

    def __init__(self, tables: Tables, first_fills: Flags) -> None:
        terms = tables.terms
        order = np.argsort(tables.column("fills", "asset"), kind="stable")
        self.asset, self.episode, self.quantity, self.price, self.position, maker = (
            tables.column("fills", name)[order]
            for name in ("asset", "episode", "quantity", "price", "position", "maker")
        )
        self.row, self.back = tables.rows("fills")[order], np.empty_like(order)
        self.back[order] = np.arange(len(order))
        self.restarts = (np.diff(self.asset, prepend=-1) | np.diff(self.episode, prepend=-1)) != 0
        rates = [
            [(each.per_unit, each.bps, each.per_order) for each in role]
            for role in (terms.costs, terms.maker_costs)
        ]
        self._per_unit, self._bps, per_order = np.array(rates)[maker.astype(int), self.asset].T
        self._per_order = per_order * first_fills[order]
        self._multiplier = np.array(terms.multiplier)[self.asset]
        self.fee = np.empty(len(order))
        self.cash = -running_totals(self._paid, self.restarts)
        self.notional = abs(self.quantity * self.price * self._multiplier)
        self.fee_size = abs(self._per_unit * self.quantity) + abs(self._per_order)
        self.fee_size += abs(self._bps) * self.notional / 10_000

    def _paid(self, part: slice) -> Exact:
        quantity = Exact.of(self.quantity[part])
        notional = quantity * Exact.of(self.price[part]) * Exact.of(self._multiplier[part])
        fee = abs(quantity) * Exact.of(self._per_unit[part]) + Exact.of(self._per_order[part])
        fee += abs(notional) * Exact.of(self._bps[part], over=10_000)
        self.fee[part] = fee.rounded()
        return notional + fee

    def compare(self, tables: Tables) -> None:
        def agree(column: str, due: Floats, slack: Floats, rule: str) -> None:
            tables.agree("fills", column, due[self.back], slack[self.back], rule)

        agree("fee", self.fee, ULPS * self.fee_size, "the run's costs give {!r}")
        before = _before(self.position, self.restarts)
        # With lots the position is put on their grid, which may be a billionth of one away.
        slack = ULPS * (abs(before) + abs(self.position))
        slack += 1e-9 * np.array(tables.terms.lot)[self.asset]
        rule = "its quantity and the asset's fill before it give {!r}"
        agree("position", before + self.quantity, slack, rule)
        low, high = np.array(tables.terms.bounds)[self.asset].T
        rule = "the bounds stop at {!r}"
        agree("position", self.position.clip(low, high), np.zeros_like(slack), rule)


class Books:
    """A row for each tick. `held`, `mid` and `borrow` have a column for each asset.

    Attributes:
        slack: How far rounding can have taken `pnl` since the episode began.
        step_slack: The same since the tick before, which stays small however long the run is.
    """

    def __init__(self, tables: Tables, fills: Fills) -> None:
        terms, shape = tables.terms, (len(tables.tick), len(tables.names))
        self._tables, self._fills, self._starts = tables, fills, tables.tick == 0
        latest = np.full(shape, -1)
        np.maximum.at(latest, (fills.row, fills.asset), np.arange(len(fills.row)))
        np.maximum.accumulate(latest, axis=0, out=latest)
        latest[np.append(fills.episode, -1)[latest] != tables.episode[:, None]] = -1
        self.held, cash = (np.append(each, 0.0)[latest] for each in (fills.position, fills.cash))
        self.mid = tables.column("positions", "mid").reshape(shape)
        value = np.where(self.held == 0, 0.0, self.held * terms.multiplier * self.mid)
        self.borrow, borrowed = self._borrowing(value)
        self.pnl = (cash - borrowed + value).sum(axis=1)

        added = fills.notional + fills.fee_size + abs(fills.cash) + borrowed[fills.row, fills.asset]
        step = np.bincount(fills.row, added, shape[0]).astype(float)
        charged_to = (self.borrow > 0) * (abs(_before(cash, self._starts)) + borrowed)
        step += (self.borrow + charged_to).sum(axis=1)
        marking = (1 + shape[1] / 4) * (abs(cash) + borrowed + abs(value)).sum(axis=1)
        steps = pl.DataFrame({"step": step, "episode": tables.episode})
        so_far = steps.select(pl.col("step").cum_sum().over("episode")).to_series().to_numpy()
        self.slack = ULPS * (so_far + marking)
        self.step_slack = ULPS * (step + marking + _before(marking, self._starts))

    def _borrowing(self, value: Floats) -> tuple[Floats, Floats]:
        """Each tick pays for the time since the last, on what was short then, at its value then."""
        tables, rates = self._tables, self._tables.terms.borrow
        if not any(rates):
            return (np.broadcast_to(0.0, value.shape),) * 2
        years = np.diff(tables.column("ticks", "time"), prepend=0)[:, None] / _YEAR
        short = np.nan_to_num(abs(value)) * (self.held < 0)
        charges = _before(short, self._starts) * rates * abs(years)
        by_asset, restarts = charges.T.ravel(), np.tile(self._starts, len(rates))
        totals = running_totals(lambda part: Exact.of(by_asset[part]), restarts)
        return charges, totals.reshape(len(rates), -1).T

    def compare_ticks(self) -> None:
        tables, rule = self._tables, "the fills and the mids give {!r}"
        tables.agree("positions", "position", self.held, 0, "the fills so far leave {!r}")
        priced = (self.held == 0) | np.isfinite(self.mid)
        tables.require("positions", "mid", priced.ravel(), "a position needs a price")
        shown, cash = tables.column("ticks", "cumulative_pnl"), tables.terms.cash
        earlier = _before(shown, self._starts)
        tables.agree("ticks", "cumulative_pnl", self.pnl, self.slack, rule)
        reward = self.pnl - _before(self.pnl, self._starts)
        tables.agree("ticks", "cumulative_pnl", earlier + reward, self.step_slack, rule)
        tables.agree("ticks", "reward", reward, self.step_slack, rule)
        if cash is not None:
            slack = ULPS * (abs(shown) + cash)
            tables.agree("ticks", "equity", shown + cash, slack, "cash and PnL give {!r}")
            tables.require("ticks", "tick", ~(earlier <= -cash), "ruin had ended the episode")

    def compare_episodes(self) -> None:
        tables, fills, terms = self._tables, self._fills, self._tables.terms
        last, counts = tables.edges[1:] - 1, tables.by_episode(fills.episode)
        shown = tables.column("ticks", "cumulative_pnl")

        def agree(column: str, due: Any, slack: Any = 0, source: str = "fills") -> None:
            tables.agree("episodes", column, due, slack, f"the {source} give {{!r}}")

        def summed(column: str, episodes: Any, values: Floats, sizes: Floats) -> None:
            """A sum of n terms is off by at most n roundings of the sum of their sizes."""
            roundings = 2 + tables.by_episode(episodes) / 4
            slack = ULPS * roundings * tables.by_episode(episodes, sizes)
            agree(column, tables.by_episode(episodes, values), slack)

        agree("fills", counts.astype(int))
        summed("fees", fills.episode, fills.fee, fills.fee_size)
        summed("volume", fills.episode, abs(fills.quantity), abs(fills.quantity))
        summed("borrow", tables.episode, *(self.borrow.sum(axis=1),) * 2)
        agree("pnl", shown[last], source="ticks")
        agree("ticks", np.maximum(np.diff(tables.edges) - terms.warmup, 0), source="ticks")
        agree("ruined", shown[last] <= -(terms.cash or np.inf), source="ticks")
        curve = pl.DataFrame({"pnl": shown, "episode": tables.episode})
        peak = curve.select(pl.col("pnl").cum_max().over("episode")).to_series().to_numpy()
        deepest = np.maximum.reduceat(np.maximum(peak, 0) - shown, tables.edges[:-1])
        agree("max_drawdown", deepest, ULPS * deepest, "ticks")
        parts = np.array([tables.column("episodes", name) for name in ("pnl", *_COSTS)])
        agree("gross_pnl", parts.sum(axis=0), ULPS * abs(parts).sum(axis=0), "PnL and the costs")
        agree("pnl", *self._pnl_of_trades(), "trades")

    def _pnl_of_trades(self) -> tuple[Floats, Floats]:
        """With its slack. Each fill rounds an average cost, which the whole position multiplies."""
        tables, fills, by_episode = self._tables, self._fills, self._tables.by_episode
        highest = np.zeros((len(tables.edges) - 1, len(tables.names)))
        np.maximum.at(highest, (fills.episode, fills.asset), abs(fills.price))
        highest *= tables.terms.multiplier
        worth = (abs(fills.position) + abs(fills.quantity)) * highest[fills.episode, fills.asset]
        episode, pnl = tables.column("trades", "episode"), tables.column("trades", "pnl")
        wear = 4 * by_episode(fills.episode, worth)
        wear += by_episode(fills.episode) * by_episode(episode, abs(pnl))
        due = by_episode(episode, pnl) - by_episode(tables.episode, self.borrow.sum(axis=1))
        return due, self.slack[tables.edges[1:] - 1] + ULPS * wear
