"""Mountain Car (Moore 1990), with the constants of Gymnasium's two versions."""

import math

from gymnasium import spaces

from advisor.envs.simulator import RUNNING, TERMINATED, Sim
from advisor.kernels import helper, kernel
from advisor.kernels.vectormath import clip
from advisor.suite.dynamics import Dynamics, box, symmetric_box

_LEFT, _RIGHT, _TOP_SPEED = -1.2, 0.6, 0.07


def mountain_car() -> Dynamics:
    return Dynamics(_reset, _step, _observations(), spaces.Discrete(3), state_size=2)


def continuous_mountain_car() -> Dynamics:
    return Dynamics(_reset, _continuous_step, _observations(), symmetric_box([1]), state_size=2)


def _observations() -> spaces.Box:
    return box([_LEFT, -_TOP_SPEED], [_RIGHT, _TOP_SPEED])


@helper
def _place(sim: Sim, position: float, velocity: float) -> None:
    sim.state[0] = sim.observation[0] = position
    sim.state[1] = sim.observation[1] = velocity


@helper
def _drive(sim: Sim, push: float, goal: float) -> int:
    velocity = clip(sim.state[1] + push - 0.0025 * math.cos(3 * sim.state[0]), -_TOP_SPEED, _TOP_SPEED)
    position = clip(sim.state[0] + velocity, _LEFT, _RIGHT)
    _place(sim, position, max(velocity, 0.0) if position == _LEFT else velocity)
    return TERMINATED if position >= goal and velocity >= 0 else RUNNING


@kernel
def _reset(sim: Sim) -> None:
    _place(sim, sim.rng.uniform(-0.6, -0.4), 0.0)


@kernel
def _step(sim: Sim) -> tuple[float, int]:
    return -1.0, _drive(sim, 0.001 * (sim.action[0] - 1), 0.5)


@kernel
def _continuous_step(sim: Sim) -> tuple[float, int]:
    status = _drive(sim, 0.0015 * sim.action[0], 0.45)
    return 100.0 * (status == TERMINATED) - 0.1 * sim.action[0] ** 2, status
