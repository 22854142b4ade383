"""When code is compiled again, and what a user is told when it cannot be."""

import bdb
import importlib
import random
import statistics
import sys

import numba
import numpy as np
import pytest
from numba.core import event
from scripted import prices

import btcore as bt
from btcore.engine.kernels import kernel

SIZE = 1.0
TABLE = np.ones(1)


def position(strategy):
    return bt.backtest(strategy, prices(1)).positions["position"][0]


def test_changed_constants_and_methods_take_effect(monkeypatch):
    scale = 1

    class Sized(bt.Strategy):
        def extra(self):
            return 0

        def on_tick(self, ctx):
            ctx.target(SIZE * TABLE[0] * scale + self.extra())

    assert position(Sized()) == 1
    monkeypatch.setitem(globals(), "SIZE", 2.0)
    assert position(Sized()) == 2
    TABLE[0] = 3
    assert position(Sized()) == 6
    scale = 5
    assert position(Sized()) == 30
    Sized.extra = lambda self: 1
    assert position(Sized()) == 31


def test_an_edited_helper_in_another_file_takes_effect(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "edited_helpers.py").write_text("def size(): return 1")
    helpers = importlib.import_module("edited_helpers")

    class Helped(bt.Strategy):
        def on_tick(self, ctx):
            ctx.target(helpers.size())

    assert position(Helped()) == 1
    (tmp_path / "edited_helpers.py").write_text("def size(): return 2")
    importlib.reload(helpers)
    assert position(Helped()) == 2


def test_values_and_lengths_never_cause_a_compilation():
    class Tunable(bt.Strategy):
        window: int = 3
        gain: float = 1
        stop: float | None = None
        name: str = "a"
        lags: tuple[int, ...] = (1,)

        def setup(self, info):
            self.buffer = np.zeros(self.window)
            self.stats = [bt.indicators.Rolling(self.window) for _ in self.lags]

        def on_tick(self, ctx):
            ctx.target(self.gain * len(self.buffer) * len(self.stats))

    with event.install_recorder("numba:run_pass") as first:
        assert position(Tunable()) == 3
    with event.install_recorder("numba:run_pass") as later:
        assert (
            position(Tunable(window=np.int64(500), gain=0.5, stop=2, name="bé", lags=(1, 2))) == 500
        )
    assert first.buffer
    assert not later.buffer


def helper_with_a_typo(ctx):
    return ctx.postion()  # in a helper


class Mistaken(bt.Strategy):
    def setup(self, info):
        self.count, self.flag, self.history, self.table = 0, False, [], {}
        self.whole, self.stats = np.zeros(2, int), bt.indicators.Rolling(5)

    def typo(self, ctx):
        ctx.target(ctx.mdi())

    def nested_typo(self, ctx):
        ctx.target(helper_with_a_typo(ctx))

    def truncation(self, ctx):
        self.count += 0.5

    def flag_as_number(self, ctx):
        self.flag = ctx.tick

    def truncated_array(self, ctx):
        self.whole = self.whole / 2

    def new_attribute(self, ctx):
        self.cuont = 1

    def appending(self, ctx):
        self.history.append(1.0)

    def dictionary(self, ctx):
        self.table[1] = 2

    def unseeded(self, ctx):
        ctx.target(np.random.normal())

    def unseeded_too(self, ctx):
        ctx.target(random.random())

    def library(self, ctx):
        ctx.target(statistics.mean((1, 2)))

    def undefined(self, ctx):
        ctx.target(no_such_name)  # noqa: F821

    def missing_argument(self, ctx):
        self.stats.update()

    def uncalled(self, ctx):
        ctx.target(ctx.mid)

    def new_object(self, ctx):
        bt.indicators.Rolling(3).update(1.0)

    def fractional_asset(self, ctx):
        ctx.target(0, 0.5)

    def read_only(self, ctx):
        ctx.tick = 0

    def generator(self, ctx):
        ctx.target(sum(each for each in self.whole))

    def stale_reading(self, ctx):
        old = self.whole
        self.whole = old + 1
        ctx.target((self.whole - old)[0])

    def text_quantity(self, ctx):
        ctx.order("ten")

    def compared_method(self, ctx):
        ctx.order(1 if ctx.position == 0 else 0)

    def rounded_method(self, ctx):
        ctx.target(int(ctx.mid))

    def formatted_list(self, ctx):
        print(f"{[1.0, 2.0]}")

    def called_property(self, ctx):
        ctx.order(self.stats.mean())

    def named_asset(self, ctx):
        ctx.order(1, "KO")

    def hour(self, ctx):
        ctx.order(ctx.time.hour)

    def printed_object(self, ctx):
        print(self.stats)

    def old_format(self, ctx):
        print("%f" % ctx.mid())  # noqa: UP031


@pytest.mark.parametrize(
    ("method", "line", "cause"),
    [
        ("typo", "ctx.mdi()", "Did you mean 'mid'"),
        ("nested_typo", "in a helper", "Did you mean 'position'"),
        ("truncation", "+= 0.5", "Start it as 0.0"),
        ("flag_as_number", "self.flag = ctx.tick", "Start it as 0 "),
        ("truncated_array", "self.whole / 2", "an array of float"),
        ("new_attribute", "self.cuont", "Did you mean 'count'"),
        ("appending", "append", "indicators.Lag"),
        ("dictionary", "self.table[1]", "is a dict"),
        ("unseeded", "np.random", "ctx.random()"),
        ("unseeded_too", "random.random", "ctx.random()"),
        ("library", "statistics.mean", "library function mean"),
        ("undefined", "no_such_name", "no_such_name is not defined"),
        ("missing_argument", "update()", "missing a required argument: 'value'"),
        ("uncalled", "ctx.mid)", "Context.mid"),
        ("new_object", "Rolling(3)", "Make it in setup"),
        ("fractional_asset", "0.5", "Context.target"),
        ("read_only", "ctx.tick = 0", "read-only"),
        ("generator", "for each in", "list comprehension"),
        ("stale_reading", "self.whole = old + 1", ".copy()"),
        ("text_quantity", "ten", "Context.order"),
        ("compared_method", "ctx.position == 0", "Context.position is used here without being"),
        ("rounded_method", "int(ctx.mid)", "int() cannot take values of these types: function"),
        ("formatted_list", "[1.0, 2.0]", "cannot make text of a list"),
        ("called_property", "mean()", "Remove the brackets"),
        ("named_asset", "KO", "info.names.index"),
        ("hour", "ctx.time.hour", "indicators.Clock"),
        ("printed_object", "print(self.stats)", "cannot show a Rolling"),
        ("old_format", "%f", "f-string"),
    ],
)
def test_a_compile_error_is_a_few_lines_about_the_users_own(method, line, cause):
    broken = type("Broken", (Mistaken,), {"on_tick": getattr(Mistaken, method)})
    with pytest.raises(bt.BtcoreError) as raised:
        position(broken())
    said, file, quoted, advice = str(raised.value).splitlines()
    assert cause in said
    assert len(said) < 300
    assert __file__ in file
    assert line in quoted
    assert "compiled=False" in advice


def test_a_typo_in_plain_python_names_the_line_and_the_fix():
    broken = type("Broken", (Mistaken,), {"on_tick": Mistaken.typo})
    with pytest.raises(bt.BtcoreError, match=r"(?s)Did you mean 'mid'.*ctx.mdi\(\)"):
        bt.backtest(broken(), prices(1), compiled=False)


@pytest.mark.parametrize("compiled", [True, False])
def test_values_are_written_as_python_writes_them(capsys, compiled):
    class Talking(bt.Strategy):
        name: str = "hé"

        def on_tick(self, ctx):
            mid = ctx.mid()
            print(f"{ctx.tick} {mid} {mid:{ctx.tick + 6}.2f} {self.name!r}", str(mid), repr(mid))
            raise ValueError("saw " + ", ".join([f"{each:.1e}" for each in (mid, 2 * mid)]))

    with pytest.raises(ValueError, match=r"saw 1\.5e\+00, 3\.0e\+00"):
        bt.backtest(Talking(), prices(1.5), compiled=compiled)
    assert capsys.readouterr().out == "0 1.5   1.50 'hé' 1.5 1.5\n"


def test_a_debugger_sees_readings_and_can_be_left():
    class Debugged(bt.Strategy):
        def setup(self, info):
            self.average = bt.indicators.EMA(1)

        def on_tick(self, ctx):
            self.average.update(ctx.mid())
            raise bdb.BdbQuit(repr(ctx), repr(self.average))

    with pytest.raises(bdb.BdbQuit) as raised:
        bt.backtest(Debugged(), prices(3), compiled=False)
    assert raised.value.args == (
        "Context(tick=0, mids=[3.0], positions=[0.0], equity=0.0)",
        "EMA(count=1, ready=True, value=3.0)",
    )


def test_a_hook_without_its_parameters_is_named():
    broken = type("Broken", (Mistaken,), {"setup": lambda self: None, "on_tick": Mistaken.hour})
    with pytest.raises(bt.BtcoreError, match=r"must be defined as setup\(self, info\)"):
        position(broken())


def test_views_of_one_array_are_refused():
    class Viewing(bt.Strategy):
        def setup(self, info):
            self.all = np.zeros(4)
            self.head = self.all[:2]

        def on_tick(self, ctx):
            self.all[0] = 1
            ctx.target(self.head[0])

    for compiled in (True, False):
        with pytest.raises(bt.BtcoreError, match="views of the same memory"):
            bt.backtest(Viewing(), prices(1), compiled=compiled)


def test_cached_code_that_another_process_overwrote_is_compiled_again(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))

    def doubled(value):
        return 2 * value

    assert (kernel(doubled)(1.25), kernel(doubled)(3)) == (2.5, 6)
    for_floats, for_integers = sorted(tmp_path.rglob("*.nbc"))
    for_floats.write_bytes(for_integers.read_bytes())
    assert kernel(doubled)(1.25) == 2.5
    healed = kernel(doubled)
    assert healed(1.25) == 2.5
    assert healed.stats.cache_hits
