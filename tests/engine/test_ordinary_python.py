"""What a strategy may be written with. Each case must give the same values in both modes."""

import enum
import functools
import math
from dataclasses import dataclass
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pytest
from scripted import prices

import btcore as bt

LIMIT = 3.0
WEIGHTS = np.array([0.5, 0.25])
STEPS = [1.0, 10.0, 100.0]
SETTINGS = {"scale": 2.0}
CONFIG = SimpleNamespace(shift=7)


def clip(value, limit=LIMIT):
    return max(-limit, min(limit, value))


def clipped_twice(value):
    return clip(2 * value, limit=2 * LIMIT)


def seen(strategy, values=(1, 2, 4)):
    """What the strategy recorded, once it is the same compiled and interpreted, in two episodes."""
    feed = bt.feeds.from_prices([values, values])
    compiled, interpreted = (
        bt.backtest(strategy, feed, compiled=mode, threads=1).ticks["seen"].to_list()
        for mode in (True, False)
    )
    assert compiled == pytest.approx(interpreted, rel=1e-12)
    assert compiled[: len(values)] == compiled[len(values) :]
    return compiled[: len(values)]


def test_helpers_constants_math_and_numpy():
    offset = 0.5

    def local(value):
        return value + offset

    class Helped(bt.Strategy):
        def on_tick(self, ctx):
            total = clipped_twice(ctx.mid()) + np.sum(WEIGHTS) + STEPS[ctx.tick] + local(0)
            ctx.record("seen", total * SETTINGS["scale"] + CONFIG.shift + math.floor(math.sqrt(17)))

    assert seen(Helped()) == [19.5, 41.5, 225.5]


def test_any_integer_converts_and_an_inner_function_may_name_a_value():
    class Side(enum.IntEnum):
        SELL = -1

    class Converting(bt.Strategy):
        def setup(self, info):
            self.side, self.lowest, self.highest = Side.SELL, 1 - 2**63, 2**63 - 1

        def on_tick(self, ctx):
            def signed(value):
                if (doubled := 2 * value) > 3:
                    return doubled
                return int(self.side) * doubled

            ctx.record("seen", signed(ctx.mid()) + (int(self.lowest) + round(self.highest)))

    assert seen(Converting()) == [-2, 4, 8]


def test_methods_properties_inheritance_and_super():
    class Base(bt.Strategy):
        FACTOR = 2
        step: float = 1.0

        def setup(self, info):
            self._total = 0.0

        @property
        def total(self):
            return self._total

        @total.setter
        def total(self, value):
            self._total = value

        def add(self, value, *, times=1):
            self.total += value * times

        @staticmethod
        def half(value):
            return value / 2

        @classmethod
        def factor(cls):
            return cls.FACTOR

        def on_tick(self, ctx):
            self.add(self.step)

    class Doubling(Base):
        def add(self, value, *, times=1):
            super().add(value, times=times * self.factor())

    class Shifted(Base):
        @property
        def shown(self):
            return super().total + 100

        def on_tick(self, ctx):
            super().on_tick(ctx)
            Base.add(self, self.half(1))

    class Both(Shifted, Doubling):
        FACTOR = 3

        def on_tick(self, ctx):
            super(Both, self).on_tick(ctx)  # noqa: UP008
            ctx.record("seen", self.shown)

    assert seen(Both(step=2)) == [106.5, 113, 119.5]


def test_assigning_to_an_array_copies_in_place():
    class Arrays(bt.Strategy):
        counts = np.zeros(2, np.int32)  # On the class, and still fresh in each episode.

        def setup(self, info):
            self.now, self.before = np.zeros((2, 2)), np.zeros((2, 2), order="F")
            self.same = self.now

        def on_tick(self, ctx):
            self.before = self.now
            self.now[0, 1] = ctx.mid()
            self.now += 1
            self.now = self.now.T
            self.counts[1] += 1
            ctx.record("seen", self.before[1, 0] + 10 * self.same[1, 0] + 100 * self.counts[1])

    assert seen(Arrays()) == [120, 232, 353]


class Side(enum.Enum):
    FLAT = 0
    LONG = 1


class Band(NamedTuple):
    low: float
    high: int


def test_none_text_tuples_enums_and_functions_as_state():
    class Mixed(bt.Strategy):
        mode: str = "naïve"
        stop: float | None = None
        lags: tuple[int, ...] = (1, 2)

        def setup(self, info):
            self.last, self.side, self.phase = None, Side.FLAT, "first"
            self.band, self.squash, self.high = Band(0.0, 1), clip, info.bounds[0].high

        def on_tick(self, ctx):
            move = 0.0 if self.last is None else ctx.mid() - self.last
            self.last = None if ctx.tick == 0 else ctx.mid()
            value = move + 10 * (self.side == Side.LONG) + 100 * (self.phase == "later")
            self.side, self.phase = Side.LONG, "later"
            self.band = Band(self.squash(ctx.mid()), self.band.high + 1)
            if self.mode == "naïve" and self.stop is None and 2 in self.lags and self.high > 1e300:
                value += 1000 * (self.band.low + self.band.high + sum(self.lags))
            ctx.record("seen", value)

    assert seen(Mixed()) == [6000, 8110, 10112]
    assert seen(Mixed(mode="other", stop=1, lags=(1, 2, 3))) == [0, 110, 112]


@dataclass(slots=True)
class Ring:
    values: np.ndarray
    at: int = 0

    def push(self, value):
        self[self.at % len(self)] = value
        self.at += 1

    def __len__(self):
        return len(self.values)

    def __getitem__(self, index):
        return self.values[index]

    def __setitem__(self, index, value):
        self.values[index] = value


def test_own_indicators_in_lists_and_shared():
    class Holder(bt.Strategy):
        def setup(self, info):
            self.rings = [Ring(np.zeros(size)) for size in (1, 2)]
            self.last, self.totals = self.rings[-1], [0.0, 0]
            self.unused = {"anything": object()}

        def on_tick(self, ctx):
            for index, ring in enumerate(self.rings):
                ring.push(ctx.mid())
                self.totals[index] += ring[0]
            sizes = [len(ring) for ring in self.rings]
            ctx.record(
                "seen",
                np.array(self.totals)[0] + 10 * self.totals[-1] + 100 * self.last.at + sum(sizes),
            )

    assert seen(Holder()) == [114, 226, 370]


def plus_one(function):
    @functools.wraps(function)
    def wrapper(self, *args):
        return function(self, *args) + 1

    return wrapper


class Total:
    def __init__(self):
        self.value = 0.0

    @plus_one
    def __call__(self, value):
        self.value += value
        return self.value


def test_decorators_calls_walruses_and_everyday_builtins():
    class Everyday(bt.Strategy):
        def setup(self, info):
            self.total, self.last = Total(), None

        def on_tick(self, ctx):
            config = CONFIG
            value = self.total(np.clip(ctx.mid(), 0, 3)) + math.log(8, 2) - config.shift
            if (mid := ctx.mid()) > 1 and self.last:
                value += 100 * mid
            self.last = mid - 1
            ctx.record("seen", value + float(any(WEIGHTS > 0.4) and not all(WEIGHTS > 0.4)))

    assert seen(Everyday()) == [-1, 1, 404]


def test_attributes_may_share_their_names_with_those_of_arrays():
    class Named(bt.Strategy):
        def setup(self, info):
            self.view, self.shape, self.size = Ring(np.zeros(1)), 2, 3

        def on_tick(self, ctx):
            self.view.push(self.shape * self.size)
            ctx.record("seen", self.view[0])

    assert seen(Named()) == [6, 6, 6]


def test_a_class_with_no_source_file_and_a_print(capsys):
    scope = {"bt": bt, "__name__": "notebook"}
    exec("class Cell(bt.Strategy):\n  def on_tick(self, ctx):\n    print('at', ctx.tick)", scope)
    bt.backtest(scope["Cell"](), prices(1, 2))
    assert capsys.readouterr().out == "at 0\nat 1\n"


def test_min_and_max_treat_nan_as_python_does():
    class Extremes(bt.Strategy):
        def on_tick(self, ctx):
            gap = ctx.mid() * math.nan
            ctx.record("seen", math.isnan(min(gap, 1.0)) + 2 * math.isnan(max(1.0, gap)))

    assert seen(Extremes()) == [1, 1, 1]


class Faulty(bt.Strategy):
    fault: str

    def setup(self, info):
        self.buffer, self.items, self.count = np.zeros(100), [1.0], 0

    def on_tick(self, ctx):
        if ctx.tick < 2:
            return
        if self.fault == "index":
            self.buffer[200] = 1.0
        elif self.fault == "item":
            self.items[1] = 1.0
        elif self.fault == "divide":
            ctx.target(ctx.mid() / self.count)
        elif self.fault == "divide element":
            ctx.target(self.buffer[0] / self.buffer[1])
        elif self.fault == "round":
            ctx.target(round(math.nan * ctx.mid()))
        elif self.fault == "root":
            ctx.record("root", math.sqrt(-ctx.mid()))
        elif self.fault == "power":
            ctx.record("power", math.sqrt((-self.buffer[0] - 1) ** 0.5))
        elif self.fault == "shape":
            self.buffer = np.zeros(1)
        elif self.fault == "asset":
            ctx.mid(-1)
        elif self.fault == "own":
            raise KeyError("mine")
        elif self.fault == "never":
            size = 1.0
        ctx.target(size)


@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.parametrize(
    ("fault", "error"),
    {
        "index": IndexError,
        "item": IndexError,
        "divide": ZeroDivisionError,
        "divide element": ZeroDivisionError,
        "round": ValueError,
        "root": ValueError,
        "power": ValueError,
        "shape": ValueError,
        "asset": IndexError,
        "own": KeyError,
        "unassigned": UnboundLocalError,
    }.items(),
)
def test_errors_keep_their_type_and_name_the_tick(fault, error, compiled):
    with pytest.raises(error, match="Faulty failed at tick 2 of episode 0") as raised:
        bt.backtest(Faulty(fault=fault), prices(1, 2, 3), bounds=(-1, 1), compiled=compiled)
    assert isinstance(raised.value, bt.BtcoreError)
    assert ("compiled=False" if compiled and fault != "own" else __file__) in str(raised.value)


def test_plain_python_may_use_anything():
    class Anything(bt.Strategy):
        def setup(self, info):
            self.history = {"mids": []}

        def on_tick(self, ctx):
            self.history["mids"].append(ctx.mid())
            ctx.target(len(set(map(str, self.history["mids"]))))

    result = bt.backtest(Anything(), bt.feeds.from_prices([[1, 1, 2]] * 2), compiled=False)
    assert result.positions["position"].to_list() == [1, 1, 2] * 2
