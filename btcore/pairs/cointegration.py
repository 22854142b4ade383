"""Johansen's tests, and the combinations of prices that revert."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from btcore.arrays import Floats, Ints
from btcore.errors import FeedError, SettingError
from btcore.feeds.feed import Feed
from btcore.feeds.stretches import stretches, within
from btcore.pairs import critical_values
from btcore.settings import whole_number

MAX_ASSETS = len(critical_values.TRACE)
MAX_LAGS = 100
_LAGS_TRIED = 0, 1, 2, 5, 10, 20
_ROWS_AT_ONCE = 2**12
_ROWS_A_COEFFICIENT = 10


@dataclass(frozen=True)
class Johansen:
    """Entry r of each statistic tests that there are at most r cointegrating relations.

    The model has an unrestricted constant, and the critical values are for prices without drift.

    Attributes:
        vector: The combination of prices that is most surely stationary, up to scale.
        lags: The number of lagged differences.
        steps: How many steps from one tick to the next were used.
    """

    trace: tuple[float, ...]
    max_eigenvalue: tuple[float, ...]
    vector: tuple[float, ...]
    lags: int
    steps: int

    def critical(self, test: str = "trace", level: float = 0.05) -> tuple[float, ...]:
        """The critical values of "trace" or "max_eigenvalue", at a level of 0.1, 0.05 or 0.01."""
        tables = {"trace": critical_values.TRACE, "max_eigenvalue": critical_values.MAX_EIGENVALUE}
        if test not in tables or level not in critical_values.LEVELS:
            raise SettingError(
                f"test={test!r}, level={level!r}: the tests are 'trace' and 'max_eigenvalue', and "
                "the levels 0.1, 0.05 and 0.01."
            )
        column = critical_values.LEVELS.index(level)
        return tuple(row[column] for row in reversed(tables[test][: len(self.trace)]))

    def rank(self, test: str = "trace", level: float = 0.05) -> int:
        """The number of cointegrating relations: the first r that the test does not reject."""
        limits = self.critical(test, level)
        kept = (r for r, limit in enumerate(limits) if getattr(self, test)[r] <= limit)
        return next(kept, len(limits))

    @property
    def cointegrated(self) -> bool:
        """By the trace test at 5%."""
        return self.rank() > 0


def johansen(prices: Feed | ArrayLike, lags: int = 1) -> Johansen:
    """Test a feed, leaving out steps across a night, or every step of a (ticks, assets) array."""
    if isinstance(prices, Feed):
        _, values, edges = stretches(prices)
        return rank_tests(values, edges, lags)
    values = np.asarray(prices)
    if values.ndim != 2 or values.dtype.kind not in "iuf" or not np.isfinite(values).all():
        raise FeedError("johansen takes a feed, or finite numbers of the shape (ticks, assets).")
    return rank_tests(values.astype(np.float64), np.array([0, len(values)]), lags)


def rank_tests(prices: Floats, edges: Ints, lags: int) -> Johansen:
    assets = prices.shape[1]
    if not 2 <= assets <= MAX_ASSETS:
        raise FeedError(
            f"A spread takes 2 to {MAX_ASSETS} assets, and here there are {assets:,}. Give a "
            "file for each leg, or put feeds side by side with bt.pairs.align."
        )
    if whole_number("lags", lags) > MAX_LAGS:
        raise SettingError(f"lags={lags}: give at most {MAX_LAGS}, or resample to longer ticks.")
    rows = within(edges, lags + 1)
    if (steps := len(rows)) < (needed := _steps_needed(assets, lags)):
        raise FeedError(
            f"There are {steps:,} steps with a price for every asset, and a test of {assets} "
            f"assets with lags={lags} needs {needed:,}. Give more ticks."
        )
    moves, crossed, levels = _Products(prices, rows, lags).moments(lags)
    left, right = _whitener(moves), _whitener(levels)
    _, correlations, vectors = np.linalg.svd(left.T @ crossed @ right)
    terms = -steps * np.log1p(-np.minimum(correlations**2, 1 - 1e-15))
    trace, vector = terms[::-1].cumsum()[::-1], right @ vectors[0]
    return Johansen(
        tuple(trace.tolist()), tuple(terms.tolist()), tuple(vector.tolist()), int(lags), steps
    )


def best_lags(prices: Floats, edges: Ints) -> int:
    """The number of lagged differences that Schwarz's criterion prefers, of a few up to 20."""
    assets = prices.shape[1]
    steps = {lags: (np.diff(edges) - lags - 1).clip(min=0).sum() for lags in _LAGS_TRIED}
    tried = [lags for lags in steps if steps[lags] >= _steps_needed(assets, lags)] or [0]
    rows = within(edges, tried[-1] + 1)
    products = _Products(prices, rows, tried[-1])

    def criterion(lags: int) -> float:
        moves, crossed, levels = products.moments(lags)
        errors = moves - crossed @ np.linalg.solve(levels, crossed.T)
        penalty = lags * assets**2 * math.log(len(rows)) / len(rows)
        return float(np.linalg.slogdet(errors)[1] + penalty)

    return min(tried, key=criterion)


def _steps_needed(assets: int, lags: int) -> int:
    return _ROWS_A_COEFFICIENT * (assets * (lags + 1) + 1)


def reversion(prices: Floats, edges: Ints) -> Floats:
    """Kappa = I - B for one tick, from the regression S[t] = A + B S[t-1] + noise."""
    _, crossed, levels = _Products(prices, within(edges, 1), 0).moments(0)
    whitener = _whitener(levels)
    return -crossed @ whitener @ whitener.T


def fastest_reverting(kappa: ArrayLike) -> Floats | None:
    """The left eigenvector of kappa with the largest eigenvalue, or None if that is complex."""
    speeds, vectors = np.linalg.eig(np.asarray(kappa, np.float64).T)
    fastest = speeds.real.argmax()
    return None if speeds[fastest].imag else np.array(vectors[:, fastest].real)


def least_squares(prices: Floats, leg: int) -> Floats:
    """What is left of one leg after a regression on the others and a constant."""
    whitener = _whitener(np.cov(prices.T))
    weights: Floats = whitener @ whitener[leg]
    return weights


def half_life(spread: Floats, edges: Ints) -> float:
    """In ticks: log 2 over kappa. Infinite for a spread that does not revert."""
    kappa = reversion(spread[:, None], edges).item()
    return math.log(2) / kappa if kappa > 0 else math.inf


class _Products:
    """Sums of products of a constant, the levels, the moves from them, and `lags` earlier moves."""

    def __init__(self, prices: Floats, rows: Ints, lags: int) -> None:
        self._assets = assets = prices.shape[1]
        centre, moves = np.einsum("ij->j", prices) / len(prices), prices[:0:-1] - prices[-2::-1]
        # Legs may differ by many powers of ten.
        self._units = np.sqrt(np.einsum("ij,ij->j", moves, moves) / len(moves)).clip(min=1e-300)
        moves /= self._units
        # The moves run backward in time, so each is followed in memory by those before it.
        histories = sliding_window_view(moves.ravel(), assets * (lags + 1))[::assets]
        self._sums = np.zeros((1 + assets * (lags + 2),) * 2)
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            at = rows[start : start + _ROWS_AT_ONCE]
            levels = prices.take(at - 1, axis=0) - centre
            columns = np.column_stack([np.ones(len(at)), levels, histories[len(moves) - at]])
            self._sums += columns.T @ columns

    def moments(self, lags: int) -> tuple[Floats, Floats, Floats]:
        """Moves by moves, moves by levels, and levels by levels, net of the constant and lags."""
        assets, sums, units = self._assets, self._sums, self._units[:, None]
        own, given = slice(1, 1 + 2 * assets), np.r_[0, 1 + 2 * assets : 1 + assets * (lags + 2)]
        explained = sums[own, given] @ np.linalg.pinv(sums[np.ix_(given, given)]) @ sums[given, own]
        net, levels, moves = sums[own, own] - explained, slice(assets), slice(assets, None)
        return units * net[moves, moves] * units.T, units * net[moves, levels], net[levels, levels]


def _whitener(moments: Floats) -> Floats:
    """A matrix W for which W' M W is the identity."""
    sizes = np.sqrt(moments.diagonal().clip(min=1e-300))
    spreads, axes = np.linalg.eigh(moments / np.outer(sizes, sizes))
    if spreads.min() < 1e-13:
        raise FeedError(
            "One asset's price is constant, or an exact combination of the others, so there is "
            "no spread that moves. Leave that asset out."
        )
    whitener: Floats = axes / np.sqrt(spreads) / sizes[:, None]
    return whitener
