"""Small tasks that each isolate one difficulty: deep exploration, memory, or many inputs."""

from collections.abc import Iterator

import numpy as np
from gymnasium import spaces

from advisor.suite.dynamics import Dynamics
from advisor.suite.tables import Outcome, from_rule


def chain(length: int = 6, slip: float = 0.2) -> Dynamics:
    """Going back pays a little at once, and the far end much more (Strens 2000)."""

    def rule(place: int, action: int) -> Iterator[Outcome]:
        onward = 1 - slip if action else slip
        yield onward, min(place + 1, length - 1), 10.0 * (place == length - 1)
        yield 1 - onward, 0, 2.0

    return from_rule([0], 2, rule)


def deep_sea(depth: int = 8, layout: int = 0) -> Dynamics:
    """Only swimming right at every depth, at a small cost, finds the treasure (Osband et al. 2020)."""
    right = np.random.default_rng(layout).integers(2, size=(depth, depth))

    def rule(cell: tuple[int, int], action: int) -> Iterator[Outcome]:
        (row, column), rightward = cell, bool(action == right[cell])
        following = (row + 1, column + 1 if rightward else max(column - 1, 0)) if row < depth - 1 else None
        yield 1, following, rightward * ((column == depth - 1) - 0.01 / depth)

    return from_rule([(0, 0)], 2, rule, spaces.MultiDiscrete([depth, depth]))


def recall(delay: int = 2, cues: int = 2) -> Dynamics:
    """Name the cue that was shown `delay` steps ago. An observation is the cue or a blank, and the time."""

    def rule(state: tuple[int, int], action: int) -> Iterator[Outcome]:
        cue, time = state
        yield (1, (cue, time + 1), 0.0) if time < delay else (1, None, float(action == cue))

    space = spaces.MultiDiscrete([cues + 1, delay + 1])
    return from_rule([(cue, 0) for cue in range(cues)], cues, rule, space, lambda s: (cues if s[1] else s[0], s[1]))


def catch(rows: int = 10, columns: int = 10) -> Dynamics:
    """Move a paddle under a falling ball, seen as a binary grid."""

    def rule(state: tuple[int, int, int], action: int) -> Iterator[Outcome]:
        row, column, paddle = state[0] + 1, state[1], min(max(state[2] + action - 1, 0), columns - 1)
        yield (1, (row, column, paddle), 0.0) if row < rows - 1 else (1, None, 1.0 if paddle == column else -1.0)

    def view(state: tuple[int, int, int]) -> np.ndarray:
        return _lit((rows, columns), state[:2], (rows - 1, state[2]))

    starts = [(0, column, columns // 2) for column in range(columns)]
    return from_rule(starts, 3, rule, spaces.MultiBinary(rows * columns), view)


def crossing(lanes: int = 8, width: int = 12, layout: int = 0) -> Dynamics:
    """Cross lanes of circling cars, seen as a binary grid. A hit ends the episode."""
    rng = np.random.default_rng(layout)
    firsts, speeds = rng.integers(width, size=(lanes, 3)), rng.choice([-1, 1], (lanes, 1))

    def cars(time: int) -> list[tuple[int, int]]:
        return [(lane + 1, int(x)) for lane, row in enumerate((firsts + speeds * time) % width) for x in row]

    def rule(state: tuple[int, int], action: int) -> Iterator[Outcome]:
        lane, time = max(state[0] + action - 1, 0), (state[1] + 1) % width
        hit = (lane, width // 2) in cars(time)
        yield 1, None if hit or lane > lanes else (lane, time), -0.2 if hit else 1.0 if lane > lanes else -0.01

    def view(state: tuple[int, int]) -> np.ndarray:
        return _lit((lanes + 1, width), (state[0], width // 2), *cars(state[1]))

    return from_rule([(0, time) for time in range(width)], 3, rule, spaces.MultiBinary((lanes + 1) * width), view)


def _lit(shape: tuple[int, int], *cells: tuple[int, int]) -> np.ndarray:
    grid = np.zeros(shape)
    grid[tuple(zip(*cells, strict=True))] = 1
    return grid.ravel()
