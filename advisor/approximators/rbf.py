"""Normalised Gaussian radial basis functions."""

import itertools

import numpy as np

from advisor.adapters.adapter import Inputs
from advisor.approximators.dense import MOST_FEATURES, dense_gradient, dense_model, read_out, too_many_inputs
from advisor.approximators.interface import Approximator, Model
from advisor.kernels import Floats, kernel
from advisor.kernels.vectormath import dot, exp_negative, fill
from advisor.parameters import Parameter, Params, Span


def _build(params: Params, inputs: Inputs, outputs: int, rng: np.random.Generator) -> Model:
    dimension, resolution = len(inputs.levels), params["resolution"]
    if resolution**dimension <= MOST_FEATURES:
        centres = np.array(list(itertools.product(np.linspace(-1, 1, resolution), repeat=dimension)))
        spacing = 2 / (resolution - 1)
    else:
        centres = rng.uniform(-1, 1, (MOST_FEATURES, dimension))
        spacing = 2 / MOST_FEATURES ** (1 / dimension)
    sharpness = 1 / (2 * (params["width"] * spacing) ** 2)
    return dense_model(_outputs, len(centres), outputs, 1, np.append(centres.T, sharpness))


@kernel
def _outputs(model: Model, inputs: Floats, outputs: Floats) -> None:
    size, features = model.block, model.features
    fill(features, 0)
    for j in range(len(inputs)):
        centres, x = model.constants[j * size :], inputs[j]
        for i in range(size):
            features[i] += (x - centres[i]) * (x - centres[i])
    # Measured from the nearest centre, so that some feature is always active. Positive floats order as their bits do.
    bits, least = features.view(np.int32), np.int32(2**31 - 1)
    for i in range(size):
        least = min(least, bits[i])
    nearest, sharpness = np.int32(least).view(np.float32), model.constants[-1]
    for i in range(size):
        features[i] = exp_negative(sharpness * (features[i] - nearest))
    scale = np.float32(1) / np.sqrt(dot(features, features))
    for i in range(size):
        features[i] *= scale
    read_out(model, outputs)


RBF = Approximator(
    name="rbf",
    summary="Gaussian bumps on a grid: smooth and local",
    revision=1,
    kinds=frozenset({"differentiable"}),
    parameters=(
        Parameter("resolution", 8, "Centres along each input", 2, 1000, Span(3, 24, log=True)),
        Parameter("width", 0.7, "Of a bump, as a share of the spacing", 0.05, 10, Span(0.25, 1.2, log=True)),
    ),
    boxed=True,
    build=_build,
    weight_count=lambda _params, _inputs, outputs: MOST_FEATURES * outputs,
    kernels=(_outputs, dense_gradient),
    objection=too_many_inputs,
)
