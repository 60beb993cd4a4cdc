"""A policy's estimated state values."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from advisor.approximators.interface import Model, call_outputs
from advisor.envs.observations import MalformedError, batch_rows, invalid_value, observation_writer
from advisor.envs.spaces import Space
from advisor.errors import InputError
from advisor.kernels import Doubles, DoubleTable, Floats, kernel
from advisor.parameters import Params
from advisor.preprocessing.adapter import Adapter, encode_observation
from advisor.preprocessing.scaling import reward_gain


@dataclass(eq=False)
class Values:
    """Call it with an observation, or a batch of them, for the expected discounted return in the task's own units."""

    method: str
    approximator: str
    params: Params
    steps: int
    diverged: bool
    space: Space = field(repr=False)
    adapter: Adapter = field(repr=False)
    model: Model = field(repr=False)

    @property
    def weights(self) -> Doubles:
        return self.model.weights.astype(float)

    def __call__(self, observation: Any) -> Any:
        if self.diverged:
            raise InputError(
                f"The estimate diverged after {self.steps:,} steps. Try a smaller alpha, or method='tdrc'."
            )
        buffer, rows = np.zeros(self.space.size), []
        write = observation_writer(self.space, buffer)
        try:
            batch = batch_rows(self.space, observation)
            for each in [observation] if batch is None else batch:
                write(each)
                if fault := invalid_value(self.space, buffer):
                    raise MalformedError(fault)
                rows.append(buffer.copy())
        except MalformedError as error:
            raise InputError(f"There is no value here: {error}.") from None
        found = np.zeros(len(rows), np.float32)
        _read(self.adapter, self.model, np.array(rows).reshape(-1, len(buffer)), found)
        values = found.astype(float) / reward_gain(self.adapter.rewards)
        return float(values[0]) if batch is None else values


@kernel
def _read(adapter: Adapter, model: Model, observations: DoubleTable, values: Floats) -> None:
    for row in range(len(values)):
        encode_observation(adapter, observations[row], adapter.decoder.allowed, first=True)
        call_outputs(model.outputs, model, adapter.inputs, values[row : row + 1])
