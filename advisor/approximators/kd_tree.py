"""scikit-learn's KD-trees as flat arrays, one for each output, and a compiled search of them.

Layout: for each output its count of nodes and where their spans and corners begin,
then the span of points of each node.
Constants: the points, output after output, then each node's lower and upper corner.
"""

from typing import Any

import numpy as np
from numpy import float32 as f32
lazy from sklearn.neighbors import KDTree

from advisor.approximators.fitting import Sample
from advisor.approximators.interface import Model
from advisor.kernels import Floats, Indices, Ints, helper

STACK = 64
_LEAF_SIZE = 12
_MOST_LEAVES = 96  # searched for one query, so that with many inputs the time stays bounded and the answer is near
_NODES, _FIRST_SPAN, _FIRST_CORNER = range(3)


def plant(sample: Sample) -> tuple[Indices, Floats, Ints]:
    """The layout, the constants, and the row that each point came from."""

    heads, spans, corners, rows = [], [], [], []
    first_span, first_corner, first_point = 3 * sample.outputs, sample.inputs.size, 0
    for own in sample.rows_by_output():
        sample.pause()
        nodes: Any = []
        if len(own):
            _, order, nodes, bounds = KDTree(sample.inputs[own], _LEAF_SIZE).get_arrays()
            spans.append(first_point + np.column_stack([nodes["idx_start"], nodes["idx_end"]]).ravel())
            corners.append(bounds.transpose(1, 0, 2).ravel())
            rows.append(own[order])
        heads += [len(nodes), first_span, first_corner]
        first_span, first_point = first_span + 2 * len(nodes), first_point + len(own)
        first_corner += 2 * len(nodes) * sample.inputs.shape[1]
    order = np.concatenate(rows)
    constants = np.concatenate([sample.inputs[order].ravel(), *corners], dtype=f32)
    return np.concatenate([heads, *spans]).astype(np.uint32), constants, order


def is_sound(model: Model, _blank: Model, inputs: int, outputs: int) -> bool:
    """Each tree is whole, and its spans and corners lie inside the arrays."""
    layout, points = model.layout.astype(np.int64), len(model.weights) - 1
    if points < 0 or len(layout) < 3 * outputs or len(model.constants) < points * inputs:
        return False
    for nodes, first_span, first_corner in layout[: 3 * outputs].reshape(-1, 3).tolist():
        spans = layout[first_span : first_span + 2 * nodes]
        if nodes & (nodes + 1) or len(spans) < 2 * nodes or (spans > points).any():
            return False
        if first_corner + 2 * nodes * inputs > len(model.constants):
            return False
    return True


@helper
def _gap(corners: Floats, query: Floats) -> Any:
    """The squared distance to a node's box."""
    total, upper = f32(0), corners[len(query) :]
    j = np.uint64(0)
    while j < np.uint64(len(query)):  # not a `for`: vectorising so short a loop costs more than it gains
        outside = max(corners[j] - query[j], query[j] - upper[j], f32(0))
        total += outside * outside
        j += np.uint64(1)
    return total


@helper
def find_nearest(model: Model, output: int, query: Floats, wanted: int) -> int:
    """Leave the points in `active` and their squared distances in `features`, nearest first. Count them."""
    head, width = model.layout[3 * output :], len(query)
    nodes, spans, corners = (
        np.int64(head[_NODES]),
        model.layout[head[_FIRST_SPAN] :],
        model.constants[head[_FIRST_CORNER] :],
    )
    found, distances, waiting, gaps = model.active, model.features, model.active[wanted:], model.features[wanted:]
    count, depth, leaves, worst = 0, int(nodes > 0), 0, f32(np.inf)
    waiting[0], gaps[0] = 0, 0
    while depth and (leaves < _MOST_LEAVES or count < wanted):
        depth -= 1
        node = np.int64(waiting[depth])
        if gaps[depth] >= worst:
            continue
        if 2 * node + 1 < nodes:
            left, right = _gap(corners[(4 * node + 2) * width :], query), _gap(corners[(4 * node + 4) * width :], query)
            waiting[depth], gaps[depth] = 2 * node + 1 + (left <= right), max(left, right)
            waiting[depth + 1], gaps[depth + 1] = 2 * node + 2 - (left <= right), min(left, right)
            depth += 2
            continue
        leaves += 1
        for point in range(spans[2 * node], spans[2 * node + 1]):
            distance, at = f32(0), np.uint64(point * width)
            for x in query:
                distance += (x - model.constants[at]) ** 2
                at += np.uint64(1)
            if distance < worst:
                place = min(count, wanted - 1)
                while place and distances[place - 1] > distance:
                    found[place], distances[place] = found[place - 1], distances[place - 1]
                    place -= 1
                found[place], distances[place], count = point, distance, min(count + 1, wanted)
                worst = distances[wanted - 1] if count == wanted else worst
    return count
