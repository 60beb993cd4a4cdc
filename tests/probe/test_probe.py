import threading

import gymnasium as gym
import numpy as np
import pytest

import advisor
from tests import user_envs


class Locked(gym.Wrapper):
    def __init__(self, env):
        super().__init__(env)
        self.lock = threading.Lock()


@pytest.mark.parametrize(("name", "dimension"), [("MountainCar", 2), ("CartPole", 4), ("Acrobot", 6), ("Taxi", 1)])
def test_deterministic_tasks_read_zero_bits(name, dimension):
    profile = advisor.probe(name)
    assert (profile.state_dimension, profile.entropy, profile.controllability) == (dimension, 0, 1)


@pytest.mark.parametrize(("wrap", "method"), [(lambda env: env, "copies"), (Locked, "replay")])
def test_entropy_and_controllability_match_the_transition_table(wrap, method):
    env = gym.make("advisor/RandomMDP-v0", states=30, branching=3)
    table = np.asarray(env.unwrapped.dynamics.config)[3:].reshape(30, -1)[:, 1:].reshape(30, 4, 3, 4)
    chances = np.zeros((30, 4, 30))
    np.put_along_axis(chances, table[..., 1].astype(int), table[..., 0], axis=2)

    def bits(p):
        return -(p * np.log2(np.where(p > 0, p, 1))).sum(axis=-1).mean()

    profile = advisor.probe(wrap(env))
    assert method in profile.notes["entropy"].estimator
    assert profile.entropy == pytest.approx(bits(chances), abs=0.15)
    assert profile.controllability == pytest.approx(1 - bits(chances) / bits(chances.mean(axis=1)), abs=0.07)


def test_noise_raises_entropy_and_lowers_controllability():
    profiles = [advisor.probe("advisor/CartPole", env_kwargs={"action_noise": noise}) for noise in (0.1, 0.3, 1.0)]
    assert (np.diff([profile.entropy for profile in profiles]) > 0).all()
    assert profiles[1].controllability == pytest.approx(0.57, abs=0.1)
    assert profiles[2].controllability < 0.07


def test_units_do_not_matter():
    noisy = {"action_noise": 0.3, "observation_noise": 0.001}
    plain, scaled = (
        advisor.probe("advisor/MountainCar", env_kwargs=noisy | units).values()
        for units in ({}, {"observation_scale": 1e6, "reward_scale": 1e-9})
    )
    for name in plain.keys() - {"step_seconds", "state_bits"}:
        assert scaled[name] == pytest.approx(plain[name], rel=1e-3)


@pytest.mark.parametrize("draw", [lambda env: env.private.random(), lambda env: np.random.random()])
def test_noise_from_any_generator_is_seen(draw):
    class Coin(user_envs._Homing):
        def __init__(self):
            super().__init__()
            self.private = np.random.default_rng(5)

        def _push(self, action):
            return -1.0 if draw(self) < 0.5 else 1.0

    profile = advisor.probe(Coin)
    assert profile.entropy == pytest.approx(1, abs=0.15)
    assert profile.controllability < 0.07


def test_a_copy_that_shares_state_with_its_original_is_not_trusted():
    position = [0.0]

    class Shared(user_envs._Homing):
        position = property(lambda _: position[0], lambda _, value: position.__setitem__(0, value))

    profile = advisor.probe(Shared)
    assert "replay" in profile.notes["entropy"].estimator
    assert profile.entropy == 0


def test_what_cannot_be_measured_is_missing_with_a_reason():
    class Unrepeatable(user_envs.Unpicklable):
        def _start(self):
            return np.random.default_rng().uniform(-1, 1)

    profile = advisor.probe(Unrepeatable)
    assert profile.entropy is None
    assert "neither copied nor replayed" in profile.notes["entropy"].reason
