"""What linear approximators over dense features share: one row of weights for each output."""

from typing import Any

import numpy as np

from advisor.approximators.interface import NO_FLOATS, NO_INDICES, Model
from advisor.kernels import Floats, Indices, Kernel, kernel
from advisor.parameters import Params
from metafeatures import Profile

MOST_FEATURES = 1024  # of a basis that is evaluated whole at every step
MOST_INPUTS = 256


def dense_model(
    outputs_kernel: Kernel[..., Any], size: int, outputs: int, squared_norm: float, constants: Floats = NO_FLOATS
) -> Model:
    return Model(
        outputs_kernel.address(),
        dense_gradient.address(),
        weights=np.zeros(size * outputs, np.float32),
        constants=constants.astype(np.float32).ravel(),
        layout=NO_INDICES,
        features=np.zeros(size, np.float32),
        active=NO_INDICES,
        block=size,
        most_blocks=outputs,
        rate=1 / float(squared_norm),
        linear=True,
    )


def too_many_inputs(params: Params, profile: Profile, most: int = MOST_INPUTS) -> str | None:
    inputs = profile.state_dimension
    if params["history"] > 1:
        inputs = params["history"] * (inputs + profile.action_dimension)
    return f"it takes at most {most} inputs, and here there are {inputs}" if inputs > most else None


@kernel
def dense_gradient(model: Model, output_weights: Floats, blocks: Indices, values: Floats) -> int:
    count = 0
    for output in range(len(output_weights)):
        weight = output_weights[output]
        if weight != 0:
            blocks[count] = output
            row = values[count * model.block :]
            for i in range(model.block):
                row[i] = weight * model.features[i]
            count += 1
    return count
