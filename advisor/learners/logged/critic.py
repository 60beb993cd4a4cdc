"""The critic of implicit Q-learning (Kostrikov, Nair and Levine 2021), with Q held as V + A.

An action's effect is often small beside the value of its state, and one network for Q would lose it in its errors.
With δ = r + γV(s') − V(s), A is fitted to δ, and V moves by δ + (2τ − 1)|A|. That is 0 on average exactly where V is
the τ-expectile of Q, and it can be summed along the logged episodes, as in TD(λ).
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from advisor.approximators.networks import dense_layers
from advisor.kernels import DoubleTable, Floats, FloatTable
from advisor.learners.log_steps import ActionCodes, Steps, add_later_rows
from advisor.nn.layout import first_weights, layout_of
from advisor.nn.regression import Regression

_NETWORK = {"net_arch": [64, 64], "activation_fn": "relu", "layer_norm": False}
_BATCH, _RATE, _DECAY = 128, 4e-3, 0.05
_ROUNDS, _ROWS_OF_A_ROUND = 16, 30_000
_LAMBDA, _LUCK_LAMBDA = 0.9, 0.5


class Critic:
    def __init__(self, steps: Steps, seed: int) -> None:
        self._rng, self.codes = np.random.default_rng([seed, 4]), ActionCodes.of(steps.log.actions)
        inputs, codes = steps.inputs.shape[1], self.codes(steps.log.actions[:1]).shape[1]
        self._value, self._advantage = self._network(inputs), self._network(inputs + codes)
        self._offset, self._value_unit, self._advantage_unit = 0.0, 0.0, 0.0

    def values(self, inputs: FloatTable) -> Floats:
        return self._offset + self._value_unit * self._value.outputs(inputs)[:, 0]

    def advantages(self, inputs: FloatTable, actions: DoubleTable) -> Floats:
        return self._advantage_unit * self._advantage.outputs(np.hstack([inputs, self.codes(actions)]))[:, 0]

    def fit(self, steps: Steps, gamma: float, expectile: float, updates: int, pause: Callable[[], None]) -> None:
        """Each round makes its targets anew, for a stretch of the log. The first has only Monte Carlo returns."""
        log, size = steps.log, min(len(steps.log), _ROWS_OF_A_ROUND, 15 * updates)
        if not log.terminated.any():  # a start near the truth saves many rounds
            self._offset = float(log.rewards.mean()) / max(1 - gamma, 1e-3)
        for number in range(_ROUNDS):
            pause()
            rows = (self._rng.integers(len(log)) * (size < len(log)) + np.arange(size)) % len(log)
            inputs, values = steps.inputs[rows], self.values(steps.inputs[rows])
            ahead = gamma * ~log.terminated[rows] * self.values(steps.next_inputs[rows])
            errors = (log.rewards[rows] + ahead - values) * log.has_next[rows]
            advantages = self.advantages(inputs, log.actions[rows]) * log.has_next[rows]
            links, rates = gamma * log.continues[rows], np.full(updates // _ROUNDS, _RATE * (1 - number / _ROUNDS))
            targets = values + _sums(
                errors + (2 * expectile - 1) * np.abs(advantages), links * (_LAMBDA if number else 1)
            )
            if not number:
                self._offset, self._value_unit = float(targets.mean()), float(targets.std()) or 1.0
            _fit(self._value, inputs, (targets - self._offset) / self._value_unit, rates)
            if number:
                targets, known = advantages + _sums(errors - advantages, links * _LUCK_LAMBDA), log.has_next[rows]
                self._advantage_unit = self._advantage_unit or float(targets.std()) or 1.0
                pairs = np.hstack([inputs, self.codes(log.actions[rows])])
                _fit(self._advantage, pairs[known], targets[known] / self._advantage_unit, rates)

    def _network(self, inputs: int) -> Regression:
        layout = layout_of(dense_layers(_NETWORK, inputs, 1))
        return Regression(layout, first_weights(layout, self._rng), _BATCH, self._rng)


def fitted_critic(
    steps: Steps, seed: int, gamma: float, expectile: float, updates: int, pause: Callable[[], None]
) -> Critic:
    key = seed, gamma, expectile, updates
    if key not in steps.critics:
        (critic := Critic(steps, seed)).fit(steps, gamma, expectile, max(updates, _ROUNDS), pause)
        steps.critics[key] = critic
    return steps.critics[key]


def _sums(values: np.ndarray, factors: np.ndarray) -> Any:
    add_later_rows(table := values.astype(np.float32)[:, None].copy(), factors.astype(np.float32))
    return table[:, 0]


def _fit(network: Regression, inputs: FloatTable, targets: Floats, rates: Floats) -> None:
    column = targets.astype(np.float32)[:, None]
    if len(inputs):
        network.descend(inputs, lambda outputs, rows: outputs - column[rows], rates, _DECAY)
