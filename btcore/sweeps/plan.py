"""What `sweep` and `walk_forward` share: their options, checked, and the means to run them."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from typing import Any

from btcore.clusters.connection import connected
from btcore.errors import SettingError, StrategyError, suggest
from btcore.feeds.feed import Feed
from btcore.progress import progress_bar
from btcore.replay import cores
from btcore.settings import Settings, checked_terms, whole_number
from btcore.sweeps.candidates import Candidates, Maker
from btcore.sweeps.checkpoint import opened
from btcore.sweeps.measures import By, Measures
from btcore.sweeps.outcome import Sweep
from btcore.sweeps.runner import Job, Runners
from btcore.sweeps.scoring import Means, Scorer
from btcore.sweeps.search import search_for
from btcore.sweeps.space import Space, axes_of

Advance = Callable[[int], None]


class Options(Settings, total=False):
    """The settings of `backtest`, and the options that `sweep` describes."""

    by: By
    lowest: bool | None
    sampler: Any
    trials: int | None
    at_once: int
    checkpoint: str | os.PathLike[str] | None
    threads: int | None
    cluster: Any
    compiled: bool
    progress: Callable[[int, int], object] | bool


def settings_in(options: Options) -> Any:
    for name in options.keys() - Options.__annotations__:
        raise SettingError(f"There is no option {name!r}. {suggest(name, Options.__annotations__)}")
    if options.get("keep") is not None:
        raise SettingError("What is kept follows from what is measured, so leave keep out.")
    return {name: value for name, value in options.items() if name in Settings.__annotations__}


class Plan:
    """A sweep that has been checked, to run on its feed or on parts of it."""

    def __init__(
        self, maker: Maker, feed: Feed, space: Space, options: Options, metrics: Sequence[str] = ()
    ) -> None:
        self.feed, axes, settings = feed, axes_of(space), settings_in(options)
        measures = Measures(options.get("by", "total_pnl"), options.get("lowest"), metrics)
        candidates = Candidates(maker, axes, settings)
        if not candidates.swept_settings:
            checked_terms(feed.names, **settings)
        self.job = Job(candidates, measures, options.get("compiled", True))
        self._runners = Runners(self.job)
        sampler, trials = options.get("sampler"), options.get("trials")
        seed, at_once = whole_number("seed", options.get("seed") or 0), options.get("at_once", 8)
        self.search = search_for(axes, sampler, trials, at_once, seed, measures.lowest)

    def run(self, means: Means, advance: Advance, ticks: range | None = None) -> Sweep:
        with closing(Scorer(self._runners, self.feed, ticks, means)) as scorer:
            points, scores = self.search.run(scorer.score, advance)
        if len(scores.errors) == len(points):
            raise StrategyError(f"Every candidate failed. The first: {scores.errors[0]}")
        trials = self.search.trials(len(points))
        return Sweep(scorer.job, self.feed, points, scores, trials, scorer.reused)


@contextmanager
def running(options: Options, title: str, steps: int) -> Iterator[tuple[Means, Advance]]:
    """Yields where the work is done and kept, and a function that adds to the steps done."""
    threads, file, done = options.get("threads"), options.get("checkpoint"), 0
    threads = cores() if threads is None else whole_number("threads", threads, least=1)
    progress = options.get("progress", True)
    bar = progress_bar(title, steps, animated=options.get("compiled", True))
    with (
        nullcontext() if file is None else opened(file) as database,
        connected(options.get("cluster")) as cluster,
        bar if progress is True else nullcontext(progress) as report,
    ):

        def advance(more: int) -> None:
            nonlocal done
            done += more
            if report and more:
                report(done, steps)

        yield Means(min(threads, 4 * cores()), cluster, database), advance
