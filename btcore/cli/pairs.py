"""`btcore pairs`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from btcore.cli import options
from btcore.cli.console import say
from btcore.cli.feed_options import FeedFlags
from btcore.cli.outcome import OutputFlags, check_writable
from btcore.cli.pair_flags import FillFlags, FitFlags
from btcore.errors import SettingError
from btcore.progress import progress_bar

if TYPE_CHECKING:
    from btcore.feeds.feed import Feed
    from btcore.pairs.model import PairModel

_LEGS_HELP = "A file, folder or glob for each leg, or one table with a column for each."
_SPLIT_HELP = (
    "Where the test begins: a date, a time, a fraction or a tick. By default the last fifth, in "
    "whole days."
)
_STRATEGY_HELP = "Also test this strategy for one asset, or bayes-optimal. May be repeated."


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
    """Fit a spread and its agents, and test them out of sample.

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
    if save:
        check_writable(save.parent, "--save")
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
        say(f"Model: {save}")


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
