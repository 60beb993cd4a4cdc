"""Adam, clipping by the gradient's norm, and target networks."""

from typing import NamedTuple

import numpy as np
from numpy import float32 as f32

from advisor.kernels import Doubles, Floats, Ints, helper, kernel
from advisor.kernels.memory import aligned_zeros
from advisor.kernels.vectormath import dot


class Adam(NamedTuple):
    learning_rate: Doubles  # one entry, which a schedule may change
    epsilon: float
    mean: Floats
    square: Floats
    steps: Ints


def new_adam(size: int, learning_rate: float, epsilon: float = 1e-8) -> Adam:
    rate = np.array([learning_rate], float)
    return Adam(rate, epsilon, aligned_zeros(size), aligned_zeros(size), np.zeros(1, np.int64))


@helper
def squared_norm(gradient: Floats) -> float:
    return float(dot(gradient, gradient))


@helper
def clipping(squared: float, largest_norm: float) -> float:
    return min(1.0, largest_norm / (np.sqrt(squared) + 1e-6))


@kernel
def adam_step(adam: Adam, weights: Floats, gradient: Floats, scale: float) -> None:
    """Descend `scale` × `gradient` (Kingma and Ba 2015), with PyTorch's constants and its place for epsilon."""
    adam.steps[0] += 1
    correction = np.sqrt(1 - 0.999 ** float(adam.steps[0]))
    rate = f32(adam.learning_rate[0] * correction / (1 - 0.9 ** float(adam.steps[0])))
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
