"""`sweep`: many candidates of one strategy, ranked."""

from collections.abc import Sequence
from typing import Unpack

from btcore.feeds.feed import Feed
from btcore.replay import in_memory
from btcore.sweeps.candidates import Maker
from btcore.sweeps.outcome import Sweep
from btcore.sweeps.plan import Options, Plan, running
from btcore.sweeps.space import Space


def sweep(
    strategy: Maker,
    feed: Feed,
    space: Space,
    *,
    metrics: Sequence[str] = (),
    **options: Unpack[Options],
) -> Sweep:
    """Backtest every combination of some values, or those that a sampler picks, and rank them.

    Args:
        strategy: A class, an instance whose other parameters stay as they are, or a function
            from the swept parameters to a strategy.
        space: The values to try for each parameter, and for settings such as "latency", "costs"
            or "costs.bps". With a sampler, a list may be a `Between` instead.
        metrics: Further metrics for the table, beyond those that come from totals.
        options: The settings of `backtest` and its `compiled`, for every candidate, and these.

    Keyword Args:
        by: The metric that ranks candidates, by default "total_pnl", or a function from a result
            to a number.
        lowest: Whether less is better. By default only for measures of risk and of cost.
        trials: Let a sampler pick so many candidates, in rounds of `at_once`, by default 8.
        sampler: "tpe" (the default), "random", "qmc" or one of Optuna's samplers.
        checkpoint: A file that keeps finished candidates, so that a second call resumes.
        threads: How many candidates run at once. By default one for each core.
        cluster: A Dask client or a scheduler's address, to use in place of threads.
        progress: A function of the candidates done and their total, or False for no bar.
    """
    plan = Plan(strategy, in_memory(feed, "A sweep"), space, options, metrics)
    with running(options, "Sweeping", plan.search.steps) as (means, advance):
        return plan.run(means, advance)
