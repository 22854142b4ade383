"""Every file that the package writes goes through these two functions."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import pytest

import btcore as bt
from btcore.files import write_file, write_set

SUFFIXES = ".html", ".json", ".curves.parquet"


def write_run(folder, text, overwrite=False):
    write_set({folder / f"run{end}": text.encode() for end in SUFFIXES}, overwrite=overwrite)


def sets_in(folder):
    """The contents of the files of each stem."""
    found = {}
    for file in sorted(folder.iterdir()):
        stem = next((file.name.removesuffix(e) for e in SUFFIXES if file.name.endswith(e)), "other")
        found.setdefault(stem, []).append(file.read_text())
    return found


@pytest.fixture
def slow_renames(monkeypatch):
    """Widens the moment between looking and moving, in which writers could cross."""
    replace = Path.replace
    monkeypatch.setattr(Path, "replace", lambda *paths: (time.sleep(0.01), replace(*paths)))


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize("after", [False, True])
def test_ctrl_c_at_any_rename_leaves_whole_sets(tmp_path, monkeypatch, overwrite, after):
    replace = Path.replace
    for step in range(3 if overwrite else 6):
        folder, calls = tmp_path / str(step), count()
        write_run(folder, "old")

        def interrupted(source, target, calls=calls, step=step, folder=folder):
            mixed = [texts for stem, texts in sets_in(folder).items() if stem != "other"]
            assert all(len(set(texts)) == 1 for texts in mixed)  # What a kill here would leave.
            now = next(calls) == step
            if after or not now:
                replace(source, target)
            if now:
                raise KeyboardInterrupt

        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(Path, "replace", interrupted)
            write_run(folder, "new", overwrite)
        assert sets_in(folder) == {"run": ["new"] * 3} | (
            {} if overwrite else {"run.1": ["old"] * 3}
        )


def test_a_full_disk_changes_nothing(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    write_run(tmp_path, "old")
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(bt.BtcoreError, match=r"Cannot write .*run.html: No space left"):
        write_run(tmp_path, "new", overwrite=True)
    assert sets_in(tmp_path) == {"run": ["old"] * 3}


def test_sets_written_at_once_under_one_name_are_all_kept(tmp_path, slow_renames):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write_run, [tmp_path] * 4, "abcd"))
    assert sorted(sets_in(tmp_path).values()) == [[text] * 3 for text in "abcd"]


def test_of_files_written_at_once_one_wins_and_the_others_are_refused(tmp_path, slow_renames):
    path = tmp_path / "agent"
    with ThreadPoolExecutor(4) as pool:
        tries = {n: pool.submit(write_file, path, bytes([n]), overwrite=False) for n in range(4)}
    errors = {n: each.exception() for n, each in tries.items()}
    assert [n for n, error in errors.items() if not error] == list(path.read_bytes())
    assert all("overwrite=True" in str(error) for error in errors.values() if error)
    assert write_file(path, path.read_bytes(), overwrite=False) == path


def test_a_writer_that_was_killed_does_not_block_the_next(tmp_path):
    program = (
        "import os, pathlib; from btcore.files import write_file;"
        "pathlib.Path.replace = lambda *_: os._exit(9); write_file('a', b'new', overwrite=True)"
    )
    write_file(tmp_path / "a", b"old", overwrite=False)
    assert subprocess.run([sys.executable, "-c", program], cwd=tmp_path).returncode == 9
    assert (tmp_path / "a").read_bytes() == b"old"
    assert write_file(tmp_path / "a", b"newer", overwrite=True).read_bytes() == b"newer"
    assert not (tmp_path / ".btcore.lock").exists()
