"""The training loop: its stages, validation, the best weights, and checkpoints."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

import torch

from btcore.errors import TrainingError
from btcore.learn.batches import Batch, Batches, Problem
from btcore.learn.checkpoint import History, Weights, load_checkpoint, save_checkpoint
from btcore.learn.learner import Learner, Losses
from btcore.learn.sources import ENCODER_PATHS, POLICY_PATHS, VALIDATION, Source
from btcore.learn.validation import Score, judge, validate
from btcore.strategies.agents.model import Model

Progress = Callable[[int, int], object]


class _Stage(NamedTuple):
    name: str
    iterations: int
    stream: int
    learn: Callable[[Batch, int], Losses]
    validate: Callable[[], dict[str, Any]]
    merit: Callable[[dict[str, Any]], float]


class Run:
    """Trains the GRU alone, if the settings ask for that, and then the policy."""

    def __init__(
        self, problem: Problem, source: Source, checkpoint: Path | None, progress: Progress | None
    ) -> None:
        self.problem, self.settings, self.source = problem, problem.settings, source
        self.checkpoint, self.progress = checkpoint, progress
        self.learner = Learner(problem, source.levels)
        self.identity = asdict(self.settings) | {
            "kind": problem.kind,
            "seed": problem.seed,
            **asdict(problem.terms),
            "source": source.origin.get("digest") or source.origin["market"] | {"name": ""},
        }
        del self.identity["device"]
        self.history = History()
        if checkpoint and checkpoint.exists():
            self.history = load_checkpoint(checkpoint, self.identity, self.learner)
        self._save()  # A path that cannot be written should fail before the work, not after it.

    def finish(self) -> Model:
        """Train from wherever the run stands, and give the agent that is kept."""
        learner, settings = self.learner, self.settings
        encoder = _Stage(
            "encoder",
            settings.encoder_iterations,
            ENCODER_PATHS,
            learner.learn_encoder,
            self._validate_encoder,
            lambda entry: -entry["validation_loss"],
        )
        policy = _Stage(
            "policy",
            settings.iterations,
            POLICY_PATHS,
            learner.learn_band if self.problem.kind == "band" else learner.learn_ddpg,
            self._validate_policy,
            lambda entry: _score(entry).merit,
        )
        self._train(encoder, 0)
        self._train(policy, encoder.iterations)

        curves = self.history.curves
        kept = curves[self.history.kept or 0]
        verdict, finding = judge(_score(kept), self.problem, self.source.validation.episodes)
        record = {"verdict": verdict, "finding": finding, "kept_iteration": kept["iteration"]}
        return replace(self._model(), training=record | {"curves": curves})

    def _train(self, stage: _Stage, before: int) -> None:
        settings, history = self.settings, self.history
        batches = Batches(self.problem, self.source.training, stage.stream)
        every = math.ceil(stage.iterations / settings.validations)
        losses: dict[str, list[float]] = defaultdict(list)
        for iteration in range(history.done - before, stage.iterations):
            self.learner.decay_rates(iteration / stage.iterations)
            for name, loss in stage.learn(batches[iteration], iteration).items():
                losses[name].append(loss.item())
                self._require_finite(losses[name][-1], f"the {name}'s loss")
            history.done += 1
            last = iteration + 1 == stage.iterations
            if last or (iteration + 1) % every == 0:
                means = {
                    f"{name}_loss": math.fsum(seen) / len(seen) for name, seen in losses.items()
                }
                losses.clear()
                self._review(stage, {"stage": stage.name, "iteration": iteration + 1, **means})
                if last:
                    self.learner.networks.load_state_dict(history.best)
                self._save()
            if self.progress:
                self.progress(history.done, settings.encoder_iterations + settings.iterations)

    def _review(self, stage: _Stage, entry: dict[str, Any]) -> None:
        """Validate, and keep the weights if they are the stage's best so far."""
        history, weights = self.history, self._weights()
        self._require_finite(sum(each.abs().max().item() for each in weights.values()), "a weight")
        entry |= stage.validate()
        rival = None if history.kept is None else history.curves[history.kept]
        if (
            rival is None
            or rival["stage"] != stage.name
            or self.settings.keep == "last"
            or stage.merit(entry) >= stage.merit(rival)
        ):
            history.kept, history.best = len(history.curves), weights
        history.curves.append(entry)

    def _require_finite(self, value: float, what: str) -> None:
        if not math.isfinite(value):
            raise TrainingError(
                f"Training diverged after {self.history.done:,} iterations: {what} is {value}. "
                "Lower the learning_rate, or the encoder_learning_rate."
            )

    @torch.no_grad()
    def _validate_encoder(self) -> dict[str, Any]:
        batches = Batches(self.problem, self.source.validation, VALIDATION, 0)
        networks, carried, losses = self.learner.networks, None, []
        for number in range(16):
            batch = batches[number]
            hidden, carried = networks.read(batch.features, None if batch.restarts else carried)
            losses.append(networks.prediction_loss(hidden, batch).item())
        loss = math.fsum(losses) / len(losses)
        self._require_finite(loss, "the validation loss")
        return {"validation_loss": loss}

    def _validate_policy(self) -> dict[str, Any]:
        score = validate(self._model(), self.problem, self.source.validation.episodes)
        self._require_finite(score.reward, "the validation reward")
        return score._asdict()

    def _weights(self) -> Weights:
        state = self.learner.networks.state_dict()
        return {name: tensor.to("cpu", copy=True) for name, tensor in state.items()}

    def _model(self) -> Model:
        problem, settings = self.problem, self.settings
        parts = ("gru.", "actor.") if problem.kind == "hid-ddpg" else ("gru.", "head.", "actor.")
        return Model(
            kind=problem.kind,
            tensors={k: v.numpy() for k, v in self._weights().items() if k.startswith(parts)},
            scaler=problem.scaler,
            window=settings.window,
            centred=settings.scaling == "standard",
            forecasts_price=settings.forecast == "price",
            snap=settings.snap,
            terms=problem.terms,
        )

    def _save(self) -> None:
        if self.checkpoint:
            save_checkpoint(self.checkpoint, self.identity, self.learner, self.history)


def _score(entry: dict[str, Any]) -> Score:
    return Score(*(entry[name] for name in Score._fields))
