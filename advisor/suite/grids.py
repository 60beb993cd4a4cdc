"""Walks on a grid. `view` is "index", "cell" (a MultiDiscrete) or "position" (a Box)."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray
lazy from scipy.ndimage import label

from advisor.suite.dynamics import Dynamics, box
from advisor.suite.tables import Outcome, from_rule

Cell = tuple[int, ...]  # row, column, and whatever is carried

_MOVES = [(0, 1), (1, 0), (0, -1), (-1, 0)]


def grid_world(
    size: int = 8, slip: float = 0.0, walls: float = 0.2, sparse: bool = False, view: str = "index", layout: int = 0
) -> Dynamics:
    """From one corner to the other. Each step costs 1 or, if `sparse`, only the goal pays."""
    free, goal = _connected(size, walls, layout), (size - 1, size - 1)

    def arrive(here: Cell, there: Cell) -> tuple[Cell | None, float]:
        return None if there == goal else there if free[there] else here, float(there == goal) if sparse else -1.0

    return _walk((size, size), (0, 0), arrive, slip, view)


def key_maze(size: int = 7, slip: float = 0.0, walls: float = 0.2, view: str = "cell", layout: int = 0) -> Dynamics:
    """The goal in the far corner pays only after the key, in the open cell nearest another corner, is fetched."""
    free, goal = _connected(size, walls, layout), (size - 1, size - 1)
    key = min(map(tuple, np.argwhere(free)[1:-1].tolist()), key=lambda cell: cell[1] - cell[0])

    def arrive(here: Cell, there: Cell) -> tuple[Cell | None, float]:
        if there == goal and here[2]:
            return None, 1.0
        return (*there, int(here[2] or there == key)) if free[there] else here, -0.002

    return _walk((size, size, 2), (0, 0, 0), arrive, slip, view)


def windy_grid(slip: float = 0.0, strength: int = 1, view: str = "index") -> Dynamics:
    """Sutton and Barto's example 6.5."""
    wind = [strength * gust for gust in (0, 0, 0, 1, 1, 1, 2, 2, 1, 0)]

    def arrive(here: Cell, there: Cell) -> tuple[Cell | None, float]:
        return None if there == (3, 7) else there, -1.0

    return _walk((7, 10), (3, 0), arrive, slip, view, lambda here: wind[here[1]])


def cliff(width: int = 12, slip: float = 0.0, view: str = "index") -> Dynamics:
    """Sutton and Barto's example 6.6."""

    def arrive(_here: Cell, there: Cell) -> tuple[Cell | None, float]:
        if there[0] == 3 and 0 < there[1] < width - 1:
            return (3, 0), -100.0
        return None if there == (3, width - 1) else there, -1.0

    return _walk((4, width), (3, 0), arrive, slip, view)


def dyna_maze(view: str = "index") -> Dynamics:
    """Sutton and Barto's example 8.1."""
    walls = {(1, 2), (2, 2), (3, 2), (0, 7), (1, 7), (2, 7), (4, 5)}

    def arrive(here: Cell, there: Cell) -> tuple[Cell | None, float]:
        return None if there == (0, 8) else here if there in walls else there, float(there == (0, 8))

    return _walk((6, 9), (2, 0), arrive, 0.0, view)


def _walk(
    shape: tuple[int, ...],
    start: Cell,
    arrive: Callable[[Cell, Cell], tuple[Cell | None, float]],
    slip: float,
    view: str,
    lift: Callable[[Cell], int] = lambda _here: 0,
) -> Dynamics:
    """With probability `slip` the move is a random one."""

    def rule(here: Cell, action: int) -> Iterator[Outcome]:
        for move, (down, right) in enumerate(_MOVES):
            there = min(max(here[0] + down - lift(here), 0), shape[0] - 1), min(max(here[1] + right, 0), shape[1] - 1)
            yield slip / 4 + (1 - slip) * (move == action), *arrive(here, there)

    views: dict[str, Any] = {
        "index": None,
        "cell": spaces.MultiDiscrete(list(shape)),
        "position": box(np.zeros(len(shape)), np.array(shape) - 1),
    }
    return from_rule([start], len(_MOVES), rule, views[view])


def _connected(size: int, walls: float, layout: int) -> NDArray[np.bool_]:
    rng = np.random.default_rng(layout)
    for _ in range(10_000):
        regions, _count = label(rng.random((size, size)) >= walls)
        if regions[0, 0] == regions[-1, -1] != 0:
            return regions == regions[0, 0]
    raise ValueError(f"walls={walls} leaves no way across the grid")
