"""Imports run one way, and heavy libraries stay where they belong."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "btcore"

# Each part may import only those before it.
ORDER = """
    __version__ errors arrays text files durations progress
    engine modules parameters settings strategy feeds precomputed indicators
    metrics results luck replay clusters comparing
    strategies optimum learn reports workspace reproduce pairs testing sweeps walks gym
    cli __main__ __init__
"""
RANK = {part: rank for rank, part in enumerate(ORDER.split())}
# The exceptions: a result's own metrics read its history, and two methods load their work late.
AGAINST_THE_ORDER = {
    ("metrics/activity.py", "results"),
    ("replay.py", "clusters"),
    ("results/result.py", "reports"),
}


def imports(node):
    """Every import that can run, in a function too. Those for type checkers cannot."""
    if isinstance(node, ast.Import):
        yield from (alias.name.split(".") for alias in node.names)
    elif isinstance(node, ast.ImportFrom) and node.module:
        yield from ([*node.module.split("."), alias.name] for alias in node.names)
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from imports(child)


@pytest.fixture(scope="module")
def imported():
    """Each module's path, its part of the package, and a name that it imports."""
    paths = (path.relative_to(PACKAGE) for path in PACKAGE.rglob("*.py"))
    return [
        (path.as_posix(), path.parts[0].removesuffix(".py"), name)
        for path in paths
        if "template" not in path.parts
        for name in imports(ast.parse((PACKAGE / path).read_text()))
    ]


def test_imports_run_one_way(imported):
    backward = {
        (path, name[1])
        for path, part, name in imported
        if name[0] == "btcore" and name[1:] and RANK[name[1]] > RANK[part]
    }
    assert backward == AGAINST_THE_ORDER


def test_only_training_imports_torch(imported):
    assert {part for _, part, name in imported if name[0] == "torch"} == {"learn"}


@pytest.mark.parametrize(
    "start", ["import btcore", "from btcore.cli.main import main; main(['--help'])"]
)
def test_starting_up_loads_no_heavy_library(start):
    program = f"import atexit, sys; atexit.register(lambda: print(*sys.modules)); {start}"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "btcore" in loaded
    assert not {"numba", "numpy", "polars", "pandas", "torch"} & set(loaded)
