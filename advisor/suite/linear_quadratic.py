"""Regulating a random linear system: many inputs, noise and a shaped reward."""

import numpy as np
from gymnasium import spaces
lazy from scipy.linalg import expm

from advisor.envs.simulator import RUNNING, Sim
from advisor.kernels import helper, kernel
from advisor.kernels.vectormath import clip
from advisor.suite.dynamics import Dynamics, symmetric_box

_NOISE, _MATRIX = range(2)
_REACH = 5.0


def linear_quadratic(
    dimension: int = 4, controls: int = 1, discrete: bool = False, noise: float = 0.02, layout: int = 0
) -> Dynamics:
    """An undamped rotation, to be brought to rest. A discrete control pushes by -1, 0 or 1."""
    rng = np.random.default_rng(layout)
    mixing = rng.normal(size=(dimension, dimension)) / np.sqrt(dimension)
    pushes = rng.normal(size=(dimension, controls)) * 0.15 / np.sqrt(controls)
    config = np.concatenate([[noise], np.hstack([expm(0.2 * (mixing - mixing.T)), pushes]).ravel()])
    choices = spaces.Discrete(3) if controls == 1 else spaces.MultiDiscrete([3] * controls)
    actions = choices if discrete else symmetric_box(np.ones(controls))
    return Dynamics(_reset, _step, symmetric_box(np.full(dimension, _REACH)), actions, dimension, config)


@helper
def _push(sim: Sim, control: int) -> float:
    return sim.action[control] - (1.0 if len(sim.mask) else 0.0)


@kernel
def _reset(sim: Sim) -> None:
    for i in range(len(sim.observation)):
        sim.state[i] = sim.observation[i] = sim.rng.uniform(-1.0, 1.0)


@kernel
def _step(sim: Sim) -> tuple[float, int]:
    size, controls = len(sim.observation), len(sim.action)
    for i in range(size):
        row = _MATRIX + i * (size + controls)
        value = sim.config[_NOISE] * sim.rng.standard_normal()
        for j in range(size):
            value += sim.config[row + j] * sim.state[j]
        for j in range(controls):
            value += sim.config[row + size + j] * _push(sim, j)
        sim.observation[i] = clip(value, -_REACH, _REACH)
    cost = 0.0
    for i in range(size):
        sim.state[i] = sim.observation[i]
        cost += sim.state[i] ** 2 / size
    for j in range(controls):
        cost += 0.01 * _push(sim, j) ** 2 / controls
    return -cost, RUNNING
