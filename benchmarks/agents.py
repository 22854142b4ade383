"""The agents' speed on one thread: replay beside torch, and the tuned recipe beside the paper's."""

import argparse
import contextlib
import runpy
import time
import warnings
from pathlib import Path

import numpy as np
import torch

import btcore as bt
from btcore.errors import TrainingError
from btcore.strategies.agents.model import KINDS

TorchAgent = runpy.run_path(Path(__file__).parents[1] / "tests" / "torch_agent.py")["TorchAgent"]
MARKET = bt.feeds.RegimeOU.preset("theta")


def seconds(work, *arguments, **options):
    start = time.process_time()
    work(*arguments, **options)
    return time.process_time() - start


def through_torch(agent, prices, held):
    reference = TorchAgent(agent.model)
    return [reference.decide(*tick)[1] for tick in zip(prices.tolist(), held.tolist(), strict=True)]


def replay():
    feed, short = MARKET.simulate(), MARKET.simulate(episodes=1, steps=5_000)
    print("agent      backtest, ns a tick  torch, ns a tick  ratio  largest gap in position")
    for kind in KINDS:
        agent = bt.strategies.load(f"{kind}/theta")
        positions = bt.backtest(agent, short).history.position(0)
        path = agent, short.marks(0), np.append(0, positions[:-1])
        gap = np.abs(through_torch(*path) - positions).max()
        ours = min(seconds(bt.backtest, agent, feed, threads=1) for _ in range(3)) / feed.ticks
        theirs = min(seconds(through_torch, *path) for _ in range(3)) / short.ticks
        print(f"{kind:10} {1e9 * ours:19.0f} {1e9 * theirs:17.0f} {theirs / ours:6.0f} {gap:24.1e}")


def train(kind, **options):
    with contextlib.suppress(TrainingError):  # A collapse is found after all the work is done.
        bt.learn.train(kind, MARKET, costs=bt.Costs(per_unit=0.05), **options)


def training(share):
    """Every iteration of a stage costs the same, so a share of the paper recipe gives its time."""
    train("hid-ddpg", iterations=20)  # Loads the kernels and the optimiser.
    print("agent      tuned, s  paper, s  ratio")
    for kind in KINDS:
        tuned = seconds(train, kind)
        if kind == "band":
            print(f"{kind:10} {tuned:8.1f}")
            continue
        times = []
        for iterations in (1, 1 + round(10_000 * share)):
            first = 0 if kind == "hid-ddpg" else iterations
            size = {"iterations": iterations, "encoder_iterations": first, "validations": 1}
            times.append(seconds(train, kind, recipe="paper", validation_ticks=100, **size))
        paper = (times[1] - times[0]) / share
        print(f"{kind:10} {tuned:8.1f} {paper:9.0f} {paper / tuned:6.1f}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["replay", "training"])
    parser.add_argument("--share", type=float, default=0.02, help="of the paper recipe to time")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    warnings.simplefilter("ignore", UserWarning)  # Verdicts on the shortened runs mean nothing.
    replay() if arguments.what == "replay" else training(arguments.share)
