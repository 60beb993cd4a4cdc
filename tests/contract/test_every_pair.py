"""The contract that each declared pair of learner and approximator keeps. `--all-pairs` runs them all."""

from functools import partial

import gymnasium as gym
import numpy as np
import pytest

import advisor
from advisor import Design, InputError
from advisor.approximators import LISTED
from advisor.designs.design import all_pairs
from advisor.envs import chunks
from advisor.learners import ACTING, LEARNERS
from advisor.training import checkpoints
from advisor.training.following import follow
from advisor.training.trial import Trial
from metafeatures import Allowance
from tests.support import covering_pairs, opened, outputs_at, play, quick, trained
from tests.user_envs import _Homing


class Homing(_Homing):
    """Whole positions, for a table. A linear value needs them one-hot, and grow-support a goal, and cnn a grid."""

    def __init__(self, learner=None, approximator=None):
        super().__init__()
        one_hot, self.ends = approximator == "linear" and LEARNERS[learner].outputs_values, learner == "grow-support"
        self.observation_space = (
            gym.spaces.MultiDiscrete([11], start=[-5]) if one_hot else gym.spaces.Box(-5, 5, (1,), np.int64)
        )
        if approximator == "cnn":
            self.observation_space = gym.spaces.MultiBinary((3, 11))

    def step(self, action):
        observation, reward, _, truncated, info = super().step(action)
        if self.ends:
            return observation, 21.0 * (observation[0] == 0) - 1, observation[0] == 0, truncated, info
        return observation, reward, False, truncated, info

    def _observe(self):
        return self.shown(round(5 * self.position))

    def shown(self, place):
        if len(self.observation_space.shape) == 2:
            return np.tile(np.arange(-5, 6) == place, (3, 1)).astype(np.int8)
        return np.array([place])


def weights(trial):
    return trial.learning[1].model.weights


def test_learns_and_acts_the_same_after_saving(pair):
    policy = advisor.train(quick(*pair), partial(Homing, *pair), steps=5000 if LEARNERS[pair[0]].refit else 30_000)
    assert play(policy, Homing(*pair), 20) > 14
    policy.save("policy.npz")
    loaded, states = advisor.load("policy.npz"), np.array([Homing(*pair).shown(place) for place in range(-5, 6)])
    assert loaded.stochastic == policy.stochastic
    for state in states:  # equal outputs are equal probabilities, for a policy that samples
        np.testing.assert_array_equal(outputs_at(loaded, state), outputs_at(policy, state))
    np.testing.assert_array_equal(*(each.in_form(stochastic=False).predict(states)[0] for each in (loaded, policy)))
    assert loaded.design == policy.design


def test_the_seed_decides_the_result_and_the_chunks_do_not(pair, monkeypatch):
    design = quick(*pair).with_params({"action_repeat": 3, "history": 2})
    first, other = (weights(trained(design, partial(Homing, *pair), 7000, seed)[0]) for seed in (0, 1))
    monkeypatch.setattr(chunks, "_CHUNK_SECONDS", 0)  # one step a call
    np.testing.assert_array_equal(weights(trained(design, partial(Homing, *pair), 7000)[0]), first)
    assert not np.array_equal(first, other)


def test_by_default_each_learner_and_approximator_is_covered():
    learners, approximators = map(set, zip(*covering_pairs(), strict=True))
    assert (learners, approximators) == (set(ACTING), set(LISTED))


def test_a_pair_that_is_not_declared_is_refused_with_the_reason():
    for undeclared in {(learner, approximator) for learner in LEARNERS for approximator in LISTED} - set(
        all_pairs(LEARNERS)
    ):
        with pytest.raises(InputError, match=r"cannot work with .* needs an approximator that .* Choose from"):
            Design(*undeclared)


def test_a_trial_that_is_paused_in_mid_episode_moves_and_is_rebuilt(pair):
    (handle, task), trial, moved = (
        opened(partial(Homing, *pair)),
        Trial(quick(*pair), 0, 3000),
        Trial(quick(*pair), 0, 3000),
    )
    trial.train(handle, task, Allowance(1510))
    trial.pause(handle)
    checkpoints.restore(moved, checkpoints.dump(trial))
    moved.train(opened(partial(Homing, *pair))[0], task, Allowance(1490))
    rebuilt = follow(handle, task, moved.policy(task).recipe, 3000, np.inf, with_curve=False)
    np.testing.assert_array_equal(rebuilt.best.actor.model.weights, weights(moved))
