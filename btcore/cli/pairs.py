"""`btcore pairs`."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from btcore.cli import options
from btcore.cli.console import progress_bar
from btcore.cli.feed_options import FeedFlags
from btcore.cli.outcome import OutputFlags
from btcore.errors import SettingError, suggest

if TYPE_CHECKING:
    from btcore.feeds.feed import Feed
    from btcore.pairs.model import PairModel

_LEGS_HELP = "A file, folder or glob for each leg, or one table with a column for each."
_SPLIT_HELP = (
    "Where the test begins: a date, a time, a fraction or a tick. By default the last fifth, in "
    "whole days."
)
_AGENTS_HELP = "Kinds to train, with commas between, or none. By default all four."
_STUDY_HELP = "The study's setting: mids, a spread scaled to [0, 1], and a flat --scaled-cost."
_STRATEGY_HELP = "Also test this strategy for one asset, or bayes-optimal. May be repeated."
_TRAIN_HELP = "A setting of the trainer. May be repeated."
_STUDY_COST = 0.05


def _per_leg(text: str) -> Any:
    return Option(metavar="[LEG=]NUMBER", help=f"{text} May be repeated.")


@dataclass(frozen=True)
class FitFlags:
    """What decides the model. A saved one has been through all of it."""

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


def command(
    legs: Annotated[list[str], Argument(help=_LEGS_HELP)],
    fitting: FitFlags,
    fills: FillFlags,
    data: FeedFlags,
    output: OutputFlags,
    split: Annotated[str | None, Option(help=_SPLIT_HELP)] = None,
    strategy: Annotated[list[str] | None, Option(help=_STRATEGY_HELP)] = None,
    settings: options.Settings = None,
    seed: options.Seed = 0,
    save: Annotated[Path | None, Option(help="The model file. By default by the report.")] = None,
    model: Annotated[Path | None, Option(help="Test this saved model, and fit nothing.")] = None,
) -> None:
    """Fit a spread to the first part of the data, train agents on it, and test them on the rest.

    Each leg crosses its own quotes and pays its own fees, as in --cost-per-unit 0.005
    --cost-per-unit ES=2 --multiplier ES=50. Legs that tick at different times are put on a
    one-second grid, unless --resample gives another.
    """
    import btcore as bt
    from btcore.files import write_set
    from btcore.pairs.model import Flat
    from btcore.pairs.model_file import to_bytes
    from btcore.workspace.lookup import find_strategies

    if save and save.exists() and not output.overwrite:
        raise SettingError(f"{save} exists. Choose another --save, or pass --overwrite.")
    if model:
        fitting.refuse_beside_model()
    references = list(dict.fromkeys(["zscore", *(strategy or ())]))
    chosen = options.parse_settings(settings)
    find_strategies(references, chosen, bt.feeds.RegimeOU.preset("theta"))  # Typos fail early.
    fitted = bt.pairs.load(model) if model else None
    with progress_bar("Reading the legs"):
        feed = _open(replace(data, feed=[*legs, *(data.feed or ())]), fitted, split)
    training, test = None, feed
    if split or not fitted:
        training, test = feed.split(_split_at(feed, split))
    if not fitted and fills != FillFlags():  # Lots that do not fit are refused before training.
        draft = replace(fitting, agents="none").fit(training or feed, seed)
        draft.backtest(Flat(), test.split(1)[0], compiled=False, **fills.settings(draft.names))
    fitted = fitted or fitting.fit(training or feed, seed)
    terms = fills.settings(fitted.names) | {"seed": seed}

    name = "-".join(["pairs", *fitted.names])
    if output.report:
        output = replace(output, out=output.page(name))
    if save:
        fitted.save(save, overwrite=output.overwrite)
    elif output.report and output.out and not model:
        save = output.out.with_suffix(".model.safetensors")
        write_set({save: to_bytes(fitted)}, overwrite=output.overwrite)
    if "bayes-optimal" in references and not fitted.market:
        raise SettingError("bayes-optimal needs a spread that reverts, and this one does not.")
    with progress_bar("Testing"):
        strategies = find_strategies(references, chosen, fitted.market)
        outcome = fitted.test(test, strategies, training=None if model else training, **terms)
    output.deliver(outcome, name, pair=outcome.describe(), model_file=save and str(save))
    if save and not output.json:
        print(f"Model: {save}")


def _open(data: FeedFlags, model: "PairModel | None", split: str | None) -> "Feed":
    """The legs are cut to their shared hours before a grid can carry stale quotes past them."""
    from btcore.pairs import align
    from btcore.pairs.periods import usual_grid

    rest = replace(data, start=None, end=None, hours=None)
    first = replace(data, by_day=False, resample=None, sample_ticks=None, sample_move=None)
    feed = align(first.open(in_memory=True))
    if not (data.resample or data.sample_ticks or data.sample_move):
        if model and model.period.grid:
            grid: str | None = model.period.grid
            reason = "The model was fitted on a grid, so the legs"
        else:
            grid = usual_grid(feed if model else _before(feed, split))
            reason = "The legs tick at their own times, so they"
        if grid:
            feed = replace(feed, notes=(*feed.notes, f"{reason} were resampled to {grid}."))
            rest = replace(rest, resample=grid)
    transformed: Feed = replace(rest, mids=False).transform(feed)
    return transformed


def _before(feed: "Feed", split: str | None) -> "Feed":
    """The training period before it has a grid, so that the test period has no say in that."""
    at = _split_at(feed, split)
    return feed if type(at) is int and at >= feed.ticks else feed.split(at)[0]


def _split_at(feed: "Feed", text: str | None) -> Any:
    """A number, or else the text, since Python would read 2024-10-11 as a subtraction."""
    from btcore.pairs.periods import usual_split

    if not text:
        return usual_split(feed)
    value = options.parse_value(text)
    return value if type(value) in (int, float) else text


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
