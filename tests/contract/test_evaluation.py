"""Evaluation has its own environment, and each episode has its own seed."""

from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import advisor
from advisor import Design
from advisor.evaluation.scoring import score
from metafeatures import Allowance
from tests.support import opened, quick, trained
from tests.user_envs import GlobalRandomness, _Homing


class Lottery(gym.Env):
    """An episode pays its first draw. Action 1 makes it longer, and so draws more."""

    observation_space, action_space = gym.spaces.Discrete(1), gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.prize, self.steps = self.np_random.random() + np.random.random(), 0
        return 0, {}

    def step(self, action):
        self.steps += 1
        self.np_random.random(), np.random.random()
        ends = action == 0 or self.steps == 5
        return 0, self.prize if ends else 0.0, ends, False, {}


def test_policies_that_act_differently_meet_the_same_episodes():
    returns = []
    for action in (0, 1):
        policy = advisor.train(Design("sarsa", "table"), Lottery, steps=10)
        policy.actor.model.weights[:] = np.arange(2) == action
        returns.append(advisor.evaluate(policy, Lottery, episodes=20))
    assert returns[0].returns == returns[1].returns and len(set(returns[0].returns)) == 20
    assert (returns[0].steps, returns[1].steps) == (20, 100)


@pytest.mark.parametrize("real", [True, False])
@pytest.mark.parametrize("stochastic", [True, False])
def test_an_episode_depends_on_its_number_alone(real, stochastic):
    (trial, task), (handle, _) = trained(quick("reinforce", "linear"), "Pendulum", 500), opened("Pendulum")
    policy = trial.policy(task).in_form(stochastic=stochastic)
    whole, some = (score(handle, task, policy, 0, each, Allowance(), real=real) for each in (range(6), range(1, 6, 2)))
    assert some.returns == whole.returns[1::2] and len(set(whole.returns)) == 6


class HiddenGenerator(_Homing):
    """As a simulator in C would, it keeps its generator where only a seed reaches it."""

    def reset(self, *, seed=None, options=None):
        if seed is not None:
            rng = np.random.default_rng(seed)
            self.draw = lambda: rng.uniform(-1, 1)
        return super().reset()

    def _start(self):
        return self.draw()


class SamplesItsSpace(_Homing):
    def _start(self):
        return float(self.observation_space.sample()[0])


@pytest.mark.parametrize("env", [GlobalRandomness, HiddenGenerator, SamplesItsSpace, _Homing(), "advisor/PuddleWorld"])
def test_a_search_cuts_no_episode_and_its_winner_is_one_unbroken_run(env):
    options = {"learner": "sarsa", "approximator": "tiles", "workers": 2, "track": False}
    result = advisor.autotune(env, steps=120_000, out="out", **options)
    assert len(max(result.trials["curve"], key=len)) > 8 and "cuts" not in Path("out/design.yaml").read_text()
    np.testing.assert_array_equal(
        advisor.train("out/design.yaml", env).actor.model.weights, result.policy.actor.model.weights
    )


def test_a_validation_in_the_middle_of_an_episode_does_not_cut_it():
    (handle, task), design = opened(GlobalRandomness), quick("sarsa", "tiles")
    trial, _ = trained(design, GlobalRandomness, 1000)
    watched = type(trial)(design, 0, 1000)
    for steps in (333, 333, 334):
        watched.train(handle, task, Allowance(steps))
        watched.validate(handle, task, watched.policy(task), 0, 2, Allowance())
    assert len(watched.curve) == 3 and not watched.episode_cuts
    np.testing.assert_array_equal(watched.learning[1].model.weights, trial.learning[1].model.weights)
