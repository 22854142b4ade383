"""A progress bar, on standard error or in a notebook."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from html import escape
from typing import Any

from btcore.text import printable

_SECONDS_BETWEEN_DRAWS = 0.25
Update = Callable[..., None]


@contextmanager
def progress_bar(
    description: str, total: int | None = None, *, animated: bool = True
) -> Iterator[Update]:
    """Yields `update(done, total=None)`. Nothing is drawn to a file or a pipe.

    A bar that is not `animated` is drawn only by updates, so a debugger can use the terminal.
    """
    ipython = sys.modules.get("IPython")
    if ipython and hasattr(ipython.get_ipython(), "kernel"):
        bar = _in_notebook(description, total)
    else:
        bar = _on_terminal(printable(description), total, animated)
    with bar as draw:
        yield draw


def _now_and_then(draw: Callable[[], object]) -> Callable[[], None]:
    last = time.monotonic()

    def draw_if_due() -> None:
        nonlocal last
        if time.monotonic() - last > _SECONDS_BETWEEN_DRAWS:
            draw()
            last = time.monotonic()

    return draw_if_due


@contextmanager
def _on_terminal(description: str, total: int | None, animated: bool) -> Iterator[Update]:
    if not (sys.stderr and sys.stderr.isatty()):
        yield lambda done, total=None: None
        return
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(),
        console=console,
        transient=True,
        auto_refresh=animated,
        redirect_stdout=animated and sys.stdout.isatty(),  # What is printed goes above the bar.
        redirect_stderr=animated,
    )
    task = bar.add_task(description, total=total)

    def draw() -> None:
        bar.start()
        bar.refresh()
        console.show_cursor(not animated)

    refresh = _now_and_then(draw)

    def update(done: int, total: int | None = None) -> None:
        bar.update(task, completed=done, total=total)
        refresh()

    try:
        if animated:
            draw()
        yield update
    finally:
        bar.stop()


@contextmanager
def _in_notebook(description: str, total: int | None) -> Iterator[Update]:
    """The browser's own bar. Rich's needs ipywidgets, and without it warns on every draw."""
    display: Any = sys.modules["IPython"].display.display
    handle = display({"text/plain": ""}, raw=True, display_id=True)
    share, size = 0.0, total

    def draw() -> None:
        page = f"{escape(description)} <progress value='{share:.3f}'></progress> {share:.0%}"
        handle.update({"text/html": page}, raw=True)

    refresh = _now_and_then(draw)

    def update(done: int, total: int | None = None) -> None:
        nonlocal share, size
        size = total or size
        share = done / size if size else 0.0
        refresh()

    try:
        yield update
    finally:
        handle.update({"text/plain": ""}, raw=True)
