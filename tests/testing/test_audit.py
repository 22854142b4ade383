import itertools
import math
import subprocess
import sys
from fractions import Fraction

import numpy as np
import polars as pl
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scripted import SECOND, START, InChunks, orders, prices

import btcore as bt
from btcore.testing import AuditError, audit, make_feed, scenarios, script
from btcore.testing.auditing import exact

DAY = 86_400 * SECOND


def busy(**changes):
    """Two assets with a multiplier, a maker's fill, a short that pays borrow, and an order cut."""
    feed = make_feed(
        {
            "A": {"kind": "quotes", "bid": [99, 100, 97, 98, 101], "ask": [100, 101, 98, 99, 102]},
            "B": {"price": [50.1, 50.3, math.nan, 49.7, 50.9]},
        },
        time=[START + DAY * each for each in range(5)],
    )
    rows = [(0, 0, "order", 2), (0, 1, "target", -3), (1, 0, "limit", 4, 99), (3, 1, "order", 20)]
    terms = {
        "costs": bt.Costs(per_unit=0.01, bps=2, per_order=0.5),
        "maker_costs": bt.Costs(bps=-1),
        "multiplier": [1, 50],
        "bounds": (-10, 10),
        "cash": 1e5,
        "borrow": 0.2,
    }
    return bt.backtest(script([*rows, (4, 0, "target", 0)]), feed, **terms | changes)


def tamper(result, table, row, column, change):
    frame = getattr(result, table).clone()
    frame[row, column] = change(frame[row, column])
    setattr(result, table, frame)


def disagreement(result):
    with pytest.raises(AuditError) as caught:
        audit(result)
    return caught.value.table, caught.value.row, caught.value.column


def test_a_sound_result_passes_to_within_rounding():
    result = busy()
    assert result.fills["maker"].any() and result.metrics["borrow"] > 0
    done = audit(result)
    assert (done.ticks, done.fills) == (5, 5) and 0 < done.tolerance < 1e-9
    assert str(done).startswith("The books agree: 5 fills over 5 ticks")


def test_a_doubled_fee_is_named_with_the_right_value():
    result = busy()
    tamper(result, "fills", 0, "fee", lambda fee: 2 * fee)
    words = r"fills row 0 \(episode 0, tick 0, asset A, order 0\): fee is 1.12, but .* give 0.56"
    with pytest.raises(AuditError, match=words):
        audit(result)


def test_a_fee_doubled_in_every_table_alike_is_caught_by_the_terms():
    result = busy(costs=bt.Costs(per_unit=0.02))
    result.terms = busy(costs=bt.Costs(per_unit=0.01)).terms
    assert disagreement(result) == ("fills", 0, "fee")


@pytest.mark.parametrize(("dropped", "row"), [(0, 0), (1, 1), (2, 4), (3, 7), (4, 8)])
def test_a_dropped_fill_is_caught_at_its_own_tick(dropped, row):
    result = busy()
    result.fills = result.fills.filter(pl.int_range(pl.len()) != dropped)
    assert disagreement(result) == ("positions", row, "position")


def test_a_dropped_round_trip_within_a_tick_is_caught():
    rows = [(1, 0, "order", 1), (1, 0, "order", -1)]
    result = bt.backtest(script(rows), prices(1, 2, 3))
    result.fills = result.fills.clear()
    assert disagreement(result) == ("orders", 0, "filled")


COLUMNS = {
    "fills": ["quantity", "price", "fee", "position"],
    "positions": ["position", "mid"],
    "ticks": ["reward", "cumulative_pnl", "equity"],
    "orders": ["filled", "fill_price"],
    "trades": ["pnl"],
    "episodes": ["pnl", "gross_pnl", "spread", "fees", "borrow", "max_drawdown", "volume"],
}


@pytest.mark.parametrize("table", COLUMNS)
def test_a_change_of_a_millionth_in_any_amount_is_caught(table):
    result = busy()
    sound = getattr(result, table)
    for row, column in itertools.product(range(len(sound)), COLUMNS[table]):
        for change in (lambda value: value + 1e-6, lambda value: math.nan):
            setattr(result, table, sound)
            tamper(result, table, row, column, change)
            found = disagreement(result)
            if table in ("ticks", "orders") or column in ("fee", "mid"):
                assert found == (table, row, column)


@pytest.mark.parametrize(
    ("table", "row", "column", "value"),
    [
        ("fills", 2, "order", 999),
        ("fills", 2, "asset", "C"),
        ("fills", 2, "tick", 77),
        ("fills", 2, "episode", 3),
        ("fills", 0, "type", "limit"),
        ("positions", 3, "asset", "A"),
        ("ticks", 2, "tick", 3),
        ("episodes", 0, "fills", 6),
        ("episodes", 0, "ticks", 4),
        ("episodes", 0, "ruined", True),
        ("episodes", 0, "orders_rejected", 1),
        ("orders", 3, "status", "filled"),
    ],
)
def test_a_wrong_label_or_count_is_named(table, row, column, value):
    result = busy()
    tamper(result, table, row, column, lambda _: value)
    assert disagreement(result) == (table, row, column)


@pytest.mark.parametrize("table", ["ticks", "positions", "episodes", "orders", "trades"])
@pytest.mark.parametrize("kept", [slice(1, None), slice(-1), slice(0)])
def test_missing_rows_are_caught(table, kept):
    result = busy()
    setattr(result, table, getattr(result, table)[kept])
    assert disagreement(result)


@pytest.mark.parametrize(
    ("terms", "place"),
    [
        ({"bounds": (-10, 5)}, ("fills", 2, "position")),
        ({"maker_costs": None}, ("fills", 2, "fee")),
        ({"borrow": 0.2001}, ("ticks", 1, "cumulative_pnl")),
        ({"latency": 1}, ("fills", 0, "tick")),
        ({"latency": "1s"}, ("fills", 0, "tick")),
        ({"warmup": 1}, ("fills", 0, "tick")),
    ],
)
def test_a_run_that_broke_its_terms_is_caught(terms, place):
    result = busy()
    result.terms = busy(**terms).terms
    assert disagreement(result) == place


@pytest.mark.parametrize(
    ("row", "column", "value", "place"),
    [
        (2, "price", 98.5, ("fills", 2, "price")),
        (2, "quantity", -4, ("fills", 2, "quantity")),
        (2, "tick", 3, ("fills", 2, "tick")),
        (1, "order", 0, ("orders", 1, "order")),
    ],
)
def test_a_fill_that_its_order_does_not_allow_is_caught(row, column, value, place):
    result = busy()
    tamper(result, "orders", row, column, lambda _: value)
    assert disagreement(result) == place


def test_a_metric_that_the_episodes_do_not_give_is_caught():
    result = busy()
    result.summed["spread"] += 1e-6
    assert disagreement(result) == ("metrics", 0, "spread")


def test_the_first_of_several_disagreements_is_named():
    result = busy()
    tamper(result, "fills", 4, "fee", lambda fee: 0)
    tamper(result, "episodes", 0, "pnl", lambda pnl: 0)
    tamper(result, "ticks", 2, "reward", lambda reward: 0)
    assert disagreement(result) == ("ticks", 2, "reward")


def test_ruin_ends_an_episode_and_only_ruin_does():
    feed = bt.feeds.from_prices([[100, 90, 210, 100], [100, 90, 80, 70]])
    result = bt.backtest(orders(-10), feed, cash=1_000)
    assert audit(result).ticks == 7
    carried_on = bt.backtest(orders(-10), feed, cash=2_000)
    carried_on.terms = result.terms
    assert disagreement(carried_on) == ("ticks", 3, "tick")


def test_one_small_fee_shows_at_the_end_of_a_long_run_with_a_large_position():
    path = 1e4 + np.random.default_rng(0).normal(size=150_000).cumsum()
    strategy = bt.strategies.ZScore(window=5, gain=1e4)
    result = bt.backtest(strategy, bt.feeds.from_prices(path), costs=bt.Costs(per_order=1e-4))
    assert audit(result).tolerance < 1e-5
    later = pl.col("tick") >= 149_990
    result.ticks = result.ticks.with_columns(pl.col("cumulative_pnl") - 1e-4 * later)
    assert disagreement(result) == ("ticks", 149_990, "cumulative_pnl")


@settings(max_examples=80)
@given(scenarios(), st.data())
def test_any_run_passes_until_a_fill_is_dropped_or_its_fee_doubled(scenario, data):
    result = scenario.run(data.draw(st.sampled_from([None, InChunks(scenario.feed, 7)])))
    fills = result.fills
    assert audit(result).fills == len(fills)
    assume(len(fills))
    row = data.draw(st.integers(0, len(fills) - 1))
    if abs(fills["fee"][row]) > 1e-12:
        tamper(result, "fills", row, "fee", lambda fee: 2 * fee)
        assert disagreement(result) == ("fills", row, "fee")
    result.fills = fills.filter(pl.int_range(pl.len()) != row)
    assert disagreement(result)


@given(st.lists(st.tuples(st.floats(-1e100, 1e100), st.booleans()), max_size=12))
def test_running_totals_are_those_of_fractions(rows):
    values, restarts = np.array([*rows, (1, 0)]).T
    due, total = [], Fraction(0)
    for value, restart in zip(values, restarts, strict=True):
        total = (0 if restart else total) + Fraction(value) ** 2 + Fraction(value) / 3
        due.append(float(total))

    def terms(part):
        value = exact.Exact.of(values[part])
        return value * value + exact.Exact.of(values[part], over=3)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(exact, "_BLOCK", 3)
        assert exact.running_totals(terms, restarts > 0).tolist() == due


def test_a_comparison_is_audited_whole_and_other_things_are_refused():
    both = bt.compare({"a": orders(1), "b": orders(2, -1)}, prices(1, 2, 3))
    assert audit(both).fills == 3
    tamper(both.results["b"], "fills", 1, "fee", lambda fee: 1)
    with pytest.raises(AuditError, match=r"^b: fills row 1"):
        audit(both)
    with pytest.raises(bt.BtcoreError, match="keep='all'"):
        audit(busy(keep="totals"))
    with pytest.raises(bt.BtcoreError, match="not a DataFrame"):
        audit(busy().fills)


def test_only_the_generators_need_hypothesis():
    code = """
import sys; sys.modules["hypothesis"] = None
import btcore as bt
bt.testing.audit, bt.testing.check
bt.testing.feeds
"""
    errors = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert "line 5, in <module>" in errors and "pip install 'btcore[testing]'" in errors


def test_a_vast_order_that_is_cut_and_then_expires_passes():
    feed = make_feed({"A": {"kind": "trades", "price": [100]}})
    result = bt.backtest(orders(1e12), feed, bounds=(-10, 10))
    assert result.metrics["orders_expired"] == 1 and audit(result).fills == 0
    tamper(result, "episodes", 0, "orders_expired", lambda count: 2)
    assert disagreement(result) == ("episodes", 0, "orders_expired")
