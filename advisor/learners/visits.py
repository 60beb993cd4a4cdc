"""A bonus for rarely visited states, from counts of hashed cells (Tang et al. 2017)."""

from typing import NamedTuple

import numpy as np
from numpy import float32 as f32

from advisor.kernels import Floats, Indices, helper
from advisor.kernels.vectormath import clip
from advisor.learners.interface import LearnerConfig
from advisor.parameters import Parameter

COUNT_BONUS = Parameter(
    "count_bonus", 0.0, "Added for a state's first visit, in scaled rewards, and then over √visits", 0, 1e3
)


class Visits(NamedTuple):
    weight: float
    resolutions: Floats  # cells for each unit of an input
    multipliers: Indices
    counts: Floats


def new_visits(config: LearnerConfig, cells: int) -> Visits:
    weight = config.params.get(COUNT_BONUS.name, 0.0)
    widths = config.inputs.cell_widths if weight else np.ones(0)
    multipliers = np.random.default_rng(0).integers(2**32, size=len(widths), dtype=np.uint32)
    return Visits(weight, (1 / widths).astype(f32), multipliers, np.zeros(cells if weight else 0, f32))


@helper
def cell_of(visits: Visits, steady_inputs: Floats) -> int:
    code = np.uint32(0)
    for i in range(len(visits.resolutions)):
        place = np.int32(np.floor(clip(steady_inputs[i] * visits.resolutions[i], f32(-1e9), f32(1e9))))
        code = np.uint32(code + np.uint32(place) * visits.multipliers[i])
    return int(np.int64(code) * len(visits.counts) >> 32)


@helper
def novelty(visits: Visits, cell: int) -> float:
    return 1 / np.sqrt(max(1.0, visits.counts[cell]))
