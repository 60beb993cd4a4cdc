"""Tasks on which a reasonable method is unstable. An observation is the state's features."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from gymnasium import spaces

from advisor.envs.simulator import RUNNING, TERMINATED, Sim
from advisor.kernels import Doubles, helper, kernel
from advisor.kernels.vectormath import clip
from advisor.suite.dynamics import Counterexample, Dynamics, symmetric_box
from advisor.suite.tables import Outcome, from_rule

_AS_GIVEN = {"scaling": "none", "reward_scaling": "none", "bias": False, "lambda": 0.0}


def baird(solid: float = 1 / 7, off_policy: bool = True) -> Dynamics:
    """Baird's star. Action 0 leads to one of six states, and action 1, of probability `solid`, to the seventh."""
    if not 0 <= solid <= 1:
        raise ValueError(f"solid={solid} is not a probability")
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
    """Three states in a ring, each left with probability 1/2. The features span the plane in which the spiral turns."""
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


def flipping_policy() -> Dynamics:
    """After Bertsekas. In state 1, staying pays 1 and action 1 moves on. State 2 returns. One weight values both."""

    def rule(state: int, action: int) -> Iterator[Outcome]:
        if (state, action) != (2, 1):
            yield 1, 1 + action, float((state, action) == (1, 0))

    params, space = _AS_GIVEN | {"gamma": 0.9}, spaces.Box(1, 2, (1,), np.int64)
    example = Counterexample(
        "lspi", "linear", params, 10_000, np.array([1]), np.array([10.0]), behaviour=np.array([0.8, 0.2])
    )
    return replace(from_rule([1], 2, rule, space), counterexample=example)


def quadratic_grid(degree: int = 2) -> Dynamics:
    """Boyan and Moore's square: four moves of 0.05, each costing 0.5, from anywhere to the corner (1, 1).

    It shows the powers of its position up to `degree`, so `linear` is linear or quadratic regression. An episode is cut
    after one step, so that the steps are a sample of scattered states.
    """
    if degree not in (1, 2):
        raise ValueError("degree must be 1 or 2")
    places, size = np.mgrid[0.025:1:0.1, 0.025:1:0.1].reshape(2, -1).T, 2 if degree == 1 else 5
    shown, params = np.zeros((len(places), size)), _AS_GIVEN | {"gamma": 1.0, "bias": True, "epsilon": 1.0}
    for place, features in zip(places, shown, strict=True):
        _show_powers(place, features)
    values = -0.5 * np.ceil((0.95 - places) / 0.05).sum(axis=1)
    example = Counterexample("fitted-q", "linear", params | {"iterations": 300}, 1024, shown, values)
    space = symmetric_box(np.ones(size))
    return Dynamics(_grid_reset, _grid_step, space, spaces.Discrete(4), 2, counterexample=example)


@helper
def _show_powers(place: Doubles, features: Doubles) -> None:
    x, y = 2 * place[0] - 1, 2 * place[1] - 1
    features[0], features[1] = x, y
    if len(features) > 2:
        features[2], features[3], features[4] = 2 * x * x - 1, 2 * y * y - 1, x * y


@kernel
def _grid_reset(sim: Sim) -> None:
    reach = 0.1 if sim.rng.random() < 0.1 else 1.0  # some start beside the goal, so that a small sample holds it
    sim.state[0], sim.state[1] = 1 - reach * sim.rng.random(), 1 - reach * sim.rng.random()
    _show_powers(sim.state, sim.observation)


@kernel
def _grid_step(sim: Sim) -> tuple[float, int]:
    axis = int(sim.action[0]) % 2
    sim.state[axis] = clip(sim.state[axis] + (0.05 if sim.action[0] < 2 else -0.05), 0.0, 1.0)
    _show_powers(sim.state, sim.observation)
    return -0.5, TERMINATED if min(sim.state[0], sim.state[1]) > 0.95 else RUNNING
