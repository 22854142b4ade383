import json
import math
from pathlib import Path

import numpy as np
import pytest

import btcore as bt
from btcore.feeds import RegimeOU
from btcore.feeds.market import PRESET_FOLDER, PRESETS, training_generator

FULL = RegimeOU.preset("theta-kappa-sigma")


def prices_of(feed):
    return feed.marks(0).reshape(feed.episodes, -1)


def test_the_exact_step():
    market = RegimeOU(theta=0, kappa=5, sigma=1, dt=0.5, start=10)
    assert market.regimes.decay == pytest.approx([0.0821], abs=5e-5)
    assert market.regimes.deviation == pytest.approx([0.3152], abs=5e-5)
    first, second = prices_of(market.simulate(episodes=200_000, steps=1)).T
    assert (first == 10).all()
    assert second.mean() == pytest.approx(0.821, abs=0.003)
    assert second.std() == pytest.approx(0.3152, abs=0.002)


@pytest.mark.parametrize("kappa", [0, 1e-300, 1e-12])
def test_no_reversion_is_a_random_walk(kappa):
    moves = np.diff(prices_of(RegimeOU(5, kappa, 3, dt=0.25).simulate(episodes=1, steps=200_000)))
    assert moves.std() == pytest.approx(1.5, rel=0.005)
    assert moves.mean() == pytest.approx(0, abs=0.01)


def test_the_price_moves_under_the_current_regime():
    market = RegimeOU([0, 10, 50], [1, 2], 0, dt=1, theta_rates=1, kappa_rates=1)
    paths = market.draw(5, 50, training_generator(0))
    theta = np.take(market.theta, paths.theta_level)[:, :-1]
    decay = market.regimes.decay[paths.regimes][:, :-1]
    assert paths.prices[:, 1:] == pytest.approx(theta + (paths.prices[:, :-1] - theta) * decay)


def test_regimes_start_uniform_and_switch_independently_at_their_rates():
    regimes = FULL.simulate(episodes=12_000, steps=100).simulation.paths().regimes
    assert np.bincount(regimes[:, 0]) == pytest.approx([1_000] * 12, rel=0.12)
    levels = np.array(np.unravel_index(regimes, (3, 2, 2)))
    switched = np.diff(levels) != 0
    expected = [2 / 3 * -math.expm1(-3 * 0.05 * 0.2), *[-math.expm1(-2 * 0.1 * 0.2) / 2] * 2]
    assert switched.mean(axis=(1, 2)) == pytest.approx(expected, rel=0.02)
    assert (switched[0] & switched[2]).mean() == pytest.approx(expected[0] * expected[2], rel=0.15)
    assert FULL.regimes.transition.diagonal() == pytest.approx(np.prod(1 - np.array(expected)))


def test_a_rate_matrix_reads_from_row_to_column():
    market = RegimeOU([0, 1], 1, 1, dt=1, theta_rates=[[0, 0.1], [0.3, 0]])
    assert market == RegimeOU([0, 1], 1, 1, dt=1, theta_rates=[[-0.1, 0.1], [0.3, -0.3]])
    high = market.draw(1, 200_000, training_generator(0)).theta_level.mean()
    assert high == pytest.approx(0.25, abs=0.01)


def test_a_path_depends_on_its_seed_and_not_on_the_number_of_episodes():
    few, many = (prices_of(FULL.simulate(episodes=count, steps=30, seed=0)) for count in (3, 40))
    assert many.shape == (40, 31)
    assert (few == many[:3]).all()
    assert not (few == prices_of(FULL.simulate(episodes=3, steps=30, seed=1)))[:, 1:].any()


def test_the_feed_holds_prices_alone_and_can_be_drawn_again():
    feed = FULL.simulate(episodes=4, steps=9, seed=7)
    assert list(feed.series[0].columns) == ["price"]
    assert (feed.simulation.paths().prices == prices_of(feed)).all()
    stored = json.loads(json.dumps(feed.source))["simulate"]
    again = RegimeOU.from_dict(stored.pop("market")).simulate(**stored)
    assert (prices_of(again) == prices_of(feed)).all()
    assert feed.split(0.5)[0].simulation is None


def test_training_paths_are_not_test_paths_and_start_where_asked():
    drawn = FULL.draw(2, 20, training_generator(0), start=[1.0, 3.0]).prices
    assert drawn[:, 0].tolist() == [1, 3]
    assert not (drawn[0] == prices_of(FULL.simulate(episodes=1, steps=20, seed=0)))[0, 1:].any()


def test_presets_are_the_studys():
    assert [RegimeOU.preset(name) for name in PRESETS] == [
        RegimeOU([0.9, 1, 1.1], kappa, sigma, dt=0.2, theta_rates=0.05, kappa_rates=0.1, start=1)
        for kappa, sigma in [(5, 0.2), ([3, 7], 0.2), ([3, 7], [0.1, 0.3])]
    ]


@pytest.mark.parametrize("name", PRESETS)
def test_the_workspace_holds_copies_of_the_presets(name):
    copy = Path(__file__).parents[1] / "feeds" / f"{name}.toml"
    assert copy.read_bytes() == (PRESET_FOLDER / copy.name).read_bytes()


def test_toml_round_trip_never_overwrites_silently(tmp_path):
    market = RegimeOU(
        [-1 / 3, 1e6], 0, [1, 2], theta_rates=[[0, 1e-7], [2, 0]], start=4, name='a "b"\n\\ é'
    )
    file = market.save(tmp_path / "new" / "market.toml")
    with pytest.raises(bt.BtcoreError, match="overwrite=True"):
        FULL.save(file)
    assert (RegimeOU.load(file), RegimeOU.load(file).name) == (market, market.name)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("theta = 1\nkapa = 5\nsigma = 1", "Did you mean 'kappa'"),
        ("theta = 1\nkappa = 5", "lacks sigma"),
        ("version = 2\ntheta = 1\nkappa = 5\nsigma = 1", "version 2.*Upgrade"),
        ('theta = "1"\nkappa = 5\nsigma = 1', "theta='1'"),
        ("theta = 1\nkappa = = 5", "line 2"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(tmp_path, text, message):
    (tmp_path / "bad.toml").write_text(text)
    with pytest.raises(bt.BtcoreError, match=f"bad.toml.*{message}"):
        RegimeOU.load(tmp_path / "bad.toml")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"theta": []}, "1 to 1,000 levels"),
        ({"theta": [1, math.nan]}, "finite"),
        ({"theta": [[1, 2], [3]]}, "differ in length"),
        ({"kappa": -1}, "zero or more"),
        ({"sigma": True}, "finite numbers"),
        ({"dt": 0}, "above zero"),
        ({"start": [1, 2]}, "one number"),
        ({"theta_rates": -0.1}, "zero or more"),
        ({"theta_rates": [0.1, 0.2]}, "2 x 2 matrix"),
        ({"theta_rates": [[0.9, 0.1], [0.1, 0.9]]}, "not probabilities"),
    ],
)
def test_a_bad_definition_is_refused(change, message):
    with pytest.raises(bt.BtcoreError, match=message):
        RegimeOU(**{"theta": [0, 1], "kappa": 1, "sigma": 1} | change)


@pytest.mark.parametrize(
    ("size", "message"),
    [
        ({"episodes": 10**9, "steps": 10**12}, "limit is 500,000,000"),
        ({"episodes": 0}, "episodes=0"),
        ({"steps": 2.5}, "steps=2.5"),
        ({"seed": -1}, "seed=-1"),
        ({"seed": None}, "seed=None"),
    ],
)
def test_a_bad_size_is_refused(size, message):
    with pytest.raises(bt.BtcoreError, match=message):
        FULL.simulate(**size)


def test_a_mistyped_preset_is_corrected():
    with pytest.raises(bt.BtcoreError, match="Did you mean 'theta-kappa'"):
        RegimeOU.preset("theta_kappa")


def test_a_market_is_found_by_name_or_file():
    market = RegimeOU.preset("theta-kappa")
    for given in (market, "theta-kappa", PRESET_FOLDER / "theta-kappa.toml"):
        assert RegimeOU.of(given) == market
    with pytest.raises(bt.BtcoreError, match="Did you mean 'theta'"):
        RegimeOU.of("thta")
