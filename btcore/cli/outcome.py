"""Where a run's report goes, and what the command prints about it."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from btcore.cli.console import print_json, say
from btcore.cli.options import Format, Json, Overwrite
from btcore.cli.spelling import notes_as_flags
from btcore.errors import SettingError
from btcore.progress import progress_bar

if TYPE_CHECKING:
    from btcore.results.result import Reportable

RUNS = Path("reports", "runs")
_OUT_HELP = f"The report's .html file, or a folder for it. By default a new one in {RUNS}."


def check_writable(folder: Path, flag: str = "--out") -> None:
    """So that a command is refused before its work is done, and not after."""
    nearest = next(each for each in (folder, *folder.parents) if os.path.lexists(each))
    if nearest.is_file():
        raise SettingError(f"{nearest} is a file, where a folder is needed. Choose another {flag}.")
    if not os.access(nearest, os.W_OK):
        raise SettingError(
            f"Cannot write in {nearest.resolve()}. Choose another place with {flag}."
        )


@dataclass(frozen=True)
class OutputFlags:
    heading = "Output"

    out: Annotated[Path | None, Option(help=_OUT_HELP)] = None
    overwrite: Overwrite = False
    report: Annotated[bool, Option(help="Write the report.")] = True
    figures: Annotated[Format | None, Option(help="Also save the figures in this format.")] = None
    json: Json = False

    def __post_init__(self) -> None:
        if not self.report and (self.figures or self.out):
            raise SettingError("--no-report writes nothing, so leave out --out and --figures.")
        page = self._given_page()
        if self.report:
            check_writable(page.parent if page else RUNS)
        if self.out and page:
            from btcore.reports import report_files

            report_files(self.out, overwrite=True)  # Refuses run.png, which is meant as no folder.
            report_files(page, overwrite=self.overwrite)

    def _given_page(self) -> Path | None:
        if self.out is None or self.out.suffix.lower() in (".html", ".htm"):
            return self.out
        return self.out / "report.html"

    def page(self, name: str) -> Path:
        """By default in a folder of its own, which not even a simultaneous run can be given."""
        if page := self._given_page():
            return page
        RUNS.mkdir(parents=True, exist_ok=True)
        stem = f"{datetime.now():%Y%m%d-%H%M%S}-{re.sub(r'[^A-Za-z0-9]+', '-', name)[:40]}"
        for attempt in count(1):
            folder = RUNS / (stem if attempt == 1 else f"{stem}-{attempt}")
            with suppress(FileExistsError):
                folder.mkdir()
                break
        return folder / "report.html"

    def deliver(self, outcome: "Reportable", name: str, **extra: object) -> None:
        """Print the summary first, so that a report that cannot be written loses nothing."""
        results = outcome.results
        if not self.json:
            notes = (note for result in results.values() for note in result.feed.notes)
            print(notes_as_flags(str(outcome), notes), flush=True)
        page = figures = None
        if self.report:
            with progress_bar("Writing the report"):
                page = outcome.report(self.page(name), overwrite=self.overwrite)
                if self.figures:
                    figures = page.with_name(f"{page.stem}-figures")
                    outcome.save_figures(figures, self.figures, overwrite=self.overwrite)
        if self.json:
            described = {
                key: {"metrics": dict(result.metrics), "notes": result.notes, "rerun": result.rerun}
                for key, result in results.items()
            }
            print_json({"results": described, "report": page and str(page), **extra})
        elif page:
            _print_shares(outcome)
            if figures:
                say(f"Figures: {figures}")
            say(f"Report: {page}")


def _print_shares(outcome: "Reportable") -> None:
    """The report has worked these out already."""
    from btcore.optimum import shares

    found = shares(outcome.results).items()
    if listed := ", ".join(f"{name} {share.value:.1%}" for name, share in found if share):
        say(f"Share of the optimum: {listed}.")
