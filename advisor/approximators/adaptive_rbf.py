"""Normalised Gaussians whose centres and widths are learned with their heights.

The weights are rows, each with an entry for every bump: a row of heights for each output, a row of shifts for each
input, and a row of stretches. A shift or stretch of 1 is `adaptation` times the first width, so they move slowly.
"""

from dataclasses import replace

import numpy as np
from numpy import float32 as f32

from advisor.approximators.dense import too_many_inputs
from advisor.approximators.interface import NO_INDICES, Approximator, Model
from advisor.approximators.rbf import RESOLUTION, WIDTH, place_bumps, to_bumps
from advisor.kernels import Floats, Indices, kernel
from advisor.kernels.vectormath import add_scaled, dot, fill, tanh
from advisor.parameters import Parameter, Params, Span
from advisor.preprocessing.adapter import Inputs

_MOST_BUMPS = 256
_BUMPS, _DISTANCES, _FACTORS, _PULLS, _OFFSETS = range(5)  # rows of the features; the last is one for each input


def _build(params: Params, inputs: Inputs, outputs: int, rng: np.random.Generator) -> Model:
    dimension = len(inputs.levels)
    bumps = place_bumps(params, dimension, _MOST_BUMPS, rng)
    size, rows = (len(bumps) - 1) // dimension, outputs + dimension + 1
    return Model(
        _outputs.address(),
        _gradient.address(),
        weights=np.zeros(rows * size, f32),
        constants=np.append(bumps, params["adaptation"]).astype(f32),
        layout=NO_INDICES,
        features=np.zeros((_OFFSETS + dimension) * size, f32),
        active=NO_INDICES,
        block=size,
        most_blocks=rows,
        rate=1.0,
        linear=False,
    )


@kernel
def _outputs(model: Model, inputs: Floats, outputs: Floats) -> None:
    size, features, sharpness, adaptation = model.block, model.features, model.constants[-2], model.constants[-1]
    bumps, distances, factors = features[:size], features[size : 2 * size], features[_FACTORS * size :]
    reach = adaptation / np.sqrt(f32(2) * sharpness)
    fill(distances, 0)
    for j in range(len(inputs)):
        centres, shifts = model.constants[j * size :], model.weights[(len(outputs) + j) * size :]
        offsets, x = features[(_OFFSETS + j) * size :], inputs[j]
        for i in range(size):
            offsets[i] = x - centres[i] - reach * shifts[i]
            distances[i] += offsets[i] * offsets[i]
    stretches = model.weights[len(model.weights) - size :]
    for i in range(size):
        factors[i] = f32(1) + f32(0.9) * tanh(adaptation * stretches[i])  # no bump can vanish, or cover everything
        bumps[i] = factors[i] * distances[i]
    to_bumps(bumps, sharpness, unit_length=False)
    for output in range(len(outputs)):
        outputs[output] = dot(bumps, model.weights[output * size :])


@kernel
def _gradient(model: Model, output_weights: Floats, blocks: Indices, values: Floats) -> int:
    size, features, sharpness, adaptation = model.block, model.features, model.constants[-2], model.constants[-1]
    bumps, distances, factors = features[:size], features[_DISTANCES * size :], features[_FACTORS * size :]
    pulls, count = features[_PULLS * size : _OFFSETS * size], 0
    fill(pulls, 0)
    for output in range(len(output_weights)):
        if output_weights[output] != 0:
            add_scaled(pulls, output_weights[output], model.weights[output * size : (output + 1) * size])
            blocks[count], row = output, values[count * size :]
            for i in range(size):
                row[i] = output_weights[output] * bumps[i]
            count += 1
    mean, reach = dot(bumps, pulls), adaptation / np.sqrt(f32(2) * sharpness)
    for i in range(size):
        pulls[i] = sharpness * bumps[i] * (pulls[i] - mean)
    dimension = len(features) // size - _OFFSETS
    for j in range(dimension):
        blocks[count], row, offsets = len(output_weights) + j, values[count * size :], features[(_OFFSETS + j) * size :]
        for i in range(size):
            row[i] = f32(2) * reach * pulls[i] * factors[i] * offsets[i]
        count += 1
    blocks[count], row = len(output_weights) + dimension, values[count * size :]
    for i in range(size):
        slope = f32(0.9) - (factors[i] - f32(1)) ** 2 / f32(0.9)
        row[i] = -adaptation * slope * pulls[i] * distances[i]
    return count + 1


ADAPTIVE_RBF = Approximator(
    name="adaptive-rbf",
    summary="Gaussian bumps that learn their centres and widths",
    revision=1,
    kinds=frozenset({"differentiable"}),
    parameters=(
        RESOLUTION,
        replace(WIDTH, default=0.5),
        Parameter("adaptation", 0.03, "How freely bumps move; 0 holds them still", 0, 10, Span(0.005, 0.3, log=True)),
    ),
    boxed=True,
    build=_build,
    weight_count=lambda _params, inputs, outputs: _MOST_BUMPS * (outputs + inputs + 1),
    kernels=(_outputs, _gradient),
    objection=too_many_inputs,
)
