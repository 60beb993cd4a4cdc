"""Tasks on which a reasonable method is unstable. An observation is the state's features."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from gymnasium import spaces

from advisor.suite.dynamics import Counterexample, Dynamics
from advisor.suite.tables import Outcome, from_rule

_AS_GIVEN = {"scaling": "none", "reward_scaling": "none", "bias": False, "lambda": 0.0}


def baird(solid: float = 1 / 7, off_policy: bool = True) -> Dynamics:
    """Baird's star. Action 0 leads to one of six states, and action 1, taken with chance `solid`, to the seventh."""
    if not 0 <= solid <= 1:
        raise ValueError(f"solid={solid} is not a chance")
    features = np.column_stack([np.diag([2, 2, 2, 2, 2, 2, 1]), [1, 1, 1, 1, 1, 1, 2]])

    def rule(_state: int, action: int) -> list[Outcome]:
        return [(1, 6, 0.0)] if action else [(1 / 6, state, 0.0) for state in range(6)]

    example = Counterexample(
        "q-learning",
        "linear",
        _AS_GIVEN | {"gamma": 0.99, "alpha": 0.05, "epsilon": 0.0},
        steps=30_000,
        observations=features,
        values=np.zeros(7),
        weights=np.array([np.zeros(8), [1, 1, 1, 1, 1, 1, 10, 1]]),
        behaviour=np.array([1 - solid, solid]) if off_policy else None,
    )
    space = spaces.Box(0, 2, (8,), np.int64)
    return replace(from_rule(range(7), 2, rule, space, features.__getitem__), counterexample=example)


def spiral() -> Dynamics:
    """Three states in a ring, each left with chance 1/2. The features span the plane in which the spiral turns."""
    features, space = np.array([[1, -1], [1, 1], [-2, 0]]), spaces.Box(-2, 1, (2,), np.int64)

    def rule(state: int, _action: int) -> list[Outcome]:
        return [(0.5, state, 0.0), (0.5, (state - 1) % 3, 0.0)]

    params = _AS_GIVEN | {"gamma": 0.9, "alpha": 0.01}
    example = Counterexample("sarsa", "spiral", params, 100_000, features, np.zeros(3))
    return replace(from_rule(range(3), 1, rule, space, features.__getitem__), counterexample=example)


def chattering(aliased: bool = True) -> Dynamics:
    """Gordon's fork. One way then costs 2 and the other 1, but if `aliased` the two look alike."""
    views = np.array([0, 1, 1 if aliased else 2])

    def rule(state: int, action: int) -> Iterator[Outcome]:
        if not state:
            yield 1, 1 + action, 0.0
        elif not action:
            yield 1, None, state - 3.0

    params = _AS_GIVEN | {"gamma": 1.0, "alpha": 0.01, "epsilon": 0.1}
    example = Counterexample("sarsa", "table", params, 50_000, np.array([0]), np.array([-1.0]))
    return replace(from_rule([0], 2, rule, spaces.Discrete(3), views.__getitem__), counterexample=example)
