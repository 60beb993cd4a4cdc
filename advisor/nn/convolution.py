"""A convolution, as one small matrix product for each row. Outputs are cell by cell, with the filters last."""

import numpy as np

from advisor.kernels import Floats, Indices, helper, kernel
from advisor.kernels.blas import matmul
from advisor.kernels.vectormath import fill
from advisor.nn.layer import Layer


def patch_table(grid: np.ndarray, others: np.ndarray, size: int, stride: int) -> np.ndarray:
    """Rows × columns × the inputs of a patch, from the inputs' places as rows × columns × channels.

    Every patch also holds the `others`, which belong to no cell. A last patch that would overhang is moved inwards.
    """
    sizes = [min(size, length) for length in grid.shape[:2]]
    windows = np.lib.stride_tricks.sliding_window_view(grid, sizes, axis=(0, 1))
    starts = [np.minimum(np.arange(0, count + stride - 1, stride), count - 1) for count in windows.shape[:2]]
    patches = np.moveaxis(windows[np.ix_(*starts)], 2, -1).reshape(len(starts[0]), len(starts[1]), -1)
    return np.concatenate([patches, np.broadcast_to(others, (*patches.shape[:2], len(others)))], axis=-1)


@kernel
def forward(layer: Layer) -> None:
    filters, cells = layer.columns, layer.width // layer.columns
    patch = len(layer.table) // cells
    for row in range(layer.rows):
        _unfold(layer.below[row * layer.fan_in :], layer.table, layer.scratch, patch)
        above = layer.above[row * layer.width :]
        matmul(layer.scratch, layer.weights, above, cells, patch, filters, a_turned=False, b_turned=False, adds=False)


@kernel
def backward(layer: Layer, delta: Floats, gradient: Floats, delta_below: Floats) -> None:
    filters, cells, patches = layer.columns, layer.width // layer.columns, layer.scratch
    patch = len(layer.table) // cells
    fill(delta_below[: layer.rows * layer.fan_in], 0)
    for row in range(layer.rows):
        slopes = delta[row * layer.width :]
        if len(gradient):  # unfolding again is cheaper than fetching a whole batch of patches from memory
            _unfold(layer.below[row * layer.fan_in :], layer.table, patches, patch)
            matmul(patches, slopes, gradient, patch, cells, filters, a_turned=True, b_turned=False, adds=row > 0)
        if len(delta_below):
            matmul(slopes, layer.weights, patches, cells, filters, patch, a_turned=False, b_turned=True, adds=False)
            for i in range(patch - 1, len(layer.table), patch):
                patches[i] = 0
            below = delta_below[row * layer.fan_in :]
            for i in range(len(layer.table)):
                below[layer.table[i]] += patches[i]


@helper
def _unfold(inputs: Floats, table: Indices, patches: Floats, patch: int) -> None:
    """Each patch ends with a 1, for the bias."""
    for i in range(len(table)):
        patches[i] = inputs[table[i]]
    for i in range(patch - 1, len(table), patch):
        patches[i] = 1
