"""Sound strategies pass, whatever they need, and what cannot be judged does not."""

import functools
import inspect
import math
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import btcore as bt
from btcore.strategies import Trained
from btcore.strategies.catalogue import shipped_agents
from btcore.testing import Inconclusive, check
from btcore.workspace.lookup import find_strategies

ROOT = Path(__file__).parents[2]
planted = bt.testing.load(Path(__file__).with_name("planted.py"))
QUICK = {"compiled": False, "examples": 3}

# A built-in strategy that cannot be made without arguments needs a line here.
ARGUMENTS = {
    "BayesOptimal": lambda: {"market": "theta"},
    "Hold": lambda: {"quantities": [1, -2]},
    "Spread": lambda: {"strategy": bt.strategies.ZScore(), "weights": {"A": 1, "B": -2}},
    "TurbulenceGuard": lambda: {"strategy": bt.strategies.UCRP()},
}
BUILT_IN = [
    name
    for name in bt.strategies.__all__
    if inspect.isclass(getattr(bt.strategies, name))
    and not issubclass(getattr(bt.strategies, name), Trained)
]


@pytest.mark.parametrize("name", BUILT_IN)
def test_every_built_in_strategy_passes(name):
    strategy = getattr(bt.strategies, name)(**ARGUMENTS.get(name, dict)())
    assert check(strategy, examples=12).traded >= 6


@pytest.mark.parametrize("name", shipped_agents())
def test_every_shipped_agent_passes(name):
    examples = 12 if name.endswith("/theta") else 3  # The others run the same code.
    assert check(bt.strategies.load(name), examples=examples).traded >= examples / 2


@pytest.mark.parametrize("path", sorted(ROOT.glob("strategies/*.py")), ids=lambda path: path.stem)
def test_every_example_passes(path):
    (strategy,) = find_strategies([str(path)], {}).values()
    assert check(strategy, examples=12).traded >= 6


def trading_when(condition):
    class Needy(bt.Strategy):
        def on_tick(self, ctx):
            ctx.target(1 if condition(ctx) else 0, 0)

    return Needy()


@pytest.mark.parametrize(
    ("condition", "data"),
    [
        (lambda ctx: ctx.tick > 5_000, "10,"),
        (lambda ctx: ctx.mid(3) > ctx.mid(0), "4 asset"),
        (lambda ctx: ctx.column("high") > ctx.mid(), "of bars"),
        (lambda ctx: ctx.column("size") > 4, "of trades"),
        (lambda ctx: ctx.bid_size(0, 7) > ctx.ask_size(), "of quotes"),
        (lambda ctx: ctx.bid_size(1) > ctx.ask_size(2), "of quotes for 3 asset"),
        (lambda ctx: ctx.ask() > ctx.bid(), "of quotes"),
        (lambda ctx: ctx.time // 10**9 % 86_400 < 3_600, "ticks"),
        (lambda ctx: ctx.equity > 1_000, "ticks"),
        (lambda ctx: ctx.mid() < 2, "at 0.5 to 1.5"),
        (lambda ctx: ctx.random() < 0.5, "ticks"),
    ],
)
def test_what_a_strategy_needs_is_worked_out(condition, data):
    assert data in check(trading_when(condition), **QUICK).data


def test_a_strategy_that_never_trades_is_inconclusive_until_it_is_given_what_it_needs():
    strategy = trading_when(lambda ctx: 1e6 < ctx.mid() < 2e6)
    with pytest.raises(Inconclusive, match="never traded") as caught:
        check(strategy, ticks=50, **QUICK)
    assert isinstance(caught.value, AssertionError)
    assert check(strategy, prices=(1e6, 2e6), **QUICK).fills
    assert "given feed" in check(strategy, bt.feeds.from_prices([1.5e6, 1.6e6]), **QUICK).data


def test_assets_can_be_named():
    class Named(bt.Strategy):
        def setup(self, info):
            self.asset = info.names.index("QQQ")

        def on_tick(self, ctx):
            ctx.target(1, self.asset)

    assert check(Named(), assets=["SPY", "QQQ"], kind="bars", interval="1d", **QUICK).fills


@pytest.mark.parametrize(
    "feed",
    [
        lambda: bt.feeds.read(ROOT / "feeds/simulated_bars.csv"),
        lambda: bt.feeds.stream(ROOT / "feeds/simulated_a"),
        lambda: bt.feeds.RegimeOU.preset("theta"),
    ],
)
def test_a_given_feed_is_used_with_the_given_terms(feed):
    terms = {"close": "end", "latency": 1, "warmup": 5, "cash": 1e6, "lot": 0.5}
    assert check(bt.strategies.ZScore(window=10), feed(), examples=11, **terms).traded > 5


def by_pandas(frame):
    table = frame.select("tick", "asset", "mid").to_pandas()
    return table.assign(signal=table.mid - table.groupby("asset").mid.shift(3)).dropna()


@pytest.mark.parametrize(
    ("strategy", "options"),
    [
        (planted.Signal(), {"features": {"signal": planted.last_move}}),
        (planted.Signal(), {"features": planted.last_volume}),  # Its label peeks, but is not read.
        (planted.Signal(), {"features": by_pandas}),
        (planted.FromArray(), {"features": {"signal": planted.last_move}}),
        (planted.FromArray(back=1), {"features": {"signal": planted.next_move}}),
        (lambda feed: planted.FromArray(signal=planted.last_move(feed.marks(0))), {}),
    ],
)
def test_features_of_the_past_pass(strategy, options):
    passed = check(strategy, examples=10, ticks=60, compiled=False, **options)
    assert passed.fills and not passed.notes


def test_precomputed_values_without_their_function_are_not_taken_on_trust():
    path = 100 + np.random.default_rng(0).normal(size=400).cumsum()
    peeking = planted.FromArray(signal=planted.next_move(path))
    for feed in (bt.feeds.from_prices(path), None):
        with pytest.raises(Inconclusive, match="'signal': function"):
            check(peeking, feed, **QUICK)
    frame = pl.DataFrame({"price": path, "signal": planted.next_move(path)})
    with pytest.warns(UserWarning, match="Not checked: look-ahead within the column signal"):
        check(planted.Signal(), bt.feeds.from_frame(frame), **QUICK)


PATH = 100 + np.random.default_rng(0).normal(size=252).cumsum()


class Reader(bt.Strategy):
    def __init__(self, moves, read=np.asarray):
        super().__init__()
        self.moves, self.read = moves, read

    def setup(self, info):
        self.signal = self.read(self.moves)

    def on_tick(self, ctx):
        if ctx.tick < len(self.signal):
            ctx.target(np.sign(self.signal[ctx.tick]))


@pytest.mark.parametrize(
    ("strategy", "ticks"),
    [
        (Reader(np.diff(PATH)), 252),
        (Reader(np.diff(PATH)), 60),
        (Reader(np.diff(PATH)), None),
        (type("Installed", (Reader,), {"__module__": "pluggy"})(np.diff(PATH)), 60),
        (Reader(np.diff(PATH).tolist()), 60),
        (Reader(pl.Series(np.diff(PATH))), 60),
        (Reader({"A": np.diff(PATH)}, lambda moves: moves["A"]), 60),
        (Reader(bt.feeds.from_prices(PATH), lambda feed: np.diff(feed.marks(0))), 60),
        (bt.strategies.Spread(strategy=Reader(np.diff(PATH)), weights=[1]), 60),
    ],
)
def test_the_next_move_is_not_passed_however_it_is_held(strategy, ticks):
    feed = ticks and bt.feeds.from_prices(PATH[:ticks])
    with pytest.raises(Inconclusive, match="moves seems to have a value for each tick"):
        check(strategy, feed, compiled=False, examples=1)


MOVES = np.diff(PATH, append=0)


class FromGlobal(bt.Strategy):
    def on_tick(self, ctx):
        ctx.target(np.sign(MOVES[ctx.tick % len(MOVES)]))


@functools.cache
def move_at(tick):
    return MOVES[tick % len(MOVES)]


def from_closure(moves):
    return trading_when(lambda ctx: moves[ctx.tick % len(moves)] > 0)


@pytest.mark.parametrize(
    ("strategy", "options", "name"),
    [
        (FromGlobal(), {}, "MOVES"),
        (FromGlobal(), {"feed": None}, "MOVES"),
        (from_closure(MOVES), {}, "moves"),
        (trading_when(lambda ctx: move_at(ctx.tick) > 0), {}, "MOVES"),
        (Reader(252, lambda count: np.random.default_rng(0).normal(size=count)), {}, "signal"),
        (lambda feed: Reader(MOVES), {}, "MOVES"),
        (planted.Signal(), {"features": {"signal": lambda mids: MOVES[: len(mids)]}}, "MOVES"),
    ],
)
def test_nor_if_it_comes_from_outside_or_is_loaded_in_setup(strategy, options, name):
    options = {"feed": bt.feeds.from_prices(PATH), "compiled": False, "examples": 1} | options
    with pytest.raises(Inconclusive, match=f"{name} seems to have a value for each tick"):
        check(strategy, **options)


def test_weights_as_long_as_a_window_are_not_taken_for_a_feature():
    class Weighted(bt.Strategy):
        window: int = 260

        def setup(self, info):
            self.weights = np.linspace(1, 2, self.window)

        def on_tick(self, ctx):
            ctx.target(self.weights[ctx.tick % self.window])

    assert check(Weighted(), compiled=False, examples=1).fills


@pytest.mark.parametrize("values", [np.ones(100), np.diff(PATH)[:20]])
def test_a_buffer_or_a_short_array_is_not_taken_for_a_feature(values):
    assert check(Reader(values), bt.feeds.from_prices(PATH[:60]), compiled=False, examples=1).fills


def test_a_feature_that_is_never_used_is_inconclusive():
    with pytest.raises(Inconclusive, match="'signl' is neither"):
        check(planted.Signal(), features={"signl": planted.next_move}, **QUICK)


def test_a_log_outside_the_strategy_is_no_leak():
    log = list(range(1_000))
    assert check(trading_when(lambda ctx: not log.append(ctx.tick)), **QUICK).fills


def test_a_tie_that_rounding_tips_is_noted_and_not_failed():
    class AboveMean(bt.Strategy):
        def setup(self, info):
            self.recent = np.zeros(50)

        def on_tick(self, ctx):
            if not math.isnan(ctx.mid()):
                self.recent[ctx.tick % 50] = ctx.mid()
                ctx.target(np.sign(ctx.mid() - self.recent.mean()))

    assert "turn on rounding" in str(check(AboveMean(), examples=4))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"without": "gaped"}, "Did you mean 'gapped'"),
        ({"kind": "bar"}, "Did you mean 'bars'"),
        ({"cots": 1}, "Did you mean 'costs'"),
        ({"examples": 0}, "examples=0"),
        ({"ticks": 10**9}, "the limit is"),
        ({"assets": 10**9}, "1 to 1,000 assets"),
        ({"prices": (2, 1)}, "lowest and highest"),
        ({"features": {"signal": np.zeros(3)}}, "and not their values"),
        ({"features": {"signal": np.diff}}, "one value for each row"),
        ({"features": lambda frame: np.zeros(len(frame))}, "features={'name': function}"),
        ({"feed": [1, 2]}, "not a feed"),
        ({"feed": bt.feeds.from_prices([1, 2]), "kind": "bars"}, "for made-up feeds"),
        ({"strategy": 3}, "cannot be checked"),
    ],
)
def test_bad_arguments_are_errors_and_not_verdicts(options, words):
    with pytest.raises(bt.BtcoreError, match=words) as caught:
        check(**{"strategy": bt.strategies.ZScore(), "compiled": False} | options)
    assert not isinstance(caught.value, AssertionError)
