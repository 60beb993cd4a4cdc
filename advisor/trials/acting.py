"""A fixed policy at work. Scoring and `Policy.predict` run the same kernel."""

import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from advisor import watchdog
from advisor.adapters.adapter import Adapter, enact, holds_action, perceive
from advisor.adapters.decisions import decide_greedily
from advisor.approximators.interface import Model, call_outputs
from advisor.kernels import Bools, Doubles, Floats, Ints, helper, kernel
from advisor.kernels.vectormath import copy
from advisor.tasks.simulator import LIMIT, RUNNING, STATUS, STEP, TOTAL_STEPS, TRUNCATED, Sim, reset, step
from metafeatures import Allowance

_CHUNK_SECONDS = 0.05
_FINISHED, _CAPPED = range(2)


class Actor(NamedTuple):
    adapter: Adapter
    model: Model
    outputs: Floats


class Episodes(NamedTuple):
    returns: Doubles
    capped: int  # how many the limit cut short
    steps: int


@helper
def _act(actor: Actor, observation: Doubles, mask: Bools, first: bool) -> bool:
    adapter = actor.adapter
    if not first and holds_action(adapter, mask):
        return False
    perceive(adapter, observation, mask, first)
    call_outputs(actor.model.outputs, actor.model, adapter.inputs, actor.outputs)
    decide_greedily(adapter.decoder, actor.outputs)
    enact(adapter, mask)
    return True


@kernel
def act(actor: Actor, observation: Doubles, mask: Bools, first: bool) -> bool:
    """Leave the greedy action in the decoder. Return whether it is a new decision."""
    return _act(actor, observation, mask, first)


@kernel
def reenact(adapter: Adapter, mask: Bools) -> None:
    enact(adapter, mask)


@kernel
def play_steps(sim: Sim, actor: Actor, returns: Doubles, counts: Ints, steps: int) -> bool:
    """Return whether episodes remain."""
    while steps > 0 and counts[_FINISHED] < len(returns):
        first = sim.clock[STATUS] != RUNNING
        if first:
            reset(sim)
        _act(actor, sim.observation, sim.mask, first)
        copy(actor.adapter.decoder.action, sim.action)
        reward, status = step(sim)
        steps -= 1
        returns[counts[_FINISHED]] += reward
        counts[_FINISHED] += status != RUNNING
        counts[_CAPPED] += status == TRUNCATED and sim.clock[STEP] == sim.clock[LIMIT]
    return counts[_FINISHED] < len(returns)


def play(sim: Sim, actor: Actor, episodes: int, allowance: Allowance) -> Episodes:
    """No episode starts late in the allowance: dropping the ones that it cuts would favour short episodes."""
    returns, counts = np.zeros(episodes), np.zeros(2, np.int64)
    run = play_steps.compile()
    steps = in_chunks(sim, lambda steps: run(sim, actor, returns, counts, steps), allowance.share(0.7))
    returns = returns[: counts[_FINISHED] + (sim.clock[STATUS] == RUNNING or not counts[_FINISHED])]
    steps += in_chunks(sim, lambda steps: run(sim, actor, returns, counts, steps), allowance)
    return Episodes(returns[: counts[_FINISHED]], int(counts[_CAPPED]), steps)


def in_chunks(sim: Sim, advance: Callable[[int], bool], allowance: Allowance) -> int:
    """Call `advance(steps)` until it returns False or the allowance is spent, and return the steps taken.

    Compiled code sees neither the clock nor Ctrl-C, so each call is sized to take a moment.
    """
    chunk, total, goes_on = 1.0, 0, True
    while goes_on and not allowance.exhausted:
        before, started = sim.clock[TOTAL_STEPS], time.perf_counter()
        goes_on = advance(int(min(chunk, allowance.steps_left)))
        taken, seconds = int(sim.clock[TOTAL_STEPS] - before), time.perf_counter() - started
        allowance.spend(taken)
        total += taken
        watchdog.beat()
        chunk = max(1, taken * min(4, min(_CHUNK_SECONDS, allowance.seconds_left / 2) / max(seconds, 1e-9)))
    return total
