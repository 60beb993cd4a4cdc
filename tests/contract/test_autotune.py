from pathlib import Path

import numpy as np
import pytest

import advisor
from advisor.tuning.budget import parse_duration
from tests.user_envs import GlobalRandomness, _Homing


def test_steps_and_a_seed_repeat_a_search_exactly():
    first, second = (
        advisor.autotune(GlobalRandomness, steps=100_000, seed=3, workers=2, track=False) for _ in range(2)
    )
    assert first.trials.drop(columns="train_seconds").equals(second.trials.drop(columns="train_seconds"))
    np.testing.assert_array_equal(first.policy.actor.model.weights, second.policy.actor.model.weights)
    assert not list(Path().iterdir())
    first.save("kept")
    assert advisor.load("kept/policy.npz").design == first.design


@pytest.mark.parametrize("steps", [300, 5000, 100_000])
def test_every_step_counts_against_the_budget(steps):
    taken = []

    class Counting(_Homing):
        def step(self, action):
            taken.append(action)
            return super().step(action)

    result = advisor.autotune(Counting, steps=steps, workers=2, track=False)
    assert 0.5 * steps < result.env_steps == len(taken) <= steps


def test_the_search_varies_alpha_lambda_epsilon_and_the_resolution():
    result = advisor.autotune("MountainCar", steps=40_000_000, learner="sarsa", approximator="tiles", track=False)
    searched = result.trials.query("stage == 'search'")
    assert (searched[["alpha", "lambda", "epsilon", "resolution"]].nunique() > 5).all()
    assert result.mean_return >= -110


def test_restrictions_hold_in_every_trial():
    params = {"lambda": 0.5, "alpha": "0.05..0.1"}
    result = advisor.autotune(
        "CartPole", steps=3_000_000, learner="sarsa", approximator="tiles", params=params, track=False
    )
    trials = result.trials
    assert set(zip(trials["learner"], trials["approximator"], trials["lambda"], strict=True)) == {
        ("sarsa", "tiles", 0.5)
    }
    assert trials["alpha"].between(0.05, 0.1).all()
    assert len(result.study.trials) == (trials["stage"] == "search").sum()


def test_when_every_trial_diverges_nothing_is_recommended():
    result = advisor.autotune("MountainCar", steps=500_000, approximator="fourier", params={"alpha": 90}, track=False)
    assert (result.design, result.policy) == (None, None)
    assert "Every trial diverged" in result.notes[-1]


@pytest.mark.parametrize(
    ("text", "seconds"), [("30s", 30), ("1.5m", 90), ("1h30m", 5400), ("45", 45), (2, 2), ("2 min", 120)]
)
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "0s", "-3s", "nan", "5 parsecs", float("inf")])
def test_bad_durations(text):
    with pytest.raises(advisor.InputError):
        parse_duration(text)


def test_says_so_when_nothing_beats_a_random_policy():
    class Adrift(_Homing):
        def _reward(self):
            return 1.0

    assert "random policy" in advisor.autotune(Adrift, steps=400_000, learner="sarsa", track=False).notes[0]


def test_a_design_that_the_search_finds_better_is_confirmed_on_a_fresh_seed():
    params = {"alpha": "0.0001..0.5", "tilings": 8, "resolution": "2..12"}
    result = advisor.autotune(
        "MountainCar", steps=30_000_000, learner="sarsa", approximator="tiles", params=params, workers=2, track=False
    )
    trials = result.trials.set_index("number")
    fresh = trials.query("stage == 'confirm'")
    searched = trials.loc[fresh["origin"]]
    assert (
        len(fresh)
        and list(fresh["alpha"]) == list(searched["alpha"])
        and set(fresh["seed"]).isdisjoint(searched["seed"])
    )
