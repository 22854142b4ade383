"""Replays candidates, in whichever thread and process it finds itself."""

import threading
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from btcore.arrays import Floats
from btcore.engine.repeats import Repeats
from btcore.errors import BtcoreError
from btcore.feeds.feed import Feed, part_of
from btcore.replay import hears_fills, refuse_all_warmup, replay_under, set_up
from btcore.results.result import Result
from btcore.sweeps.candidates import Candidates
from btcore.sweeps.measures import Measures, summed


@dataclass(frozen=True)
class Job:
    """A sweep without its data. `ticks` is the part of the feed to replay, or None for all."""

    candidates: Candidates
    measures: Measures
    compiled: bool
    ticks: range | None = None

    def on(self, feed: Feed, ticks: range | None) -> "Job":
        """What is kept suits that part alone: not even the metrics' grid may come from later."""
        job = replace(self, ticks=ticks)
        return replace(job, candidates=self.candidates.keeping(self.measures.keep(job.part(feed))))

    def part(self, feed: Feed) -> Feed:
        return feed if self.ticks is None else part_of(feed, self.ticks)


class Scores(NamedTuple):
    """A row of figures for each point, NaN where undefined, and the errors by row."""

    rows: Floats
    errors: dict[int, str]


class Runner:
    def __init__(self, job: Job) -> None:
        self.job, self._stopped = job, False
        self._by_thread: dict[int, tuple[Feed, Repeats]] = {}
        # Users' plain Python takes turns: a `setup` may seed a global generator.
        self.turn = threading.Lock()

    def __call__(self, feed: Feed, points: Floats) -> Scores:
        if (thread := threading.get_ident()) not in self._by_thread:
            part = self.job.part(feed)
            self._by_thread[thread] = part, Repeats(part)
        scores = Scores(np.full((len(points), len(self.job.measures.names)), np.nan), {})
        for at, point in enumerate(points.tolist()):
            if self._stopped:
                break
            try:
                scores.rows[at] = self._measure(point, *self._by_thread[thread])
            except Exception as error:
                kind = "" if isinstance(error, BtcoreError) else f"{type(error).__name__}: "
                scores.rows[at], scores.errors[at] = np.nan, f"{kind}{error}"
        return scores

    def stop(self) -> None:
        self._stopped = True
        for _, repeats in list(self._by_thread.values()):
            repeats.stop()

    def _measure(self, point: list[float], feed: Feed, repeats: Repeats) -> list[Any]:
        measures = self.job.measures
        with self.turn:
            strategy, terms = self.job.candidates.at(point, feed)
            if not self.job.compiled:
                return measures.of_result(replay_under(strategy, feed, terms, compiled=False))
            ready = set_up(strategy, feed, terms)
            replay = repeats.load(ready, terms, hears_fills(ready))
        recording = replay()
        refuse_all_warmup(terms, recording)
        if terms.keep == "totals":
            return measures.among(summed(recording, terms.cash))
        return measures.of_result(Result(strategy, ready, feed, [feed], terms, recording, True))

    def replay_in_full(self, feed: Feed, point: list[float]) -> Result:
        strategy, terms = self.job.candidates.at(point, feed)
        return replay_under(
            strategy, self.job.part(feed), replace(terms, keep="all"), compiled=self.job.compiled
        )


class Runners:
    """A job on any part of its feed. A cluster gets it once, so its classes compile once."""

    def __init__(self, job: Job) -> None:
        self.job, self._lock = job, threading.Lock()
        self._latest: Runner | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Runners, (self.job,)

    def __call__(self, feed: Feed, task: tuple[range | None, Floats]) -> Scores:
        ticks, points = task
        with self._lock:
            if (runner := self._latest) is None or runner.job.ticks != ticks:
                runner = self._latest = Runner(self.job.on(feed, ticks))
        return runner(feed, points)
