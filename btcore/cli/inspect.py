"""`btcore inspect`."""

from typing import Annotated

from typer import Argument

from btcore.cli import options
from btcore.cli.console import print_json
from btcore.cli.feed_options import ReadFlags, in_workspace
from btcore.cli.spelling import as_flags, errors_as_flags
from btcore.progress import progress_bar


def command(
    path: Annotated[list[str], Argument(help="Data files, folders or globs, read as one feed.")],
    reading: ReadFlags,
    json: options.Json = False,
) -> None:
    """Show how a data file is read, and what is wrong with it."""
    from btcore import feeds

    with errors_as_flags(), progress_bar("Reading"):
        inspection = feeds.inspect([in_workspace(each) for each in path], **reading.options())
    if json:
        print_json(inspection.to_dict())
    else:
        print(as_flags(str(inspection)))
