"""The flags of `btcore pairs` that decide the model, and how its orders fill."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from btcore.cli import options
from btcore.errors import SettingError, suggest
from btcore.progress import progress_bar

if TYPE_CHECKING:
    from btcore.feeds.feed import Feed
    from btcore.pairs.model import PairModel

_AGENTS_HELP = "Kinds to train, with commas between, or none. By default all four."
_STUDY_HELP = "The study's setting: mids, a spread scaled to [0, 1], and a flat --scaled-cost."
_TRAIN_HELP = "A setting of the trainer. May be repeated."
_STUDY_COST = 0.05


def _per_leg(text: str) -> Any:
    return Option(metavar="[LEG=]NUMBER", help=f"{text} May be repeated.")


@dataclass(frozen=True)
class FitFlags:
    """What decides the model. A saved one has been through all of it."""

    heading = "Fitting"

    method: Annotated[str | None, Option(help="The weights: var, johansen or ols.")] = None
    leg: Annotated[str | None, Option(help="The leg of weight 1. By default the first.")] = None
    lags: Annotated[int | None, Option(help="Lagged differences in the tests.")] = None
    regimes: Annotated[int | None, Option(help="Levels of the spread. By default 2.")] = None
    cost_per_unit: Annotated[list[str] | None, _per_leg("Fee for each unit traded.")] = None
    cost_bps: Annotated[list[str] | None, _per_leg("Fee in basis points of the notional.")] = None
    cost_per_order: Annotated[list[str] | None, _per_leg("Fee for each order.")] = None
    multiplier: Annotated[list[str] | None, _per_leg("A contract's size.")] = None
    max_position: options.MaxPosition = None
    min_position: options.MinPosition = None
    study: Annotated[bool, Option("--study", help=_STUDY_HELP)] = False
    scaled_cost: Annotated[float | None, Option(help=f"By default {_STUDY_COST}.")] = None
    agents: Annotated[str | None, Option(help=_AGENTS_HELP)] = None
    recipe: Annotated[str | None, Option(help="tuned, or paper for the study's settings.")] = None
    train: Annotated[list[str] | None, Option(metavar="NAME=VALUE", help=_TRAIN_HELP)] = None

    def fit(self, feed: "Feed", seed: int) -> "PairModel":
        from btcore.pairs import AGENTS, fit
        from btcore.pairs.training import NEEDS_TORCH, can_train

        kinds = [kind.strip() for kind in (self.agents or "none").split(",") if kind != "none"]
        without_torch = self.agents is None and not can_train()
        if self.agents is None and not without_torch:
            kinds = list(AGENTS)
        flags = "cost_per_unit", "cost_bps", "cost_per_order"
        fees = [_by_leg(flag, getattr(self, flag), feed.names, None) for flag in flags]
        costs = list(map(options.costs_from, *fees))
        given = {name: getattr(self, name) for name in ("method", "leg", "lags", "regimes")} | {
            "costs": costs if any(costs) else None,
            "multiplier": _by_leg("multiplier", self.multiplier, feed.names, 1.0),
            "bounds": options.bounds_from(self.min_position, self.max_position),
            "scaled_cost": _STUDY_COST if self.study else None,
            "recipe": self.recipe,
            "training": options.parse_settings(self.train),
        }
        if self.scaled_cost is not None:
            given["scaled_cost"] = self.scaled_cost
        chosen: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
        with progress_bar("Fitting and training" if kinds else "Fitting") as progress:
            model = fit(feed, agents=kinds, seed=seed, progress=progress, **chosen)
        return replace(model, notes=(*model.notes, NEEDS_TORCH)) if without_torch else model

    def refuse_beside_model(self) -> None:
        for flag in fields(self):
            if getattr(self, flag.name) is not flag.default:
                name = flag.name.replace("_", "-")
                raise SettingError(
                    f"--{name} is for fitting, and --model is fitted. Leave one out."
                )


@dataclass(frozen=True)
class FillFlags:
    """How the orders of the test period fill. Agents are not trained for any of it."""

    heading = "Fills in the test period"

    slippage: Annotated[list[str] | None, _per_leg("Slippage as an amount of price.")] = None
    slippage_bps: Annotated[list[str] | None, _per_leg("Slippage in basis points.")] = None
    slippage_by_size: Annotated[list[str] | None, _per_leg("Slippage for each unit.")] = None
    lot: Annotated[list[str] | None, _per_leg("The step of quantities.")] = None
    latency: options.Latency = None

    def settings(self, names: Sequence[str]) -> dict[str, Any]:
        from btcore.engine.costs import Slippage

        flags = "slippage", "slippage_bps", "slippage_by_size"
        rates = zip(
            *(_by_leg(flag, getattr(self, flag), names, 0.0) for flag in flags), strict=True
        )
        return {
            "slippage": [Slippage(fixed=own, bps=bps, by_size=size) for own, bps, size in rates],
            "lot": _by_leg("lot", self.lot, names, None),
            "latency": self.latency and options.parse_value(self.latency),
        }


def _by_leg(flag: str, texts: Sequence[str] | None, names: Sequence[str], default: Any) -> Any:
    """A value for each leg: its own, or else the one without a name."""
    values: dict[str, float] = {}
    for text in texts or ():
        place, (name, _, number) = f"--{flag.replace('_', '-')} {text}", text.rpartition("=")
        if name and name not in names:
            raise SettingError(f"{place}: there is no leg {name!r}. {suggest(name, names)}")
        if name in values:
            raise SettingError(f"{place} repeats an earlier one. Name the legs: {names[0]}=1.")
        try:
            values[name] = float(number)
        except ValueError:
            raise SettingError(f"{place}: give a number, or as in {names[0]}=1.") from None
    return [values.get(name, values.get("", default)) for name in names]
