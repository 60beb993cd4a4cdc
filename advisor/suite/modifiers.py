"""Variants of any family: noise, irrelevant or hidden inputs, sparse or late rewards, and other units."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from advisor.envs.actions import action_levels
from advisor.envs.simulator import STEP, TERMINATED, Sim, call_reset, call_step
from advisor.envs.spaces import Space, describe
from advisor.kernels import helper, kernel
from advisor.suite.dynamics import Dynamics, box


class Modifiers(NamedTuple):
    action_noise: float = 0.0  # the probability that a random action is taken instead
    observation_noise: float = 0.0  # standard deviation, as a share of each coordinate's range
    irrelevant: int = 0  # extra inputs that drift at random
    observation_scale: float = 1.0
    reward_scale: float = 1.0
    reward_every: int = 1  # rewards are saved up, and paid on every so many steps
    reward_delay: int = 0  # each is paid so many steps late. What is owed is paid at termination
    hidden: Sequence[int] = ()  # coordinates left out of the observation


# Config: the numeric modifiers, the inner observation's size, the action's levels, each shown coordinate's index and
# range, then the inner config. State: rewards owed, irrelevant inputs, the inner observation, then the inner state.
_ACTION_NOISE, _NOISE, _IRRELEVANT, _SCALE, _REWARD_SCALE, _EVERY, _DELAY, _INNER_SIZE, _LEVELS = range(9)


def modified(inner: Dynamics, modifiers: Modifiers) -> Dynamics:
    if modifiers == Modifiers():
        return inner
    seen, (*numbers, hidden) = describe(inner.observation_space, "observation"), modifiers
    shown = np.delete(np.arange(seen.size), list(hidden))
    if min(modifiers.reward_every - 1, modifiers.reward_delay, modifiers.irrelevant, len(shown) - 1) < 0:
        raise ValueError("reward_every must be at least 1, no count may be negative, and some input must stay shown")
    ranges = np.where(np.isfinite(seen.high - seen.low), seen.high - seen.low, 4.0)[shown]
    levels = action_levels(describe(inner.action_space, "action"))
    reveals_all = not (
        len(hidden) or modifiers.observation_noise or modifiers.reward_delay or modifiers.reward_every > 1
    )
    keeps_optimum, optimum = reveals_all and not modifiers.action_noise and modifiers.reward_scale > 0, inner.optimum
    return replace(
        inner,
        reset=_reset,
        step=_step,
        observation_space=_observation_space(inner, modifiers, seen, shown, ranges),
        state_size=modifiers.reward_delay + 2 + modifiers.irrelevant + seen.size + inner.state_size,
        config=np.concatenate(
            [numbers, [seen.size], levels, np.column_stack([shown, ranges]).ravel(), np.asarray(inner.config)]
        ),
        inner=inner,
        optimum=partial(_scaled, optimum, modifiers.reward_scale) if optimum and keeps_optimum else None,
        markov=inner.markov and reveals_all,
        counterexample=None,
        table=None,
    )


def _scaled(optimum: Callable[[int], float], scale: float, limit: int) -> float:
    return scale * optimum(limit)


def _observation_space(
    inner: Dynamics, modifiers: Modifiers, seen: Space, shown: np.ndarray, ranges: np.ndarray
) -> spaces.Space[Any]:
    if not (modifiers.observation_noise or modifiers.irrelevant or modifiers.observation_scale != 1):
        if len(shown) == seen.size:
            return inner.observation_space
        if seen.whole.all():
            return spaces.MultiDiscrete(seen.high[shown].astype(int) + 1)
    margin, unbounded = 8 * modifiers.observation_noise * ranges, np.full(modifiers.irrelevant, np.inf)
    low, high = np.append(seen.low[shown] - margin, -unbounded), np.append(seen.high[shown] + margin, unbounded)
    return box(*np.sort([low * modifiers.observation_scale, high * modifiers.observation_scale], axis=0))


@helper
def _inner(sim: Sim) -> Sim:
    extra, size = int(sim.config[_IRRELEVANT]), int(sim.config[_INNER_SIZE])
    config = sim.config[_LEVELS + len(sim.action) + 2 * (len(sim.observation) - extra) :]
    own = sim.state[int(sim.config[_DELAY]) + 2 + extra :]
    return Sim(
        sim.inner_reset, sim.inner_step, config, own[size:], sim.action, own[:size], sim.mask, sim.clock, sim.rng, 0, 0
    )


@helper
def _observe(sim: Sim, persistence: float) -> None:
    config, extra, inner = sim.config, int(sim.config[_IRRELEVANT]), _inner(sim).observation
    size, shown, drifting = (
        len(sim.observation) - extra,
        config[_LEVELS + len(sim.action) :],
        sim.state[int(config[_DELAY]) + 2 :],
    )
    for i in range(size):
        noise = config[_NOISE] * shown[2 * i + 1] * sim.rng.standard_normal() if config[_NOISE] else 0.0
        sim.observation[i] = config[_SCALE] * (inner[int(shown[2 * i])] + noise)
    for i in range(extra):
        drifting[i] = persistence * drifting[i] + np.sqrt(1 - persistence**2) * sim.rng.standard_normal()
        sim.observation[size + i] = config[_SCALE] * drifting[i]


@helper
def _paid(sim: Sim, reward: float, over: bool) -> float:
    """The state begins with what is saved up, then a ring of the rewards on their way."""
    step, owed = sim.clock[STEP], sim.state[: int(sim.config[_DELAY]) + 2]
    ring, paid = owed[1:], 0.0
    ring[step % len(ring)] = reward
    owed[0] += ring[(step + 1) % len(ring)]
    ring[(step + 1) % len(ring)] = 0
    for i in range(len(owed) if over else int(step % int(sim.config[_EVERY]) == 0)):
        paid, owed[i] = paid + owed[i], 0
    return paid


@kernel
def _reset(sim: Sim) -> None:
    call_reset(sim.inner_reset, _inner(sim))
    _paid(sim, 0.0, over=True)
    _observe(sim, 0.0)


@kernel
def _step(sim: Sim) -> tuple[float, int]:
    if sim.config[_ACTION_NOISE] and sim.rng.random() < sim.config[_ACTION_NOISE]:
        for i in range(len(sim.action)):
            levels, draw = sim.config[_LEVELS + i], sim.rng.random()
            sim.action[i] = np.floor(draw * levels) if levels else 2 * draw - 1
    reward, status = call_step(sim.inner_step, _inner(sim))
    _observe(sim, 0.9)
    return sim.config[_REWARD_SCALE] * _paid(sim, reward, status == TERMINATED), status
