"""The real extent of a task's numbers, from random play, since declared bounds are often false."""

from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from advisor.envs.spaces import Space
from advisor.errors import InputError
from advisor.kernels import Doubles, DoubleTable, Ints

_SLACK = 5  # declared bounds this many times wider than what was seen would waste most of an approximator
_HUGE = 1e18
_FAR = 8


@dataclass(frozen=True)
class Scales:
    """One entry for each coordinate of the observation, in the user's units."""

    low: list[float]
    high: list[float]
    bounded: list[bool]  # whether [low, high] holds every value, or only the usual ones
    levels: list[int]  # how many whole numbers it takes, or 0
    mean: list[float]
    deviation: list[float]
    unused: list[int]
    reward: float  # root mean square; 0 if none was seen
    categories: list[bool] | None = None  # which coordinates name a category, where that is not as their space says

    @classmethod
    def from_data(cls, data: Any) -> Scales:
        with suppress(TypeError, ValueError, IndexError, OverflowError):
            if (scales := cls(**data))._is_sound():
                return scales
        raise InputError("The scales are damaged. Delete them, and they will be measured again.")

    def to_data(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None}

    def _is_sound(self) -> bool:
        numbers, flags = (
            [self.low, self.high, self.mean, self.deviation],
            [self.bounded, self.categories or self.bounded],
        )
        table = np.array([*numbers, *flags, self.levels], float)
        return bool(
            all(
                type(value) is float or (type(value) is int and abs(value) < 2**63)
                for row in (*numbers, [self.reward])
                for value in row
            )
            and all(type(value) is bool for row in flags for value in row)
            and all(type(count) is int and 0 <= count < 2**63 for count in (*self.levels, *self.unused))
            and np.isfinite(table).all()
            and (table[1] >= table[0]).all()
            and (table[3] > 0).all()
            and 0 <= self.reward < np.inf
            and set(self.unused) < set(range(table.shape[1]))
        )


def measure_scales(space: Space, seen: DoubleTable, levels: Ints, rewards: Doubles) -> Scales:
    least, most = seen.min(axis=0), seen.max(axis=0)
    constant = least == most
    with np.errstate(over="ignore", invalid="ignore"):
        width = space.high - space.low
        tolerance = 0.01 * (most - least) + 1e-6 * np.abs(most)
        contained = (least >= space.low - tolerance) & (most <= space.high + tolerance) & (width > 0)
        informative = np.where(constant, width < _HUGE, width <= _SLACK * (most - least))
    declared = contained & (informative | (levels > 0))
    usual_low, usual_high = np.quantile(seen, [0.005, 0.995], axis=0)
    rare = usual_low == usual_high
    margin = np.where(constant, np.where(most == 0, 1, np.abs(most)), 0)
    low, high = np.where(rare, least - margin, usual_low), np.where(rare, most + margin, usual_high)
    low, high = np.where(levels > 0, least, low), np.where(levels > 0, least + levels - 1, high)
    low, high = np.where(declared, space.low, low), np.where(declared, space.high, high)
    span = np.where(high > low, high - low, 1)
    deviation = np.where(constant, 0.5, ((seen - least) / span).std(axis=0)) * span  # raw squares may overflow
    unused = np.flatnonzero(constant & (width == 0))
    peak = np.abs(rewards).max(initial=0)
    return Scales(
        low.tolist(),
        high.tolist(),
        (declared | (levels > 0)).tolist(),
        levels.tolist(),
        seen.mean(axis=0).tolist(),
        deviation.tolist(),
        unused.tolist() if len(unused) < space.size else unused[1:].tolist(),
        float(peak * np.sqrt(np.mean((rewards / peak) ** 2))) if peak else 0.0,
    )


def declares_other_bounds(scales: Scales, space: Space) -> bool:
    """Whether the scales took bounds from a space that was not this one."""
    taken = np.array(scales.bounded) & (np.array(scales.levels) == 0)
    return bool((taken & ((space.low != scales.low) | (space.high != scales.high))).any())


def are_far_apart(scales: Scales, fresh: Scales) -> bool:
    """Further than two samples of one task should be."""
    (low, high), (fresh_low, fresh_high) = (np.array([each.low, each.high]) for each in (scales, fresh))
    width = high - low
    is_elsewhere = (fresh_low > high) | (fresh_high < low)
    is_wider = ~np.array(scales.bounded) & (fresh_high - fresh_low > _FAR * width)
    rewards = sorted([scales.reward, fresh.reward])
    return bool((is_elsewhere | is_wider).any() or 0 < _FAR * rewards[0] < rewards[1])


def action_scales(levels: Ints) -> Scales:
    """Canonical actions need no measuring."""
    low, high = np.where(levels > 0, 0.0, -1.0), np.where(levels > 0, levels - 1.0, 1.0)
    middle, size = ((low + high) / 2).tolist(), len(levels)
    return Scales(low.tolist(), high.tolist(), [True] * size, levels.tolist(), middle, [1.0] * size, [], 0.0)
