"""Small examples from Sutton and Barto (2018), whose results are known."""

from collections.abc import Iterator

from gymnasium import spaces

from advisor.suite.dynamics import Dynamics
from advisor.suite.tables import Outcome, from_rule


def random_walk(states: int = 19) -> Dynamics:
    """From the middle, with one action. Leaving on the left pays −1, and on the right 1."""

    def rule(state: int, _action: int) -> Iterator[Outcome]:
        for side in (-1, 1):
            yield (0.5, state + side, 0.0) if 0 <= state + side < states else (0.5, None, side)

    return from_rule([states // 2], 1, rule, spaces.Discrete(states))


def short_corridor() -> Dynamics:
    """Three cells that look alike. Action 1 moves right and 0 left, except in the middle, where they are swapped."""

    def rule(cell: int, action: int) -> Iterator[Outcome]:
        there = max(0, cell + (1 if action != (cell == 1) else -1))
        yield 1, None if there == 3 else there, -1.0

    return from_rule([0], 2, rule, spaces.Discrete(1), lambda _cell: 0)


def gambler(heads: float = 0.4, goal: int = 100) -> Dynamics:
    """The observation is the capital, and action n stakes n + 1."""

    def rule(capital: int, action: int) -> Iterator[Outcome]:
        if action < min(capital, goal - capital):
            for probability, after in ((heads, capital + action + 1), (1 - heads, capital - action - 1)):
                yield probability, after if 0 < after < goal else None, float(after == goal)

    return from_rule(range(1, goal), goal // 2, rule, spaces.Discrete(goal))
