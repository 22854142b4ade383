"""`btcore train`."""

import re
import sys
import warnings
from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from btcore.cli import options
from btcore.cli.console import print_json, say
from btcore.cli.feed_options import FeedFlags
from btcore.cli.outcome import check_writable
from btcore.errors import SettingError, TrainingError, needs_extra
from btcore.progress import progress_bar
from btcore.text import aligned, printable

_OUT_HELP = "The agent file. By default strategies/KIND-FEED.safetensors."
_LABELS_HELP = "For prob-ddpg on a feed: the column that numbers each tick's regime from 0."


def command(
    kind: Annotated[str, Argument(help="band, hid-ddpg, prob-ddpg, reg-ddpg or eiie.")],
    data: FeedFlags,
    recipe: Annotated[str, Option(help="tuned, or paper for the study's settings.")] = "tuned",
    settings: options.Settings = None,
    cost_per_unit: options.CostPerUnit = None,
    cost_bps: options.CostBps = None,
    cost_per_order: options.CostPerOrder = None,
    max_position: options.MaxPosition = 10.0,
    min_position: options.MinPosition = None,
    multiplier: options.Multiplier = None,
    labels: Annotated[str | None, Option(metavar="COLUMN", help=_LABELS_HELP)] = None,
    device: Annotated[str | None, Option(help="A torch device, such as cuda.")] = None,
    seed: options.Seed = 0,
    out: Annotated[Path | None, Option(help=_OUT_HELP)] = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Train an agent on a simulated market or a feed, and save it.

    If training is interrupted, the same command resumes it.
    """
    if not data.feed:
        raise SettingError("Say what to train on, as in --feed theta or --feed prices.csv.")
    name = re.sub(r"[^\w-]+", "-", f"{kind}-{Path(data.feed[0]).stem}")[:80]
    out = out or Path("strategies", f"{name}.safetensors")
    if out.is_dir():
        out /= f"{name}.safetensors"
    if out.exists() and not overwrite:
        raise SettingError(f"{out} exists. Choose another --out, or pass --overwrite.")
    check_writable(out.parent)
    with needs_extra("train", "Training"):
        import_module("torch")

    from btcore.learn.checkpoint import CheckpointError
    from btcore.learn.settings import UNUSED, EIIESettings, choose_settings
    from btcore.learn.training import train

    chosen = options.parse_settings(settings) | ({"device": device} if device else {})
    # A typo is refused before a large feed is read.
    EIIESettings.of(chosen) if kind == "eiie" else choose_settings(kind, recipe, chosen)
    if unused := [name for name in UNUSED.get(kind, ()) if name in chosen]:
        raise SettingError(f"--set {unused[0]} has no effect on {kind}. Leave it out.")
    market = data.market()
    if market and data != FeedFlags(data.feed):
        raise SettingError("A simulated market takes none of the flags for reading a feed.")
    checkpoint = out.with_name(f"{out.name}.checkpoint")
    if checkpoint.exists():
        print(printable(f"Resuming from {checkpoint}."), file=sys.stderr)
    with progress_bar(f"Training {kind}") as progress, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=__name__)  # The finding is printed below.
        try:
            agent = train(
                kind,
                market or data.open(in_memory=True),
                costs=options.costs_from(cost_per_unit, cost_bps, cost_per_order),
                bounds=options.bounds_from(min_position, max_position) or (0, 0),
                multiplier=1.0 if multiplier is None else multiplier,
                seed=seed,
                recipe=recipe,
                labels=labels,
                checkpoint=checkpoint,
                progress=progress,
                **chosen,
            )
        except TrainingError as error:
            if not isinstance(error, CheckpointError):
                checkpoint.unlink(missing_ok=True)  # It would only resume into the same failure.
            raise
    agent.save(out, overwrite=overwrite)
    checkpoint.unlink(missing_ok=True)
    if json:
        print_json({"agent": str(out), "kind": kind, **agent.training})
        return
    measure = "log growth" if kind == "eiie" else "validation PnL"
    print(_curves(agent.training["curves"], agent.training["kept_iteration"], measure), end="\n\n")
    say(f"Trained {str(agent).strip('<>')}.\n{agent.training['finding']}\nAgent: {out}")


def _curves(curves: Sequence[Mapping[str, Any]], kept: int, measure: str) -> str:
    """The policy's learning curves as a table."""
    entries = [entry for entry in curves if entry["stage"] == "policy"]
    losses = [name for name in entries[0] if name.endswith("_loss")]
    headings = ["iteration", *(name.replace("_", " ") for name in losses), f"{measure}*"]
    rows = [[*headings, ""]]
    for entry in entries:
        values = [*(entry[name] for name in losses), 1_000 * entry["reward"]]
        cells = (f"{value:.5g}" for value in values)
        rows.append([f"{entry['iteration']:,}", *cells, "kept" * (entry["iteration"] == kept)])
    lines = map(str.rstrip, aligned(rows))
    return "\n".join([*lines, "* Net, for each 1,000 ticks that the agent did not learn from."])
