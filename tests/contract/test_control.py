"""Objectives, targets, baselines, stochastic policies and early stops."""

from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

import advisor
from advisor import Design, InputError
from tests.support import Scripted, command_json, play, refusal


def tuned(env, steps, **options):
    return advisor.autotune(env, steps=steps, workers=1, track=False, **options)


def test_the_final_and_the_online_objective_rank_the_cliffs_learners_oppositely():
    params = {"epsilon": 0.1, "exploration": "epsilon-greedy", "lambda": 0, "gamma": 1}
    options = {"learner": ["sarsa", "q-learning"], "approximator": "table", "params": params}
    final = tuned("advisor/Cliff", 1_000_000, **options)
    assert (final.design.learner, final.mean_return) == ("q-learning", -13)
    online = tuned("advisor/Cliff", 2_000_000, objective="online", online_steps=20_000, **options)
    assert online.design.learner == "sarsa" and -45 < online.objective.mean_return < -17
    assert online.objective.episodes >= 5 and set(online.trials.query("stage != 'search'")["steps"]) == {20_000}


class Patience(gym.Env):
    """Take 1 now, or wait ten steps for 2."""

    observation_space, action_space = spaces.Discrete(11), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.waited = 0
        return 0, {}

    def step(self, action):
        if action == 0 and self.waited == 0:
            return 0, 1.0, True, False, {}
        self.waited += 1
        return self.waited, 2.0 * (self.waited == 10), self.waited == 10, False, {}


def test_the_discounted_objective_is_at_the_users_gamma():
    hasty = tuned(Patience, 100_000, approximator="table", objective="discounted", params={"gamma": 0.9})
    assert (hasty.mean_return, hasty.objective.mean_return) == (1, 1)
    patient = tuned(Patience, 100_000, approximator="table", objective="discounted")
    assert patient.mean_return == 2 and patient.objective.mean_return == pytest.approx(2 * 0.99**9)


def test_a_stochastic_policy_is_scored_saved_and_rebuilt_as_one():
    result = tuned("advisor/ShortCorridor", 2_000_000, approximator="table", params={"history": 1}, out="run")
    assert result.policy.stochastic and result.mean_return == pytest.approx(-11.66, abs=1.5)
    assert play(advisor.load("run/policy.npz"), gym.make("advisor/ShortCorridor-v0"), 500) > -15
    rebuilt = advisor.train("run/design.yaml")
    assert rebuilt.stochastic
    np.testing.assert_array_equal(rebuilt.actor.model.weights, result.policy.actor.model.weights)


def test_training_keeps_a_policy_stochastic_only_where_that_does_better():
    assert advisor.train(Design("reinforce", "table"), "advisor/ShortCorridor", steps=20_000).stochastic
    assert not advisor.train(Design("actor-critic", "table"), "advisor/Cliff", steps=100_000).stochastic


@pytest.mark.parametrize(
    "options", [{"learner": "value-iteration"}, {"learner": "fitted-q", "approximator": "tiles"}, {"learner": "ppo"}]
)
def test_the_design_file_rebuilds_a_winner_that_was_tuned_by_the_clock(options):
    result = advisor.autotune("advisor/PuddleWorld", budget=2, workers=1, track=False, out="run", **options)
    np.testing.assert_array_equal(
        advisor.train("run/design.yaml").actor.model.weights, result.policy.actor.model.weights
    )


def test_a_target_return_ends_the_search():
    result = tuned("MountainCar", 100_000_000, learner="sarsa", approximator="tiles", target_return=-130)
    assert result.env_steps < 10_000_000 and result.mean_return > -130
    assert any("target return was reached" in note for note in result.notes)
    assert "below the target" in tuned("advisor/Cliff", 100_000, approximator="table", target_return=0).notes[-1]


def test_it_stops_early_when_learners_agree():
    result = tuned("advisor/WindyGrid", 20_000_000, approximator="table")
    assert result.mean_return == -15 and result.env_steps < 12_000_000


RULES = """
def pump(observation):
    return 2 if observation[1] >= 0 else 0

def wild(observation):
    return 7

def broken(observation):
    return observation[5]
"""


def test_a_baseline_that_wins_is_said_to(ready_store):
    Path("rules.py").write_text(RULES)
    arguments = "--env", "MountainCar", "--steps", 10_000, "--learner", "sarsa", "--baseline", "rules.py:pump"
    result = command_json("recommend", *arguments)
    baseline = result["baseline"]
    assert baseline["winner"] == "baseline" and baseline["mean_return"] == pytest.approx(-119, abs=10)
    assert baseline["difference"] == pytest.approx(result["best"]["mean_return"] - baseline["mean_return"])
    assert baseline["worst_5_percent"]["baseline"] <= baseline["mean_return"] and result["env_steps"] <= 10_000
    assert "your baseline wins" in Path(result["report"]).read_text(encoding="utf-8")


def test_a_baseline_meets_the_same_episodes():
    class Lottery(Scripted):
        def __init__(self):
            super().__init__(spaces.Discrete(1), spaces.Discrete(2), lambda _: 0, length=5)
            self.pay = lambda _, action: action + 100 * self.np_random.normal() * (self.steps == 5)

    compared = tuned(Lottery, 200_000, approximator="table", baseline=lambda _: 0).baseline
    assert np.std(compared.rule.returns) > 50 and np.std(compared.difference.returns) < 2


@pytest.mark.parametrize(
    ("baseline", "message"),
    [
        ("rules.py:wild", "returned 7"),
        ("rules.py:broken", "rules.py.*line 9"),
        ("rules.py:pmup", "Did you mean pump"),
        ("rules.py", "file.py:function"),
    ],
)
def test_a_faulty_baseline_is_refused_before_the_work(baseline, message):
    Path("rules.py").write_text(RULES)
    with pytest.raises(InputError, match=message):
        advisor.autotune("MountainCar", budget="1h", workers=1, track=False, baseline=str(Path(baseline).resolve()))


def test_bad_controls():
    assert "Did you mean online" in refusal("recommend", "--env", "CartPole", "--objective", "onlin")
    for options, message in (
        ({"target_return": float("nan")}, "finite"),
        ({"online_steps": 100}, "objective online"),
        ({"objective": "online", "online_steps": 10**9}, "cannot afford"),
        ({"objective": "discounted", "params": {"gamma": "0.9..0.99"}}, "one gamma"),
        ({"learner": "ppo", "params": {"lambda": 0.5}}, "Unknown parameter"),
        ({"approximator": "table"}, "needs discrete observations"),
    ):
        with pytest.raises(InputError, match=message):
            tuned("CartPole", 10_000, **options)
