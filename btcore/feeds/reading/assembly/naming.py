"""Which asset a file is, where its rows do not say."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path

from btcore.feeds.notes import Notes
from btcore.feeds.reading.assembly.ordering import Survey
from btcore.feeds.reading.parts import UNNAMED, Part
from btcore.feeds.reading.sources import Source

_WORD = r"(?<![^\W_])(?:{})(?![^\W_])"
_NOT_A_NAME = re.compile(
    _WORD.format(
        r"(19|20)\d\d([-_.]?(0[1-9]|1[0-2])([-_.]?[0-3]\d)?|[-_]?q[1-4])?|\d\d\.\d\d\.\d{4}"
        r"|(part|day|chunk|file|week|month)[-_ ]?\d+|(date|day|year|month)=[\d-]+"
        r"|quotes?|trades?|bars?|ticks?|prices?|ohlcv?|data|daily|\d+(s|m|min|h|d)"
    ),
    re.IGNORECASE,
)
_CONTINUOUS = 1.5  # The greatest ratio of prices between one file of an asset and its next.


def guess_name(source: Source) -> str:
    """The file's name without dates and words such as "quotes", or else its folder's."""
    stem = Path(source.name).stem
    folders = [source.folder, *(parent.name for parent in source.path.absolute().parents)]
    partitions = (re.fullmatch(r"(?i)(?:symbol|ticker|asset)=(.+)", folder) for folder in folders)
    if partition := next(filter(None, partitions), None):
        return partition[1]
    return _core(stem) or _core(source.folder) or stem


def _core(text: str) -> str:
    return re.sub(r"([-_. ])[-_. ]+", r"\1", _NOT_A_NAME.sub("", text)).strip("-_. ")


def settle_names(surveys: Mapping[Part, Survey], notes: Notes) -> None:
    """Mend guessed names: files that follow on are one asset, and AAPL/x.csv is not MSFT/x.csv."""
    guessed = [part for part in surveys if part.name_is_guess and UNNAMED in surveys[part].rows]
    guessed.sort(key=lambda part: surveys[part].first)
    follow_on = all(
        before.has_clock
        and before.kind == after.kind
        and surveys[before].first < surveys[after].first >= surveys[before].last
        and 1 / _CONTINUOUS < after.level / (before.level or 1) < _CONTINUOUS
        for before, after in pairwise(guessed)
    )
    if follow_on and len({part.name for part in guessed}) > 1:
        name = guessed[0].name
        notes.say(
            f"The files follow on in time and price, so they were taken as one asset, {name}."
        )
        for part in guessed:
            part.name = name
    elif not follow_on:
        homes = defaultdict(set)
        for part in guessed:
            homes[part.name].add(_core(part.folder))
        for part in guessed:
            if len(homes[part.name] - {""}) > 1:
                part.name = _core(part.folder) or part.name
        _tell_apart(guessed, surveys)


def _tell_apart(parts: Sequence[Part], surveys: Mapping[Part, Survey]) -> None:
    """Namesakes that cover the same time, such as 1928.HK and 2020.HK, keep their whole names."""
    namesakes = defaultdict(list)
    for part in parts:
        if part.has_clock:
            namesakes[part.name].append(part)
    for group in namesakes.values():
        if any(_mostly_overlap(surveys[one], surveys[other]) for one, other in pairwise(group)):
            for part in group:
                part.name = part.stem


def _mostly_overlap(earlier: Survey, later: Survey) -> bool:
    shorter = min(earlier.last - earlier.first, later.last - later.first)
    return 2 * (min(earlier.last, later.last) - later.first) > shorter
