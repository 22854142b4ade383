"""Intervals for PnL and the Sharpe ratio, from a block bootstrap."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from btcore.arrays import Floats, Ints
from btcore.errors import SettingError
from btcore.luck.deflation import LEAST_PERIODS
from btcore.metrics.inputs import confidence
from btcore.results.result import Result
from btcore.settings import whole_number

MAX_DRAWS = 1_000_000
_LEAST_EPISODES = 20  # With so many, whole episodes are the blocks.
_STARTS_IN_A_BLOCK = 32  # Blocks that overlap by more are all but the same.
_PICKS_AT_ONCE = 1 << 15


class Estimate(NamedTuple):
    """A figure and its confidence interval. What is undefined is None.

    Attributes:
        p_value: Two-sided, against a true value of zero.
    """

    value: float | None
    low: float | None = None
    high: float | None = None
    p_value: float | None = None


class Intervals(NamedTuple):
    """Total PnL and the Sharpe ratio, or their differences, resampled in so many `blocks`."""

    pnl: Estimate
    sharpe: Estimate
    level: float
    blocks: int


def bootstrap(
    result: Result,
    *,
    level: float = 0.95,
    block: int | None = None,
    draws: int = 2_000,
    seed: int = 0,
) -> Intervals:
    """Intervals for a result's total PnL and Sharpe ratio, from a circular block bootstrap.

    Args:
        block: The periods in a block. By default the square root of their number, or whole
            episodes where there are many and no clock.
    """
    return _intervals([_checked(result)], level, block, draws, seed)


def paired(
    first: Result,
    second: Result,
    *,
    level: float = 0.95,
    block: int | None = None,
    draws: int = 2_000,
    seed: int = 0,
) -> Intervals:
    """`bootstrap` of the first result less the second, with both resampled at the same periods."""
    one, other = (_checked(each).metrics for each in (first, second))
    if (one.grid, len(one.returns)) != (other.grid, len(other.returns)):
        raise SettingError(
            f"{first.name} has {len(one.returns):,} {one.grid}, and {second.name} has "
            f"{len(other.returns):,} {other.grid}. Pair runs with the same feed, warmup and keep, "
            "neither of which stopped at ruin."
        )
    if first.feed is not second.feed and not _same_ticks(first, second):
        raise SettingError(f"{first.name} and {second.name} ran on different data. Use one feed.")
    return _intervals([first, second], level, block, draws, seed)


def _same_ticks(first: Result, second: Result) -> bool:
    """By their times, which lets assets differ, or without a clock by their prices."""
    one, other = (
        each.history.mid(0) if each.history.time is None else each.history.time
        for each in (first, second)
        if each.history
    )
    return bool(np.array_equal(one, other, equal_nan=True))


def _checked(result: Result) -> Result:
    if not isinstance(result, Result):
        raise SettingError(f"Give a backtest's Result, and not a {type(result).__name__}.")
    return result


def _intervals(
    results: list[Result], level: float, block: int | None, draws: int, seed: int
) -> Intervals:
    level, metrics = confidence(level), [each.metrics for each in results]
    if not 100 <= whole_number("draws", draws) <= MAX_DRAWS:
        raise SettingError(f"draws={draws}: give from 100 to {MAX_DRAWS:,}.")
    returns = [each.returns for each in metrics]
    periods, count = [found for each in metrics if (found := each.pnl_periods)], len(returns[0])
    pnl, sharpe = ([each[name] for each in metrics] for name in ("total_pnl", "sharpe"))
    values = _difference(pnl), None if None in sharpe else _difference(sharpe)
    if block is not None and whole_number("block", block, least=1) > count // 2:
        raise SettingError(f"block={block}: there are {count:,} periods. Give at most half.")
    if count < LEAST_PERIODS:
        return Intervals(Estimate(values[0]), Estimate(values[1]), level, 0)

    # Sums over blocks are all that the two figures need. Centring keeps the squares exact.
    starts, span = _cells(count, periods[0].edges, block)
    summed, means = partial(np.add.reduceat, indices=starts), [each.mean() for each in returns]
    terms = [np.diff(starts, append=count), _difference([summed(each.returns) for each in periods])]
    for each, mean in zip(returns, means, strict=True):
        each -= mean  # These are copies, and a long run's are large.
        terms += [summed(each), summed(np.square(each, out=each))]
    cells = np.column_stack(terms)
    running = np.vstack([cells, cells[:span]]).cumsum(axis=0)
    sums, blocks = running[span:] - running[:-span], round(len(cells) / span)
    random = np.random.default_rng(whole_number("seed", seed))
    size, total, *moments = np.vstack([*_resampled(sums, blocks, draws, random)]).T
    factor = math.sqrt(metrics[0]["periods_per_year"] or 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = [
            (mean + first / size) / np.sqrt((second - first**2 / size) / (size - 1))
            for mean, first, second in zip(means, moments[::2], moments[1::2], strict=True)
        ]
        drawn = total / size * count, _difference(ratios) * factor
    estimates = (_estimate(*pair, blocks, level) for pair in zip(values, drawn, strict=True))
    return Intervals(next(estimates), next(estimates), level, blocks)


def _difference(values: list[Any]) -> Any:
    return values[0] - values[1] if len(values) > 1 else values[0]


def _cells(count: int, edges: ArrayLike, block: int | None) -> tuple[Ints, int]:
    """The periods at which a block may start, and how many of those a block spans."""
    episodes = np.unique(edges)[:-1]
    if block is None and len(episodes) >= _LEAST_EPISODES:
        return episodes, 1
    block = block or round(math.sqrt(count))
    stride = max(block // _STARTS_IN_A_BLOCK, 1)
    return np.arange(0, count, stride), round(block / stride)


def _resampled(sums: Floats, blocks: int, draws: int, rng: np.random.Generator) -> Iterator[Floats]:
    step = max(_PICKS_AT_ONCE // blocks, 1)
    for done in range(0, draws, step):
        picks = rng.integers(len(sums), size=(min(step, draws - done), blocks))
        yield np.ones(blocks) @ sums.take(picks, axis=0)


def _estimate(value: float | None, drawn: Floats, blocks: int, level: float) -> Estimate:
    """Student's interval on the bootstrap's error. With few blocks, percentiles are too tight."""
    from scipy.special import stdtr, stdtrit

    finite = drawn[np.isfinite(drawn)]
    if value is None or len(finite) < level * len(drawn):
        return Estimate(value)
    error = float(finite.std()) * math.sqrt(blocks / (blocks - 1))
    reach = error * float(stdtrit(blocks - 1, (1 + level) / 2))
    chance = 2 * float(stdtr(blocks - 1, -abs(value) / error)) if error else float(value == 0)
    return Estimate(value, value - reach, value + reach, chance)
