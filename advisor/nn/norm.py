"""Layer normalisation (Ba, Kiros and Hinton 2016). Its weights are the gains, then the biases."""

import numpy as np
from numpy import float32 as f32

from advisor.kernels import Floats, kernel
from advisor.kernels.vectormath import fill
from advisor.nn.layer import Layer

EPSILON = 1e-5


@kernel
def forward(layer: Layer) -> None:
    """It standardises its inputs in place, and keeps the factor of each row."""
    width, gains, biases = layer.width, layer.weights, layer.weights[layer.width :]
    for row in range(layer.rows):
        values, outputs, mean, variance = layer.below[row * width :], layer.above[row * width :], f32(0), f32(0)
        for i in range(width):
            mean += values[i]
        mean /= f32(width)
        for i in range(width):
            variance += (values[i] - mean) * (values[i] - mean)
        layer.kept[row] = factor = f32(1) / np.sqrt(variance / f32(width) + f32(EPSILON))
        for i in range(width):
            values[i] = (values[i] - mean) * factor
            outputs[i] = gains[i] * values[i] + biases[i]


@kernel
def backward(layer: Layer, delta: Floats, gradient: Floats, delta_below: Floats) -> None:
    width, gains, of_biases = layer.width, layer.weights, gradient[layer.width :]
    fill(gradient, 0)
    for row in range(layer.rows):
        values, slopes, below = layer.below[row * width :], delta[row * width :], delta_below[row * width :]
        for i in range(len(of_biases)):
            gradient[i] += slopes[i] * values[i]
            of_biases[i] += slopes[i]
        mean = along = f32(0)
        for i in range(width):
            mean += slopes[i] * gains[i]
            along += slopes[i] * gains[i] * values[i]
        mean, along, factor = mean / f32(width), along / f32(width), layer.kept[row]
        for i in range(width):
            below[i] = factor * (slopes[i] * gains[i] - mean - along * values[i])
