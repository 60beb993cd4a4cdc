"""A convolutional network, for a grid or a small image among the inputs."""

import math

import numpy as np

from advisor.approximators.networks import (
    ACTIVATION,
    LAYER_NORM,
    activated,
    dense_layers,
    dense_weight_count,
    net_arch,
    network_approximator,
)
from advisor.nn.convolution import patch_table
from advisor.nn.layout import CONVOLUTION, DENSE, LayerSpec
from advisor.parameters import Parameter, Params
from advisor.preprocessing.adapter import Inputs
from metafeatures import Profile

_MOST_SIDE = 12  # of the last map, which a dense layer reads whole
_MOST_OTHERS = 1024  # inputs beside the grid: every window sees them


def _layers(params: Params, inputs: Inputs, outputs: int) -> list[LayerSpec]:
    """A large image is taken in strides, with windows that grow by as much, so that they still overlap."""
    layers, grid, size = list[LayerSpec](), inputs.grid, len(inputs.levels)
    others = np.setdiff1d(np.arange(size), grid)
    for layers_left, filters in zip(range(len(params["filters"]), 0, -1), params["filters"], strict=True):
        stride = math.ceil((max(grid.shape[:2]) / _MOST_SIDE) ** (1 / layers_left))
        table = patch_table(grid, others, params["kernel_size"] + stride - 1, stride)
        grid, others = np.arange(table[:, :, 0].size * filters).reshape(*table.shape[:2], filters), others[:0]
        layers += activated(LayerSpec(CONVOLUTION, size, grid.size, table=table), params)
        size = grid.size
    return layers + dense_layers(params, size, outputs)


def _weight_count(params: Params, inputs: int, outputs: int) -> int:
    """A window holds at most all that is below it, and a map has at most as many cells as there are inputs."""
    count, below = 0, inputs
    for filters in params["filters"]:
        count += (min(below, inputs) + 1 + 2 * inputs) * filters
        below = min(inputs, _MOST_SIDE**2) * filters
    return count + dense_weight_count(params, below, outputs)


def _objection(_params: Params, profile: Profile) -> str | None:
    if not profile.grid_inputs:
        return "it needs a grid or an image of at least 3 × 3 in the observation"
    if (others := profile.state_dimension - profile.grid_inputs) > _MOST_OTHERS:
        return f"it takes at most {_MOST_OTHERS:,} inputs beside the grid, and here there are {others:,}"
    return None


CNN = network_approximator(
    _layers,
    (DENSE, CONVOLUTION),
    name="cnn",
    summary="A convolutional network, for grids and small images",
    revision=1,
    kinds=frozenset({"minibatch", "convolutional"}),
    parameters=(
        Parameter("filters", [16], "Filters of each convolution", 1, 256),
        Parameter("kernel_size", 3, "Side of a window", 1, 9),
        net_arch([128]),
        ACTIVATION,
        LAYER_NORM,
    ),
    weight_count=_weight_count,
    objection=_objection,
)
