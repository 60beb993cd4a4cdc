"""Tasks given by a transition table: random MDPs and grid worlds."""

from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray
from scipy.ndimage import label

from advisor.kernels import helper, kernel
from advisor.suite.dynamics import Dynamics, box
from advisor.tasks.simulator import RUNNING, TERMINATED, Sim

CHANCE, NEXT, REWARD, ENDS = range(4)  # the last axis of a table of states × actions × outcomes
_STARTS, _OUTCOMES, _REWARD_NOISE, _ROWS = range(4)  # config; a state's row is what it shows, then its table
_MOVES = np.array([(0, 1), (1, 0), (0, -1), (-1, 0)])


def random_mdp(
    states: int = 50, actions: int = 4, branching: int = 3, reward_noise: float = 0.0, layout: int = 0
) -> Dynamics:
    """A Garnet: each action leads to `branching` random states, and pays a mean reward drawn once."""
    rng = np.random.default_rng(layout)
    table = np.zeros((states, actions, branching, 4))
    table[..., CHANCE] = rng.dirichlet(np.ones(branching), (states, actions))
    table[..., NEXT] = rng.random((states, actions, states)).argsort()[..., :branching]
    table[..., REWARD] = rng.normal(size=(states, actions, 1))
    return from_table(table, np.arange(states), spaces.Discrete(states), states, reward_noise)


def grid_world(
    size: int = 8, slip: float = 0.0, walls: float = 0.2, sparse: bool = False, view: str = "index", layout: int = 0
) -> Dynamics:
    """From one corner to the other. Each step costs 1 or, if `sparse`, only the goal pays."""
    cells = np.argwhere(_open_cells(size, walls, np.random.default_rng(layout)))
    index = np.full((size + 2, size + 2), -1)
    index[tuple(cells.T + 1)] = np.arange(len(cells))
    reached = index[tuple(np.moveaxis(cells[:, None] + 1 + _MOVES, 2, 0))]
    reached = np.where(reached < 0, np.arange(len(cells))[:, None], reached)
    table = np.zeros((len(cells), 4, 4, 4))
    table[..., CHANCE] = slip / 4 + (1 - slip) * np.eye(4)
    table[..., NEXT] = reached[:, None, :]
    table[..., ENDS] = table[..., NEXT] == len(cells) - 1
    table[..., REWARD] = table[..., ENDS] if sparse else -1
    views, space = {
        "index": (np.arange(len(cells)), spaces.Discrete(len(cells))),
        "cell": (cells, spaces.MultiDiscrete([size, size])),
        "position": (cells, box([0, 0], [size - 1, size - 1])),
    }[view]
    return from_table(table, views, space, starts=1)


def from_table(
    table: NDArray[Any], views: NDArray[Any], space: spaces.Space[Any], starts: int, reward_noise: float = 0
) -> Dynamics:
    """Episodes begin in one of the first `starts` states."""
    states, actions, outcomes, _ = table.shape
    rows = np.hstack([views.reshape(states, -1), table.reshape(states, -1)])
    config = np.concatenate([[starts, outcomes, reward_noise], rows.ravel()])
    return Dynamics(_reset, _step, space, spaces.Discrete(actions), 1, config)


def _open_cells(size: int, walls: float, rng: np.random.Generator) -> NDArray[np.bool_]:
    for _ in range(10_000):
        regions, _count = label(rng.random((size, size)) >= walls)
        if regions[0, 0] == regions[-1, -1] != 0:
            return regions == regions[0, 0]
    raise ValueError(f"walls={walls} leaves no way across the grid")


@helper
def _row(sim: Sim) -> int:
    width = len(sim.observation) + 4 * len(sim.mask) * int(sim.config[_OUTCOMES])
    return _ROWS + int(sim.state[0]) * width


@helper
def _enter(sim: Sim, state: float) -> None:
    sim.state[0] = state
    row = _row(sim)
    for i in range(len(sim.observation)):
        sim.observation[i] = sim.config[row + i]


@kernel
def _reset(sim: Sim) -> None:
    _enter(sim, np.floor(sim.rng.random() * sim.config[_STARTS]))


@kernel
def _step(sim: Sim) -> tuple[float, int]:
    config, outcomes = sim.config, int(sim.config[_OUTCOMES])
    at = _row(sim) + len(sim.observation) + 4 * outcomes * int(sim.action[0])
    draw = sim.rng.random()
    for _ in range(outcomes - 1):
        draw -= config[at + CHANCE]
        if draw < 0:
            break
        at += 4
    _enter(sim, config[at + NEXT])
    noise = config[_REWARD_NOISE] * sim.rng.standard_normal() if config[_REWARD_NOISE] else 0.0
    return config[at + REWARD] + noise, TERMINATED if config[at + ENDS] else RUNNING
