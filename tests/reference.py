"""Slow, obvious versions in float64, for the compiled code to agree with."""

import numpy as np
from scipy.special import expit

from advisor.nn import layout as at
from advisor.nn.layout import fields_of, matrices_of

_ACTIVATIONS = {at.RELU: lambda x: np.maximum(x, 0), at.TANH: np.tanh, at.IDENTITY: lambda x: x}


def mlp(layout, weights, inputs, recurrence=None):
    """Dense and norm layers. `recurrence(matrix, inputs)` stands for a recurrent one."""
    for (kind, matrix), fields in zip(matrices_of(layout, np.asarray(weights, float)), fields_of(layout), strict=True):
        if kind == at.NORM:
            inputs = layer_norm(matrix, inputs)
        elif kind == at.RECURRENT:
            inputs = recurrence(matrix, inputs)
        else:
            inputs = inputs @ matrix[:-1] + matrix[-1]
        inputs = _ACTIVATIONS[fields[at.ACTIVATION]](inputs)
    return inputs


def layer_norm(matrix, x):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5) * matrix[0] + matrix[1]


def gru(matrix, gates, state):
    """One step, as PyTorch documents it."""
    (r, z, n), (hr, hz, hn) = np.split(gates, 3, axis=-1), np.split(state @ matrix[:-1] + matrix[-1], 3, axis=-1)
    update = expit(z + hz)
    return (1 - update) * np.tanh(n + expit(r + hr) * hn) + update * state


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
