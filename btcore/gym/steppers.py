"""The two ways to take environments to their next decisions: as machine code, or as plain Python.

Each has `step`, which acts in those that run and starts those that are due, and `start`, which does
only the second. Both return how many have ended.
"""

from functools import cache, partial
from typing import Any

import numba
import numpy as np

from btcore.arrays import Ints
from btcore.engine import records, stepping
from btcore.engine.compiler.layout import Layout
from btcore.engine.context import Context
from btcore.engine.kernels import machine_code
from btcore.engine.players import Compiled, Interpreted, Player, errors_as_compiled
from btcore.engine.stepping import DUE, RUINED, RUNNING, TRUNCATED
from btcore.engine.terms import Terms
from btcore.feeds.feed import Feed
from btcore.gym.assembly import Environment
from btcore.gym.blocks import Blocks


class Rows:
    """What goes into a step and what comes out, with a row for each environment.

    Attributes:
        edges: The first tick of the episode in the feed, and its end.
    """

    def __init__(self, count: int, environment: Environment, assets: int) -> None:
        self.edges = np.zeros((count, 2), np.int64)
        self.stages = np.full(count, TRUNCATED, np.uint8)
        self.actions = np.zeros((count, len(environment.actor.values)))
        self.observations = np.zeros((count, len(environment.observer.values)), np.float32)
        self.rewards, self.pnl = np.zeros(count), np.zeros(count)
        self.positions = np.zeros((count, assets))
        self._totals = np.empty(1, records.ACCOUNT), np.empty(assets, records.BOOK)  # Never read.

    def direct(self, runs: Any, first: int = 0) -> None:
        """Have each run replay its row's episode alone, and return for every decision."""
        runs["respond"], runs["continues"], runs["next_time"] = 0, False, records.NEVER
        runs["segments"] = runs["last_segment"] = 1
        runs["edges"] = (
            self.edges[first:].ctypes.data + np.arange(len(runs)) * self.edges.strides[0]
        )
        runs["accounts"], runs["books"] = (totals.ctypes.data for totals in self._totals)


def _loaded_block(player: Player, terms: Terms, feed: Feed) -> Any:
    block = player.new_block(feed)
    block.load(feed, by_day=terms.close == "day")
    return block


@cache
def _compiled_step() -> Any:
    return machine_code(stepping.step, numba.int64)[0]


class CompiledStepper:
    def __init__(self, environment: Environment, terms: Terms, feed: Feed, rows: Rows) -> None:
        self._player, self._rows = Compiled(environment, terms, feed, on_fill=False), rows
        block = _loaded_block(self._player, terms, feed)
        self._blocks = Blocks(block, len(rows.stages), self._player.levels)
        rows.direct(self._blocks.runs)

        plan, memory, layout = np.zeros(1, stepping.PLAN), self._blocks.memory, Layout(environment)
        plan["first"], plan["respond"], plan["acts"] = memory.ctypes.data, block.run["respond"], 1
        plan["count"], plan["stride"] = memory.shape
        plan["action_size"] = rows.actions.shape[1]
        plan["observation_size"] = rows.observations.shape[1]
        for name in ("acting", "reward"):
            plan[f"{name}_at"] = layout.type.fields[name].offset
        plan["action_at"] = layout._placed[id(environment.actor.values)]
        plan["observation_at"] = layout._placed[id(environment.observer.values)]
        for name in ("stages", "actions", "observations", "rewards", "pnl", "positions"):
            plan[name] = getattr(rows, name).ctypes.data
        self._plan, self.step = plan, partial(_compiled_step(), plan.ctypes.data)

    def start(self) -> int:
        self._plan["acts"] = False
        try:
            return int(self.step())
        finally:
            self._plan["acts"] = True

    def number_episodes(self, which: Ints, numbers: Ints) -> None:
        """An episode's number chooses the stream of its `ctx.random()`."""
        self._blocks.runs["first_episode"][which] = numbers

    def place(self) -> tuple[int, int, Player]:
        """The environment that was at work last, with its tick and its player."""
        row = int(self._plan["current"][0])
        return row, self._blocks.part("account")["tick"][row, 0], self._player


class _Pause(Exception):
    """Leaves the loop at a tick. Its arguments are the episode's environment and the context."""


class _Pausing:
    def __init__(self, environment: Environment) -> None:
        self.environment = environment

    def on_tick(self, ctx: Context) -> None:
        raise _Pause(self.environment, ctx)


class _Game:
    """One environment, which does in Python what `engine.stepping` does for a block."""

    def __init__(self, environment: Environment, terms: Terms, feed: Feed) -> None:
        self.player = Interpreted(_Pausing(environment), terms, feed, on_fill=False)
        self.block = _loaded_block(self.player, terms, feed)
        self.account = self.block.views["account"][0]

    def call(self, acting: int) -> None:
        self.environment.acting = acting
        with errors_as_compiled():
            self.environment.on_tick(self.ctx)

    def reach_decision(self) -> int:
        run = self.block.run
        while True:
            waits = self._waits()
            if waits and run["tick"] + 1 == run["end"]:
                continue
            self.call(0)
            if not waits:
                return RUINED if self.account["ruined"] else TRUNCATED
            if not self.ctx.warming_up:
                return RUNNING

    def _waits(self) -> bool:
        try:
            self.player.play(self.block)
        except _Pause as pause:
            self.environment, self.ctx = pause.args
            return True
        return False


class PythonStepper:
    def __init__(self, environment: Environment, terms: Terms, feed: Feed, rows: Rows) -> None:
        self._rows, self._current = rows, 0
        self._games = [_Game(environment, terms, feed) for _ in rows.stages]
        for row, game in enumerate(self._games):
            rows.direct(game.block.views["run"], row)

    def step(self, acts: bool = True) -> int:
        rows = self._rows
        for row, game in enumerate(self._games):
            self._current, run = row, game.block.run
            if rows.stages[row] == DUE:
                run["segment"] = run["in_segment"] = run["phase"] = 0
            elif rows.stages[row] == RUNNING and acts:
                game.environment.actor.values[:] = rows.actions[row]
                game.call(1)
            else:
                continue
            rows.stages[row] = game.reach_decision()
            rows.observations[row] = game.environment.observer.values
            rows.rewards[row], rows.pnl[row] = game.environment.reward, game.account["pnl"]
            rows.positions[row] = game.block.views["books"]["position"]
        return int(np.count_nonzero(rows.stages))

    def start(self) -> int:
        return self.step(acts=False)

    def number_episodes(self, which: Ints, numbers: Ints) -> None:
        for row, number in zip(which, numbers, strict=True):
            self._games[row].block.run["first_episode"] = number

    def place(self) -> tuple[int, int, Player]:
        game = self._games[self._current]
        return self._current, game.account["tick"], game.player
