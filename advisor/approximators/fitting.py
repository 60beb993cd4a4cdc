"""What batch learners ask of an approximator: many fits of new targets to the same rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from advisor.approximators.interface import Model, call_outputs
from advisor.kernels import Doubles, Floats, FloatTable, IndexTable, Ints, kernel
from advisor.kernels.vectormath import copy
from advisor.parameters import Params

_CHUNK_NUMBERS, _CHUNK_ROWS = 2**22, 2**14


@dataclass(frozen=True)
class Sample:
    params: Params
    model: Model  # the last one, which is left unchanged
    outputs: int
    inputs: FloatTable
    choices: Ints  # the output that each row's target is for
    queries: FloatTable  # where all outputs are wanted after each fit
    rng: np.random.Generator
    pause: Callable[[], object]  # to be called often: it raises when time is up

    def rows_by_output(self) -> list[Ints]:
        order = np.argsort(self.choices, kind="stable")
        return np.split(order, np.cumsum(np.bincount(self.choices, minlength=self.outputs))[:-1])


class Regression(Protocol):
    def fit(self, targets: Doubles) -> None: ...

    def predict(self) -> FloatTable:
        """Queries × outputs."""

    def model(self) -> Model: ...


def chunks(rows: int, width: int, pause: Callable[[], object]) -> Iterator[slice]:
    """Stretches of rows that each take a moment."""
    size = int(np.clip(_CHUNK_NUMBERS // max(width, 1), 16, _CHUNK_ROWS))
    for first in range(0, rows, size):
        pause()
        yield slice(first, min(first + size, rows))


def outputs_at(model: Model, inputs: FloatTable, outputs: int, pause: Callable[[], object]) -> FloatTable:
    values = np.zeros((len(inputs), outputs), np.float32)
    for part in chunks(len(inputs), model.block, pause):
        scan(model, inputs[part], values[part], np.zeros((0, 0), np.float32), np.zeros((0, 0), np.uint32))
    return values


def features_at(
    model: Model, inputs: FloatTable, outputs: int, width: int, pause: Callable[[], object]
) -> tuple[FloatTable, IndexTable]:
    """For each row, the first `width` features and the active cells."""
    features, cells = np.zeros((len(inputs), width), np.float32), np.zeros((len(inputs), len(model.active)), np.uint32)
    for part in chunks(len(inputs), max(model.block, outputs), pause):
        scan(model, inputs[part], np.zeros((len(cells[part]), outputs), np.float32), features[part], cells[part])
    return features, cells


@kernel
def scan(model: Model, inputs: FloatTable, outputs: FloatTable, features: FloatTable, cells: IndexTable) -> None:
    for row in range(len(inputs)):
        call_outputs(model.outputs, model, inputs[row], outputs[row])
        if len(cells):
            copy(model.features[: features.shape[1]], features[row])
            copy(model.active, cells[row])


@kernel
def blend(values: Floats, places: IndexTable, shares: FloatTable, sums: Floats) -> None:
    """For each row, the sum of the values at its places, times its shares if it has any."""
    for row in range(len(places)):
        total = np.float32(0)
        for i in range(places.shape[1]):
            total += values[places[row, i]] * (shares[row, i] if len(shares) else np.float32(1))
        sums[row] = total
