"""Steering bodies in a plane, with shaped rewards."""

import math
from dataclasses import replace

import numpy as np
from gymnasium import spaces

from advisor.envs.simulator import RUNNING, TERMINATED, Sim
from advisor.kernels import helper, kernel
from advisor.kernels.vectormath import clip
from advisor.suite.dynamics import Dynamics, box, from_box, reset_in_box, show_state, symmetric_box


def puddle_world(noise: float = 0.01) -> Dynamics:
    """Reach the corner around two puddles (Sutton 1996)."""
    return from_box(_puddle_step, box([0, 0], [1, 1]), spaces.Discrete(4), [noise], [(0, 0.5), (0, 1)])


def steering(discrete: bool = False, bends: float = 0.01) -> Dynamics:
    """Drive fast and stay in lane. State: offset, heading, speed, wheel angle, the road's curvature."""
    actions = spaces.MultiDiscrete([3, 3]) if discrete else symmetric_box([1, 1])
    observations = box([-2, -np.inf, 0, -0.5, -0.3], [2, np.inf, 3, 0.5, 0.3])
    return from_box(
        _steering_step, observations, actions, [bends], [(-0.5, 0.5), (-0.2, 0.2), (0.5, 1), (0, 0), (-0.1, 0.1)]
    )


def arm(links: int = 2, noise: float = 0.0) -> Dynamics:
    """Bring the tip to a target. State: the way from tip to target, the target, each joint's angle and speed."""
    starts = [(0.0, 0.0)] * 2 + [(0.1, 0.7), (-0.6, 0.6)] + [(-1.0, 1.0), (0.0, 0.0)] * links
    observations = symmetric_box([2, 2, 1, 1, *[2.5, np.inf] * links])
    task = from_box(_arm_step, observations, symmetric_box(np.ones(links)), [noise], starts)
    return replace(task, reset=_arm_reset)


def lander(discrete: bool = True, wind: float = 0.0) -> Dynamics:
    """Set down softly and upright on a pad. State: position, velocity, tilt and its rate."""
    actions = spaces.Discrete(4) if discrete else symmetric_box([1, 1])
    starts = [(-0.5, 0.5), (1.2, 1.4), (-0.3, 0.3), (-0.3, 0), (-0.2, 0.2), (0, 0)]
    return from_box(_lander_step, symmetric_box([2.5, 2.5, *[np.inf] * 4]), actions, [wind], starts)


@helper
def _depth(along: float, across: float, first: float, last: float) -> float:
    return max(0.1 - math.hypot(along - clip(along, first, last), across), 0.0)


@kernel
def _puddle_step(sim: Sim) -> tuple[float, int]:
    state, action = sim.state, int(sim.action[0])
    state[action // 2] += 0.05 if action % 2 else -0.05
    for i in range(2):
        state[i] = clip(state[i] + sim.config[0] * sim.rng.standard_normal(), 0.0, 1.0)
    show_state(sim)
    depth = _depth(state[0], state[1] - 0.75, 0.1, 0.45) + _depth(state[1], state[0] - 0.45, 0.4, 0.8)
    return -1 - 400 * depth, TERMINATED if state[0] + state[1] >= 1.9 else RUNNING


@kernel
def _steering_step(sim: Sim) -> tuple[float, int]:
    state, shift = sim.state, 1.0 if len(sim.mask) else 0.0
    state[3] = clip(state[3] + 0.08 * (sim.action[0] - shift), -0.5, 0.5)
    state[2] = clip(0.99 * state[2] + 0.06 * (sim.action[1] - shift), 0.0, 3.0)
    grip = 1 / (1 + 0.15 * state[2] ** 2)  # the faster, the wider it turns
    state[1] += 0.2 * state[2] * (grip * math.tan(state[3]) - state[4])
    state[0] += 0.2 * state[2] * math.sin(state[1])
    state[4] = clip(0.98 * state[4] + sim.config[0] * sim.rng.standard_normal(), -0.3, 0.3)
    show_state(sim)
    if abs(state[0]) > 1:
        return -10.0, TERMINATED
    return state[2] * math.cos(state[1]) - abs(state[0]), RUNNING


@helper
def _locate_tip(sim: Sim) -> None:
    state, links, direction = sim.state, len(sim.action), 0.0
    state[0], state[1] = state[2], state[3]
    for link in range(links):
        direction += state[4 + 2 * link]
        state[0] -= math.cos(direction) / links
        state[1] -= math.sin(direction) / links
    show_state(sim)


@kernel
def _arm_reset(sim: Sim) -> None:
    reset_in_box(sim)
    _locate_tip(sim)


@kernel
def _arm_step(sim: Sim) -> tuple[float, int]:
    state, effort = sim.state, 0.0
    for link in range(len(sim.action)):
        at, torque = 4 + 2 * link, sim.action[link]
        state[at + 1] = 0.8 * state[at + 1] + 0.5 * (torque + sim.config[0] * sim.rng.standard_normal())
        state[at] = clip(state[at] + 0.1 * state[at + 1], -2.5, 2.5)
        effort += torque**2 / len(sim.action)
    _locate_tip(sim)
    return -math.hypot(state[0], state[1]) - 0.05 * effort, RUNNING


@helper
def _disorder(state: np.ndarray) -> float:
    return math.hypot(state[0], state[1]) + math.hypot(state[2], state[3]) + abs(state[4])


@kernel
def _lander_step(sim: Sim) -> tuple[float, int]:
    state, action = sim.state, sim.action
    if len(sim.mask):
        thrust, turn = 1.0 * (action[0] == 2), 1.0 * (action[0] == 1) - (action[0] == 3)
    else:
        thrust, turn = max(action[0], 0.0), action[1]
    before = _disorder(state)
    state[2] += -0.05 * thrust * math.sin(state[4]) + sim.config[0] * sim.rng.standard_normal()
    state[3] += 0.05 * thrust * math.cos(state[4]) - 0.025
    state[5] += 0.05 * turn
    state[0] += 0.02 * state[2]
    state[1] += 0.02 * state[3]
    state[4] += 0.05 * state[5]
    show_state(sim)
    reward = 100 * (before - _disorder(state)) - 0.3 * thrust - 0.03 * abs(turn)
    if state[1] > 0 and abs(state[0]) < 1.5 and state[1] < 2.4:
        return reward, RUNNING
    soft = state[1] <= 0 and math.hypot(state[2], state[3]) < 0.4 and abs(state[4]) < 0.3
    return reward + (100 if soft else -100), TERMINATED
