"""`knn` and `locally-weighted` as graphs. They measure the distance to every stored row."""

from typing import Any

import numpy as np

from advisor.approximators.interface import Model
from advisor.exporting.graph import DOUBLE, Tensor, exp_negative, join, lookup, where

numpy: Any = np  # whose functions also take tensors

_ROWS_OF_A_LEAF = 64  # at most
_TIE, _LEAST = 2.0**-26, 1e-200  # too little to pass the next float32


def squared_distances(inputs: Tensor, centres: np.ndarray) -> Tensor:
    """`centres` has a row for each input."""
    total: Any = 0
    for j, row in enumerate(centres):
        total = (gaps := inputs[j] - row) * gaps + total
    return total


def outputs_of(model: Model, inputs: Tensor, outputs: int) -> Tensor:
    return join([_output(model, inputs, *head) for head in model.layout[: 3 * outputs].reshape(-1, 3).tolist()])


def _output(model: Model, inputs: Tensor, nodes: int, first_span: int, first_corner: int) -> Tensor:
    if not nodes:
        return inputs[0] * 0 + model.weights[-1]
    spans = model.layout[first_span:][: 2 * nodes].reshape(-1, 2).astype(np.int64)
    rows, width = slice(*spans[0]), inputs.size
    points, targets = model.constants[: spans[0, 1] * width].reshape(-1, width)[rows], model.weights[rows]
    distances = squared_distances(inputs, points.T)
    turns = _turns(inputs, spans, model.constants[first_corner:][: 2 * nodes * width].reshape(nodes, 2, width))
    nearest = ((distances.cast(DOUBLE) + _LEAST) * (turns * _TIE + 1)).smallest(min(model.most_blocks, len(points)))
    values = lookup(targets, nearest)
    mean = (values * (1 / nearest.size)).reduce("sum")
    if not (model.rate and nearest.size > 1):
        return mean
    reach = distances[nearest][-1]
    unit = where(reach > 0, reach, 1)
    places = (nearest * width).repeat(width) + np.tile(np.arange(width), nearest.size)
    offsets = (lookup(points, places) - inputs.tile(nearest.size)) / numpy.sqrt(unit)
    return where(reach > 0, _intercept(offsets, values, exp_negative(distances[nearest] * 2 / unit), model.rate), mean)


def _turns(inputs: Tensor, spans: np.ndarray, corners: np.ndarray) -> Tensor:
    """For each row, a number in [0, 1) by when the tree's search would meet it. That decides among equal distances."""
    gaps: Any = 0
    for j in range(inputs.size):
        outside = numpy.maximum(numpy.maximum(corners[:, 0, j] - inputs[j], inputs[j] - corners[:, 1, j]), 0)
        gaps = outside * outside + gaps
    order, count = (inputs[0] * 0).cast(DOUBLE), 1
    while 2 * count <= len(spans):
        children = gaps[2 * count - 1 : 4 * count - 1]
        is_swapped = (children[::2] > children[1::2]).cast(DOUBLE).repeat(2)
        order, count = order.repeat(2) * 2 + abs(is_swapped - np.tile([0, 1], count)), 2 * count
    sizes = np.diff(spans[-count:]).ravel()
    within = np.concatenate([np.arange(size) for size in sizes]) / _ROWS_OF_A_LEAF
    return (order[np.repeat(np.arange(count), sizes)] + within) / count


def _intercept(offsets: Tensor, values: Tensor, weights: Tensor, ridge: float) -> Tensor:
    """Of the weighted ridge regression of the values on the offsets, by elimination."""
    count, width = values.size, offsets.size // values.size
    columns = join([offsets[np.arange(offsets.size).reshape(count, width).T], values * 0 + 1, values])
    size, rows = width + 1, np.arange((width + 2) * count).reshape(-1, count)
    weighted = columns * weights.tile(width + 2)
    system = join([(weighted[rows[j]].tile(size + 1) * columns).reduce("sum", count) for j in range(size)])
    system += ridge * np.eye(size, size + 1) * (np.arange(size) < width)[:, None]
    for left in range(size, 1, -1):
        at = np.arange(left * (left + 1)).reshape(left, left + 1)
        system = system[at[1:, 1:]] - (system[at[1:, 0]] / system[0]).repeat(left) * system[at[0, 1:]].tile(left - 1)
    return system[1] / system[0]
