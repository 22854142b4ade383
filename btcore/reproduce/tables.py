"""The reproduction's numbers, as Markdown and as JSON values."""

from collections.abc import Callable, Sequence
from typing import Any

from btcore.reproduce.experiment import Reproduction, Trial
from btcore.reproduce.study import (
    AGENT_NAMES,
    BOUNDS,
    COLLAPSED,
    COSTS,
    PAPER_RECIPE,
    PUBLISHED,
    STEPS,
)
from btcore.text import counted

FORMAT, VERSION = "btcore-reproduction", 1
_KINDS = {name: kind for kind, name in AGENT_NAMES.items()}


def numbers(reproduction: Reproduction) -> dict[str, Any]:
    retraining = reproduction.retraining
    return {
        "format": FORMAT,
        "version": VERSION,
        "retrained": retraining
        and {"recipe": retraining.recipe, "seed": retraining.seed, **retraining.settings},
        "markets": {
            preset: {
                "episodes": trial.simulation.episodes,
                "steps": trial.simulation.steps,
                "seed": trial.simulation.seed,
                "results": {name: _cell(preset, trial, name) for name in trial.pnl},
                "failures": dict(trial.failures),
            }
            for preset, trial in reproduction.trials.items()
        },
    }


def _cell(preset: str, trial: Trial, name: str) -> dict[str, Any]:
    pnl, kind = trial.pnl[name], _KINDS.get(name, "")
    deviation = float(pnl.std(ddof=1)) if len(pnl) > 1 else None
    share, agent = trial.optimum.share(pnl), trial.agents.get(kind)
    published = PUBLISHED.get(kind, {}).get(preset) if trial.simulation.steps == STEPS else None
    return {
        "mean_pnl": float(pnl.mean()),
        "std_pnl": deviation,
        "standard_error": deviation and deviation / len(pnl) ** 0.5,
        "share_of_optimum": share and share._asdict(),
        "published": published and {"mean_pnl": published[0], "std_pnl": published[1]},
        "agent_sha256": agent and agent.describe()["sha256"],
    }


def markdown(reproduction: Reproduction) -> str:
    """Two tables, aligned so that they also read well in a terminal."""
    markets, retraining = numbers(reproduction)["markets"], reproduction.retraining
    first = next(iter(reproduction.trials.values()))
    simulation = first.simulation
    names = [*AGENT_NAMES.values(), *(name for name in first.pnl if name not in _KINDS)]

    def row(name: str, show: Callable[[dict[str, Any]], str]) -> list[str]:
        cells = (market["results"].get(name) for market in markets.values())
        return [name, *(show(cell) if cell else "failed" for cell in cells)]

    rewards = []
    for name in names:
        rewards.append(row(name, lambda cell: _spread(cell["mean_pnl"], cell["std_pnl"])))
        kind = _KINDS.get(name, "")
        for label, known, collapsed in (
            ("published", PUBLISHED, []),
            ("the study's recipe, run here", PAPER_RECIPE, COLLAPSED),
        ):
            if simulation.steps == STEPS and (cells := known.get(kind)):
                shown = {preset: _spread(*cell) for preset, cell in cells.items()}
                shown |= {preset: "collapsed" for each, preset in collapsed if each == kind}
                rewards.append([f"  *{label}*", *(shown.get(preset, "") for preset in markets)])
    shares = [row(name, _share) for name in names]

    agents = "the shipped, tuned agents"
    if retraining:
        agents = f"agents retrained by the {retraining.recipe} recipe from seed {retraining.seed}"
        agents += "".join(f", {key}={value!r}" for key, value in retraining.settings.items())
    remarks = dict.fromkeys(
        remark
        for preset, trial in reproduction.trials.items()
        for remark in (
            *trial.optimum.caveats,
            *(f"{kind} on {preset}: {why}" for kind, why in trial.failures.items()),
        )
    )
    if simulation.steps != STEPS:
        remarks[f"The published rewards are sums over {STEPS:,} steps, and are left out."] = None
    paragraphs = [
        f"{counted(simulation.episodes, 'episode')} of {counted(simulation.steps, 'step')} from "
        f"seed {simulation.seed}, costs of {COSTS}, bounds of {BOUNDS[0]:g} to {BOUNDS[1]:g},\n"
        f"and {agents}.",
        _table(["Mean reward (standard deviation)", *markets], rewards),
        _table(["Share of the optimum (95% interval)", *markets], shares),
        *remarks,
    ]
    return "\n\n".join(paragraphs)


def _spread(mean: float, deviation: float | None) -> str:
    return f"{mean:z.2f}" + ("" if deviation is None else f" ({deviation:.2f})")


def _share(cell: dict[str, Any]) -> str:
    if not (share := cell["share_of_optimum"]):
        return "undefined"
    text = f"{share['value']:z.1%}"
    if share["low"] != share["high"]:
        text += f" ({100 * share['low']:z.1f}, {100 * share['high']:z.1f})"
    return text


def _table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    first, *widths = (max(map(len, column)) for column in zip(headings, *rows, strict=True))
    rule = ["-" * first, *("-" * (width - 1) + ":" for width in widths)]
    return "\n".join(
        f"| {' | '.join([name.ljust(first), *map(str.rjust, cells, widths)])} |"
        for name, *cells in (headings, rule, *rows)
    )
