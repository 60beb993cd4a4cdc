"""Choices without consequences for the state."""

from dataclasses import replace

import numpy as np
from gymnasium import spaces

from advisor.envs.simulator import RUNNING, Sim
from advisor.kernels import kernel
from advisor.suite.dynamics import Dynamics, from_box, reset_in_box, show_state, symmetric_box
from advisor.suite.tables import from_rule


def bandit(arms: int = 10, noise: float = 1.0, layout: int = 0, bernoulli: bool = False) -> Dynamics:
    """Sutton and Barto's ten-armed testbed, or arms that each pay 1 with their own probability."""
    if bernoulli:
        probabilities = np.random.default_rng(layout).random(arms)
        return from_rule([0], arms, lambda _, arm: [(probabilities[arm], 0, 1.0), (1 - probabilities[arm], 0, 0.0)])
    means = np.random.default_rng(layout).normal(size=arms)
    return from_rule([0], arms, lambda _, arm: [(1, 0, means[arm])], reward_noise=noise)


def contextual_bandit(dimension: int = 8, arms: int = 5, noise: float = 0.5, layout: int = 0) -> Dynamics:
    """Each arm pays a linear function of a fresh context."""
    rng = np.random.default_rng(layout)
    slopes = rng.normal(size=(arms, dimension)) * (3 / dimension) ** 0.5
    space, config = symmetric_box(np.ones(dimension)), [noise, *slopes.ravel()]
    best = float((rng.uniform(-1, 1, (50_000, dimension)) @ slopes.T).max(axis=1).mean())
    task = from_box(_contextual_step, space, spaces.Discrete(arms), config, [(-1, 1)] * dimension)
    return replace(task, optimum=lambda limit: limit * best)


def drifting_bandit(arms: int = 4, drift: float = 0.2, noise: float = 0.3) -> Dynamics:
    """The arms' means wander unseen. An observation is what each arm last paid."""
    starts = [(0.0, 0.0)] * arms + [(-1.7, 1.7)] * arms
    task = from_box(_drifting_step, symmetric_box(np.full(arms, np.inf)), spaces.Discrete(arms), [drift, noise], starts)
    return replace(task, markov=False)


@kernel
def _contextual_step(sim: Sim) -> tuple[float, int]:
    reward, slopes = sim.config[0] * sim.rng.standard_normal(), sim.config[1 + int(sim.action[0]) * len(sim.state) :]
    for i in range(len(sim.state)):
        reward += slopes[i] * sim.state[i]
    reset_in_box(sim)
    return reward, RUNNING


@kernel
def _drifting_step(sim: Sim) -> tuple[float, int]:
    drift, arm, means = sim.config[0], int(sim.action[0]), sim.state[len(sim.observation) :]
    sim.state[arm] = means[arm] + sim.config[1] * sim.rng.standard_normal()
    for i in range(len(means)):
        means[i] = np.sqrt(1 - drift**2) * means[i] + drift * sim.rng.standard_normal()
    show_state(sim)
    return sim.state[arm], RUNNING
