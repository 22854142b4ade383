"""What a case of operations.py is, and the tools that cases share. Needs Linux, for memory."""

import importlib
import os
import pkgutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

INPUTS = Path(tempfile.gettempdir(), "btcore-benchmark-inputs")
_AS_COMMAND = """
import atexit, pathlib
from btcore.cli.main import main
atexit.register(lambda: pathlib.Path("status").write_text(open("/proc/self/status").read()))
main()
"""


class Case(NamedTuple):
    prepare: Callable
    sizes: tuple[int, int, int]
    unit: str
    against: str


_CASES: dict[str, Case] = {}


def all_cases():
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"cases.{module.name}")
    return _CASES


def operation(*, size, unit, against, small=None, name=None):
    """Registers `prepare(size)`, which gives two callables: the operation and its baseline."""

    def register(prepare):
        sizes = small or max(size // 100, 1), size, 10 * size
        _CASES[name or prepare.__name__] = Case(prepare, sizes, unit, against)
        return prepare

    return register


def saved(name, write):
    """The path of an input file or folder, which `write(path)` makes if no earlier run has."""
    path = INPUTS / name
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=INPUTS) as scratch:
            write(draft := Path(scratch, path.name))
            draft.rename(path)
    return path


def new_path(name):
    """A path that nothing has been written to, in a folder that is removed after the case."""
    return Path(tempfile.mkdtemp(dir=Path.cwd()), name)


def status_bytes(field, status="/proc/self/status"):
    return int(Path(status).read_text().split(f"{field}:")[1].split()[0]) * 1024


class Peak(int):
    """The peak memory of another process, in bytes."""


def command(*arguments):
    """A callable that runs `btcore ARGUMENTS` in a new process, in an empty folder."""

    def run():
        folder = new_path("status").parent
        python("-c", _AS_COMMAND, *arguments, folder=folder)()
        return Peak(status_bytes("VmHWM", folder / "status"))

    return run


def python(*arguments, folder=None):
    """A callable that runs a new Python, such as `python("-c", "import polars")`."""
    words = [sys.executable, *map(str, arguments)]
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
    return lambda: subprocess.run(
        words, cwd=folder, env=environment, stdout=subprocess.DEVNULL, check=True
    )
