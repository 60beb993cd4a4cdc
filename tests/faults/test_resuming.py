"""A search that is killed or interrupted, and goes on."""

import json
import os
import random
import resource
import shutil
import signal
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

import advisor
from advisor import InputError
from advisor.api.searching import tune
from advisor.storage import checkpoints, ledger
from advisor.storage.folders import results_folder
from advisor.tasks.source import find
from advisor.trials.fingerprint import take_fingerprint
from advisor.trials.goals import Goal
from advisor.trials.recipe import read_recipe
from advisor.tuning import stint
from advisor.tuning.budget import Budget
from advisor.tuning.entries import Entry
from advisor.tuning.order import Order
from advisor.tuning.space import SearchSpace
from advisor.tuning.workers import Workers
from metafeatures import Allowance
from tests.processes import assert_whole, finish, kill_coordinator, logged, start, tracked, until
from tests.support import USER_ENVS, covering_pairs, opened, quick, refusal, trained
from tests.user_envs import _Homing

SEARCH = "recommend", "--env", "MountainCar", "--learner", "sarsa", "--workers", 2, "--out", "out"


def search(env="MountainCar", steps=3_000_000, resume=True, params=None, **more):
    """In this process."""
    order = Order(
        env if hasattr(env, "baseline") else find(env),
        Budget(steps=steps),
        SearchSpace(["sarsa"], [], params or {}),
        **more,
    )
    with results_folder(Path("out"), "", resume) as folder, Workers(0) as workers:
        return tune(workers, order, folder)


def assert_rebuilds(folder="out", env="MountainCar"):
    rebuilt = advisor.train(f"{folder}/design.yaml", env)
    np.testing.assert_array_equal(rebuilt.actor.model.weights, advisor.load(f"{folder}/policy.npz").actor.model.weights)


def test_kills_at_seeded_moments_lose_no_trial_and_leave_nothing_running():
    rng, arguments = random.Random(0), (*SEARCH, "--steps", 60_000_000, "--resume")
    for trials in (0, 6):
        process = start(*arguments)
        until(lambda: Path("out/policy.npz").exists() and len(logged()) >= trials)  # noqa: B023
        time.sleep(rng.uniform(0, 0.3))
        kill_coordinator(process)
        before = logged()
        assert advisor.load("out/policy.npz").design.learner == "sarsa"
    result = finish(start(*arguments))
    assert logged()[: len(before)] == before and len(logged()) > len(before)
    assert result["env_steps"] <= 60_000_000 and result["best"]["mean_return"] > -110
    assert_whole(result)
    assert_rebuilds()

    extended = finish(start(*SEARCH, "--steps", 80_000_000, "--resume"))
    assert extended["trials"] > result["trials"] and 70_000_000 < extended["env_steps"] <= 80_000_000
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


class Killed(BaseException):
    pass


@pytest.mark.parametrize("objective", ["final", "online"])
def test_a_search_survives_a_kill_after_any_write(monkeypatch, objective):
    """Nothing is written after the kill. Each life gets a few writes further."""
    rng, writes_left, synced, before = random.Random(1), 0, os.fsync, []

    def fsync(file):
        nonlocal writes_left
        if (writes_left := writes_left - 1) < 0:
            raise Killed
        synced(file)

    goal = Goal(objective, online_steps=20_000 if objective == "online" else None)
    for life in range(1, 200):
        writes_left = rng.randint(1, 10 + life)
        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", fsync)
            patch.setattr("advisor.api.searching._stop_short", lambda *_: None)
            try:
                result = search(steps=12_000_000 if objective == "final" else 1_500_000, goal=goal)
                break
            except Killed:
                assert logged()[: len(before)] == before
                before = logged()
    numbers, stages = zip(*((trial["number"], trial["stage"]) for trial in logged()), strict=True)
    assert life > 5 and len(numbers) == len(set(numbers)) == len(result.trials)
    assert {"race", "search"} <= set(stages) and len(result.study.trials) == stages.count("search")
    assert result.score.episodes and len(list(Path("out/checkpoints").iterdir())) == 1
    assert_rebuilds()


def test_resuming_a_finished_search_gives_its_result_again():
    source = find("MountainCar").with_baseline(lambda seen: 2 * int(seen[1] > 0))
    first, second = search(source), search(source, steps=None)
    assert first.to_data() | {"ranking": None} == second.to_data() | {"ranking": None}
    assert first.trials.equals(second.trials)


def test_an_extension_trains_the_winner_on():
    first, second = search(steps=200_000), search(steps=600_000)
    carried = second.trials.query("round == 2 and seed == @first.recipe.seed")
    assert carried["steps"].item() > first.recipe.steps
    with pytest.raises(InputError, match="too little"):
        search(steps=600_001)


def test_a_long_stint_is_checkpointed_while_it_runs_and_that_changes_nothing(monkeypatch):
    plain = search()
    shutil.rmtree("out")
    written, write = [], checkpoints.write
    monkeypatch.setattr(stint, "POST_SECONDS", 0)
    monkeypatch.setattr("advisor.trials.trial._OFTEN_SECONDS", 0.002)
    monkeypatch.setattr(ledger, "_OVERDUE_SECONDS", 0)
    monkeypatch.setattr(
        checkpoints, "write", lambda *given, **more: written.append(given[1].trial.steps) or write(*given, **more)
    )
    watched = search()
    assert plain.trials.drop(columns="train_seconds").equals(watched.trials.drop(columns="train_seconds"))
    assert set(written) - {0} - {steps for curve in watched.trials["curve"] for steps, _ in curve}


@pytest.mark.parametrize("pair", covering_pairs(), ids="+".join)
def test_a_checkpoint_trains_on_as_the_trial_would(pair):
    env = "Taxi" if pair[1] == "table" else _Homing
    (trial, task), (bench, _) = trained(quick(*pair), env, 600), opened(env)
    trial.validate(bench, task, trial.policy(task), 0, 2, Allowance(500))
    checkpoints.write(Path("0.npz"), Entry(0, 1, "race", trial, 1e-6), (0, 0))
    copy = checkpoints.read(Path("0.npz"), task, Goal())[0].trial
    assert (copy.curve, copy.best.recipe) == (trial.curve, trial.best.recipe)
    for each in (trial, copy):
        each.train(bench, task, Allowance(1500))
    np.testing.assert_array_equal(copy.learning[1].model.weights, trial.learning[1].model.weights)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"seed": 1}, "seed 0, not 1"),
        ({"params": {"alpha": 0.1}}, "params"),
        ({"steps": 1000}, "may only grow"),
        ({"env": "CartPole"}, "env 'MountainCar-v0', not 'CartPole-v1'"),
        ({"env": find("MountainCar", {"goal_velocity": 0.01})}, "env_kwargs"),
        ({"goal": Goal(target=-100)}, "target_return"),
        ({"resume": False}, "already holds a result"),
    ],
)
def test_a_changed_setting_is_refused_by_name_and_nothing_is_touched(change, words):
    search(steps=100_000)
    before = {path: path.read_bytes() for path in Path("out").rglob("*.*")}
    with pytest.raises(InputError, match=words):
        search(**{"steps": 100_000} | change)
    assert before == {path: path.read_bytes() for path in Path("out").rglob("*.*")}


def test_a_changed_environment_is_refused_by_name():
    shutil.copy(USER_ENVS, "homing.py")
    Path("pay").write_text("1")
    code = "from homing import _Homing\nclass Env(_Homing):\n    def _reward(self): return float(open('pay').read())\n"
    Path("mine.py").write_text(code)
    search("mine.py:Env", 20_000)
    Path("mine.py").write_text(f"# A comment changes nothing.\n{code}")
    search("mine.py:Env", 20_000)
    Path("pay").write_text("2")
    with pytest.raises(InputError, match="another reward at step 1"):
        search("mine.py:Env", 20_000)
    Path("homing.py").write_text(USER_ENVS.read_text() + "\nGRAVITY = 9\n")
    with pytest.raises(InputError, match=r"code of homing\.py has changed"):
        search("mine.py:Env", 20_000)


def test_a_cut_off_log_is_read_to_its_last_whole_record_and_a_damaged_one_is_refused():
    result, log = search(), Path("out/trials.jsonl")
    whole = log.read_text()
    log.write_text(whole + whole[:50])
    assert search().records == result.records and log.read_text() == whole
    for text, words in (
        (whole[50:], "Line 1 of out/trials.jsonl is damaged"),
        (whole.replace('"format": 1', '"format": 2'), "format 2"),
    ):
        log.write_text(text)
        with pytest.raises(InputError, match=words):
            search()
        assert log.read_text() == text
    log.write_text(whole)
    next(Path("out/checkpoints").iterdir()).write_bytes(b"PK")
    assert "damaged" in search(steps=6_000_000).notes[0]


def test_a_disk_that_is_full_or_read_only_is_named_before_the_work(monkeypatch):
    with pytest.raises(OSError, match="Cannot write /proc/out"):
        advisor.autotune(_Homing, out="/proc/out", track=False)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10**6))
    for options in ({"out": "out", "track": False}, {}):
        with pytest.raises(OSError, match="disk is full"):
            advisor.autotune(_Homing, **options)


def test_a_write_that_fails_in_mid_search_is_named_and_the_search_can_go_on():
    process = start(*SEARCH, "--steps", 30_000_000)
    until(logged)
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (100, 100))
    assert "Error: Cannot write out/" in finish(process, 1)
    assert_whole(finish(start(*SEARCH, "--resume")))


@pytest.mark.parametrize("limits", [(np.inf, 60), (1000, np.inf)])
def test_a_fingerprint_holds_play_under_either_kind_of_budget(limits):
    fingerprint, steps = take_fingerprint(opened("CartPole")[0], *limits)
    assert (len(fingerprint.play), steps) == (100, 200)


def test_a_search_goes_on_under_another_release(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(advisor.Interrupted) as stop:
        patch.setattr("advisor.tuning.stages.confirm", interrupt)
        search()
    monkeypatch.setattr(checkpoints, "_RELEASE", "99")
    result = search()
    assert "another release" in result.notes[0] and result.score.episodes and result.env_steps > 2_500_000
    assert advisor.load("out/round-1/policy.npz").recipe == stop.value.result.policy.recipe
