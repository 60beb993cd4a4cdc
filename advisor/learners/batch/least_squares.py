"""LSTD (Bradtke and Barto 1996): the weights at which the expected TD update on a batch is zero."""

from collections.abc import Callable
from typing import Any

import numpy as np
lazy from scipy.sparse import csr_array
lazy from scipy.sparse.linalg import LinearOperator, lgmres

from advisor.approximators.fitting import chunks, features_at
from advisor.approximators.interface import Model
from advisor.kernels import Doubles, Ints
from advisor.learners.experience import Transitions
from advisor.parameters import Parameter, Params, Span

RIDGE = Parameter(
    "ridge", 0.01, "Added to the diagonal, so that there is one solution", 1e-9, 1e9, Span(1e-3, 3, log=True)
)
MOST_DENSE_WEIGHTS = 3200  # one solve then takes under a second


class Lstd:
    """Σ ρ·x·(x − γx')ᵀ w = Σ ρ·r·x, for rows whose own outputs stay fixed while the next ones change."""

    def __init__(
        self,
        model: Model,
        outputs: int,
        rows: Transitions,
        choices: Ints,
        ratios: Doubles,
        params: Params,
        pause: Callable[[], object],
    ) -> None:
        self.model, self.outputs, self.rows, self.choices, self.ratios = model, outputs, rows, choices, ratios
        self.discounts, self.ridge, self.pause = params["gamma"] * ~rows.terminal, params["ridge"], pause
        self._prepare()

    def solve(self, next_choices: Ints) -> Model:
        raise NotImplementedError

    def _prepare(self) -> None:
        raise NotImplementedError


class DenseLstd(Lstd):
    """The matrix is corrected only for the rows whose next choice has changed."""

    def _prepare(self) -> None:
        size, self._last = self.model.block, np.full(len(self.choices), -1)
        self._matrix, self._right = np.zeros((self.outputs, size, self.outputs, size)), np.zeros((self.outputs, size))
        for own, rows, features in self._by_output(np.arange(len(self.choices))):
            weighted = features.T * self.ratios[rows]
            self._matrix[own, :, own] += weighted @ features
            self._right[own] += weighted @ self.rows.rewards[rows]

    def solve(self, next_choices: Ints) -> Model:
        for own, rows, features in self._by_output(np.flatnonzero((next_choices != self._last) & ~self.rows.terminal)):
            weighted, ahead = (
                features.T * (self.ratios * self.discounts)[rows],
                self._features(self.rows.next_inputs[rows]),
            )
            for sign, choices in ((1, self._last[rows]), (-1, next_choices[rows])):
                for choice in np.unique(choices[choices >= 0]):
                    self._matrix[own, :, choice] += sign * (weighted[:, choices == choice] @ ahead[choices == choice])
        self._last, size = next_choices, self._right.size
        self.pause()
        weights = np.linalg.solve(self._matrix.reshape(size, size) + self.ridge * np.eye(size), self._right.ravel())
        return self.model._replace(weights=weights.astype(np.float32))

    def _by_output(self, rows: Ints) -> Any:
        for own in range(self.outputs):
            mine = rows[self.choices[rows] == own]
            for part in chunks(len(mine), 4 * self.model.block, self.pause):
                yield own, mine[part], self._features(self.rows.inputs[mine[part]])

    def _features(self, inputs: Any) -> Doubles:
        return features_at(self.model, inputs, self.outputs, self.model.block, self.pause)[0].astype(float)


class SparseLstd(Lstd):
    """Solved by iteration, for the weights that some row touches: a factorisation of tiles would fill in."""

    def _prepare(self) -> None:
        here, self._ahead = (
            features_at(self.model, inputs, self.outputs, 0, self.pause)[1]
            for inputs in (self.rows.inputs, self.rows.next_inputs)
        )
        self._touched = np.flatnonzero(np.bincount((here + self.choices[:, None]).ravel(), minlength=1))
        self._column = np.full(len(self.model.weights), len(self._touched), np.int32)  # the last stands for the rest
        self._column[self._touched] = np.arange(len(self._touched))
        self._here = self._matrix(here, self.choices)
        self._solution = self.model.weights[self._touched].astype(float)

    def solve(self, next_choices: Ints) -> Model:

        here, ahead, size = self._here, self._matrix(self._ahead, next_choices), len(self._touched)

        def times(weights: Doubles) -> Doubles:
            self.pause()
            padded = np.append(weights, 0)
            return (self.ratios * (here @ padded - self.discounts * (ahead @ padded)) @ here)[
                :-1
            ] + self.ridge * weights

        diagonal = (self.ratios @ here)[:-1] + self.ridge
        matrix, scaling = (LinearOperator((size, size), each, dtype=float) for each in (times, lambda x: x / diagonal))
        right = (self.ratios * self.rows.rewards @ here)[:-1]
        self._solution = lgmres(matrix, right, self._solution, rtol=1e-5, maxiter=8, M=scaling)[0]
        weights = np.zeros_like(self.model.weights)
        weights[self._touched] = self._solution
        return self.model._replace(weights=weights)

    def _matrix(self, cells: Any, choices: Ints) -> Any:

        columns = self._column[cells + choices[:, None]].ravel()
        starts = np.arange(0, cells.size + 1, cells.shape[1], dtype=np.int32)
        return csr_array((np.ones(cells.size), columns, starts), (len(cells), len(self._touched) + 1))


def lstd_for(model: Model) -> type[Lstd]:
    return SparseLstd if len(model.active) else DenseLstd
