"""Every public operation beside a peer or a baseline, at three sizes, the widest gap first."""

import argparse
import gc
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from cases import Peak, all_cases, status_bytes

SECONDS_TO_REPEAT_FOR, MOST_REPEATS = 1.0, 9


def timed(work):
    gc.collect()
    start = time.perf_counter()
    outcome = work()
    return time.perf_counter() - start, outcome if isinstance(outcome, Peak) else None


def at_size(case, size):
    """Memory is what the first run adds at its peak. Times are medians of alternating runs."""
    work, baseline = case.prepare(size)
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before = status_bytes("VmRSS")
    first, peak = timed(work)
    peak = peak or status_bytes("VmHWM") - before
    runs = [(first, timed(baseline)[0])]
    while len(runs) < MOST_REPEATS and sum(map(sum, runs)) < SECONDS_TO_REPEAT_FOR:
        runs.append((timed(work)[0], timed(baseline)[0]))
    seconds, against = map(statistics.median, zip(*runs, strict=True))
    return {"seconds": seconds, "baseline": against, "first": first, "bytes": peak}


def run_step(step, case):
    """Inputs are made by one process and used by another, whose memory they then do not blur."""
    if step == "inputs":
        for size in case.sizes:
            case.prepare(size)
        return
    for work in case.prepare(case.sizes[0]):
        work()  # Imports and compiles.
    Path("figures.json").write_text(json.dumps([at_size(case, size) for size in case.sizes]))


def measured(name):
    with tempfile.TemporaryDirectory() as folder:
        for step in ("inputs", "times"):
            words = sys.executable, Path(__file__).resolve(), name, "--step", step
            subprocess.run(words, cwd=folder, check=True)
        return json.loads(Path(folder, "figures.json").read_text())


def duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1e3:.3g} ms"


def row(name, case, figures):
    cells = [
        f"`{name}`",
        f"{case.sizes[1]:,} {case.unit}",
        " / ".join(duration(each["seconds"]) for each in figures),
        " / ".join(f"{each['bytes'] / 1e6:,.0f}" for each in figures[1:]),
        case.against,
        " / ".join(f"{each['seconds'] / each['baseline']:.3g}" for each in figures),
    ]
    return f"| {' | '.join(cells)} |"


def gap(figures):
    return max(each["seconds"] / each["baseline"] for each in figures[1:])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the cases whose names hold one of these")
    parser.add_argument("--step", choices=("inputs", "times"), help=argparse.SUPPRESS)
    arguments, cases = parser.parse_args(), all_cases()
    if arguments.step:
        return run_step(arguments.step, cases[arguments.words[0]])
    rows = []
    for name, case in cases.items():
        if any(word in name for word in arguments.words or [""]):
            figures = measured(name)
            rows.append((gap(figures), row(name, case, figures)))
            print(rows[-1][1], file=sys.stderr)
    print("| Operation | Usual size | Small / usual / 10x | MB: usual / 10x | Baseline | Ratios |")
    print("|---|---|---|---|---|---|", *(line for _, line in sorted(rows, reverse=True)), sep="\n")


if __name__ == "__main__":
    main()
