"""The generators reach what they promise."""

import numpy as np
import pytest
from hypothesis import Phase, find, given, settings

import btcore as bt
from btcore.testing import bounds, costs, feeds, make_feed, scenarios, script
from btcore.testing.checking.behaviour import behaviour

UNSHRUNK = settings(phases=[Phase.generate], max_examples=300, database=None)


def marks(feed):
    return np.array([feed.marks(asset) for asset in range(feed.assets)])


SIGNS = {
    "flat": lambda feed: np.ptp(marks(feed)) == 0,
    "stale": lambda feed: np.ptp(marks(feed)[:, 10:]) == 0 < np.ptp(marks(feed)),
    "jumpy": lambda feed: abs(np.diff(marks(feed))).max() > 40,
    "negative": lambda feed: marks(feed).min() < 0,
    "crossed": lambda feed: np.greater(*feed.series[0].sides).any(),
    "halted": lambda feed: np.any(feed.series[0].halted),
    "late": lambda feed: np.isnan(marks(feed)[0, 0]),
    "gapped": lambda feed: feed.series[0].rows < 20 and np.isnan(feed.series[0].sides).any(),
    "uneven": lambda feed: len(set(np.diff(feed.time))) > 2,
}
QUOTES = {"assets": 1, "ticks": 20, "kinds": "quotes", "clock": True, "prices": (90, 110)}


@pytest.mark.parametrize("quirk", bt.testing.QUIRKS)
def test_each_quirk_comes_up(quirk):
    assert find(feeds(**QUOTES), SIGNS[quirk], settings=UNSHRUNK).ticks == 20


@given(feeds(**QUOTES, quirks=()))
def test_no_quirk_comes_up_unasked(feed):
    assert not any(SIGNS[quirk](feed) for quirk in SIGNS.keys() - {"flat", "stale"})
    assert 89.9 < marks(feed).min() <= marks(feed).max() < 110.1


@settings(max_examples=15)
@given(feeds(assets=4, ticks=(200, 300), episodes=2, columns="signal"), costs(), bounds())
def test_feeds_costs_and_bounds_can_be_run(feed, fees, limits):
    assert (feed.assets, feed.episodes) == (4, 2) and "signal" in feed.series[3].columns
    result = bt.backtest(bt.strategies.ZScore(window=3), feed, costs=fees, bounds=limits)
    assert bt.testing.audit(result).ticks == feed.ticks


def test_scenarios_reach_every_type_of_fill_and_outcome():
    seen = set()

    @settings(max_examples=80)
    @given(scenarios())
    def collect(scenario):
        result = scenario.run()
        seen.update(result.fills["type"], result.orders["status"], result.kinds)
        seen.update(name for name in ("borrow", "ruined") if result.metrics[name])
        seen.update(["maker"] * result.fills["maker"].any())

    collect()
    types, outcomes = "market limit stop close maker", "filled cut rejected cancelled expired"
    assert seen >= {*types.split(), *outcomes.split(), "borrow", "ruined", 0, 1, 2, 3}


@settings(max_examples=25)
@given(scenarios())
def test_runs_are_compared_by_the_orders_of_their_tables(scenario):
    result = scenario.run()
    last = len(result.episodes) - 1
    done = behaviour(result, last)
    for asset in result.names:
        orders = result.orders.filter(episode=last, asset=asset).drop_nulls("quantity")
        of = f" in {asset}" * (len(result.names) > 1)
        net = (
            done[f"the quantity of orders to buy{of}"] - done[f"the quantity of orders to sell{of}"]
        )
        assert net == pytest.approx(np.bincount(orders["tick"], orders["quantity"], len(net)))


def test_a_feed_shrinks_to_the_least_that_shows_a_thing():
    feed = find(feeds(kinds="prices"), lambda feed: np.nanmin([0, *feed.marks(0)]) < 0)
    assert (feed.assets, feed.ticks) == (1, 2)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: script([(0, 0, "limt", 1, 1)]), "Did you mean 'limit'"),
        (lambda: script([(0.5, 0, "order", 1)]), "ticks from 0"),
        (lambda: make_feed({"A": {"kind": "quotes", "bid": [1]}}), "needs bid and ask"),
        (lambda: make_feed({"A": {"price": [1], "size": [1, 2]}}), "equal length"),
        (lambda: make_feed({"A": {"price": [1]}, "B": {"price": [1, 2]}}), "a row for each"),
        (lambda: make_feed({"A": {"price": [1, 2], "ticks": [1, 1]}}), "rising"),
        (lambda: make_feed({"A": {"price": [1, 2]}}, time=[2, 1]), "never fall"),
        (lambda: find(feeds(ticks=(3, 2)), bool), "ticks=2"),
    ],
)
def test_bad_input_is_refused(make, words):
    with pytest.raises(bt.BtcoreError, match=words):
        make()
