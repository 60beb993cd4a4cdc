"""The Fourier basis (Konidaris, Osentoski and Thomas 2011): cos(π c·x) for whole frequencies c, with x in [0, 1]."""

import itertools
from collections.abc import Iterator

import numpy as np

from advisor.approximators.dense import MOST_FEATURES, dense_gradient, dense_model, too_many_inputs
from advisor.approximators.interface import Approximator, Model, read_out
from advisor.kernels import Floats, kernel
from advisor.kernels.vectormath import add_scaled, copy, cos_pi
from advisor.parameters import Parameter, Params
from advisor.preprocessing.adapter import Inputs


def frequencies(dimension: int, order: int) -> np.ndarray:
    """All up to `order` in each input or, where those are too many, the ones with the least sum."""
    by_sum = itertools.chain.from_iterable(
        _summing_to(total, dimension, order) for total in range(dimension * order + 1)
    )
    return np.array(list(itertools.islice(by_sum, MOST_FEATURES)))


def _summing_to(total: int, dimension: int, order: int) -> Iterator[tuple[int, ...]]:
    if total == 0:
        yield (0,) * dimension
    elif total <= dimension * order:
        for first in range(min(total, order), -1, -1):
            for rest in _summing_to(total - first, dimension - 1, order):
                yield (first, *rest)


def _build(params: Params, inputs: Inputs, outputs: int, _rng: np.random.Generator) -> Model:
    waves = frequencies(len(inputs.levels), params["order"])
    # Squared in the update, these amplitudes give each feature the paper's step size, α / |c|.
    amplitudes = np.maximum(np.linalg.norm(waves, axis=1), 1) ** -0.5
    constants = np.vstack([amplitudes, waves.sum(axis=1) / 2, waves.T / 2])
    return dense_model(_outputs, len(waves), outputs, (1 + (amplitudes**2).sum()) / 2, constants)


@kernel
def _outputs(model: Model, inputs: Floats, outputs: Floats) -> None:
    size, features, constants = model.block, model.features, model.constants
    copy(constants[size : 2 * size], features)
    for j in range(len(inputs)):
        add_scaled(features, inputs[j], constants[(2 + j) * size : (3 + j) * size])
    for i in range(size):
        features[i] = constants[i] * cos_pi(features[i])
    read_out(model, outputs)


FOURIER = Approximator(
    name="fourier",
    summary="Cosines of the inputs: smooth and global",
    revision=1,
    kinds=frozenset({"differentiable", "linear"}),
    parameters=(Parameter("order", 3, "The highest frequency in each input", 1, 100, (1, 2, 3, 5, 7, 10, 15)),),
    boxed=True,
    build=_build,
    weight_count=lambda params, inputs, outputs: min(MOST_FEATURES, (params["order"] + 1) ** inputs) * outputs,
    kernels=(_outputs, dense_gradient),
    objection=too_many_inputs,
)
