"""The rules that every strategy must keep. Each is a function of a case that raises `Fault`."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from btcore.engine.series import Series
from btcore.errors import StrategyError
from btcore.feeds import rows
from btcore.feeds.feed import Feed
from btcore.testing.auditing.api import audit
from btcore.testing.checking.behaviour import Behaviour, behaviour, first_difference
from btcore.testing.checking.case import Fault, Inputs, Trial, error_sign
from btcore.testing.checking.look_ahead import columns_are_causal, ignores_the_future
from btcore.testing.errors import AuditError
from btcore.testing.markets import SECOND
from btcore.testing.quirks import with_prices, with_series

_COMPILED_ROUNDING = 1e-6  # State may be in single precision.
_WEEK = 7 * 86_400 * SECOND


def runs(trial: Trial) -> None:
    try:
        _ = trial.result
    except StrategyError as first:
        error, rule = first, "compilation"
        try:  # Plain Python knows the line.
            trial.case.run(trial.inputs, compiled=False)
        except StrategyError as plain:
            error, rule = plain, "errors"
        if "is NaN or infinite" in str(error) and rule == "errors":
            rule = "finite orders"
        text = str(error) + "\nIt does not fail as plain Python." * (rule == "compilation")
        if rule == "compilation" and not trial.case.session.compiled:
            rule, text = "determinism", f"{error}\nIt did not fail when it was run again."
        raise Fault(rule, text, error_sign(error)) from None


def accounts(trial: Trial) -> None:
    try:
        audit(trial.result)
    except AuditError as error:
        rule = "bounds" if "the bounds stop" in str(error) else "accounting"
        raise Fault(rule, f"{error}\nThis is a fault in btcore.", error.column) from None


def repeats(trial: Trial) -> None:
    for _ in range(trial.case.session.repeats):
        again = behaviour(trial.case.run(trial.case.inputs()))
        if found := first_difference(trial.done, again):
            advice = "Use ctx.random() and ctx.time, and no generator, counter or clock outside."
            raise Fault("determinism", f"{found.between('in one run', 'in the next')}\n{advice}")


def _after(earlier: Feed, feed: Feed) -> Feed:
    """Two episodes. The earlier is moved back by whole weeks, which keeps its days and hours."""
    if feed.time is not None and earlier.time is not None:
        back = ((feed.time[-1] - feed.time[0]) // _WEEK + 1) * _WEEK
        earlier = with_series(
            replace(earlier, time=earlier.time - back),
            lambda one: one if one.opened is None else replace(one, opened=one.opened - back),
        )
    return rows.concatenate([earlier, feed])


def forgets(trial: Trial) -> None:
    """Compiled code cannot write outside its own state, so episodes are tried as plain Python."""
    case, (strategy, feed) = trial.case, trial.inputs

    def compare(one: Behaviour, other: Behaviour, first: str, second: str) -> None:
        changed = ", ".join(case.session.outside.changed()[:5])
        if found := first_difference(one, other):
            cause = f"Running it changes {changed}. " * bool(changed)
            advice = "Keep state in attributes of self that setup assigns."
            raise Fault("state", f"{found.between(first, second)}\n{cause}{advice}")

    first = case.run(trial.inputs, compiled=False)
    alone = behaviour(first)
    again = behaviour(case.run(trial.inputs, compiled=False, fresh=False))
    compare(alone, again, "in a first run", "in a second")
    mirrored = with_series(
        feed, lambda one: replace(one, columns={k: v[::-1].copy() for k, v in one.columns.items()})
    )

    def following(earlier: Feed) -> Behaviour:
        return behaviour(case.run(Inputs(strategy, _after(earlier, feed)), compiled=False), 1)

    words = "when the episode runs alone", "after another episode"
    if first._accounts["draws"].any():  # ctx.random() goes by the episode's number.
        alone = following(rows.slice_ticks(feed, 0, 1))
        words = "after an episode of one tick", "after a longer one"
    compare(alone, following(feed), *words)
    try:
        after_mirrored = following(mirrored)
    except StrategyError:  # A price that is missing at the end is now missing at the start.
        return
    compare(alone, after_mirrored, *words)


def compiles_alike(trial: Trial) -> None:
    case = trial.case
    if not trial.result.compiled:
        return
    plain = behaviour(case.run(trial.inputs, compiled=False))
    if not (found := first_difference(trial.done, plain, _COMPILED_ROUNDING)):
        return
    # Sums may be taken in another order. If that merely tipped a tie, it ends with the ties.
    random = np.random.default_rng(0).standard_normal

    def untie(one: Series) -> Series:
        noise = 1e-5 * random(one.rows)
        return with_prices(one, lambda values: values + noise * (abs(values) + 1e-3))

    untied = case.inputs(with_series(case.feed, untie))
    pair = [behaviour(case.run(untied, compiled=each)) for each in (True, False)]
    if first_difference(pair[0], pair[1], _COMPILED_ROUNDING):
        raise Fault("compilation", found.between("when compiled", "as plain Python"))
    case.session.note("On tied prices its decisions turn on rounding, which compiling changes.")


Rule = Callable[[Trial], None]
# In the order of trying. A column that peeks often ends in NaN, which is the lesser fault.
_RULES: dict[Rule, tuple[str, ...]] = {
    columns_are_causal: ("look-ahead",),
    runs: ("errors", "finite orders"),
    accounts: ("accounting", "bounds"),
    repeats: ("determinism",),
    forgets: ("state",),
    ignores_the_future: ("look-ahead",),
    compiles_alike: ("compilation",),
}
RULES = tuple(dict.fromkeys(name for names in [*_RULES.values()][1:] for name in names))


def fault_in(trial: Trial, only: str | None = None, interpreted: bool = True) -> Fault | None:
    """The first fault by any rule, or by one and by `runs`, on which the others depend.

    Code that does not compile is a fault only when that rule is asked for by name, which a check
    does last.
    """
    for rule, names in _RULES.items():
        if rule in (forgets, compiles_alike) and not interpreted:
            continue
        if only is None or only in names or rule is runs:
            try:
                rule(trial)
            except Fault as fault:
                return fault
            except StrategyError as error:
                name = "errors" if rule is columns_are_causal else names[0]
                return Fault(name, f"{_FAILED_WHEN.get(name, '')}{error}", error_sign(error))
    if only == "compilation" and (refusal := trial.case.session.compile_error):
        advice = "If it is meant to run as plain Python, check it with compiled=False."
        return Fault(only, f"{refusal}\n{advice}")
    return None


_FAILED_WHEN = {
    "determinism": "It ran once, and then failed on the same input. ",
    "state": "It ran once, and failed as plain Python or in a later episode. ",
    "look-ahead": "It failed when only later data was changed. ",
    "compilation": "It failed on prices that were barely changed. ",
}
