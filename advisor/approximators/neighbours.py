"""Memory-based approximators: every row is kept, and a value is a mix of the nearest rows' targets.

The weights are the targets, and last the lowest of them, which is the value of an output that has no rows.
"""

from functools import partial

import numpy as np
from numpy import float32 as f32

from advisor.approximators.dense import too_many_inputs
from advisor.approximators.fitting import Sample, blend, chunks
from advisor.approximators.interface import NO_FLOATS, Approximator, Model
from advisor.approximators.kd_tree import STACK, find_nearest, is_sound, plant
from advisor.kernels import Doubles, Floats, FloatTable, IndexTable, kernel
from advisor.kernels.vectormath import exp_negative, fill
from advisor.parameters import Parameter, Params, Span
from advisor.preprocessing.adapter import Inputs

_MOST_LOCAL_INPUTS = 32


def blank(params: Params, width: int, outputs: int) -> Model:
    wanted, system = params["neighbours"], (width + 1) * (width + 3) if "ridge" in params else 0
    return Model(
        _outputs.address(),
        0,
        weights=np.zeros(1, f32),
        constants=NO_FLOATS,
        layout=np.zeros(3 * outputs, np.uint32),
        features=np.zeros(wanted + STACK + system, f32),
        active=np.zeros(wanted + STACK, np.uint32),
        block=1,
        most_blocks=wanted,
        rate=params.get("ridge", 0.0),
        linear=False,
    )


def _build(params: Params, inputs: Inputs, outputs: int, _rng: np.random.Generator) -> Model:
    return blank(params, len(inputs.levels), outputs)


@kernel
def _find_shares(model: Model, output: int, query: Floats) -> None:
    """Leave the places of some weights in `active`, and their shares in `features`."""
    wanted = model.most_blocks
    count = find_nearest(model, output, query, wanted)
    fill(model.active[count:wanted], len(model.weights) - 1)
    fill(model.features[count:wanted], 0)
    if model.rate and count > 1 and model.features[count - 1] > 0:
        _regress_locally(model, query, count)
    else:
        fill(model.features[: max(count, 1)], 1 / max(count, 1))


@kernel
def _regress_locally(model: Model, query: Floats, count: int) -> None:
    """Turn distances into the shares of a ridge regression around the query, weighted by exp(−2 (d / farthest)²)."""
    shares, width, size = model.features, len(query), len(query) + 1
    room, unit = model.features[model.most_blocks + STACK :], f32(1) / np.sqrt(model.features[count - 1])
    offset, solution, system = room[:size], room[size : 2 * size], room[2 * size :]
    fill(room, 0)
    offset[width] = 1
    for i in range(count):
        shares[i], point = exp_negative(f32(2) * shares[i] * unit * unit), model.constants[model.active[i] * width :]
        for j in range(width):
            offset[j] = (point[j] - query[j]) * unit
        for j in range(size):
            weighted = shares[i] * offset[j]
            for k in range(j, size):
                system[j * size + k] += weighted * offset[k]
    for j in range(width):
        system[j * size + j] += f32(model.rate)
    for j in range(width):  # elimination, on the upper triangle; the right side is 1 for the intercept, which is last
        for k in range(j + 1, size):
            factor = system[j * size + k] / system[j * size + j]
            for column in range(k, size):
                system[k * size + column] -= factor * system[j * size + column]
    for j in range(width, -1, -1):
        rest = f32(j == width)
        for k in range(j + 1, size):
            rest -= system[j * size + k] * solution[k]
        solution[j] = rest / system[j * size + j]
    for i in range(count):
        total, point = solution[width], model.constants[model.active[i] * width :]
        for j in range(width):
            total += solution[j] * (point[j] - query[j]) * unit
        shares[i] *= total


@kernel
def _outputs(model: Model, inputs: Floats, outputs: Floats) -> None:
    for output in range(len(outputs)):
        _find_shares(model, output, inputs)
        total = f32(0)
        for i in range(model.most_blocks):
            total += model.features[i] * model.weights[model.active[i]]
        outputs[output] = total


@kernel
def _find_all(model: Model, queries: FloatTable, places: IndexTable, shares: FloatTable) -> None:
    outputs = len(places) // len(queries)
    for row in range(len(places)):
        _find_shares(model, row % outputs, queries[row // outputs])
        for i in range(model.most_blocks):
            places[row, i], shares[row, i] = model.active[i], model.features[i]


class Neighbours:
    """The shares do not depend on the targets, so they are found once."""

    def __init__(self, sample: Sample) -> None:
        layout, constants, self.rows = plant(sample)
        self._sample, outputs = sample, sample.outputs
        self._model = sample.model._replace(
            weights=np.zeros(len(self.rows) + 1, f32), constants=constants, layout=layout
        )
        self.places = np.zeros((len(sample.queries) * outputs, sample.model.most_blocks), np.uint32)
        self._shares = np.zeros(self.places.shape, f32)
        for part in chunks(len(sample.queries), 200 * outputs * sample.queries.shape[1], sample.pause):
            own = slice(part.start * outputs, part.stop * outputs)
            _find_all(self._model, sample.queries[part], self.places[own], self._shares[own])

    def fit(self, targets: Doubles) -> None:
        self._model = self._model._replace(weights=np.append(targets[self.rows], targets.min()).astype(f32))

    def predict(self) -> FloatTable:
        values = np.zeros(len(self.places), f32)
        blend(self._model.weights, self.places, self._shares, values)
        return values.reshape(-1, self._sample.outputs)

    def model(self) -> Model:
        return self._model


_approximator = partial(
    Approximator,
    boxed=True,
    build=_build,
    weight_count=lambda *_: 0,
    kernels=(_outputs,),
    grows=True,
    is_sound=is_sound,
    libraries=("sklearn.neighbors",),
    regression=Neighbours,
    fitting_kernels=(_find_all, blend),
    row_numbers=lambda params, inputs, outputs: 4 * inputs + 2 * params["neighbours"] * outputs,
)
KNN = _approximator(
    "knn",
    "The mean target of the nearest stored rows",
    1,
    frozenset({"fitted", "averager"}),
    (Parameter("neighbours", 5, "How many rows", 1, 1000, Span(1, 30, log=True)),),
    objection=too_many_inputs,
)
LOCALLY_WEIGHTED = _approximator(
    "locally-weighted",
    "A linear fit to the nearest stored rows, made at each query",
    1,
    frozenset({"fitted"}),
    (
        Parameter("neighbours", 16, "How many rows", 2, 1000, Span(6, 60, log=True)),
        Parameter(
            "ridge", 0.3, "Penalty on slopes; a large one gives a weighted mean", 1e-4, 1e6, Span(0.01, 3, log=True)
        ),
    ),
    objection=partial(too_many_inputs, most=_MOST_LOCAL_INPUTS),
)
