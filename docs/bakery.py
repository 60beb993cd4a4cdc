"""The tutorial's environments: each evening a bakery decides how many loaves to bake for the next day."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces

DAYS = 28


def sales_of(year):
    """Stands in for the bakery's books: each day's forecast of sunshine, and the loaves that customers asked for."""
    rng = np.random.default_rng(year)
    sun = rng.random(365)
    weekend = np.arange(365) % 7 >= 5
    return sun, weekend, rng.poisson(40 + 40 * sun + 30 * weekend)


class Bakery(gym.Env):
    observation_space = spaces.Dict({"sun": spaces.Box(0, 1, ()), "weekend": spaces.Discrete(2)})
    action_space = spaces.Box(0, 150, (1,))

    def __init__(self, years=(2021, 2022, 2023, 2024)):
        self.books = [sales_of(year) for year in years]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        year, self.first = self.choose_month()
        (self.sun, self.weekend, self.demand), self.day = self.books[year], self.first
        return self.observe(), {}

    def step(self, action):
        baked, demand = float(action[0]), self.demand[self.day]
        sold, self.day = min(baked, demand), self.day + 1
        info = {"waste": baked - sold, "turned_away": demand - sold}
        return self.observe(), 3 * sold - baked, False, self.day == self.first + DAYS, info

    def choose_month(self):
        return self.np_random.integers(len(self.books)), self.np_random.integers(365 - DAYS)

    def observe(self):
        return {"sun": np.array(self.sun[self.day], np.float32), "weekend": int(self.weekend[self.day])}


class FirstBakery(Bakery):
    """As it was first written: it always plays the first month of the books."""

    def choose_month(self):
        return 0, 0


def present_rule(observation):
    return np.array([95.0 if observation["weekend"] else 65.0])
