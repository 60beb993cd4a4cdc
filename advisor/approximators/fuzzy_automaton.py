"""A fuzzy cellular automaton, by our own definition: cells remember targets, and empty ones fill from neighbours.

The weights are three planes of cells × outputs: memory, evidence, and what the neighbours say. A cell's output is its
memory and what they say, mixed by its confidence.
"""

from functools import partial
from typing import Any

import numpy as np
from numpy import float32 as f32

from advisor.approximators.dense import too_many_inputs
from advisor.approximators.fitting import Sample, features_at, outputs_at
from advisor.approximators.interface import Approximator, Model
from advisor.kernels import Doubles, Floats, FloatTable, Indices, helper, kernel
from advisor.kernels.vectormath import fill
from advisor.parameters import Parameter, Params, Span
from advisor.preprocessing.adapter import Inputs

MOST_CELLS, _MOST_INPUTS = 2**16, 16
MOST_MULTILINEAR = 4  # inputs; beyond, a simplex of d + 1 cells stands for the 2^d corners
_HALF_CONFIDENCE = f32(0.1)
_FIRST_INTERVAL = 300  # writes between evolutions
_ROUNDS, _INTERVAL, _DUE, _AXES = range(4)  # layout; then each input's cells, then each one's stride


def _build(params: Params, inputs: Inputs, outputs: int, _rng: np.random.Generator) -> Model:
    dimension, resolution = len(inputs.levels), params["resolution"]
    while True:
        exact = (inputs.levels > 1) & (inputs.levels <= resolution * np.where(inputs.categorical, 64, 1))
        cells = np.where(exact, inputs.levels, resolution)
        if cells.prod(dtype=float) <= MOST_CELLS:
            break
        if resolution == 2:
            inputs = inputs._replace(categorical=np.zeros(dimension, bool))
        resolution = max(2, resolution - 1)
    size, corners = int(cells.prod()) * outputs, 2**dimension if dimension <= MOST_MULTILINEAR else dimension + 1
    return Model(
        _outputs.address(),
        _memberships.address(),
        weights=np.zeros(3 * size, f32),
        constants=np.where(exact, cells / 2, (cells - 1) / 2).astype(f32),  # whole numbers fall on cells
        layout=np.array([params["rounds"], 0, _FIRST_INTERVAL, *cells, *cells.cumprod() // cells * outputs], np.uint32),
        features=np.zeros(corners + dimension + 4 * size, f32),  # memberships, then room to work
        active=np.zeros(corners, np.uint32),
        block=1,
        most_blocks=corners * outputs,
        rate=1.0,
        linear=False,
        write=_write.address(),
    )


def _has_same_cells(model: Model, blank: Model, _inputs: int, _outputs: int) -> bool:
    return np.array_equal(model.layout[_AXES:], blank.layout[_AXES:]) and np.array_equal(
        model.constants, blank.constants
    )


@helper
def _locate(model: Model, inputs: Floats) -> None:
    dimension, active, memberships = len(inputs), model.active, model.features
    cells, strides, fractions = model.layout[_AXES:], model.layout[_AXES + dimension :], model.features[len(active) :]
    active[0], memberships[0] = 0, 1
    for j in range(dimension):
        last = f32(cells[j] - 1)
        position = min(max(inputs[j] * model.constants[j] + last * f32(0.5), f32(0)), last)
        below = min(np.floor(position), last - f32(1))
        active[0] += np.uint32(below) * strides[j]
        fractions[j] = position - below
    for j in range(dimension):
        if dimension <= MOST_MULTILINEAR:
            for i in range(1 << j):
                active[i + (1 << j)], memberships[i + (1 << j)] = active[i] + strides[j], memberships[i] * fractions[j]
                memberships[i] -= memberships[i + (1 << j)]
        else:  # step along the inputs in the order of their fractions
            widest = 0
            for other in range(dimension):
                widest = other if fractions[other] > fractions[widest] else widest
            active[j + 1], memberships[j + 1] = active[j] + strides[widest], fractions[widest]
            memberships[j] -= fractions[widest]
            fractions[widest] = -1


@helper
def _confidence(evidence: Any) -> Any:
    return evidence / (evidence + _HALF_CONFIDENCE)


def cell_outputs(model: Model) -> Floats:
    memory, evidence, said = model.weights.reshape(3, -1)
    return said + _confidence(evidence) * (memory - said)


@kernel
def _outputs(model: Model, inputs: Floats, outputs: Floats) -> None:
    _locate(model, inputs)
    size = len(model.weights) // 3
    memory, evidence, said = model.weights, model.weights[size:], model.weights[2 * size :]
    for output in range(len(outputs)):
        total = f32(0)
        for i in range(len(model.active)):
            at = model.active[i] + np.uint32(output)
            total += model.features[i] * (said[at] + _confidence(evidence[at]) * (memory[at] - said[at]))
        outputs[output] = total


@kernel
def _memberships(model: Model, output_weights: Floats, blocks: Indices, values: Floats) -> int:
    """In place of a gradient: they say which memories a target or a trace moves."""
    count = 0
    for output in range(len(output_weights)):
        for i in range(len(model.active) if output_weights[output] else 0):
            blocks[count], values[count] = model.active[i] + output, output_weights[output] * model.features[i]
            count += 1
    return count


@kernel
def evolve(model: Model) -> None:
    size, dimension = len(model.weights) // 3, len(model.constants)
    memory, evidence, said = model.weights, model.weights[size:], model.weights[2 * size :]
    room = model.features[len(model.features) - 4 * size :]
    trust, weighted, mass, total = room[:size], room[size : 2 * size], room[2 * size : 3 * size], room[3 * size :]
    for i in range(size):
        trust[i] = _confidence(evidence[i])
        weighted[i], said[i] = trust[i] * memory[i], memory[i]
    for _ in range(model.layout[_ROUNDS]):
        fill(room[2 * size :], 0)
        for j in range(dimension):
            stride = np.int64(model.layout[_AXES + dimension + j])
            span = stride * np.int64(model.layout[_AXES + j])
            for start in range(0, size, span):
                _add_neighbours(mass[start : start + span], trust[start:], stride)
                _add_neighbours(total[start : start + span], weighted[start:], stride)
        for i in range(size):
            own = _confidence(evidence[i])
            said[i] = total[i] / mass[i] if mass[i] > 0 else said[i]
            trust[i] = max(own, mass[i] / f32(4 * dimension))
            weighted[i] = trust[i] * (said[i] + own * (memory[i] - said[i]))


@helper
def _add_neighbours(sums: Floats, values: Floats, stride: Any) -> None:
    later_sums, later_values = sums[stride:], values[stride:]
    for i in range(len(later_sums)):
        sums[i] += later_values[i]
    for i in range(len(later_sums)):
        later_sums[i] += values[i]


@kernel
def _write(model: Model, blocks: Indices, memberships: Floats, target: float, alpha: float) -> None:
    size, layout = len(model.weights) // 3, model.layout
    memory, evidence = model.weights, model.weights[size:]
    for i in range(len(blocks)):
        at, share = blocks[i], memberships[i]
        if share > 0:
            evidence[at] += share
            memory[at] += min(share * max(1 / evidence[at], alpha), 1.0) * (target - memory[at])
    layout[_DUE] -= 1
    if layout[_DUE] == 0:  # often while cells are filling, and later no more than keeps it cheap beside the writes
        evolve(model)
        layout[_INTERVAL] = min(layout[_INTERVAL] * 1.25 + 75, size * len(model.constants) / 8)
        layout[_DUE] = max(_FIRST_INTERVAL, layout[_INTERVAL])


class Automaton:
    """The batch form: each memory is the mean of its rows' targets. No weight depends on them, so it is an averager."""

    def __init__(self, sample: Sample) -> None:
        self._sample, self._model = sample, sample.model
        self._shares, cells = features_at(
            sample.model, sample.inputs, sample.outputs, len(sample.model.active), sample.pause
        )
        self._places, self._size = (cells + sample.choices[:, None]).ravel(), len(sample.model.weights) // 3
        self._evidence = np.bincount(self._places, self._shares.ravel(), self._size)

    def fit(self, targets: Doubles) -> None:
        sums = np.bincount(self._places, (self._shares * targets[:, None]).ravel(), self._size)
        planes = [sums / np.maximum(self._evidence, 1e-30), self._evidence, sums]
        self._model = self._model._replace(weights=np.concatenate(planes, dtype=f32))
        evolve(self._model)

    def predict(self) -> FloatTable:
        return outputs_at(self._model, self._sample.queries, self._sample.outputs, self._sample.pause)

    def model(self) -> Model:
        return self._model


FUZZY_AUTOMATON = Approximator(
    name="fuzzy-automaton",
    summary="An interpolated grid whose empty cells fill from their neighbours",
    revision=1,
    kinds=frozenset({"writable", "fitted", "averager"}),
    parameters=(
        Parameter("resolution", 16, "Cells along each input", 2, 1000, Span(4, 64, log=True)),
        Parameter("rounds", 3, "How far each evolution spreads; 0 leaves a plain grid", 0, 100),
    ),
    boxed=True,
    build=_build,
    weight_count=lambda _params, _inputs, outputs: 3 * MOST_CELLS * outputs,
    kernels=(_outputs, _memberships, _write),
    regression=Automaton,
    is_sound=_has_same_cells,
    fitting_kernels=(evolve,),
    row_numbers=lambda _params, inputs, _outputs: 5 * max(16, inputs + 1),
    objection=partial(too_many_inputs, most=_MOST_INPUTS),
)
