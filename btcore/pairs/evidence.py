"""Whether a strategy's PnL on the test period differs from zero."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from btcore.arrays import Floats
from btcore.results.result import Result
from btcore.strategies.legs import UNFILLED

LEVEL = 0.05
LONG_BLOCKS, SHORT_BLOCKS = 20, 200
_LEAST_TICKS = 3 * LONG_BLOCKS


class Evidence(NamedTuple):
    """Whether a net PnL differs from zero.

    Attributes:
        error: Its standard error: from long or short blocks of ticks, whichever proves less.
        p_value: Two-sided, times the number of strategies that traded.
        finding: "gain", "loss" or "unclear"; without a fill, "unfilled" if it tried, or "flat".
    """

    pnl: float
    error: float | None
    p_value: float | None
    finding: str


def weighed(results: Mapping[str, Result]) -> dict[str, Evidence]:
    rivals = sum(bool(result.metrics["fills"]) for result in results.values())
    return {
        name: _weigh(result.history.reward, rivals)
        if result.history and result.metrics["fills"]
        else Evidence(0.0, None, None, "unfilled" if _ordered(result) else "flat")
        for name, result in results.items()
    }


def _ordered(result: Result) -> bool:
    """A spread passes nothing on to its legs of an order that it cannot place, and says so."""
    counts = (result.metrics[f"orders_{fate}"] for fate in ("cut", "rejected", "expired"))
    return any(counts) or any(note.startswith(UNFILLED) for note in result.notes)


def _weigh(rewards: Floats, rivals: int) -> Evidence:
    """Long blocks allow for correlated rewards, but flatter a rule that seldom loses.

    Until its large loss comes, long blocks look alike, while short ones show the risk that it ran.
    """
    from scipy.special import stdtr

    pnl = float(rewards.sum())
    if len(rewards) < _LEAST_TICKS or not rewards.any():
        return Evidence(pnl, None, None, "unclear")

    def t_test(blocks: int) -> tuple[float, float]:
        parts = np.array([each.sum() for each in np.array_split(rewards, blocks) if len(each)])
        error = float(parts.std(ddof=1) * len(parts) ** 0.5)
        return float(stdtr(len(parts) - 1, -abs(pnl) / max(error, 1e-300))), error

    tail, error = max(t_test(LONG_BLOCKS), t_test(SHORT_BLOCKS))
    chance = min(1.0, 2 * rivals * tail)
    finding = "unclear" if chance >= LEVEL else "gain" if pnl > 0 else "loss"
    return Evidence(pnl, error, chance, finding)
