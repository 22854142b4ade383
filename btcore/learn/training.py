"""`train`: from a market or a feed to a trained agent."""

import os
import warnings
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal, cast, overload

from numpy.typing import ArrayLike

from btcore.engine.costs import Costs
from btcore.errors import SettingError, needs_extra
from btcore.feeds.feed import Feed
from btcore.feeds.market import RegimeOU
from btcore.learn.recurrent.sources import open_source
from btcore.learn.settings import UNUSED, EIIESettings, choose_settings
from btcore.progress import progress_bar
from btcore.replay import in_memory
from btcore.settings import checked_terms
from btcore.strategies import EIIE, Agent
from btcore.strategies.agents.evaluator import Evaluator
from btcore.strategies.agents.model import AgentKind, Model, TradingTerms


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
    progress: Callable[[int, int], object] | bool = True,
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
        progress: Called with the iterations done and their total. True draws a bar on a terminal.
        **settings: Any field of `Settings`, in place of the recipe's value.

    Raises:
        TrainingError: If a loss turns NaN or infinite, or the agent collapses to one position.
    """
    given = checked_terms(["asset"], costs=costs, bounds=bounds, multiplier=multiplier, seed=seed)
    record = _provenance(source)
    work: Callable[..., Model | Evaluator]
    if kind == "eiie":
        if labels is not None or recipe != "tuned" or bounds not in (None, (-10.0, 10.0)):
            raise SettingError("eiie has no labels, recipe or bounds. Leave them out.")
        feed, own = in_memory(source, "eiie"), EIIESettings.of(settings)
        with needs_extra("train", "Training"):
            from btcore.learn.eiie import train_evaluator
        work = partial(train_evaluator, feed, given, own)
    else:
        low, high = given.bounds[0]
        terms = TradingTerms(given.costs[0], (low, high), given.multiplier[0])
        chosen = choose_settings(
            kind,
            recipe,
            settings,
            switching_sigma=isinstance(source, RegimeOU) and len(source.sigma) > 1,
            ticks=source.ticks if isinstance(source, Feed) else None,
            fee_per_order=terms.costs.per_order > 0,
        )
        if unused := ", ".join(name for name in UNUSED[kind] if name in settings):
            warnings.warn(f"These settings have no effect on {kind}: {unused}.", stacklevel=2)
        _check_labels(kind, source, labels)
        opened, record["recipe"] = open_source(source, labels, chosen, given.seed), recipe
        with needs_extra("train", "Training"):
            from btcore.learn.recurrent.stages import train_model
        work = partial(train_model, cast(AgentKind, kind), opened, chosen, terms, given.seed)
    with progress_bar(f"Training {kind}") if progress is True else nullcontext(progress) as report:
        model = work(None if checkpoint is None else Path(checkpoint), report or None)
    if model.training["verdict"] != "profitable":
        warnings.warn(model.training["finding"], stacklevel=2)
    model = replace(model, training=record | dict(model.training))
    return Agent(model) if isinstance(model, Model) else EIIE(model)


def _provenance(source: RegimeOU | Feed) -> dict[str, Any]:
    """With `period`, a replay can tell the ticks that training saw."""
    if not isinstance(source, Feed):
        return {}
    period = {} if source.time is None else {"period": source.time[[0, -1]].tolist()}
    return {"feed": dict(source.source), **period}


def _check_labels(kind: str, source: object, labels: ArrayLike | str | None) -> None:
    if kind == "prob-ddpg" and isinstance(source, Feed) and labels is None:
        raise SettingError(
            "prob-ddpg learns to recognise regimes, and a feed does not say which one it is in. "
            "Give labels, one of 0, 1, 2... for each tick, or train on a market. The kinds band, "
            "hid-ddpg and reg-ddpg need prices alone."
        )
    if kind != "prob-ddpg" and labels is not None:
        raise SettingError(f"Only prob-ddpg learns from labels. Leave them out for {kind}.")
