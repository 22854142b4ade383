"""Writing a reproduction's table and figures."""

import json
import os
from pathlib import Path

from btcore.files import write_set
from btcore.reports import images
from btcore.reproduce import tables
from btcore.reproduce.experiment import Reproduction
from btcore.reproduce.figures import figures

_PAGE = """\
# The study, reproduced

The simulated experiment of Macrì, Jaimungal and Lillo, *Deep reinforcement learning for optimal
trading with partial information* (arXiv 2511.00190), as written by `btcore reproduce`. The
Bayes-optimal strategy is the best that sees only prices. The bound also sees the hidden regimes.

{tables}

{pictures}
"""


def publish(
    reproduction: Reproduction,
    folder: str | os.PathLike[str],
    format: str = "png",
    *,
    overwrite: bool = False,
) -> Path:
    """Write reproduction.md, its numbers as JSON, and its figures. Returns the first.

    An earlier reproduction is kept under a number, unless `overwrite` is set.
    """
    suffix = images.check_format(format)
    drawn = {f"{figure.name}.{suffix}": figure for figure in figures(reproduction)}
    embed = "" if suffix == "pdf" else "!"
    links = "\n\n".join(f"{embed}[{figure.title}]({file})" for file, figure in drawn.items())
    contents = {
        "reproduction.md": _PAGE.format(
            tables=tables.markdown(reproduction), pictures=links
        ).encode(),
        "reproduction.json": (json.dumps(tables.numbers(reproduction), indent=2) + "\n").encode(),
        **{file: images.render(figure, suffix) for file, figure in drawn.items()},
    }
    files = {Path(folder, name): content for name, content in contents.items()}
    write_set(files, overwrite=overwrite)
    return next(iter(files))
