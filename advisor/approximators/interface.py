"""What an approximator declares, and what compiled learners may ask of it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from advisor.kernels import Floats, Indices, Kernel, caller, helper
from advisor.kernels.vectormath import dot
from advisor.nn.layer import Passes
from advisor.parameters import Parameter, Params
from advisor.preprocessing.adapter import Inputs
from metafeatures import Profile

NO_FLOATS, NO_INDICES = np.zeros(0, np.float32), np.zeros(0, np.uint32)

KINDS = {
    "differentiable": "has a gradient",
    "linear": "is linear in its weights",
    "gridded": "divides the states into cells",
    "writable": "moves each of its parts towards a target",
    "fitted": "is fitted to a whole batch at once",
    "averager": "gives only averages of its targets",
    "minibatch": "runs on whole minibatches",
    "convolutional": "looks at a grid through small windows",
    "recurrent": "remembers earlier steps",
    "compact": "has few enough weights to search directly",
}


class Model(NamedTuple):
    outputs: int  # addresses of the two kernels
    gradient: int
    weights: Floats
    constants: Floats  # fixed when it is built
    layout: Indices
    features: Floats  # what `outputs` leaves for `gradient`
    active: Indices
    block: int  # a gradient is a list of blocks of this many neighbouring weights: 1 if sparse, many if dense
    most_blocks: int  # in one gradient
    rate: float  # about 1 / |gradient|², so that α = 1 corrects one error fully
    linear: bool  # if so, `features` (if dense) or `active` (if sparse, each with weight 1) give the outputs
    write: int = 0  # the address of a third kernel, if it is writable
    passes: Passes = (0, 0, 0, 0, 0, 0, 0, 0)  # of a network's layers


@caller
def call_outputs(model: Model, inputs: Floats, outputs: Floats) -> None:
    """Write every output."""


@caller
def call_gradient(model: Model, output_weights: Floats, blocks: Indices, values: Floats) -> int:
    """The gradient of a weighted sum of the last outputs: write its blocks and values, and count the blocks."""
    raise NotImplementedError


@caller
def call_write(model: Model, blocks: Indices, memberships: Floats, target: float, alpha: float) -> None:
    """Move each weight in one output's gradient towards the target itself, so that it stays an average of targets."""


@helper
def read_out(model: Model, outputs: Floats) -> None:
    """A linear model's outputs at its last inputs, under the weights as they are now."""
    for output in range(len(outputs)):
        if model.block == 1:
            total = np.float32(0)
            for first in model.active:
                total += model.weights[first + np.uint32(output)]
            outputs[output] = total
        else:
            outputs[output] = dot(model.features, model.weights[output * model.block :])


@helper
def evaluate(model: Model, inputs: Floats, outputs: Floats, same_inputs: bool) -> None:
    if same_inputs and model.linear:
        read_out(model, outputs)
    else:
        call_outputs(model.outputs, model, inputs, outputs)


def has_same_layout(model: Model, blank: Model, _inputs: int, _outputs: int) -> bool:
    return np.array_equal(model.layout, blank.layout)


@dataclass(frozen=True)
class Approximator:
    name: str
    summary: str
    revision: int
    kinds: frozenset[str]
    parameters: tuple[Parameter, ...]
    boxed: bool  # whether inputs must lie in [-1, 1]; if not, categories arrive one-hot
    build: Callable[[Params, Inputs, int, np.random.Generator], Model]  # the int is the number of outputs
    weight_count: Callable[[Params, int, int], int]  # at most, for so many inputs and outputs
    kernels: tuple[Kernel[..., Any], ...]
    objection: Callable[[Params, Profile], str | None] = lambda _params, _profile: None
    listed: bool = True  # if not, it belongs to one counterexample
    regression: Callable[[Any], Any] | None = None  # of a fitted one: from a `fitting.Sample` to its `Regression`
    fitting_kernels: tuple[Kernel[..., Any], ...] = ()
    libraries: tuple[str, ...] = ()  # that a fit imports: they are slow to, and a saved policy does not need them
    row_numbers: Callable[[Params, int, int], int] = lambda *_: 0  # that a fit holds for each row, as `weight_count`
    grows: bool = False  # whether the sizes of its arrays depend on the data
    stores_layout: bool = True  # in a policy's file. A network's follows from its design
    # Whether its kernels stay inside the arrays of a model from a file, given one just built, the inputs and outputs.
    is_sound: Callable[[Model, Model, int, int], bool] = has_same_layout
