"""Normalised Gaussian radial basis functions."""

import itertools

import numpy as np

from advisor.approximators.dense import MOST_FEATURES, dense_gradient, dense_model, too_many_inputs
from advisor.approximators.interface import Approximator, Model, read_out
from advisor.kernels import Floats, helper, kernel
from advisor.kernels.vectormath import exp_negative, fill
from advisor.parameters import Parameter, Params, Span
from advisor.preprocessing.adapter import Inputs

RESOLUTION = Parameter("resolution", 8, "Centres along each input", 2, 1000, Span(3, 24, log=True))
WIDTH = Parameter("width", 0.7, "Of a bump, as a share of the spacing", 0.05, 10, Span(0.25, 1.2, log=True))


def place_bumps(params: Params, dimension: int, most: int, rng: np.random.Generator) -> Floats:
    """The centres, one input after another, then the factor of the squared distance in the exponent."""
    resolution = params["resolution"]
    if resolution**dimension <= most:
        centres = np.array(list(itertools.product(np.linspace(-1, 1, resolution), repeat=dimension)))
        spacing = 2 / (resolution - 1)
    else:
        centres = rng.uniform(-1, 1, (most, dimension))
        spacing = 2 / most ** (1 / dimension)
    return np.append(centres.T, 1 / (2 * (params["width"] * spacing) ** 2)).astype(np.float32)


@helper
def squared_distances(inputs: Floats, centres: Floats, distances: Floats) -> None:
    size = len(distances)
    fill(distances, 0)
    for j in range(len(inputs)):
        row, x = centres[j * size :], inputs[j]
        for i in range(size):
            distances[i] += (x - row[i]) * (x - row[i])


@helper
def to_bumps(features: Floats, sharpness: float, unit_length: bool) -> None:
    """From squared distances to bumps that have length 1, or else sum to 1."""
    # Measured from the nearest centre, so that some feature is always active. Positive floats order as their bits do.
    bits, least = features.view(np.int32), np.int32(2**31 - 1)
    for i in range(len(features)):
        least = min(least, bits[i])
    nearest, total = np.int32(least).view(np.float32), np.float32(0)
    for i in range(len(features)):
        features[i] = exp_negative(np.float32(sharpness) * (features[i] - nearest))
        total += features[i] * features[i] if unit_length else features[i]
    scale = np.float32(1) / (np.sqrt(total) if unit_length else total)
    for i in range(len(features)):
        features[i] *= scale


def _build(params: Params, inputs: Inputs, outputs: int, rng: np.random.Generator) -> Model:
    bumps = place_bumps(params, len(inputs.levels), MOST_FEATURES, rng)
    return dense_model(_outputs, (len(bumps) - 1) // len(inputs.levels), outputs, 1, bumps)


@kernel
def _outputs(model: Model, inputs: Floats, outputs: Floats) -> None:
    squared_distances(inputs, model.constants, model.features)
    to_bumps(model.features, model.constants[-1], unit_length=True)
    read_out(model, outputs)


RBF = Approximator(
    name="rbf",
    summary="Gaussian bumps on a grid: smooth and local",
    revision=1,
    kinds=frozenset({"differentiable", "linear"}),
    parameters=(RESOLUTION, WIDTH),
    boxed=True,
    build=_build,
    weight_count=lambda params, inputs, outputs: min(MOST_FEATURES, params["resolution"] ** inputs) * outputs,
    kernels=(_outputs, dense_gradient),
    objection=too_many_inputs,
)
