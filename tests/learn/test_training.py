"""Tiny agents on problems whose answers are known."""

import json

import numpy as np
import polars as pl
import pytest
import torch

import btcore as bt
from btcore.cli.main import main
from btcore.errors import TrainingError
from btcore.learn.recurrent.recurrence import run_gru
from btcore.learn.recurrent.updates import bellman_target
from btcore.strategies.agents.model import KINDS

pytestmark = pytest.mark.filterwarnings("ignore:.*(no evidence of an edge|no effect on)")

# Each price is drawn afresh about 100, with a deviation of 0.02.
NOISE = bt.feeds.RegimeOU(100, 50, 0.2, dt=1)
COSTS = bt.Costs(per_unit=0.01)
TINY = {"gru_size": 8, "head_size": 16, "width": 16, "batch": 64, "unroll": 4, "validations": 4}


def train(kind, source=NOISE, iterations=200, **options):
    first = iterations if kind in ("prob-ddpg", "reg-ddpg") else 0
    size = {"iterations": iterations, "encoder_iterations": first, "validation_ticks": 4_000}
    return bt.learn.train(kind, source, **{"costs": COSTS} | TINY | size | options)


def weights(agent):
    return {name: values.tobytes() for name, values in agent.model.tensors.items()}


def noise(ticks, seed=0):
    return 100 + 0.02 * np.random.default_rng(seed).normal(size=ticks)


@pytest.mark.parametrize(
    ("kind", "bounds"), [*zip(KINDS, [(-10, 10), (0, 3), (-1, 500), (-10, 10)], strict=True)]
)
def test_each_kind_finds_the_known_band(kind, bounds):
    """With independent prices h is 100 - price: buy a cost below 100, and sell a cost above."""
    agent = train(kind, bounds=bounds)
    prices = noise(20_000)
    signals = np.where(prices < 99.99, bounds[1], np.where(prices > 100.01, bounds[0], np.nan))
    best = pl.Series(signals).fill_nan(None).forward_fill().fill_null(0).to_numpy()
    optimum = best[:-1] @ np.diff(prices) - 0.01 * np.abs(np.diff(best, prepend=0)).sum()
    result = bt.backtest(agent, bt.feeds.from_prices(prices))
    assert 0.93 < result.metrics["total_pnl"] / optimum < 1.01
    assert agent.training["verdict"] == "profitable" and not result.notes
    if kind == "band":
        assert np.abs(agent.probe(prices).summary[:, 0] - (100 - prices)).mean() < 0.002


def test_under_a_fee_per_order_an_actor_makes_no_partial_trades():
    agent = train("hid-ddpg", costs=bt.Costs(per_order=0.2))
    assert set(agent.probe(noise(2_000)).target) - {0} == {-10, 10}


def test_the_band_looks_beyond_the_next_tick_in_a_slow_market():
    """The next move is never expected to cover the cost, yet trading pays."""
    market = bt.feeds.RegimeOU(0, 0.01, 0.05, dt=1)
    agent = train("band", market, 400, costs=bt.Costs(per_unit=0.05), validation_ticks=40_000)
    result = bt.backtest(agent, market.simulate(episodes=100), keep="totals")
    assert agent.training["settings"]["stride"] > 1
    assert bt.optimum.shares({"band": result})["band"].value > 0.85


def test_a_seed_gives_the_same_bits_on_any_threads_and_leaves_torch_as_it_was():
    threads, state = torch.get_num_threads(), torch.get_rng_state()
    first = train("hid-ddpg", iterations=40, seed=3)
    assert torch.get_num_threads() == threads and (torch.get_rng_state() == state).all()
    torch.set_num_threads(threads + 1)
    torch.set_default_dtype(torch.float64)
    try:
        with torch.no_grad():
            again = train("hid-ddpg", iterations=40, seed=3)
    finally:
        torch.set_num_threads(threads)
        torch.set_default_dtype(torch.float32)
    assert weights(again) == weights(first) != weights(train("hid-ddpg", iterations=40, seed=4))


@pytest.mark.parametrize(("kind", "stop"), [("reg-ddpg", 25), ("reg-ddpg", 45), ("hid-ddpg", 25)])
def test_an_interrupted_run_resumes_to_the_same_bits(tmp_path, kind, stop):
    def interrupt(done, total):
        if done == stop:
            raise KeyboardInterrupt

    options, seen = {"iterations": 40, "checkpoint": tmp_path / "run"}, []
    with pytest.raises(KeyboardInterrupt):
        train(kind, progress=interrupt, **options)
    resumed = train(kind, progress=lambda done, total: seen.append(done), **options)
    whole = train(kind, iterations=40)
    assert seen[0] == stop - 4
    assert weights(resumed) == weights(whole) == weights(train(kind, **options))
    assert resumed.training == whole.training


def test_a_checkpoint_of_another_run_or_another_file_is_left_alone(tmp_path):
    path = tmp_path / "run"
    train("band", iterations=40, checkpoint=path)
    saved = path.read_bytes()
    others = {"seed": 1, "costs": bt.Costs(), "gamma": 0.5, "source": bt.feeds.RegimeOU(1, 2, 3)}
    for name, value in others.items():
        with pytest.raises(TrainingError, match="is of another run"):
            train("band", iterations=40, checkpoint=path, **{name: value})
    assert path.read_bytes() == saved
    path.write_bytes(saved.replace(b'1}"}', b'7}"}'))
    with pytest.raises(TrainingError, match=r"version 7.*Upgrade"):
        train("band", iterations=40, checkpoint=path)
    path.write_text("my notes")
    with pytest.raises(TrainingError, match="not a usable training checkpoint"):
        train("band", iterations=40, checkpoint=path)
    assert path.read_text() == "my notes"


def test_the_best_checkpoint_is_kept_and_its_validation_is_what_a_backtest_gives():
    prices = noise(3_000)
    feed = bt.feeds.from_frame(pl.DataFrame({"bid": prices - 0.004, "ask": prices + 0.004}))
    terms = {"costs": bt.Costs(per_unit=0.01, bps=0.2, per_order=0.1), "multiplier": 5}
    agent = train("band", feed, validations=20, **terms)
    curves = agent.curves.with_columns(merit=pl.col("reward") - pl.col("error"))
    best = curves.filter(pl.col("merit") == pl.col("merit").max()).row(-1, named=True)
    assert agent.training["kept_iteration"] == best["iteration"] < 200
    pnl = bt.backtest(agent, feed.split(2_400)[1]).history.pnl
    last_trade = 20 * 5 * 0.01  # No step follows the last tick, so validation leaves it out.
    assert pnl[-1] == pytest.approx(599 * best["reward"], abs=last_trade)
    assert pnl[-1] > 20 * last_trade


def test_the_scaler_and_the_weights_know_nothing_of_the_validation_ticks():
    def trained(later):
        prices = np.append(np.tile([1.0, 3.0], 400), np.tile(later, 100))
        return train("band", bt.feeds.from_prices(prices), 40, keep="last", snap=0.0)

    with pytest.warns(UserWarning, match="outside"):
        agent = trained([11.0, 13.0])
    assert agent.model.scaler.apply(np.array([11, 13])).tolist() == [9, 11]
    assert weights(agent) == weights(trained([3.0, 1.0]))


@pytest.mark.parametrize(("paths", "size", "layers"), [(1, 1, 1), (70, 5, 3), (128, 32, 1)])
def test_the_compiled_gru_has_torchs_values_and_gradients(paths, size, layers):
    with torch.random.fork_rng():
        torch.manual_seed(0)
        gru, features = torch.nn.GRU(3, size, layers), 3 * torch.randn(9, paths, 3)
        carried, slopes = torch.randn(layers, paths, size), torch.randn(9, paths, size)
    outcomes = []
    for hidden, last in (gru(features, carried), run_gru(gru, features, carried)):
        gradients = torch.autograd.grad((hidden * slopes).sum() + last.sum(), [*gru.parameters()])
        outcomes.append([hidden, last, *gradients])
    torch.testing.assert_close(*outcomes, rtol=1e-4, atol=1e-4)


def test_the_target_bootstraps_on_truncation_but_not_on_ruin():
    reward, later = torch.ones(2), torch.full((2,), 10.0)
    ruined = torch.tensor([False, True])
    assert bellman_target(reward, later, 0.99, ruined).tolist() == pytest.approx([10.9, 1])
    with pytest.raises(ValueError, match="broadcast"):
        bellman_target(reward[:, None], later, 0.99)


def test_a_nan_loss_stops_training():
    with pytest.raises(TrainingError, match=r"diverged after \d+ iterations.*learning_rate"):
        train("hid-ddpg", learning_rate=1e12)


def test_a_constant_position_is_a_collapse():
    rising = bt.feeds.from_prices(np.tile(np.arange(500.0), (5, 1)))
    with pytest.raises(TrainingError, match="collapsed: the agent holds 10 whatever"):
        train("band", rising, 100)


def test_staying_flat_is_a_collapse_where_there_is_an_edge():
    with pytest.raises(
        TrainingError, match=r"collapsed: .* stays flat, though a simple rule earns"
    ):
        train("hid-ddpg", iterations=4, learning_rate=0, snap=1)


@pytest.mark.parametrize("kind", KINDS)
def test_staying_flat_is_right_where_costs_exceed_the_edge(kind):
    with pytest.warns(UserWarning, match="stayed flat"):
        agent = train(kind, costs=bt.Costs(per_unit=0.5))
    result = bt.backtest(agent, NOISE.simulate(episodes=5))
    assert agent.training["verdict"] == "flat"
    assert "edge above the costs" in str(result)
    # An actor holds only as exactly as it was fitted, and may slip at a rare extreme price.
    assert result.metrics["fills"] <= (0 if kind == "band" else 2)


def no_edge(feed):
    with pytest.warns(UserWarning, match="stayed flat|no evidence"):
        return train("band", feed, costs=bt.Costs(per_unit=0.002))


def test_the_bounce_of_trades_is_no_edge_though_the_same_prices_have_one():
    prices = noise(6_000)
    time = np.datetime64("2024-01-02T10:00", "ns") + np.arange(6_000) * np.timedelta64(1, "s")
    assert train("band", bt.feeds.from_prices(prices)).training["verdict"] == "profitable"
    no_edge(bt.feeds.from_frame(pl.DataFrame({"time": time, "price": prices, "size": 1.0})))


def test_a_wide_spread_is_a_cost():
    prices = noise(6_000)
    agent = no_edge(bt.feeds.from_frame(pl.DataFrame({"bid": prices - 0.5, "ask": prices + 0.5})))
    assert agent.training["verdict"] == "flat"


@pytest.mark.parametrize("gap", ["night", "break", "episode"])
def test_no_step_crosses_a_night_a_break_or_an_episode_edge(gap):
    """Each day is a random walk, and jumps of 1 lie between days."""
    days = np.random.default_rng(0).normal(0, 0.01, (60, 100)).cumsum(1)
    days += np.arange(60)[:, None] % 2
    hours = np.arange(60)[:, None] * (24 if gap == "night" else 6) * 60 + np.arange(100)
    time = np.datetime64("2024-01-02T10:00", "ns") + hours.ravel() * np.timedelta64(1, "m")
    nights = bt.feeds.from_frame(pl.DataFrame({"time": time, "A": days.ravel()}))
    agent = no_edge(bt.feeds.from_prices(days) if gap == "episode" else nights)
    assert agent.model.scaler.move == pytest.approx(0.01, rel=0.05)
    assert agent.curves["encoder_loss"].max() < 2


def test_daily_closes_are_one_stretch():
    time = np.datetime64("2015-01-01") + np.arange(2_000)
    feed = bt.feeds.from_frame(pl.DataFrame({"time": time, "A": noise(2_000)}))
    assert train("reg-ddpg", feed).training["verdict"] == "profitable"


def test_a_replay_of_the_training_period_says_that_it_is_no_test():
    time = np.datetime64("2015-01-01") + np.arange(1_500)
    feed = bt.feeds.from_frame(pl.DataFrame({"time": time, "A": noise(1_500)}))
    past, later = feed.split(1_000)
    agent = train("band", past, 60)
    assert "no test of it. (times: 1,000)" in str(bt.backtest(agent, feed))
    assert "no test" not in str(bt.backtest(agent, later))


def test_prob_ddpg_learns_a_feeds_labels():
    labels = np.arange(8_000) // 100 % 2
    prices = noise(8_000) + 0.1 * labels
    frame = pl.DataFrame({"bid": prices, "ask": prices, "regime": labels})
    agent = train("prob-ddpg", bt.feeds.from_frame(frame), 100, labels="regime")
    assert (agent.probe(prices).summary.argmax(-1) == labels).mean() > 0.97
    same = train("prob-ddpg", bt.feeds.from_prices(prices), 100, labels=labels)
    assert weights(same) == weights(agent)


@pytest.mark.parametrize("kind", ["hid-ddpg", "prob-ddpg", "reg-ddpg"])
def test_the_paper_recipe_is_the_studys_and_learns(kind):
    from btcore.learn.settings import choose_settings

    paper = choose_settings(kind, "paper", {})
    assert (paper.iterations, paper.batch, paper.actor_steps) == (10_000, 512, 5)
    assert paper.span == paper.window + 2 == (52 if kind == "reg-ddpg" else 12)
    quick = {"window": 2, "gru_layers": 1, "head_layers": 0, "layers": 1, "actor_steps": 1}
    quick |= {"unroll": 1, "gru_size": 4, "learning_rate": 0.1, "saturation_penalty": 0.1}
    # Without costs the right position depends on the price alone, which a plain critic soon sees.
    quick |= {"costs": bt.Costs(), "gamma": 0, "noise_floor": 1}
    agent = train(kind, NOISE, 200, recipe="paper", bounds=(-50, 50), **quick)
    assert np.corrcoef(agent.probe(noise(500)).target[2:], noise(500)[2:])[0, 1] < -0.7
    assert agent.training["kept_iteration"] == 200


FEED = bt.feeds.from_prices(noise(1_000))


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("prob-ddgp", {}, "Did you mean 'prob-ddpg'"),
        ("band", {"recipe": "paper"}, "no band agent"),
        ("band", {"recipe": "tunned"}, "Did you mean 'tuned'"),
        ("band", {"learning_rat": 1}, "Did you mean 'learning_rate'"),
        ("band", {"gamma": 2}, "gamma=2: give a number from 0 to 1"),
        ("band", {"batch": 2.5}, "whole number"),
        ("band", {"batch": 10**6, "unroll": 10**4}, "limit"),
        ("band", {"moves": "no"}, "True or False"),
        ("band", {"keep": "all"}, "'best' or 'last'"),
        ("band", {"device": "cuda:99"}, "device='cuda:99' cannot be used"),
        ("band", {"bounds": (None, 3)}, "finite bounds"),
        ("band", {"bounds": (1, 3)}, "include 0"),
        ("band", {"costs": 0.05}, "say which kind"),
        ("band", {"seed": -1}, "seed=-1"),
        ("band", {"source": [1.0, 2.0]}, "Cannot train on a list"),
        ("band", {"source": bt.feeds.from_prices(noise(30))}, "too short"),
        ("band", {"source": bt.feeds.from_prices([np.nan] * 30)}, "too short"),
        ("band", {"source": bt.feeds.from_prices(np.ones(900))}, "never move"),
        ("band", {"source": FEED, "labels": np.zeros(1_000)}, "Only prob-ddpg"),
        ("prob-ddpg", {"source": FEED}, "Give labels"),
        ("prob-ddpg", {"source": FEED, "labels": [0, 1]}, "2 labels for 1,000 ticks"),
        ("prob-ddpg", {"source": FEED, "labels": np.full(1_000, 0.5)}, "number the regimes"),
        ("prob-ddpg", {"source": FEED, "labels": "state"}, "no such column"),
    ],
)
def test_bad_input_is_refused_with_a_remedy(kind, options, message):
    with pytest.raises(bt.BtcoreError, match=message):
        bt.learn.train(kind, **{"source": NOISE} | options)


def test_the_command_saves_an_agent_but_never_a_collapsed_one(tmp_path, monkeypatch, capsys):
    def btcore(line):
        with pytest.raises(SystemExit) as ended:
            main(line.split())
        return ended.value.code or capsys.readouterr().out

    monkeypatch.chdir(tmp_path)
    line = "train hid-ddpg --feed theta --cost-per-unit 0.02 --min-position 0 --max-position 4"
    line += " --set iterations=100 --set validation_ticks=4000 --set validations=2"
    assert "diverged" in btcore(f"{line} --set learning_rate=1e12")
    assert "Did you mean 'gamma'" in btcore(f"{line} --set gama=1")
    assert "no effect on band" in btcore("train band --feed theta --set actor_steps=2")
    assert not list(tmp_path.rglob("*.*"))
    assert "kept" in btcore(line)
    assert [file.name for file in tmp_path.rglob("*.*")] == ["hid-ddpg-theta.safetensors"]
    assert "--overwrite" in btcore(line)
    assert json.loads(btcore(f"{line} --overwrite --json"))["verdict"] == "profitable"
    summary = btcore("run hid-ddpg-theta --episodes 2 --no-report")
    assert "Costs: 0.02 per unit. Bounds: 0 to 4." in summary
