"""The one loop in which every learner acts."""

from collections.abc import Callable
from typing import Any

from advisor.envs.simulator import PAUSES, RUNNING, STATUS, Sim, reset, step
from advisor.kernels import helper
from advisor.kernels.vectormath import copy
from advisor.preprocessing.adapter import Adapter, decode_action, encode_observation, holds_action
from advisor.preprocessing.scaling import earn, largest_reward, scaled_reward, track_moments

DIVERGED = -1
_WORK_PER_CALL = 2_000_000_000  # multiply-adds: some tens of milliseconds


@helper
def rollout(
    begin: Callable[[Any], None],
    learn: Callable[[Any, Adapter, float, int], int],
    decide: Callable[[Any, Adapter], None],
    sim: Sim,
    adapter: Adapter,
    agent: Any,
    steps: int,
) -> bool:
    """Take up to `steps` steps, fewer if learning takes long. Return False on divergence.

    `begin` starts an episode, even if the last one was cut. `learn` takes a decision's reward and status, and returns
    the multiply-adds of any heavy update, or DIVERGED. `decide` writes the next decision. All state is in the
    arguments, so the steps may be split over calls in any way.
    """
    work = 0
    while steps > 0 and work < _WORK_PER_CALL:
        first = sim.clock[STATUS] != RUNNING
        if first and sim.clock[PAUSES]:
            break
        reward, status = 0.0, RUNNING
        if first:
            reset(sim)
        else:
            copy(adapter.decoder.action, sim.action)
            reward, status = step(sim)
            steps -= 1
        earn(adapter.rewards, reward, first)
        if not first and status == RUNNING and holds_action(adapter, sim.mask):
            continue
        track_moments(adapter.observations, sim.observation)
        encode_observation(adapter, sim.observation, sim.mask, first)
        if first:
            begin(agent)
        else:
            done = learn(agent, adapter, scaled_reward(adapter.rewards), status)
            if done == DIVERGED:
                return False
            work += done
        if status == RUNNING:
            decide(agent, adapter)
            decode_action(adapter, sim.mask)
    return True


@helper
def has_diverged(adapter: Adapter, value: float) -> bool:
    """Whether a value or its error is not finite, or beyond a million times the largest reward."""
    return not abs(value) < 1e6 * largest_reward(adapter.rewards)
