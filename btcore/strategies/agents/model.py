"""What defines a trained agent: its weights, and how prices become their inputs."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

import numpy as np

from btcore.arrays import Singles
from btcore.engine.costs import Costs, fee
from btcore.errors import AgentError, SettingError

AgentKind = Literal["hid-ddpg", "prob-ddpg", "reg-ddpg", "band"]
KINDS: tuple[AgentKind, ...] = get_args(AgentKind)
MAX_WINDOW = 10_000

Rates = tuple[float, float, float, float, float]


@dataclass(frozen=True, kw_only=True)
class Scaler:
    """Measures of the training prices, in their own units.

    Attributes:
        offset: The networks see `(price - offset) / scale`.
        move: The deviation of a move from one tick to the next.
        step: The deviation of a move over one training step, which may be several ticks.
        lowest: The lowest training price, and `highest` the highest.
    """

    offset: float
    scale: float
    move: float
    step: float
    lowest: float
    highest: float

    def apply(self, prices: Any) -> Any:
        """Prices as the networks see them."""
        return (prices - self.offset) / self.scale

    @property
    def limits(self) -> tuple[float, float]:
        """The prices beyond which the agent does not trade: half the training range outside it."""
        margin = (self.highest - self.lowest) / 2
        return self.lowest - margin, self.highest + margin


def unit_cost(price: Any, half_spread: Any, rates: Rates) -> Any:
    """What each unit costs on a trade from bound to bound, in units of price. Takes arrays too.

    A rebate counts as nothing, or the best policy would be to trade for its sake on every tick.
    """
    swing, multiplier, per_unit, bps, per_order = rates
    exposure = swing * multiplier
    cost = fee(swing, exposure * price, per_unit, bps, per_order) / exposure + half_spread
    return cost * (cost > 0)


@dataclass(frozen=True)
class TradingTerms:
    costs: Costs
    bounds: tuple[float, float]
    multiplier: float

    def __post_init__(self) -> None:
        low, high = self.bounds
        if not (low <= 0 <= high and 0 < self.swing < math.inf):
            raise SettingError(
                f"bounds=({low:g}, {high:g}): an agent needs two different finite bounds that "
                "include 0, as in (-10, 10) or (0, 10)."
            )
        if not 0 < self.multiplier < math.inf:
            raise SettingError(f"multiplier={self.multiplier!r}: give a positive number.")

    @property
    def swing(self) -> float:
        return self.bounds[1] - self.bounds[0]

    @property
    def rates(self) -> Rates:
        """The terms as `unit_cost` takes them."""
        costs = self.costs
        return self.swing, self.multiplier, costs.per_unit, costs.bps, costs.per_order


@dataclass(frozen=True, kw_only=True, eq=False)
class Model:
    """Everything that an agent file holds.

    Attributes:
        tensors: Weights under torch's names, for the modules "gru", "head" and "actor".
        window: The GRU rereads this many earlier prices at each tick. At 0 it carries its state.
        centred: Whether the actor sees the position in [-1, 1] rather than [0, 1].
        forecasts_price: Whether reg-DDPG's head gives the next price rather than the move to it.
        snap: An action goes to the nearest of the bounds and the position, if that is within this
            share of the range.
        training: The source, seed, recipe, settings, curves and verdict, as JSON values.
    """

    kind: AgentKind
    tensors: Mapping[str, Singles] = field(repr=False)
    scaler: Scaler
    window: int
    centred: bool
    forecasts_price: bool
    snap: float
    terms: TradingTerms
    training: Mapping[str, Any] = field(default_factory=dict, repr=False)


def checked_tensor(tensors: Mapping[str, Singles], name: str, *shape: int | None) -> Singles:
    """A tensor that unchecked code can rely on. None in the shape stands for any length."""
    if (tensor := tensors.get(name)) is None:
        raise AgentError(f"it has no tensor {name!r}")
    sizes = zip(tensor.shape, shape, strict=False)
    if tensor.ndim != len(shape) or any(not n or wanted not in (n, None) for n, wanted in sizes):
        raise AgentError(f"the shape {tensor.shape} of {name!r} does not fit the other tensors")
    if tensor.dtype != np.float32 or not np.isfinite(tensor).all():
        raise AgentError(f"the tensor {name!r} is not all finite float32 values")
    return tensor
