"""A network as data: a list of layers, and the table of numbers that kernels read it from."""

import math
from typing import NamedTuple

import numpy as np

from advisor.kernels import Floats, Indices, Rng
from advisor.kernels.memory import aligned_zeros

DENSE, NORM, CONVOLUTION, RECURRENT = range(4)
ACTIVATIONS = ("relu", "tanh")
RELU, TANH, IDENTITY = range(3)

# A layout holds these numbers, then the fields of each layer, then the convolutions' tables. Sizes are for one row.
LAYERS, INPUTS, OUTPUTS, HIDDEN, WIDEST, STATE, SCRATCH, HEADER = range(8)
KIND, FAN_IN, WIDTH, ACTIVATION, COLUMNS, WEIGHTS, FIRST_WEIGHT, KEPT, FIRST_HIDDEN, ENTRIES, FIRST_ENTRY, FIELDS = (
    range(12)
)

_LONGEST_MEMORY = 100  # steps over which the slowest units first keep their state


class LayerSpec(NamedTuple):
    kind: int
    fan_in: int
    width: int
    activation: int = IDENTITY
    table: np.ndarray = np.zeros((0, 0, 0))  # of a convolution: rows × columns × the inputs of each patch

    @property
    def shape(self) -> tuple[int, int]:
        """Of its weights. The last row is the bias."""
        if self.kind == NORM:
            return 2, self.width
        if self.kind == CONVOLUTION:
            return self.table.shape[2] + 1, self.width // math.prod(self.table.shape[:2])
        return (self.width + 1, self.fan_in) if self.kind == RECURRENT else (self.fan_in + 1, self.width)

    @property
    def kept(self) -> int:
        return {NORM: 1, RECURRENT: 4 * self.width}.get(self.kind, 0)


def layout_of(layers: list[LayerSpec]) -> Indices:
    tables = [np.pad(layer.table, [(0, 0), (0, 0), (0, 1)]).ravel() for layer in layers]  # a place for the bias's input
    fields, weights, hidden, entries = [], 0, 0, HEADER + FIELDS * len(layers)
    for layer, table in zip(layers, tables, strict=True):
        count = math.prod(layer.shape)
        fields += [*layer[:4], layer.shape[1], count, weights, layer.kept, hidden, len(table), entries]
        weights, hidden, entries = weights + count, hidden + layer.width + layer.kept, entries + len(table)
    ends, widest = (layers[0].fan_in, layers[-1].width), max((layer.width for layer in layers[:-1]), default=0)
    state = sum(layer.width for layer in layers if layer.kind == RECURRENT)
    header = [len(layers), *ends, hidden - layers[-1].width, widest, state, max(map(len, tables))]
    return np.concatenate([header, fields, *tables]).astype(np.uint32)


def fields_of(layout: Indices) -> np.ndarray:
    """A row for each layer."""
    return layout[HEADER : HEADER + FIELDS * layout[LAYERS]].reshape(-1, FIELDS).astype(int)


def matrices_of(layout: Indices, weights: np.ndarray) -> list[tuple[int, np.ndarray]]:
    """Each layer's kind, and a view of its weights."""
    return [
        (layer[KIND], weights[layer[FIRST_WEIGHT] :][: layer[WEIGHTS]].reshape(-1, layer[COLUMNS]))
        for layer in fields_of(layout)
    ]


def first_weights(layout: Indices, rng: Rng) -> Floats:
    """As PyTorch's, but half of a recurrent layer starts with long memories (Tallec and Ollivier 2018)."""
    weights = aligned_zeros(fields_of(layout)[:, WEIGHTS].sum())
    for kind, matrix in matrices_of(layout, weights):
        if kind == NORM:
            matrix[0] = 1
        else:
            matrix[:] = rng.uniform(-1, 1, matrix.shape) / np.sqrt(len(matrix) - 1)
        if kind == RECURRENT:
            size = len(matrix) - 1
            matrix[-1, size : size + size // 2] = np.log(rng.uniform(1, _LONGEST_MEMORY, size // 2))
    return weights


def orthogonalise(layout: Indices, weights: Floats, last_gain: float, rng: Rng) -> None:
    matrices = [matrix for kind, matrix in matrices_of(layout, weights) if kind in (DENSE, CONVOLUTION)]
    for matrix in matrices:
        rows, columns = matrix[:-1].shape
        basis, triangle = np.linalg.qr(rng.normal(size=(max(rows, columns), min(rows, columns))))
        basis *= np.sign(triangle.diagonal()) * (last_gain if matrix is matrices[-1] else math.sqrt(2))
        matrix[:-1], matrix[-1] = basis if rows >= columns else basis.T, 0
