"""The readers' messages, with Python's options spelled as flags."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from btcore.errors import BtcoreError
from btcore.text import printable

RENAMED = {"kind": "data-kind", "name": "asset-name", "label": "bar-label", "assets": "asset"}


def as_flags(message: str) -> str:
    """tz='UTC' becomes --tz 'UTC'."""
    from btcore.feeds import Options

    def columns(match: re.Match[str]) -> str:
        pairs = re.findall(r"'(\w+)': '?([\w.]+)", match[1])
        return " ".join(f"--column {field}={column}" for field, column in pairs)

    def flag(match: re.Match[str]) -> str:
        name, quote = match.groups()
        return f"--{RENAMED.get(name, name.replace('_', '-'))}{quote and ' ' + quote}"

    names = "|".join(Options.__annotations__)
    message = re.sub(r"columns=\{(.*?)\}", columns, message)
    return re.sub(rf"(?<![^\s(])({names})=('|(?=[ .,;]|$))", flag, message)


def notes_as_flags(summary: str, notes: Iterable[str]) -> str:
    """Only the feed's notes, since a strategy's own words may look like an option."""
    for note in map(printable, dict.fromkeys(notes)):
        summary = summary.replace(note, as_flags(note))
    return summary


@contextmanager
def errors_as_flags() -> Iterator[None]:
    try:
        yield
    except BtcoreError as error:
        raise type(error)(as_flags(str(error))) from None
