"""A log as networks read it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from advisor.data.dataset import Dataset
from advisor.kernels import DoubleTable, Floats, FloatTable, kernel

_MOST_VALUES = 32  # of a part of the action that is also given one-hot


@dataclass(frozen=True)
class ActionCodes:
    """Any action as inputs: its standardised numbers, and where a part has few values, which is nearest."""

    mean: Any
    deviation: Any
    values: list[Any]

    @classmethod
    def of(cls, actions: DoubleTable) -> ActionCodes:
        values = [each if len(each := np.unique(part)) <= _MOST_VALUES else each[:0] for part in actions.T]
        return cls(actions.mean(axis=0), np.where(np.ptp(actions, axis=0) > 0, actions.std(axis=0), 1), values)

    def __call__(self, actions: DoubleTable) -> FloatTable:
        one_hot = [
            np.abs(part[:, None] - values).argmin(axis=1)[:, None] == np.arange(len(values))
            for part, values in zip(actions.T, self.values, strict=True)
            if len(values) > 2
        ]
        return np.hstack([(actions - self.mean) / self.deviation, *one_hot], dtype=np.float32)


@dataclass(frozen=True)
class Steps:
    log: Dataset
    encode: Callable[[DoubleTable], FloatTable]  # observations
    critics: dict[Any, Any] = field(default_factory=dict)  # already fitted, by their settings

    @cached_property
    def inputs(self) -> FloatTable:
        return self.encode(self.log.observations)

    @cached_property
    def next_inputs(self) -> FloatTable:
        return self.encode(self.log.next_observations)


@kernel
def add_later_rows(values: FloatTable, factors: Floats) -> None:
    """Backwards, each row gains its factor times the row after it: the sums of a λ-return."""
    for row in range(len(values) - 2, -1, -1):
        for column in range(values.shape[1]):
            values[row, column] += factors[row] * values[row + 1, column]
