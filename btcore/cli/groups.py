"""Lets commands share a group of flags, written once as a dataclass with a `heading`."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

from typer import Typer
from typer.core import TyperCommand

from btcore.cli.console import only_json


def add_command(app: Typer, name: str, command: Callable[..., None]) -> None:
    """Show Typer each dataclass parameter as its fields, and pass the command an instance."""
    parameters: list[inspect.Parameter] = []
    groups: dict[str, Any] = {}
    headings: dict[str, str] = {}
    for parameter in inspect.signature(command).parameters.values():
        group: Any = parameter.annotation
        if hasattr(group, "heading"):
            groups[parameter.name] = group
            parameters.extend(inspect.signature(group).parameters.values())
            for base in group.__mro__[:-1]:
                headings |= dict.fromkeys(inspect.get_annotations(base), base.heading)
        else:
            parameters.append(parameter)

    @functools.wraps(command)
    def flat(**flags: Any) -> None:
        with only_json() if flags["json"] else nullcontext():
            for key, group in groups.items():
                own = {each.name: flags.pop(each.name) for each in dataclasses.fields(group)}
                flags[key] = group(**own)
            command(**flags)

    class Sectioned(TyperCommand):
        def format_options(self, ctx: Any, formatter: Any) -> None:
            sections: dict[str, list[Any]] = {"Arguments": [], "Options": []}
            for each in self.get_params(ctx):
                usual = "Arguments" if each.param_type_name == "argument" else "Options"
                heading = headings.get(str(each.name), usual)
                sections.setdefault(heading, []).append(each.get_help_record(ctx))
            for heading in filter(sections.get, sections):
                with formatter.section(heading):
                    formatter.write_dl(sections[heading])

    keywords = [each.replace(kind=inspect.Parameter.KEYWORD_ONLY) for each in parameters]
    flat.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
    flat.__annotations__ = {each.name: each.annotation for each in parameters}
    app.command(name, cls=Sectioned)(flat)
