"""A search that is killed or interrupted, and goes on."""

import os
import random
import shutil
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import advisor
from advisor import InputError
from advisor.tasks.fingerprint import take_fingerprint
from advisor.training import checkpoints, intervals
from advisor.training.trial import Trial
from advisor.tuning import stages
from metafeatures import Allowance
from tests.contract.test_every_pair import Homing
from tests.processes import logged
from tests.support import USER_ENVS, assert_rebuilds, covering_pairs, opened, quick, trained
from tests.user_envs import GlobalRandomness, _Homing


def search(env="MountainCar", steps=2_000_000, **options):
    return advisor.autotune(
        env, steps=steps, **{"learner": "sarsa", "workers": 2, "out": "out", "resume": True, "track": False} | options
    )


def assert_same(first, second):
    assert first.trials.drop(columns="train_seconds").equals(second.trials.drop(columns="train_seconds"))
    assert (first.score, first.env_steps, first.recipe) == (second.score, second.env_steps, second.recipe)
    np.testing.assert_array_equal(first.policy.actor.model.weights, second.policy.actor.model.weights)


class Killed(BaseException):
    pass


def test_an_extension_trains_the_winner_on():
    first, second = search(steps=200_000), search(steps=600_000)
    carried = second.trials.query("round == 2 and seed == @first.recipe.seed")
    assert carried["steps"].item() > first.recipe.steps
    with pytest.raises(InputError, match="too little"):
        search(steps=600_001)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"seed": 1}, "seed 0, not 1"),
        ({"params": {"alpha": 0.1}}, "params"),
        ({"steps": 1000}, "may only grow"),
        ({"env": "CartPole"}, "env 'MountainCar-v0', not 'CartPole-v1'"),
        ({"env_kwargs": {"goal_velocity": 0.01}}, "env_kwargs"),
        ({"target_return": -100}, "target_return"),
        ({"resume": False}, "already holds a result"),
    ],
)
def test_a_changed_setting_is_refused_by_name_and_nothing_is_touched(change, words):
    search(steps=10_000)
    before = {path: path.read_bytes() for path in Path("out").rglob("*.*")}
    with pytest.raises(InputError, match=words):
        search(**{"steps": 10_000} | change)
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


def test_a_disk_that_is_full_or_read_only_is_named_before_the_work(monkeypatch):
    with pytest.raises(OSError, match="Cannot write /proc/out"):
        advisor.autotune(_Homing, out="/proc/out", track=False)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10**6))
    for options in ({"out": "out", "track": False}, {}):
        with pytest.raises(OSError, match="disk is full"):
            advisor.autotune(_Homing, **options)


@pytest.mark.parametrize("limits", [(np.inf, 60), (1000, np.inf)])
def test_a_fingerprint_holds_play_under_either_kind_of_budget(limits):
    fingerprint, steps = take_fingerprint(opened("CartPole")[0], *limits)
    assert (len(fingerprint.play), steps) == (100, 200)


@pytest.mark.parametrize(
    ("env", "options"),
    [
        ("advisor/PuddleWorld", {"steps": 1_500_000, "approximator": "tiles", "params": {"tilings": 4}}),
        ("advisor/Cliff", {"steps": 300_000, "approximator": "table", "objective": "online", "online_steps": 5000}),
        (GlobalRandomness, {"steps": 60_000, "approximator": "tiles"}),
    ],
)
def test_a_search_that_is_killed_after_any_write_ends_as_an_unbroken_one(monkeypatch, env, options):
    """Nothing is written after the kill. Each life gets a few writes further."""
    unbroken, rng, writes_left, before = search(env, **options, out=None, resume=False), random.Random(1), 0, []

    def fsync(_file):
        nonlocal writes_left
        if (writes_left := writes_left - 1) < 0:
            raise Killed

    for life in range(1, 200):
        writes_left = rng.randint(1, 2 + 2 * life)
        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", fsync)
            patch.setattr("advisor.api.searching._stop_short", lambda *_: None)
            try:
                result = search(env, **options)
                break
            except Killed:
                assert logged()[: len(before)] == before
                before = logged()
    assert life > 5 and [trial["number"] for trial in logged()] == [record["number"] for record in unbroken.records]
    assert_same(result, unbroken)
    assert len(result.study.trials) == (result.trials["stage"] == "search").sum()
    assert len(list(Path("out/checkpoints").iterdir())) <= 2
    assert_rebuilds(env=env)


def test_resuming_a_finished_search_gives_its_result_again():
    first, second = (search(steps=steps, baseline=lambda seen: 2 * int(seen[1] > 0)) for steps in (500_000, None))
    assert first.to_data() | {"ranking": None} == second.to_data() | {"ranking": None}
    assert first.trials.equals(second.trials)


def test_a_long_interval_is_checkpointed_while_it_runs_and_that_changes_nothing(monkeypatch):
    plain, dumped, dump = search(out=None, resume=False), [], checkpoints.dump
    monkeypatch.setattr(intervals, "_CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(checkpoints, "dump", lambda trial: dumped.append(trial.steps) or dump(trial))
    assert_same(plain, search())
    assert len(dumped) == plain.trials["curve"].map(len).sum()


@pytest.mark.parametrize("pair", covering_pairs(), ids="+".join)
def test_a_checkpoint_trains_on_as_the_trial_would(pair):
    env, design = {"table": "advisor/Cliff", "cnn": partial(Homing, *pair)}.get(pair[1], _Homing), quick(*pair)
    if "n_envs" in design.params:  # a pause cuts the episodes of several
        design = design.with_params({"n_envs": 1})
    (handle, task), trial, copy = opened(env), Trial(design, 0, 1500), Trial(design, 0, 1500)
    trial.train(handle, task, Allowance(600))
    trial.validate(handle, task, trial.policy(task), 0, 2, Allowance(500))
    unbroken = trained(design, env, 1500)[0]
    trial.pause(handle)
    checkpoints.restore(copy, checkpoints.dump(trial))
    copy.train(opened(env)[0], task, Allowance(900))
    assert copy.curve == trial.curve
    np.testing.assert_array_equal(copy.learning[1].model.weights, unbroken.learning[1].model.weights)


def test_a_cut_off_log_is_read_to_its_last_whole_event_and_a_damaged_one_is_refused():
    result, log = search(steps=200_000), Path("out/events.jsonl")
    whole, trials = log.read_text(), Path("out/trials.jsonl").read_text()
    log.write_text(whole + whole[:50])
    Path("out/trials.jsonl").write_text(trials[:-50])
    assert search(steps=None).records == result.records
    assert (log.read_text(), Path("out/trials.jsonl").read_text()) == (whole, trials)
    for text, words in (
        (whole[50:], "Line 1 of out/events.jsonl is damaged"),
        (whole.replace('"format": 1', '"format": 99'), "format 99"),
    ):
        log.write_text(text)
        with pytest.raises(InputError, match=words):
            search(steps=None)
        assert log.read_text() == text
    log.write_text(whole)
    for path in Path("out/checkpoints").iterdir():
        path.write_bytes(path.read_bytes()[:-9] + bytes(9))
    extended = search(steps=400_000)
    assert "damaged" in extended.notes[0] and extended.score.episodes


def test_a_search_goes_on_under_another_release(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(advisor.Interrupted) as stop:
        patch.setattr(stages, "_confirm", interrupt)
        search()
    monkeypatch.setattr(checkpoints, "_release", lambda: "99")
    result = search()
    assert "another release" in result.notes[0] and result.score.episodes and result.env_steps > 1_700_000
    assert advisor.load("out/round-1/policy.npz").recipe == stop.value.result.policy.recipe
