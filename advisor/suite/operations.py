"""Textbook problems of operations research, each a table."""

from collections.abc import Iterator

import numpy as np
from gymnasium import spaces
lazy from scipy.special import bdtr, pdtr

from advisor.suite.dynamics import Dynamics
from advisor.suite.tables import Outcome, from_rule


def _counts(*most: int) -> spaces.Box:
    return spaces.Box(0, np.array(most), dtype=np.int64)


def _poisson(mean: float) -> np.ndarray:
    """The far tail is lumped into the last count."""
    return np.diff(pdtr(np.arange(int(3 * mean) + 6), mean), prepend=0, append=1)


def inventory(capacity: int = 20, demand: float = 4, order_cost: float = 8, shortage_cost: float = 5) -> Dynamics:
    """Order each day against Poisson demand. Stock costs 0.5 a night, and unmet demand is lost."""
    probabilities = _poisson(demand)

    def rule(stock: int, order: int) -> Iterator[Outcome]:
        held = min(stock + order, capacity)
        for wanted, probability in enumerate(probabilities):
            left = max(held - wanted, 0)
            yield probability, left, -(order_cost * (order > 0) + 0.5 * left + shortage_cost * max(wanted - held, 0))

    return from_rule([0], capacity + 1, rule, _counts(capacity))


def queue_admission(servers: int = 10, release: float = 0.06) -> Dynamics:
    """Accept or refuse customers who pay 1, 2, 4 or 8 (Sutton and Barto's example 10.2)."""

    def rule(state: tuple[int, int], accept: int) -> Iterator[Outcome]:
        served = bool(accept and state[0])
        busy = servers - state[0] + served
        for freed, probability in enumerate(np.diff(bdtr(np.arange(busy + 1), busy, release), prepend=0)):
            yield from (
                (probability / 4, (servers - busy + freed, rank), served * 2.0 ** state[1]) for rank in range(4)
            )

    return from_rule([(servers, rank) for rank in range(4)], 2, rule, _counts(servers, 3))


def machine_replacement(machines: int = 2, wear: float = 0.3, price: float = 12) -> Dynamics:
    """Machines wear through six stages and cost more to run. One can be replaced a day."""

    def rule(stages: tuple[int, ...], action: int) -> Iterator[Outcome]:
        kept = np.where(np.arange(machines) == action - 1, 0, stages)
        cost = price * (action > 0) + float((kept**2).sum()) / 4
        for worn in map(np.array, np.ndindex(*[2] * machines)):
            yield np.where(worn, wear, 1 - wear).prod(), tuple(np.minimum(kept + worn, 5).tolist()), -cost

    return from_rule([(0,) * machines], machines + 1, rule, _counts(*[5] * machines))


def pricing(seats: int = 20, days: int = 30, prices: int = 6, interest: float = 4) -> Dynamics:
    """Sell a fixed stock before a deadline, to Poisson demand that falls with the price."""
    demands = [_poisson(interest * np.exp(-3 * (level + 1) / prices)) for level in range(prices)]

    def rule(state: tuple[int, int], level: int) -> Iterator[Outcome]:
        for wanted, probability in enumerate(demands[level]):
            sold = min(wanted, state[0])
            yield (
                probability,
                (state[0] - sold, state[1] - 1) if sold < state[0] and state[1] > 1 else None,
                sold * (level + 1.0),
            )

    return from_rule([(seats, days)], prices, rule, _counts(seats, days))
