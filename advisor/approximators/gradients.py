"""A gradient, as the blocks of weights that it touches."""

from typing import NamedTuple

import numpy as np
from numpy import float32 as f32

from advisor.approximators.interface import Model, call_gradient, call_write
from advisor.kernels import Floats, Indices, Ints, helper
from advisor.kernels.vectormath import add_scaled, dot


class Gradient(NamedTuple):
    blocks: Indices
    values: Floats
    touched: Ints  # one entry: how many blocks
    selector: Floats  # one entry for each output, all 0 between calls


def new_gradient(model: Model, outputs: int) -> Gradient:
    blocks, values = np.zeros(model.most_blocks, np.uint32), np.zeros(model.most_blocks * model.block, f32)
    return Gradient(blocks, values, np.zeros(1, np.int64), np.zeros(outputs, f32))


@helper
def differentiate(gradient: Gradient, model: Model, output_weights: Floats) -> None:
    """∇(output_weights · outputs), at the model's last inputs."""
    gradient.touched[0] = call_gradient(model.gradient, model, output_weights, gradient.blocks, gradient.values)


@helper
def differentiate_one(gradient: Gradient, model: Model, output: int) -> None:
    if model.linear and model.block == 1:  # a call would cost more than the work
        for i in range(len(model.active)):
            gradient.blocks[i], gradient.values[i] = model.active[i] + np.uint32(output), 1
        gradient.touched[0] = len(model.active)
    else:
        gradient.selector[output] = 1
        differentiate(gradient, model, gradient.selector)
        gradient.selector[output] = 0


@helper
def inner(gradient: Gradient, size: int, weights: Floats) -> float:
    total = f32(0)
    for i in range(gradient.touched[0]):
        if size == 1:
            total += gradient.values[i] * weights[gradient.blocks[i]]
        else:
            total += dot(gradient.values[i * size : (i + 1) * size], weights[gradient.blocks[i] * size :])
    return float(total)


@helper
def add_to(weights: Floats, step: float, gradient: Gradient, size: int) -> None:
    for i in range(gradient.touched[0]):
        if size == 1:
            weights[gradient.blocks[i]] += f32(step) * gradient.values[i]
        else:
            add_scaled(weights[gradient.blocks[i] * size :], step, gradient.values[i * size : (i + 1) * size])


@helper
def damping(gradient: Gradient, model: Model) -> float:
    """A network's gradient grows with its weights, so its step shrinks where it would overshoot."""
    if model.linear:
        return 1.0
    return 1 / max(1.0, model.rate * dot(gradient.values[: gradient.touched[0] * model.block], gradient.values))


@helper
def ascend(model: Model, gradient: Gradient, step: float) -> None:
    add_to(model.weights, step * damping(gradient, model), gradient, model.block)


@helper
def write(model: Model, gradient: Gradient, target: float, alpha: float) -> None:
    call_write(model.write, model, gradient.blocks[: gradient.touched[0]], gradient.values, target, alpha)
