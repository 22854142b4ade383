"""One strategy on one episode under one set of terms: what a check tries, shrinks and prints."""

import copy
import inspect
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

from btcore.errors import CompileError, SettingError, StrategyError
from btcore.feeds.feed import Feed
from btcore.replay import backtest
from btcore.results.result import Result
from btcore.strategy import Strategy
from btcore.testing.checking import features
from btcore.testing.checking.behaviour import Behaviour, behaviour
from btcore.testing.checking.outside import Outside
from btcore.testing.quirks import without_columns

Subject: TypeAlias = Strategy | type[Strategy] | Callable[[Feed], Strategy]


class Inputs(NamedTuple):
    """What `backtest` is given, once the features have been computed."""

    strategy: Strategy
    feed: Feed


@dataclass
class Session:
    """What all the cases of one check share.

    Attributes:
        repeats: How many further runs must be the same as the first.
        computed: The names of the features that have been made so far.
    """

    outside: Outside
    meant_to_compile: bool
    repeats: int = 1
    compile_error: CompileError | None = None
    computed: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)

    @property
    def compiled(self) -> bool:
        """A strategy that does not compile runs on as plain Python, to find the fault behind it."""
        return self.meant_to_compile and self.compile_error is None

    def note(self, sentence: str) -> None:
        self.notes += [sentence] * (sentence not in self.notes)


def with_parameters(strategy: Strategy, values: Mapping[str, Any]) -> Strategy:
    changed = copy.copy(strategy)
    vars(changed).update(values)
    return changed


@dataclass(frozen=True)
class Case:
    subject: Strategy | Callable[[Feed], Strategy]
    feed: Feed
    features: features.Features | None
    settings: Mapping[str, Any]
    session: Session

    @classmethod
    def of(
        cls, subject: Subject, feed: Feed, made: Any, settings: Mapping[str, Any], compiled: bool
    ) -> "Case":
        chosen: Any = subject
        if inspect.isclass(subject) and issubclass(subject, Strategy):
            chosen = subject()
        elif not isinstance(subject, Strategy) and (
            inspect.isclass(subject) or not callable(subject)
        ):
            raise SettingError(
                f"{subject!r:.60} cannot be checked. Give a strategy, or a function that makes one "
                "from a feed."
            )
        made = features.checked_features(made)
        return cls(chosen, feed, made, settings, Session(Outside(chosen, made), compiled))

    @property
    def name(self) -> str:
        subject = self.subject
        return (
            subject.label if isinstance(subject, Strategy) else getattr(subject, "__name__", "It")
        )

    @property
    def precomputes(self) -> bool:
        return self.features is not None or not isinstance(self.subject, Strategy)

    def inputs(self, feed: Feed | None = None) -> Inputs:
        """A feature is a parameter if the strategy has one of its name, and else a column."""
        feed, strategy = feed or self.feed, self.subject
        self.session.outside.restore()
        made = {} if self.features is None else features.compute(self.features, feed)
        self.session.computed |= made.keys()
        if not isinstance(strategy, Strategy):
            feed = features.with_columns(feed, made)
            if not isinstance(built := features.call(strategy, feed), Strategy):
                raise SettingError(f"The function must return a strategy, not {built!r:.60}.")
            self.session.outside.include(type(built))
            return Inputs(built, feed)
        arrays = {name: made.pop(name) for name in made.keys() & strategy._parameter_types}
        arrays = {
            name: each[:, 0].copy() if feed.assets == 1 else each for name, each in arrays.items()
        }
        return Inputs(with_parameters(strategy, arrays), features.with_columns(feed, made))

    def run(self, inputs: Inputs, *, fresh: bool = True, **changes: Any) -> Result:
        session = self.session
        if fresh:
            session.outside.restore()
        options = {**self.settings, "keep": "all", "threads": 1, "compiled": session.compiled}
        try:
            return backtest(*inputs, **options | changes)
        except CompileError as error:
            session.compile_error = error
            return self.run(inputs, fresh=fresh, **changes | {"compiled": False})


def error_sign(error: Exception | str) -> str:
    """What went wrong and on which line, without when."""
    cause = re.sub(r"^.*? failed( at tick .*?)?: ", "", str(error))
    return re.sub(r"(?<!line )\b\d+", "", cause)


class Fault(Exception):
    """`sign` is the same for the same fault on another feed, so that shrinking keeps to it."""

    def __init__(self, rule: str, text: str, sign: str = "") -> None:
        super().__init__(text)
        self.rule, self.sign = rule, (rule, sign)


@dataclass
class Trial:
    """A case, with the run that several rules need made just once."""

    case: Case

    @cached_property
    def inputs(self) -> Inputs:
        return self.case.inputs()

    @cached_property
    def result(self) -> Result:
        return self.case.run(self.inputs)

    @cached_property
    def done(self) -> Behaviour:
        return behaviour(self.result)

    def reads(self, column: str) -> bool:
        """Whether the strategy fails for lack of a column."""
        strategy, feed = self.inputs
        try:
            self.case.run(Inputs(strategy, without_columns(feed, {column})))
        except StrategyError as error:
            return f"has no column {column!r}".lower() in str(error).lower()
        return False
