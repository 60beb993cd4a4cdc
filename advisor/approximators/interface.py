"""What an approximator declares, and what compiled learners may ask of it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from advisor.adapters.adapter import Inputs
from advisor.kernels import Floats, Indices, Kernel, caller
from advisor.parameters import Parameter, Params
from metafeatures import Profile

NO_FLOATS, NO_INDICES = np.zeros(0, np.float32), np.zeros(0, np.uint32)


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
    linear: bool


@caller
def call_outputs(model: Model, inputs: Floats, outputs: Floats) -> None:
    """Write every output."""


@caller
def call_gradient(model: Model, output_weights: Floats, blocks: Indices, values: Floats) -> int:
    """The gradient of a weighted sum of the last outputs: write its blocks and values, and count the blocks."""
    raise NotImplementedError


@dataclass(frozen=True)
class Approximator:
    name: str
    summary: str
    revision: int
    kinds: frozenset[str]  # "differentiable"; "minibatch" for whole batches; "compact" for few enough weights to search
    parameters: tuple[Parameter, ...]
    boxed: bool  # whether inputs must lie in [-1, 1]; if not, categories arrive one-hot
    build: Callable[[Params, Inputs, int, np.random.Generator], Model]  # the int is the number of outputs
    weight_count: Callable[[Params, int, int], int]  # at most, for so many inputs and outputs
    kernels: tuple[Kernel[..., Any], ...]
    objection: Callable[[Params, Profile], str | None] = lambda _params, _profile: None
