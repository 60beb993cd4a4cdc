"""Whether the episodes of an environment without a limit end by themselves, and when."""

from dataclasses import dataclass, field

import numpy as np

from advisor.envs.actions import action_levels
from advisor.envs.chunks import in_chunks
from advisor.envs.host import Host
from advisor.envs.simulator import RUNNING, STATUS, STEP, Sim, reset_once, step
from advisor.kernels import Doubles, Ints, kernel
from metafeatures import Allowance

_EPISODES, _SHORT_STEPS, _MOST_STEPS = 3, 10_000, 1_100_000  # two years of minutes
_TOTAL, _DISCOUNTED, _DISCOUNT, _LAST_REWARD = range(4)


@dataclass
class Endings:
    """Of the episodes that ended, with samples of what they showed."""

    lengths: list[int] = field(default_factory=list)
    returns: list[float] = field(default_factory=list)
    discounted: list[float] = field(default_factory=list)
    observations: list[Doubles] = field(default_factory=list)
    rewards: list[float] = field(default_factory=list)


def find_endings(host: Host, rng: np.random.Generator, allowance: Allowance, gamma: float) -> Endings:
    """Long episodes count only if they are of much the same length. Otherwise random play has met a goal by luck."""
    sim, levels, found = host.sim, action_levels(host.actions), Endings()
    allowance, sums = allowance.up_to(_MOST_STEPS), np.zeros(4)

    def advance(steps: int) -> bool:
        stride = 97 + int(sim.clock[STEP]) // 200  # not in step with a day or a week
        play_at_random.compile()(sim, levels, gamma, sums, min(steps, stride))
        found.observations.append(sim.observation.copy())
        found.rewards.append(float(sums[_LAST_REWARD]))
        is_overdue = found.lengths and sim.clock[STEP] > max(_SHORT_STEPS, 2 * min(found.lengths))
        return sim.clock[STATUS] == RUNNING and not is_overdue

    for _ in range(_EPISODES):
        reset_once.compile()(host.restart(int(rng.integers(2**31))))
        sums[:] = 0, 0, 1, 0
        in_chunks(sim.clock, advance, allowance)
        if sim.clock[STATUS] == RUNNING:
            break
        found.lengths.append(int(sim.clock[STEP]))
        found.returns.append(float(sums[_TOTAL]))
        found.discounted.append(float(sums[_DISCOUNTED]))
        if len(found.lengths) > 1 and len(set(found.lengths)) == 1 and found.lengths[0] > _SHORT_STEPS:
            break
    if found.lengths and max(*found.lengths, sim.clock[STEP]) > 2 * min(found.lengths):
        return Endings([length for length in found.lengths if length <= _SHORT_STEPS])
    return found if found.lengths else Endings()


@kernel
def play_at_random(sim: Sim, levels: Ints, gamma: float, sums: Doubles, steps: int) -> None:
    for _ in range(steps):
        start = 0
        for part in range(len(levels)):
            sim.action[part], legal = 0.0 if levels[part] else 2 * sim.rng.random() - 1, 0
            for value in range(levels[part]):
                legal += sim.mask[start + value]
            wanted = int(sim.rng.random() * legal)
            for value in range(levels[part]):
                if sim.mask[start + value] and wanted == 0:
                    sim.action[part] = value
                wanted -= sim.mask[start + value]
            start += levels[part]
        reward, status = step(sim)
        sums[_TOTAL] += reward
        sums[_DISCOUNTED] += sums[_DISCOUNT] * reward
        sums[_DISCOUNT] *= gamma
        sums[_LAST_REWARD] = reward
        if status != RUNNING:
            break
