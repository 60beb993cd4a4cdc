"""Slow, obvious versions in float64, for the compiled code to agree with."""

import numpy as np

from advisor.nn.network import ACTIVATIONS, layers_of


def mlp(layout, weights, inputs):
    activation = {"relu": lambda x: np.maximum(x, 0), "tanh": np.tanh}[ACTIVATIONS[layout[-1]]]
    *hidden, last = layers_of(layout, np.asarray(weights, float))
    for layer in hidden:
        inputs = activation(inputs @ layer[:-1] + layer[-1])
    return inputs @ last[:-1] + last[-1]


def finite_differences(loss, point):
    point = np.array(point, float)
    return np.array([(loss(point + step) - loss(point - step)) / 2e-6 for step in 1e-6 * np.eye(len(point))])


def assert_gradient(found, loss, point):
    expected = finite_differences(loss, point)
    assert np.abs(expected).max() > 1e-4
    np.testing.assert_allclose(found, expected, atol=2e-3 * np.abs(expected).max())


def exact_attributes(env):
    """Entropy and controllability from a suite task's transition table, over the states that random play visits."""
    config, actions, width = np.asarray(env.unwrapped.dynamics.config), env.action_space.n, env.observation_space.shape
    outcomes, width = int(config[1]), int(np.prod(width))
    table = config[3:].reshape(-1, width + actions * outcomes * 4)[:, width:].reshape(-1, actions, outcomes, 4)
    states = len(table)
    probabilities = np.zeros((states, actions, 2 * states))  # ending is an outcome of its own
    for state, action, outcome in np.ndindex(table.shape[:3]):
        chance, following, _, ends = table[state, action, outcome]
        probabilities[state, action, int(following + states * ends)] += chance
    present, visits = (np.arange(states) < config[0]) * 1.0, np.zeros(states)
    for _ in range(env.spec.max_episode_steps):
        visits, present = visits + present, present @ probabilities.mean(axis=1)[:, :states]

    def bits(p):
        return -(p * np.log2(np.where(p > 0, p, 1))).sum(axis=-1)

    entropy = np.average(bits(probabilities).mean(axis=1), weights=visits)
    return entropy, 1 - entropy / np.average(bits(probabilities.mean(axis=1)), weights=visits)
