"""A fully connected layer. Its weights are a matrix of inputs × outputs, with the bias as the last row."""

from numpy import float32 as f32

from advisor.kernels import Floats, helper, kernel
from advisor.kernels.blas import matmul
from advisor.kernels.vectormath import add_scaled, copy, fill
from advisor.nn.layer import Layer

_SPARSE = 32  # inputs for each one that is not zero, from which skipping the zeros beats BLAS
_BLOCK = 16  # inputs that one instruction compares with zero


@kernel
def forward(layer: Layer) -> None:
    if _is_sparse(layer):
        _fill_rows(layer.above, layer.weights[layer.fan_in * layer.width :], layer.rows)
        _add_sparse(layer, layer.weights, layer.above, to_weights=False)
    else:
        affine(layer.below, layer.weights, layer.above, layer.rows, layer.fan_in, layer.width)


@kernel
def backward(layer: Layer, delta: Floats, gradient: Floats, delta_below: Floats) -> None:
    rows, fan_in, width = layer.rows, layer.fan_in, layer.width
    if len(gradient):
        if _is_sparse(layer):
            fill(gradient, 0)
            _add_sparse(layer, gradient, delta, to_weights=True)
        else:
            matmul(layer.below, delta, gradient, fan_in, rows, width, a_turned=True, b_turned=False, adds=False)
        sum_rows(delta, gradient[fan_in * width :], rows)
    if len(delta_below):
        matmul(delta, layer.weights, delta_below, rows, width, fan_in, a_turned=False, b_turned=True, adds=False)


@helper
def affine(inputs: Floats, weights: Floats, outputs: Floats, rows: int, fan_in: int, width: int) -> None:
    _fill_rows(outputs, weights[fan_in * width :], rows)
    matmul(inputs, weights, outputs, rows, fan_in, width, a_turned=False, b_turned=False, adds=True)


@helper
def sum_rows(values: Floats, total: Floats, rows: int) -> None:
    width = len(total)
    copy(values[:width], total)
    for row in range(1, rows):
        add_scaled(total, 1, values[row * width : (row + 1) * width])


@helper
def _fill_rows(values: Floats, row: Floats, rows: int) -> None:
    """By doubling, since a loop over short rows would not vectorise."""
    filled, size = len(row), rows * len(row)
    copy(row, values)
    while filled < size:
        copy(values[: min(filled, size - filled)], values[filled:])
        filled *= 2


@helper
def _is_sparse(layer: Layer) -> bool:
    """To judge by the first row, as with one-hot inputs. Either way gives the same result."""
    if layer.fan_in < 4 * _SPARSE:
        return False
    count = f32(0)
    for i in range(layer.fan_in):
        count += f32(layer.below[i] != 0)
    return bool(count * _SPARSE <= layer.fan_in)


@helper
def _add_sparse(layer: Layer, matrix: Floats, outputs: Floats, to_weights: bool) -> None:
    """Each input that is not zero links one row of the matrix with its own row of the outputs."""
    fan_in, width = layer.fan_in, layer.width
    for row in range(layer.rows):
        own = outputs[row * width : (row + 1) * width]
        for start in range(0, fan_in, _BLOCK):
            block = layer.below[row * fan_in + start : (row + 1) * fan_in]
            if len(block) >= _BLOCK and _is_zero(block):
                continue
            for i in range(min(_BLOCK, len(block))):
                if block[i] != 0:
                    linked = matrix[(start + i) * width : (start + i + 1) * width]
                    add_scaled(linked if to_weights else own, block[i], own if to_weights else linked)


@helper
def _is_zero(block: Floats) -> bool:
    total = f32(0)
    for i in range(_BLOCK):
        total += abs(block[i])
    return bool(total == 0)
