"""Environments for deep.py that have no Gymnasium id of their own."""

import gymnasium as gym
import numpy as np


def minatar(game):
    from minatar.gym import BaseEnv

    return BaseEnv(game, use_minimal_action_set=True)


def breakout():
    return minatar("breakout")


def space_invaders():
    return minatar("space_invaders")


class Cue(gym.Env):
    """One of four cues shows once. Noise follows, and naming the cue `delay` steps later earns 1."""

    def __init__(self, delay=50):
        self.delay, self.action_space = delay, gym.spaces.Discrete(4)
        self.observation_space = gym.spaces.Box(-1, 1, (6,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue, self.steps = int(self.np_random.integers(4)), 0
        return self._observe(), {}

    def step(self, action):
        is_asked, self.steps = self.steps == self.delay, self.steps + 1
        return self._observe(), float(is_asked and action == self.cue), is_asked, False, {}

    def _observe(self):
        seen = np.zeros(6, np.float32)
        seen[self.cue], seen[4], seen[5] = self.steps == 0, self.steps == self.delay, self.np_random.uniform(-1, 1)
        return seen
