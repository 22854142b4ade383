"""Observations, actions and rewards, against values worked out by other means."""

import math

import numpy as np
import polars as pl
import pytest
from gymnasium import spaces
from scripted_feeds import bar_frame, bars

import btcore as bt
from btcore import gym, indicators


def run(env, actions):
    first, _ = env.reset(seed=0)
    steps = [env.step(action) for action in actions]
    return (
        np.array([first, *(step[0] for step in steps)]),
        [step[1] for step in steps],
        [step[4]["position"].tolist() for step in steps],
    )


def observed(frame):
    other = bt.feeds.from_frame(
        frame.with_columns(pl.col(pl.Float64).sqrt() * frame["open"][0] ** 0.5)
    )
    kinds = (
        indicators.RSI,
        indicators.MACD,
        indicators.ADX,
        indicators.OBV,
        lambda: indicators.EMA(9),
    )
    parts = [gym.Prices(4), gym.Bars(3, "a"), gym.Related({"a": 1, "b": -1}, 30)]
    parts += [gym.Indicator(kind(), "a") for kind in kinds]
    feed = bt.feeds.join(a=bt.feeds.from_frame(frame), b=other)
    return run(gym.TradingEnv(feed, observation=parts), np.zeros((len(frame) - 1, 2)))[0]


def test_observations_are_causal_and_of_unit_scale_at_any_price_level():
    frame = bar_frame(ticks=600)
    usual = observed(frame)
    sizes = np.delete(np.sqrt(np.square(usual[50:]).mean(axis=0)), 8 + 3)  # The latest close is 0.
    assert sizes.min() > 0.4 and sizes.max() < 2
    assert observed(bar_frame(ticks=600, level=1e-4)) == pytest.approx(usual, abs=1e-4)
    changed = observed(pl.concat([frame[:300], bar_frame(seed=1, ticks=600)[300:]]))
    assert np.array_equal(changed[:300], usual[:300])
    assert (changed[300] != usual[300]).sum() == usual.shape[1] - 1


def test_prices_are_changes_over_the_typical_move_and_stand_still_without_one():
    feed = bt.feeds.from_prices([math.nan, 10, 13, math.nan, 9])
    seen = run(gym.TradingEnv(feed, observation=gym.Prices(2)), np.zeros((4, 1)))[0]
    typical = math.sqrt((9 + 16) / 2)
    root = math.sqrt(2)
    expected = [[0, 0], [0, 0], [1, 1 / root], [1, 1 / root], [-4 / typical, -1 / typical / root]]
    assert seen == pytest.approx(np.array(expected))


def test_bars_are_distances_from_the_latest_close():
    frame = bar_frame(ticks=2)
    seen = run(gym.TradingEnv(bt.feeds.from_frame(frame), observation=gym.Bars(2)), [[0.0]])[0]
    (older, newer), volumes = frame[:, 1:5].to_numpy(), frame["volume"].to_numpy()
    move, volumes = abs(newer[3] - older[3]), volumes / np.sqrt(np.square(volumes).mean())
    expected = [
        *(newer - newer[3]) / move,
        volumes[1],
        *(older - newer[3]) / move / 2**0.5,
        volumes[0],
    ]
    assert seen[1] == pytest.approx(np.clip(expected, -10, 10), rel=1e-5)
    with pytest.raises(bt.BtcoreError, match="has no column 'open'"):
        gym.TradingEnv(observation=gym.Bars(2)).reset()


def test_regimes_are_filtered_and_not_smoothed():
    market = bt.feeds.RegimeOU(0, 100, [1, 3], dt=1, sigma_rates=-math.log(0.8) / 2)
    prices = np.array([0, 0, 0, 0, 0, 8]) * market.regimes.deviation[0]
    env = gym.TradingEnv(bt.feeds.from_prices(prices), observation=gym.Regimes(market))
    seen = run(env, np.zeros((5, 1)))[0]
    assert seen[4, 1] == pytest.approx(0.1 + 0.8 * 0.060, abs=1e-3)  # One step on from 0.060.
    assert seen[5, 1] == pytest.approx(0.9)


def test_the_account_shows_position_return_and_drawdown():
    feed = bt.feeds.from_prices([100, 110, 88])
    env = gym.TradingEnv(feed, observation=gym.Account(), bounds=(0, 8), cash=1000)
    expected = [[-1, 0, 0], [0, 0.04, 0], [0, -0.048, 88 / 1040]]
    assert run(env, [0, 0])[0] == pytest.approx(np.array(expected))


@pytest.mark.parametrize(
    ("part", "actions", "positions"),
    [
        (gym.Target(), [-1, 0, 0.5], [-2, 2, 4]),
        (gym.BuyHoldSell(), [2, 1, 0], [6, 6, -2]),
        (gym.BuyHoldSell(4), [2, 2, 0], [4, 6, 2]),
        (gym.Sizes(3), [0, 1, 2], [-2, 2, 6]),
        (gym.Sizes([0, 1, 5]), [2, 0, 1], [5, 0, 1]),
    ],
)
def test_actions_reach_their_positions(part, actions, positions):
    env = gym.TradingEnv("theta", observation=gym.Account(), action=part, bounds=(-2, 6))
    assert run(env, actions)[2] == [[each] for each in positions]


def test_weights_are_shares_of_equity():
    feed = bt.feeds.from_frame(pl.DataFrame({"x": [10.0] * 4, "y": [50.0] * 4}))
    env = gym.TradingEnv(feed, observation=gym.Account(), action=gym.Weights(), cash=1000)
    seen, _, positions = run(env, [[1, 0, 0], [-1, -1, -1]])
    assert np.array(positions) == pytest.approx(np.array([[50, 5], [0, 0]]))
    assert seen[1] == pytest.approx([0.5, 0.25, 0, 0])
    env = gym.TradingEnv(feed, observation=gym.Account(), action=gym.Weights(short=True), cash=1000)
    positions = run(env, [[0.2, -0.5], [-1, 1]])[2]
    assert np.array(positions) == pytest.approx(np.array([[20, -10], [-50, 10]]))


def test_an_asset_can_be_watched_without_being_traded():
    env = gym.TradingEnv(bars(), action=gym.Target("b"), compiled=False)
    assert run(env, [[1.0]])[2] == [[0, 10]]


PRICES, STEPS = [100, 104, 101, 99, 105, 103], np.array([8, -6, -4, 12, -4])
RETURNS = STEPS / (1000 + STEPS.cumsum() - STEPS)


@pytest.mark.parametrize(
    ("reward", "expected"),
    [
        (gym.LogReturn(100), 100 * np.log1p(RETURNS)),
        (gym.DifferentialSharpe(0.5), bt.metrics.differential_sharpe(RETURNS, 0.5).clip(-10, 10)),
        (
            [gym.PnL(), gym.InventoryPenalty(0.5), gym.DownsidePenalty(2), gym.DrawdownPenalty(3)],
            STEPS - 2 + 2 * STEPS.clip(max=0) - 3 * np.array([0, 6, 4, 0, 0]),
        ),
    ],
    ids=["log", "sharpe", "penalties"],
)
def test_rewards(reward, expected):
    feed = bt.feeds.from_prices(PRICES)
    env = gym.TradingEnv(feed, observation=gym.Account(), reward=reward, bounds=(-2, 2), cash=1000)
    for _ in range(2):
        assert run(env, [1.0] * 5)[1] == pytest.approx(np.nan_to_num(expected))


class Level(gym.Observation):
    def setup(self, info):
        return 2

    def observe(self, ctx, out):
        out[0], out[1] = ctx.mid(), math.nan
        if ctx.mid() == 13:
            ctx.target(1)
        if ctx.mid() == 14:
            out[2] = 1
        if ctx.mid() == 15:
            out[1] = out[0] / (out[0] - 15)


class BidBelow(gym.Action):
    def setup(self, info):
        return spaces.Discrete(3, start=1)

    def act(self, ctx, action):
        ctx.limit(1, ctx.mid() - action[0])


class Holding(gym.Reward):
    def score(self, ctx, pnl):
        return 1000 * ctx.position() + pnl


class Mistyped(Level):
    def observe(self, ctx, out):
        out[0] = ctx.mdi()


def test_a_part_that_does_not_compile_is_shown_with_its_line():
    with pytest.raises(
        bt.BtcoreError, match=r"(?s)Did you mean 'mid'.*ctx\.mdi\(\).*compiled=False"
    ):
        gym.TradingEnv(observation=Mistyped())


def test_without_compiling_a_part_may_use_any_python():
    class Keeping(Level):
        def observe(self, ctx, out):
            mids[ctx.tick] = ctx.mid()

    mids, feed = {}, bt.feeds.from_prices([5, 7, 6])
    assert run(gym.TradingEnv(feed, observation=Keeping(), compiled=False), [1, 0])[1] == [20, 0]
    assert mids == {0: 5, 1: 7, 2: 6}


@pytest.mark.parametrize("compiled", [True, False])
def test_users_write_parts_of_their_own(compiled):
    def made(prices):
        feed = bt.feeds.from_prices(prices)
        parts = {"observation": Level(), "action": BidBelow(), "reward": Holding()}
        return gym.TradingEnv(feed, compiled=compiled, **parts)

    seen, rewards, _ = run(made([100, 99, 96.5]), [3, 3])
    assert seen.tolist() == [[100, 0], [99, 0], [96.5, 0]]
    assert rewards == [0, 999.5]
    with pytest.raises(bt.BtcoreError, match="Only an action may"):
        run(made([100, 13, 100]), [1])
    with pytest.raises(IndexError, match="tick 1"):
        run(made([100, 14, 100]), [1])
    with pytest.raises(ZeroDivisionError, match="tick 1"):
        run(made([100, 15, 100]), [1])
