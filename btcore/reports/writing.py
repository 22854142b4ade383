"""Writing a report, or its figures alone."""

import os
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

from btcore.errors import SettingError, suggest
from btcore.files import write_set
from btcore.reports import images, numbers, page, risk
from btcore.reports.contents import entries_of
from btcore.reports.figures import POINTS, figures_of
from btcore.reports.preface import NO_PREFACE, Preface
from btcore.reports.vega import Figure
from btcore.results.result import Result

if TYPE_CHECKING:
    from PIL.Image import Image

_SIDECARS = ".json", ".parquet", ".curves.parquet"


def report_files(
    path: str | os.PathLike[str], *, overwrite: bool = False, frames: Iterable[str] = ()
) -> list[Path]:
    """The page and the files beside it that a report at `path` would write.

    Call it before a long run, to learn early that the path is taken.

    Raises:
        SettingError: If one of them exists and is not part of a report, unless `overwrite` is set.
    """
    file = Path(path)
    try:
        if file.is_dir() or os.fspath(path).endswith(("/", os.sep)):
            file /= "report.html"
        elif file.suffix.lower().removeprefix(".") in ("json", "parquet", "csv", *images.FORMATS):
            raise SettingError(
                f"{file}: a report is an HTML page with JSON and Parquet files beside it, so end "
                "its name in .html. For pictures, use save_figures or --figures."
            )
        elif file.suffix.lower() not in (".html", ".htm"):
            file = file.with_name(f"{file.name}.html")
        suffixes = *_SIDECARS, *(f".{name}.parquet" for name in frames)
        files = [file, *map(file.with_suffix, suffixes)]
        for each in files:
            if not overwrite and each.is_file() and each.stat().st_size and not _is_ours(each):
                raise SettingError(
                    f"A report at {file} would replace {each}, which is not part of a report. "
                    "Choose another name."
                )
    except OSError as error:
        raise SettingError(
            f"Cannot write {file}: {error.strerror}. Choose another path."
        ) from error
    return files


def write_report(
    results: Mapping[str, Result],
    path: str | os.PathLike[str],
    *,
    title: str | None = None,
    optimum: bool = True,
    benchmark: bool = True,
    overwrite: bool = False,
    preface: Preface = NO_PREFACE,
) -> Path:
    """Write an offline page, with its numbers beside it, and return the page's path.

    Args:
        path: The page, or a folder to hold report.html.
        optimum: On a simulated market, measure each result against the best possible.
        benchmark: Replay the feed once more, to show buy and hold beside the results.
        overwrite: Replace what is in the way. By default an earlier report is kept under a number,
            as run.1.html, and any other file in the way is an error.
    """
    files = report_files(path, overwrite=overwrite, frames=preface.frames)
    entries = entries_of(results, with_optimum=optimum)
    with ThreadPoolExecutor(1) as aside:  # The replay stays here, where Ctrl-C reaches it.
        for entry in entries:  # The slowest metrics, which each result keeps.
            aside.submit(entry.result.metrics.get, "trades")
        figures = aside.submit(figures_of, entries)
        held = risk.bought_and_held(entries) if benchmark else risk.Held()
        described = numbers.as_json(entries, {"benchmark": held.numbers, **preface.numbers})
    beside = described, numbers.episodes(entries), numbers.curves(entries)
    further = (numbers.parquet([frame]) for frame in preface.frames.values())
    contents = page.render(entries, figures.result(), title, preface, held), *beside, *further
    swept = files[0].with_suffix(".candidates.parquet")  # Left by a sweep's report of this name.
    leftovers = [swept] if swept not in files and swept.is_file() and _is_ours(swept) else []
    write_set(dict(zip(files, contents, strict=True)), overwrite=overwrite, leftovers=leftovers)
    return files[0]


def save_figures(
    results: Mapping[str, Result],
    folder: str | os.PathLike[str],
    format: str = "png",
    *,
    optimum: bool = True,
    overwrite: bool = False,
    preface: Preface = NO_PREFACE,
) -> list[Path]:
    """Save each figure of the report in `folder`, as "png", "svg" or "pdf".

    Earlier figures are kept under a number, as drawdown.1.png, unless `overwrite` is set.
    """
    suffix = images.check_format(format)
    figures = _figures(results, optimum, preface)
    return images.write_images(figures, folder, suffix, overwrite=overwrite)


def plot(
    results: Mapping[str, Result], *names: str, optimum: bool = True, preface: Preface = NO_PREFACE
) -> "Image":
    """The report's figures, or those named, as one Pillow image, which a notebook shows."""
    figures = {figure.name: figure for figure in _figures(results, optimum, preface)}
    for name in names:
        if name not in figures:
            raise SettingError(f"This report has no figure {name!r}. {suggest(str(name), figures)}")
    return images.stacked(figures[name] for name in names or figures)


def _figures(results: Mapping[str, Result], optimum: bool, preface: Preface) -> list[Figure]:
    return [*preface.figures(POINTS), *figures_of(entries_of(results, with_optimum=optimum))]


def _is_ours(file: Path) -> bool:
    if file.suffix == ".parquet":
        return numbers.is_our_parquet(file)
    with file.open("rb") as opened:
        return f'"{numbers.FORMAT}"'.encode() in opened.read(200)
