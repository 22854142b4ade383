import json

import numpy as np
import optuna
import polars as pl
import pytest
from swept import COSTS, Bands, Hold, Restless, quoted_days, walks

import btcore as bt
from btcore.cli.main import main
from btcore.sweeps import Between

SPACE = {"window": [3, 300, 10, 11], "gain": [0.5, 3]}


def assert_each_row_is_its_backtest(swept, run):
    assert not swept.failures
    for row in swept.table.iter_rows(named=True):
        metrics = run(row).metrics
        assert {name: row[name] for name in row if name in metrics} == {
            name: metrics[name] for name in row if name in metrics
        }


@pytest.mark.parametrize(
    ("feed", "settings", "options"),
    [
        (walks(900), {"warmup": 50, "bounds": (-2, 3)}, {"threads": 1}),
        (walks(400, 7), {"cash": 400.0}, {"threads": 3, "metrics": ["sharpe", "win_rate"]}),
        (quoted_days(25), {"close": "day", "latency": "15m"}, {"by": "sharpe"}),
        (walks(400), {}, {"compiled": False}),
    ],
)
def test_every_candidate_has_the_bits_of_its_own_backtest(feed, settings, options):
    swept = bt.sweep(Bands, feed, SPACE, costs=COSTS, **settings, **options)
    assert len(swept) == 8
    settings |= {"costs": COSTS, "compiled": options.get("compiled", True)}
    assert_each_row_is_its_backtest(
        swept,
        lambda row: bt.backtest(Bands(window=row["window"], gain=row["gain"]), feed, **settings),
    )


def test_nothing_passes_from_one_candidate_to_the_next():
    feed, space = walks(300, 2), {"size": [9, 1, 12], "edge": [5.0, 0.01]}
    assert_each_row_is_its_backtest(
        bt.sweep(Restless, feed, space, threads=1, seed=3),
        lambda row: bt.backtest(Restless(size=row["size"], edge=row["edge"]), feed, seed=3),
    )


def test_every_candidate_has_the_same_warm_up():
    feed = bt.feeds.from_prices([100, 120, 140, 150, 165])
    swept = bt.sweep(Hold, feed, {"size": [1, 1, 1]}, warmup=3)
    assert swept.table["total_pnl"].to_list() == [15, 15, 15]


def test_a_constant_that_setup_changes_is_not_frozen():
    shared = {"size": 0.0}

    class Global(bt.Strategy):
        size: float

        def setup(self, info):
            shared["size"] = self.size

        def on_tick(self, ctx):
            ctx.target(shared["size"])

    swept = bt.sweep(Global, bt.feeds.from_prices([1, 2]), {"size": [2, 1]})
    assert swept.table["total_pnl"].to_list() == [2, 1]


def test_costs_and_latency_are_swept():
    feed, space = walks(300), {"costs.per_unit": [0, 0.02], "latency": [0, 2], "window": [5]}
    swept = bt.sweep(Bands(gain=3), feed, space, costs=bt.Costs(bps=2))
    assert swept.table["total_pnl"].n_unique() == 4
    assert_each_row_is_its_backtest(
        swept,
        lambda row: bt.backtest(
            Bands(gain=3, window=5),
            feed,
            costs=bt.Costs(bps=2, per_unit=row["costs.per_unit"]),
            latency=row["latency"],
        ),
    )
    assert any("kindest" in note for note in swept.notes)


def test_a_function_or_a_held_strategy_can_be_swept():
    feed = walks(200)

    def spread(window):
        return bt.strategies.Spread(strategy=Bands(window=window), weights=[1])

    made = bt.sweep(spread, feed, {"window": [5, 9]}, compiled=False)
    held = bt.sweep(spread(2), feed, {"strategy.window": [5, 9]}, compiled=False)
    assert made.table["total_pnl"].n_unique() == 2
    assert made.table["total_pnl"].equals(held.table["total_pnl"])


def test_a_parameter_may_share_its_name_with_a_setting_or_a_metric():
    def make(seed, spread):
        return Restless(size=seed, edge=spread)

    table = bt.sweep(make, walks(200), {"seed": [1], "spread": [0.01], "run.seed": [1, 2]}).table
    assert table["swept_spread"].to_list() == [0.01, 0.01]
    assert table["total_pnl"].n_unique() == 2


@pytest.mark.parametrize("lowest", [False, True])
def test_undefined_figures_rank_last_and_failures_after_them(lowest):
    space = {"gain": [-1, 0, 1, 2], "window": [0, 5]}
    swept = bt.sweep(Bands, walks(200), space, by="sharpe", lowest=lowest, threads=1)
    sharpe, errors = swept.table["sharpe"].to_list(), swept.table["error"].to_list()
    assert sharpe == [*sorted(sharpe[:2], reverse=not lowest), *[None] * 6]
    assert (errors[:3], swept.table["gain"][2], swept.failures) == ([None] * 3, 0, 5)
    assert "in setup" in errors[3] and "tick 7" in errors[4] and "a negative gain" in errors[4]
    assert swept.best.metrics["sharpe"] == sharpe[0] == swept.score


def test_less_risk_is_better_and_a_function_can_rank():
    feed, space = walks(200), {"size": [2, 1, 3]}
    assert bt.sweep(Hold, feed, space, by="max_drawdown").winner == {"size": 1}
    swept = bt.sweep(Hold, feed, space, by=lambda result: result.history.position(0)[-1] % 3)
    assert swept.table["score"].to_list() == [2, 1, 0]


def test_a_winner_that_no_longer_repeats_is_refused():
    sizes = iter([1.0, 2.0, 7.0])
    swept = bt.sweep(lambda n: Hold(size=next(sizes)), walks(50), {"n": [0, 1]}, threads=1)
    with pytest.raises(bt.BtcoreError, match="code has changed"):
        _ = swept.best


@pytest.mark.parametrize("sampler", ["tpe", "random", "qmc", optuna.samplers.TPESampler(seed=1)])
def test_a_sampler_repeats_whatever_the_threads(sampler):
    feed, space = walks(300), {"window": [40, 0, 5, 10], "gain": Between(0.5, 4.0, log=True)}
    one, two = (bt.sweep(Bands, feed, space, sampler=sampler, trials=20, threads=n) for n in (1, 2))
    assert one.table.equals(two.table) and len(one) == 20
    assert one.table["error"].is_not_null().equals(one.table["window"] == 0)
    assert bt.backtest(Bands(**one.winner), feed).metrics["total_pnl"] == one.score
    assert one.luck.trials == (20 if sampler in ("random", "qmc") else 400)


def test_enough_trials_for_every_point_try_every_point():
    swept = bt.sweep(Bands, walks(50), {"window": Between(3, 5), "gain": [1, 2]}, trials=6)
    tried = sorted(swept.table.select("window", "gain").rows())
    assert tried == [(window, gain) for window in (3, 4, 5) for gain in (1, 2)]
    assert swept.luck.trials == 6


def test_tpe_homes_in_on_the_best():
    def make(size):
        return Hold(size=-abs(size - 613))

    feed = bt.feeds.from_prices([1, 2])
    swept = bt.sweep(make, feed, {"size": Between(0, 1000)}, trials=64, at_once=4)
    assert swept.table["size"].dtype == pl.Int64
    assert swept.table["total_pnl"].median() > -150  # Blind draws give -250.


def test_the_table_shares_the_sweeps_figures():
    swept = bt.sweep(Bands, walks(50), SPACE)
    for name in ("total_pnl", "fills"):
        column = swept.table[name].to_numpy(allow_copy=False)
        assert np.shares_memory(column, swept._ranking.figures[name])


def test_a_count_can_rank_and_is_missing_for_a_failure():
    swept = bt.sweep(Bands, walks(50), {"window": [0, 300, 5]}, by="fills")
    fills = bt.backtest(Bands(window=5), walks(50)).metrics["fills"]
    assert swept.table["fills"].to_list() == [fills, 0, None] and swept.score == fills
    assert swept.table["fills"].dtype == pl.Int64 and "The first 2 of 3" in str(swept)


def test_progress_counts_every_candidate():
    calls = []
    bt.sweep(Bands, walks(50), SPACE, progress=lambda *call: calls.append(call))
    assert calls == sorted(calls) and calls[-1] == (8, 8)


@pytest.mark.parametrize(
    ("space", "options", "message"),
    [
        ({"windw": [1]}, {}, "Did you mean 'window'"),
        ({"costs.bp": [1]}, {}, "Did you mean 'costs.bps'"),
        ({"window": 5}, {}, "not a list"),
        ({"window": []}, {}, "from 1 to"),
        ({}, {}, "by name"),
        ({"window": range(10**4), "gain": range(10**4)}, {}, "100,000,000 candidates"),
        ({"gain": Between(1, 2)}, {}, "a sampler and trials"),
        ({"latency": [1]}, {"latency": 2}, "both swept and fixed"),
        ({"latency": ["1s"]}, {}, "no clock"),
        ({"window": [0, -1]}, {}, "Every candidate failed"),
        (SPACE, {"by": "sharp"}, "Did you mean 'sharpe'"),
        (SPACE, {"sampler": "tpe"}, "how many"),
        (SPACE, {"sampler": "tp", "trials": 2}, "Did you mean 'tpe'"),
        (SPACE, {"keep": "all"}, "leave keep out"),
        (SPACE, {"warmup": 50}, "no tick"),
        (SPACE, {"cost": 1}, "Did you mean 'costs'"),
        ({"latency": [1]}, {"trails": 1}, "Did you mean 'trials'"),
        (SPACE, {"cluster": 5}, "scheduler's address"),
    ],
)
def test_bad_input_is_refused(space, options, message):
    with pytest.raises(bt.BtcoreError, match=message):
        bt.sweep(Bands, walks(50), space, **options)


def test_the_report_maps_each_cell_and_keeps_users_text_as_text(tmp_path):
    class Tagged(Bands):
        tag: str = ""

    space = {"window": [10, 5], "tag": ["</script><b>", "b"], "gain": [1, -1, 2]}
    swept = bt.sweep(Tagged, walks(300), space, compiled=False)
    page = swept.report(tmp_path / "sweep.html").read_text()
    assert "</script><b>" not in page and "deflated Sharpe ratio" in page
    assert pl.read_parquet(tmp_path / "sweep.candidates.parquet").equals(swept.table)
    assert json.loads((tmp_path / "sweep.json").read_text())["sweep"]["winner"] == swept.winner
    section = page.split('id="heat-map-2"')[1].split('application/json">')[1]
    spec = json.loads(section.split("</script>")[0])
    names = spec["params"][0]["value"]
    cells = pl.read_csv(spec["vconcat"][0]["layer"][0]["data"]["values"].encode())
    drawn = {(names[x], names[2 + y]): value for x, y, value, _ in cells.rows()}
    best = swept.table.drop_nulls("total_pnl").group_by("window", "gain").max()
    rows = best.select("window", "gain", "total_pnl").rows()
    assert drawn == pytest.approx({(str(w), str(g)): pnl for w, g, pnl in rows}, rel=1e-5)


def test_the_command_gives_the_librarys_table(tmp_path, monkeypatch, capsys):
    def run(flags):
        space = "--vary window=5,20 --vary gain=0.1:0.3:0.1 --vary latency=0,1"
        with pytest.raises(SystemExit) as ended:
            main(f"sweep zscore --no-report --json {space} {flags}".split())
        return ended.value.code or json.loads(capsys.readouterr().out)

    monkeypatch.chdir(tmp_path)
    printed = run("--episodes 3 --steps 99 --cost-bps 2")
    feed = bt.feeds.RegimeOU.preset("theta").simulate(episodes=3, steps=99)
    space = {"window": [5, 20], "gain": np.array([0.1, 0.2, 0.3]), "latency": [0, 1]}
    swept = bt.sweep(bt.strategies.ZScore, feed, space, costs=bt.Costs(bps=2))
    assert printed["table"] == swept.table.to_dicts()
    assert run("--train 5") == "Error: To walk forward, give both --train and --test."
