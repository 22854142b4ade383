"""An agent's training from start to end: its GRU alone, if the settings ask, then its policy."""

import math
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import torch

from btcore.errors import SettingError
from btcore.learn.learner import repeatable
from btcore.learn.recurrent.batches import Batches, Problem
from btcore.learn.recurrent.scales import choose_stride, fit_scaler
from btcore.learn.recurrent.sources import ENCODER_PATHS, POLICY_PATHS, VALIDATION, Source
from btcore.learn.recurrent.updates import Updates
from btcore.learn.recurrent.validation import Score, judge, validate
from btcore.learn.run import Entry, Progress, Run, Stage
from btcore.learn.settings import Settings
from btcore.strategies.agents.model import AgentKind, Model, TradingTerms


@repeatable()
def train_model(
    kind: AgentKind,
    source: Source,
    settings: Settings,
    terms: TradingTerms,
    seed: int,
    checkpoint: Path | None,
    progress: Progress | None,
) -> Model:
    _check_device(settings.device)
    settings = replace(settings, stride=settings.stride or choose_stride(source, settings, terms))
    problem = Problem(kind, settings, fit_scaler(source.training.episodes, settings), terms, seed)
    learner = Updates(problem, source.levels)
    identity = asdict(settings) | asdict(terms) | {"kind": kind, "seed": seed}
    identity["source"] = source.origin.get("digest") or source.origin["market"] | {"name": ""}
    del identity["device"]
    kept, record = Run(learner, identity, checkpoint, progress).finish(_stages(learner, source))
    verdict, finding = judge(_score(kept), problem, source.validation.episodes)
    record |= {"verdict": verdict, "finding": finding, "seed": seed, "settings": asdict(settings)}
    return replace(_model(learner), training=source.origin | record)


def _stages(learner: Updates, source: Source) -> list[Stage]:
    problem, settings, last = learner.problem, learner.settings, learner.settings.keep == "last"
    encoder_batches = Batches(problem, source.training, ENCODER_PATHS)
    policy_batches = Batches(problem, source.training, POLICY_PATHS)
    learn_policy = learner.learn_band if problem.kind == "band" else learner.learn_ddpg
    encoder = Stage(
        "encoder",
        settings.encoder_iterations,
        settings.validations,
        lambda iteration: learner.learn_encoder(encoder_batches[iteration]),
        partial(_validate_encoder, learner, source),
        lambda entry: 0 if last else -entry["validation_loss"],
    )
    policy = Stage(
        "policy",
        settings.iterations,
        settings.validations,
        lambda iteration: learn_policy(policy_batches[iteration], iteration),
        lambda: validate(_model(learner), problem, source.validation.episodes)._asdict(),
        lambda entry: 0 if last else _score(entry).merit,
    )
    return [encoder, policy]


@torch.no_grad()
def _validate_encoder(learner: Updates, source: Source) -> Entry:
    batches = Batches(learner.problem, source.validation, VALIDATION, 0)
    networks, carried, losses = learner.networks, None, []
    for number in range(16):
        batch = batches[number]
        hidden, carried = networks.read(batch.features, None if batch.restarts else carried)
        losses.append(networks.prediction_loss(hidden, batch).item())
    return {"validation_loss": math.fsum(losses) / len(losses)}


def _model(learner: Updates) -> Model:
    problem, settings = learner.problem, learner.settings
    parts = ("gru.", "actor.") if problem.kind == "hid-ddpg" else ("gru.", "head.", "actor.")
    return Model(
        kind=problem.kind,
        tensors={k: v.numpy() for k, v in learner.weights().items() if k.startswith(parts)},
        scaler=problem.scaler,
        window=settings.window,
        centred=settings.scaling == "standard",
        forecasts_price=settings.forecast == "price",
        snap=settings.snap,
        terms=problem.terms,
    )


def _score(entry: Entry) -> Score:
    return Score(*(entry[name] for name in Score._fields))


def _check_device(device: str) -> None:
    try:
        torch.zeros(1, device=device).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).splitlines()[0].rstrip(".")
        raise SettingError(
            f"device={device!r} cannot be used: {cause:.100}. Give 'cpu', or a device that this "
            "build of torch supports."
        ) from error
