"""Python environments for the benchmarks. Peers load this file too, so it needs only Gymnasium."""

import gymnasium as gym
import numpy as np


def hosted(name):
    """A wrapper that changes nothing, and so keeps a compiled twin from standing in."""

    class Hosted(gym.Wrapper):
        def __init__(self):
            super().__init__(gym.make(name))
            self.step = self.env.step

    return Hosted


MountainCar, Pendulum, CartPole = hosted("MountainCar-v0"), hosted("Pendulum-v1"), hosted("CartPole-v1")


class Idle(gym.Env):
    """Does next to nothing, so that what remains is the cost of hosting it."""

    def __init__(self, inputs=8, continuous=False):
        self.observation_space = gym.spaces.Box(-1, 1, (inputs,), np.float32)
        self.action_space = gym.spaces.Box(-2, 2, (2,), np.float32) if continuous else gym.spaces.Discrete(3)
        self.observation = np.zeros(inputs, np.float32)

    def reset(self, *, seed=None, options=None):
        return self.observation, {}

    def step(self, action):
        return self.observation, 0.0, False, False, {}


class Wide(gym.Env):
    """100 inputs: a point in 4 dimensions, seen through a random projection, is to be steered to the origin."""

    def __init__(self, continuous=False):
        self.observation_space = gym.spaces.Box(-10, 10, (100,), np.float32)
        self.action_space = gym.spaces.Box(-1, 1, (4,), np.float32) if continuous else gym.spaces.Discrete(8)
        self.projection = np.random.default_rng(0).normal(size=(100, 4)).astype(np.float32)
        self.pushes = None if continuous else np.vstack([np.eye(4), -np.eye(4)]).astype(np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.point, self.steps = self.np_random.uniform(-1, 1, 4).astype(np.float32), 0
        return self.projection @ self.point, {}

    def step(self, action):
        self.point = 0.98 * self.point + 0.1 * (action if self.pushes is None else self.pushes[action])
        self.steps += 1
        return self.projection @ self.point, -float(self.point @ self.point), False, self.steps >= 100, {}


def wide_continuous():
    return Wide(continuous=True)
