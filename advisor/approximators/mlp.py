"""A neural network, through the approximator interface."""

import itertools

import numpy as np

from advisor.approximators.interface import NO_FLOATS, NO_INDICES, Approximator, Model
from advisor.kernels import Floats, Indices, helper, kernel
from advisor.kernels.vectormath import copy
from advisor.nn.network import ACTIVATIONS, Network, forward, layers_of, weight_gradient, width_of
from advisor.parameters import Parameter, Params
from advisor.preprocessing.adapter import Inputs


def build_mlp(params: Params, inputs: int, outputs: int, rng: np.random.Generator) -> Model:
    """Weights start as PyTorch's do."""
    hidden = params["net_arch"]
    layout = np.array([inputs, *hidden, outputs, ACTIVATIONS.index(params["activation_fn"])], np.uint32)
    weights = np.zeros(_weight_count(params, inputs, outputs), np.float32)
    for layer in layers_of(layout, weights):
        layer[:] = rng.uniform(-1, 1, layer.shape) / np.sqrt(len(layer) - 1)
    return Model(
        _outputs.address(),
        _gradient.address(),
        weights,
        constants=NO_FLOATS,
        layout=layout,
        features=np.zeros(inputs + 2 * sum(hidden), np.float32),
        active=NO_INDICES,
        block=len(weights),
        most_blocks=1,
        rate=1 / (inputs + 2 * sum(hidden)),
        linear=False,
    )


def _build(params: Params, inputs: Inputs, outputs: int, rng: np.random.Generator) -> Model:
    return build_mlp(params, len(inputs.levels), outputs, rng)


def _weight_count(params: Params, inputs: int, outputs: int) -> int:
    return sum((below + 1) * above for below, above in itertools.pairwise([inputs, *params["net_arch"], outputs]))


@helper
def _one_row(model: Model, outputs: Floats, gradient: Floats) -> Network:
    """The features are the last inputs, the hidden activations, and room for their deltas."""
    inputs = width_of(model.layout, 0)
    middle = (len(model.features) + inputs) // 2
    hidden, deltas = model.features[inputs:middle], model.features[middle:]
    return Network(model.layout, model.weights, hidden, deltas, outputs, outputs, gradient)


@kernel
def _outputs(model: Model, inputs: Floats, outputs: Floats) -> None:
    copy(inputs, model.features)
    forward(_one_row(model, outputs, outputs), inputs, 1)


@kernel
def _gradient(model: Model, output_weights: Floats, blocks: Indices, values: Floats) -> int:
    weight_gradient(_one_row(model, output_weights, values), model.features, 1)
    blocks[0] = 0
    return 1


MLP = Approximator(
    name="mlp",
    summary="A neural network: global, and for many inputs",
    revision=1,
    kinds=frozenset({"differentiable", "minibatch", "compact"}),
    parameters=(
        Parameter("net_arch", [64, 64], "Widths of the hidden layers", 1, 4096),
        Parameter("activation_fn", "relu", "Of the hidden layers", words=ACTIVATIONS),
    ),
    boxed=False,
    build=_build,
    weight_count=_weight_count,
    kernels=(_outputs, _gradient),
)
