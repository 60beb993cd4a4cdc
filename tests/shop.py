"""A task whose every argument shows in its return."""

import gymnasium as gym
import numpy as np


class Shop(gym.Env):
    """Ten times, say whether a reading is in the upper half of its range. Each right answer pays `price`."""

    action_space = gym.spaces.Discrete(2)
    DAYS = 10

    def __init__(self, price=1.0, base=0.0, bounded=True, **others):
        self.price, self.base, self.others = price, base, others
        low, high = (base, base + 1) if bounded else (-np.inf, np.inf)
        self.observation_space = gym.spaces.Box(low, high, (1,), np.float64)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.read(), {}

    def step(self, action):
        reward = self.price * float(action == (self.reading > 0.5))
        self.steps += 1
        return self.read(), reward, False, self.steps >= self.DAYS, {}

    def read(self):
        self.reading = self.np_random.random()
        return np.array([self.base + self.reading])


class Locked(Shop):
    def __init__(self, password, **others):
        if password != "hunter2#x":
            raise PermissionError(f"{password} was refused")
        super().__init__(**others)


class Endless(Shop):
    DAYS = np.inf


def make(**arguments):
    return Shop(**arguments)


def limited():
    return gym.wrappers.TimeLimit(Endless(), 10)
