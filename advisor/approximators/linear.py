"""A linear function of the inputs."""

import numpy as np

from advisor.approximators.dense import dense_gradient, dense_model
from advisor.approximators.interface import Approximator, Model, read_out
from advisor.kernels import Floats, kernel
from advisor.kernels.vectormath import copy
from advisor.parameters import Parameter, Params
from advisor.preprocessing.adapter import Inputs


def _build(params: Params, inputs: Inputs, outputs: int, _rng: np.random.Generator) -> Model:
    model = dense_model(_outputs, len(inputs.levels) + 1, outputs, 1 + inputs.squared_norm)
    model.features[-1] = params["bias"]
    return model


@kernel
def _outputs(model: Model, inputs: Floats, outputs: Floats) -> None:
    copy(inputs, model.features)
    read_out(model, outputs)


LINEAR = Approximator(
    name="linear",
    summary="A linear function of the scaled inputs",
    revision=1,
    kinds=frozenset({"differentiable", "linear", "compact"}),
    parameters=(Parameter("bias", True, "Add a constant input"),),
    boxed=False,
    build=_build,
    weight_count=lambda _params, inputs, outputs: (inputs + 1) * outputs,
    kernels=(_outputs, dense_gradient),
)
