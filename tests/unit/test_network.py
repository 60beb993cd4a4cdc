import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from advisor.approximators.mlp import build_mlp
from advisor.kernels.vectormath import tanh
from advisor.nn.network import adam_step, backward, batch_network, forward, new_adam
from tests.reference import assert_gradient, mlp

widths = st.integers(1, 6)


@given(widths, st.lists(st.integers(3, 7), max_size=3), widths, widths, st.sampled_from(["relu", "tanh"]))
def test_forward_and_backward_match_the_reference(inputs, hidden, outputs, rows, activation):
    rng = np.random.default_rng(0)
    model = build_mlp({"net_arch": hidden, "activation_fn": activation}, inputs, outputs, rng)
    model.weights[:] += 0.2  # so that some unit is alive
    network = batch_network(model.layout, model.weights, rows)
    x, mix = rng.uniform(0, 1, (rows, inputs)).astype(np.float32), rng.normal(size=(rows, outputs))
    forward(network, x.ravel(), rows)
    np.testing.assert_allclose(network.outputs, mlp(model.layout, model.weights, x).ravel(), atol=1e-4)
    network.output_gradient[:], input_gradient = mix.ravel(), np.zeros(x.size, np.float32)
    backward(network, x.ravel(), rows, input_gradient[:0])
    assert_gradient(network.gradient, lambda w: (mlp(model.layout, w, x) * mix).sum(), model.weights)
    backward(network, x.ravel(), rows, input_gradient)
    assert_gradient(
        input_gradient, lambda v: (mlp(model.layout, model.weights, v.reshape(x.shape)) * mix).sum(), x.ravel()
    )


def test_adam_is_the_papers_algorithm():
    rng, adam, weights = np.random.default_rng(0), new_adam(20, 0.01, 1e-3), np.zeros(20, np.float32)
    expected, mean, square = np.zeros((3, 20))
    for t in range(1, 50):
        gradient = rng.normal(size=20).astype(np.float32) * 0.02
        adam_step(adam, weights, gradient, 0.5)
        mean, square = 0.9 * mean + 0.1 * gradient / 2, 0.999 * square + 0.001 * (gradient / 2) ** 2
        expected -= 0.01 * mean / (1 - 0.9**t) / (np.sqrt(square / (1 - 0.999**t)) + 1e-3)
    np.testing.assert_allclose(weights, expected, atol=1e-6)


def test_tanh_is_close_and_never_beyond_one():
    for x in np.linspace(-9, 9, 2001, dtype=np.float32):
        assert tanh(x) == pytest.approx(np.tanh(x), abs=1e-4) and abs(tanh(x)) <= 1
