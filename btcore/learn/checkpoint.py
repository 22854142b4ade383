"""A training run's whole state in one file, so that it resumes to the same bits."""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import torch

from btcore.errors import TrainingError
from btcore.learn.learner import Learner, Weights
from btcore.strategies.stored import StoredFormat


class CheckpointError(TrainingError):
    """A checkpoint cannot be written, or is not that of the run which was asked for."""


_FORMAT = StoredFormat(
    key="btcore-checkpoint",
    version=1,
    noun="training checkpoint",
    remedy="Repeat the arguments of the run that wrote it, or give another path.",
    error=CheckpointError,
    max_bytes=2**36,
)


@dataclass
class History:
    """How far a run has come.

    Attributes:
        done: Iterations finished, over all stages.
        curves: The losses and validation figures, one entry for each validation.
        kept: The entry of `curves` that is the current stage's best, whose weights are `best`.
    """

    done: int = 0
    curves: list[dict[str, Any]] = field(default_factory=list)
    kept: int | None = None
    best: Weights = field(default_factory=dict)


def save_checkpoint(
    path: Path, run: dict[str, Any], learner: Learner[Any], history: History
) -> None:
    """`run` is JSON values that identify the run, against which a resumption is checked."""
    groups = {"networks": learner.networks.state_dict(), "best": history.best}
    if learner.carried is not None:
        groups["learner"] = {"carried": learner.carried}
    for name, optimiser in learner.optimisers.items():
        for index, moments in optimiser.state_dict()["state"].items():
            groups[f"{name}:{index}"] = moments
    tensors = {
        f"{group}/{name}": tensor.cpu().contiguous().numpy()
        for group, members in groups.items()
        for name, tensor in members.items()
    }
    state = {"done": history.done, "curves": history.curves, "kept": history.kept}
    _FORMAT.write(path, _FORMAT.to_bytes({"run": run, "history": state}, tensors), overwrite=True)


def load_checkpoint(path: Path, run: dict[str, Any], learner: Learner[Any]) -> History:
    """Put the learner back as it was saved."""
    return _FORMAT.read(path, partial(_restore, run, learner))


def _restore(
    run: dict[str, Any], learner: Learner[Any], header: dict[str, Any], tensors: dict[str, Any]
) -> History:
    for name, value in json.loads(json.dumps(run)).items():
        if (saved := header["run"].get(name)) != value:
            raise ValueError(
                f"it is of another run, whose {name} is {saved!r:.70}, not {value!r:.70}"
            )
    groups: dict[str, Weights] = defaultdict(dict)
    for key, values in tensors.items():
        group, name = key.split("/")
        groups[group][name] = torch.tensor(values)
    learner.networks.load_state_dict(groups["networks"])
    for name, optimiser in learner.optimisers.items():
        indices = range(len(optimiser.param_groups[0]["params"]))
        moments = {index: groups[f"{name}:{index}"] for index in indices}
        optimiser.load_state_dict(optimiser.state_dict() | {"state": moments})
    if groups["learner"]:
        learner.carried = groups["learner"]["carried"].to(learner.device)
    return History(**header["history"], best=groups["best"])
