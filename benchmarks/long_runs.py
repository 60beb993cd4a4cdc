"""Long searches: python -m benchmarks.long_runs kills [COUNT] | flat [MINUTES] | ceiling [SECONDS]...

kills: `kill -9` at random moments, each followed by `--resume`. flat: memory and folder in the course of one search.
ceiling: the coordinator's trials a second, with 200 Dask workers that sleep through trials of up to SECONDS.
"""

import os
import random
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from unittest.mock import patch

import psutil

import advisor
from advisor.api import searching
from advisor.execution import cluster
from advisor.training.intervals import train_interval
from advisor.tuning import runner
from advisor.tuning.rules import Rules
from advisor.tuning.state import State
from tests.processes import assert_whole, dask_scheduler, finish, kill_coordinator, logged, serving, start, until

WORKERS = 200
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


def sleeping_interval(handle, task, checkpoint, interval):
    """A few real steps, so that real weights travel."""
    end = time.monotonic() + interval.seconds
    few = interval._replace(steps=500, points=1, validation_share=0.5, validation_steps=250)
    report = train_interval(handle, task, checkpoint, few)
    points = [point._replace(mean_return=random.random()) for point in report.measurements.points]
    time.sleep(max(0, end - time.monotonic()))
    return report._replace(measurements=replace(report.measurements, points=points))


def ceiling(*lengths, seconds=75):
    local = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--no-nanny"
    with dask_scheduler(Path.cwd()) as (_, address), serving("dask", "worker", address, *local, "--nthreads", WORKERS):
        time.sleep(5)
        for each in map(float, lengths or (15, 4)):
            rules = Rules(race_share=0.03, search_share=0.8, most_search_trials=round(seconds / each), most_noise=1e9)
            with (
                patch.object(cluster, "_relay", lambda _search, _version, parcel: cluster._unpack_and_run(parcel)),
                patch.object(runner, "train_interval", sleeping_interval),
                patch.object(searching, "State", partial(State, rules=rules)),
            ):
                options = {"learner": "sarsa", "scheduler": address, "out": f"out-{each}"}
                result = advisor.autotune("MountainCar", budget=seconds / 0.75, **options)
            searched = [record["accounts"] for record in result.records if record["stage"] == "search"]
            spent, ends = sum(each["spent"] for each in searched), [each["search_spent"][0] for each in searched]
            took = max(ends) - min(each["search_spent"][0] - each["spent"] for each in searched)
            print(
                f"trials of {spent / len(searched):.1f} s on average, with pruning: "
                f"{len(searched) / took:.1f} a second; workers {spent / took / WORKERS:.0%} busy",
                flush=True,
            )


if __name__ == "__main__":
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        {"kills": kills, "flat": flat, "ceiling": ceiling}[sys.argv[1]](*sys.argv[2:])
