"""A network that is fitted to rows in memory, by minibatches."""

from collections.abc import Callable
from typing import Any

import numpy as np

from advisor.kernels import Floats, FloatTable, Indices, Ints
from advisor.nn import layout as at
from advisor.nn.network import backward_in_time, batch_network, forward_in_time
from advisor.nn.optimiser import adam_step, new_adam

type Errors = Callable[[FloatTable, Ints], Any]  # from some rows' outputs and numbers to the gradient of their loss

KERNELS = forward_in_time, backward_in_time, adam_step


class Regression:
    def __init__(self, layout: Indices, weights: Floats, batch_size: int, rng: np.random.Generator) -> None:
        """It changes `weights` in place."""
        self._network, self._adam = batch_network(layout, weights, batch_size), new_adam(len(weights), 0.0)
        self._size, self._width, self._rng = batch_size, int(layout[at.OUTPUTS]), rng

    def outputs(self, inputs: FloatTable) -> FloatTable:
        found, forward = np.empty((len(inputs), self._width), np.float32), forward_in_time.compile()
        for start in range(0, len(inputs), self._size):
            batch = np.ascontiguousarray(inputs[start : start + self._size], np.float32)
            forward(self._network, batch.ravel(), len(batch), 1)
            found[start : start + self._size] = self._network.outputs.reshape(self._size, -1)[: len(batch)]
        return found

    def descend(self, inputs: FloatTable, errors: Errors, rates: Any, weight_decay: float = 0.0) -> None:
        """One update at each rate. The decay is AdamW's."""
        network, size = self._network, self._size
        forward, backward, step = forward_in_time.compile(), backward_in_time.compile(), adam_step.compile()
        for rate in rates:
            rows = self._rng.integers(len(inputs), size=size)
            batch, self._adam.learning_rate[0] = inputs.take(rows, axis=0).ravel(), rate
            forward(network, batch, size, 1)
            network.output_gradient[:] = errors(network.outputs.reshape(size, -1), rows).ravel() / size
            backward(network, batch, size, 1, batch[:0])
            step(self._adam, network.weights, network.gradient, 1.0)
            if weight_decay:
                np.multiply(network.weights, np.float32(1 - rate * weight_decay), out=network.weights)


def falling(rate: float, updates: int) -> Any:
    return rate * (1 - np.arange(updates) / updates)


def softmax(logits: FloatTable) -> Any:
    shares = np.exp(logits - logits.max(axis=1, keepdims=True))
    return shares / shares.sum(axis=1, keepdims=True)
