"""`train`: from a market or a feed to a trained agent."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Literal, cast, overload

import numpy as np
import torch
from numpy.typing import ArrayLike

from btcore.engine.costs import Costs
from btcore.errors import SettingError
from btcore.feeds.feed import Feed
from btcore.feeds.market import RegimeOU
from btcore.learn.batches import Problem
from btcore.learn.eiie import EIIESettings, train_eiie
from btcore.learn.run import Progress, Run
from btcore.learn.scales import choose_stride, fit_scaler
from btcore.learn.settings import UNUSED, Settings, choose_settings
from btcore.learn.sources import Source, open_source
from btcore.replay import in_memory
from btcore.settings import checked_terms
from btcore.strategies.agents.agent import Agent
from btcore.strategies.agents.eiie import EIIE
from btcore.strategies.agents.model import AgentKind, TradingTerms


@overload
def train(kind: Literal["eiie"], source: Feed, **options: Any) -> EIIE: ...
@overload
def train(kind: str, source: RegimeOU | Feed, **options: Any) -> Agent: ...
def train(
    kind: str,
    source: RegimeOU | Feed,
    *,
    costs: Costs | None = None,
    bounds: tuple[float, float] = (-10.0, 10.0),
    multiplier: float = 1.0,
    seed: int = 0,
    recipe: str = "tuned",
    labels: ArrayLike | str | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> Agent | EIIE:
    """Train an agent, and give it as a strategy.

    Args:
        kind: "hid-ddpg", "prob-ddpg", "reg-ddpg" or "band"; or "eiie", a long-only portfolio of
            a feed's assets, which has no bounds and takes the fields of `EIIESettings`.
        source: A market, or a feed of one asset, whose latest ticks are held out for validation.
        costs: The fees to learn under. On quotes, half the spread is paid as well.
        bounds: The lowest and the highest position.
        multiplier: Currency per unit of quantity and of price, as in `backtest`.
        seed: The same seed gives the same agent on the same machine.
        recipe: "tuned", or "paper" for the study's own settings.
        labels: For prob-ddpg on a feed, each tick's regime as 0, 1, 2 and so on, or the name
            of the column that holds it.
        checkpoint: A file that is updated at each validation. If it exists, training resumes.
        progress: Called with the iterations done and their total, after each one.
        **settings: Any field of `Settings`, in place of the recipe's value.

    Raises:
        TrainingError: If a loss turns NaN or infinite, or the agent collapses to one position.
    """
    if kind == "eiie":
        if labels is not None or recipe != "tuned" or bounds not in (None, (-10.0, 10.0)):
            raise SettingError("eiie has no labels, recipe or bounds. Leave them out.")
        own, feed = EIIESettings.of(settings), in_memory(source, "eiie")
        usual = checked_terms(["asset"], costs=costs, multiplier=multiplier)
        whole = checked_terms(
            feed.names,
            costs=usual.costs[0],
            multiplier=usual.multiplier[0],
            seed=seed,
            cash=own.cash,
            keep="totals",
        )
        with _repeatable():
            return train_eiie(feed, whole, own, Path(checkpoint) if checkpoint else None, progress)
    given = checked_terms(
        ["asset"],
        costs=costs,
        bounds=bounds,
        multiplier=multiplier,
        seed=seed,
        cash=None,
        warmup=0,
        keep="totals",
    )
    terms = TradingTerms(
        given.costs[0], (given.bounds[0].low, given.bounds[0].high), given.multiplier[0]
    )
    chosen = choose_settings(
        kind,
        recipe,
        settings,
        switching_sigma=isinstance(source, RegimeOU) and len(source.sigma) > 1,
        ticks=source.ticks if isinstance(source, Feed) else None,
        fee_per_order=terms.costs.per_order > 0,
    )
    if unused := [name for name in UNUSED[kind] if name in settings]:
        warnings.warn(
            f"These settings have no effect on {kind}: {', '.join(unused)}.", stacklevel=2
        )
    _check_labels(kind, source, labels)
    _check_device(chosen.device)
    opened = open_source(source, labels, chosen, seed)
    chosen = replace(chosen, stride=chosen.stride or _stride(opened, chosen, terms))
    scaler = fit_scaler(opened.training.episodes, chosen)
    problem = Problem(cast(AgentKind, kind), chosen, scaler, terms, given.seed)
    with _repeatable():
        run = Run(problem, opened, None if checkpoint is None else Path(checkpoint), progress)
        model = run.finish()
    if model.training["verdict"] != "profitable":
        warnings.warn(model.training["finding"], stacklevel=2)
    record = {"seed": given.seed, "recipe": recipe, "settings": asdict(chosen), **opened.origin}
    return Agent(replace(model, training=record | dict(model.training)))


def _stride(source: Source, settings: Settings, terms: TradingTerms) -> int:
    episodes = source.training.episodes
    cost = np.concatenate([episode.unit_costs(terms) for episode in episodes]).mean()
    room = min(source.training.longest, source.validation.longest) - settings.span
    return choose_stride(episodes, float(cost), room)


@contextmanager
def _repeatable() -> Iterator[None]:
    """Sums split over threads round differently, and these networks are too small to gain."""
    threads, dtype = torch.get_num_threads(), torch.get_default_dtype()
    torch.set_num_threads(1)
    torch.set_default_dtype(torch.float32)
    try:
        with torch.enable_grad():
            yield
    finally:
        torch.set_num_threads(threads)
        torch.set_default_dtype(dtype)


def _check_labels(kind: str, source: object, labels: ArrayLike | str | None) -> None:
    if kind == "prob-ddpg" and isinstance(source, Feed) and labels is None:
        raise SettingError(
            "prob-ddpg learns to recognise regimes, and a feed does not say which one it is in. "
            "Give labels, one of 0, 1, 2... for each tick, or train on a market. The kinds band, "
            "hid-ddpg and reg-ddpg need prices alone."
        )
    if kind != "prob-ddpg" and labels is not None:
        raise SettingError(f"Only prob-ddpg learns from labels. Leave them out for {kind}.")


def _check_device(device: str) -> None:
    try:
        torch.zeros(1, device=device).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).splitlines()[0].rstrip(".")
        raise SettingError(
            f"device={device!r} cannot be used: {cause:.100}. Give 'cpu', or a device that this "
            "build of torch supports."
        ) from error
