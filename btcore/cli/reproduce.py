"""`btcore reproduce`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from btcore.cli import options
from btcore.cli.console import print_json, say
from btcore.cli.outcome import RUNS, check_writable
from btcore.errors import SettingError
from btcore.progress import progress_bar

_RETRAIN_HELP = "Train the agents by this recipe, and not use the shipped ones. Resumes if stopped."
_MARKET_HELP = "Only this preset: theta, theta-kappa or theta-kappa-sigma. May be repeated."


def command(
    retrain: Annotated[Literal["tuned", "paper"] | None, Option(help=_RETRAIN_HELP)] = None,
    settings: options.Settings = None,
    market: Annotated[list[str] | None, Option(help=_MARKET_HELP)] = None,
    episodes: Annotated[int, Option(min=1, help="Paths of each market.")] = 500,
    steps: Annotated[int, Option(min=1, help="Steps in each path.")] = 2_000,
    seed: options.Seed = 0,
    out: Annotated[Path, Option(help="The folder to write to.")] = RUNS / "reproduction",
    figures: Annotated[options.Format, Option(help="The figures' format.")] = "png",
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Reproduce the study's table and figures.

    The table has the published numbers and the optimum too. An earlier reproduction in the same
    folder is kept under a number.
    """
    from btcore.feeds.market import PRESETS
    from btcore.reproduce import Retraining, publish, run, tables

    if settings and not retrain:
        raise SettingError("--set changes a training setting, so it needs --retrain.")
    check_writable(out)
    changes = options.parse_settings(settings)
    reproduction = run(
        market or PRESETS,
        episodes=episodes,
        steps=steps,
        seed=seed,
        retraining=Retraining(out / "agents", retrain, seed, changes) if retrain else None,
        stage=progress_bar,
    )
    if not json:
        print(tables.markdown(reproduction), end="\n\n", flush=True)
    with progress_bar("Drawing the figures"):
        page = publish(reproduction, out, figures, overwrite=overwrite)
    if json:
        print_json(tables.numbers(reproduction) | {"report": str(page)})
    else:
        say(f"Table and figures: {page}")
