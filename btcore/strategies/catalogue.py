"""The strategies that have names: the built-in ones, and the agents that come trained."""

import os
from pathlib import Path
from typing import cast

from btcore import strategies
from btcore.errors import AgentError, suggest
from btcore.strategies.stored import SUFFIX
from btcore.strategy import Strategy

SHIPPED_FOLDER = Path(__file__).parent / "agents" / "weights"
BUILT_IN = {
    "zscore": "ZScore",
    "bayes-optimal": "BayesOptimal",
    "buy-and-hold": "BuyAndHold",
    "ucrp": "UCRP",
    "olmar": "OLMAR",
}


def shipped_agents() -> list[str]:
    """The names of the trained agents that come with btcore, each as "kind/preset"."""
    return sorted(f"{file.parent.name}/{file.stem}" for file in SHIPPED_FOLDER.glob(f"*/*{SUFFIX}"))


def load(name_or_path: str | os.PathLike[str]) -> Strategy:
    """A shipped agent such as "prob-ddpg/theta", an agent file, or a name such as "zscore"."""
    if name_or_path in BUILT_IN:
        return cast(Strategy, getattr(strategies, BUILT_IN[str(name_or_path)])())
    from btcore.strategies.agents.files import read_model
    from btcore.strategies.agents.model import Model

    name, shipped = os.fspath(name_or_path), shipped_agents()
    if name_or_path in shipped:
        model = read_model(SHIPPED_FOLDER / f"{name}{SUFFIX}")
    elif os.path.isfile(name):  # noqa: PTH113 (Path.is_file raises on a name that is too long)
        model = read_model(Path(name))
    else:
        advice = "" if name.endswith(SUFFIX) else f" {suggest(name, [*shipped, *BUILT_IN])}"
        raise AgentError(
            f"{name!r} is neither a shipped agent nor the path of an agent file, such as "
            f"strategies/mine{SUFFIX}.{advice}"
        )
    return (
        strategies.Agent(model, name) if isinstance(model, Model) else strategies.EIIE(model, name)
    )
