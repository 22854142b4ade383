"""`btcore check`."""

import warnings
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from btcore.cli import options
from btcore.cli.console import print_json, say
from btcore.cli.feed_options import FeedFlags
from btcore.cli.terms import TermFlags
from btcore.errors import SettingError, suggest
from btcore.progress import progress_bar

_STRATEGY_HELP = "Anything that 'btcore run' takes. A file or folder means every strategy in it."
_FEATURE_HELP = (
    "How a precomputed column or array is made: NAME=file.py:function for a function of one "
    "asset's mids (may be repeated), or file.py:function for one that adds columns to a frame."
)
_STATUS = {"failed": 1, "inconclusive": 3, "passed": 0}  # The worst first. 2 is a mistyped flag.


def command(
    strategy: Annotated[list[str], Argument(help=_STRATEGY_HELP)],
    data: FeedFlags,
    terms: TermFlags,
    settings: options.Settings = None,
    feature: Annotated[list[str] | None, Option(help=_FEATURE_HELP)] = None,
    examples: Annotated[int, Option(min=1, help="How many feeds to try.")] = 20,
    without: Annotated[
        list[str] | None, Option(help="A quirk that your data never has, such as late.")
    ] = None,
    negative: Annotated[bool, Option("--negative", help="Try prices of zero and below.")] = False,
    ticks: Annotated[int | None, Option(help="The length of each feed.")] = None,
    assets: Annotated[int | None, Option(help="The assets in a made-up feed.")] = None,
    prices: Annotated[
        tuple[float, float] | None, Option(metavar="LOW HIGH", help="A made-up feed's range.")
    ] = None,
    compile: Annotated[bool, Option(help="--no-compile checks it as plain Python only.")] = True,
    json: options.Json = False,
) -> None:
    """Check strategies for look-ahead and other faults.

    Feeds are made to suit each strategy, or with --feed taken from your data. The exit status is 0
    if all passed, 1 if any failed, and otherwise 3: inconclusive, as when one never traded.
    """
    import btcore as bt
    from btcore.workspace.lookup import find_strategies

    market = data.market()
    references = [each for given in strategy for each in _references(given)]
    assumed = market or bt.feeds.RegimeOU.preset("theta")
    strategies = find_strategies(references, options.parse_settings(settings), assumed)
    how: dict[str, Any] = {"ticks": ticks, "assets": assets, "prices": prices}
    how |= {"examples": examples, "without": without or (), "negative": negative}
    how |= {"features": _features(feature or []), "compiled": compile}
    if data.feed:
        how["feed"] = market or data.open()
    else:
        how |= {"kind": data.data_kind, "levels": data.depth, "interval": data.bar}
    how |= terms.given()
    outcomes = {}
    for name, each in strategies.items():
        with progress_bar(f"Checking {name}", examples, animated=compile) as progress:
            outcomes[name] = _outcome(each, progress=progress, **how)
        if not json:
            say(f"{f'{name}: ' * (name != each.label)}{outcomes[name]['message']}\n")
    verdicts = [outcome["verdict"] for outcome in outcomes.values()]
    if json:
        print_json(outcomes)
    elif len(verdicts) > 1:
        print(", ".join(f"{verdicts.count(each)} {each}" for each in _STATUS if each in verdicts))
    raise Exit(next(status for verdict, status in _STATUS.items() if verdict in verdicts))


def _outcome(strategy: Any, **how: Any) -> dict[str, Any]:
    from btcore import testing

    try:
        with warnings.catch_warnings():  # The notes are printed anyway.
            warnings.filterwarnings("ignore", ".*Not checked")
            passed = testing.check(strategy, **how)
    except testing.Failed as failure:
        return {"verdict": "failed", "message": str(failure), **vars(failure)}
    except testing.Inconclusive as doubt:
        return {"verdict": "inconclusive", "message": str(doubt)}
    return {"verdict": "passed", "message": str(passed), **asdict(passed)}


def _references(given: str) -> list[str]:
    """Every strategy of a folder or a file."""
    from btcore.workspace.python_files import own_strategies, run_file

    path = Path(given)
    files = sorted(path.glob("*.py")) if path.is_dir() else [path]
    python = (file for file in files if file.suffix == ".py" and file.is_file())
    found = [f"{file}:{name}" for file in python for name in own_strategies(run_file(file))]
    return found or [given]


def _features(flags: list[str]) -> Any:
    from btcore.workspace.python_files import run_file

    functions = {}
    for flag in flags:
        name, _, place = flag.rpartition("=")
        file, _, function = place.rpartition(":")
        if not file or name in functions or (not name and len(flags) > 1):
            raise SettingError(
                f"--feature {flag}: write NAME=file.py:function, once for each name, or a single "
                "file.py:function."
            )
        known = {key: each for key, each in vars(run_file(Path(file))).items() if callable(each)}
        if function not in known:
            raise SettingError(f"{file} has no function {function!r}. {suggest(function, known)}")
        functions[name] = known[function]
    return functions.get("") or functions
