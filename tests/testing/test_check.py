"""Planted faults are caught, shrunk, and printed as examples that run."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import btcore as bt
from btcore.engine import driver
from btcore.testing import Failed, check

planted = bt.testing.load(Path(__file__).with_name("planted.py"))
PLAIN = {"compiled": False}


def signal(function, **options):
    return {"features": {"signal": function}, **options}


FAULTS = {
    "shifted column": (planted.Signal(), signal(planted.next_move), "look-ahead"),
    "whole-sample column": (planted.Signal(entry=1.5), signal(planted.standardised), "look-ahead"),
    "centred column": (planted.Signal(), signal(planted.centred), "look-ahead"),
    "shifted volume": (planted.Signal(), {"features": planted.next_volume}, "look-ahead"),
    "backfill": (planted.Signal(), {"features": planted.backfilled}, "look-ahead"),
    "lambda": (planted.Signal(), signal(lambda mids: np.roll(mids, -1) - mids), "look-ahead"),
    "shifted array": (planted.FromArray(), signal(planted.next_move), "look-ahead"),
    "array on bars": (planted.FromArray(), signal(planted.next_move, kind="bars"), "look-ahead"),
    "whole-sample array": (planted.FromArray(), signal(planted.standardised), "look-ahead"),
    "fitted parameter": (planted.fitted_to_everything, PLAIN, "look-ahead"),
    "global": (planted.ThroughGlobal(), PLAIN, "state"),
    "class attribute": (planted.ThroughClass(), {}, "state"),
    "reset in setup": (planted.ResetInSetup(), PLAIN, "state"),
    "cache": (planted.CachedByTick(), PLAIN, "state"),
    "random and leaky": (planted.RandomAndLeaky(), PLAIN, "state"),
    "closure": (planted.through_closure(), PLAIN, "state"),
    "unseeded": (planted.Unseeded(), PLAIN, "determinism"),
    "NaN when flat": (planted.NanWhenFlat(), {}, "finite orders"),
    "NaN without a bid": (planted.NanWithoutABid(), PLAIN, "finite orders"),
    "NaN when large": (planted.NanWhenLarge(), PLAIN, "finite orders"),
    "NaN with several assets": (planted.NanWithSeveralAssets(), PLAIN, "finite orders"),
    "market data's name": (planted.Sized(), {"features": planted.next_move_as_size}, "look-ahead"),
    "locked quote": (planted.DividesBySpread(), PLAIN, "errors"),
    "overflow": (planted.Overflows(), {}, "compilation"),
}


def failure(strategy, *feed, **options):
    with pytest.raises(Failed) as caught:
        check(strategy, *feed, **options)
    assert caught.value.example in str(caught.value)
    return caught.value


def rule_broken_by(example):
    with pytest.raises(Failed) as caught:
        exec(compile(example, "<example>", "exec"), {"__name__": "__main__"})
    return caught.value.rule


@pytest.mark.parametrize("name", FAULTS)
def test_a_planted_fault_is_caught_shrunk_and_repeated(name):
    strategy, options, rule = FAULTS[name]
    found = failure(strategy, **options)
    assert found.rule == rule
    assert found.ticks <= (25 if rule == "determinism" else 5)
    assert rule_broken_by(found.example) == rule


def test_a_leak_is_named_and_undone():
    assert "changes the global SEEN" in str(failure(planted.ThroughGlobal(), **PLAIN))
    assert "class attribute ThroughClass.started" in str(failure(planted.ThroughClass(), **PLAIN))
    assert planted.SEEN == [] and not planted.ThroughClass.started


def test_an_error_names_the_line_and_the_quirk_which_can_be_left_out():
    found = str(failure(planted.DividesBySpread(), **PLAIN))
    assert "ctx.target(0.01 / (ctx.ask() - ctx.bid()))" in found and "without='crossed'" in found
    assert check(planted.DividesBySpread(), without="crossed", **PLAIN).fills


def test_negative_prices_are_tried_on_request():
    class Inverse(bt.Strategy):
        def on_tick(self, ctx):
            if ctx.tradable():
                ctx.target(100 / ctx.mid())

    assert check(Inverse, **PLAIN).fills
    found = failure(Inverse, negative=True, **PLAIN)
    assert "from_prices([0.0])" in found.example and rule_broken_by(found.example) == "errors"


def test_code_that_does_not_compile_fails_unless_it_is_meant_not_to():
    class Wordy(bt.Strategy):
        def setup(self, info):
            self.sizes = {"long": 1}

        def on_tick(self, ctx):
            ctx.target(self.sizes["long"])

    found = failure(Wordy, examples=2)
    assert "compiled=False" in str(found) and rule_broken_by(found.example) == "compilation"
    assert "compilation" not in check(Wordy, examples=2, **PLAIN).rules


@pytest.mark.parametrize(
    ("mistake", "rule"),
    [
        ({"costs": (bt.Costs(per_unit=7),)}, "accounting"),
        ({"bounds": (bt.Bounds(-np.inf, np.inf),)}, "bounds"),
    ],
)
def test_an_engine_that_ignored_its_terms_would_be_caught(monkeypatch, mistake, rule):
    sound = driver.replay

    def mistaken(strategy, chunks, terms, **options):
        return sound(strategy, chunks, replace(terms, **mistake), **options)

    monkeypatch.setattr(driver, "replay", mistaken)
    found = failure(planted.Around(level=100), assets=1, **PLAIN)
    assert (found.rule, found.ticks) == (rule, 1) and rule_broken_by(found.example) == rule


def test_a_fault_deep_in_a_given_feed_is_shrunk_to_its_tick():
    class Fragile(bt.Strategy):
        def on_tick(self, ctx):
            if ctx.mid() > 150:
                ctx.order(np.nan)

    path = np.full(20_000, 100.0)
    path[17_000] = 151
    found = failure(Fragile(), bt.feeds.from_prices(path), without="jumpy", **PLAIN)
    assert "from_prices([151.0])" in found.example


def test_the_same_seed_gives_the_same_failure():
    one, same, other = (
        str(failure(planted.Signal(), seed=seed, **signal(planted.next_move))) for seed in (1, 1, 2)
    )
    assert one == same != other


TEST_FILE = """
import btcore as bt
from sizes import SIZE
SEEN = []

class Leaky(bt.Strategy):
    def on_tick(self, ctx):
        SEEN.append(ctx.tick)
        ctx.target(SIZE * len(SEEN))

class Idle(bt.Strategy):
    def on_tick(self, ctx):
        pass

def test_leaky():
    bt.testing.check(Leaky(), compiled=False)

def test_idle():
    bt.testing.check(Idle(), compiled=False, ticks=10, examples=2)
"""


def test_one_line_fails_a_users_test_and_its_example_runs_in_a_new_process(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")

    def python(*arguments):
        command = [sys.executable, *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    (tmp_path / "tests").mkdir()
    (tmp_path / "tests/test_mine.py").write_text(TEST_FILE)
    (tmp_path / "tests/sizes.py").write_text("SIZE = 2")
    printed = python("-m", "pytest", "-q").stdout
    assert "2 failed" in printed and "Idle is inconclusive" in printed
    assert "checking/api.py" not in printed
    lines = [line[1:].strip() for line in printed.splitlines() if line.startswith("E")]
    first = lines.index("import btcore as bt")
    last = next(at for at, line in enumerate(lines) if line.startswith("bt.testing.verify"))
    (tmp_path / "example.py").write_text("\n".join(lines[first : last + 1]))
    assert "Leaky failed: state." in python("example.py").stderr
