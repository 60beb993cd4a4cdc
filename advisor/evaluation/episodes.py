"""The compiled loop in which a fixed policy plays."""

from advisor.envs.simulator import LIMIT, RUNNING, STATUS, STEP, TRUNCATED, Sim, reset, step
from advisor.kernels import DoubleTable, Ints, call_python, kernel
from advisor.kernels.vectormath import copy
from advisor.policies.acting import Actor, choose_action

FINISHED, CAPPED, NOTED = range(3)  # the counts
_PLAIN, _DISCOUNTED, _DISCOUNT = range(3)  # the sums of an episode


@kernel
def play_steps(
    sim: Sim, actor: Actor, seeding: int, gamma: float, sums: DoubleTable, counts: Ints, trail: DoubleTable, steps: int
) -> bool:
    """Return whether episodes remain. `seeding` is the id of a function to call before each."""
    while steps > 0 and counts[FINISHED] < len(sums):
        first, episode = sim.clock[STATUS] != RUNNING, sums[counts[FINISHED]]
        if first:
            call_python(seeding)
            reset(sim)
            episode[_DISCOUNT] = 1
        if counts[NOTED] < len(trail):
            row = trail[counts[NOTED]]
            row[0], row[1], row[2], row[3] = sim.observation[0], sim.observation[1], episode[_PLAIN], counts[FINISHED]
            counts[NOTED] += 1
        choose_action(actor, sim.observation, sim.mask, first)
        copy(actor.adapter.decoder.action, sim.action)
        reward, status = step(sim)
        steps -= 1
        episode[_PLAIN] += reward
        episode[_DISCOUNTED] += episode[_DISCOUNT] * reward
        episode[_DISCOUNT] *= gamma if episode[_DISCOUNT] > 1e-100 else 0.0
        counts[FINISHED] += status != RUNNING
        counts[CAPPED] += status == TRUNCATED and sim.clock[STEP] == sim.clock[LIMIT]
    return counts[FINISHED] < len(sums)
