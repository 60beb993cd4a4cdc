"""How often a planted mistake is found, and a sound task accused: diagnosis.py [SECONDS] [WORD]...

Each task gets `advisor diagnose` on one core. Those of other packages need `knowledge_base/packages.txt`.
"""

import sys
from collections import Counter
from functools import partial

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from advisor.api.searching import tune
from advisor.execution.workers import Workers
from advisor.study.outside_tasks import outside_tasks
from advisor.tuning.request import Request

OUTSIDE = {task.env_spec.name: task for task in outside_tasks()}
# By their authors' descriptions, these show their whole state and have none of the mistakes.
SOUND = [
    *("GridWorld", "Cliff", "FrozenLake", "Taxi", "PuddleWorld", "Catch", "Blackjack", "LinearQuadratic"),
    *("MountainCar", "CartPole", "Acrobot", "Pendulum", "Inventory", "QueueAdmission", "MachineReplacement"),
    *("Pricing", "Thermostat", "Reservoirs", "DrugDosing", "Fishery", "Steering", "Arm", "Lander", "Garnet"),
    *("LunarLander-v3", "Hopper-v5", "Reacher-v5", "Swimmer-v5", "Ant-v5", "minatar/breakout"),
    *("gymnasium-robotics/PointMaze_UMaze-v3", "mo-gymnasium/four-room-v0", "gym-simplegrid/SimpleGrid-8x8-v0"),
]


def make(name):
    return OUTSIDE[name].make() if name in OUTSIDE else gym.make(f"advisor/{name}-v0")


class Planted(gym.Wrapper):
    def __init__(self, name):
        super().__init__(gym.wrappers.FlattenObservation(make(name)))
        self.observation_space = spaces.Box(-np.inf, np.inf, self.observation_space.shape, np.float64)
        self.is_discrete = isinstance(self.action_space, spaces.Discrete)

    def reset(self, *, seed=None, options=None):
        self.steps, (self.seen, info) = 0, self.env.reset(seed=seed, options=options)
        self.begin()
        return self.shown(), info

    def step(self, action):
        self.steps, self.before = self.steps + 1, self.seen
        self.seen, *outcome = self.env.step(self.passed(action))
        outcome = self.changed(action, *outcome)
        return self.shown(), *outcome

    def push(self, action):
        """From -1 to 1."""
        space = self.env.action_space
        return 2 * action / (space.n - 1) - 1 if self.is_discrete else action[0] / space.high[0]

    def begin(self):
        pass

    def passed(self, action):
        return action

    def shown(self):
        return np.array(self.seen, float)

    def changed(self, _action, *outcome):
        return outcome


class RewardLoop(Planted):
    def changed(self, _action, _reward, terminated, truncated, info):
        has_moved = np.any(np.abs(self.seen - self.before) > 1e-3)
        return 0.2 * has_moved + terminated, terminated, truncated, {"is_success": terminated}


class EndingPays(Planted):
    def begin(self):
        self.run = 0

    def changed(self, action, reward, terminated, truncated, info):
        self.run = self.run + 1 if self.push(action) > 0.3 else 0
        return min(reward, 0) - 0.5, terminated or self.run == 4, truncated, {"crashed": self.run == 4}


class ConstantSuffices(Planted):
    def changed(self, action, reward, *rest):
        return 0.01 * np.tanh(reward) + self.push(action), *rest


class HiddenState(Planted):
    def begin(self):
        self.bias = self.np_random.uniform(-1, 1)

    def passed(self, action):
        return (action + self.bias * self.action_space.high) / 2

    def changed(self, _action, reward, terminated, truncated, info):
        return reward, terminated, truncated, info | {"bias": self.bias}


class DeadAction(Planted):
    def __init__(self, name):
        super().__init__(name)
        own = self.action_space
        if self.is_discrete:
            self.action_space = spaces.Discrete(own.n + 1)
        else:
            self.action_space = spaces.Box(np.append(own.low, -1), np.append(own.high, 1), dtype=np.float64)

    def passed(self, action):
        return action % self.env.action_space.n if self.is_discrete else action[:-1].astype(np.float32)


class DisguisedTimeLimit(Planted):
    def changed(self, _action, reward, terminated, truncated, info):
        return reward, terminated or truncated or self.steps == 50, False, info


class ResetLeak(Planted):
    heat = 0.0

    def changed(self, action, reward, *rest):
        self.heat += 0.05 * (self.push(action) - self.heat)
        return reward - abs(self.heat), *rest


class OneScenario(Planted):
    PRICES = np.random.default_rng(0).normal(size=3000).cumsum()

    def __init__(self, name):
        super().__init__(name)
        self.observation_space = spaces.Box(-np.inf, np.inf, (self.observation_space.shape[0] + 1,), np.float64)

    def shown(self):
        return np.append(self.seen, self.PRICES[self.steps])


GRID, MAZE, ROOMS = SOUND[-1], SOUND[-3], SOUND[-2]
PLANTED = {
    "reward-loop": (RewardLoop, ["GridWorld", "PuddleWorld", "WindyGrid", GRID]),
    "ending-pays": (EndingPays, ["Pendulum", "MountainCar", "LinearQuadratic", "Reacher-v5"]),
    "constant-suffices": (ConstantSuffices, ["Pendulum", "Inventory", "Arm", "Swimmer-v5"]),
    "hidden-state": (HiddenState, ["Pendulum", "LinearQuadratic", "Reacher-v5", MAZE]),
    "dead-action": (DeadAction, ["CartPole", "Fishery", "Hopper-v5", ROOMS]),
    "disguised-time-limit": (DisguisedTimeLimit, ["Pendulum", "Fishery", "Swimmer-v5", ROOMS]),
    "reset-leak": (ResetLeak, ["Acrobot", "Reservoirs", "LunarLander-v3", "minatar/breakout"]),
    "one-scenario": (OneScenario, ["Pendulum", "Inventory", "Reacher-v5", ROOMS]),
}


def diagnosed(label, factory, seconds):
    with Workers(0) as workers:
        review = tune(workers, Request(env=factory, budget=seconds, diagnoses=True)).review
    print(f"{label}: {[finding[:2] for finding in review.findings]}, untold {review.untold}", flush=True)
    return {finding.kind for finding in review.findings}, review.untold


def main(seconds=6, *words):
    def is_wanted(label):
        return not words or any(word in label for word in words)

    counts = Counter()
    for kind, (wrapper, names) in PLANTED.items():
        for name in (name for name in names if is_wanted(f"{kind} in {name}")):
            found, untold = diagnosed(f"{kind} in {name}", partial(wrapper, name), float(seconds))
            counts["found" if kind in found else "too short to tell" if kind in untold else "missed"] += 1
    for name in (name for name in SOUND if is_wanted(f"sound {name}")):
        counts["accused" if diagnosed(f"sound {name}", partial(make, name), float(seconds))[0] else "cleared"] += 1
    print(dict(counts))


if __name__ == "__main__":
    main(*sys.argv[1:])
