"""A linear function of the inputs."""

import numpy as np

from advisor.adapters.adapter import Inputs
from advisor.approximators.dense import dense_gradient, dense_model, read_out
from advisor.approximators.interface import Approximator, Model
from advisor.kernels import Floats, kernel
from advisor.kernels.vectormath import copy
from advisor.parameters import Params


def _build(_params: Params, inputs: Inputs, outputs: int, _rng: np.random.Generator) -> Model:
    return dense_model(_outputs, len(inputs.levels) + 1, outputs, 1 + inputs.squared_norm)


@kernel
def _outputs(model: Model, inputs: Floats, outputs: Floats) -> None:
    copy(inputs, model.features)
    model.features[len(inputs)] = 1
    read_out(model, outputs)


LINEAR = Approximator(
    name="linear",
    summary="A linear function of the scaled inputs",
    revision=1,
    kinds=frozenset({"differentiable", "compact"}),
    parameters=(),
    boxed=False,
    build=_build,
    weight_count=lambda _params, inputs, outputs: (inputs + 1) * outputs,
    kernels=(_outputs, dense_gradient),
)
