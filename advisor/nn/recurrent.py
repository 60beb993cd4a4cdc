"""A gated recurrent unit (Cho et al. 2014), in PyTorch's form.

A dense layer below it gives the inputs' part of the reset gates, the update gates and the candidates, in that order.
Its own weights give the state's part.
"""

from numpy import float32 as f32

from advisor.kernels import Floats, helper, kernel
from advisor.kernels.blas import matmul
from advisor.kernels.vectormath import add_scaled, copy, tanh
from advisor.nn.dense import affine, sum_rows
from advisor.nn.layer import Layer


@kernel
def forward(layer: Layer) -> None:
    """It overwrites its inputs with the gates, and keeps each row's previous state and that state's part."""
    size, sequences = layer.width, layer.rows // layer.sequence_length
    previous, parts = layer.kept, layer.kept[layer.rows * size :]
    for first in range(0, layer.rows, sequences):
        for row in range(first, first + sequences):
            goes_on = first > 0 and layer.continues[row] != 0
            state = layer.above[(row - sequences) * size :] if goes_on else layer.states[row * size :]
            copy(state[:size], previous[row * size :])
        affine(previous[first * size :], layer.weights, parts[3 * first * size :], sequences, size, 3 * size)
        for row in range(first, first + sequences):
            (reset, update, new), own = _thirds(layer.below, row, size), parts[3 * row * size :]
            for i in range(2 * size):
                reset[i] = f32(0.5) + f32(0.5) * tanh(f32(0.5) * (reset[i] + own[i]))
            own, before, after = own[2 * size :], previous[row * size :], layer.above[row * size :]
            for i in range(size):
                new[i] = tanh(new[i] + reset[i] * own[i])
            for i in range(size):
                after[i] = new[i] + update[i] * (before[i] - new[i])


@kernel
def backward(layer: Layer, delta: Floats, gradient: Floats, delta_below: Floats) -> None:
    """Through time, as far as a sequence's or an episode's start. The state's parts become their own gradient."""
    size, sequences, carried = layer.width, layer.rows // layer.sequence_length, layer.scratch
    previous, parts = layer.kept, layer.kept[layer.rows * size :]
    for first in range(layer.rows - sequences, -1, -sequences):
        for row in range(first, first + sequences):
            (reset, update, new), slopes = _thirds(layer.below, row, size), delta[row * size :]
            (of_reset, of_update, of_new), before = _thirds(delta_below, row, size), previous[row * size :]
            own, direct = parts[(3 * row + 2) * size :], carried[(row - first) * size :]
            for i in range(size):
                of_new[i] = slopes[i] * (f32(1) - update[i]) * (f32(1) - new[i] * new[i])
            for i in range(size):
                of_update[i] = slopes[i] * (before[i] - new[i]) * update[i] * (f32(1) - update[i])
                direct[i] = slopes[i] * update[i]
            for i in range(size):
                of_reset[i] = of_new[i] * own[i] * reset[i] * (f32(1) - reset[i])
                own[i] = of_new[i] * reset[i]
            copy(of_reset[: 2 * size], parts[3 * row * size :])
        if first:
            own = parts[3 * first * size :]
            matmul(own, layer.weights, carried, sequences, 3 * size, size, a_turned=False, b_turned=True, adds=True)
            for i in range(sequences):
                earlier = delta[(first - sequences + i) * size :]
                add_scaled(earlier, layer.continues[first + i], carried[i * size : (i + 1) * size])
    if len(gradient):
        matmul(previous, parts, gradient, size, layer.rows, 3 * size, a_turned=True, b_turned=False, adds=False)
        sum_rows(parts, gradient[3 * size * size :], layer.rows)


@helper
def _thirds(values: Floats, row: int, size: int) -> tuple[Floats, Floats, Floats]:
    return values[3 * row * size :], values[(3 * row + 1) * size :], values[(3 * row + 2) * size :]
