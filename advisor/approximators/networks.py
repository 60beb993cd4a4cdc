"""What neural networks share as approximators: their dense layers, and acting on one row."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from advisor.approximators.interface import NO_FLOATS, NO_INDICES, Approximator, Model
from advisor.kernels import Floats, Indices, helper, kernel
from advisor.kernels.vectormath import copy
from advisor.nn import layout as at
from advisor.nn.layout import ACTIVATIONS, DENSE, IDENTITY, NORM, LayerSpec, first_weights, layout_of
from advisor.nn.network import LAYER_KERNELS, Network, copy_state, forward, passes_of, size_of, weight_gradient
from advisor.parameters import Parameter, Params
from advisor.preprocessing.adapter import Inputs

ACTIVATION = Parameter("activation_fn", "relu", "Of the hidden layers", words=ACTIVATIONS)
LAYER_NORM = Parameter("layer_norm", False, "Normalise each hidden layer", kernels=LAYER_KERNELS[NORM])


def net_arch(default: list[int]) -> Parameter:
    return Parameter("net_arch", default, "Widths of the dense hidden layers", 1, 4096)


def network_approximator(
    layers: Callable[[Params, Inputs, int], list[LayerSpec]], layer_kinds: tuple[int, ...], **rest: Any
) -> Approximator:
    def build(params: Params, inputs: Inputs, outputs: int, rng: np.random.Generator) -> Model:
        return network_model(layers(params, inputs, outputs), rng)

    kernels: tuple[Any, ...] = (_outputs, _gradient, *(each for kind in layer_kinds for each in LAYER_KERNELS[kind]))
    return Approximator(boxed=False, build=build, kernels=kernels, stores_layout=False, **rest)


def activated(layer: LayerSpec, params: Params) -> list[LayerSpec]:
    activation = ACTIVATIONS.index(params[ACTIVATION.name])
    if params[LAYER_NORM.name]:
        return [layer, LayerSpec(NORM, layer.width, layer.width, activation)]
    return [layer._replace(activation=activation)]


def dense_layers(params: Params, inputs: int, outputs: int) -> list[LayerSpec]:
    *hidden, last = itertools.pairwise([inputs, *params["net_arch"], outputs])
    layers = [layer for sizes in hidden for layer in activated(LayerSpec(DENSE, *sizes), params)]
    return [*layers, LayerSpec(DENSE, *last, IDENTITY)]


def dense_weight_count(params: Params, inputs: int, outputs: int) -> int:
    return sum(int(np.prod(layer.shape)) for layer in dense_layers(params, inputs, outputs))


def network_model(layers: list[LayerSpec], rng: np.random.Generator) -> Model:
    layout = layout_of(layers)
    weights, inputs = first_weights(layout, rng), layers[0].fan_in
    room = inputs + layout[at.HIDDEN] + 2 * layout[at.WIDEST] + layout[at.SCRATCH]
    return Model(
        _outputs.address(),
        _gradient.address(),
        weights,
        constants=NO_FLOATS,
        layout=layout,
        features=np.zeros(room, np.float32),
        active=NO_INDICES,
        block=len(weights),
        most_blocks=1,
        rate=1 / (inputs + 2 * sum(layer.width for layer in layers[:-1] if layer.kind != NORM)),
        linear=False,
        passes=passes_of(layout),
    )


@helper
def _one_row(model: Model, state: Floats, outputs: Floats, gradient: Floats) -> Network:
    """The features are the last inputs, then the network's buffers."""
    layout, hidden = model.layout, model.features[model.layout[at.INPUTS] :]
    deltas = hidden[layout[at.HIDDEN] :][: 2 * size_of(layout, at.WIDEST)]
    scratch = hidden[size_of(layout, at.HIDDEN) + len(deltas) :]
    return Network(
        model.passes, layout, model.weights, hidden, deltas, scratch, state, state, outputs, outputs, gradient
    )


@kernel
def _outputs(model: Model, inputs: Floats, outputs: Floats) -> None:
    """A recurrent network finds its state after the inputs, and leaves the next one there."""
    state = inputs[model.layout[at.INPUTS] :]
    network = _one_row(model, state, outputs, outputs)
    copy(inputs[: model.layout[at.INPUTS]], model.features)
    forward(network, inputs, 1)
    if len(state):
        copy_state(network, state)


@kernel
def _gradient(model: Model, output_weights: Floats, blocks: Indices, values: Floats) -> int:
    weight_gradient(_one_row(model, values[:0], output_weights, values), model.features, 1)
    blocks[0] = 0
    return 1
