"""Agents at run time: the shipped ones, their files, and the compiled forward pass."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import save_file

import btcore as bt
from btcore.feeds.market import PRESETS
from btcore.strategies import Agent
from btcore.strategies.agents.model import KINDS
from btcore.strategies.catalogue import SHIPPED_FOLDER, shipped_agents

MARKET = bt.feeds.RegimeOU.preset("theta")
SHORT = MARKET.simulate(episodes=2, steps=300, seed=5)
PRICES = SHORT.marks(0).reshape(2, -1)


def positions(strategy, feed=SHORT, **terms):
    return bt.backtest(strategy, feed, **terms).history.position(0)


def test_every_kind_is_shipped_for_every_preset_in_under_two_megabytes():
    assert shipped_agents() == sorted(f"{kind}/{preset}" for kind in KINDS for preset in PRESETS)
    assert sum(file.stat().st_size for file in SHIPPED_FOLDER.rglob("*.*")) < 2_000_000


@pytest.mark.parametrize(
    ("preset", "ddpg", "band"),
    [("theta", 0.94, 0.99), ("theta-kappa", 0.94, 0.98), ("theta-kappa-sigma", 0.91, 0.97)],
)
def test_shipped_agents_come_near_the_optimum_without_beating_it(preset, ddpg, band):
    market = bt.feeds.RegimeOU.preset(preset)
    agents = {kind: bt.strategies.load(f"{kind}/{preset}") for kind in KINDS}
    results = bt.compare(agents, market.simulate(), keep="totals").results
    for kind, share in bt.optimum.shares(results).items():
        assert agents[kind].market == market
        assert (band if kind == "band" else ddpg) <= share.value <= 1.01, kind


def random_agent(kind, *, gru, head, actor, levels=1, features=1, **changes):
    """An agent with random weights, large enough to saturate some of its activations."""
    rng, tensors = np.random.default_rng(0), {}

    def add(weight, bias, inputs, outputs):
        tensors[weight] = rng.normal(0, 2 / inputs**0.5, (outputs, inputs)).astype(np.float32)
        tensors[bias] = rng.normal(0, 0.3, outputs).astype(np.float32)

    for layer, size in enumerate(gru):
        for side, inputs in (("ih", size if layer else features), ("hh", size)):
            add(f"gru.weight_{side}_l{layer}", f"gru.bias_{side}_l{layer}", inputs, 3 * size)
    summary = gru[-1] if kind == "hid-ddpg" else levels
    stacks = {"head": [gru[-1], *head, levels], "actor": [summary + 2, *actor, 1]}
    stacks.pop({"hid-ddpg": "head", "band": "actor"}.get(kind), None)
    for name, sizes in stacks.items():
        for layer in range(len(sizes) - 1):
            add(f"{name}.{2 * layer}.weight", f"{name}.{2 * layer}.bias", *sizes[layer : layer + 2])
    return Agent(replace(bt.strategies.load(f"{kind}/theta").model, tensors=tensors, **changes))


STUDY = {"window": 6, "centred": False, "forecasts_price": True, "snap": 0.0}


@pytest.mark.parametrize(
    "make",
    [
        *(lambda kind=kind: bt.strategies.load(f"{kind}/theta") for kind in KINDS),
        lambda: random_agent("hid-ddpg", gru=[10, 10], head=[], actor=[20] * 4, **STUDY),
        lambda: random_agent("reg-ddpg", gru=[20] * 3, head=[64, 64], actor=[64], **STUDY),
        lambda: random_agent("prob-ddpg", gru=[17], head=[5], actor=[], levels=19, snap=0.0),
        lambda: random_agent("band", gru=[1], head=[33], actor=[], features=3, window=3),
    ],
)
def test_the_compiled_forward_pass_equals_torch(make):
    pytest.importorskip("torch")
    from torch_agent import TorchAgent

    agent, prices = make(), PRICES[0]
    held = np.random.default_rng(1).uniform(-10, 10, len(prices))
    reference, window, scaler = TorchAgent(agent.model), agent.model.window, agent.model.scaler
    decisions = [
        reference.decide(*tick) for tick in zip(prices.tolist(), held.tolist(), strict=True)
    ]
    summaries = np.array([summary.tolist() for summary, _ in decisions[window:]])
    if agent.kind == "band":
        summaries *= scaler.step
    elif agent.kind == "reg-ddpg" and agent.model.forecasts_price:
        summaries = scaler.offset + summaries * scaler.scale
    elif agent.kind == "reg-ddpg":
        summaries = prices[window:, None] + summaries * scaler.step

    probe = agent.probe(prices, held)
    assert np.isnan(probe.summary[:window]).all()
    assert (probe.target[:window] == held[:window]).all()
    assert probe.summary[window:] == pytest.approx(summaries, abs=2e-5)
    targets = [target for _, target in decisions[window:]]
    assert probe.target[window:] == pytest.approx(targets, abs=5e-4)
    assert np.std(targets) > 0.01


@pytest.mark.parametrize("kind", KINDS)
def test_backtest_interpreter_and_probe_agree_and_cannot_see_ahead(kind):
    agent = bt.strategies.load(f"{kind}/theta")
    held = positions(agent)
    assert (held == positions(agent, compiled=False)).all()
    assert (held == agent.probe(PRICES).target.ravel()).all()
    changed = PRICES.copy()
    changed[0, 150:] = 2 - changed[0, 150:]
    after = positions(agent, bt.feeds.from_prices(changed))
    assert (after[:150] == held[:150]).all() and (after[301:] == held[301:]).all()
    assert (after != held).any()


def test_probes_give_probabilities_and_forecasts_that_fit_the_market():
    paths = MARKET.simulate(episodes=20, steps=500, seed=3).simulation.paths()
    chances = bt.strategies.load("prob-ddpg/theta").probe(paths.prices).summary
    assert chances.sum(-1) == pytest.approx(1, abs=1e-5)
    assert (chances.argmax(-1) == paths.theta_level).mean() > 0.75
    forecast = bt.strategies.load("reg-ddpg/theta").probe(paths.prices).summary[:, :-1, 0]
    assert (forecast - paths.prices[:, 1:]).std() < 0.9 * np.diff(paths.prices).std()


def test_a_saved_agent_gives_the_same_positions_in_a_new_process_without_torch(tmp_path):
    agent = bt.strategies.load("prob-ddpg/theta")
    path = agent.save(tmp_path / "mine.safetensors")
    script = """
import sys, btcore as bt
feed = bt.feeds.RegimeOU.preset("theta").simulate(episodes=2, steps=300, seed=5)
print(bt.backtest(bt.strategies.load(sys.argv[1]), feed).history.position(0).tolist())
assert "torch" not in sys.modules
sys.modules["torch"] = None
try:
    bt.learn.train("band", feed)
except bt.BtcoreError as error:
    sys.exit("btcore[train]" not in str(error))
sys.exit("It trained without torch.")
"""
    printed = subprocess.check_output([sys.executable, "-c", script, path])
    assert json.loads(printed) == positions(agent).tolist()
    with safe_open(path, "numpy") as file:
        header = json.loads(file.metadata()["btcore-agent"])
    assert header["scaler"]["offset"] == pytest.approx(1, abs=0.01)
    assert {"seed", "recipe", "settings", "market", "curves"} <= header["training"].keys()


def test_saving_replaces_another_file_only_when_told_to(tmp_path):
    band, other = (bt.strategies.load(f"{kind}/theta") for kind in ("band", "hid-ddpg"))
    path = band.save(tmp_path / "a.safetensors")
    band.save(path)
    with pytest.raises(bt.BtcoreError, match="overwrite=True"):
        other.save(path)
    assert bt.strategies.load(path).kind == "band"
    assert bt.strategies.load(other.save(path, overwrite=True)).kind == "hid-ddpg"
    with pytest.raises(bt.BtcoreError, match="Cannot write"):
        band.save(path / "below-a-file")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda header, tensors: header.update(version=2, new=1), "version 2.*Upgrade"),
        (lambda header, tensors: header.pop("scaler"), "no 'scaler'"),
        (lambda header, tensors: header["scaler"].update(scale=0), "scaler"),
        (lambda header, tensors: header["terms"].update(bounds=[1, 1]), "bounds"),
        (lambda header, tensors: header.update(kind="sac"), "kind"),
        (lambda header, tensors: header.update(window=10**12), "window"),
        (lambda header, tensors: header.update(window=1.5), "window"),
        (lambda header, tensors: tensors.pop("actor.2.bias"), "actor.2.bias"),
        (lambda header, tensors: tensors.pop("actor.4.weight"), "shape"),
        (lambda header, tensors: tensors["head.0.bias"].fill(np.nan), "finite"),
        (lambda header, tensors: tensors.update({"head.0.weight": np.ones((4, 9), "f")}), "shape"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(tmp_path, damage, message):
    with safe_open(SHIPPED_FOLDER / "reg-ddpg" / "theta.safetensors", "numpy") as file:
        header, names = json.loads(file.metadata()["btcore-agent"]), file.keys()
        tensors = {name: file.get_tensor(name).copy() for name in names}
    damage(header, tensors)
    save_file(tensors, tmp_path / "a.safetensors", {"btcore-agent": json.dumps(header)})
    with pytest.raises(bt.BtcoreError, match=f"a.safetensors.*{message}"):
        bt.strategies.load(tmp_path / "a.safetensors")


def test_what_is_no_agent_is_named(tmp_path):
    whole = (SHIPPED_FOLDER / "band" / "theta.safetensors").read_bytes()
    for content in (b"", b"time,price\n1,2\n", whole[:-9]):
        (tmp_path / "a").write_bytes(content)
        with pytest.raises(bt.BtcoreError, match="not a usable agent file"):
            bt.strategies.load(tmp_path / "a")
    with pytest.raises(bt.BtcoreError, match="Did you mean 'prob-ddpg/theta'"):
        bt.strategies.load("prob-ddpg/teta")


@pytest.mark.parametrize("kind", KINDS)
def test_far_from_its_training_prices_an_agent_goes_flat_and_the_summary_says_so(kind):
    agent = bt.strategies.load(f"{kind}/theta")
    assert not bt.backtest(agent, SHORT).notes
    prices = np.concatenate([PRICES[0], PRICES[1, :50] + 100])
    result = bt.backtest(agent, bt.feeds.from_prices(prices))
    held = result.history.position(0)
    assert held[300] and not held[301:].any()
    assert "outside the agent's training range" in str(result) and "times: 50" in str(result)


def test_other_terms_are_followed_and_stated():
    agent = bt.strategies.load("hid-ddpg/theta")
    result = bt.backtest(agent, SHORT, costs=bt.Costs(bps=3), bounds=(-2, 2))
    assert "0.05 per unit, but replayed with 3 bps" in str(result)
    assert "-10 to 10, but replayed with -2 to 2" in str(result)
    assert result.history.position(0) == pytest.approx(positions(agent) / 5, abs=1e-4)
    assert not result.metrics["orders_cut"]
    assert (positions(agent, bounds=(None, None)) == positions(agent)).all()


@pytest.mark.parametrize("kind", ["band", "prob-ddpg"])
def test_latency_delays_an_agents_positions_and_changes_none_of_its_decisions(kind):
    agent, feed = bt.strategies.load(f"{kind}/theta"), bt.feeds.from_prices(PRICES[0])
    assert positions(agent, feed, latency=3)[3:] == pytest.approx(positions(agent, feed)[:-3])


def test_the_band_widens_with_the_cost_in_whatever_form_it_comes():
    import polars as pl

    agent, prices = bt.strategies.load("band/theta"), PRICES[0]
    feed = bt.feeds.from_prices(prices)
    dear = positions(agent, feed, costs=bt.Costs(per_unit=0.08))
    assert np.abs(np.diff(dear)).sum() < np.abs(np.diff(positions(agent, feed))).sum()
    quotes = bt.feeds.from_frame(pl.DataFrame({"bid": prices - 0.03, "ask": prices + 0.03}))
    assert (positions(agent, quotes) == dear).all()
    assert (positions(agent, feed, costs=bt.Costs(per_order=1.6)) == dear).all()
    assert (positions(agent, feed, costs=bt.Costs(per_unit=4), multiplier=50) == dear).all()


def test_an_agent_waits_for_a_first_price_and_refuses_several_assets():
    import polars as pl

    agent, prices = bt.strategies.load("reg-ddpg/theta"), PRICES[0]
    late = positions(agent, bt.feeds.from_prices(np.append([np.nan] * 3, prices)))
    assert (late == np.append([0] * 3, agent.probe(prices).target)).all()
    with pytest.raises(bt.BtcoreError, match="trades one asset"):
        bt.backtest(agent, bt.feeds.from_frame(pl.DataFrame({"A": prices, "B": prices})))
