"""Runs one contestant on a saved array of prices, in a process of its own, and prints JSON.

Usage: contestant.py MODULE PRICES.npy REPEATS. With 0 repeats it runs once, for the caller to time.
"""

import gc
import importlib
import json
import os
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np


def peak_bytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )


def report_times(contestant, prices):
    """The first includes loading the plotting library."""
    seconds = []
    with tempfile.TemporaryDirectory() as folder:
        for number in range(4):
            kept = contestant.run(prices)[2]
            start = time.perf_counter()
            contestant.report(kept, Path(folder, f"{number}.html"))
            seconds.append(time.perf_counter() - start)
            del kept
    return {"first_report": seconds[0], "report": float(np.median(seconds[1:]))}


def main(module, path, repeats):
    contestant = importlib.import_module(f"contestants.{module}")
    run, prices = contestant.run, np.load(path)
    if not repeats:
        return {"pnl": float(run(prices)[0])}
    run(np.ascontiguousarray(prices[:2, :1_000]))  # Compiles.
    gc.collect()
    before, seconds, peaks = peak_bytes(), [], []
    for _ in range(repeats):
        start = time.perf_counter()
        pnl, fills, kept = run(prices)
        seconds.append(time.perf_counter() - start)
        peaks.append(peak_bytes())
        del kept
        gc.collect()
    return {
        "pnl": float(pnl),
        "fills": int(fills),
        "seconds": float(np.median(seconds)),
        "bytes": (peaks[0] - before) / prices.size,
        "peak": peaks[0],
        **(report_times(contestant, prices) if os.environ.get("REPORT") else {}),
    }


if __name__ == "__main__":
    print(json.dumps(main(sys.argv[1], sys.argv[2], int(sys.argv[3]))))
