"""Variants of any family: noise, irrelevant inputs and other units."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from gymnasium import spaces

from advisor.kernels import helper, kernel
from advisor.suite.dynamics import Dynamics, box
from advisor.tasks.actions import action_levels
from advisor.tasks.simulator import Sim, call_reset, call_step
from advisor.tasks.spaces import describe


class Modifiers(NamedTuple):
    action_noise: float = 0.0  # the chance that a random action is taken instead
    observation_noise: float = 0.0  # standard deviation, as a share of each coordinate's range
    irrelevant: int = 0  # extra inputs that drift at random
    observation_scale: float = 1.0
    reward_scale: float = 1.0


# The config is the modifiers, the action's levels, each coordinate's range, then the inner config.
_ACTION_NOISE, _OBSERVATION_NOISE, _IRRELEVANT, _OBSERVATION_SCALE, _REWARD_SCALE, _LEVELS = range(6)


def modified(inner: Dynamics, modifiers: Modifiers) -> Dynamics:
    if modifiers == Modifiers():
        return inner
    seen, space = describe(inner.observation_space, "observation"), inner.observation_space
    ranges = np.where(np.isfinite(seen.high - seen.low), seen.high - seen.low, 4.0)
    if modifiers.observation_noise or modifiers.irrelevant or modifiers.observation_scale != 1:
        if not isinstance(space, spaces.Box):
            raise ValueError("observation_noise, irrelevant and observation_scale need a Box of observations")
        margin, unbounded = 8 * modifiers.observation_noise * ranges, np.full(modifiers.irrelevant, np.inf)
        low, high = np.append(seen.low - margin, -unbounded), np.append(seen.high + margin, unbounded)
        space = box(low * modifiers.observation_scale, high * modifiers.observation_scale)
    levels = action_levels(describe(inner.action_space, "action"))
    return replace(
        inner,
        reset=_reset,
        step=_step,
        observation_space=space,
        state_size=modifiers.irrelevant + inner.state_size,
        config=np.concatenate([modifiers, levels, ranges, np.asarray(inner.config)]),
        inner=inner,
    )


@helper
def _inner(sim: Sim) -> Sim:
    """Shares the action, and writes the first coordinates of the observation."""
    extra = int(sim.config[_IRRELEVANT])
    size = len(sim.observation) - extra
    config, state, observation = (
        sim.config[_LEVELS + len(sim.action) + size :],
        sim.state[extra:],
        sim.observation[:size],
    )
    return Sim(
        sim.inner_reset, sim.inner_step, config, state, sim.action, observation, sim.mask, sim.clock, sim.rng, 0, 0
    )


@helper
def _observe(sim: Sim, persistence: float) -> None:
    config, extra = sim.config, int(sim.config[_IRRELEVANT])
    size = len(sim.observation) - extra
    if config[_OBSERVATION_NOISE]:
        for i in range(size):
            spread = config[_OBSERVATION_NOISE] * config[_LEVELS + len(sim.action) + i]
            sim.observation[i] += spread * sim.rng.standard_normal()
    for i in range(extra):
        sim.state[i] = persistence * sim.state[i] + np.sqrt(1 - persistence**2) * sim.rng.standard_normal()
        sim.observation[size + i] = sim.state[i]
    for i in range(len(sim.observation)):
        sim.observation[i] *= config[_OBSERVATION_SCALE]


@kernel
def _reset(sim: Sim) -> None:
    call_reset(sim.inner_reset, _inner(sim))
    _observe(sim, 0.0)


@kernel
def _step(sim: Sim) -> tuple[float, int]:
    if sim.rng.random() < sim.config[_ACTION_NOISE]:
        for i in range(len(sim.action)):
            levels, draw = sim.config[_LEVELS + i], sim.rng.random()
            sim.action[i] = np.floor(draw * levels) if levels else 2 * draw - 1
    reward, status = call_step(sim.inner_step, _inner(sim))
    _observe(sim, 0.9)
    return reward * sim.config[_REWARD_SCALE], status
