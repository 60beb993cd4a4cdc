"""Learning under limits: each number in `info` that is limited costs the learner a price, which rises while it is over.

This is a Lagrangian method that changes only the reward, so every learner can use it.
"""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager

import numpy as np

from advisor.envs.host import Host
from advisor.envs.info import Limit, numbers_in
from advisor.envs.simulator import STEP
from advisor.kernels import DoubleTable

# A row for each limit. The price's unit is the size of the first rewards over that of the first costs.
_REWARDS, _COSTS, _UNIT, _INTEGRAL, _RECENT, _PRICE = range(6)
_TRAVEL = 30.0  # how far the price's logarithm can move in the planned steps
_PROPORTIONAL = 1.5  # it also follows the excess itself, which damps its swings (Stooke et al. 2020)
_MARGIN = 0.1  # of the bound, so that most validations keep it
_MOST_MOVE, _REACH, _SMOOTHING = 0.05, 5.0, 0.1  # of that logarithm, in an episode and in all; of the sums


def new_prices(limits: tuple[Limit, ...]) -> DoubleTable:
    return np.zeros((len(limits), 6))


class Pricing:
    """For one environment. All of a trial's share the prices."""

    def __init__(self, host: Host, limits: tuple[Limit, ...], prices: DoubleTable, planned_steps: int) -> None:
        self._host, self._limits, self._prices, self._planned = host, limits, prices, planned_steps
        self._begin()

    def charging(self) -> AbstractContextManager[None]:
        return self._host.stepping_through(self._charge)

    def _end_episode(self) -> None:
        move = min(_TRAVEL * self._host.sim.clock[STEP] / self._planned, _MOST_MOVE)
        for limit, row, total, size in zip(self._limits, self._prices, self._totals, self._sizes, strict=True):
            if not row[_UNIT]:
                row[_REWARDS], row[_COSTS], row[_RECENT] = row[_REWARDS] + self._earned, row[_COSTS] + size, total
                row[_UNIT] = (row[_REWARDS] or 1) / row[_COSTS] if row[_COSTS] else 0
            row[_RECENT] += _SMOOTHING * (total - row[_RECENT])
            excess = limit.excess(row[_RECENT]) + _MARGIN * abs(limit.bound)
            excess /= abs(row[_RECENT]) + abs(limit.bound) or 1
            row[_INTEGRAL] = np.clip(row[_INTEGRAL] + move * excess, -_REACH, _REACH)
            row[_PRICE] = row[_UNIT] * math.exp(row[_INTEGRAL] + _PROPORTIONAL * (excess - 1))
        self._begin()

    def _begin(self) -> None:
        self._earned, self._totals, self._sizes = 0.0, [0.0] * len(self._limits), [0.0] * len(self._limits)

    def _charge(self, step: Callable[[], None]) -> None:
        step()
        numbers = dict(numbers_in(self._host.info))
        self._earned += abs(self._host.reward)
        for i, limit in enumerate(self._limits):
            if value := numbers.get(limit.key, 0.0):
                self._totals[i], self._sizes[i] = self._totals[i] + value, self._sizes[i] + abs(value)
                self._host.penalise(self._prices[i, _PRICE] * (value if limit.is_upper else -value))
        if self._host.has_ended:
            self._end_episode()
