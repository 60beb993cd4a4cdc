"""Files that earlier releases wrote. Add a folder for each new format, and never change one that is here."""

import json
import shutil
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import advisor
from advisor import InputError
from advisor.storage import trial_log
from advisor.trials.recipe import read_recipe
from knowledge_base import Records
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


def test_the_search_still_resumes():
    shutil.copytree(FIRST, "out")
    params = {"tilings": 4, "resolution": 6}
    result = advisor.autotune(
        "MountainCar", learner="sarsa", approximator="tiles", params=params, out="out", resume=True, track=False
    )
    assert result.records == trial_log.read(FIRST / "trials.jsonl")[0]
    assert (len(result.records), round(result.mean_return)) == (3, -103)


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
