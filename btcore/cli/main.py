"""The entry point, which turns errors about the user's input into a message and an exit status."""

import importlib
import sys
from bdb import BdbQuit
from typing import Annotated

import typer

from btcore import __version__
from btcore.cli.console import safe_lines
from btcore.cli.groups import add_command
from btcore.errors import BtcoreError

COMMANDS = "demo", "init", "inspect", "run", "check", "sweep", "train", "pairs", "reproduce"
_AS_FLAGS = {"compiled=False": "--no-compile (compiled=False)", "overwrite=True": "--overwrite"}

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for name in COMMANDS:
    add_command(app, name, importlib.import_module(f"btcore.cli.{name}").command)


def _print_version(asked: bool) -> None:
    if asked:
        print("btcore", __version__)
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """An event-driven backtester that compiles plain Python strategy classes."""


def main(arguments: list[str] | None = None) -> None:
    try:
        app(arguments, prog_name="btcore")
    except BdbQuit:
        sys.exit("Stopped in the debugger.")
    except (BtcoreError, OSError) as error:
        message = str(error)
        for keyword, flag in _AS_FLAGS.items():
            message = message.replace(keyword, flag)
        sys.exit(safe_lines(f"Error: {message}"))
