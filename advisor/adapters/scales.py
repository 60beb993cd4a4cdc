"""The real extent of a task's numbers, from random play, since declared bounds are often false."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from advisor.kernels import Doubles, DoubleTable, Ints
from advisor.tasks.spaces import Space

_SLACK = 5  # declared bounds this many times wider than what was seen would waste most of an approximator
_HUGE = 1e18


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

    def to_data(self) -> dict[str, Any]:
        return asdict(self)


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


def action_scales(levels: Ints) -> Scales:
    """Canonical actions need no measuring."""
    low, high = np.where(levels > 0, 0.0, -1.0), np.where(levels > 0, levels - 1.0, 1.0)
    middle, size = ((low + high) / 2).tolist(), len(levels)
    return Scales(low.tolist(), high.tolist(), [True] * size, levels.tolist(), middle, [1.0] * size, [], 0.0)
