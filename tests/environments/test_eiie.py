"""EIIE: what it learns, and that a replay runs the network that was trained."""

import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from safetensors import safe_open
from safetensors.numpy import save_file
from scripted_feeds import bars, reverting

import btcore as bt

torch = pytest.importorskip("torch")
COSTS = bt.Costs(bps=5)
SMALL = {"window": 8, "validations": 2, "costs": COSTS}


@pytest.fixture(scope="module")
def agent():
    return bt.learn.train("eiie", reverting(0, 3_000), iterations=300, **SMALL)


def growth(result):
    return np.log1p(result.metrics["mean_return"])


def test_it_learns_a_planted_pattern_and_beats_ucrp_out_of_sample_after_costs(agent):
    both = {"eiie": agent, "ucrp": bt.strategies.UCRP()}
    planted = bt.compare(both, reverting(1, 2_000, assets=7)).results
    assert planted["eiie"].terms.costs[0] == planted["ucrp"].terms.costs[0] == COSTS
    assert growth(planted["eiie"]) > growth(planted["ucrp"]) + 2
    assert agent.training["verdict"] == "profitable"
    unplanted = bt.compare(both, reverting(1, 2_000, assets=7, strength=0)).results
    assert growth(unplanted["eiie"]) < growth(unplanted["ucrp"])


@pytest.mark.filterwarnings("ignore:On the")
@pytest.mark.parametrize("compiled", [True, False])
def test_a_replay_holds_the_weights_that_torch_gives(compiled):
    feed = bars(ticks=60)
    options = SMALL | {"window": 20, "iterations": 20, "learning_rate": 0.02}
    trained = bt.learn.train("eiie", feed, **options)
    result = bt.backtest(trained, feed, costs=bt.Costs(), leverage=np.inf, compiled=compiled)
    held = result.positions["position"].to_numpy().reshape(-1, 2)
    equity = 1e6 + result.ticks["cumulative_pnl"].to_numpy()
    prices = torch.tensor(
        np.array([[s.columns[n] for n in ("close", "high", "low")] for s in feed.series])
    )
    tensors = {name: torch.tensor(each).double() for name, each in trained.model.tensors.items()}
    assert not held[:20].any()
    for tick in range(19, 59):
        close = prices[:, 0, tick]
        x = (prices[:, :, tick - 19 : tick + 1] / close[:, None, None] - 1) / trained.model.scale
        for name in ("near", "whole"):
            x = torch.conv1d(x, tensors[f"{name}.weight"], tensors[f"{name}.bias"]).relu()
        x = torch.cat([x[..., 0], (torch.tensor(held[tick]) * close / equity[tick])[:, None]], 1)
        scores = torch.cat(
            [x @ tensors["score.weight"][0] + tensors["score.bias"], tensors["cash"]]
        )
        weights = held[tick + 1] * close.numpy() / equity[tick]
        assert weights == pytest.approx(scores.softmax(0)[:2].numpy(), abs=1e-5)
    assert "no test of it. (times: 60)" in str(result)


def test_it_is_saved_and_replayed_in_a_new_process_without_torch(agent, tmp_path):
    path = agent.save(tmp_path / "eiie.safetensors")
    reverting(2, 100).to_frame().write_parquet(tmp_path / "feed.parquet")
    program = (
        "import sys, btcore as bt; agent, feed = sys.argv[1:]\n"
        "result = bt.backtest(bt.strategies.load(agent), bt.feeds.read(feed))\n"
        "print(result.metrics['total_pnl'], 'torch' in sys.modules)"
    )
    command = [sys.executable, "-c", program, path, tmp_path / "feed.parquet"]
    pnl = bt.backtest(agent, reverting(2, 100)).metrics["total_pnl"]
    assert subprocess.check_output(command, text=True).split() == [str(pnl), "False"]


def test_a_damaged_file_is_refused(agent, tmp_path):
    path = agent.save(tmp_path / "eiie.safetensors")
    with safe_open(path, "numpy") as file:
        header = file.metadata()
    save_file({**agent.model.tensors, "whole.bias": np.ones(3, np.float32)}, path, header)
    with pytest.raises(bt.BtcoreError, match=r"'whole\.bias' does not fit"):
        bt.strategies.load(path)


@pytest.mark.filterwarnings("ignore:On the")
def test_an_interrupted_training_resumes_to_the_same_weights(tmp_path):
    def train(**options):
        return bt.learn.train("eiie", reverting(0, 300), iterations=10, **SMALL, **options)

    def interrupt(done, total):
        if done == 7:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(checkpoint=tmp_path / "state", progress=interrupt)
    steps = []
    resumed = train(checkpoint=tmp_path / "state", progress=lambda done, _: steps.append(done))
    assert steps == [6, 7, 8, 9, 10]
    assert resumed.describe() == train().describe() != train(seed=1).describe()


@pytest.mark.filterwarnings("ignore:On the")
def test_an_asset_gets_no_weight_until_it_has_a_window_of_prices():
    closes = np.column_stack([reverting(0, 200).marks(asset) for asset in range(2)])
    closes[:50, 1] = np.nan
    feed = bt.feeds.from_frame(pl.DataFrame(closes, schema=["old", "new"]))
    result = bt.backtest(bt.learn.train("eiie", feed, iterations=4, **SMALL), feed)
    assert result.fills.group_by("asset").first().sort("tick")["tick"].to_list() == [7, 57]


@pytest.mark.filterwarnings("ignore:On the")
def test_training_is_not_paid_for_a_move_that_is_over_by_the_next_open():
    closes = reverting(0, 1_000, strength=0.6)
    time = np.datetime64("2024-01-02", "ns") + np.arange(1_000) * np.timedelta64(1, "h")
    frames = (
        pl.DataFrame(
            {"time": time, **dict.fromkeys(("open", "high", "low", "close"), closes.marks(n))}
        )
        for n in range(5)
    )
    gapping = bt.feeds.join(
        **dict(zip(closes.names, map(bt.feeds.from_frame, frames), strict=True))
    )
    tradable, gone = (
        -bt.learn.train("eiie", feed, iterations=150, **SMALL).curves["growth_loss"][-1]
        for feed in (closes, gapping)
    )
    assert gone < tradable / 3 and tradable > 2e-3


@pytest.mark.filterwarnings("ignore:On the")
@pytest.mark.parametrize("kind", ["quotes", "trades"])
def test_an_asset_that_ticks_seldom_offers_no_free_trade_between_its_rows(kind):
    """Its price only bounces: by less than the spread, or from one print to the next."""
    time = np.datetime64("2024-01-02T10:00", "ns") + np.arange(1_200) * np.timedelta64(1, "s")
    bouncing = 100 + np.random.default_rng(0).choice([-1.0, 1.0], 400)
    columns = {"bid": bouncing - 1.1, "ask": bouncing + 1.1}
    columns = columns if kind == "quotes" else {"price": bouncing, "size": 1.0}
    frames = {"time": time[::3], **columns}, {"time": time, "still": 100.0}
    seldom, often = (bt.feeds.from_frame(pl.DataFrame(each)) for each in frames)
    feed = bt.feeds.join(seldom=seldom, often=often)
    curves = bt.learn.train("eiie", feed, iterations=150, learning_rate=0.03, **SMALL).curves
    assert -curves["growth_loss"][-1] < 3e-4


def test_a_lucky_lead_on_random_walks_is_not_called_profitable():
    walks = reverting(5, 300, strength=0)
    with pytest.warns(UserWarning, match="no evidence of an edge"):
        agents = bt.learn.train_seeds("eiie", walks, range(3), iterations=10, **SMALL).values()
    assert max(each.curves["reward"].max() for each in agents) > 0
    assert {each.training["verdict"] for each in agents} == {"unproven"}
    assert all("no evidence" in str(bt.backtest(each, walks)) for each in agents)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"source": bt.feeds.RegimeOU.preset("theta")}, "needs a feed"),
        ({"source": bt.feeds.from_prices(np.ones(30))}, "too short"),
        ({"source": bt.feeds.from_prices(np.ones(300))}, "positive prices in a row that move"),
        ({"windw": 5}, "Did you mean 'window'"),
        ({"bounds": (0, 1)}, "no labels, recipe or bounds"),
        ({"learning_rate": 1e30}, "diverged"),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(bt.BtcoreError, match=message):
        bt.learn.train("eiie", **{"source": reverting(0, 200), **options})
