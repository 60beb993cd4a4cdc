"""Tasks with what the rest of the suite lacks: long memory, goals, grids, distractors, long delays, sparse rewards.

The first three are Python environments, since a compiled task has a flat observation.
"""

from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.wrappers import TimeLimit

from advisor.envs.spec import EnvSpec, find

type Step = tuple[Any, float, bool, bool, dict[str, Any]]

_MOVES = np.array([(0, 1), (1, 0), (0, -1), (-1, 0)])
_LIMIT = 50


class Cue(gym.Env[Any, Any]):
    """One cue shows once. Noise follows, and naming the cue `delay` steps later earns 1."""

    def __init__(self, delay: int = 50, cues: int = 4) -> None:
        self.delay, self.cues = delay, cues
        self.observation_space, self.action_space = spaces.Box(-1, 1, (cues + 2,)), spaces.Discrete(cues)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.cue, self.steps = int(self.np_random.integers(self.cues)), 0
        return self._observe(), {}

    def step(self, action: Any) -> Step:
        is_asked, self.steps = self.steps == self.delay, self.steps + 1
        return self._observe(), float(is_asked and action == self.cue), is_asked, False, {}

    def _observe(self) -> Any:
        seen = np.zeros(self.cues + 2, np.float32)
        seen[self.cue], seen[-2], seen[-1] = self.steps == 0, self.steps == self.delay, self.np_random.uniform(-1, 1)
        return seen


class Reach(gym.Env[Any, Any]):
    """Move a point to a goal. Each step costs 1 unless it ends within `radius` of the goal."""

    def __init__(self, dimension: int, radius: float, discrete: bool = False) -> None:
        self.dimension, self.radius, self.discrete = dimension, radius, discrete
        place = spaces.Box(-1, 1, (dimension,), np.float64)
        self.observation_space = spaces.Dict(observation=place, achieved_goal=place, desired_goal=place)
        self.action_space = spaces.Discrete(2 * dimension + 1) if discrete else spaces.Box(-1, 1, (dimension,))
        self._moves = np.vstack([np.eye(dimension), -np.eye(dimension), np.zeros(dimension)])

    def compute_reward(self, achieved: Any, desired: Any, _info: Any) -> Any:
        return -1.0 * (np.linalg.norm(achieved - desired, axis=-1) > self.radius)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.place, self.goal = self.np_random.uniform(-1, 1, (2, self.dimension))
        return self._observe(), {}

    def step(self, action: Any) -> Step:
        self.place = (self.place + 0.15 * (self._moves[action] if self.discrete else action)).clip(-1, 1)
        return self._observe(), float(self.compute_reward(self.place, self.goal, {})), False, False, {}

    def _observe(self) -> Any:
        return {"observation": self.place, "achieved_goal": self.place, "desired_goal": self.goal}


class Collect(gym.Env[Any, Any]):
    """Gather coins among hazards, all placed anew in each episode, and seen as an image with three channels."""

    def __init__(self, size: int, coins: int, hazards: int = 0) -> None:
        self.size, self.coins, self.hazards = size, coins, hazards
        self.observation_space, self.action_space = spaces.MultiBinary((size, size, 3)), spaces.Discrete(4)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        cells = self.np_random.choice(self.size**2, 1 + self.coins + self.hazards, replace=False)
        self.grid, channels = np.zeros((self.size, self.size, 3), np.int8), [0] + [1] * self.coins + [2] * self.hazards
        self.grid.reshape(-1, 3)[cells, channels] = 1
        self.place = divmod(int(cells[0]), self.size)
        return self.grid.copy(), {}

    def step(self, action: Any) -> Step:
        self.grid[*self.place, 0] = 0
        self.place = tuple((self.place + _MOVES[action]).clip(0, self.size - 1))
        _, coin, hazard = self.grid[self.place].tolist()
        self.grid[*self.place, :2] = 1, 0
        return self.grid.copy(), float(coin - hazard), bool(hazard), False, {}


_HOSTED: dict[type, list[tuple[Any, ...]]] = {
    Cue: [(2, 4), (3, 8), (6, 4), (12, 2), (20, 4), (40, 4)],
    Reach: [(1, 0.1), (2, 0.1), (3, 0.2), (4, 0.4), (2, 0.5), (2, 0.12, True), (3, 0.25, True)],
    Collect: [(4, 2), (5, 4, 2), (6, 1), (7, 8, 4), (8, 3), (10, 15, 8), (12, 30)],
}
_COMPILED: list[tuple[str, dict[str, Any]]] = [
    ("Recall", {"delay": 8, "cues": 3}),
    ("Recall", {"delay": 5, "irrelevant": 4}),
    *((family, {"irrelevant": 60}) for family in ("CartPole", "Inventory", "Pricing", "Acrobot", "PuddleWorld")),
    ("Catch", {"irrelevant": 30}),
    *((family, {"reward_delay": 15}) for family in ("Pendulum", "Steering", "Thermostat")),
    *((family, {"reward_every": 25}) for family in ("Arm", "Inventory", "LinearQuadratic")),
    ("DeepSea", {"depth": 16}),
    ("DeepSea", {"depth": 9, "irrelevant": 4}),
    ("KeyMaze", {"size": 12, "view": "position"}),
    ("KeyMaze", {"size": 9, "irrelevant": 4}),
    ("GridWorld", {"size": 24, "sparse": True, "view": "position"}),
    ("GridWorld", {"size": 14, "sparse": True, "irrelevant": 4, "view": "position"}),
]


def _make(kind: type, arguments: tuple[Any, ...]) -> Any:
    return TimeLimit(kind(*arguments), _LIMIT)


def mechanism_tasks() -> list[EnvSpec]:
    hosted = [
        EnvSpec(" ".join([kind.__name__, *map(str, arguments)]), partial(_make, kind, arguments))
        for kind, variants in _HOSTED.items()
        for arguments in variants
    ]
    return hosted + [find(f"advisor/{family}-v0", options) for family, options in _COMPILED]


def group_of(name: str) -> str | None:
    """Of one of the Python environments."""
    kind = name.split()[0]
    return {"Cue": "recall", "Reach": "reach", "Collect": "collect"}.get(kind) if kind != name else None
