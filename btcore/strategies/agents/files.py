"""Agent files: the weights as tensors, and all else in the header."""

import math
from dataclasses import asdict, astuple
from pathlib import Path
from typing import Any

from btcore.engine.costs import Costs
from btcore.errors import AgentError
from btcore.strategies.agents.evaluator import KIND, Evaluator
from btcore.strategies.agents.model import KINDS, Model, Scaler, TradingTerms
from btcore.strategies.agents.network import Network
from btcore.strategies.stored import StoredFormat

_FORMAT = StoredFormat(
    key="btcore-agent",
    version=1,
    noun="agent file",
    remedy="Give a file written by `btcore train` or by an agent's save().",
    error=AgentError,
)


def to_bytes(model: Model | Evaluator) -> bytes:
    header = {name: value for name, value in vars(model).items() if name != "tensors"}
    header |= {name: asdict(header[name]) for name in header.keys() & {"scaler", "terms", "costs"}}
    return _FORMAT.to_bytes(header, model.tensors)


def write_model(model: Model | Evaluator, path: Path, overwrite: bool) -> None:
    _FORMAT.write(path, to_bytes(model), overwrite=overwrite)


def read_model(path: Path) -> Model | Evaluator:
    return _FORMAT.read(path, _either)


def _either(header: dict[str, Any], tensors: dict[str, Any]) -> Model | Evaluator:
    return (Evaluator.read if header["kind"] == KIND else _model)(header, tensors)


def _model(header: dict[str, Any], tensors: dict[str, Any]) -> Model:
    scaler = Scaler(**header["scaler"])
    saved = header["terms"]
    low, high = map(float, saved["bounds"])
    terms = TradingTerms(Costs(**saved["costs"]), (low, high), float(saved["multiplier"]))
    header.update(scaler=scaler, terms=terms)
    model = Model(**header, tensors=tensors)
    if model.kind not in KINDS:
        raise AgentError(f"its kind is {model.kind!r}")
    sizes = scaler.scale, scaler.move, scaler.step, scaler.highest - scaler.lowest
    if not all(map(math.isfinite, astuple(scaler))) or min(sizes) <= 0:
        raise AgentError("its scaler has a size that is not positive and finite")
    if not 0 <= model.snap <= 1 or not isinstance(model.training, dict):
        raise AgentError("its header is damaged")
    Network(model)
    return model
