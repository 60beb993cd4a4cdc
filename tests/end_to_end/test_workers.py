"""Workers that die, here and on a Dask cluster."""

import os
import random
import shutil
import signal
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

import advisor
from advisor.api.searching import tune
from advisor.errors import ServerError
from advisor.execution.workers import CrashError, start_workers
from advisor.training.intervals import train_interval
from advisor.tuning.request import Request
from tests.processes import (
    dask_scheduler,
    dask_workers,
    finish,
    free_port,
    is_alive,
    logged,
    start,
    until,
)
from tests.support import USER_ENVS, command_json

pytestmark = pytest.mark.usefixtures("ready_store")
STEPS = 12_000_000
SEARCH = "recommend", "--env", "MountainCar", "--learner", "sarsa", "--steps", STEPS, "--workers", 2, "--out", "out"


def workers_of(process):
    def is_worker(child):
        return is_alive(child) and any("popen_loky" in word for word in child.cmdline())

    return list(filter(is_worker, psutil.Process(process.pid).children(recursive=True)))


@pytest.fixture(scope="module")
def undisturbed():
    return advisor.autotune("MountainCar", learner="sarsa", steps=STEPS, workers=2, track=False)


def assert_same(result, undisturbed):
    ours, theirs = ([(t["params"], t["curve"]) for t in trials] for trials in (logged(), undisturbed.records))
    assert ours == theirs and result["best"]["mean_return"] == undisturbed.mean_return
    np.testing.assert_array_equal(
        advisor.load(result["policy"]).actor.model.weights, undisturbed.policy.actor.model.weights
    )


def test_a_worker_that_is_killed_changes_no_result(undisturbed):
    process, rng = start(*SEARCH), random.Random(0)
    for trials in (1, 2):
        until(lambda: len(logged()) >= trials)  # noqa: B023
        time.sleep(rng.uniform(0, 0.1))
        rng.choice(workers_of(process)).kill()
    result = finish(process)
    assert_same(result, undisturbed)
    assert any("A worker died" in note and "SIGKILL" in note for note in result["notes"])


def test_a_trial_that_kills_each_worker_is_tried_three_times_and_marked_failed(monkeypatch):
    def deadly(handle, task, checkpoint, interval):
        if interval.design.approximator == "fourier":
            with Path("attempts").open("a") as file:
                file.write(".")
            os.kill(os.getpid(), signal.SIGKILL)
        return train_interval(handle, task, checkpoint, interval)

    monkeypatch.setattr("advisor.tuning.runner.train_interval", deadly)
    result = advisor.autotune("MountainCar", learner="sarsa", steps=6_000_000, workers=2, track=False)
    failed = result.trials.query("stability == 'failed'")
    assert set(failed["approximator"]) == {"fourier"} and Path("attempts").read_text() == "..." * len(failed)
    assert result.mean_return > -200 and any("Failed each time" in note for note in result.notes)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    with dask_scheduler(folder) as (_, address), dask_workers(address, 2, folder) as workers:
        yield address, workers


def test_a_cluster(cluster, undisturbed):
    """One test, since a cluster is slow to start."""
    address, dask = cluster
    process = start(*SEARCH, "--scheduler", address)
    until(logged)
    time.sleep(random.Random(0).uniform(0, 0.1))
    workers_of(dask)[0].parent().kill()  # the Dask worker itself
    assert_same(finish(process), undisturbed)

    Path("project").mkdir()
    shutil.copy(USER_ENVS, "project/homing.py")
    Path("project/mine.py").write_text("from homing import _Homing\nclass Env(_Homing): pass\ndef rule(_): return 0\n")
    request = Request(env="project/mine.py:Env", baseline="project/mine.py:rule", steps=100_000, learner="sarsa")
    source = request.env_spec
    with start_workers(None, address) as workers:
        workers._ship(source)
        shutil.rmtree("project")  # as on a machine with another disk
        with pytest.raises(CrashError, match="SIGKILL"):
            workers.call(source, lambda _: os.kill(os.getpid(), signal.SIGKILL))
        result = tune(workers, request)
        assert result.score.episodes and result.baseline.rule.mean_return < 14
    until(lambda: not workers_of(dask), 30)

    assert (
        command_json(
            "benchmark", "--env", "advisor/Bandit", "--effort", 0.05, "--out", "records", "--scheduler", address
        )["runs"]
        > 5
    )


def test_a_cluster_that_is_not_ready_is_named(tmp_path):
    with pytest.raises(advisor.InputError, match="not an address"):
        start_workers(None, "head:port")
    with pytest.raises(ServerError, match="cannot be reached"):
        start_workers(None, f"tcp://127.0.0.1:{free_port()}")
    Path("other/rl_advisor-9.9.dist-info").mkdir(parents=True)
    Path("other/rl_advisor-9.9.dist-info/METADATA").write_text("Name: rl-advisor\nVersion: 9.9\n")
    with dask_scheduler(tmp_path) as (_, address):
        with pytest.raises(ServerError, match="has no workers"):
            start_workers(None, address)
        with (
            dask_workers(address, 1, tmp_path, PYTHONPATH=str(tmp_path / "other")),
            pytest.raises(ServerError, match=r"9\.9"),
        ):
            start_workers(None, address)
