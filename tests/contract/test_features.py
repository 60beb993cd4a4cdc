"""Each feature on a task whose value is known."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

import advisor
from metafeatures import FEATURES, TIMINGS
from metafeatures.counting import shannon
from tests.support import Scripted


def suite(family, **options):
    return advisor.probe(f"advisor/{family}", env_kwargs=options)


def test_the_registry_and_the_profile_agree_and_missing_values_have_reasons():
    profile = suite("Bandit")
    assert profile.values().keys() == FEATURES.keys()
    assert all(feature.__doc__ for feature in FEATURES.values())
    missing = [name for name, value in profile.values().items() if value is None]
    assert missing and all(profile.notes[name].reason for name in missing)


@pytest.mark.parametrize("outcomes", [1, 2, 16])
def test_entropy_from_few_draws_is_nearly_unbiased(outcomes):
    draws = np.random.default_rng(0).integers(outcomes, size=500 * 32)
    assert shannon(np.arange(500).repeat(32), draws).mean() == pytest.approx(np.log2(outcomes), abs=0.06)


def test_reward_variance_and_risk_of_a_bandit():
    rng = np.random.default_rng(0)
    env = Scripted(spaces.Discrete(1), spaces.Discrete(2), lambda _: 0, lambda _, arm: 2.0 * arm + np.random.normal())
    profile = advisor.probe(env)
    assert profile.reward_variance == pytest.approx(0.5, abs=0.1)
    assert profile.risk == pytest.approx(
        np.mean(rng.choice([-1, 1], 10**5) + rng.normal(size=10**5) < -(0.5**0.5)), abs=0.07
    )
    assert (profile.reward_delay, profile.lookahead_signal, profile.controllability) == (0, 1, 0)


@pytest.mark.parametrize("delay", [0, 5])
def test_reward_delay(delay):
    assert suite("Pendulum", reward_delay=delay).reward_delay == delay


def test_deterministic_tasks_are_still_told_apart():
    car, cart, pendulum = map(advisor.probe, ("MountainCar", "CartPole", "Pendulum"))
    assert cart.action_effect > 0.95 > car.action_effect > 0.3 > pendulum.action_effect
    assert car.lookahead_signal == car.return_effect == 0 < pendulum.return_effect < pendulum.lookahead_signal
    assert car.reward_delay is None and car.reward_sparsity == 1 > 0.01 > pendulum.reward_sparsity
    assert (car.termination_share, car.episode_length, cart.termination_share) == (0, 200, 1)


def test_forward_controllability_is_lost_where_episodes_end():
    assert suite("DeepSea", depth=2).forward_controllability == 0
    assert suite("Garnet", branching=1).forward_controllability == 1


def test_effective_dimension_smoothness_and_coverage_of_white_noise():
    mixing = np.repeat(np.eye(3), 4, axis=0)
    env = Scripted(spaces.Box(0, 1, (12,)), spaces.Discrete(2), lambda _: mixing @ np.random.random(3))
    profile = advisor.probe(env)
    assert profile.effective_dimension == pytest.approx(3, abs=0.3)
    assert profile.smoothness < 0.1 < 0.95 < profile.coverage
    assert profile.noise_share == pytest.approx(0.5, abs=0.05)  # half of a change is the pull back to the mean
    assert profile.action_share < 0.02


@pytest.mark.parametrize(
    ("family", "options", "hidden"),
    [
        ("CartPole", {"action_noise": 0.3}, False),
        ("Acrobot", {}, False),
        ("Garnet", {"reward_noise": 1}, False),
        ("Steering", {"irrelevant": 30}, False),
        ("CartPole", {"hidden": [1, 3]}, True),
        ("Pendulum", {"hidden": [2]}, True),
        ("Recall", {"delay": 3}, True),
        ("Garnet", {"reward_delay": 2, "states": 10}, True),
    ],
)
def test_markov_test_decides_whether_history_is_offered(family, options, hidden):
    assert suite(family, **options).hides_state == hidden
    ranking = advisor.recommend(f"advisor/{family}", env_kwargs=options)
    assert any(advice.params["history"] > 1 for advice in ranking) == hidden


def test_units_offsets_and_order_do_not_matter():
    def transformed(order, gain, offset, pay):
        env = gym.make("advisor/Steering-v0", discrete=True)
        space = spaces.Box(-np.inf, np.inf, (5,), np.float64)
        env = gym.wrappers.TransformObservation(env, lambda x: (x.astype(float) * gain + offset)[order], space)
        return advisor.probe(gym.wrappers.TransformReward(env, lambda reward: pay * reward)).values()

    plain = transformed(np.arange(5), 1, 0, 1)
    other = transformed([3, 0, 4, 2, 1], np.array([1e6, -1, 1e-4, 3, 50]), np.array([0, 9, -1, 1e4, 7]), 1e-7)
    for name in plain.keys() - {*TIMINGS, "state_bits"}:
        assert other[name] == pytest.approx(plain[name], abs=0.01), name


def test_cartpole_without_velocities_is_solved_without_any_option():
    def blind():
        space = spaces.Box(-np.inf, np.inf, (2,), np.float32)
        return gym.wrappers.TransformObservation(gym.make("CartPole-v1"), lambda x: x[::2], space)

    result = advisor.autotune(blind, steps=2_500_000, workers=2, track=False)
    assert result.design.params["history"] > 1 or result.design.approximator == "recurrent"
    assert result.mean_return >= 475


@pytest.mark.parametrize(
    ("family", "options"),
    [("MountainCar", {}), ("CartPole", {"action_noise": 0.3}), ("FrozenLake", {}), ("Thermostat", {})],
)
def test_irrelevant_inputs_move_neither_entropy_nor_controllability(family, options):
    plain, noisy = (suite(family, **options, irrelevant=count) for count in (0, 4))
    assert noisy.entropy == pytest.approx(plain.entropy, abs=0.3) and (plain.entropy > 0) == (family != "MountainCar")
    assert noisy.controllability == pytest.approx(plain.controllability, abs=0.1)
    assert (plain.irrelevant_share, noisy.irrelevant_share) == (0, 4 / noisy.state_dimension)


def test_a_price_matters_though_no_action_moves_it():
    class Market(gym.Env):
        observation_space, action_space = spaces.Box(-np.inf, np.inf, (4,), float), spaces.Discrete(3)

        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            self.seen = np.zeros(4)  # the stock, the price, white noise and a random walk
            return self.seen.copy(), {}

        def step(self, action):
            reward, draws = (1 - action) * self.seen[1], self.np_random.normal(size=3)
            self.seen = self.seen * [1, 0.8, 0, 1] + [action - 1, *draws]
            return self.seen.copy(), reward, False, False, {}

    profile = advisor.probe(Market, max_episode_steps=100)
    assert (profile.irrelevant_share, profile.exogenous_share) == (0.5, 0.25) and 1.5 < profile.entropy < 3.5


def test_a_cue_that_shows_once_is_found_with_its_distance():
    profile = suite("Recall", delay=20, irrelevant=2)
    assert profile.hides_state and profile.cue_distance == pytest.approx(20, abs=0.5)
    assert suite("Catch").cue_distance == 0 and suite("Catch").input_sparsity == pytest.approx(0.98, abs=0.001)
