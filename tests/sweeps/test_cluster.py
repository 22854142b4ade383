"""A real cluster on loopback: a scheduler here, and two worker processes."""

import os
import signal
import sys
import warnings
from contextlib import contextmanager

import dask
import pytest
from distributed import Client, LocalCluster
from distributed.utils import get_mp_context
from swept import COSTS, Bands, Hold, Restless, walks

import btcore as bt
from btcore.strategies import ZScore  # Workers compile it once, and a user's class for each call.

SPACE = {"window": range(0, 40), "gain": [1, 2, 3]}
CELL = """
import btcore as bt
from sizes import size
SIZE = {}
class Mine(bt.Strategy):
    gain: float = 1.0
    def on_tick(self, ctx):
        ctx.target(size(SIZE) * self.gain)
"""


@contextmanager
def forking_workers():
    """The tests kill several workers, and each new one would import these again."""
    with dask.config.set({"distributed.worker.multiprocessing-method": "forkserver"}):
        modules = ["distributed", "btcore.sweeps.runner", "torch._dynamo"]
        get_mp_context().set_forkserver_preload(modules)
        yield


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with (
        forking_workers(),
        LocalCluster(
            n_workers=2,
            threads_per_worker=2,
            host="127.0.0.1",
            scheduler_port=0,
            dashboard_address=None,
            scheduler_kwargs={
                "allowed_failures": 1,
                "dashboard_address": "127.0.0.1:0",
                "dashboard": False,
            },
            local_directory=tmp_path_factory.mktemp("workers"),
            silence_logs=60,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def received(client, kind):
    """The keys of the data or code that each worker has been given so far."""

    def arrivals(dask_worker):
        steps = [each for each in dask_worker.state.log if str(each[0]).startswith(kind)]
        return [each[0] for each in steps if each[1] == "put-in-memory"]

    return list(client.run(arrivals).values())


def test_a_sweep_has_the_serial_bits_and_sends_its_data_once(client):
    feed = walks(20_000)
    address = client.scheduler.address
    swept = bt.sweep(Bands, feed, SPACE, costs=COSTS, metrics=["sharpe"], cluster=address)
    serial = bt.sweep(Bands, feed, SPACE, costs=COSTS, metrics=["sharpe"], threads=1)
    assert swept.table.equals(serial.table) and swept.failures == 3
    for keys in received(client, "btcore-data"):
        assert len(set(keys)) == len(keys) > 0


def test_episodes_have_the_serial_bits(client):
    feed, strategies = walks(200, 21), {"restless": Restless(), "zscore": ZScore()}
    there, here = (bt.compare(strategies, feed, seed=4, cluster=at) for at in (client, None))
    assert there.table.equals(here.table)
    for table in ("episodes", "ticks", "fills", "orders"):
        assert getattr(there["restless"], table).equals(getattr(here["restless"], table))
    assert there["restless"].notes == here["restless"].notes
    with pytest.raises(ValueError, match="tick 7 of episode 0"):
        bt.backtest(Bands(gain=-1), feed, cluster=client, compiled=False)


def test_a_walk_has_the_serial_bits_and_sends_its_code_once(client):
    before = set().union(*received(client, "btcore-code"))
    there, here = (
        bt.walk_forward(ZScore, walks(500), {"window": [5, 9]}, train=200, test=100, cluster=at)
        for at in (client, None)
    )
    assert there.windows.equals(here.windows) and there.ticks.equals(here.ticks)
    assert len(set().union(*received(client, "btcore-code")) - before) == 1


def test_a_notebooks_class_and_its_helpers_arrive_as_they_are_now(client, tmp_path, monkeypatch):
    (tmp_path / "sizes.py").write_text("def size(x): return 10 * x")
    monkeypatch.syspath_prepend(tmp_path)
    scope = {"__name__": "__main__"}
    exec(CELL.format(1), scope)

    def score():
        feed = bt.feeds.from_prices([1, 2])
        return bt.sweep(scope["Mine"], feed, {"gain": [1, 2]}, cluster=client).score

    assert score() == 20
    scope["SIZE"] = 3
    assert score() == 60
    del sys.modules["sizes"]


def test_training_seeds_have_the_serial_bits(client):
    pytest.importorskip("torch")
    market = bt.feeds.RegimeOU.preset("theta")
    options = {"costs": bt.Costs(per_unit=0.05), "iterations": 20, "gru_size": 4}
    options |= {"validations": 1, "validation_ticks": 4_000}
    with warnings.catch_warnings(action="ignore"):  # So short a training may not be profitable.
        agents = bt.learn.train_seeds("band", market, [1, 2], cluster=client, **options)
        serial = bt.learn.train("band", market, seed=2, **options)
    prices = market.simulate(episodes=1, steps=50).marks(0)
    one, two, same = (each.probe(prices).summary.tobytes() for each in (*agents.values(), serial))
    assert one != two == same


def test_killing_the_worker_that_loaded_the_data_changes_nothing(client):
    feed, killed = walks(20_000), []

    def kill(done, total):
        if done >= 20 and not killed:
            holders = [at for key, at in client.who_has().items() if key.startswith("btcore-data")]
            busy = client.processing()
            victim = max(holders[0], key=lambda worker: len(busy[worker]))
            killed.append(client.run(os.getpid, workers=[victim])[victim])
            os.kill(killed[0], signal.SIGKILL)

    swept = bt.sweep(ZScore, feed, SPACE, costs=COSTS, cluster=client, progress=kill)
    assert swept.table.equals(bt.sweep(ZScore, feed, SPACE, costs=COSTS, threads=1).table)
    client.wait_for_workers(2)
    assert killed[0] not in client.run(os.getpid).values()


def test_a_candidate_that_ends_its_workers_loses_no_other(client):
    caller = os.getpid()

    def make(size):
        if size == 2 and os.getpid() != caller:
            os._exit(1)
        return Hold(size=size)

    feed, space = bt.feeds.from_prices([1, 2]), {"size": [1, 2, 3]}
    swept = bt.sweep(make, feed, space, cluster=client, compiled=False)
    assert swept.table["total_pnl"].to_list() == [3, 1, None]
    assert "died" in swept.table["error"][2]
