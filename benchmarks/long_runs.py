"""Long searches: python -m benchmarks.long_runs kills [COUNT] | flat [MINUTES] | ceiling [SECONDS]...

kills: `kill -9` at random moments, each followed by `--resume`. flat: memory and folder in the course of one search.
ceiling: the coordinator's trials a second, with 200 Dask workers that sleep through trials of up to SECONDS.
"""

import os
import random
import sys
import tempfile
import threading
import time
from contextlib import suppress
from itertools import count
from pathlib import Path
from unittest.mock import patch

import numpy as np
import psutil

import advisor
from advisor.tuning import arena, cluster, stages
from advisor.tuning.stint import run_stint
from metafeatures import Allowance
from tests.processes import assert_whole, dask_scheduler, finish, kill_coordinator, logged, serving, start, until

LANES = 200
KILLED_SEARCH = "recommend", "--env", "advisor/PuddleWorld", "--budget", "30s", "--workers", 2, "--out", "out"


def kills(wanted=50):
    rng, killed, trials = random.Random(0), 0, 0
    for search in count():
        Path(str(search)).mkdir()
        os.chdir(str(search))  # with a store of its own
        arguments = *KILLED_SEARCH, "--seed", search
        while (process := start(*arguments, "--resume")) and killed < int(wanted):
            before, deadline = logged(), time.monotonic() + rng.uniform(0.5, 16)
            until(lambda: process.poll() is not None or time.monotonic() > deadline)  # noqa: B023
            if process.poll() is not None:
                break
            seen = logged()
            kill_coordinator(process)
            killed += 1
            assert seen[: len(before)] == before and logged()[: len(seen)] == seen
        result = finish(process)
        assert_whole(result)
        trials += result["trials"]
        print(
            f"{killed} kills in {search + 1} searches: each of {trials} trials once in the log and in MLflow",
            flush=True,
        )
        if killed == int(wanted):
            return


def folder_bytes():
    return sum(path.stat().st_size for path in Path("out").rglob("*"))


def flat(minutes=30):
    process = start("recommend", "--env", "advisor/Lander", "--budget", f"{minutes}m", "--workers", 1, "--out", "out")
    coordinator = psutil.Process(process.pid)
    for tenth in range(1, 11):
        peaks, deadline = [0, 0, 0], time.monotonic() + 6 * float(minutes)
        while time.monotonic() < deadline and process.poll() is None:
            with suppress(OSError, psutil.Error):
                workers = sum(child.memory_info().rss for child in coordinator.children())
                peaks = list(map(max, peaks, [coordinator.memory_info().rss, workers, folder_bytes()]))
            time.sleep(1)
        sizes = "coordinator {:.0f} MB, worker {:.0f} MB, folder {:.1f} MB".format(*(peak / 1e6 for peak in peaks))
        print(f"tenth {tenth}: {len(logged())} trials; at most {sizes}", flush=True)
    result = finish(process)
    assert_whole(result)
    print(f"{result['seconds']:.0f} s; the folder ends at {folder_bytes() / 1e6:.1f} MB")


def sleeping_stint(bench, task, trial, allowance, *_):
    """A few real steps, so that real weights travel."""
    run_stint(bench, task, trial, Allowance(500), 1, 0.5, 250, 0)
    trial.curve[-1:] = [point._replace(mean_return=random.random()) for point in trial.curve[-1:]]
    time.sleep(max(0, allowance.seconds_left))
    return trial


def ceiling(*lengths, seconds=75):
    options = (
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
        "--no-nanny",
        "--nthreads",
        LANES,
    )
    search = stages.search

    def timed_search(arena, study, space, starts, _amount, each):
        """Counts from when the first trials have ended until the last begins."""
        counts = []

        def count_now():
            trials = list(arena.entries.values())
            counts.append([time.monotonic(), time.process_time(), len(trials), sum(entry.spent for entry in trials)])

        for delay in (1.5 * each + 3, seconds - each):
            threading.Timer(delay, count_now).start()
        search(arena, study, space, starts, seconds, each)
        took, cpu, trials, spent = np.subtract(counts[1], counts[0])
        print(
            f"trials of {spent / trials:.1f} s on average, with pruning: {trials / took:.1f} a second; "
            f"{cpu / trials * 1e3:.0f} ms of CPU each; workers {spent / took / LANES:.0%} busy"
        )
        arena.stopped_early, arena.budget.total = "measured", 1.0

    with dask_scheduler(Path.cwd()) as (_, address), serving("dask", "worker", address, *options):
        time.sleep(5)
        for each in map(float, lengths or (15, 4)):
            with (
                patch.object(cluster, "_relay", lambda _search, _version, parcel: cluster._unpack_and_run(parcel)),
                patch.object(arena, "run_stint", sleeping_stint),
                patch.multiple(
                    stages, search=timed_search, _RACE=0.03, _search_trial=lambda *_, each=each: (each, True)
                ),
            ):
                began = time.monotonic()
                advisor.autotune(
                    "MountainCar", budget=2 * seconds, learner="sarsa", scheduler=address, out=f"out-{each}"
                )
                print(
                    f"  {time.monotonic() - began - seconds:.0f} s outside that stage, to the last upload", flush=True
                )


if __name__ == "__main__":
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        {"kills": kills, "flat": flat, "ceiling": ceiling}[sys.argv[1]](*sys.argv[2:])
