import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

import advisor
from advisor import Design
from advisor.learners.choosing import epsilon_greedy
from tests.support import Scripted, outputs_at, trained

PLAIN = {"reward_scaling": "none", "lambda": 0.0}


@pytest.mark.parametrize(
    "learner", ["sarsa", "expected-sarsa", "q-learning", "monte-carlo", "off-policy-monte-carlo", "qrc"]
)
@pytest.mark.parametrize(("terminates", "value"), [(False, 10.0), (True, 1.0)])
def test_bootstraps_through_truncation_but_not_termination(learner, terminates, value):
    env = Scripted(spaces.Discrete(2), spaces.Discrete(1), lambda _: 0, lambda *_: 1.0, 1, terminates)
    policy = advisor.train(Design(learner, "table").with_defaults(PLAIN | {"gamma": 0.9}), env, steps=9000)
    assert outputs_at(policy, 0)[0] == pytest.approx(value, abs=1e-3)


class Recorder(gym.Wrapper):
    def reset(self, **options):
        self.state, info = self.env.reset(**options)
        return self.state, info

    def step(self, action):
        state, reward, terminated, truncated, info = self.env.step(action)
        self.log.append((self.state, action, reward, state, terminated, truncated))
        self.state = state
        return state, reward, terminated, truncated, info


@pytest.mark.parametrize("approximator", ["table", "linear"])
@pytest.mark.parametrize("learner", ["sarsa", "q-learning"])
def test_agrees_with_the_textbook_algorithm_on_the_same_experience(learner, approximator):
    """Replacing traces on a table, accumulating ones on one-hot inputs with a bias."""
    env = Recorder(gym.make("advisor/GridWorld-v0", size=3, walls=0, slip=0.2, max_episode_steps=10**6))
    env.log = []
    design = Design(learner, approximator, PLAIN | {"alpha": 0.1, "lambda": 0.9, "gamma": 0.98, "epsilon": 0.3})
    trial, _ = trained(design, env, 400)
    model, log = trial.learning[1].model, env.log[-400:]
    last_action = int(trial.learning[0].decoder.action[0])
    features = np.eye(8) if approximator == "table" else np.hstack([np.eye(8), np.ones((8, 1))])
    weights, traces = np.zeros((2, 4, features.shape[1]))
    for (state, action, reward, following, terminated, _), next_action in zip(
        log, [step[1] for step in log[1:]] + [last_action], strict=True
    ):
        traces[action] = (
            np.maximum(traces[action], features[state]) if approximator == "table" else traces[action] + features[state]
        )
        values = weights @ features[following] * (not terminated)
        target = reward + 0.98 * (values[next_action] if learner == "sarsa" else values.max())
        weights += 0.1 * model.rate * (target - weights[action] @ features[state]) * traces
        values = weights @ features[following]
        explored = learner == "q-learning" and values[next_action] < values.max() - 1e-7
        traces *= 0 if terminated or explored else 0.98 * 0.9
    found = model.weights.reshape(8, 4).T if approximator == "table" else model.weights.reshape(4, 9)
    np.testing.assert_allclose(found, weights, atol=0.01 * np.abs(weights).max())


def test_q_learning_finds_the_optimal_values():
    env = gym.make("FrozenLake-v1", is_slippery=False)
    optimal = np.zeros((16, 4))
    for _ in range(50):
        for state, action in np.ndindex(16, 4):
            _, following, reward, ends = env.unwrapped.P[state][action][0]
            optimal[state, action] = reward + 0.9 * optimal[following].max() * (not ends)
    design = Design("q-learning", "table", PLAIN | {"alpha": 1.0, "epsilon": 1.0, "gamma": 0.9})
    policy = advisor.train(design, env, steps=50_000)
    np.testing.assert_allclose([outputs_at(policy, state) for state in range(16)], optimal, atol=1e-5)


def test_ties_are_broken_at_random_among_allowed_actions():
    rng, values, allowed = np.random.default_rng(0), np.array([1, 0, 1, 5, 1.0]), np.array([1, 1, 1, 0, 1], bool)
    for epsilon, shares in ((0, [1 / 3, 0, 1 / 3, 0, 1 / 3]), (0.4, [0.3, 0.1, 0.3, 0, 0.3])):
        picks = [epsilon_greedy(values, allowed, epsilon, rng) for _ in range(5000)]
        np.testing.assert_allclose(np.bincount(picks) / 5000, shares, atol=0.025)


def test_divergence_stops_the_trial():
    trial, _ = trained(Design("q-learning", "fourier", {"alpha": 30.0}), "MountainCar", 100_000)
    assert trial.diverged and trial.steps < 1000


def test_a_step_size_that_is_merely_large_is_not_divergence():
    assert not trained(Design("sarsa", "tiles", {"alpha": 0.6, "gamma": 1.0}), "MountainCar", 200_000)[0].diverged
