"""A result's public tables as arrays, and the search for the first row at which they disagree."""

from typing import Any

import numpy as np
import polars as pl

from btcore.arrays import Flags, Floats, Ints
from btcore.results.result import Result
from btcore.testing.errors import AuditError

_TABLES = "fills", "positions", "ticks", "orders", "trades", "episodes"
_CODED = "time", "type"
_UNDERFLOW = np.finfo(float).tiny  # Below this, rounding is no longer in proportion.


class Tables:
    """Collects disagreements. The one reported is the earliest in the run, where others begin.

    Attributes:
        episode, tick: Of each row of `ticks`.
        edges: Episode k is the rows of `ticks` from `edges[k]` up to `edges[k + 1]`.
    """

    def __init__(self, result: Result) -> None:
        self.name, self.names, self.terms = result.name, result.names, result.terms
        self.frames: dict[str, pl.DataFrame] = {name: getattr(result, name) for name in _TABLES}
        self._found: list[tuple[int, AuditError]] = []
        self.episode, self.tick = self.column("ticks", "episode"), self.column("ticks", "tick")
        self.edges = np.append(np.flatnonzero(np.diff(self.episode, prepend=-1)), len(self.tick))
        self._rows: dict[str, Any] = {}
        self._check_layout()

    def column(self, table: str, name: str) -> Any:
        """Null is NaN. Assets and types are numbers, and times are nanoseconds."""
        values = self.frames[table][name]
        if name == "asset":
            indexes = range(len(self.names))
            values = values.replace_strict(self.names, indexes, default=-1, return_dtype=pl.Int64)
        return (values.to_physical().fill_null(0) if name in _CODED else values).to_numpy()

    def matches(self, table: str, name: str, word: str) -> Flags:
        return (self.frames[table][name] == word).fill_null(False).to_numpy()

    def rows(self, table: str) -> Ints:
        """The row of `ticks` at which each row of `fills` or `orders` happened."""
        return np.asarray(self._rows[table], np.int64)

    def settle_orders(self, rows: Ints) -> None:
        """From here on a fault in an order counts as being at this row, where its outcome is."""
        self._rows["orders"] = rows

    def by_episode(self, episodes: Ints, values: Any = None) -> Floats:
        return np.bincount(episodes, values, len(self.edges) - 1).astype(float)

    def require(self, table: str, column: str, holds: Flags, rule: str, due: Any = None) -> None:
        """Note the first row for which a rule does not hold."""
        if holds.all():
            return
        row, frame = int(np.argmin(holds)), self.frames[table]
        shown = frame.row(row, named=True)
        place = [
            f"{key} {shown[key]}" for key in ("episode", "tick", "asset", "order") if key in shown
        ]
        rule = rule if due is None else rule.format(due[row].item())
        text = (
            f"{table} row {row:,} ({', '.join(place)}): {column} is {shown[column]!r}, but {rule}"
        )
        error = AuditError(f"{self.name}: {text}.", table, row, column)
        self._found.append((self._moment(table, row), error))

    def agree(self, table: str, column: str, due: Any, slack: Any, rule: str) -> None:
        """`rule` says where the right value comes from, with {} in the place of it."""
        shown, due = self.column(table, column), np.ravel(due)
        holds = shown == due
        if shown.dtype.kind == "f":
            holds |= abs(shown - due) <= np.ravel(slack) + _UNDERFLOW
            holds |= np.isnan(shown) & np.isnan(due)
        self.require(table, column, holds, rule, due)

    def conclude(self) -> None:
        if self._found:
            raise min(self._found, key=lambda found: found[0])[1]

    def _moment(self, table: str, row: int) -> int:
        if table in self._rows:
            return int(self._rows[table][row])
        if table in ("ticks", "positions"):
            return row // len(self.names) if table == "positions" else row
        episode = min(max(self.frames[table]["episode"][row], 0), len(self.edges) - 2)
        return int(self.edges[episode + 1]) - 1

    def _lined_up(self, table: str, **due: Any) -> None:
        """Nothing else can be compared until each row is in its place."""
        count, needed = len(self.frames[table]), len(due["episode"])
        for name, values in due.items():
            holds = self.column(table, name)[:needed] == values[:count]
            self.require(table, name, holds, "a row is missing or out of place here")
        self.conclude()
        if count != needed:
            message = f"{self.name}: {table} has {count:,} rows, but the run needs {needed:,}."
            raise AuditError(message, table, min(count, needed), "episode")

    def _check_layout(self) -> None:
        lengths, assets = np.diff(self.edges), len(self.names)
        episodes = np.arange(len(lengths))
        ticks = np.arange(len(self.tick)) - self.edges[:-1].repeat(lengths)
        self._lined_up("ticks", episode=episodes.repeat(lengths), tick=ticks)
        self._lined_up(
            "positions",
            episode=self.episode.repeat(assets),
            tick=ticks.repeat(assets),
            asset=np.tile(np.arange(assets), len(ticks)),
        )
        self._lined_up("episodes", episode=episodes)
        for table in ("fills", "orders", "trades"):
            episode = self.column(table, "episode")
            self.require(table, "episode", np.isin(episode, episodes), "the run has no such one")
            self.require(table, "asset", self.column(table, "asset") >= 0, "it is not in the run")
            self.conclude()
            if table != "trades":
                tick = self.column(table, "tick")
                reached = (tick >= 0) & (tick < lengths[episode])
                self.require(table, "tick", reached, "the episode has no such tick")
                self.conclude()
                self._rows[table] = self.edges[episode] + tick
        in_order = np.diff(self.rows("fills"), prepend=0) >= 0
        self.require("fills", "tick", in_order, "the fill before it is later")
        for name in ("quantity", "price", "fee", "position"):
            usable = abs(self.column("fills", name)) < 1e150
            self.require("fills", name, usable, "it must be a finite number, below 1e150")
        self.conclude()
