"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
import shutil
import sys
from operator import attrgetter
from pathlib import Path
from types import ModuleType

import pytest
import typer

import btcore as bt
from btcore.cli.main import app, main
from btcore.workspace.creation import create_workspace

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page, language="python"):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def commands(page):
    lines = "".join(examples(page, "sh")).replace("\\\n", "").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("btcore ")]


def pages_with(find):
    return pytest.mark.parametrize("page", list(filter(find, PAGES)), ids=lambda page: page.stem)


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    create_workspace(folder := tmp_path_factory.mktemp("workspace"))
    return folder


@pytest.fixture
def workspace(template, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(template, tmp_path / "workspace"))
    monkeypatch.setattr(sys, "path", sys.path.copy())


@pages_with(examples)
def test_the_examples_run_in_a_new_workspace(page, workspace, monkeypatch):
    script = ModuleType(f"examples_of_{page.stem}")
    monkeypatch.setitem(sys.modules, script.__name__, script)
    for example in examples(page):
        exec(compile(example, page.name, "exec"), vars(script))


@pages_with(commands)
def test_the_commands_have_real_flags(page):
    """Many of them need a reader's own files, or train for minutes, so they are only parsed."""
    known = typer.main.get_command(app).commands
    for name, *arguments in commands(page):
        assert known[name].make_context(name, arguments).params


def test_the_first_commands_run(workspace):
    for arguments in commands(ROOT / "docs" / "command-line.md")[:4]:
        with pytest.raises(SystemExit) as ended:
            main(arguments)
        assert not ended.value.code


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


@pages_with(None)
def test_local_links_lead_to_a_file_and_a_heading(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), (file, anchor)


def test_the_names_on_the_api_page_exist():
    rows = re.findall(r"^\| (`.*?) \| \[", (ROOT / "docs" / "api.md").read_text(), re.MULTILINE)
    for group in (group for row in rows for group in row.split(";")):
        package, _, names = group.rpartition(":")
        home = getattr(bt, package.strip(" `")) if package else bt
        for name in re.findall(r"`(.*?)`", names):
            assert attrgetter(name)(home) is not None


def test_ci_runs_the_readmes_test_command():
    (command,) = re.findall(r"^python3 .*pytest.*$", (ROOT / "README.md").read_text(), re.MULTILINE)
    assert command in (ROOT / ".ci" / "run").read_text().splitlines()
