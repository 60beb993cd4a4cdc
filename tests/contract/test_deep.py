"""Each method solves the kind of task that it is for, where the same learner without it does not."""

from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

import advisor
from advisor import Design, InputError
from advisor.designs.recipe import read_recipe
from tests.more_user_envs import SparseGoal
from tests.support import assert_rebuilds, command_json, play, quick, trained
from tests.user_envs import _Homing

EXAMPLES = sorted((Path(__file__).parents[2] / "docs/designs").glob("*.yaml"))


class Cue(gym.Env):
    """One of two cues shows once, and naming it eight steps later earns 1."""

    observation_space, action_space = spaces.MultiDiscrete([4]), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue, self.steps = int(self.np_random.integers(2)), 0
        return np.array([self.cue]), {}

    def step(self, action):
        is_asked, self.steps = self.steps == 8, self.steps + 1
        return np.array([2 + (self.steps == 8)]), float(is_asked and action == self.cue), is_asked, False, {}


class Neighbours(gym.Env):
    """Two cells of an image are lit, anywhere. The action says whether they lie side by side or one above the other."""

    action_space = spaces.Discrete(2)

    def __init__(self, channels_first=False):
        self.axis = 0 if channels_first else 2
        self.observation_space = spaces.Box(0, 255, (1, 10, 10) if channels_first else (10, 10, 1), np.uint8)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        (row, column), self.upright = self.np_random.integers(9, size=2), int(self.np_random.integers(2))
        image = np.zeros((10, 10), np.uint8)
        image[row, column] = image[row + self.upright, column + 1 - self.upright] = 255
        self.image = np.expand_dims(image, self.axis)
        return self.image, {}

    def step(self, action):
        return self.image, float(action == self.upright), True, False, {}


class Lock(gym.Env):
    """Sixteen right moves in a row earn 1. A wrong one leads back to the start."""

    observation_space, action_space = spaces.Discrete(17), spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        self.place = self.steps = 0
        return 0, {}

    def step(self, action):
        is_right = action == self.place**2 % 5 % 3
        self.place, self.steps = self.place + 1 if is_right else 0, self.steps + 1
        return self.place, float(self.place == 16), self.place == 16, self.steps == 40, {}


class FewSwitches(SparseGoal):
    SWITCHES = 12


@pytest.mark.parametrize("learner", ["ppo", "pqn"])
def test_a_recurrent_policy_remembers_a_cue_also_once_it_is_saved(learner):
    advisor.train(Design(learner, "recurrent", {"hidden_size": 16}), Cue, steps=60_000).save("policy.npz")
    policy = advisor.load("policy.npz")
    assert play(policy, Cue(), 50) == 1
    actions, states = policy.predict(np.array([[0], [1]]))
    for shown in [2] * 7 + [3]:
        actions, states = policy.predict(np.full((2, 1), shown), states)
    assert actions.tolist() == [0, 1]


@pytest.mark.parametrize("channels_first", [False, True])
def test_a_convolution_finds_a_pattern_anywhere_in_an_image(channels_first):
    design, options = Design("pqn", "cnn", {"n_envs": 4}), {"env_kwargs": {"channels_first": channels_first}}
    assert play(advisor.train(design, Neighbours, steps=12_000, **options), Neighbours(channels_first), 200) > 0.97


def test_a_convolution_needs_a_grid():
    with pytest.raises(InputError, match=r"needs a grid .* These can: ppo \+ mlp"):
        advisor.train(Design("ppo", "cnn"), _Homing, steps=100)


@pytest.mark.parametrize("learner", ["ppo", "dqn"])
def test_a_count_bonus_opens_a_lock_that_chance_does_not(learner):
    designs = (quick(learner).with_params({"count_bonus": bonus, "gamma": 0.97}) for bonus in (0, 0.3))
    assert [play(advisor.train(design, Lock, steps=60_000), Lock(), 1) for design in designs] == [0, 1]


def test_relabelled_transitions_are_those_of_the_environment_with_another_goal():
    design = quick("dqn").with_params({"hindsight": 3, "scaling": "none", "reward_scaling": "none"})
    experience = trained(design, FewSwitches, 1200)[0].learning[1].experience
    rows = experience.rows._make(each[: experience.added[0]] for each in experience.rows)
    before, after = (inputs.reshape(len(inputs), 3, -1) for inputs in (rows.inputs, rows.next_inputs))
    is_reached = (after[:, 0] == after[:, 1]).all(axis=1)  # a Dict's keys are sorted
    assert 4 * (1200 - 12) <= len(before) <= 4 * 1200 and 0.1 < is_reached.mean() < 0.5
    np.testing.assert_array_equal(before[:, 1], after[:, 1])
    np.testing.assert_array_equal(rows.rewards, is_reached - 1.0)
    np.testing.assert_array_equal(rows.terminal, is_reached)


def test_hindsight_is_refused_without_goals_and_where_a_wrapper_changes_the_reward():
    design = quick("dqn").with_params({"hindsight": 4})
    with pytest.raises(InputError, match="needs achieved_goal"):
        advisor.train(design, _Homing, steps=100)
    with pytest.raises(InputError, match="does not give the reward that step does"):
        advisor.train(design, gym.wrappers.TransformReward(SparseGoal(), lambda reward: reward + 3), steps=500)


def test_a_search_on_a_goal_environment_finds_hindsight_unasked():
    result = advisor.autotune(FewSwitches, steps=60_000, learner="dqn", track=False)
    assert result.policy.design.params["hindsight"] and play(result.policy, FewSwitches(), 50) > -7  # the best is -5


def test_random_search_balances_a_pole():
    params = {"search": "random", "population": 16, "sigma": 0.3, "learning_rate": 0.2, "scaling": "running"}
    policy = advisor.train(Design("policy-search", "linear", params), "CartPole", steps=300_000)
    assert advisor.evaluate(policy, "CartPole").mean_return > 475


def test_grow_support_reaches_a_goal_that_random_play_does_not():
    policy = advisor.train(Design("grow-support", "knn"), "MountainCar", steps=40_000)
    assert advisor.evaluate(policy, "MountainCar").mean_return > -180


def test_a_ratio_of_updates_that_was_measured_is_saved_so_that_the_policy_can_be_rebuilt():
    options = "--learner", "dqn", "--approximator", "mlp", "--param", "updates_per_step=auto", "--out", "out"
    command_json("train", "--env", "MountainCar", "--budget", "0.3s", *options)
    assert 0 < read_recipe(Path("out/design.yaml")).design.params["updates_per_step"] <= 2
    assert_rebuilds()


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_each_example_design_trains(path):
    design = read_recipe(path).design
    env = SparseGoal if design.params.get("hindsight") else Neighbours if design.approximator == "cnn" else "Pendulum"
    if design.learner == "sac" and env is SparseGoal:
        design = design.with_params({"ordered_actions": True})
    assert not trained(design, env, 2200)[0].diverged
