"""A multilayer perceptron on batches: forward, backward and Adam, in float32 on BLAS.

Weights are one flat vector: for each layer a matrix of inputs × outputs, then its bias. Batches are flat, row by row.
"""

import itertools
from typing import Any, NamedTuple

import numpy as np
from numpy import float32 as f32

from advisor.kernels import Bools, Floats, Indices, Ints, helper, kernel
from advisor.kernels.blas import matmul
from advisor.kernels.vectormath import add_scaled, copy, dot, tanh

ACTIVATIONS = ("relu", "tanh")
_RELU = ACTIVATIONS.index("relu")


class Network(NamedTuple):
    layout: Indices  # each layer's width, inputs first, then the activation
    weights: Floats
    hidden: Floats  # activations, layer after layer
    deltas: Floats  # the gradient before each of those activations
    outputs: Floats
    output_gradient: Floats
    gradient: Floats


class Adam(NamedTuple):
    learning_rate: float
    epsilon: float
    mean: Floats
    square: Floats
    steps: Ints


def batch_network(layout: Indices, weights: Floats, rows: int) -> Network:
    """Buffers for batches of up to so many rows, around weights that may be shared."""
    hidden, outputs = rows * int(layout[1:-2].sum()), rows * int(layout[-2])
    return Network(layout, weights, *(np.zeros(size, f32) for size in (hidden, hidden, outputs, outputs, len(weights))))


def new_adam(size: int, learning_rate: float, epsilon: float = 1e-8) -> Adam:
    return Adam(learning_rate, epsilon, np.zeros(size, f32), np.zeros(size, f32), np.zeros(1, np.int64))


def layers_of(layout: Indices, weights: Floats) -> list[np.ndarray]:
    """Views: each layer's matrix, with its bias as the last row."""
    shapes = [(int(inputs) + 1, int(outputs)) for inputs, outputs in itertools.pairwise(layout[:-1])]
    pieces = np.split(weights, np.cumsum([rows * columns for rows, columns in shapes])[:-1])
    return [piece.reshape(shape) for piece, shape in zip(pieces, shapes, strict=True)]


@helper
def width_of(layout: Indices, layer: int) -> Any:
    return np.int64(layout[layer])  # Numba makes floats of sums of signed and unsigned integers


@kernel
def forward(network: Network, inputs: Floats, rows: int) -> None:
    layout, last = network.layout, len(network.layout) - 3
    weights, hidden, below = network.weights, network.hidden, inputs
    for layer in range(last + 1):
        fan_in, width = width_of(layout, layer), width_of(layout, layer + 1)
        above = (network.outputs if layer == last else hidden)[: rows * width]
        matmul(below, weights, above, rows, fan_in, width, a_turned=False, b_turned=False)
        bias = weights[fan_in * width : (fan_in + 1) * width]
        for row in range(rows):
            add_scaled(above[row * width :], 1, bias)
        if layer < last:
            _activate(above, layout[-1])
        weights, hidden, below = weights[(fan_in + 1) * width :], hidden[rows * width :], above


@kernel
def backward(network: Network, inputs: Floats, rows: int, input_gradient: Floats) -> None:
    """After `forward`, from `output_gradient`: the inputs' gradient if there is room for it, else the weights'."""
    layout, weights_end, hidden_end = network.layout, len(network.weights), 0
    for layer in range(1, len(layout) - 2):
        hidden_end += rows * width_of(layout, layer)
    delta = network.output_gradient
    for layer in range(len(layout) - 3, -1, -1):
        fan_in, width = width_of(layout, layer), width_of(layout, layer + 1)
        weights_start, hidden_start = weights_end - (fan_in + 1) * width, hidden_end - rows * fan_in
        below = network.hidden[hidden_start:hidden_end] if layer else inputs
        if not len(input_gradient):
            matmul(below, delta, network.gradient[weights_start:], fan_in, rows, width, a_turned=True, b_turned=False)
            bias = network.gradient[weights_end - width : weights_end]
            copy(delta[:width], bias)
            for row in range(1, rows):
                add_scaled(bias, 1, delta[row * width : (row + 1) * width])
        if layer or len(input_gradient):
            next_delta = network.deltas[hidden_start:hidden_end] if layer else input_gradient
            matmul(
                delta, network.weights[weights_start:], next_delta, rows, width, fan_in, a_turned=False, b_turned=True
            )
            if layer:
                _scale_by_slope(next_delta, below, layout[-1])
            delta = next_delta
        weights_end, hidden_end = weights_start, hidden_start


@kernel
def keep_rows(network: Network, rows: int, kept: Bools) -> int:
    """After `forward`, close up the hidden activations so that `backward` runs on these rows alone. Count them."""
    source = target = count = 0
    for layer in range(1, len(network.layout) - 2):
        width = width_of(network.layout, layer)
        for row in range(rows):
            if kept[row]:
                copy(network.hidden[source : source + width], network.hidden[target:])
                target += width
            source += width
    for row in range(rows):
        count += kept[row]
    return count


@helper
def weight_gradient(network: Network, inputs: Floats, rows: int) -> None:
    backward(network, inputs, rows, network.gradient[:0])


@helper
def _activate(values: Floats, activation: int) -> None:
    if activation == _RELU:
        for i in range(len(values)):
            values[i] = f32(0) if values[i] < 0 else values[i]
    else:
        for i in range(len(values)):
            values[i] = tanh(values[i])


@helper
def _scale_by_slope(delta: Floats, activations: Floats, activation: int) -> None:
    if activation == _RELU:
        for i in range(len(delta)):
            delta[i] *= f32(activations[i] > 0)
    else:
        for i in range(len(delta)):
            delta[i] *= f32(1) - activations[i] * activations[i]


@helper
def squared_norm(network: Network) -> float:
    return float(dot(network.gradient, network.gradient))


@helper
def clipping(squared: float, largest_norm: float) -> float:
    return min(1.0, largest_norm / (np.sqrt(squared) + 1e-6))


@kernel
def adam_step(adam: Adam, weights: Floats, gradient: Floats, scale: float) -> None:
    """Descend `scale` × `gradient` (Kingma and Ba 2015), with PyTorch's constants and its place for epsilon."""
    adam.steps[0] += 1
    correction = np.sqrt(1 - 0.999 ** float(adam.steps[0]))
    rate = f32(adam.learning_rate * correction / (1 - 0.9 ** float(adam.steps[0])))
    epsilon, means, squares = f32(adam.epsilon * correction), adam.mean, adam.square
    for i in range(len(weights)):
        slope = f32(scale) * gradient[i]
        # The tiny terms keep a dead unit's moments from decaying into denormal numbers, which are slow.
        means[i] = f32(0.9) * means[i] + (f32(0.1) * slope + f32(1e-30))
        squares[i] = f32(0.999) * squares[i] + (f32(0.001) * slope * slope + f32(1e-30))
        weights[i] -= rate * means[i] / (np.sqrt(squares[i]) + epsilon)


@helper
def follow(target: Floats, source: Floats, tau: float) -> None:
    """Polyak averaging."""
    for i in range(len(target)):
        target[i] += f32(tau) * (source[i] - target[i])
