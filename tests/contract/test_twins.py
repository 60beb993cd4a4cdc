import gymnasium as gym
import numpy as np
import pytest

from advisor.envs.simulator import TERMINATED, reset_once, step_once
from advisor.suite.families import FAMILIES
from advisor.suite.twins import compiled_dynamics
from tests.support import users_action

TWINS = {family.twin_of: family for family in FAMILIES.values() if family.twin_of}


@pytest.mark.parametrize("name", TWINS)
def test_twin_makes_gymnasiums_transitions(name):
    env, rng = gym.make(name).unwrapped, np.random.default_rng(0)
    sim = TWINS[name].make().sim(seed=0, limit=10**9)
    assert TWINS[name].limit == gym.spec(name).max_episode_steps
    assert TWINS[name].make().observation_space == env.observation_space
    env.reset(seed=0)
    endings = 0
    for _ in range(6000):
        sim.state[:] = env.state
        # Pushing with the motion reaches the goals, the walls and the speed limits.
        push = np.sign(env.state[-1]) if rng.random() < 0.7 else rng.uniform(-1, 1)
        sim.action[0] = round((push + 1) / 2 * (len(sim.mask) - 1)) if len(sim.mask) else push
        observation, reward, terminated, _, _ = env.step(users_action(env.action_space, sim.action))
        twin_reward, status = step_once.compile()(sim)
        np.testing.assert_allclose(sim.observation, observation, rtol=1e-5, atol=1e-6)
        assert (twin_reward, status == TERMINATED) == (pytest.approx(reward, rel=1e-5, abs=1e-7), terminated)
        if terminated:
            endings += 1
            env.reset()
    assert endings > 5 or name == "Pendulum-v1"


@pytest.mark.parametrize("name", TWINS)
def test_twin_starts_where_gymnasium_does(name):
    env, sim = gym.make(name), TWINS[name].make().sim(seed=0, limit=10)
    theirs = [env.reset(seed=seed)[0] for seed in range(2000)]
    ours = [reset_once.compile()(sim) or sim.observation.copy() for _ in range(2000)]
    deciles = np.quantile(ours, np.linspace(0, 1, 11), axis=0) - np.quantile(theirs, np.linspace(0, 1, 11), axis=0)
    assert (np.abs(deciles) <= 0.07 * np.ptp(theirs, axis=0)).all()


def test_only_an_unmodified_environment_gets_a_twin():
    used = gym.make("CartPole-v1")
    used.reset()
    used.step(0)
    assert compiled_dynamics(used) is not None
    heavier = gym.make("CartPole-v1")
    heavier.unwrapped.gravity = 20.0

    class Subclass(type(heavier.unwrapped)):
        pass

    wrapped = gym.wrappers.TransformReward(gym.make("CartPole-v1"), abs)
    for env in (heavier, Subclass(), wrapped, gym.make("CartPole-v1", sutton_barto_reward=True)):
        assert compiled_dynamics(env) is None
