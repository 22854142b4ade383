"""What every trained agent has: a model, the record of its training, and a file."""

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from btcore.engine.context import Context
from btcore.strategies.agents.evaluator import Evaluator
from btcore.strategies.agents.files import to_bytes, write_model
from btcore.strategies.agents.model import Model
from btcore.strategy import Info, Strategy

if TYPE_CHECKING:
    import polars

Weights = TypeVar("Weights", bound=Model | Evaluator)
_SEEN = "The agent was trained or validated on this period, so its PnL there is no test of it."


class Trained(Strategy, Generic[Weights]):
    def __init__(self, model: Weights, origin: str | None = None) -> None:
        super().__init__()
        self.model, self.origin = model, origin

    def setup(self, info: Info) -> None:
        self.seen_from, self.seen_to = map(int, self.training.get("period", (1, 0)))

    def warn_if_seen(self, ctx: Context) -> None:
        if ctx.has_clock and self.seen_from <= ctx.time <= self.seen_to:
            ctx.warn(_SEEN)

    @property
    def kind(self) -> str:
        return self.model.kind

    @property
    def label(self) -> str:
        return self.model.kind

    @property
    def training(self) -> Mapping[str, Any]:
        """The source, seed, recipe, settings, curves, verdict and finding, as JSON values."""
        return self.model.training

    @property
    def curves(self) -> "polars.DataFrame":
        """The learning curves: a row for each validation, with the mean losses before it."""
        import polars

        return polars.DataFrame(self.training.get("curves", []), infer_schema_length=None)

    def remarks(self, info: Info) -> list[str]:
        doubtful = self.training.get("verdict", "profitable") != "profitable"
        return [str(self.training.get("finding"))] if doubtful else []

    def describe(self) -> dict[str, Any]:
        digest = hashlib.sha256(self.to_bytes()).hexdigest()
        training = {name: value for name, value in self.training.items() if name != "curves"}
        return {"agent": self.origin, "kind": self.kind, "sha256": digest, "training": training}

    def to_bytes(self) -> bytes:
        """The content of its file."""
        return to_bytes(self.model)

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> Path:
        """Write the file that `btcore.strategies.load` reads."""
        write_model(self.model, Path(path), overwrite)
        self.origin = str(path)
        return Path(path)
