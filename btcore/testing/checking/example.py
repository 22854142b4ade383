"""A failing case as a script that fails again."""

import os
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

from btcore.engine.series import Kind
from btcore.feeds.feed import Feed
from btcore.strategy import Strategy
from btcore.testing.checking.case import Case
from btcore.testing.checking.source import Source
from btcore.workspace.python_files import run_file

Object = TypeVar("Object")


def load(path: str | os.PathLike[str]) -> ModuleType:
    """Run a Python file, as `btcore run` does, and return it as a module."""
    return run_file(Path(path))


def rebuild(kind: type[Object], /, **attributes: Any) -> Object:
    """An object with these attributes, for an example that cannot know how it was made."""
    made = kind.__new__(kind)
    vars(made).update(attributes)
    return made


def _feed_text(feed: Feed, source: Source) -> str:
    only = feed.series[0]
    is_bare = feed.time is None and only.ticks is None and only.halted is None
    if feed.assets == 1 and is_bare and only.kind == Kind.PRICES and len(only.columns) == 1:
        name = {} if only.name == "asset" else {"name": only.name}
        return source.call("bt.feeds.from_prices", only.columns["price"].tolist(), **name)
    assets = {}
    for series in feed.series:
        special = {key: getattr(series, key) for key in ("ticks", "opened", "halted")}
        arrays = {**series.columns, **special}.items()
        lists = {key: values.tolist() for key, values in arrays if values is not None}
        assets[series.name] = {"kind": series.kind.name.lower(), **lists}
    clock = {} if feed.time is None else {"time": feed.time.tolist(), "zone": feed.zone}
    return source.call("bt.testing.make_feed", assets, **clock)


def example(case: Case, rule: str) -> str:
    source, subject = Source(), case.subject
    case.session.outside.restore()
    if isinstance(subject, Strategy) and case.features is not None:
        subject = rebuild(
            type(subject),
            **{k: v for k, v in vars(subject).items() if k not in case.session.computed},
        )
    options = dict(case.settings)
    options |= {} if case.features is None else {"features": case.features}
    options |= {} if case.session.meant_to_compile else {"compiled": False}
    named = "".join(f", {name}={source.text(value)}" for name, value in options.items())
    lines = [
        f"strategy = {source.text(subject)}",
        f"feed = {_feed_text(case.feed, source)}",
        f"bt.testing.verify({rule!r}, strategy, feed{named})",
    ]
    imports = sorted(source.imports, key=lambda line: (line.startswith("from"), line))
    return "\n".join([*imports, "", *source.statements, *lines]).replace("\n\n\n", "\n\n") + "\n"
