"""Slow, obvious versions in float64, for the compiled code to agree with."""

import numpy as np

from advisor.approximators.network import ACTIVATIONS, layers_of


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
