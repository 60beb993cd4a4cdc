"""Files that earlier releases wrote. Add a folder for each new format, and never change one that is here."""

import json
import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import advisor
from advisor import InputError
from advisor.designs.recipe import read_recipe
from advisor.tuning import trial_log
from knowledge_base import Records
from tests.spoiling import spoilt
from tests.support import play

STORED = Path(__file__).parents[1] / "stored"
FIRST, POLICIES = STORED / "format-1", STORED / "policies"
ACTIONS = json.loads((POLICIES / "actions.json").read_text())


def test_the_policy_still_acts_as_it_did():
    assert play(advisor.load(FIRST / "policy.npz"), gym.make("MountainCar-v0"), 5) == pytest.approx(-98.4)


def test_the_design_still_reads_and_trains():
    recipe = read_recipe(FIRST / "design.yaml")
    assert (recipe.design.pair, recipe.design.params["tilings"], recipe.env) == ("sarsa + tiles", 4, "MountainCar-v0")
    assert advisor.evaluate(advisor.train(FIRST / "design.yaml"), "MountainCar").mean_return > -200


def test_the_knowledge_base_still_reads():
    records = Records.read(FIRST / "knowledge")
    assert (len(records.tasks), len(records.designs), len(records.runs)) == (1, 2, 2)
    assert advisor.recommend("CartPole", knowledge=FIRST / "knowledge")[0].score > 0


def test_a_design_that_is_cut_off_anywhere_is_refused_by_name():
    whole = (FIRST / "design.yaml").read_bytes().rstrip()
    for length in range(len(whole)):
        Path("cut.yaml").write_bytes(whole[:length])
        with pytest.raises(InputError, match=r"cut\.yaml"):
            read_recipe(Path("cut.yaml"))


@pytest.mark.parametrize("name", ACTIONS)
def test_each_kind_of_policy_acts_as_it_did_and_survives_saving(name):
    advisor.load(POLICIES / f"{name}.npz").save("again.npz")
    for path in (POLICIES / f"{name}.npz", "again.npz"):
        policy, state = advisor.load(path).in_form(stochastic=False), None
        for observation, mask, expected in ACTIONS[name]:
            action, state = policy.predict(observation, state, action_masks=mask)
            assert np.asarray(action).tolist() == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("name", ACTIONS)
def test_each_kind_of_design_rebuilds_its_policy(name):
    shutil.copy(POLICIES / "log.csv", "log.csv")
    rebuilt, stored = advisor.train(POLICIES / f"{name}.yaml"), advisor.load(POLICIES / f"{name}.npz")
    assert (rebuilt.design, rebuilt.stochastic) == (stored.design, stored.stochastic)
    if name != "log":  # whose scales no longer come from the environment
        np.testing.assert_allclose(rebuilt.actor.model.weights, stored.actor.model.weights, rtol=1e-2, atol=1e-3)


def resumed(name, **options):
    if not Path("out").exists():
        shutil.copytree(STORED / name, "out")
    allowed = {"learner": "sarsa", "approximator": "tiles", "params": {"tilings": 4, "resolution": 6}}
    return advisor.autotune("MountainCar", **allowed, out="out", resume=True, track=False, **options)


@pytest.mark.parametrize(("name", "mean"), [("format-1", -103), ("finished", -102)])
def test_a_finished_search_gives_its_result_again(name, mean):
    for result in (resumed(name), resumed(name)):  # the second reads what the first migrated
        assert (
            result.records == trial_log.read(STORED / name / "trials.jsonl") == trial_log.read(Path("out/trials.jsonl"))
        )
        assert (len(result.records), round(result.mean_return)) == (3, mean)
        assert result.recipe == replace(
            advisor.load(STORED / name / "policy.npz").recipe,
            measured_on=result.recipe.measured_on,
            max_episode_steps=None,
        )


def test_a_finished_search_is_extended():
    result = resumed("finished", steps=35_000_000)
    assert result.records[:3] == trial_log.read(STORED / "finished/trials.jsonl") and result.records[3]["round"] == 2
    assert result.mean_return > -103 and 34_000_000 < result.env_steps <= 35_000_000
    assert Path("out/round-1/policy.npz").read_bytes() == (STORED / "finished/policy.npz").read_bytes()


def test_an_interrupted_search_goes_on_from_its_best_policy():
    before = advisor.evaluate(STORED / "interrupted/policy.npz", "MountainCar", episodes=300)
    result = resumed("interrupted")
    assert result.mean_return > before.ci95[0] - 1 and 25_000_000 < result.env_steps <= 30_000_000


def test_a_design_with_checkpoints_rebuilds_its_policy():
    assert "checkpoints: [" in (FIRST / "design.yaml").read_text()
    rebuilt, stored = advisor.train(FIRST / "design.yaml"), advisor.load(FIRST / "policy.npz")
    np.testing.assert_allclose(rebuilt.actor.model.weights, stored.actor.model.weights, atol=1e-3)


@settings(max_examples=60)
@given(st.sampled_from(["search.json", "trials.jsonl"]), st.data())
def test_any_stored_search_is_read_or_refused(name, data):
    shutil.rmtree("out", ignore_errors=True)
    shutil.copytree(FIRST, "out")
    first, *rest = Path("out", name).read_text().splitlines()
    Path("out", name).write_text("\n".join([json.dumps(spoilt(data.draw, json.loads(first))), *rest, ""]))
    with suppress(InputError), patch("advisor.api.searching._rank", side_effect=InputError("read")):
        resumed("format-1")
