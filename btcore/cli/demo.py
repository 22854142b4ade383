"""`btcore demo`."""

from typing import Annotated

from typer import Option

from btcore.cli.options import Seed
from btcore.cli.outcome import OutputFlags
from btcore.progress import progress_bar

_MARKET = "theta"
_AGENTS = "hid-ddpg", "prob-ddpg", "reg-ddpg"


def command(
    output: OutputFlags,
    episodes: Annotated[int, Option(min=1, help="Paths to simulate.")] = 500,
    steps: Annotated[int, Option(min=1, help="Steps in each path.")] = 2_000,
    seed: Seed = 0,
) -> None:
    """Replay the Z-score and three agents on a simulated market."""
    import btcore as bt

    feed = bt.feeds.RegimeOU.preset(_MARKET).simulate(episodes=episodes, steps=steps, seed=seed)
    agents = {kind: bt.strategies.load(f"{kind}/{_MARKET}") for kind in _AGENTS}
    strategies = {"zscore": bt.strategies.ZScore(), **agents}
    with progress_bar("Replaying", total=len(strategies) * feed.ticks) as progress:
        comparison = bt.compare(strategies, feed, seed=seed, progress=progress)
    output.deliver(comparison, "demo")
