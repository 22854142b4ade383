"""Training the study's agents afresh, in a way that survives interruptions."""

import hashlib
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

from btcore import learn
from btcore.feeds.market import RegimeOU
from btcore.learn.settings import checked_setting
from btcore.reproduce.study import BOUNDS, COSTS
from btcore.strategies import Agent, load
from btcore.strategies.stored import SUFFIX

Stage = Callable[[str], AbstractContextManager[Callable[..., None] | None]]


@dataclass(frozen=True)
class Retraining:
    """How to train, and the folder that holds finished agents and the checkpoint of the next.

    Attributes:
        recipe: "tuned" or "paper". The band agent is not the study's, and is always tuned.
        settings: Changes to the recipe, as `btcore.learn.train` takes them.
    """

    folder: Path
    recipe: str = "tuned"
    seed: int = 0
    settings: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name, value in self.settings.items():
            checked_setting(name, value)

    def agent(self, kind: str, preset: str, stage: Stage) -> Agent:
        recipe = "tuned" if kind == "band" else self.recipe
        # Whatever changes the agent changes its file's name, so a stale one is never picked up.
        name = f"{kind}-{preset}-{recipe}-seed{self.seed}"
        if self.settings:
            name += (
                "-" + hashlib.sha256(repr(sorted(self.settings.items())).encode()).hexdigest()[:8]
            )
        file = Path(self.folder, name + SUFFIX)
        if file.exists():
            return cast(Agent, load(file))
        checkpoint = file.with_name(f"{file.name}.checkpoint")
        with stage(f"Training {kind} on {preset}") as progress:
            agent = learn.train(
                kind,
                RegimeOU.preset(preset),
                costs=COSTS,
                bounds=BOUNDS,
                seed=self.seed,
                recipe=recipe,
                checkpoint=checkpoint,
                progress=progress or False,
                **self.settings,
            )
        agent.save(file)
        checkpoint.unlink(missing_ok=True)
        return agent
