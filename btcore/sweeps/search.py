"""Which points are tried: a whole grid, or those that one of Optuna's samplers asks for."""

import copy
import math
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from btcore.arrays import Floats
from btcore.errors import SettingError, needs_extra, suggest
from btcore.settings import whole_number
from btcore.sweeps.runner import Scores
from btcore.sweeps.space import MAX_CANDIDATES, Axis, Between, grid

_SAMPLERS = {"tpe": "TPESampler", "random": "RandomSampler", "qmc": "QMCSampler"}
_BLIND = "RandomSampler", "QMCSampler"
_VALUES_IN_A_CONTINUUM = 100

Score = Callable[[Floats, Callable[[int], None]], Scores]


class Grid:
    def __init__(self, axes: Sequence[Axis]) -> None:
        self._points = grid(axes)
        self.steps = len(self._points)

    def run(self, score: Score, advance: Callable[[int], None]) -> tuple[Floats, Scores]:
        return self._points, score(self._points, advance)

    def trials(self, tried: int) -> int:
        """How many candidates luck had to choose from."""
        return tried


class Sampled:
    """Rounds have a fixed size, so the points do not depend on the threads or on a resumption."""

    def __init__(
        self, axes: Sequence[Axis], sampler: Any, trials: int, at_once: int, seed: int, lowest: bool
    ) -> None:
        with needs_extra("optuna", "A sampler"):
            from optuna import samplers
        if not isinstance(sampler, samplers.BaseSampler):
            if str(sampler) not in _SAMPLERS:
                advice = suggest(str(sampler), _SAMPLERS)
                raise SettingError(f"There is no sampler {sampler!r}. {advice}")
            with warnings.catch_warnings(action="ignore"):  # That it is "experimental".
                sampler = getattr(samplers, _SAMPLERS[sampler])(seed=seed % 2**32)
        self.steps = whole_number("trials", trials, least=1)
        if self.steps > MAX_CANDIDATES:
            raise SettingError(f"trials={trials:,}: the limit is {MAX_CANDIDATES:,}.")
        self._axes, self._sampler, self._lowest = axes, sampler, lowest
        self._at_once = whole_number("at_once", at_once, least=1)

    def trials(self, tried: int) -> int:
        """A sampler that learns homes in on luck too, as if it had tried the whole space."""
        if type(self._sampler).__name__ in _BLIND:
            return tried
        sizes = (axis.size or _VALUES_IN_A_CONTINUUM for axis in self._axes)
        return max(tried, math.prod(sizes))

    def run(self, score: Score, advance: Callable[[int], None]) -> tuple[Floats, Scores]:
        import optuna

        verbosity = optuna.logging.get_verbosity()
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        try:
            study = optuna.create_study(
                sampler=copy.deepcopy(self._sampler),
                direction="minimize" if self._lowest else "maximize",
            )
            return self._rounds(study, score, advance)
        finally:
            optuna.logging.set_verbosity(verbosity)

    def _rounds(
        self, study: Any, score: Score, advance: Callable[[int], None]
    ) -> tuple[Floats, Scores]:
        from optuna.trial import TrialState

        distributions = {axis.name: _distribution(axis) for axis in self._axes}
        # Ordered numbers are offered by rank, so that the sampler knows which are neighbours.
        ranks = {
            axis.name: np.argsort(axis.values, kind="stable")
            for axis in self._axes
            if axis.numeric and not isinstance(axis.values, Between)
        }
        rows: dict[tuple[float, ...], Floats] = {}
        errors: dict[int, str] = {}
        for first in range(0, self.steps, self._at_once):
            asked = [study.ask(distributions) for _ in range(self.steps - first)[: self._at_once]]
            points = [
                tuple(
                    float(ranks[name][trial.params[name]] if name in ranks else trial.params[name])
                    for name in distributions
                )
                for trial in asked
            ]
            new = [point for point in dict.fromkeys(points) if point not in rows]
            scores = score(np.reshape(new, (len(new), len(self._axes))), advance)
            errors |= {len(rows) + at: error for at, error in scores.errors.items()}
            rows |= zip(new, scores.rows, strict=True)
            for trial, point in zip(asked, points, strict=True):
                if math.isnan(value := rows[point][0]):
                    study.tell(trial, state=TrialState.FAIL)
                else:
                    study.tell(trial, value)
            advance(len(points) - len(new))
        return np.array([*rows]), Scores(np.array([*rows.values()]), errors)


def search_for(
    axes: Sequence[Axis], sampler: Any, trials: int | None, at_once: int, seed: int, lowest: bool
) -> Grid | Sampled:
    """Given enough trials for every point, a sampler would still miss some, and a grid does not."""
    if trials is not None:
        sampled = Sampled(axes, sampler or "tpe", trials, at_once, seed, lowest)
        return (
            Grid(axes) if math.prod(axis.size or math.inf for axis in axes) <= trials else sampled
        )
    if sampler is not None:
        raise SettingError("Say how many candidates the sampler may try, with trials.")
    for axis in axes:
        if not axis.listed:
            raise SettingError(
                f"{axis.name}: a grid needs a list. Give one, or a sampler and trials."
            )
    return Grid(axes)


def _distribution(axis: Axis) -> Any:
    from optuna import distributions

    if isinstance(span := axis.values, Between):
        kind: Any = distributions.IntDistribution if span.whole else distributions.FloatDistribution
        return kind(span.low, span.high, log=span.log)
    if axis.numeric:
        return distributions.IntDistribution(0, len(span) - 1)
    return distributions.CategoricalDistribution(range(len(span)))
