"""Starting up, plain Python, reports and two cores, each beside what it is held to."""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import workloads
from replay import launch

PEER_TICKS, REPORT_TICKS, EPISODES = 100_000, 10_000_000, (5_000, 2_000)


def starting_up():
    commands = {
        "import pandas": [sys.executable, "-c", "import pandas"],
        "import btcore": [sys.executable, "-c", "import btcore"],
        "btcore --help": [Path(sys.executable).with_name("btcore"), "--help"],
    }
    times = {name: [] for name in commands}
    for _ in range(9):
        for name, words in commands.items():
            start = time.perf_counter()
            subprocess.run(words, stdout=subprocess.DEVNULL, check=True)
            times[name].append(time.perf_counter() - start)
    pandas, *_ = seconds = [*map(statistics.median, times.values())]
    for name, each in zip(commands, seconds, strict=True):
        print(f"{name}: {each:.3f} s, {each / pandas:.2f} of pandas")


def measure(python, module, shape, repeats, **environment):
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := Path(folder, "prices.npy"), workloads.prices(*shape))
        return launch(python, module, path, repeats, **environment)


def beside_backtesting(peers):
    peer = measure(peers, "with_backtesting", (1, PEER_TICKS), 3, REPORT="1", TQDM_DISABLE="1")
    plain = measure(sys.executable, "with_btcore", (1, PEER_TICKS), 3, COMPILED="0")
    print(
        f"compiled=False: {plain['seconds']:.3f} s against {peer['seconds']:.3f} s, "
        f"{peer['seconds'] / plain['seconds']:.1f}x. PnL {plain['pnl']:.4f} and {peer['pnl']:.4f}"
    )
    # backtesting.py leaves the last tick's order unfilled, and so unpaid.
    if abs(plain["pnl"] - peer["pnl"]) > workloads.COST * 2 * workloads.BOUND:
        sys.exit("btcore earned another PnL than backtesting.py, so it did another job.")
    ours = measure(sys.executable, "with_btcore", (1, REPORT_TICKS), 1, REPORT="1")
    for label, key in (("first in its process", "first_report"), ("later", "report")):
        print(
            f"A report on {REPORT_TICKS:,} ticks, {label}: {ours[key]:.2f} s, "
            f"against {peer[key]:.2f} s for the plot of {PEER_TICKS:,}"
        )


def two_cores():
    for shape in (workloads.SHAPES["many paths"], EPISODES):
        one, two = (
            measure(sys.executable, "with_btcore", shape, 15, THREADS=threads)["seconds"]
            for threads in "12"
        )
        print(
            f"{shape[0]:,} x {shape[1]:,} ticks: {one:.4f} s on one thread, "
            f"{two:.4f} s on two, {one / two:.2f}x"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peers", help="the Python of an environment with peers-execution.txt")
    parts = {
        "start": starting_up,
        "backtesting": lambda: beside_backtesting(arguments.peers),
        "cores": two_cores,
    }
    parser.add_argument("--only", choices=parts, action="append")
    arguments = parser.parse_args()
    for part in arguments.only or parts:
        parts[part]()


if __name__ == "__main__":
    main()
