"""A network on batches: the passes forward and backward through its layers. Its weights are one flat vector."""

from typing import Any, NamedTuple

import numpy as np
from numpy import float32 as f32

from advisor.kernels import Bools, Floats, Indices, helper, kernel
from advisor.kernels.memory import aligned_zeros
from advisor.kernels.vectormath import copy, tanh
from advisor.nn import convolution, dense, norm, recurrent
from advisor.nn import layout as at
from advisor.nn.layer import Layer, Passes, call_backward, call_forward

LAYER_KERNELS: list[tuple[Any, Any]] = [(kind.forward, kind.backward) for kind in (dense, norm, convolution, recurrent)]


class Network(NamedTuple):
    passes: Passes
    layout: Indices
    weights: Floats
    hidden: Floats  # each layer's outputs, then what it keeps
    deltas: Floats  # two halves, which the layers write in turn
    scratch: Floats
    states: Floats  # these two as in a Layer
    continues: Floats
    outputs: Floats
    output_gradient: Floats
    gradient: Floats


def passes_of(layout: Indices) -> Any:
    """A kind of layer is compiled only when a network has one."""
    used = at.fields_of(layout)[:, at.KIND]
    return tuple(each.address() if kind in used else 0 for kind, pair in enumerate(LAYER_KERNELS) for each in pair)


def batch_network(layout: Indices, weights: Floats, rows: int) -> Network:
    """Buffers for batches of up to so many rows, around weights that may be shared."""
    hidden, widest, state, outputs = (rows * int(layout[size]) for size in (at.HIDDEN, at.WIDEST, at.STATE, at.OUTPUTS))
    sizes = hidden, 2 * widest, max(state, layout[at.SCRATCH]), state, rows, outputs, outputs, len(weights)
    return Network(passes_of(layout), layout, weights, *map(aligned_zeros, sizes))


@helper
def size_of(layout: Indices, entry: int) -> Any:
    return np.int64(layout[entry])  # Numba makes floats of sums of signed and unsigned integers


@helper
def forward(network: Network, inputs: Floats, rows: int) -> None:
    forward_in_time(network, inputs, rows, 1)


@helper
def weight_gradient(network: Network, inputs: Floats, rows: int) -> None:
    backward_in_time(network, inputs, rows, 1, network.gradient[:0])


@kernel
def forward_in_time(network: Network, inputs: Floats, rows: int, sequence_length: int) -> None:
    for index in range(size_of(network.layout, at.LAYERS)):
        layer, fields = _layer(network, inputs, rows, sequence_length, index)
        call_forward(network.passes[2 * size_of(fields, at.KIND)], layer)
        _activate(layer.above, fields[at.ACTIVATION])


@kernel
def backward_in_time(network: Network, inputs: Floats, rows: int, sequence_length: int, input_gradient: Floats) -> None:
    """After a forward pass, from `output_gradient`: the inputs' gradient if there is room for it, else the weights'."""
    delta, half = network.output_gradient, len(network.deltas) // 2
    for index in range(size_of(network.layout, at.LAYERS) - 1, -1, -1):
        layer, fields = _layer(network, inputs, rows, sequence_length, index)
        gradient = network.gradient[fields[at.FIRST_WEIGHT] :][: 0 if len(input_gradient) else len(layer.weights)]
        below = network.deltas[index % 2 * half :] if index else input_gradient
        _scale_by_slope(delta, layer.above, fields[at.ACTIVATION])
        call_backward(network.passes[2 * size_of(fields, at.KIND) + 1], layer, delta, gradient, below)
        delta = below


@kernel
def keep_rows(network: Network, rows: int, kept: Bools) -> int:
    """After `forward`, close up the hidden values so that a backward pass runs on these rows alone. Count them."""
    source = target = count = 0
    for index in range(size_of(network.layout, at.LAYERS) - 1):
        for entry in (at.WIDTH, at.KEPT):
            width = size_of(network.layout, _start(index) + entry)
            for row in range(rows if width else 0):
                if kept[row]:
                    copy(network.hidden[source : source + width], network.hidden[target:])
                    target += width
                source += width
    for row in range(rows):
        count += kept[row]
    return count


@helper
def copy_state(network: Network, state: Floats) -> None:
    """The recurrent layer's, after a forward pass of one row."""
    for index in range(size_of(network.layout, at.LAYERS)):
        fields = network.layout[_start(index) :]
        if fields[at.KIND] == at.RECURRENT:
            copy(network.hidden[fields[at.FIRST_HIDDEN] :][: len(state)], state)


@helper
def last_fan_in(layout: Indices) -> Any:
    return size_of(layout, _start(size_of(layout, at.LAYERS) - 1) + at.FAN_IN)


@helper
def _start(index: int) -> int:
    """Of a layer's fields in the layout."""
    return at.HEADER + index * at.FIELDS


@helper
def _layer(network: Network, inputs: Floats, rows: int, sequence_length: int, index: int) -> tuple[Layer, Indices]:
    layout, hidden, fields = network.layout, network.hidden, network.layout[_start(index) :]
    width, own = size_of(fields, at.WIDTH), hidden[rows * size_of(fields, at.FIRST_HIDDEN) :]
    layer = Layer(
        rows,
        sequence_length,
        size_of(fields, at.FAN_IN),
        width,
        size_of(fields, at.COLUMNS),
        network.weights[fields[at.FIRST_WEIGHT] :][: fields[at.WEIGHTS]],
        hidden[rows * size_of(layout, _start(index - 1) + at.FIRST_HIDDEN) :] if index else inputs,
        (network.outputs if index + 1 == layout[at.LAYERS] else own)[: rows * width],
        own[rows * width :],
        network.scratch,
        layout[fields[at.FIRST_ENTRY] :][: fields[at.ENTRIES]],
        network.states,
        network.continues,
    )
    return layer, fields


@helper
def _activate(values: Floats, activation: int) -> None:
    if activation == at.RELU:
        for i in range(len(values)):
            values[i] = f32(0) if values[i] < 0 else values[i]
    elif activation == at.TANH:
        for i in range(len(values)):
            values[i] = tanh(values[i])


@helper
def _scale_by_slope(delta: Floats, activations: Floats, activation: int) -> None:
    if activation == at.RELU:
        for i in range(len(activations)):
            delta[i] *= f32(activations[i] > 0)
    elif activation == at.TANH:
        for i in range(len(activations)):
            delta[i] *= f32(1) - activations[i] * activations[i]
