"""`walk_forward`: a choice made on each training period, and traded on the period after it."""

import copy
import inspect
from collections.abc import Callable
from typing import Any, Unpack

from btcore.engine.failures import strategy_failure
from btcore.errors import SettingError, StrategyError
from btcore.feeds.feed import Feed, part_of
from btcore.parameters import json_value
from btcore.replay import in_memory, terms_for
from btcore.settings import Span, checked_terms, whole_number
from btcore.strategy import Strategy
from btcore.sweeps.outcome import Sweep
from btcore.sweeps.plan import Advance, Options, Plan, running, settings_in
from btcore.sweeps.scoring import Means
from btcore.sweeps.space import Space
from btcore.walks.outcome import Step, WalkForward
from btcore.walks.trading import Trading
from btcore.walks.windows import Window, described, windows


def walk_forward(
    strategy: Strategy | Callable[..., Any],
    feed: Feed,
    space: Space | None = None,
    *,
    train: Span,
    test: Span,
    gap: Span = 0,
    expanding: bool = False,
    lead_in: int | None = None,
    **options: Unpack[Options],
) -> WalkForward:
    """Choose or fit a strategy on each training period, and join its tests into one result.

    Positions are closed, at the usual costs, on the last tick of every period.

    Args:
        strategy: With a `space`, what `sweep` takes. Without one, a function that is given the
            feed of a training period and returns a strategy.
        train, test: The lengths of the periods: trading days as in "20d", market time as in "2h",
            or a number of ticks, which on a feed of several episodes is a number of episodes.
        gap: What is left out between the two.
        expanding: Every training period starts at the feed's first tick.
        lead_in: How many ticks before its test a strategy sees, with its orders dropped, so that
            its indicators are warm. By default all since its training period began.
        options: Those of `sweep`, the settings of `backtest` among them.
    """
    feed = in_memory(feed, "A walk-forward test")
    cuts = list(windows(feed, train, test, gap, expanding))
    lead_in = None if lead_in is None else whole_number("lead_in", lead_in)
    options["close"] = options.get("close") or "end"
    checked_terms(feed.names, **(settings := settings_in(options)))
    if space is None:
        plan = None
        _check_fitting(strategy, options)
    else:
        plan = Plan(strategy, feed, space, options)
        for name in plan.job.candidates.swept_settings:
            raise SettingError(f"{name} is a setting, and not the strategy's to choose. Fix it.")
    total = len(cuts) * (1 + (plan.search.steps if plan else 0))
    steps: list[Step] = []
    with running(options, "Walking forward", total) as (means, advance):
        trading = None
        for number, window in enumerate(cuts):
            try:
                step = _choose(plan, strategy, feed, window, means, advance)
                if trading is None:
                    terms = terms_for(step.strategy, feed, **settings)
                    compiled = options.get("compiled", True)
                    trading = Trading(feed, window, terms, lead_in, compiled, means.threads)
                pnl, fills = trading.trade(step.strategy, window)
            except Exception as error:
                place = f"Window {number}, which tests {described(feed, window.test)}"
                raise strategy_failure(error, place) from error
            steps.append(step._replace(pnl=pnl, fills=fills))
            advance(1)
            if trading.ruined:
                break
    assert trading is not None
    layout = {"train": train, "test": test, "gap": gap, "expanding": expanding, "lead_in": lead_in}
    layout = {name: str(v) if hasattr(v, "days") else json_value(v) for name, v in layout.items()}
    return WalkForward(feed, steps, trading, layout)


def _check_fitting(fit: Any, options: Options) -> None:
    if isinstance(fit, Strategy) or inspect.isclass(fit) or not callable(fit):
        raise SettingError(
            "There is nothing to choose. Give values to try, as in {'window': [50, 100]}, or a "
            "function from a training feed to a strategy."
        )
    for name in ("by", "lowest", "sampler", "trials", "at_once", "checkpoint", "cluster"):
        if options.get(name) is not None:
            raise SettingError(
                f"{name} belongs to a sweep, and there are no values to try. Give some, or leave "
                "it out."
            )


def _choose(
    plan: Plan | None, fit: Any, feed: Feed, window: Window, means: Means, advance: Advance
) -> Step:
    found = plan.run(means, advance, window.train) if plan else fit(part_of(feed, window.train))
    if isinstance(found, Sweep):
        return Step(window, found.strategy, found.winner, found.by, found.score, found.failures)
    if not isinstance(found, Strategy):
        raise StrategyError(f"The function gave a {type(found).__name__}, not a strategy.")
    # A copy, because the function may go on to refit this very object.
    return Step(window, copy.deepcopy(found), {})
