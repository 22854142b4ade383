"""The flags that several commands share."""

import ast
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from btcore.errors import SettingError

if TYPE_CHECKING:
    from btcore.engine.costs import Costs

Format = Literal["png", "svg", "pdf"]
CostPerUnit = Annotated[float | None, Option(help="Fee for each unit traded.")]
CostBps = Annotated[float | None, Option(help="Fee in basis points of the notional.")]
CostPerOrder = Annotated[float | None, Option(help="Fee for each order that fills.")]
MaxPosition = Annotated[float | None, Option(min=0, help="The largest position, long or short.")]
MinPosition = Annotated[float | None, Option(max=0, help="The lowest position; 0 for long-only.")]
Multiplier = Annotated[float | None, Option(help="Currency per unit of quantity and of price.")]
Latency = Annotated[str | None, Option(help="A time such as 5ms, or a number of ticks.")]
Seed = Annotated[int, Option(min=0, help="Seeds every random draw.")]
Cluster = Annotated[str | None, Option(metavar="ADDRESS", help="A Dask scheduler to run on.")]
Compile = Annotated[bool, Option(help="--no-compile runs strategies as plain Python.")]
Json = Annotated[bool, Option("--json", help="Print the outcome as JSON.")]
Overwrite = Annotated[
    bool, Option("--overwrite", help="Replace what is at --out, and keep no copy.")
]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="NAME=VALUE", help="Set a parameter. May be repeated."),
]


def costs_from(
    per_unit: float | None, bps: float | None, per_order: float | None
) -> "Costs | None":
    """None when no flag was given, so that an agent's own costs apply."""
    from btcore.engine.costs import Costs

    if per_unit is None and bps is None and per_order is None:
        return None
    return Costs(per_unit=per_unit or 0.0, bps=bps or 0.0, per_order=per_order or 0.0)


def bounds_from(low: float | None, high: float | None) -> tuple[float, float] | None:
    if high is None and low is not None:
        raise SettingError("--min-position needs --max-position too.")
    return None if high is None else (-high if low is None else low, high)


def parse_value(text: str) -> Any:
    """A Python literal such as 3, 0.5, true or (1, -2), and otherwise the text itself."""
    words = {"true": True, "false": False, "none": None, "inf": float("inf"), "-inf": -float("inf")}
    try:
        return words[text.lower()] if text.lower() in words else ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text


def parse_settings(pairs: Sequence[str] | None) -> dict[str, Any]:
    settings = {}
    for pair in pairs or ():
        name, equals, text = (part.strip() for part in pair.partition("="))
        if not name or not equals:
            raise SettingError(f"--set {pair}: write a name and a value, as in --set window=50.")
        if name in settings:
            raise SettingError(f"--set gives {name} twice. Keep one.")
        settings[name] = parse_value(text)
    return settings
