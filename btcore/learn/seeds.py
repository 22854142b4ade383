"""The same training under several seeds, here or on a cluster."""

import threading
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from btcore.clusters.connection import connected
from btcore.errors import BtcoreError, SettingError, TrainingError
from btcore.feeds.feed import Feed
from btcore.feeds.market import RegimeOU
from btcore.learn.training import train
from btcore.settings import whole_number
from btcore.strategies import Trained

_TORCH = threading.Lock()  # Its generator and its number of threads belong to the whole process.


@dataclass
class _Training:
    kind: str
    options: dict[str, Any]

    def __call__(self, source: RegimeOU | Feed, seed: int) -> tuple[Any, list[str]]:
        """The agent or why there is none, and the warnings, which a worker would keep to itself."""
        with _TORCH, warnings.catch_warnings(record=True, action="always") as caught:
            try:
                agent = train(self.kind, source, seed=seed, progress=False, **self.options)
            except TrainingError as error:
                return error, []
        return agent, [str(each.message) for each in caught or () if each.category is UserWarning]


def train_seeds(
    kind: str,
    source: RegimeOU | Feed,
    seeds: Iterable[int],
    *,
    cluster: Any = None,
    progress: Callable[[int, int], object] | None = None,
    **options: Any,
) -> dict[int, Trained[Any]]:
    """An agent for each seed. One whose training fails is left out, with a warning.

    Args:
        cluster: A Dask client or a scheduler's address. Each worker process trains one at a time.
        progress: Called with the seeds done and their total.
        options: Those of `train`.
    """
    if not isinstance(seeds, Iterable) or not (chosen := list(dict.fromkeys(seeds))):
        raise SettingError(f"seeds={seeds!r}: give a list of them, such as range(5).")
    for name in options.keys() & {"seed", "checkpoint"}:
        raise SettingError(f"{name} belongs to a single training. Leave it out, or use train.")
    tasks = [(seed, seed) for seed in (whole_number("seed", each) for each in chosen)]
    training, outcomes = _Training(kind, options), {}
    with connected(cluster) as connection:
        here = ((seed, training(source, seed)) for seed, _ in tasks)
        for seed, outcome in connection.remote(training, source)(tasks) if connection else here:
            outcomes[seed] = (outcome, []) if isinstance(outcome, BtcoreError) else outcome
            if progress:
                progress(len(outcomes), len(tasks))
    agents = {seed: agent for seed, _ in tasks if isinstance(agent := outcomes[seed][0], Trained)}
    if not agents:
        raise TrainingError(f"Every seed failed. The first: {outcomes[tasks[0][0]][0]}")
    for seed, _ in tasks:
        agent, remarks = outcomes[seed]
        for remark in remarks if seed in agents else [f"Left out. {agent}"]:
            warnings.warn(f"Seed {seed}: {remark}", stacklevel=2)
    return agents
