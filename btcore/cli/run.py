"""`btcore run`."""

from typing import Annotated

from typer import Argument, Option

from btcore.cli import options
from btcore.cli.feed_options import FeedFlags
from btcore.cli.outcome import OutputFlags
from btcore.cli.paths import PathFlags
from btcore.cli.terms import TermFlags
from btcore.progress import progress_bar

_STRATEGY_HELP = (
    "zscore, bayes-optimal, a shipped agent such as prob-ddpg/theta, an agent file, "
    "file.py[:Class], or a name in strategies/. Several make a comparison."
)
_KEEP_HELP = (
    "all, totals, an interval such as 1m, or a number of ticks. "
    "By default all, or every 1000th tick of data that is too large for memory."
)
_STREAMED_INTERVAL = 1_000  # ticks


def command(
    strategy: Annotated[list[str], Argument(help=_STRATEGY_HELP)],
    data: FeedFlags,
    paths: PathFlags,
    terms: TermFlags,
    output: OutputFlags,
    settings: options.Settings = None,
    keep: Annotated[str | None, Option(help=_KEEP_HELP)] = None,
    cluster: options.Cluster = None,
    compile: options.Compile = True,
) -> None:
    """Backtest one or more strategies, and write a report.

    Without --feed the market is the one that an agent was trained on, or else the preset theta.
    In a comparison, --set NAME=VALUE reaches every strategy that has the parameter, and
    --set STRATEGY.NAME=VALUE just one.
    """
    import btcore as bt
    from btcore.workspace.lookup import find_strategies

    strategies = find_strategies(strategy, options.parse_settings(settings), data.market())
    chosen = terms.settings()
    feed = paths.open(data, strategies.values(), terms.seed)
    in_memory = isinstance(feed, bt.feeds.Feed)
    chosen["keep"] = (
        options.parse_value(keep) if keep else "all" if in_memory else _STREAMED_INTERVAL
    )
    total = feed.ticks and len(strategies) * feed.ticks
    with progress_bar("Replaying", total, animated=compile) as progress:
        comparison = bt.compare(
            strategies, feed, compiled=compile, progress=progress, cluster=cluster, **chosen
        )
    output.deliver(comparison, "-".join(strategies))
