from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorWrapper

import advisor
from advisor.envs.vector import as_single
from tests.support import play, quick
from tests.user_envs import MaskedActions, _Homing

KINDS = {
    "sync": SyncVectorEnv,
    "wrapped": lambda *arguments, **options: VectorWrapper(SyncVectorEnv(*arguments, **options)),
    "async": partial(AsyncVectorEnv, context="spawn"),
}


class Counting(gym.Env):
    """Shows its length and the step, and pays their product."""

    observation_space, action_space = gym.spaces.Box(0, 9, (2,)), gym.spaces.Discrete(2)

    def __init__(self, length):
        self.length = length

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return np.float32([self.length, 0]), {"step": 0}

    def step(self, action):
        self.steps += 1
        is_over, is_odd = self.steps == self.length, self.length % 2 == 1
        shown, info = np.float32([self.length, self.steps]), {"step": self.steps}
        return shown, self.length * self.steps, is_over and is_odd, is_over and not is_odd, info


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("kind", ["sync", "wrapped"])
def test_each_episode_is_one_members_own_from_its_first_step_to_its_last(kind, mode):
    env, lengths = as_single(KINDS[kind]([partial(Counting, n) for n in (2, 3, 7)], autoreset_mode=mode)), set()
    for seed in range(20):
        (length, step), _ = env.reset(seed=seed)
        assert step == 0
        lengths.add(length)
        for step in range(1, int(length) + 1):
            shown, reward, terminated, truncated, info = env.step(0)
            assert (*shown, reward, info["step"]) == (length, step, length * step, step)
            assert (terminated, truncated) == (step == length and length != 2, step == length == 2)
    assert lengths == {2, 3, 7}


@pytest.mark.parametrize(("kind", "mode"), list(zip(KINDS, AutoresetMode, strict=True)))
def test_a_policy_from_a_vector_environment_works_on_a_single_one(kind, mode):
    vector = KINDS[kind]([_Homing] * 2, autoreset_mode=mode)
    policy = advisor.train(quick("dqn"), vector, steps=6000)
    vector.close()
    assert play(policy, _Homing(), 10) > 14


def test_masks_of_the_members_are_obeyed():
    policy = advisor.train(quick("dqn"), lambda: SyncVectorEnv([MaskedActions] * 2), steps=3000)
    assert policy.interface.masked


def test_a_vector_normaliser_changes_neither_the_score_nor_the_policy():
    def normalised():
        vector = SyncVectorEnv([_Homing] * 2)
        return gym.wrappers.vector.NormalizeReward(gym.wrappers.vector.NormalizeObservation(vector))

    policy = advisor.train(quick("dqn"), normalised, steps=6000)
    assert 14 < advisor.evaluate(policy, normalised).mean_return < 20 and play(policy, _Homing(), 10) > 14


def test_gymnasiums_own_batched_environment_is_probed_as_the_single_one_is():
    batched, single = advisor.probe(gym.make_vec("CartPole-v1", 4)), advisor.probe("CartPole-v1")
    assert batched.state_dimension == 4 and batched.episode_length == pytest.approx(single.episode_length, rel=0.15)
