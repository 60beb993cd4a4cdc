"""A compiled task."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from advisor.kernels import Kernel
from advisor.tasks.actions import action_levels
from advisor.tasks.simulator import Sim, new_clock
from advisor.tasks.spaces import describe


@dataclass(frozen=True)
class Dynamics:
    """Spaces are flat and start at 0, and a Box of actions is [-1, 1]: the canonical form as it stands."""

    reset: Kernel[[Sim], None]
    step: Kernel[[Sim], tuple[float, int]]
    observation_space: spaces.Space[Any]
    action_space: spaces.Space[Any]
    state_size: int
    config: ArrayLike = ()
    inner: "Dynamics | None" = None

    def sim(self, seed: int, limit: int) -> Sim:
        levels = action_levels(describe(self.action_space, "action"))
        return Sim(
            self.reset.address(),
            self.step.address(),
            np.asarray(self.config, np.float64),
            state=np.zeros(self.state_size),
            action=np.zeros(len(levels)),
            observation=np.zeros(describe(self.observation_space, "observation").size),
            mask=np.ones(levels.sum(), bool),
            clock=new_clock(limit),
            rng=np.random.default_rng(seed),
            inner_reset=self.inner.reset.address() if self.inner else 0,
            inner_step=self.inner.step.address() if self.inner else 0,
        )


def box(low: ArrayLike, high: ArrayLike) -> spaces.Box:
    return spaces.Box(np.asarray(low, np.float32), np.asarray(high, np.float32))


def symmetric_box(high: ArrayLike) -> spaces.Box:
    return box(-np.asarray(high), high)
