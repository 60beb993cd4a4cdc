"""Our adapters as Gymnasium wrappers. Exported scripts hold their source, so they must stand alone."""

from collections import deque
from typing import Any

import gymnasium as gym
import numpy as np


class Inputs(gym.ObservationWrapper):
    """Scaled numbers, then a one-hot block for each category."""

    def __init__(self, env: gym.Env, paths: list, numbers: list, categories: list) -> None:
        super().__init__(env)
        self.paths, self.categories = paths, categories
        places, self.centre, self.gain, self.limit = np.reshape(numbers, (-1, 4)).T
        self.places, size = places.astype(int), len(numbers) + sum(count for *_, count in categories)
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (size,), np.float32)

    def observation(self, observation: Any) -> np.ndarray:
        parts = []
        for path in self.paths:
            part = observation
            for key in path:
                part = part[key]
            parts.append(np.ravel(part))
        flat = np.concatenate(parts, dtype=float)
        numbers = np.clip((flat[self.places] - self.centre) * self.gain, -self.limit, self.limit)
        blocks = [np.arange(count) == flat[place] - first for place, first, count in self.categories]
        return np.concatenate([numbers, *blocks], dtype=np.float32)


class Actions(gym.ActionWrapper):
    """Choices count from 0, and numbers run from -1 to 1."""

    def __init__(self, env: gym.Env, space: gym.Space, units: list) -> None:
        super().__init__(env)
        self.action_space, self.units = space, np.transpose(units)

    def action(self, action: Any) -> Any:
        (offset, gain, low, high, whole), own = self.units, self.env.action_space
        values = np.clip(offset + gain * np.ravel(action), low, high)
        return np.where(whole, np.rint(values), values).astype(own.dtype).reshape(own.shape or ())[()]


class History(gym.Wrapper):
    """The last few observations, newest first, each with the action before it."""

    def __init__(self, env: gym.Env, length: int, levels: list) -> None:
        super().__init__(env)
        self.frames, self.levels = deque[np.ndarray](maxlen=length), np.array(levels)
        size = len(self.frame(env.observation_space.sample(), 0 * self.levels))
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (length * size,), np.float32)

    def frame(self, observation: np.ndarray, action: Any) -> np.ndarray:
        action, many = np.ravel(action), self.levels > 2
        numbers = np.where(self.levels, 2 * action - (self.levels == 2), action)[~many]
        blocks = [np.arange(count) == value for count, value in zip(self.levels[many], action[many], strict=True)]
        return np.concatenate([observation, numbers, *blocks], dtype=np.float32)

    def reset(self, **options: Any) -> tuple:
        observation, info = self.env.reset(**options)
        self.frames.extend([self.frame(observation, 0 * self.levels)] * (self.frames.maxlen or 0))
        return np.concatenate(self.frames), info

    def step(self, action: Any) -> tuple:
        observation, *outcome = self.env.step(action)
        self.frames.appendleft(self.frame(observation, action))
        return np.concatenate(self.frames), *outcome


class ActionGrid(gym.ActionWrapper):
    """One choice among the rows of a table of actions."""

    def __init__(self, env: gym.Env, grid: list) -> None:
        super().__init__(env)
        self.action_space, self.grid = gym.spaces.Discrete(len(grid)), np.array(grid)

    def action(self, action: Any) -> np.ndarray:
        return self.grid[action]


class OrderedActions(gym.ActionWrapper):
    """Each choice as a number from -1 to 1, which is rounded."""

    def __init__(self, env: gym.Env, levels: list) -> None:
        super().__init__(env)
        self.action_space, self.levels = gym.spaces.Box(-1, 1, (len(levels),), np.float32), np.array(levels)

    def action(self, action: Any) -> np.ndarray:
        return np.where(self.levels, np.rint((action + 1) / 2 * (self.levels - 1)), action)


class ActionRepeat(gym.Wrapper):
    """Holds each action for some steps, and adds up their rewards."""

    def __init__(self, env: gym.Env, steps: int) -> None:
        super().__init__(env)
        self.steps = steps

    def step(self, action: Any) -> tuple:
        total = 0.0
        for _ in range(self.steps):
            observation, reward, terminated, truncated, info = self.env.step(action)
            total += np.asarray(reward).item()
            if terminated or truncated:
                break
        return observation, total, terminated, truncated, info


class ResetOptions(gym.Wrapper):
    def __init__(self, env: gym.Env, options: dict[str, Any]) -> None:
        super().__init__(env)
        self.options = options

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        return self.env.reset(seed=seed, options=dict(self.options))
