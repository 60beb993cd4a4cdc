"""The simulator interface: all that compiled code knows of a task."""

from typing import NamedTuple

import numpy as np

from advisor.kernels import Bools, Doubles, Ints, Rng, caller, helper, kernel

RUNNING, TERMINATED, TRUNCATED = range(3)
# The entries of Sim.clock. While PAUSES is set, a learner stops at the end of its episode.
STATUS, EPISODE, STEP, TOTAL_STEPS, LIMIT, PAUSES = range(6)
NO_LIMIT = 2**62


class Sim(NamedTuple):
    reset: int  # addresses of the task's two kernels
    step: int
    config: Doubles
    state: Doubles  # of a compiled task: all of it, so that writing here sets the state
    action: Doubles  # for each part, an index from 0, or a number in [-1, 1]
    observation: Doubles  # in the user's units
    mask: Bools  # the legal values of each discrete part of the action, end to end
    clock: Ints
    rng: Rng
    inner_reset: int = 0  # of the task that this one modifies
    inner_step: int = 0


@caller
def call_reset(sim: Sim) -> None:
    """Start an episode: write the state, the observation and the mask."""


@caller
def call_step(sim: Sim) -> tuple[float, int]:
    """Apply `sim.action`, and return the reward and the status."""
    raise NotImplementedError


def new_clock(limit: int) -> Ints:
    clock = np.zeros(6, np.int64)
    clock[STATUS], clock[LIMIT] = TRUNCATED, limit
    return clock


@helper
def reset(sim: Sim) -> None:
    sim.clock[STATUS], sim.clock[STEP] = RUNNING, 0
    sim.clock[EPISODE] += 1
    call_reset(sim.reset, sim)


@helper
def step(sim: Sim) -> tuple[float, int]:
    sim.clock[STEP] += 1
    sim.clock[TOTAL_STEPS] += 1
    reward, status = call_step(sim.step, sim)
    if status == RUNNING and sim.clock[STEP] >= sim.clock[LIMIT]:
        status = TRUNCATED
    sim.clock[STATUS] = status
    return reward, status


@kernel
def reset_once(sim: Sim) -> None:
    reset(sim)


@kernel
def step_once(sim: Sim) -> tuple[float, int]:
    return step(sim)
