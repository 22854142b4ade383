import importlib
import signal
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing

import numpy as np
import polars as pl
import pytest
from swept import Bands, Hold, quoted_days, walk, walks

import btcore as bt

SPACE = {"window": [3, 5, 0], "gain": [1, 2]}

# The process ends itself, as a kill would, with its third write begun and not committed.
KILLED = """
import os, signal, sqlite3, sys
import btcore as bt, numpy as np
from btcore.sweeps import checkpoint

class Dying(sqlite3.Connection):
    writes = 0
    def executemany(self, *arguments):
        super().executemany(*arguments)
        Dying.writes += 1
        if Dying.writes == 3 and sys.argv[1] == "die":
            self.execute("PRAGMA cache_size = 0")  # Puts the unfinished pages on disk.
            super().executemany(arguments[0], [(os.urandom(32), "x" * 999) for _ in range(999)])
            os.kill(os.getpid(), signal.SIGKILL)

class Mine(bt.strategies.ZScore):
    tags = {"a", "b", "c"}

ALONE = {"threads": 1, "compiled": False}
connect, checkpoint._SECONDS_UNSAVED = sqlite3.connect, 0
sqlite3.connect = lambda *arguments, **options: connect(*arguments, factory=Dying, **options)
feed = bt.feeds.from_prices(np.random.default_rng(0).normal(size=500).cumsum())
swept = bt.sweep(Mine, feed, {"window": range(2, 18)}, checkpoint="sweep.db", **ALONE)
swept.table.write_parquet("table.parquet")
print(swept.reused)
"""


def test_a_sweep_killed_in_mid_write_resumes_to_the_same_table(tmp_path):
    def run(how):
        command = [sys.executable, "-c", KILLED, how]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    assert run("die").returncode == -signal.SIGKILL
    assert (tmp_path / "sweep.db-journal").exists()
    assert run("live").stdout == "4\n"
    feed = bt.feeds.from_prices(np.random.default_rng(0).normal(size=500).cumsum())
    whole = bt.sweep(bt.strategies.ZScore, feed, {"window": range(2, 18)}, compiled=False)
    assert pl.read_parquet(tmp_path / "table.parquet").equals(whole.table)


def test_an_interrupted_search_resumes_to_the_same_table(tmp_path):
    def search(**options):
        space = {"gain": bt.sweeps.Between(0.5, 5.0), "window": [4, 8]}
        return bt.sweep(Bands, walks(200), space, trials=24, **options)

    def interrupt(done, total):
        if done >= 18:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        search(checkpoint=tmp_path / "db", progress=interrupt)
    resumed = search(checkpoint=tmp_path / "db")
    assert resumed.reused == 18 and resumed.table.equals(search().table)


def test_a_larger_grid_reuses_what_it_shares_and_failures_are_tried_again(tmp_path):
    feed, file = walks(100), tmp_path / "new" / "db"
    bt.sweep(Bands, feed, SPACE, checkpoint=file)
    larger = {"gain": [2, 1], "window": [9, 5, 3, 0]}
    swept = bt.sweep(Bands, feed, larger, checkpoint=file)
    assert swept.reused == 4 and swept.table.equals(bt.sweep(Bands, feed, larger).table)


def test_other_data_or_settings_reuse_nothing(tmp_path):
    def reused(feed, strategy=Hold, **settings):
        space = {"costs.bps": [1, 2]}
        return bt.sweep(strategy, feed, space, checkpoint=tmp_path / "db", **settings).reused

    prices = walk(100)
    feed = bt.feeds.from_prices(prices.copy())
    assert (reused(feed), reused(bt.feeds.from_prices(prices.copy()))) == (0, 2)
    assert reused(bt.feeds.from_prices(prices.reshape(2, 50))) == 0
    prices[0, 50] = np.nextafter(prices[0, 50], 0)
    assert reused(bt.feeds.from_prices(prices)) == 0
    assert reused(feed, Hold(size=2)) == reused(feed, compiled=False) == 0
    assert reused(feed, by="sharpe") == reused(feed, by=lambda r: 1) == 0
    assert reused(feed, by=lambda r: 2) == 0
    changes = {
        **{"costs": bt.Costs(per_unit=1), "maker_costs": bt.Costs(per_unit=1), "bounds": (0, 1)},
        **{"multiplier": 2, "cash": 1e3, "warmup": 1, "seed": 1, "latency": 1, "depth": "visible"},
        **{"slippage": bt.Slippage(bps=1), "lot": 1, "tick_size": 0.5, "shorting": False},
        **{"borrow": 0.1, "close": "day", "leverage": 2},
    }
    assert changes.keys() == bt.Settings.__annotations__.keys() - {"keep"}
    feed = quoted_days(2)
    assert reused(feed, cash=500) == 0
    for name, value in changes.items():
        assert reused(feed, **{"cash": 500, name: value}) == 0, name


FILES = {
    "helper.py": """
import functools, numba, numpy as np
SCALE, TABLE, CONFIG = 1.0, np.array([1.5]), {"offset": 2.5}
def inner(x, by=3.5): return x * by
def size(x): return inner(x) * SCALE + TABLE[0] + CONFIG["offset"]
@numba.njit
def fast(): return 4.5
@functools.cache
def slow(): return 5.5
class Meter:
    @property
    def reading(self): return 6.5
    @staticmethod
    def fixed(): return 7.5
""",
    "late.py": "LATE = 8.5",
    "weight.txt": "9.5",
    "cell": """
import pathlib, btcore as bt, helper
from helper import Meter, fast
LIMIT = 10.5
def closed(by): return lambda: by
extra = closed(11.5)
class Base(bt.Strategy):
    def lean(self): return 12.5
class Mine(Base):
    gain: float = 1.0
    other: float = 13.5
    def setup(self, info):
        self.meter, self.weight = Meter(), float(pathlib.Path("weight.txt").read_text()) + 14.5
    def on_tick(self, ctx):
        from late import LATE
        parts = helper.size(self.gain), fast.py_func(), helper.slow(), self.meter.reading
        more = Meter.fixed() + LATE + self.weight + extra() + self.lean() + self.other
        ctx.target(sum(part + LIMIT for part in parts) + more + 15.5)
""",
}


def test_an_edit_to_anything_that_the_strategy_reaches_reuses_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def run(old="", new=""):
        """The class comes from a cell, with no source file, as in a notebook."""
        for name, text in FILES.items():
            (tmp_path / name).write_text(text.replace(old, new))
        importlib.invalidate_caches()
        scope = {"__name__": "__main__"}
        exec((tmp_path / "cell").read_text(), scope)
        feed = bt.feeds.from_prices([1, 2])
        swept = bt.sweep(scope["Mine"], feed, {"gain": [1]}, checkpoint="db", compiled=False)
        del sys.modules["helper"], sys.modules["late"]
        return swept.reused, swept.score

    _, first = run()
    assert run() == run("\nclass", "\n# A comment.\n\nclass") == (1, first)
    for old in ["SCALE +", *(f"{number}.5" for number in range(1, 16))]:
        reused, score = run(old, "SCALE -" if old == "SCALE +" else f"{old}1")
        assert reused == 0 and score != first, old


def test_candidates_that_differ_only_in_their_class_are_told_apart(tmp_path):
    class Sized(bt.Strategy):
        def on_tick(self, ctx):
            ctx.target(self.SIZE)

    def make(size):
        Sized.SIZE = size
        return Sized()

    for reused in (0, 3):
        feed, space = bt.feeds.from_prices([1, 2]), {"size": [1, 2, 3]}
        swept = bt.sweep(make, feed, space, checkpoint=tmp_path / "db", compiled=False)
        assert (swept.table["total_pnl"].to_list(), swept.reused) == ([3, 2, 1], reused)


def test_another_release_reuses_nothing(tmp_path, monkeypatch):
    def reused():
        return bt.sweep(Hold, walks(9), {"size": [1]}, checkpoint=tmp_path / "db").reused

    assert (reused(), reused()) == (0, 1)
    monkeypatch.setattr("btcore.sweeps.checkpoint.software", lambda: ["another"])
    assert reused() == 0


def test_what_cannot_be_told_apart_is_refused(tmp_path):
    lock = threading.Lock()

    class Locked(Hold):
        def setup(self, info):
            with lock:
                pass

    with pytest.raises(bt.BtcoreError, match="cannot look into the lock"):
        bt.sweep(Locked, walks(9), {"size": [1]}, checkpoint=tmp_path / "db")


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        (None, "cannot be a checkpoint"),
        ("CREATE TABLE mine (x)", "not a sweep's checkpoint"),
        ("PRAGMA user_version = 2", "version 2"),
    ],
)
def test_another_file_is_refused_and_left_alone(tmp_path, statement, message):
    file = tmp_path / "db"
    if statement is None:
        file.write_text("my notes")
    else:
        if "version" in statement:
            bt.sweep(Bands, walks(9), SPACE, checkpoint=file)
        with closing(sqlite3.connect(file)) as database:
            database.execute(statement)
    before = file.read_bytes()
    with pytest.raises(bt.BtcoreError, match=message):
        bt.sweep(Bands, walks(9), SPACE, checkpoint=file)
    assert file.read_bytes() == before
