"""The contract that each declared pair of learner and approximator keeps."""

import pickle

import gymnasium as gym
import numpy as np
import pytest

import advisor
from advisor.trials import acting
from advisor.trials.design import all_pairs
from advisor.trials.trial import Trial
from metafeatures import Allowance
from tests.support import opened, play, quick, trained
from tests.user_envs import _Homing

pairs = pytest.mark.parametrize(("learner", "approximator"), all_pairs())


class Homing(_Homing):
    """Whole positions, so that a table can serve too."""

    def __init__(self):
        super().__init__()
        self.observation_space = gym.spaces.Box(-5, 5, (1,), np.int64)

    def _observe(self):
        return np.array([round(5 * self.position)])


def weights(trial):
    return trial.learning[1].model.weights


@pairs
def test_learns_and_acts_the_same_after_saving(learner, approximator):
    policy = advisor.train(quick(learner, approximator), Homing, steps=30_000)
    assert play(policy, Homing(), 20) > 14
    policy.save("policy.npz")
    loaded, states = advisor.load("policy.npz"), np.arange(-5, 6)[:, None]
    np.testing.assert_array_equal(loaded.predict(states)[0], policy.predict(states)[0])
    assert loaded.design == policy.design


@pairs
def test_the_seed_decides_the_result_and_the_chunks_do_not(learner, approximator, monkeypatch):
    design = quick(learner, approximator).with_params({"action_repeat": 3, "history": 2})
    first, other = (weights(trained(design, Homing, 7000, seed)[0]) for seed in (0, 1))
    monkeypatch.setattr(acting, "_CHUNK_SECONDS", 0)  # one step a call
    np.testing.assert_array_equal(weights(trained(design, Homing, 7000)[0]), first)
    assert not np.array_equal(first, other)


@pairs
def test_a_paused_trial_can_move_to_another_environment(learner, approximator):
    results = []
    for moves in (False, True):
        (bench, task), trial = opened(Homing), Trial(quick(learner, approximator), 0, 5000)
        trial.train(bench, task, Allowance(2510))
        if moves:
            bench, trial = opened(Homing)[0], pickle.loads(pickle.dumps(trial))
        trial.train(bench, task, Allowance(2490))
        results.append(weights(trial))
    np.testing.assert_array_equal(*results)
