"""Every public operation beside a peer or a baseline, at three sizes, the widest gap first."""

import argparse
import gc
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from cases import Peak, all_cases, status_bytes

SECONDS_TO_REPEAT_FOR, MOST_REPEATS = 1.5, 9
# Allocators that keep no spare memory, which would hide what an operation takes.
THRIFTY = {
    "MALLOC_MMAP_THRESHOLD_": "65536",
    "_RJEM_MALLOC_CONF": "dirty_decay_ms:0,muzzy_decay_ms:0",
    "ARROW_DEFAULT_MEMORY_POOL": "system",
}


def peak_bytes(work, baseline):
    """What the operation adds to its process at the peak, or all of a command's own process."""
    gc.collect()
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before, outcome = status_bytes("VmRSS"), work()
    return outcome if isinstance(outcome, Peak) else max(status_bytes("VmHWM") - before, 0)


def timed(work):
    gc.collect()
    start = time.perf_counter()
    outcome = work()  # noqa: F841  (freeing it is not part of the work)
    return time.perf_counter() - start


def seconds(*works):
    """Medians of alternating runs. The first counts only if there is no time for a second."""
    runs = []
    while len(runs) <= MOST_REPEATS and sum(map(sum, runs[1:])) < SECONDS_TO_REPEAT_FOR:
        runs.append([*map(timed, works)])
        if runs[0][0] > 2 * SECONDS_TO_REPEAT_FOR:
            break
    return [*map(statistics.median, zip(*runs[1:] or runs, strict=True))]


STEPS = {"memory": peak_bytes, "time": seconds}


def run_step(step, case):
    for work in case.prepare(case.sizes[0])[: 1 if step == "memory" else 2]:
        work()  # Imports and compiles.
    sizes = case.sizes[1:] if step == "memory" else case.sizes
    Path(step).write_text(json.dumps([STEPS[step](*case.prepare(size)) for size in sizes]))


def measured(name):
    """Peaks at two sizes and pairs of times at three, each from a process of their own."""
    with tempfile.TemporaryDirectory() as folder:
        for step, environment in (("memory", THRIFTY), ("time", {})):
            words = sys.executable, Path(__file__).resolve(), name, "--step", step
            subprocess.run(words, cwd=folder, env=os.environ | environment, check=True)
        return [json.loads(Path(folder, step).read_text()) for step in STEPS]


def duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1e3:.3g} ms"


def row(name, case, peaks, times):
    cells = [
        f"`{name}`",
        f"{case.sizes[1]:,} {case.unit}",
        " / ".join(duration(ours) for ours, _ in times),
        " / ".join(f"{peak / 1e6:,.0f}" for peak in peaks),
        case.against,
        " / ".join(f"{ours / baseline:.3g}" for ours, baseline in times),
    ]
    return f"| {' | '.join(cells)} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the cases whose names hold one of these")
    parser.add_argument("--step", choices=STEPS, help=argparse.SUPPRESS)
    arguments, cases = parser.parse_args(), all_cases()
    if arguments.step:
        return run_step(arguments.step, cases[arguments.words[0]])
    rows, failed = [], []
    for name, case in cases.items():
        if any(word in name for word in arguments.words or [""]):
            try:
                peaks, times = measured(name)
            except subprocess.CalledProcessError:  # The rest of a long run is still worth having.
                failed.append(name)
                continue
            gap = max(ours / baseline for ours, baseline in times[1:])
            rows.append((gap, row(name, case, peaks, times)))
            print(rows[-1][1], file=sys.stderr)
    print("| Operation | Usual size | Small / usual / 10x | MB: usual / 10x | Baseline | Ratios |")
    print("|---|---|---|---|---|---|", *(line for _, line in sorted(rows, reverse=True)), sep="\n")
    if failed:
        sys.exit(f"These cases failed: {', '.join(failed)}.")


if __name__ == "__main__":
    main()
