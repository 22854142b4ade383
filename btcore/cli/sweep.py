"""`btcore sweep`."""

import re
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from btcore.cli import options
from btcore.cli.feed_options import FeedFlags
from btcore.cli.outcome import OutputFlags
from btcore.cli.paths import PathFlags
from btcore.cli.terms import TermFlags
from btcore.errors import SettingError

_STRATEGY_HELP = (
    "zscore, a shipped agent, an agent file, file.py[:Class], or a name in strategies/."
)
_VARY_HELP = (
    "A parameter or a setting, and its values: window=50,100, gain=1:3:0.5 (both ends included), "
    "costs.bps=0,1, or with --trials gain=1.0:3.0 or gain=0.1:10.0:log. May be repeated."
)
_LENGTH = "20d, 2h, or a number of ticks or episodes"
_NUMBER = r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d{1,3})?)\s*"


def command(
    strategy: Annotated[str, Argument(help=_STRATEGY_HELP)],
    vary: Annotated[list[str], Option(metavar="NAME=VALUES", help=_VARY_HELP)],
    data: FeedFlags,
    paths: PathFlags,
    terms: TermFlags,
    output: OutputFlags,
    settings: options.Settings = None,
    by: Annotated[str, Option(help="The metric that ranks candidates.")] = "total_pnl",
    lowest: Annotated[
        bool | None, Option("--lowest/--highest", help="Which is best. By default, as suits --by.")
    ] = None,
    metric: Annotated[list[str] | None, Option(help="A further metric for the table.")] = None,
    trials: Annotated[int | None, Option(min=1, help="Let a sampler pick so many.")] = None,
    sampler: Annotated[str | None, Option(help="tpe (the default), random or qmc.")] = None,
    checkpoint: Annotated[Path | None, Option(help="A file to save to and resume from.")] = None,
    train: Annotated[str | None, Option(help=f"Walk forward, choosing on {_LENGTH}.")] = None,
    test: Annotated[str | None, Option(help="How long each choice is traded.")] = None,
    gap: Annotated[str | None, Option(help="What is left out between the two.")] = None,
    expanding: Annotated[bool, Option("--expanding", help="Choose on all the past.")] = False,
    threads: Annotated[int | None, Option(min=1, help="[default: one for each core]")] = None,
    cluster: options.Cluster = None,
    compile: options.Compile = True,
) -> None:
    """Try many values of a strategy's parameters, and rank them.

    With --train and --test the choice is made afresh on each past window, and only what it earns
    afterwards counts.
    """
    import btcore as bt
    from btcore.parameters import json_value
    from btcore.workspace.lookup import find_strategies

    space, fixed = _space(vary), options.parse_settings(settings)
    for name in space.keys() & fixed:
        raise SettingError(f"{name} is given by both --vary and --set. Keep one.")
    if bool(train) != bool(test) or ((gap or expanding) and not train):
        raise SettingError("To walk forward, give both --train and --test.")
    if train and metric:
        raise SettingError("--metric is for a sweep's table, which a walk has not. Leave it out.")
    ((label, base),) = find_strategies([strategy], fixed, data.market()).items()
    feed = paths.open(data, [base], terms.seed)
    feed = feed if isinstance(feed, bt.feeds.Feed) else feed.collect()
    given = terms.given()
    given |= {"by": by, "lowest": lowest, "sampler": sampler, "trials": trials}
    given |= {"checkpoint": checkpoint, "threads": threads, "cluster": cluster, "compiled": compile}
    outcome: Any
    if train:
        spans = {"train": train, "test": test, "gap": gap or "0"}
        given |= {name: options.parse_value(str(text)) for name, text in spans.items()}
        outcome = bt.walk_forward(base, feed, space, expanding=expanding, **given)
        more = {"walk_forward": outcome.describe()}
    else:
        outcome = bt.sweep(base, feed, space, metrics=metric or (), **given)
        rows = outcome.table.iter_rows(named=True) if output.json else ()
        more = {"sweep": outcome.describe(), "table": list(map(json_value, rows))}
    output.deliver(outcome, f"{'walk' if train else 'sweep'}-{label}", **more)


def _space(pairs: list[str]) -> dict[str, Any]:
    space = {}
    for pair in pairs:
        name, _, text = (part.strip() for part in pair.partition("="))
        if not name or not text or name in space:
            raise SettingError(f"--vary {pair}: give each name once, as in --vary window=50,100.")
        space[name] = _values(pair, text)
    return space


def _values(pair: str, text: str) -> Any:
    from btcore.sweeps.space import MAX_CANDIDATES, Between

    if not (match := re.fullmatch(f"{_NUMBER}:{_NUMBER}(?::(?:{_NUMBER}|(log)))?", text)):
        if isinstance(listed := options.parse_value(f"[{text}]"), list):
            return listed
        return [options.parse_value(each.strip()) for each in text.split(",")]
    numbers = [each for each in match.groups()[:3] if each]
    kind = int if all(each.lstrip("+-").isdigit() for each in numbers) else float
    if len(numbers) == 2:
        return Between(kind(numbers[0]), kind(numbers[1]), log=bool(match[4]))
    low, high, step = map(Decimal, numbers)  # So that 0.1:0.3:0.1 ends on 0.3.
    if step <= 0 or not 0 <= (high - low) / step < MAX_CANDIDATES:
        raise SettingError(
            f"--vary {pair}: give low:high:step, for up to {MAX_CANDIDATES:,} values."
        )
    return [kind(low + count * step) for count in range(int((high - low) / step) + 1)]
