"""A fixed policy at work. Scoring and `Policy.predict` run the same kernel."""

import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from advisor import watchdog
from advisor.adapters.adapter import Adapter, enact, holds_action, perceive
from advisor.adapters.decisions import decide_greedily
from advisor.approximators.interface import Model, call_outputs
from advisor.kernels import Bools, Doubles, DoubleTable, Floats, Ints, Rng, helper, kernel
from advisor.kernels.vectormath import copy
from advisor.learners.choosing import epsilon_greedy
from advisor.learners.distributions import sample
from advisor.tasks.simulator import LIMIT, RUNNING, STATUS, STEP, TOTAL_STEPS, TRUNCATED, Sim, reset, step
from metafeatures import Allowance

_CHUNK_SECONDS = 0.05
_FINISHED, _CAPPED, _NOTED = range(3)
_PLAIN, _DISCOUNTED, _DISCOUNT = range(3)


class Actor(NamedTuple):
    adapter: Adapter
    model: Model
    outputs: Floats
    epsilon: float = 0.0  # with both at 0 it is greedy
    sharpness: float = 0.0
    rng: Rng = np.random.default_rng(0)  # whoever plays it gives it another


class Episodes(NamedTuple):
    returns: Doubles
    discounted: Doubles
    capped: int  # how many the limit cut short
    steps: int
    trail: DoubleTable  # for some steps: the two inputs, and the return that was still to come


@helper
def _act(actor: Actor, observation: Doubles, mask: Bools, first: bool) -> None:
    adapter = actor.adapter
    if not first and holds_action(adapter, mask):
        return
    perceive(adapter, observation, mask, first)
    call_outputs(actor.model.outputs, actor.model, adapter.inputs, actor.outputs)
    if actor.sharpness:
        sample(adapter.decoder, actor.outputs, actor.sharpness, actor.rng)
    elif actor.epsilon:
        adapter.decoder.decision[0] = epsilon_greedy(actor.outputs, adapter.decoder.allowed, actor.epsilon, actor.rng)
    else:
        decide_greedily(adapter.decoder, actor.outputs)
    enact(adapter, mask)


@kernel
def act(actor: Actor, observation: Doubles, mask: Bools, first: bool) -> None:
    """Leave the action in the decoder."""
    _act(actor, observation, mask, first)


@kernel
def play_steps(
    sim: Sim, actor: Actor, gamma: float, sums: DoubleTable, counts: Ints, trail: DoubleTable, steps: int
) -> bool:
    """Return whether episodes remain."""
    while steps > 0 and counts[_FINISHED] < len(sums):
        first, episode = sim.clock[STATUS] != RUNNING, sums[counts[_FINISHED]]
        if first:
            reset(sim)
            episode[_DISCOUNT] = 1
        if counts[_NOTED] < len(trail):
            row = trail[counts[_NOTED]]
            row[0], row[1], row[2], row[3] = sim.observation[0], sim.observation[1], episode[_PLAIN], counts[_FINISHED]
            counts[_NOTED] += 1
        _act(actor, sim.observation, sim.mask, first)
        copy(actor.adapter.decoder.action, sim.action)
        reward, status = step(sim)
        steps -= 1
        episode[_PLAIN] += reward
        episode[_DISCOUNTED] += episode[_DISCOUNT] * reward
        episode[_DISCOUNT] *= gamma if episode[_DISCOUNT] > 1e-100 else 0.0
        counts[_FINISHED] += status != RUNNING
        counts[_CAPPED] += status == TRUNCATED and sim.clock[STEP] == sim.clock[LIMIT]
    return counts[_FINISHED] < len(sums)


def play(
    sim: Sim,
    actor: Actor,
    episodes: int,
    allowance: Allowance,
    gamma: float = 1.0,
    starting: float = 0.7,
    noted: int = 0,
) -> Episodes:
    """Episodes start only in the first share of the allowance: dropping those that it cuts would favour short ones."""
    sums, counts, run = np.zeros((episodes, 3)), np.zeros(3, np.int64), play_steps.compile()
    trail = np.zeros((noted * (len(sim.observation) == 2), 4))
    steps = in_chunks(sim, lambda steps: run(sim, actor, gamma, sums, counts, trail, steps), allowance.share(starting))
    sums = sums[: counts[_FINISHED] + (sim.clock[STATUS] == RUNNING or not counts[_FINISHED])]
    steps += in_chunks(sim, lambda steps: run(sim, actor, gamma, sums, counts, trail, steps), allowance)
    returns, discounted, _ = sums[: counts[_FINISHED]].T
    trail = trail[: counts[_NOTED]]
    trail = trail[trail[:, 3] < len(returns)]
    trail[:, 2] = returns[trail[:, 3].astype(int)] - trail[:, 2]
    return Episodes(returns, discounted, int(counts[_CAPPED]), steps, trail[:, :3])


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
