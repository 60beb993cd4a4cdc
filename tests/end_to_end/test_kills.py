"""A search in its own processes that is killed or interrupted, and goes on."""

import json
import os
import random
import resource
import signal
import time
from pathlib import Path

import psutil
import pytest

import advisor
from advisor.designs.recipe import read_recipe
from tests.processes import assert_whole, finish, kill_coordinator, logged, start, tracked, until
from tests.support import assert_rebuilds, refusal

pytestmark = pytest.mark.usefixtures("ready_store")
SEARCH = "recommend", "--env", "MountainCar", "--learner", "sarsa", "--workers", 2, "--out", "out"


def test_kills_at_seeded_moments_lose_no_trial_and_leave_nothing_running():
    rng, arguments = random.Random(0), (*SEARCH, "--steps", 20_000_000, "--resume")
    for trials in (0, 6):
        process = start(*arguments)
        until(lambda: Path("out/policy.npz").exists() and len(logged()) >= trials)  # noqa: B023
        time.sleep(rng.uniform(0, 0.3))
        kill_coordinator(process)
        before = logged()
        assert advisor.load("out/policy.npz").design.learner == "sarsa"
    result = finish(start(*arguments))
    assert logged()[: len(before)] == before and len(logged()) > len(before)
    assert result["env_steps"] <= 20_000_000 and result["best"]["mean_return"] > -110
    assert_whole(result)
    assert_rebuilds()

    extended = finish(start(*SEARCH, "--steps", 27_000_000, "--resume"))
    assert extended["trials"] > result["trials"] and 23_000_000 < extended["env_steps"] <= 27_000_000
    assert json.loads(Path("out/round-1/result.json").read_text()) == result
    assert_whole(extended)
    assert_rebuilds()


def test_ctrl_c_keeps_the_best_policy_and_closes_its_runs():
    process = start(*SEARCH, "--budget", "60s", start_new_session=True)
    until(Path("out/policy.npz").exists)
    workers = psutil.Process(process.pid).children()
    assert "Another run is using out" in refusal(*SEARCH, "--resume")
    os.killpg(process.pid, signal.SIGINT)  # as a terminal does
    result = finish(process, 130)
    assert advisor.load(result["policy"]).design == read_recipe(Path(result["design"])).design
    parents, children = tracked(result["tracking_uri"])
    assert [run.info.status for run in parents] == ["KILLED"]
    assert children and "RUNNING" not in {run.info.status for run in children}
    assert not psutil.wait_procs(workers, 10)[1]


def test_a_write_that_fails_in_mid_search_is_named_and_the_search_can_go_on():
    process = start(*SEARCH, "--steps", 8_000_000)
    until(logged)
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (100, 100))
    assert "Error: Cannot write out/" in finish(process, 1)
    assert_whole(finish(start(*SEARCH, "--resume")))
