"""The training loop of every kind: stages, validation, the best weights, and checkpoints."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from btcore.errors import TrainingError
from btcore.learn.checkpoint import History, load_checkpoint, save_checkpoint
from btcore.learn.learner import Learner, Losses

Progress = Callable[[int, int], object]
Entry = dict[str, Any]


class Stage(NamedTuple):
    """Some iterations, after which the learner has the weights of their best validation.

    Attributes:
        learn: Given an iteration's number within the stage, makes its updates.
        validate: Gives the figures for an entry of the learning curves.
        merit: Of such an entry. Among equals the latest is the best.
    """

    name: str
    iterations: int
    validations: int
    learn: Callable[[int], Losses]
    validate: Callable[[], Entry]
    merit: Callable[[Entry], float]


class Run:
    """`identity` is JSON values of all that decides the outcome. A checkpoint must agree."""

    def __init__(
        self,
        learner: Learner[Any],
        identity: dict[str, Any],
        checkpoint: Path | None,
        progress: Progress | None,
    ) -> None:
        self.learner, self.identity = learner, identity
        self.checkpoint, self.progress = checkpoint, progress
        self.history = History()
        if checkpoint and checkpoint.exists():
            self.history = load_checkpoint(checkpoint, identity, learner)
        self._save()  # A path that cannot be written should fail before the work, not after it.

    def finish(self, stages: Sequence[Stage]) -> tuple[Entry, dict[str, Any]]:
        """Train from wherever the run stands. Gives the entry that is kept, and its record."""
        total, before = sum(stage.iterations for stage in stages), 0
        for stage in stages:
            self._train(stage, before, total)
            before += stage.iterations
        curves = self.history.curves
        kept = curves[self.history.kept or 0]
        return kept, {"kept_iteration": kept["iteration"], "curves": curves}

    def _train(self, stage: Stage, before: int, total: int) -> None:
        history, every = self.history, math.ceil(stage.iterations / stage.validations)
        losses: dict[str, list[float]] = defaultdict(list)
        for iteration in range(history.done - before, stage.iterations):
            self.learner.decay_rates(iteration / stage.iterations)
            for name, loss in stage.learn(iteration).items():
                losses[f"{name}_loss"].append(self._finite(loss.item(), f"the {name}'s loss"))
            history.done += 1
            last = iteration + 1 == stage.iterations
            if last or (iteration + 1) % every == 0:
                means = {name: math.fsum(seen) / len(seen) for name, seen in losses.items()}
                losses.clear()
                self._review(stage, {"stage": stage.name, "iteration": iteration + 1, **means})
                if last:
                    self.learner.networks.load_state_dict(history.best)
                self._save()
            if self.progress:
                self.progress(history.done, total)

    def _review(self, stage: Stage, entry: Entry) -> None:
        """Validate, and keep the weights if they are the stage's best so far."""
        history, weights = self.history, self.learner.weights()
        self._finite(sum(each.abs().max().item() for each in weights.values()), "a weight")
        for name, figure in stage.validate().items():
            entry[name] = self._finite(figure, f"its {name}") if type(figure) is float else figure
        rival = None if history.kept is None else history.curves[history.kept]
        if not rival or rival["stage"] != stage.name or stage.merit(entry) >= stage.merit(rival):
            history.kept, history.best = len(history.curves), weights
        history.curves.append(entry)

    def _finite(self, value: float, what: str) -> float:
        if not math.isfinite(value):
            raise TrainingError(
                f"Training diverged after {self.history.done:,} iterations: {what} is {value}. "
                "Lower the learning_rate, or a DDPG agent's encoder_learning_rate."
            )
        return value

    def _save(self) -> None:
        if self.checkpoint:
            save_checkpoint(self.checkpoint, self.identity, self.learner, self.history)
