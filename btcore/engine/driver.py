"""Runs the loop over a feed's chunks, with episodes shared among threads."""

import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, pairwise
from typing import Any

import numpy as np

from btcore.arrays import Floats, Ints, Records
from btcore.engine import loop, records
from btcore.engine.block import Block, Chunk, column_names, most_per_round
from btcore.engine.context import MissingColumnError
from btcore.engine.failures import strategy_failure
from btcore.engine.outputs import output, trimmed
from btcore.engine.players import Compiled, Interpreted, Player
from btcore.engine.terms import Terms
from btcore.errors import FeedError, StrategyError

_LOG_ROWS = 1 << 24  # At most, in one piece. Pages that are never written take no memory.
_POLL_SECONDS = 0.1


@dataclass
class Recording:
    """What a run wrote. The logs are in pieces, in order, so that nothing is copied."""

    accounts: list[Records] = field(default_factory=list)
    books: list[Records] = field(default_factory=list)
    episode_starts: list[Ints] = field(default_factory=list)
    pnl: list[Floats] = field(default_factory=list)
    fills: list[Records] = field(default_factory=list)
    events: list[Records] = field(default_factory=list)
    records: list[Records] = field(default_factory=list)
    samples: list[Records] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    warnings: dict[str, int] = field(default_factory=dict)


class Worker:
    """Replays a range of one chunk's segments on one block."""

    def __init__(
        self, player: Player, block: Block, ticks: range, margins: dict[str, int], outputs: Any
    ) -> None:
        self.player, self.block, self.ticks, self.margins = player, block, ticks, margins
        self.outputs = outputs  # Held for as long as the loop may write to them.
        self.written: dict[str, list[Records]] = {name: [] for name in margins}
        self.error: Exception | None = None
        self.later: list[Worker] = []
        block.run["tick"] = ticks.start

    def run(self) -> None:
        run, status = self.block.run, loop.NEEDS_ROOM
        rows = min(len(self.ticks) * int(run["assets"]), _LOG_ROWS)
        try:
            while status == loop.NEEDS_ROOM:
                pieces = {
                    name: output(name, rows + margin, records.LOGS[name])
                    for name, margin in self.margins.items()
                }
                for name, piece in pieces.items():
                    run[name] = piece.ctypes.data, 0, rows
                run["lacks_room"] = False
                status = self.player.play(self.block)
                for name, piece in pieces.items():
                    if count := run[name]["count"]:
                        self.written[name].append(trimmed(piece, count))
        except Exception as error:
            self.error = error
            # Earlier ones go on, so that the failure shown is always the first.
            for worker in self.later:
                worker.block.run["stop"] = True

    @property
    def done(self) -> int:
        return int(self.block.run["tick"]) - self.ticks.start


def _run_in_threads(workers: list[Worker], report: Callable[[int], None]) -> None:
    """The calling thread only waits, which leaves it free to take a Ctrl-C."""
    threads = [threading.Thread(target=worker.run, daemon=True) for worker in workers]
    try:
        for thread in threads:
            thread.start()
        for thread in threads:
            while thread.is_alive():
                thread.join(_POLL_SECONDS)
                report(sum(worker.done for worker in workers))
    except BaseException:
        for worker in workers:
            worker.block.run["stop"] = True
        raise


class Run:
    def __init__(self, player: Player, name: str, terms: Terms, threads: int) -> None:
        self.player, self.name, self.terms = player, name, terms
        self.threads = threads if player.threaded else 1
        self.recording = Recording()
        self.blocks: list[Block] = []
        self.ticks = self.episodes = 0
        # The logs that are kept, and the room that each must have for the loop to go on.
        assets = len(terms.costs)
        self.margins = {} if terms.keep == "totals" else {"records": records.MAX_RECORDS_PER_TICK}
        if terms.keep == "all":
            self.margins |= dict.fromkeys(
                ("fills", "events"), most_per_round(assets, player.levels)
            )
        elif terms.keep != "totals":
            self.margins["samples"] = assets

    def replay(self, chunk: Chunk, next_time: int, progress: Callable[[int], None]) -> None:
        edges, recording = chunk.episode_edges, self.recording
        if chunk.continues:  # That episode's totals are written again, further on.
            self.episodes -= 1
            for totals in (recording.accounts, recording.books):
                totals[-1] = totals[-1][:-1]
        outputs = {
            "accounts": np.empty(len(edges) - 1, records.ACCOUNT),
            "books": np.empty((len(edges) - 1, len(chunk.series)), records.BOOK),
            **({"pnl": output("pnl", edges[-1], np.float64)} if self.terms.keep == "all" else {}),
        }
        workers = self._workers(chunk, next_time, outputs)
        self.play(workers, lambda done: progress(self.ticks + done))
        for worker in workers:
            if worker.error is not None:
                raise self._failure(worker.error, worker.block, chunk) from worker.error
            for name, pieces in worker.written.items():
                getattr(recording, name).extend(pieces)
        for name, array in outputs.items():
            getattr(recording, name).append(array)
        recording.episode_starts.append(self.ticks + edges[int(chunk.continues) : -1])
        self.ticks += int(edges[-1])
        self.episodes += len(edges) - 1
        # The block that ran the last segment is the one to continue it.
        self.blocks.insert(0, self.blocks.pop(len(workers) - 1))
        progress(self.ticks)

    def play(self, workers: list[Worker], report: Callable[[int], None]) -> None:
        if self.player.threaded:
            _run_in_threads(workers, report)
        else:
            workers[0].run()

    def _workers(self, chunk: Chunk, next_time: int, outputs: dict[str, Any]) -> list[Worker]:
        edges, segments = chunk.episode_edges, len(chunk.episode_edges) - 1
        shares = min(self.threads, segments)
        even = edges.searchsorted([int(edges[-1]) * share // shares for share in range(shares)])
        workers: list[Worker] = []
        for index, (first, last) in enumerate(pairwise(sorted({*even.tolist(), segments}))):
            if index == len(self.blocks):
                self.blocks.append(self.player.new_block(chunk))
            block = self.blocks[index]
            block.load(chunk, by_day=self.terms.close == "day")
            block.run["segment"], block.run["last_segment"] = first, last
            block.run["first_tick"], block.run["first_episode"] = self.ticks, self.episodes
            block.run["next_time"] = next_time
            for name, array in outputs.items():
                block.run[name] = array.ctypes.data
            ticks = range(edges[first], edges[last])
            workers.append(Worker(self.player, block, ticks, self.margins, outputs))
        for index, worker in enumerate(workers):
            worker.later = workers[index + 1 :]
        return workers

    def _failure(self, error: Exception, block: Block, chunk: Chunk) -> StrategyError:
        account = block.views["account"][0]
        if isinstance(error, MissingColumnError):
            error.name_column(chunk.series, column_names(self.player.levels, self.player.labels))
        place = f"{self.name} failed at tick {account['tick']} of episode {account['episode']}"
        if account["has_clock"]:
            place += f" ({np.datetime64(int(account['time']), 'ns')} UTC)"
        return strategy_failure(error, place, compiled=self.player.threaded)

    def finish(self) -> Recording:
        labels = self.recording.labels = list(self.player.labels)
        counts = np.sum([block.views["warnings"][: len(labels)] for block in self.blocks], axis=0)
        self.recording.warnings = {labels[at]: int(counts[at]) for at in np.flatnonzero(counts)}
        return self.recording


def _with_next_time(chunks: Iterable[Chunk]) -> Iterator[tuple[Chunk, int]]:
    """To close on a chunk's last tick, the loop must know whether the day or episode ends there."""
    for chunk, following in pairwise(chain(chunks, [None])):
        if chunk is not None and following is not None and following.continues:
            yield chunk, 0 if following.time is None else int(following.time[0])
        elif chunk is not None:
            yield chunk, records.NEVER


def replay(
    strategy: Any,
    chunks: Iterable[Chunk],
    terms: Terms,
    *,
    on_fill: bool,
    compiled: bool,
    threads: int,
    progress: Callable[[int], None],
    before: tuple[int, int] = (0, 0),
) -> Recording:
    """Replay one or more chunks through a strategy that has been set up, without changing it.

    For a part of a feed, `before` is the number of ticks and of episodes that precede it.
    """
    run = None
    for chunk, next_time in (
        _with_next_time(chunks) if terms.close else ((each, 0) for each in chunks)
    ):
        if run is None:
            player = (Compiled if compiled else Interpreted)(strategy, terms, chunk, on_fill)
            run = Run(player, type(strategy).__name__, terms, threads)
            run.ticks, run.episodes = before
        run.replay(chunk, next_time, progress)
    if run is None:
        raise FeedError("The feed has no ticks to replay.")
    return run.finish()
