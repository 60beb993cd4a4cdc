"""The one loop in which every learner acts."""

from collections.abc import Callable
from typing import Any

from advisor.envs.simulator import PAUSES, RUNNING, STATUS, Sim, reset, step
from advisor.kernels import helper
from advisor.kernels.vectormath import copy
from advisor.preprocessing.adapter import Adapter, decode_action, encode_observation, holds_action
from advisor.preprocessing.scaling import earn, largest_reward, scaled_reward, track_moments

DIVERGED, YIELDS = -1, -2
_UNDECIDED = -1  # in place of the steps for which an action has been held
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
    the multiply-adds of any heavy update, DIVERGED, or YIELDS to leave the next decision to a later call. `decide`
    writes that decision. All state is in the arguments, so the steps may be split over calls in any way.
    """
    work, decides = 0, adapter.held[0] == _UNDECIDED and sim.clock[STATUS] == RUNNING
    while True:
        if decides:
            decide(agent, adapter)
            decode_action(adapter, sim.mask)
            decides = False
        if steps == 0 or work >= _WORK_PER_CALL:
            break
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
            if done == YIELDS:
                adapter.held[0] = _UNDECIDED
                break
            work += done
        decides = status == RUNNING
    return True


@helper
def has_diverged(adapter: Adapter, value: float) -> bool:
    """Whether a value or its error is not finite, or beyond a million times the largest reward."""
    return not abs(value) < 1e6 * largest_reward(adapter.rewards)
