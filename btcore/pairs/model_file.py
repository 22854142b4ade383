"""Pair models on disk: the fit as the header, and each agent's own file as a tensor of bytes."""

import math
import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from btcore.engine.costs import Costs
from btcore.errors import SettingError
from btcore.feeds.market import RegimeOU
from btcore.feeds.regimes import SwitchingLevels
from btcore.pairs.cointegration import Johansen
from btcore.pairs.model import PairModel
from btcore.pairs.periods import Period
from btcore.strategies import Agent
from btcore.strategies.stored import StoredFormat

FORMAT = StoredFormat(
    key="btcore-pair",
    version=1,
    noun="pair model",
    remedy="Give a file written by `btcore pairs` or by a model's save().",
    error=SettingError,
)


def as_json(model: PairModel) -> dict[str, Any]:
    """All of a model but the insides of its agents."""
    return vars(model) | {
        "weights": model.weights.tolist(),
        "half_life": model.half_life if math.isfinite(model.half_life) else None,
        "costs": list(map(asdict, model.costs)),
        "bounds": [end if math.isfinite(end) else str(end) for end in model.bounds],
        "market": model.market and model.market.to_dict(),
        "agents": list(model.agents),
        **{name: asdict(getattr(model, name)) for name in ("johansen", "period", "regimes")},
    }


def to_bytes(model: PairModel) -> bytes:
    agents = {name: np.frombuffer(each.to_bytes(), np.uint8) for name, each in model.agents.items()}
    return FORMAT.to_bytes(as_json(model), agents)


def load(path: str | os.PathLike[str]) -> PairModel:
    """The model in a file written by `btcore pairs`, or by a model's `save`."""
    return FORMAT.read(Path(path), _model)


def _tuples(values: dict[str, Any]) -> dict[str, Any]:
    return {key: tuple(each) if isinstance(each, list) else each for key, each in values.items()}


def _model(header: dict[str, Any], tensors: dict[str, Any]) -> PairModel:
    rebuilt: dict[str, Any] = {
        "weights": np.array(header["weights"], np.float64),
        "half_life": float(header["half_life"] or math.inf),
        "costs": tuple(Costs(**each) for each in header["costs"]),
        "bounds": tuple(map(float, header["bounds"])),
        "market": header["market"] and RegimeOU.from_dict(header["market"]),
        "agents": {name: Agent.from_bytes(tensors[name].tobytes()) for name in header["agents"]},
        "johansen": Johansen(**_tuples(header["johansen"])),
        "period": Period(**header["period"]),
        "regimes": SwitchingLevels(**header["regimes"]),
    }
    model = PairModel(**_tuples(header) | rebuilt)
    by_leg = model.names, model.weights, model.costs, model.multiplier, model.johansen.trace
    if len(set(map(len, by_leg))) > 1 or not np.isfinite(model.holdings).all():
        raise ValueError("its legs do not fit together")
    return model
