"""What the commands print. Results go to standard output, and all else to standard error."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from contextvars import ContextVar
from typing import Any, TextIO

from btcore.text import printable

_json_stream: ContextVar[TextIO] = ContextVar("json_stream")


@contextmanager
def only_json() -> Iterator[None]:
    """Keeps standard output for `print_json`, whatever a user's file or strategy prints."""
    _json_stream.set(sys.stdout)
    with redirect_stdout(sys.stderr):
        yield


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, allow_nan=False), file=_json_stream.get())


def safe_lines(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))


def say(text: str) -> None:
    print(safe_lines(text), flush=True)
