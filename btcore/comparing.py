"""`compare`: several strategies on the same paths, under the same terms."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from btcore.clusters.connection import connected
from btcore.errors import SettingError
from btcore.replay import Replayable, backtest
from btcore.results.comparison import Comparison
from btcore.strategy import Strategy


def compare(
    strategies: Mapping[str, Strategy],
    feed: Replayable,
    *,
    progress: Callable[[int], None] | None = None,
    **settings: Any,
) -> Comparison:
    """Run `backtest` for each named strategy, with the same `settings`.

    Costs and bounds that are left out are those of the trained agents, for every strategy.
    """
    if not isinstance(strategies, Mapping) or not strategies:
        raise SettingError("compare takes strategies by name, as in {'fast': A(), 'slow': B()}.")
    trained = [
        terms for each in strategies.values() if (terms := getattr(each, "trained_for", None))
    ]
    for setting in dict.fromkeys(name for terms in trained for name in terms.settings):
        if settings.get(setting) is None:
            own = [terms.settings[setting] for terms in trained if setting in terms.settings]
            settings[setting] = own[0]
            if not all(np.array_equal(each, own[0]) for each in own):
                raise SettingError(
                    f"These agents were trained for different {setting}. "
                    f"Give the {setting} to use for all."
                )
    results, before, done = {}, 0, 0

    def advance(ticks: int) -> None:
        nonlocal done
        done = before + ticks
        if progress:
            progress(done)

    with connected(settings.pop("cluster", None)) as cluster:  # Which is sent the feed just once.
        for name, strategy in strategies.items():
            result = backtest(strategy, feed, progress=advance, cluster=cluster, **settings)
            results[str(name)], result.name, before = result, str(name), done
    return Comparison(results)
