"""Managing a noisy process. The models are simple ones of their fields, in units near 1."""

import math

import numpy as np
from gymnasium import spaces

from advisor.envs.simulator import RUNNING, TERMINATED, Sim
from advisor.kernels import helper, kernel
from advisor.kernels.vectormath import clip
from advisor.suite.dynamics import Dynamics, box, from_box, show_state, symmetric_box


def thermostat(rooms: int = 3, discrete: bool = True, noise: float = 0.2) -> Dynamics:
    """Keep a row of rooms at 21 degrees through a day's weather. State: time of day, outside, each room."""
    observations = box([0, -30, *[-30] * rooms], [1, 40, *[60] * rooms])
    actions = spaces.MultiDiscrete([2] * rooms) if discrete else symmetric_box(np.ones(rooms))
    return from_box(_thermostat_step, observations, actions, [noise], [(0, 1), (0, 10), *[(14, 24)] * rooms])


def reservoirs(dams: int = 3, noise: float = 0.5) -> Dynamics:
    """Release water down a cascade for power, without flooding. State: season, each level."""
    observations = box(np.zeros(dams + 1), np.ones(dams + 1))
    return from_box(
        _reservoir_step, observations, symmetric_box(np.ones(dams)), [noise], [(0, 1), *[(0.2, 0.8)] * dams]
    )


def drug_dosing(doses: int = 0, noise: float = 0.03) -> Dynamics:
    """Hold a drug's effect on target. State: amounts in gut, blood and tissue, and the patient's clearance."""
    actions = spaces.Discrete(doses) if doses else symmetric_box([1])
    observations = box([0, 0, 0, 0.05], [np.inf, np.inf, np.inf, 0.25])
    return from_box(_dosing_step, observations, actions, [noise], [(0, 0), (0, 0), (0, 0), (0.05, 0.25)])


def fishery(species: int = 2, growth: float = 0.4, noise: float = 0.05) -> Dynamics:
    """Harvest competing stocks that grow logistically. The episode ends if one collapses."""
    observations = box(np.zeros(species), np.full(species, 2))
    return from_box(
        _fishery_step, observations, symmetric_box(np.ones(species)), [growth, noise], [(0.4, 0.9)] * species
    )


@helper
def _effort(sim: Sim, part: int) -> float:
    """From 0 to 1, for a continuous action or for discrete parts of equal size."""
    if len(sim.mask):
        return sim.action[part] / (len(sim.mask) // len(sim.action) - 1)
    return (sim.action[part] + 1) / 2


@kernel
def _thermostat_step(sim: Sim) -> tuple[float, int]:
    state, left, cost = sim.state, sim.state[2], 0.0
    for room in range(len(sim.action)):
        now, heat = state[2 + room], _effort(sim, room)
        neighbours, left = left + state[min(3 + room, len(state) - 1)] - 2 * now, now
        state[2 + room] += (
            0.04 * (state[1] - now) + 0.1 * neighbours + 1.6 * heat + sim.config[0] * sim.rng.standard_normal()
        )
        cost += abs(state[2 + room] - 21) + heat * (1 + math.sin(2 * math.pi * state[0]))
    state[0] = (state[0] + 1 / 48) % 1
    state[1] += 0.1 * (5 - 6 * math.cos(2 * math.pi * state[0]) - state[1]) + sim.config[0] * sim.rng.standard_normal()
    show_state(sim)
    return -cost / len(sim.action), RUNNING


@kernel
def _reservoir_step(sim: Sim) -> tuple[float, int]:
    state, reward = sim.state, 0.0
    season = math.sin(2 * math.pi * state[0])
    inflow = 0.06 * (1 + 0.8 * season) * math.exp(sim.config[0] * sim.rng.standard_normal())
    for dam in range(len(sim.action)):
        level = state[1 + dam] + inflow
        released = min(0.2 * _effort(sim, dam), level)
        spilled = max(level - released - 1, 0.0)
        state[1 + dam], inflow = min(level - released, 1.0), released + spilled
        reward += 10 * released * (0.3 + state[1 + dam]) * (1 - 0.5 * season) - 20 * spilled
    state[0] = (state[0] + 1 / 24) % 1
    show_state(sim)
    return reward / len(sim.action), RUNNING


@kernel
def _dosing_step(sim: Sim) -> tuple[float, int]:
    state = sim.state
    absorbed, exchanged = 0.3 * state[0], 0.2 * (state[1] - state[2])
    state[0] += 0.6 * _effort(sim, 0) - absorbed
    state[1] = (state[1] + absorbed - exchanged - state[3] * state[1]) * math.exp(
        sim.config[0] * sim.rng.standard_normal()
    )
    state[2] += exchanged
    show_state(sim)
    return -abs(state[2] - 1) - 2 * max(state[1] - 1.5, 0.0), RUNNING


@kernel
def _fishery_step(sim: Sim) -> tuple[float, int]:
    state, total, landed, status = sim.state, 0.0, 0.0, RUNNING
    for stock in state:
        total += stock
    for i in range(len(state)):
        crowding = 0.7 * state[i] + 0.3 * total / len(state)
        grown = state[i] * (1 + sim.config[0] * (1 - crowding) + sim.config[1] * sim.rng.standard_normal())
        caught = 0.7 * _effort(sim, i) * grown
        state[i], landed = clip(grown - caught, 0.0, 2.0), landed + caught
        status = TERMINATED if state[i] < 0.03 else status
    show_state(sim)
    return landed, status
