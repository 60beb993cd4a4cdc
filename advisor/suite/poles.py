"""Cart-pole (Barto, Sutton and Anderson 1983), the acrobot (Sutton 1996) and a pendulum, with Gymnasium's constants."""

import math

from gymnasium import spaces

from advisor.envs.simulator import RUNNING, TERMINATED, Sim
from advisor.kernels import helper, kernel
from advisor.kernels.vectormath import clip
from advisor.suite.dynamics import Dynamics, symmetric_box

_GRAVITY = 9.8
_RAIL, _FALLEN = 2.4, math.radians(12)
_UPPER_SPEED, _LOWER_SPEED = 4 * math.pi, 9 * math.pi


def cart_pole() -> Dynamics:
    observations = symmetric_box([2 * _RAIL, math.inf, 2 * _FALLEN, math.inf])
    return Dynamics(_cart_reset, _cart_step, observations, spaces.Discrete(2), state_size=4, optimum=float)


def acrobot() -> Dynamics:
    observations = symmetric_box([1, 1, 1, 1, _UPPER_SPEED, _LOWER_SPEED])
    return Dynamics(_acrobot_reset, _acrobot_step, observations, spaces.Discrete(3), state_size=4)


def pendulum() -> Dynamics:
    return Dynamics(_pendulum_reset, _pendulum_step, symmetric_box([1, 1, 8]), symmetric_box([1]), state_size=2)


@kernel
def _cart_reset(sim: Sim) -> None:
    for i in range(4):
        sim.state[i] = sim.observation[i] = sim.rng.uniform(-0.05, 0.05)


@kernel
def _cart_step(sim: Sim) -> tuple[float, int]:
    pole_mass, mass, half_length, interval = 0.1, 1.1, 0.5, 0.02
    state = sim.state
    sin, cos = math.sin(state[2]), math.cos(state[2])
    push = (20 * sim.action[0] - 10 + pole_mass * half_length * state[3] ** 2 * sin) / mass
    turn = (_GRAVITY * sin - cos * push) / (half_length * (4 / 3 - pole_mass * cos**2 / mass))
    state[0] += interval * state[1]
    state[1] += interval * (push - pole_mass * half_length * turn * cos / mass)
    state[2] += interval * state[3]
    state[3] += interval * turn
    for i in range(4):
        sim.observation[i] = state[i]
    return 1.0, TERMINATED if abs(state[0]) > _RAIL or abs(state[2]) > _FALLEN else RUNNING


@helper
def _wrapped(angle: float) -> float:
    return (angle + math.pi) % (2 * math.pi) - math.pi


@helper
def _observe_links(sim: Sim) -> None:
    for link in range(2):
        sim.observation[2 * link] = math.cos(sim.state[link])
        sim.observation[2 * link + 1] = math.sin(sim.state[link])
        sim.observation[4 + link] = sim.state[2 + link]


@helper
def _accelerations(
    upper: float, lower: float, upper_speed: float, lower_speed: float, torque: float
) -> tuple[float, float]:
    """Two links of unit mass, length and inertia, each with its centre of mass half way."""
    sin, cos = math.sin(lower), math.cos(lower)
    inertia, coupling = 3.5 + cos, 1.25 + cos / 2
    lower_load = _GRAVITY / 2 * math.sin(upper + lower)
    upper_load = lower_load + 1.5 * _GRAVITY * math.sin(upper) - sin * lower_speed * (lower_speed / 2 + upper_speed)
    drive = torque + coupling / inertia * upper_load - sin * upper_speed**2 / 2 - lower_load
    lower_acceleration = drive / (1.25 - coupling**2 / inertia)
    return -(coupling * lower_acceleration + upper_load) / inertia, lower_acceleration


@kernel
def _acrobot_reset(sim: Sim) -> None:
    for i in range(4):
        sim.state[i] = sim.rng.uniform(-0.1, 0.1)
    _observe_links(sim)


@kernel
def _acrobot_step(sim: Sim) -> tuple[float, int]:
    state = sim.state
    upper, lower, upper_speed, lower_speed = state[0], state[1], state[2], state[3]
    v1 = v2 = a1 = a2 = 0.0
    for lead, weight in ((0.0, 1 / 30), (0.1, 2 / 30), (0.1, 2 / 30), (0.2, 1 / 30)):  # Runge-Kutta over 0.2 s
        angle1, angle2 = upper + lead * v1, lower + lead * v2
        v1, v2 = upper_speed + lead * a1, lower_speed + lead * a2
        a1, a2 = _accelerations(angle1, angle2, v1, v2, sim.action[0] - 1)
        state[0] += weight * v1
        state[1] += weight * v2
        state[2] += weight * a1
        state[3] += weight * a2
    state[0], state[1] = _wrapped(state[0]), _wrapped(state[1])
    state[2], state[3] = clip(state[2], -_UPPER_SPEED, _UPPER_SPEED), clip(state[3], -_LOWER_SPEED, _LOWER_SPEED)
    _observe_links(sim)
    if -sim.observation[0] - math.cos(state[0] + state[1]) > 1:
        return 0.0, TERMINATED
    return -1.0, RUNNING


@helper
def _swing_to(sim: Sim, angle: float, speed: float) -> None:
    sim.state[0], sim.state[1] = angle, speed
    sim.observation[0], sim.observation[1], sim.observation[2] = math.cos(angle), math.sin(angle), speed


@kernel
def _pendulum_reset(sim: Sim) -> None:
    _swing_to(sim, sim.rng.uniform(-math.pi, math.pi), sim.rng.uniform(-1.0, 1.0))


@kernel
def _pendulum_step(sim: Sim) -> tuple[float, int]:
    angle, speed, torque = sim.state[0], sim.state[1], 2 * sim.action[0]
    next_speed = clip(speed + 0.05 * (15 * math.sin(angle) + 3 * torque), -8.0, 8.0)
    _swing_to(sim, angle + 0.05 * next_speed, next_speed)
    return -(_wrapped(angle) ** 2 + 0.1 * speed**2 + 0.001 * torque**2), RUNNING
