"""What defines a trained EIIE agent: the one network that scores every asset."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from btcore.arrays import Singles
from btcore.engine.costs import Costs
from btcore.errors import AgentError
from btcore.strategies.agents.dense import Layer, padded
from btcore.strategies.agents.model import checked_tensor

KIND = "eiie"


@dataclass(frozen=True, kw_only=True, eq=False)
class Evaluator:
    """The network that scores each asset, with its terms.

    Attributes:
        tensors: `near.*` and `whole.*`, two convolutions over time; `score.*`, which weighs their
            features and last the asset's present weight; and `cash`, the score of holding cash.
        scale: An input is `(price / latest close - 1) / scale`.
    """

    tensors: Mapping[str, Singles]
    scale: float
    costs: Costs
    multiplier: float
    cash: float
    training: Mapping[str, Any] = field(default_factory=dict)
    kind: str = KIND

    @property
    def shape(self) -> tuple[int, int]:
        """The prices in a row, which are the close or the close, high and low, and the rows."""
        (_, columns, reach), steps = (
            self.tensors["near.weight"].shape,
            self.tensors["whole.weight"].shape[2],
        )
        return columns, steps + reach - 1

    def layers(self) -> list[Layer]:
        """What follows the first convolution, each of whose maps is padded to whole vectors."""
        tensors, whole = self.tensors, self.tensors["whole.weight"]
        whole = np.pad(whole, ((0, 0), (0, 0), (0, padded(whole.shape[2]) - whole.shape[2])))
        return [
            Layer(whole.reshape(len(whole), -1), tensors["whole.bias"], "relu"),
            Layer(tensors["score.weight"][:, :-1], tensors["score.bias"]),
        ]

    @classmethod
    def read(cls, header: dict[str, Any], tensors: dict[str, Any]) -> "Evaluator":
        """From a file's contents, which the unchecked forward pass must be able to rely on."""
        model = cls(costs=Costs(**header.pop("costs")), tensors=tensors, **header)
        (maps, columns, reach), (width, _, steps) = (
            tensors[f"{name}.weight"].shape for name in ("near", "whole")
        )
        shapes = {
            "near.weight": (maps, columns, reach),
            "near.bias": (maps,),
            "whole.weight": (width, maps, steps),
            "whole.bias": (width,),
            "score.weight": (1, width + 1),
            "score.bias": (1,),
            "cash": (1,),
        }
        for name, shape in shapes.items():
            checked_tensor(tensors, name, *shape)
        numbers = model.scale, model.multiplier, model.cash
        positive = all(0 < each < math.inf for each in numbers)
        if columns not in (1, 3) or not positive or not isinstance(model.training, dict):
            raise AgentError("its header is damaged")
        return model
