import threading

import gymnasium as gym
import numpy as np
import pytest

import advisor
from tests import user_envs
from tests.reference import exact_attributes


class Locked(gym.Wrapper):
    def __init__(self, env):
        super().__init__(env)
        self.lock = threading.Lock()


@pytest.mark.parametrize(("name", "dimension"), [("MountainCar", 2), ("CartPole", 4), ("Acrobot", 6), ("Taxi", 1)])
def test_deterministic_tasks_read_zero_bits(name, dimension):
    profile = advisor.probe(name)
    assert (profile.state_dimension, profile.entropy, profile.controllability) == (dimension, 0, 1)


class Unrepeatable(Locked):
    """Its noise comes from a count that no seed resets."""

    steps = 0

    def step(self, action):
        self.steps += 1
        self.unwrapped.np_random.bit_generator.advance(self.steps)
        return super().step(action)


@pytest.mark.parametrize("wrap", [gym.Wrapper, Locked, Unrepeatable])
@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("Garnet", {"branching": 3}),
        ("RandomMDP", {"entropy": 3.5, "controllability": 0.1}),
        ("FrozenLake", {}),
        ("Cliff", {"slip": 0.3}),
    ],
)
def test_entropy_and_controllability_match_the_transition_table(family, options, wrap):
    env = gym.make(f"advisor/{family}-v0", **options)
    profile, (entropy, controllability) = advisor.probe(wrap(env)), exact_attributes(env)
    assert profile.entropy == pytest.approx(entropy, abs=0.15)
    assert profile.controllability == pytest.approx(controllability, abs=0.07)


@pytest.mark.parametrize(("wrap", "method"), [(gym.Wrapper, "copies"), (Locked, "replay")])
def test_states_that_never_repeat_are_measured_by_branching(wrap, method):
    class Dice(gym.Env):
        observation_space, action_space = gym.spaces.Discrete(10**6), gym.spaces.Discrete(2)

        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            self.state = self.np_random.integers(10**6)
            return self.state, {}

        def step(self, action):
            self.state = (31 * self.state + 8 * action + self.np_random.integers(8)) % 10**6
            return self.state, 0.0, False, False, {}

    profile = advisor.probe(wrap(Dice()), max_episode_steps=20)
    assert method in profile.notes["entropy"].estimator
    assert (profile.entropy, profile.controllability) == (pytest.approx(3, abs=0.15), pytest.approx(0.25, abs=0.07))


def test_noise_raises_entropy_and_lowers_controllability():
    profiles = [advisor.probe("advisor/CartPole", env_kwargs={"action_noise": noise}) for noise in (0.1, 0.3, 1.0)]
    assert (np.diff([profile.entropy for profile in profiles]) > 0).all()
    assert profiles[1].controllability == pytest.approx(0.57, abs=0.1)
    assert profiles[2].controllability < 0.07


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
    class Unseeded(user_envs.Unpicklable):
        def _start(self):
            return np.random.default_rng().uniform(-1, 1)

    profile = advisor.probe(Unseeded)
    assert profile.entropy is None
    assert "neither copied nor replayed" in profile.notes["entropy"].reason
    assert profile.noise_share < 0.1 < 0.9 < profile.action_share


def test_a_copy_that_fails_is_not_blamed_on_the_environment():
    class Connected(user_envs.Unpicklable):
        def __getstate__(self):
            return vars(self) | {"lock": None}

    assert "replay" in advisor.probe(Connected).notes["entropy"].estimator


def test_replays_that_drift_in_some_states_do_not_pass_for_chance():
    class Drifting(user_envs.Unpicklable):
        """Like a physics engine whose contacts depend on earlier episodes."""

        calls = 0

        def _push(self, action):
            self.calls += 1
            return super()._push(action) + (0.5 * np.sin(self.calls) if self.steps == 19 else 0)

    assert {advisor.probe(Drifting, seed=seed).entropy for seed in range(4)} - {None} == {0}
