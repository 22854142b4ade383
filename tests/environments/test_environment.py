"""The environments: Gymnasium's rules, and the same ledger as a backtest."""

import copy
import math
import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from scripted_feeds import bars, quotes

import btcore as bt
from btcore.gym import (
    Account,
    BuyHoldSell,
    Prices,
    Sizes,
    TradingEnv,
    VectorTradingEnv,
    Weights,
)

COSTS = bt.Costs(per_unit=0.05)
ID = "btcore/Trading-v0"


class Replayed(bt.Strategy):
    targets: np.ndarray

    def on_tick(self, ctx):
        if ctx.tick < len(self.targets):
            for asset in range(ctx.assets):
                ctx.target(self.targets[ctx.tick, asset], asset)


def play(env, actions):
    steps = []
    for action in actions:
        steps.append(env.step(action))
        if steps[-1][2] or steps[-1][3]:
            break
    return steps


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"action": BuyHoldSell(), "compiled": False},
        {"source": bars(), "action": Weights(), "cash": 1e4, "steps": 20, "compiled": False},
    ],
    ids=["market", "discrete", "portfolio"],
)
def test_both_checkers_pass_without_a_warning(options):
    baselines = pytest.importorskip("stable_baselines3.common.env_checker")
    env = gymnasium.make(ID, costs=COSTS, **options)
    check_env(env.unwrapped)
    baselines.check_env(env)


SOURCES = {
    "market": ("theta-kappa", {"steps": 150}),
    "warm-up and close": ("theta", {"steps": 150, "warmup": 7, "close": "end"}),
    "quotes": (
        quotes(),
        {"steps": 150, "latency": "2500ms", "slippage": bt.Slippage(bps=2), "lot": 1},
    ),
    "bars": (bars(), {"multiplier": 5.0, "borrow": 0.05}),
    "two clocks": (bt.feeds.join(a=quotes(), b=quotes(seed=1, every=3)), {"steps": 100}),
}


@pytest.mark.parametrize(("source", "options"), SOURCES.values(), ids=SOURCES)
def test_rewards_sum_to_the_pnl_of_a_backtest_of_the_same_orders(source, options):
    terms = {"costs": bt.Costs(per_unit=0.05, bps=1, per_order=0.1), "bounds": (-8, 8)}
    env, warmup = TradingEnv(source, **terms, **options), options.get("warmup", 0)
    terms |= {name: value for name, value in options.items() if name != "steps"}
    for seed in range(3):
        env.reset(seed=seed)
        actions = np.random.default_rng(seed).uniform(-1, 1, (400, *env.action_space.shape))
        steps = play(env, actions)
        targets = np.pad(8 * actions[: len(steps)], ((warmup, 0), (0, 0)))
        result = bt.backtest(Replayed(targets=targets), env.episode(), **terms)
        pnl = result.metrics["total_pnl"]
        assert len(steps) == env.episode().ticks - warmup - 1
        assert result.metrics["fills"] > 50
        assert steps[-1][4]["pnl"] == pnl
        assert math.fsum(step[1] for step in steps) == pytest.approx(pnl, rel=1e-14)


def test_a_reward_is_the_new_position_times_the_next_move_less_the_fee():
    env = TradingEnv(bt.feeds.from_prices([100, 101, 99, 102]), costs=bt.Costs(per_unit=0.25))
    env.reset()
    steps = play(env, [[1.0], [-0.5], [7.0]])
    assert [step[1] for step in steps] == [10 - 2.5, 10 - 3.75, 30 - 3.75]
    assert [step[4]["position"][0] for step in steps] == [10, -5, 10]


@pytest.mark.parametrize(
    ("prices", "ending"),
    [
        ([100, 90, 210, 100], (2, True, False, -1100)),
        ([100, 90, 210], (2, True, False, -1100)),
        ([100, 90, 110, 100], (3, False, True, 0)),
    ],
)
def test_ruin_terminates_and_the_last_tick_truncates(prices, ending):
    env = TradingEnv(bt.feeds.from_prices(prices), cash=1000)
    env.reset()
    steps = play(env, [[-1.0]] * 5)
    assert (len(steps), *steps[-1][2:4], sum(step[1] for step in steps)) == ending
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step([0.0])


@pytest.mark.parametrize("options", [{}, {"latency": 2}], ids=["direct", "working orders"])
def test_each_of_a_vector_is_a_single_environment_through_resets(options):
    vector = gymnasium.make_vec(ID, 5, costs=COSTS, steps=20, **options)
    assert isinstance(vector, VectorTradingEnv)
    observations, _ = vector.reset(seed=1)
    firsts = set()
    for episode in range(2):
        feeds = [vector.episode(row) for row in range(5)]
        firsts |= {feed.marks(0)[1] for feed in feeds}
        singles = [TradingEnv(feed, costs=COSTS, **options) for feed in feeds]
        assert np.array_equal(observations, [each.reset()[0] for each in singles])
        for actions in np.random.default_rng(episode).uniform(-1, 1, (20, 5, 1)):
            *together, info = vector.step(actions)
            *apart, infos = zip(*map(TradingEnv.step, singles, actions), strict=True)
            assert all(map(np.array_equal, together, apart))
            assert info["pnl"].tolist() == [each["pnl"] for each in infos]
        assert together[3].all()
        observations, *rest, info = vector.step(np.ones((5, 1)))
        assert not np.any(rest) and not info["position"].any()
    assert len(firsts) == 10


@pytest.mark.parametrize("name", ["warm-up and close", "quotes", "two clocks"])
def test_plain_python_steps_as_compiled_code_does_through_ruin_and_resets(name):
    source, options = SOURCES[name]
    options = options | {"steps": 12, "cash": 3, "leverage": math.inf, "costs": COSTS}
    envs = [VectorTradingEnv(source, 3, compiled=each, **options) for each in (True, False)]
    assert np.array_equal(*(env.reset(seed=0)[0] for env in envs))
    endings = np.zeros(2)
    for actions in np.random.default_rng(0).uniform(-1, 1, (40, *envs[0].action_space.shape)):
        compiled, plain = (env.step(actions * [[0], [1], [1]]) for env in envs)
        np.testing.assert_allclose(plain[0], compiled[0], atol=1e-6)
        np.testing.assert_equal(plain[1:], compiled[1:])
        endings += np.sum(plain[2:4], axis=1)
    assert endings.all()


def test_the_other_modes_of_autoreset():
    feed, short = bt.feeds.from_prices([100, 90, 210, 100]), np.array([[-1.0], [0.0]])
    same = VectorTradingEnv(feed, 2, cash=1000, autoreset_mode="SameStep")
    first, _ = same.reset(seed=0)
    same.step(short)
    observations, rewards, terminated, _, info = same.step(short)
    assert (rewards.tolist(), terminated.tolist()) == ([-1200, 0], [True, False])
    assert np.array_equal(observations[0], first[0]) and info["final_obs"][0].any()
    assert (info["final_info"]["pnl"][0], info["_final_obs"].tolist()) == (-1100, [True, False])
    assert same.step(short)[3].tolist() == [False, True]

    manual = VectorTradingEnv(feed, 2, cash=1000, autoreset_mode="Disabled")
    manual.reset(seed=0)
    manual.step(short)
    ended = manual.step(short)[2]
    with pytest.raises(gymnasium.error.ResetNeeded):
        manual.step(short)
    manual.reset(options={"reset_mask": ended})
    _, rewards, _, truncated, _ = manual.step(short)
    assert (rewards.tolist(), truncated.tolist()) == ([100, 0], [False, True])


def test_gymnasiums_vector_wrappers_count_the_same_returns():
    vector = gymnasium.wrappers.vector.RecordEpisodeStatistics(
        VectorTradingEnv("theta", 3, steps=5)
    )
    vector.reset(seed=0)
    info = [vector.step(np.ones((3, 1))) for _ in range(11)][-1][4]
    assert info["episode"]["r"] == pytest.approx(info["pnl"])


def test_stretches_stay_within_an_episode_and_reach_every_start():
    env = TradingEnv(bt.feeds.from_prices(np.arange(10.0).reshape(2, 5)), steps=3)
    env.reset(seed=0)
    starts = set()
    for _ in range(50):
        env.reset()
        starts.add(env.episode().marks(0)[0])
    assert starts == {0, 1, 5, 6}
    env.reset(options={"episode": 1, "start": 1})
    assert env.episode().marks(0).tolist() == [6, 7, 8, 9]
    with pytest.raises(bt.BtcoreError, match="no episode fits"):
        env.reset(options={"start": 2})


def test_training_paths_are_not_those_of_a_test_with_the_same_seed():
    env = TradingEnv("theta", steps=10)
    env.reset(seed=0)
    test = bt.feeds.RegimeOU.preset("theta").simulate(episodes=1, steps=10, seed=0)
    assert env.episode().marks(0)[1] != test.marks(0)[1]


def test_a_copy_is_an_environment_of_its_own():
    env = TradingEnv("theta", costs=COSTS)
    copies = [copy.deepcopy(env), pickle.loads(pickle.dumps(env))]
    rewards = [(each.reset(seed=3), each.step([1.0])[1])[1] for each in (env, *copies)]
    assert len(set(rewards)) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"source": "thetta"}, "Did you mean 'theta'"),
        ({"source": np.ones(5)}, "needs a feed in memory"),
        ({"cost": COSTS}, "Did you mean 'costs'"),
        ({"seed": 1}, "Give it to reset"),
        ({"steps": 0}, "steps=0"),
        ({"source": bt.feeds.from_prices([1, 2, 3]), "steps": 3}, "longest has 3"),
        ({"bounds": (None, 5)}, "must be finite"),
        ({"action": Weights()}, "needs cash"),
        ({"action": Sizes([0, 20])}, "within the bounds"),
        ({"observation": Prices}, "pass an instance"),
        ({"observation": Account("nothing")}, "no asset 'nothing'"),
        ({"observation": bt.indicators.RSI()}, "give a btcore.gym.Observation"),
        ({"reward": bt.gym.LogReturn()}, "needs cash"),
        ({"latency": "1s"}, "no clock"),
        ({"steps": 10**9}, "over the limit"),
    ],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises(bt.BtcoreError, match=message):
        TradingEnv(**options)


@pytest.mark.parametrize(
    ("part", "action", "message", "compiled"),
    [
        (None, [math.nan], "tick 0 of its episode: the action is NaN", True),
        (None, [0.1, 0.2], "does not fit", True),
        (BuyHoldSell(), 3, "not one of", False),
        (BuyHoldSell(), 0.5, "not one of", False),
    ],
)
def test_bad_actions_are_refused(part, action, message, compiled):
    env = TradingEnv(action=part, compiled=compiled)
    env.reset()
    with pytest.raises(bt.BtcoreError, match=message):
        env.step(action)
    env.reset()
    assert env.step(1)[4]["position"] == (0 if part else 10)


def test_a_vector_refuses_transposed_actions_and_names_the_environment_that_failed():
    vector = VectorTradingEnv(bars(), 3)
    vector.reset(seed=0)
    with pytest.raises(bt.BtcoreError, match="does not fit"):
        vector.step(np.zeros((2, 3)))
    with pytest.raises(bt.BtcoreError, match="Environment 1 failed"):
        vector.step([[0, 0], [0, math.nan], [0, 0]])
    with pytest.raises(gymnasium.error.ResetNeeded):
        vector.step(np.zeros((3, 2)))
