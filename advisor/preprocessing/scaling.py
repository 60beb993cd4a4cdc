"""Observations to inputs near [-1, 1], and rewards to about unit size."""

from typing import NamedTuple

import numpy as np

from advisor.kernels import Bools, Doubles, Floats, Indices, Ints, helper
from advisor.kernels.vectormath import clip
from advisor.preprocessing.scales import Scales

_OUTLIER = 10.0
_PRIOR_COUNT = 100.0  # how many steps the random play's moments count for in the running ones


class Coder(NamedTuple):
    """Writes the scaled numbers, then a one-hot block for each category."""

    numbers: Indices  # coordinates
    centre: Doubles
    gain: Doubles
    limit: Doubles
    soft: Bools  # squashed into (-1, 1) rather than clipped, so that unseen values stay distinct
    categories: Indices
    first: Doubles  # each category's lowest value
    starts: Indices  # and where its block begins
    width: int
    running: Doubles  # empty, or a count, then for each number its variance in first units, its first gain and centre


class RewardScaler(NamedTuple):
    running: bool
    gamma: float
    state: Doubles
    episode: Doubles  # the part that belongs to one environment


GAIN, IS_AGREED, COUNT, MEAN, VARIANCE, _LARGEST, _TOTAL, _LAST = range(8)
_EARNED, _RETURN = range(2)


def build_coder(scales: Scales, categorical: Bools, scaling: str, boxed: bool) -> tuple[Coder, Ints, Bools]:
    """The coder, how many values each input takes (0 for any), and which inputs name categories.

    `boxed` inputs lie in [-1, 1], with each whole number at the centre of its cell. Otherwise categories are one-hot.
    """
    low, high, levels = np.array(scales.low), np.array(scales.high), np.array(scales.levels)
    used = np.ones(len(low), bool)
    used[scales.unused] = False
    one_hot = used & categorical & (levels > 2) & (not boxed)
    in_cells = (levels > 0) & boxed
    by_range = in_cells | categorical | (scaling == "range")
    reach = np.where(in_cells, levels, np.where(high > low, high - low, 2)) / 2
    centre, spread = np.array(scales.mean), np.array(scales.deviation) * (2 if boxed else 1)
    if scaling == "none":
        centre, spread = np.zeros_like(low), np.ones_like(low)
    limit = np.where(in_cells, 1 - 1 / np.maximum(levels, 1), 1.0 if boxed else 1e30 if scaling == "none" else _OUTLIER)
    soft = boxed & ~(by_range & np.array(scales.bounded))
    numbers = np.flatnonzero(used & ~one_hot)
    gain = 1 / np.where(by_range, reach, spread)[numbers]
    adapts, centre = np.where(by_range[numbers], 0, gain), np.where(by_range, (low + high) / 2, centre)[numbers]
    ends = len(numbers) + np.cumsum(levels[one_hot])
    width = int(len(numbers) + levels[one_hot].sum())
    coder = Coder(
        numbers.astype(np.uint32),
        centre,
        gain,
        limit[numbers],
        soft[numbers],
        np.flatnonzero(one_hot).astype(np.uint32),
        low[one_hot],
        (ends - levels[one_hot]).astype(np.uint32),
        width,
        np.concatenate([[_PRIOR_COUNT], np.ones(len(gain)), adapts, centre]) if scaling == "running" else np.zeros(0),
    )
    padding = (0, width - len(numbers))
    return coder, np.pad((levels * in_cells)[numbers], padding), np.pad(categorical[numbers], padding)


@helper
def encode(coder: Coder, values: Doubles, inputs: Floats) -> None:
    for i in range(len(coder.numbers)):
        x = (values[coder.numbers[i]] - coder.centre[i]) * coder.gain[i]
        if coder.soft[i]:
            x = clip(x, -1e6, 1e6)
            x /= np.sqrt(1 + x * x)
        inputs[i] = clip(x, -coder.limit[i], coder.limit[i])
    for i in range(len(coder.numbers), coder.width):
        inputs[i] = 0
    for i in range(len(coder.categories)):
        end = coder.starts[i + 1] if i + 1 < len(coder.categories) else coder.width
        place = coder.starts[i] + (values[coder.categories[i]] - coder.first[i])
        if coder.starts[i] <= place < end:  # a log may lack some of an environment's categories
            inputs[int(place)] = 1


@helper
def track_moments(coder: Coder, values: Doubles) -> None:
    if len(coder.running):
        size = len(coder.numbers)
        coder.running[0] += 1
        share = 1 / coder.running[0]
        for i in range(size):
            unit = coder.running[1 + size + i]
            if unit:
                change = values[coder.numbers[i]] - coder.centre[i]
                coder.centre[i] += share * change
                coder.running[1 + i] = (1 - share) * (coder.running[1 + i] + share * (change * unit) ** 2)
                coder.gain[i] = unit / np.sqrt(coder.running[1 + i])


@helper
def encode_steadily(coder: Coder, values: Doubles, inputs: Floats) -> None:
    """After `encode`: put the numbers whose scale is running back into their first units, and do not clip them."""
    size = len(coder.numbers)
    for i in range(size if len(coder.running) else 0):
        unit = coder.running[1 + size + i]
        if unit:
            inputs[i] = clip((values[coder.numbers[i]] - coder.running[1 + 2 * size + i]) * unit, -1e30, 1e30)


@helper
def present_units(coder: Coder, shifts: Floats, factors: Floats) -> None:
    """Write what turns steady inputs into those of now, as (input − shift) × factor."""
    size = len(coder.numbers)
    for i in range(size):
        unit = coder.running[1 + size + i]
        if unit:
            shifts[i], factors[i] = (coder.centre[i] - coder.running[1 + 2 * size + i]) * unit, coder.gain[i] / unit


def build_reward_scaler(scales: Scales, scaling: str, gamma: float) -> RewardScaler:
    gain = 1.0 if scaling == "none" else 1 / scales.reward if scales.reward else 0.0
    state = np.array([gain, gain != 0, 1, 0, 1, 1, 0, 0], np.float64)
    return RewardScaler(scaling == "running", gamma, state, np.zeros(2))


@helper
def earn(scaler: RewardScaler, reward: float, first: bool) -> None:
    """Rewards add up while an action is held."""
    if first:
        scaler.episode[_EARNED] = scaler.episode[_RETURN] = 0
    scaler.episode[_EARNED] += reward
    scaler.state[_TOTAL] += reward


@helper
def in_first_units(scaler: RewardScaler, reward: float) -> float:
    if scaler.state[GAIN] == 0 and reward != 0:
        scaler.state[GAIN] = 1 / abs(reward)  # random play saw no reward, so the first one sets the unit
    return reward * scaler.state[GAIN]


@helper
def scaled_reward(scaler: RewardScaler) -> float:
    """Collect what was earned. Running scaling divides by the deviation of the discounted return."""
    state, episode = scaler.state, scaler.episode
    state[_LAST] = reward = in_first_units(scaler, episode[_EARNED])
    episode[_EARNED], state[_LARGEST] = 0, max(state[_LARGEST], abs(reward))
    if scaler.running:
        episode[_RETURN] = scaler.gamma * episode[_RETURN] + reward
        state[COUNT] += 1
        share, change = 1 / state[COUNT], episode[_RETURN] - state[MEAN]
        state[MEAN] += share * change
        state[VARIANCE] = (1 - share) * (state[VARIANCE] + share * change**2)
    return present_reward(scaler, reward)


@helper
def steady_reward(scaler: RewardScaler) -> float:
    """The last one that was collected, in first units."""
    return scaler.state[_LAST]


@helper
def present_reward(scaler: RewardScaler, steady: float) -> float:
    return clip(steady / np.sqrt(scaler.state[VARIANCE]), -_OUTLIER, _OUTLIER) if scaler.running else steady


@helper
def largest_reward(scaler: RewardScaler) -> float:
    return scaler.state[_LARGEST]


def reward_gain(scaler: RewardScaler) -> float:
    """A learner's unit of reward, per unit of the user's."""
    return float(scaler.state[GAIN] / np.sqrt(scaler.state[VARIANCE])) or 1.0


def earned_in_all(scaler: RewardScaler) -> float:
    """In the user's units."""
    return float(scaler.state[_TOTAL])
