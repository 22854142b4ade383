"""Shares a job's candidates among threads or a cluster's workers, and gathers their figures."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from multiprocessing.pool import ThreadPool
from queue import SimpleQueue
from typing import Any

import numpy as np

from btcore.arrays import Floats
from btcore.clusters.connection import Cluster, WorkerLostError
from btcore.feeds.feed import Feed
from btcore.sweeps.checkpoint import Checkpoint
from btcore.sweeps.runner import Runner, Runners, Scores

# Enough work in a batch to hide what handing it over costs, and little enough to lose to a kill.
_TICKS_FOR_A_THREAD, _TICKS_FOR_A_WORKER, _MOST_IN_A_BATCH = 400_000, 20_000_000, 256
_BATCHES_EACH = 8

Batch = list[int]


@dataclass(frozen=True)
class Means:
    """Where the work is done and kept."""

    threads: int
    cluster: Cluster | None
    database: sqlite3.Connection | None


class Scorer:
    """Scores points of one job, in any number of rounds. `reused` counts those read from disk."""

    def __init__(self, runners: Runners, feed: Feed, ticks: range | None, means: Means) -> None:
        self.job = job = runners.job.on(feed, ticks)
        self._runner, self._feed, self._means = Runner(job), feed, means
        self._checkpoint = Checkpoint(means.database, job, feed) if means.database else None
        self._remote = means.cluster.remote(runners, feed) if means.cluster else None
        self._pool = ThreadPool(means.threads) if job.compiled and not self._remote else None
        self.reused = 0

    def close(self) -> None:
        self._runner.stop()
        if self._pool:
            self._pool.terminate()
        if self._checkpoint:
            self._checkpoint.save()

    def score(self, points: Floats, advance: Callable[[int], None]) -> Scores:
        """`advance` is called with the number of points that have just been dealt with."""
        shape = len(points), len(self.job.measures.names)
        scores = Scores(np.empty(shape, order="F"), {})  # By column, as the table will hold them.
        pending, size = self._to_replay(points, scores, advance), self._batch_size(len(points))
        batches = iter(lambda: list(islice(pending, size)), [])
        work = self._on_cluster if self._remote else self._in_threads if self._pool else self._here
        for batch, found in work(points, batches):
            scores.rows[batch] = found.rows
            scores.errors.update({batch[at]: error for at, error in found.errors.items()})
            if self._checkpoint:
                self._checkpoint.keep(batch, found)
            advance(len(batch))
        return scores

    def _to_replay(
        self, points: Floats, scores: Scores, advance: Callable[[int], None]
    ) -> Iterator[int]:
        """Those that the checkpoint lacks. The others' scores are filled in on the way."""
        if not self._checkpoint:
            yield from range(len(points))
            return
        for at, point in enumerate(points):
            with self._runner.turn:
                stored = self._checkpoint.recall(at, point)
            if stored:
                scores.rows[at], self.reused = stored, self.reused + 1
                advance(1)
            else:
                yield at

    def _batch_size(self, count: int) -> int:
        ticks = self.job.part(self._feed).ticks * self._feed.assets
        hands, work = self._means.threads, _TICKS_FOR_A_THREAD
        if self._means.cluster:
            hands, work = self._means.cluster.threads, _TICKS_FOR_A_WORKER
        work //= 1 if self.job.compiled else 200
        return max(1, min(work // ticks, count // (_BATCHES_EACH * hands), _MOST_IN_A_BATCH))

    def _here(self, points: Floats, batches: Iterable[Batch]) -> Iterator[tuple[Batch, Scores]]:
        """Plain Python gains nothing from threads, and its breakpoints want this one."""
        return ((batch, self._runner(self._feed, points[batch])) for batch in batches)

    def _in_threads(
        self, points: Floats, batches: Iterable[Batch]
    ) -> Iterator[tuple[Batch, Scores]]:
        """The calling thread only hands out work, which leaves it free to take a Ctrl-C."""
        finished: SimpleQueue[Any] = SimpleQueue()
        pool: Any = self._pool

        def score(batch: Batch) -> None:
            try:
                finished.put((batch, self._runner(self._feed, points[batch])))
            except BaseException as error:  # Such as a strategy's sys.exit.
                finished.put(error)

        running, waiting = 0, iter(batches)
        while True:
            for batch in islice(waiting, 3 * self._means.threads - running):
                pool.apply_async(score, [batch])
                running += 1
            if not running:
                return
            if isinstance(outcome := finished.get(), BaseException):
                raise outcome
            running -= 1
            yield outcome

    def _on_cluster(
        self, points: Floats, batches: Iterable[Batch]
    ) -> Iterator[tuple[Batch, Scores]]:
        """A batch that keeps killing its workers is tried again one by one, to find the culprit."""

        def remote(some: Iterable[Batch]) -> Iterator[tuple[Batch, Any]]:
            assert self._remote is not None
            return self._remote((batch, (self.job.ticks, points[batch])) for batch in some)

        suspects: list[Batch] = []
        for batch, outcome in remote(batches):
            if isinstance(outcome, WorkerLostError):
                suspects.extend([at] for at in batch)
            else:
                yield batch, outcome
        for batch in suspects:
            ((_, outcome),) = remote([batch])
            if isinstance(outcome, WorkerLostError):
                blank = np.full((1, len(self.job.measures.names)), np.nan)
                outcome = Scores(blank, {0: str(outcome)})
            yield batch, outcome
