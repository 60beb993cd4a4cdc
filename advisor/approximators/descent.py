"""Fitting a differentiable approximator by gradient descent over the whole batch, from its last weights."""

from typing import Any

import numpy as np

from advisor.approximators.fitting import Sample, chunks, outputs_at
from advisor.approximators.gradients import Gradient, ascend, differentiate_one, new_gradient
from advisor.approximators.interface import Approximator, Model, call_outputs
from advisor.kernels import Doubles, Floats, FloatTable, Ints, Kernel, kernel
from advisor.kernels.vectormath import copy, fill
from advisor.nn.network import Network, batch_network, forward, weight_gradient
from advisor.nn.optimiser import Adam, adam_step, new_adam
from advisor.parameters import Parameter, Span

EPOCHS = Parameter("epochs", 1, "Passes of gradient descent in each fit", 1, 10_000, only_with="differentiable")
DESCENT = (
    Parameter(
        "alpha",
        0.1,
        "Step size; on mlp, Adam's is 0.03 of it",
        0,
        2,
        Span(0.01, 0.5, log=True),
        only_with="differentiable",
    ),
    EPOCHS,
)
_MINIBATCH, _ADAM_SHARE = 128, 0.03
_FEWEST_ROWS = 2048  # in a pass: a small batch is gone through several times


def descent_kernels(approximator: Approximator) -> tuple[Kernel[..., Any], ...]:
    return (by_minibatches, forward_all) if "minibatch" in approximator.kinds else (by_rows,)


class Descent:
    def __init__(self, sample: Sample) -> None:
        self._sample, self._model = sample, sample.model._replace(weights=sample.model.weights.copy())
        self._gradient = new_gradient(self._model, sample.outputs)

    def fit(self, targets: Doubles) -> None:
        sample = self._sample
        for _ in range(sample.params["epochs"]):
            order = sample.rng.permutation(max(len(targets), _FEWEST_ROWS)) % len(targets)
            for part in chunks(len(order), self._model.block, sample.pause):
                self._descend(order[part], targets)

    def predict(self) -> FloatTable:
        return outputs_at(self._model, self._sample.queries, self._sample.outputs, self._sample.pause)

    def model(self) -> Model:
        return self._model

    def _descend(self, rows: Ints, targets: Doubles) -> None:
        sample, outputs = self._sample, np.zeros(self._sample.outputs, np.float32)
        step = sample.params["alpha"] * self._model.rate
        by_rows(self._model, self._gradient, outputs, sample.inputs, sample.choices, targets, rows, step)


class MinibatchDescent(Descent):
    def __init__(self, sample: Sample) -> None:
        super().__init__(sample)
        self._network = batch_network(self._model.layout, self._model.weights, _MINIBATCH)
        self._adam = new_adam(len(self._model.weights), _ADAM_SHARE * sample.params["alpha"])
        self._batch = np.zeros(_MINIBATCH * sample.inputs.shape[1], np.float32)

    def predict(self) -> FloatTable:
        queries = self._sample.queries
        values = np.zeros((len(queries), self._sample.outputs), np.float32)
        for part in chunks(len(queries), self._model.block // 16, self._sample.pause):
            forward_all(self._network, queries[part].ravel(), values[part].ravel(), len(values[part]))
        return values

    def _descend(self, rows: Ints, targets: Doubles) -> None:
        by_minibatches(self._network, self._adam, self._batch, self._sample.inputs, self._sample.choices, targets, rows)


@kernel
def by_rows(
    model: Model,
    gradient: Gradient,
    outputs: Floats,
    inputs: FloatTable,
    choices: Ints,
    targets: Doubles,
    rows: Ints,
    step: float,
) -> None:
    for row in rows:
        call_outputs(model.outputs, model, inputs[row], outputs)
        differentiate_one(gradient, model, choices[row])
        ascend(model, gradient, step * (targets[row] - outputs[choices[row]]))


@kernel
def by_minibatches(
    network: Network, adam: Adam, batch: Floats, inputs: FloatTable, choices: Ints, targets: Doubles, rows: Ints
) -> None:
    size = len(network.outputs) // _MINIBATCH
    for first in range(0, len(rows), _MINIBATCH):
        picked = rows[first : first + _MINIBATCH]
        for i in range(len(picked)):
            copy(inputs[picked[i]], batch[i * inputs.shape[1] :])
        forward(network, batch, len(picked))
        fill(network.output_gradient, 0)
        for i in range(len(picked)):
            at = i * size + choices[picked[i]]
            network.output_gradient[at] = (network.outputs[at] - targets[picked[i]]) / _MINIBATCH
        weight_gradient(network, batch, len(picked))
        adam_step(adam, network.weights, network.gradient, 1.0)


@kernel
def forward_all(network: Network, inputs: Floats, outputs: Floats, rows: int) -> None:
    width, size = len(inputs) // rows, len(outputs) // rows
    for first in range(0, rows, _MINIBATCH):
        count = min(_MINIBATCH, rows - first)
        forward(network, inputs[first * width :], count)
        copy(network.outputs[: count * size], outputs[first * size :])
