import json
import shlex
import sys
from pathlib import Path

import pytest

from btcore.cli.main import main

PLANTED = Path(__file__).with_name("planted.py")
QUICK = "--no-compile --examples 3 --ticks 40"
MIXED = """
import btcore as bt

class Base(bt.Strategy):
    size: float = 1.0

class Long(Base):
    def on_tick(self, ctx):
        ctx.target(self.size)

class Idle(Base):
    def on_tick(self, ctx):
        pass

class Broken(Base):
    def on_tick(self, ctx):
        ctx.target(float("nan"))
"""


@pytest.fixture
def check(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    Path("mixed.py").write_text(MIXED)

    def run(line):
        with pytest.raises(SystemExit) as ended:
            main(shlex.split(f"check {line} {QUICK}"))
        return ended.value.code, capsys.readouterr().out

    return run


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("mixed.py:Long", 0, "Long passed"),
        ("mixed.py:Long --set size=0", 3, "Long is inconclusive"),
        ("mixed.py:Long mixed.py:Idle", 3, "1 inconclusive, 1 passed"),
        ("mixed.py", 1, "1 failed, 1 inconclusive, 1 passed"),
        (".", 1, "bt.testing.verify('finite orders'"),
        ("mixed.py:Long --feed theta --latency 1", 0, "from the given feed"),
        ("mixed.py:Long --data-kind bars --prices 1 2", 0, "bars for 1 asset, at 1 to 2"),
        (f"{PLANTED}:Signal --feature signal={PLANTED}:last_move", 0, "passed"),
        (f"{PLANTED}:Signal --feature signal={PLANTED}:next_move", 1, "failed: look-ahead"),
        (f"{PLANTED}:Signal --feature {PLANTED}:next_volume", 1, "failed: look-ahead"),
        (f"{PLANTED}:Signal", 0, "Not checked"),
    ],
)
def test_the_status_and_the_words_tell_the_outcome(check, line, status, words):
    code, printed = check(line)
    assert code == status and words in printed


def test_json_has_each_verdict_and_the_example(check):
    outcomes = json.loads(check("mixed.py --json")[1])
    verdicts = {name: each["verdict"] for name, each in outcomes.items()}
    assert verdicts == {"Long": "passed", "Idle": "inconclusive", "Broken": "failed"}
    assert outcomes["Broken"]["example"].startswith("import btcore as bt")


def test_a_mistyped_feature_is_an_error(check):
    assert "Did you mean 'next_move'" in check(f"mixed.py --feature a={PLANTED}:nxt_move")[0]
    assert "NAME=file.py:function" in check("mixed.py --feature signal")[0]
