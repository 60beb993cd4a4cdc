import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from advisor.approximators.networks import dense_layers
from advisor.kernels.vectormath import tanh
from advisor.nn import layout as at
from advisor.nn.convolution import patch_table
from advisor.nn.layout import LayerSpec, first_weights, layout_of, matrices_of
from advisor.nn.network import backward_in_time, batch_network, forward_in_time
from advisor.nn.optimiser import adam_step, new_adam
from tests.reference import assert_gradient, gru, mlp

widths = st.integers(1, 6)


def network_of(layers, rows):
    layout = layout_of(layers)
    return batch_network(layout, first_weights(layout, np.random.default_rng(0)), rows)


def assert_matches(network, x, reference, sequence_length=1):
    """The outputs, and the gradients of the weights and of the inputs. `reference` takes weights and inputs."""
    flat, rows, weights = x.astype(np.float32).ravel(), len(x), network.weights.astype(float)
    mix, input_gradient = np.random.default_rng(1).normal(size=len(network.outputs)), np.zeros(x.size, np.float32)
    for room in (input_gradient[:0], input_gradient):
        forward_in_time(network, flat, rows, sequence_length)
        np.testing.assert_allclose(network.outputs, reference(weights, x).ravel(), atol=3e-4)
        network.output_gradient[:] = mix
        backward_in_time(network, flat, rows, sequence_length, room)
    assert_gradient(network.gradient, lambda w: reference(w, x).ravel() @ mix, weights)
    assert_gradient(input_gradient, lambda v: reference(weights, v.reshape(x.shape)).ravel() @ mix, flat)


@given(widths, st.lists(st.integers(3, 7), max_size=3), widths, widths, st.sampled_from(["relu", "tanh"]))
def test_forward_and_backward_match_the_reference(inputs, hidden, outputs, rows, activation):
    params = {"net_arch": hidden, "activation_fn": activation, "layer_norm": False}
    network = network_of(dense_layers(params, inputs, outputs), rows)
    network.weights[:] += 0.2  # so that some unit is alive
    x = np.random.default_rng(0).uniform(0, 1, (rows, inputs))
    assert_matches(network, x, lambda w, x: mlp(network.layout, w, x))


@given(st.lists(st.integers(4, 9), min_size=1, max_size=2), widths)
def test_layer_norm(hidden, rows):
    network = network_of(dense_layers({"net_arch": hidden, "activation_fn": "tanh", "layer_norm": True}, 4, 2), rows)
    rng = np.random.default_rng(0)
    network.weights[:] += rng.normal(0, 0.2, len(network.weights))
    assert_matches(network, rng.normal(size=(rows, 4)), lambda w, x: mlp(network.layout, w, x))


@pytest.mark.parametrize("active", [1, 4, 100])
def test_a_sparse_first_row_changes_nothing_whatever_follows_it(active):
    network = network_of(dense_layers({"net_arch": [3], "activation_fn": "tanh", "layer_norm": False}, 135, 2), 3)
    rng, x = np.random.default_rng(0), np.zeros((3, 135))
    x[0, -1], x[1, 0], x[2, rng.permutation(135)[:active]] = 1, -2, rng.normal(size=active)
    assert_matches(network, x, lambda w, x: mlp(network.layout, w, x))


@given(st.integers(3, 6), st.integers(3, 6), st.integers(1, 2), st.integers(1, 3), st.integers(1, 2), st.integers(0, 2))
def test_convolution(height, width, channels, size, stride, others):
    grid = np.arange(height * width * channels).reshape(height, width, channels)
    table, inputs = patch_table(grid, grid.size + np.arange(others), size, stride), grid.size + others
    cells = table[:, :, 0].size
    layers = [LayerSpec(at.CONVOLUTION, inputs, 2 * cells, at.TANH, table), LayerSpec(at.DENSE, 2 * cells, 1)]
    network = network_of(layers, 2)

    def reference(weights, x):
        (_, filters), (_, last) = matrices_of(network.layout, weights)
        images = x[:, : grid.size].reshape(-1, *grid.shape)
        tops, lefts = ([*range(0, side - size, stride), side - size] for side in (height, width))
        windows = [images[:, i : i + size, j : j + size].reshape(2, -1) for i in tops for j in lefts]
        maps = [np.tanh(np.hstack([window, x[:, grid.size :]]) @ filters[:-1] + filters[-1]) for window in windows]
        return np.hstack(maps) @ last[:-1] + last[-1]

    assert_matches(network, np.random.default_rng(0).normal(size=(2, inputs)), reference)


@given(st.integers(1, 4), st.integers(1, 3), st.integers(1, 5), st.integers(0, 99))
def test_a_recurrent_layer_goes_back_in_time_as_far_as_an_episodes_start(size, sequences, length, seed):
    rows, rng = sequences * length, np.random.default_rng(seed)
    layers = [LayerSpec(at.DENSE, 2, 3 * size), LayerSpec(at.RECURRENT, 3 * size, size), LayerSpec(at.DENSE, size, 2)]
    network = network_of(layers, rows)
    network.states[:], network.continues[:] = rng.uniform(-1, 1, rows * size), rng.random(rows) < 0.7

    def recurrence(matrix, gates):
        stored, states = network.states.reshape(rows, size), []
        for row in range(rows):
            goes_on = row >= sequences and network.continues[row]
            states.append(gru(matrix, gates[row], states[row - sequences] if goes_on else stored[row]))
        return np.array(states)

    assert_matches(network, rng.normal(size=(rows, 2)), lambda w, x: mlp(network.layout, w, x, recurrence), length)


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
