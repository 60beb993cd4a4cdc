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
    running: Doubles  # empty, or a count, then each number's variance in units of its first one, then those units


class RewardScaler(NamedTuple):
    running: bool
    gamma: float
    state: Doubles


_GAIN, _EARNED, _RETURN, _COUNT, _MEAN, _VARIANCE, _LARGEST, _TOTAL = range(8)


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
    adapts = np.where(by_range[numbers], 0, gain)
    ends = len(numbers) + np.cumsum(levels[one_hot])
    width = int(len(numbers) + levels[one_hot].sum())
    coder = Coder(
        numbers.astype(np.uint32),
        np.where(by_range, (low + high) / 2, centre)[numbers],
        gain,
        limit[numbers],
        soft[numbers],
        np.flatnonzero(one_hot).astype(np.uint32),
        low[one_hot],
        (ends - levels[one_hot]).astype(np.uint32),
        width,
        np.concatenate([[_PRIOR_COUNT], np.ones(len(gain)), adapts]) if scaling == "running" else np.zeros(0),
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


def build_reward_scaler(scales: Scales, scaling: str, gamma: float) -> RewardScaler:
    gain = 1.0 if scaling == "none" else 1 / scales.reward if scales.reward else 0.0
    return RewardScaler(scaling == "running", gamma, np.array([gain, 0, 0, 1, 0, 1, 1, 0], np.float64))


@helper
def earn(scaler: RewardScaler, reward: float, first: bool) -> None:
    """Rewards add up while an action is held."""
    if first:
        scaler.state[_EARNED] = scaler.state[_RETURN] = 0
    scaler.state[_EARNED] += reward
    scaler.state[_TOTAL] += reward


@helper
def scaled_reward(scaler: RewardScaler) -> float:
    """Collect what was earned. Running scaling divides by the deviation of the discounted return."""
    state = scaler.state
    if state[_GAIN] == 0 and state[_EARNED] != 0:
        state[_GAIN] = 1 / abs(state[_EARNED])  # random play saw no reward, so the first one sets the unit
    reward, state[_EARNED] = state[_EARNED] * state[_GAIN], 0
    state[_LARGEST] = max(state[_LARGEST], abs(reward))
    if not scaler.running:
        return reward
    state[_RETURN] = scaler.gamma * state[_RETURN] + reward
    state[_COUNT] += 1
    share, change = 1 / state[_COUNT], state[_RETURN] - state[_MEAN]
    state[_MEAN] += share * change
    state[_VARIANCE] = (1 - share) * (state[_VARIANCE] + share * change**2)
    return clip(reward / np.sqrt(state[_VARIANCE]), -_OUTLIER, _OUTLIER)


@helper
def largest_reward(scaler: RewardScaler) -> float:
    return scaler.state[_LARGEST]


def reward_gain(scaler: RewardScaler) -> float:
    """A learner's unit of reward, per unit of the user's."""
    return float(scaler.state[_GAIN] / np.sqrt(scaler.state[_VARIANCE])) or 1.0


def earned_in_all(scaler: RewardScaler) -> float:
    """In the user's units."""
    return float(scaler.state[_TOTAL])
