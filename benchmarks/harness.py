"""Timing two ways of doing one job side by side, and printing the table."""

import importlib.util
import platform
import time
from pathlib import Path

UNITS = (("s", 1), ("ms", 1e-3), ("us", 1e-6), ("ns", 1e-9))


def best_times(*jobs, seconds=0.6):
    """The shortest time of each job, after a warm-up, with the jobs taking turns."""
    for job in jobs:
        job()
    best, rounds, end = [float("inf")] * len(jobs), 0, time.perf_counter() + seconds
    while rounds < 3 or time.perf_counter() < end:
        for at, job in enumerate(jobs):
            start = time.perf_counter()
            job()
            best[at] = min(best[at], time.perf_counter() - start)
        rounds += 1
    return best


def duration(seconds):
    name, size = next((unit for unit in UNITS if seconds >= unit[1]), UNITS[-1])
    return f"{seconds / size:.3g} {name}"


def header():
    info = Path("/proc/cpuinfo")
    names = (
        [line.split(": ")[1] for line in info.read_text().splitlines() if "model name" in line] if info.exists() else []
    )
    print(f"{names[0] if names else platform.processor()}, Python {platform.python_version()}\n")
    print("| job | beside | ebrw | other | ratio | target |\n|---|---|---|---|---|---|")


def report(job, beside, ours, theirs, target=None):
    ratio = theirs / ours
    goal = "" if target is None else f"{target:g}x" + ("" if ratio >= target else ", missed")
    print(
        f"| {job} | {beside} | {duration(ours)} | {duration(theirs)} | {ratio:,.{1 if ratio > 1 else 2}f}x | {goal} |",
        flush=True,
    )


def compare(job, ours, beside, theirs, target=None, per=(1, 1)):
    """Time both and print a row; `per` is how many items each does, to give times per item."""
    times = best_times(ours, theirs)
    report(job, beside, times[0] / per[0], times[1] / per[1], target)


def installed(peer):
    if importlib.util.find_spec(peer) is None:
        print(f"| left out | {peer} is not installed | | | | |")
        return False
    return True
