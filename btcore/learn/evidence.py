"""When the rewards of held-out ticks count as an edge."""

import numpy as np

from btcore.arrays import Floats

PROOF = 3  # Standard errors. Two would be too few for the best of many checkpoints.
_BLOCKS = 32


def mean_and_error(rewards: Floats) -> tuple[float, float]:
    """The standard error is that of long blocks, because one tick's reward follows another's."""
    blocks = [block.mean() for block in np.array_split(rewards, min(_BLOCKS, len(rewards)))]
    return float(rewards.mean()), float(np.std(blocks, ddof=1) / np.sqrt(len(blocks)))
