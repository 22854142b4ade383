"""How a check makes its cases."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from btcore.engine.series import Kind
from btcore.feeds import rows
from btcore.testing.checking.case import Case
from btcore.testing.markets import Shape, asset_names, random_feed, step_for

FEWEST_TICKS, MOST_TICKS = 300, 1 << 20
SHORTEST_SERIES = 10  # A parameter with more values than this may have one for each tick.


@dataclass(frozen=True)
class Plan:
    """Cases come from the user's feed if `given`, and else from a shape.

    Attributes:
        case: The strategy and its terms. Its feed is the user's, or a stand-in.
        told: The arguments that the user gave, which stay as they are.
    """

    case: Case
    given: bool
    shape: Shape
    ticks: int
    told: frozenset[str]
    seed: int
    episode: int = 0

    def make(self, number: int = 0) -> Case:
        """Case 0 is the one that the plan was tried on."""
        random = np.random.default_rng([self.seed, number])
        if not self.given:
            pace = self.shape.pace * (1, 4, 0.25)[number % 3]
            feed = random_feed(replace(self.shape, pace=pace), [self.ticks], random.random)
            return replace(self.case, feed=feed)
        whole = self.case.feed
        episode = random.integers(whole.episodes) if number else self.episode
        start, end = whole.episode_edges[episode : episode + 2]
        start += random.integers(max(end - start - self.ticks, 0) + 1) if number else 0
        feed = rows.slice_ticks(whole, start, min(start + self.ticks, end))
        return replace(self.case, feed=replace(feed, continues=False))

    def with_terms(self, **terms: Any) -> "Plan":
        return replace(self, case=replace(self.case, settings={**terms, **self.case.settings}))

    def shaped(self, argument: str, **changes: Any) -> "Plan":
        if self.given or argument in self.told:
            return self
        return replace(self, shape=replace(self.shape, **changes))

    def with_assets(self, count: int) -> "Plan":
        return self.shaped("assets", names=asset_names(count), kinds=self.shape.kinds[:1] * count)

    def of_kind(self, kind: Kind, depth: int = 1) -> "Plan":
        depth = max(self.shape.depth, depth) if kind == Kind.QUOTES else 0
        kinded = self.shaped("kind", kinds=(kind,) * len(self.shape.names))
        return kinded.shaped("levels", depth=depth)

    def priced(self, low: float, high: float) -> "Plan":
        return self.shaped("prices", prices=(low, high), step=step_for((low, high)))

    @property
    def key(self) -> Any:
        return self.shape, self.ticks, self.episode, tuple(self.case.settings)
