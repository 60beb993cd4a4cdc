"""Each approximator's outputs as a graph. Its kernel is the definition, and the tests hold the two together."""

from collections.abc import Callable
from typing import Any

import numpy as np

from advisor.approximators import fuzzy_automaton
from advisor.approximators.interface import Model
from advisor.exporting import neighbours
from advisor.exporting.graph import DOUBLE, FLOAT, Tensor, clip, exp_negative, join, lookup, tanh, where
from advisor.kernels.vectormath import cos_pi
from advisor.nn import layout as at
from advisor.nn.norm import EPSILON

numpy: Any = np  # whose functions also take tensors


def _linear(model: Model, inputs: Tensor, outputs: int) -> Tensor:
    matrix = model.weights.reshape(outputs, -1).T
    return inputs.times(matrix[:-1]) + matrix[-1] * model.features[-1]


def _read_out(model: Model, features: Tensor, outputs: int) -> Tensor:
    return features.times(model.weights.reshape(-1, features.size)[:outputs].T)


def _rows_at(table: np.ndarray, firsts: Tensor, outputs: int) -> Tensor:
    """For each output, its entry after each of these places."""
    return lookup(table, firsts.tile(outputs) + np.repeat(np.arange(outputs), firsts.size))


def _tiles(model: Model, inputs: Tensor, outputs: int) -> Tensor:
    """Whole numbers are exact as doubles."""
    gains, shifts = model.constants.reshape(-1, 2).T
    watched, strides = model.layout[: len(model.constants)].reshape(-1, 2).T
    firsts, dropped_bits = model.layout[len(model.constants) : -1], int(model.layout[-1])
    cells = numpy.floor((inputs[watched].cast(DOUBLE) * gains + shifts).cast(FLOAT)).cast(DOUBLE)
    tiles = (cells * strides).reduce("sum", len(watched) // len(firsts)) + firsts
    if dropped_bits:
        tiles = numpy.floor((tiles - numpy.floor(tiles / 2**32) * 2**32) / 2**dropped_bits)
    return _rows_at(model.weights, tiles * outputs, outputs).reduce("sum", len(firsts))


def _fourier(model: Model, inputs: Tensor, outputs: int) -> Tensor:
    amplitudes, phases, *waves = model.constants.reshape(-1, model.block)
    return _read_out(model, cos_pi(inputs.times(np.array(waves)) + phases) * amplitudes, outputs)


def _bumps(distances: Tensor, sharpness: float) -> Tensor:
    return exp_negative((distances - distances.reduce("min")) * sharpness)


def _fixed_bumps(model: Model, inputs: Tensor) -> Tensor:
    centres = model.constants[:-1].reshape(inputs.size, -1)
    return _bumps(neighbours.squared_distances(inputs, centres), model.constants[-1])


def _rbf(model: Model, inputs: Tensor, outputs: int) -> Tensor:
    bumps = _fixed_bumps(model, inputs)
    return _read_out(model, bumps / numpy.sqrt((bumps * bumps).reduce("sum")), outputs)


def _soft_aggregation(model: Model, inputs: Tensor, outputs: int) -> Tensor:
    bumps = _fixed_bumps(model, inputs)
    return _read_out(model, bumps / bumps.reduce("sum"), outputs)


def _adaptive_rbf(model: Model, inputs: Tensor, outputs: int) -> Tensor:
    (sharpness, adaptation), rows = model.constants[-2:], model.weights.reshape(-1, model.block)
    centres = model.constants[:-2].reshape(inputs.size, -1) + adaptation / np.sqrt(2 * sharpness) * rows[outputs:-1]
    factors = 1 + 0.9 * np.tanh(adaptation * rows[-1])
    bumps = _bumps(neighbours.squared_distances(inputs, centres) * factors, sharpness)
    return _read_out(model, bumps / bumps.reduce("sum"), outputs)


def _fuzzy_automaton(model: Model, inputs: Tensor, outputs: int) -> Tensor:
    size = inputs.size
    cells, strides = model.layout[-2 * size :].reshape(2, size).astype(float)
    position = clip(inputs * model.constants + (cells - 1) / 2, 0, cells - 1)
    below = numpy.minimum(numpy.floor(position), cells - 2)
    fractions, first = position - below, (below.cast(DOUBLE) * strides).reduce("sum")
    if size <= fuzzy_automaton.MOST_MULTILINEAR:
        corners = np.array(list(np.ndindex(*[2] * size)))
        places, shares = first + corners @ strides, fractions[0] * 0 + 1
        for j in range(size):
            shares = (fractions[j] * (2 * corners[:, j] - 1) + (1 - corners[:, j])) * shares
    else:
        order = (0 - fractions).smallest(size)
        places = join([first, first + lookup(strides, order, DOUBLE).cumsum()])
        falling = join([fractions[0] * 0 + 1, fractions[order], fractions[0] * 0])
        shares = falling[:-1] - falling[1:]
    values = _rows_at(fuzzy_automaton.cell_outputs(model), places, outputs)
    return (values * shares.tile(outputs)).reduce("sum", places.size)


def _trees(model: Model, inputs: Tensor, outputs: int) -> Tensor:
    """All trees descend together, and a leaf leads to itself."""
    layout = model.layout.astype(np.int64)
    ends = layout[:outputs]
    roots, (features, right) = layout[outputs:][: ends[-1]], layout[outputs + ends[-1] :].reshape(-1, 2).T
    zero, numbers = inputs[0] * 0, np.arange(len(right))
    if not len(roots):
        return zero + np.zeros(outputs)
    left, right = np.where(right > 0, numbers + 1, numbers), np.where(right > 0, right, numbers)
    nodes, reached = zero.cast(DOUBLE) + roots, roots
    while len(reached := reached[left[reached] != reached]):
        goes_right = inputs[lookup(features, nodes, DOUBLE)] > lookup(model.constants, nodes)
        nodes = where(goes_right, lookup(right, nodes, DOUBLE), lookup(left, nodes, DOUBLE))
        reached = np.unique([left[reached], right[reached]])
    values = lookup(model.weights, nodes)
    return join(
        [values[start:end].reduce("sum") if end > start else zero for start, end in zip([0, *ends], ends, strict=False)]
    )


def _network(model: Model, inputs: Tensor, _outputs: int) -> Tensor:
    """A recurrent network's next state comes after its outputs."""
    size = int(model.layout[at.INPUTS])
    values, state = inputs[:size], inputs[size:]
    for fields, (kind, matrix) in zip(
        at.fields_of(model.layout), at.matrices_of(model.layout, model.weights), strict=True
    ):
        if kind == at.DENSE:
            values = values.times(matrix[:-1]) + matrix[-1]
        elif kind == at.NORM:
            centred = values - values.reduce("sum") / values.size
            values = (
                centred / numpy.sqrt((centred * centred).reduce("sum") / values.size + EPSILON) * matrix[0] + matrix[1]
            )
        elif kind == at.CONVOLUTION:
            patches = model.layout[fields[at.FIRST_ENTRY] :][: fields[at.ENTRIES]].reshape(-1, len(matrix))[:, :-1]
            values = values[patches].times(matrix[:-1]) + np.tile(matrix[-1], len(patches))
        else:
            own, gated = state.times(matrix[:-1]) + matrix[-1], 2 * state.size
            gates = tanh((values[:gated] + own[:gated]) * 0.5) * 0.5 + 0.5
            new = tanh(values[gated:] + gates[: state.size] * own[gated:])
            values = state = new + gates[state.size :] * (state - new)
        if fields[at.ACTIVATION] != at.IDENTITY:
            values = tanh(values) if fields[at.ACTIVATION] == at.TANH else numpy.maximum(values, 0)
    return join([values, state])


GRAPHS: dict[str, Callable[[Model, Tensor, int], Tensor]] = {
    "table": _tiles,
    "tiles": _tiles,
    "linear": _linear,
    "fourier": _fourier,
    "rbf": _rbf,
    "soft-aggregation": _soft_aggregation,
    "adaptive-rbf": _adaptive_rbf,
    "fuzzy-automaton": _fuzzy_automaton,
    **dict.fromkeys(("knn", "locally-weighted"), neighbours.outputs_of),
    **dict.fromkeys(("trees", "boosted"), _trees),
    **dict.fromkeys(("mlp", "cnn", "recurrent"), _network),
}
