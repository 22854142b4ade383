import json
import shlex
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from safetensors import safe_open
from safetensors.numpy import save_file
from scripted import START, timed
from swept import Hold

import btcore as bt
from btcore.cli.main import main
from btcore.strategies import ZScore

ROOT = Path(__file__).parents[2]
SPREAD = bt.feeds.RegimeOU(theta=(4.9, 5.1), kappa=0.7, sigma=0.06, dt=1, theta_rates=0.01)
FEES = bt.Costs(per_unit=0.002)
QUICK = {"batch": 32, "validations": 5}
SAMPLE = f"pairs {ROOT}/feeds/simulated_a {ROOT}/feeds/simulated_b"


def mids(seed, ticks=12_000):
    """B swings widely, which pins the weights down."""
    b = np.random.default_rng(seed).normal(0, 0.1, ticks).cumsum()
    b += 100 + 40 * np.sin(np.arange(ticks) / 500)
    return 2 * b + SPREAD.simulate(episodes=1, steps=ticks - 1, seed=seed).marks(0), b


def quoted(a, b):
    """From midnight, a tick a second, with quotes a cent wide."""
    seconds = np.arange(len(a)) - 43_199
    legs = {"A": a, "B": b}
    return bt.feeds.join(
        *(timed(seconds, n, bid=m - 0.005, ask=m + 0.005) for n, m in legs.items())
    )


@pytest.fixture(scope="module")
def periods():
    return quoted(*mids(0)).split(0.75)


@pytest.fixture(scope="module")
def model(periods):
    return bt.pairs.fit(periods[0], costs=FEES, agents=bt.pairs.AGENTS, training=QUICK)


@pytest.fixture(scope="module")
def outcome(model, periods):
    return model.test(periods[1], {"bold": ZScore(gain=3)}, training=periods[0])


def pnl(outcome):
    return {name: result.metrics["total_pnl"] for name, result in outcome.results.items()}


def test_weights_regimes_and_market_are_recovered(model, periods):
    assert model.weights == pytest.approx([1, -2], abs=0.003)
    shift = (model.weights[1] + 2) * periods[0].marks(1).mean()
    assert np.array(model.regimes.levels) - shift == pytest.approx(SPREAD.theta, abs=0.01)
    assert model.market.kappa == pytest.approx(SPREAD.kappa, rel=0.1)
    assert model.crossing == pytest.approx(0.015, rel=0.01)


def test_agents_beat_the_zscore_out_of_sample_after_both_legs_costs(outcome):
    earned = pnl(outcome)
    assert list(earned) == [*bt.pairs.AGENTS, "zscore", "bold", "flat"]
    for kind in bt.pairs.AGENTS:
        assert earned[kind] > max(earned["zscore"], earned["bold"], 0)
        assert outcome.evidence[kind].finding == "gain"
        metrics = outcome[kind].metrics
        assert metrics["spread"] == pytest.approx(0.005 * metrics["volume"])
        assert metrics["fees"] == pytest.approx(0.002 * metrics["volume"])
        assert not outcome[kind].notes
    assert "A and B are cointegrated" in outcome.verdict[0] and not outcome["flat"].notes
    assert outcome.verdict[1].startswith("After costs, prob-ddpg, hid-ddpg, reg-ddpg, band")


def test_agents_stay_flat_where_costs_exceed_the_edge(periods):
    dear = [bt.Costs(), bt.Costs(bps=30)]
    model = bt.pairs.fit(periods[0], costs=dear, agents=["band", "prob-ddpg"], training=QUICK)
    outcome = model.test(periods[1])
    findings = {name: each.finding for name, each in outcome.evidence.items()}
    assert findings == {"band": "flat", "prob-ddpg": "flat", "zscore": "loss", "flat": "flat"}
    assert outcome.verdict[1].startswith("No strategy is shown to make money")


@pytest.mark.parametrize("obstacle", [{"cash": 0.01}, {"bounds": (-5, 0)}])
def test_a_strategy_whose_orders_cannot_fill_is_not_said_to_have_stayed_flat(periods, obstacle):
    model, test = bt.pairs.fit(periods[0]), periods[1].split(50)[0]
    outcome = model.test(test, {"long": Hold()}, compiled=False, **obstacle)
    assert [each.finding for each in outcome.evidence.values()] == ["flat", "unfilled", "flat"]
    assert "long placed orders, of which none could fill; zscore stayed flat." in outcome.verdict[1]


def test_agents_do_not_learn_a_bounce_that_bars_cannot_earn():
    rng = np.random.default_rng(0)
    b = 50 + rng.normal(0, 0.1, 4_000).cumsum()
    closes = {"A": 2 * b + rng.normal(0, 0.1, len(b)), "B": b}
    opens = {"A": 2 * np.roll(b, 1), "B": np.roll(b, 1)}
    bars = (timed(np.arange(len(b)), n, open=opens[n], close=closes[n]) for n in closes)
    feed = bt.feeds.join(*bars)
    fits = (
        bt.pairs.fit(each, costs=FEES, agents=["band"], training=QUICK).agents["band"].training
        for each in (feed.mids(), feed)
    )
    assert [each["verdict"] == "profitable" for each in fits] == [True, False]


def test_bayes_optimal_is_told_what_crossing_costs(model, periods, outcome):
    result = model.backtest(bt.strategies.BayesOptimal(model.market), periods[1])
    assert result.metrics["total_pnl"] > 0.97 * pnl(outcome)["band"]


def test_the_studys_setting_pays_the_studys_reward(periods):
    model = bt.pairs.fit(periods[0], scaled_cost=0.05, multiplier=[7, 50])
    seen = model.spread(periods[0]).marks(0)
    assert (seen.min(), seen.max()) == pytest.approx((0, 1))
    terms = {"costs": bt.Costs(per_unit=0.05), "bounds": (-10, 10)}
    own = bt.backtest(ZScore(), model.spread(periods[1]), **terms)
    assert model.backtest(ZScore(), periods[1]).history.pnl == pytest.approx(own.history.pnl)


def test_the_scale_is_the_training_periods(periods):
    model = bt.pairs.fit(periods[0], scaled_cost=0.05)
    a, b = mids(0)
    assert model.spread(quoted(a + 10, b)).marks(0).min() > 10


def test_later_prices_change_no_earlier_position(model):
    a, b = mids(1, 600)
    one, other = (model.test(quoted(a + (np.arange(600) >= 400) * up, b)) for up in (0, 0.2))
    for name in [*bt.pairs.AGENTS, "zscore"]:
        first, second = (each[name].history.position(0) for each in (one, other))
        assert (first[:400] == second[:400]).all()
        assert (first[400:] != second[400:]).any()
    assert "no out-of-sample test" in one.verdict[-1]


def test_a_runs_bounds_are_the_spreads(model, periods):
    result = model.backtest(ZScore(gain=100), periods[1], bounds=(0, 30), compiled=False)
    first, second = (result.history.position(leg) for leg in range(2))
    assert (first.min(), first.max()) == (0, 30)
    assert second == pytest.approx(first * model.weights[1])
    no_shorts = model.backtest(ZScore(), periods[1], shorting=False, compiled=False)
    assert "no room" in no_shorts.notes[-1]


def test_a_test_cannot_resize_the_legs_or_displace_an_agent(model, periods):
    with pytest.raises(bt.BtcoreError, match="multipliers"):
        model.test(periods[1], multiplier=[1, 50])
    with pytest.raises(bt.BtcoreError, match="already has a strategy called 'band'"):
        model.test(periods[1], {"band": ZScore()})


def test_legs_are_matched_by_name(model, periods, outcome):
    feed = periods[1]
    turned = replace(feed, series=feed.series[::-1])
    assert pnl(model.test(turned))["band"] == pnl(outcome)["band"]
    renamed = tuple(replace(s, name=n) for s, n in zip(feed.series, "BC", strict=True))
    with pytest.raises(bt.BtcoreError, match="legs are A, B, and the feed has B, C"):
        model.test(replace(feed, series=renamed))
    assert "1 s apart, and these are 10 s apart" in model.test(feed.resample("10s")).verdict[-1]


def test_luck_passes_for_a_finding_at_most_about_one_time_in_twenty():
    def walks(seed):
        prices = np.random.default_rng(seed).normal(size=(400, 2)).cumsum(axis=0)
        return bt.feeds.from_frame(pl.DataFrame(prices, schema=["A", "B"]))

    model = bt.pairs.fit(walks(0))
    findings = [model.test(walks(seed)).evidence["zscore"].finding for seed in range(1, 401)]
    assert "No cost was charged" in model.test(walks(1)).verdict[-1]
    assert findings.count("gain") <= 14  # Half of the 5% is 10. Long blocks alone give about 28.
    assert findings.count("unclear") >= 380


def test_a_saved_model_trades_the_same(model, periods, outcome, tmp_path):
    path = model.save(tmp_path / "pair.safetensors")
    loaded = bt.pairs.load(path)
    assert pnl(loaded.test(periods[1], {"bold": ZScore(gain=3)})) == pnl(outcome)
    assert loaded.save(tmp_path / "again").read_bytes() == path.read_bytes()
    with pytest.raises(bt.BtcoreError, match="exists"):
        replace(model, notes=("another",)).save(path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "Upgrade btcore"),
        ({"weights": [1]}, "not a usable pair model"),
        ({"agents": ["band"]}, "not a usable pair model"),
    ],
)
def test_a_newer_or_damaged_file_is_refused(periods, tmp_path, change, message):
    path = bt.pairs.fit(periods[0]).save(tmp_path / "pair")
    with safe_open(path, "numpy") as file:
        ((key, header),) = file.metadata().items()
    save_file({}, path, {key: json.dumps(json.loads(header) | change)})
    with pytest.raises(bt.BtcoreError, match=message):
        bt.pairs.load(path)


def test_the_report_opens_with_the_verdict_and_keeps_names_as_text(periods, tmp_path):
    training, test = (
        replace(feed, series=(replace(feed.series[0], name="</script><b>"), feed.series[1]))
        for feed in periods
    )
    page = bt.pairs.fit(training).test(test, training=training).report(tmp_path / "pair.html")
    text = page.read_text()
    parts = (
        "Verdict",
        "Net PnL",
        "s tests",
        'id="legs"',
        'id="spread-and-regimes"',
        'id="cumulative',
    )
    places = [text.index(part) for part in parts]
    assert places == sorted(places)
    assert "</script><b>" not in text
    assert json.loads(page.with_suffix(".json").read_text())["pair"]["cointegrated"]


@pytest.fixture
def btcore(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(line):
        with pytest.raises(SystemExit) as ended:
            main([*shlex.split(line), "--json"])
        return ended.value.code or json.loads(capsys.readouterr().out)

    return run


def test_changing_the_test_data_changes_nothing_that_was_fitted(btcore):
    (a, b), (other, _) = mids(0, 3_000), mids(1, 3_000)
    time = pl.Series(START + np.arange(3_000) * 10**9).cast(pl.Datetime("ns", "UTC"))
    flags = "--agents prob-ddpg --train iterations=20 --train encoder_iterations=20 --no-report"
    printed = []
    for name, tail in (("one", a), ("other", other)):
        pl.DataFrame({"time": time, "A": [*a[:2_400], *tail[2_400:]], "B": b}).write_csv("ab.csv")
        printed.append(btcore(f"pairs ab.csv --split 2024-01-02T12:40 --save {name} {flags}"))
    assert printed[0]["pair"]["model"]["agents"] == ["prob-ddpg"]
    assert Path("one").read_bytes() == Path("other").read_bytes()
    assert printed[0]["pair"]["evidence"] != printed[1]["pair"]["evidence"]


def test_the_sample_pair_from_the_command_line_and_again_from_its_model(btcore):
    costs = "--cost-per-unit 0.002 --cost-per-unit SIMB=0.1 --multiplier SIMB=50"
    first = btcore(f"{SAMPLE} --agents none --set gain=3 {costs}")
    model = first["pair"]["model"]
    assert model["weights"] == pytest.approx([1, -2], abs=0.02)
    assert [each["per_unit"] for each in model["costs"]] == [0.002, 0.1]
    assert model["period"]["ticks"] == pytest.approx(3_600, abs=10)
    assert Path(first["report"]).is_file()
    saved = f"--model {first['model_file']} --split 2024-01-04 --set gain=3 --no-report"
    assert btcore(f"{SAMPLE} {saved}")["pair"] == first["pair"]
    assert "--lags is for fitting" in btcore(f"{SAMPLE} {saved} --lags 2")


def test_the_test_period_pays_slippage_on_whole_lots_that_arrive_late(btcore):
    line = f"{SAMPLE} --agents none --no-report --set gain=3 --lot 1"
    plain, slipped, late = (
        btcore(f"{line} {flags}")["results"]["zscore"]["metrics"]
        for flags in ("", "--slippage 0.01", "--latency 2s")
    )
    assert plain["volume"] == round(plain["volume"]) > 0
    assert plain["total_pnl"] - slipped["total_pnl"] == pytest.approx(0.01 * plain["volume"])
    assert late["total_pnl"] != plain["total_pnl"]


def test_the_grid_comes_from_the_training_period_or_the_model(btcore):
    a, b = mids(0, 3_000)
    steps = np.where(np.arange(3_000) < 1_000, 10**9, 10**8)
    time = pl.Series(START + steps.cumsum()).cast(pl.Datetime("ns", "UTC"))
    pl.DataFrame({"time": time, "A": a, "B": b}).write_csv("ab.csv")
    line = "pairs ab.csv --split 2024-01-02T12:16 --no-report"
    assert btcore(f"{line} --agents none")["pair"]["model"]["period"]["grid"] is None
    first = btcore(f"{line} --agents none --resample 2s --save coarse")
    pl.DataFrame({"time": time, "A": a, "B": b}).head(1_000).write_csv("ab.csv")
    again = btcore("pairs ab.csv --model coarse --no-report")
    assert again["pair"]["model"] == first["pair"]["model"]
    assert again["results"]["zscore"]["metrics"]["ticks"] == pytest.approx(500, abs=1)


def test_quotes_beside_bars_are_put_on_the_bars_grid(btcore):
    a, b = mids(0, 6_000)
    time = pl.Series(START + np.arange(6_000) * 5 * 10**9).cast(pl.Datetime("ns", "UTC"))
    pl.DataFrame({"time": time, "bid": a - 0.01, "ask": a + 0.01}).write_csv("a.csv")
    pl.DataFrame({"time": time[::12], "open": b[::12], "close": b[11::12]}).write_csv("b.csv")
    printed = btcore("pairs a.csv b.csv --agents none --no-report")
    assert printed["pair"]["model"]["period"]["grid"] == "1m"
    assert printed["results"]["zscore"]["metrics"]["ticks"] == pytest.approx(100, abs=2)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--multiplier SIMC=5", "no leg 'SIMC'"),
        ("--cost-bps 1 --cost-bps 2", "repeats"),
        ("--cost-bps lots", "give a number"),
        ("--split 2030-01-01", "leaves one part empty"),
        ("--set gian=3", "Did you mean 'gain'"),
        ("--train iteration=3", "Did you mean 'iterations'"),
        ("--study --cost-bps 1", "Give one"),
        ("--lot SIMB=100", "Whole lots of every leg"),
        ("--latency soon", "not a length of time"),
        ("--model missing", "cannot read the pair model"),
    ],
)
def test_bad_flags_are_named_before_any_training(btcore, flags, message):
    assert message in btcore(f"{SAMPLE} {flags}")


def test_without_torch_the_command_gives_all_but_the_agents(btcore, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    printed = btcore(f"{SAMPLE} --no-report")
    assert list(printed["results"]) == ["zscore", "flat"]
    assert "btcore[train]" in printed["pair"]["model"]["notes"][-1]
    assert "btcore[train]" in btcore(f"{SAMPLE} --agents band")


def test_an_index_and_its_future_with_the_last_day_as_the_test(btcore, data):
    legs = f"{data}/pairs/SPY_quotes.csv {data}/pairs/ES_quotes.csv"
    printed = btcore(f"pairs {legs} --multiplier ES=50 --agents none --no-report")
    assert printed["pair"]["cointegrated"]
    assert printed["results"]["zscore"]["metrics"]["ticks"] == 390
    assert printed["pair"]["evidence"]["zscore"]["finding"] == "loss"
