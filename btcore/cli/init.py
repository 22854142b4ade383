"""`btcore init`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from btcore.cli.console import print_json, say
from btcore.cli.options import Json
from btcore.text import counted


def command(
    folder: Annotated[Path, Argument(help="Where to make the workspace.")] = Path(),
    json: Json = False,
) -> None:
    """Make strategies/, feeds/ and reports/, with examples. Existing files are left as they are."""
    from btcore.workspace.creation import create_workspace

    written, kept = create_workspace(folder)
    if json:
        print_json({"written": [*map(str, written)], "kept": [*map(str, kept)]})
        return
    if kept:
        say(f"Kept {counted(len(kept), 'file')} that existed.")
    say(f"Wrote {counted(len(written), 'file')} to {folder.resolve()}.")
    say("In that folder, try: btcore run bands --feed simulated_quotes.csv --cost-per-unit 0.005")
