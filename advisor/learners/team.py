"""Workers that train one policy. Each has its own environments and a copy of the weights, and all take the same steps.

They meet only to average, through shared memory and always in the same order, so a run does not depend on their pace.
"""

from typing import NamedTuple

import numpy as np
from numpy import float32 as f32

from advisor.kernels import Floats, FloatTable, Ints, call_python, helper, kernel
from advisor.kernels.memory import CACHE_LINE, observe, publish
from advisor.kernels.vectormath import add_scaled, copy, fill
from advisor.preprocessing.adapter import Adapter
from advisor.preprocessing.scaling import GAIN, IS_AGREED, MEAN, VARIANCE

COUNTER_SPACING = 2 * CACHE_LINE // 8  # so that no two workers write to the same line, or to its fetched neighbour
SLOT_SIZE = 2**16  # numbers that are averaged at once
_SPINS = 20_000  # some microseconds, after which a waiting worker lets others run
_OF_REWARDS = 4


class Team(NamedTuple):
    rank: int
    size: int
    idle: int  # the id of a Python function to call while waiting. It raises once the team has ended
    arrivals: Ints  # shared: how many meetings each has come to
    slots: FloatTable  # shared: a row for each worker, then one for the mean
    scales: Floats  # room for this worker's running scales


class TeamEndedError(Exception):
    """A worker that was awaited will not come."""


ALONE = Team(0, 1, 0, np.zeros(0, np.int64), np.zeros((0, 0), f32), np.zeros(0, f32))


def room_for_scales(adapter: Adapter) -> Floats:
    coder = adapter.observations
    return np.zeros(_OF_REWARDS + (2 * len(coder.numbers) if len(coder.running) else 0), f32)


@helper
def average(team: Team, values: Floats) -> None:
    """Replace the values by their mean over the team."""
    if team.size > 1:
        _average(team, values)


@kernel
def _average(team: Team, values: Floats) -> None:
    """Each worker sums its own stretch, so that what one of them reads does not grow with the team."""
    mean = team.slots[team.size]
    for start in range(0, len(values), len(mean)):
        part = values[start : start + len(mean)]
        copy(part, team.slots[team.rank])
        _meet(team)
        stretch = (len(part) // (16 * team.size) + 1) * 16
        first, last = min(team.rank * stretch, len(part)), min((team.rank + 1) * stretch, len(part))
        fill(mean[first:last], 0)
        for rank in range(team.size):
            add_scaled(mean[first:last], 1 / team.size, team.slots[rank][first:last])
        _meet(team)
        copy(mean[: len(part)], part)


@helper
def _meet(team: Team) -> None:
    own = team.arrivals[team.rank * COUNTER_SPACING :]
    meeting = own[0] + 1
    publish(own, meeting)
    for rank in range(team.size):
        spins, other = 0, team.arrivals[rank * COUNTER_SPACING :]
        while observe(other) < meeting:
            spins += 1
            if spins % _SPINS == 0:
                call_python(team.idle)


@helper
def share_scales(team: Team, adapter: Adapter) -> None:
    """Give all workers the same running scales, and the same unit of reward once one of them has found it."""
    if team.size > 1:
        _share_scales(team, adapter)


@kernel
def _share_scales(team: Team, adapter: Adapter) -> None:
    coder, rewards, shared = adapter.observations, adapter.rewards.state, team.scales
    size, has_gain = (len(shared) - _OF_REWARDS) // 2, rewards[GAIN] != 0
    variances, units, origins = coder.running[1:], coder.running[1 + size :], coder.running[1 + 2 * size :]
    shared[0], shared[1] = has_gain, np.log(rewards[GAIN]) if has_gain else 0.0
    shared[2], shared[3] = rewards[MEAN], rewards[VARIANCE]
    moments = shared[_OF_REWARDS:]
    for i in range(size):
        moments[2 * i], moments[2 * i + 1] = (coder.centre[i] - origins[i]) * units[i], variances[i]
    _average(team, shared)
    if shared[0] and not rewards[IS_AGREED]:
        rewards[GAIN], rewards[IS_AGREED] = np.exp(np.float64(shared[1] / shared[0])), True
    if adapter.rewards.running:
        rewards[MEAN], rewards[VARIANCE] = shared[2], shared[3]
    for i in range(size):
        if units[i]:
            coder.centre[i], variances[i] = origins[i] + moments[2 * i] / units[i], moments[2 * i + 1]
            coder.gain[i] = units[i] / np.sqrt(variances[i])
