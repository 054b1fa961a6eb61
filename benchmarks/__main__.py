"""Time h5loupe beside its peers, check that the results agree, and print a Markdown table."""

import argparse
import gc
import importlib
import os
import platform
import statistics
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import psutil

import h5loupe
from benchmarks import workloads
from benchmarks.race import Race, Timed, touch_memory
from h5loupe.reader import cache

AREAS = [
    "reading",
    "values",
    "loaders",
    "tree",
    "labelled",
    "images",
    "startup",
    "browser",
    "shapes",
    "growth",
]
PATIENCE_SECONDS = 6
"""A contender gets no further rounds once it has used this much."""


def prepare(race: Race) -> None:
    cache.decoded_chunks.drop()
    if not race.keeps_metadata:
        h5loupe.open(h5loupe.demo_file()).close()  # The worker remembers its last file.
        cache.metadata.drop()
    gc.collect()
    touch_memory()


def run_once(contender: Callable[[], Any]) -> Timed:
    started = time.perf_counter()
    result = contender()
    return result if isinstance(result, Timed) else Timed(time.perf_counter() - started, result)


def first_run(race: Race, contender: Callable[[], Any]) -> tuple[Timed, int]:
    """An untimed run that warms imports and the page cache, with the memory it added at most."""
    process, done = psutil.Process(), threading.Event()
    prepare(race)
    samples = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(0.002):
            samples.append(process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        outcome = run_once(contender)
    finally:
        done.set()
        watcher.join()
    return outcome, max(*samples, process.memory_info().rss) - samples[0]


def run(race: Race) -> str:
    contenders = {"h5loupe": race.ours, **race.peers}
    results, peaks, missing = {}, {}, []
    for name, contender in list(contenders.items()):
        try:
            outcome, peaks[name] = first_run(race, contender)
        except ImportError:
            missing.append(f"{name} missing")
            del contenders[name]
            continue
        results[name] = outcome.result
        if name != "h5loupe":
            race.check(results["h5loupe"], outcome.result)
    remark = race.remark(results) if race.remark else ""
    del results, outcome
    contenders |= race.limits
    # Taking turns spreads a busy moment of the machine over all contenders.
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(race.rounds):
        for name, contender in contenders.items():
            if sum(times[name]) < PATIENCE_SECONDS:
                prepare(race)
                times[name].append(run_once(contender).seconds)
    median = {name: statistics.median(seconds) for name, seconds in times.items()}
    ours, floors = median.pop("h5loupe"), {name: median.pop(name) for name in race.limits}
    peers = [f"{name} {ms(t)} (**{t / ours:.3g}×**)" for name, t in median.items()] + missing
    limits = [f"{name} {ms(t)} (ours {ours / t:.2f}× that)" for name, t in floors.items()]
    notes = [race.state, *limits, remark]
    cells = [race.job, ms(ours), ", ".join(peers), race.target, f"{peaks['h5loupe'] / 1e6:.0f}"]
    return f"| {' | '.join(cells)} | {'; '.join(filter(None, notes))} |"


def ms(seconds: float) -> str:
    return f"{seconds * 1e3:,.0f}" if seconds >= 0.1 else f"{seconds * 1e3:.3g}"


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("areas", nargs="*", help=f"any of {', '.join(AREAS)}; by default all")
    parser.add_argument("--data", type=Path, default=Path(__file__).with_name("data"))
    parser.add_argument("--only", default="", help="only the jobs whose name contains this")
    args = parser.parse_args()
    workloads.write_missing(args.data)
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
    disagreements = 0
    for area in args.areas or AREAS:
        print(f"\n### {area}\n\n| Job | h5loupe, ms | Peers, ms | Goal | Peak, MB | Notes |")
        print("|---|--:|---|---|--:|---|")
        for race in importlib.import_module(f"benchmarks.{area}").races(args.data.absolute()):
            if args.only not in race.job:
                continue
            try:
                print(run(race), flush=True)
            except AssertionError as error:
                disagreements += 1
                print(f"| {race.job} | | results differ: {str(error).strip()[:200]!r} | | | |")
    return 1 if disagreements else 0


if __name__ == "__main__":
    sys.exit(main())
