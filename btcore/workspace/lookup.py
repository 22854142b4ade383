"""Turns the names that users type into strategies."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from btcore import strategies
from btcore.errors import SettingError, suggest
from btcore.feeds.reading.sources import Source, is_data
from btcore.strategies.catalogue import BUILT_IN, shipped_agents
from btcore.strategy import Strategy
from btcore.workspace.python_files import Found, strategy_in

FOLDER = Path("strategies")
_SUFFIXES = ".py", ".safetensors"


def _find(reference: str) -> tuple[str, Found]:
    """A name for tables, and the strategy or its class."""
    location, _, name = reference.rpartition(":")
    if not location or not name.isidentifier():
        location, name = reference, ""
    places = Path(location), *(FOLDER / f"{location}{end}" for end in ("", *_SUFFIXES))
    path = next((place for place in places if place.is_file()), None)
    built_in = [*BUILT_IN, *shipped_agents()]
    if reference in built_in:
        if path and path.suffix:
            raise SettingError(
                f"{reference} is both built in and {path}. Rename the file, or give its path."
            )
        found = (
            getattr(strategies, BUILT_IN[reference])
            if reference in BUILT_IN
            else strategies.load(reference)
        )
        return reference, found
    if path is None:
        known = [*built_in, *(each.stem for each in FOLDER.glob("*") if each.suffix in _SUFFIXES)]
        known += [each.name for each in Path().glob("*.py")]
        raise SettingError(f"There is no strategy or file {location!r}. {suggest(location, known)}")
    if path.suffix == ".py":
        return name or path.stem, strategy_in(path, name)
    if is_data(Source(path)):
        raise SettingError(
            f"{path} is data, not a strategy. Put --feed before each file, or put a pattern in "
            "quotes, as in --feed 'data/*.csv'."
        )
    return path.stem, strategies.load(path)


def find_strategies(
    references: Sequence[str], settings: Mapping[str, Any], market: Any = None
) -> dict[str, Strategy]:
    """Each setting, `name` or `strategy.name`, must reach at least one of the strategies."""
    found = [_find(reference) for reference in references]
    labels = [label for label, _ in found]
    if len(set(references)) < len(references):
        raise SettingError(
            "A strategy is named twice. To vary its parameters, subclass it in a file."
        )
    made, known = {}, set()
    for reference, (label, strategy) in zip(references, found, strict=True):
        label = label if labels.count(label) == 1 else reference
        prefixes = "", f"{label}."
        keys = [(prefix + name, name) for prefix in prefixes for name in strategy._parameter_types]
        known |= {key for key, _ in keys}
        values = {name: settings[key] for key, name in keys if key in settings}
        for name, value in values.items():
            if strategy._parameter_types[name] is str and type(value) is int:  # A ticker like 7203.
                values[name] = str(value)
        if strategy is strategies.BayesOptimal:
            if market is None:
                raise SettingError(f"{label} needs a simulated market, as in --feed theta.")
            values["market"] = market
        if isinstance(strategy, Strategy):
            made[label] = type(strategy)(**strategy.parameters | values) if values else strategy
        else:
            made[label] = strategy(**values)
    for key in settings.keys() - known:
        plain = sorted(each for each in known if ("." in each) == ("." in key))
        raise SettingError(
            f"--set {key}: no strategy here has that parameter. {suggest(key, plain)}"
        )
    return made
