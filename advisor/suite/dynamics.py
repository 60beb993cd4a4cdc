"""A compiled task."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike, NDArray

from advisor.envs.actions import action_levels
from advisor.envs.simulator import Sim, new_clock
from advisor.envs.spaces import describe
from advisor.kernels import Kernel, helper, kernel


@dataclass(frozen=True, eq=False)
class Counterexample:
    """The set-up in which a task shows instability."""

    learner: str
    approximator: str
    params: dict[str, Any]  # defaults for any design that has them
    steps: int
    observations: NDArray[Any]  # of the states in which every action is legal
    values: NDArray[Any]  # and their optimal values
    weights: NDArray[Any] | None = None  # at first: a row for each action
    behaviour: NDArray[Any] | None = None  # the probability of each action

    def set_weights(self, weights: NDArray[Any], row_length: int) -> None:
        """A model with one output takes the last row."""
        if self.weights is not None:
            rows = weights.reshape(-1, row_length)[-len(self.weights) :]
            rows[:, : self.weights.shape[1]] = self.weights[-len(rows) :]


@dataclass(frozen=True)
class Dynamics:
    """Spaces are flat and start at 0, and a Box of actions is [-1, 1]: the canonical form as it stands."""

    reset: Kernel[[Sim], None]
    step: Kernel[[Sim], tuple[float, int]]
    observation_space: spaces.Space[Any]
    action_space: spaces.Space[Any]
    state_size: int
    config: ArrayLike = ()
    inner: Dynamics | None = None
    optimum: Callable[[int], float] | None = None  # the best mean return, given the limit on an episode's steps
    markov: bool = True  # whether an observation says all that the past says of the next one and the reward
    masked: bool = False
    table: Callable[[], dict[int, Any]] | None = None  # as `P` of Gymnasium's toy tasks, if a state shows as an index
    counterexample: Counterexample | None = None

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


@helper
def show_state(sim: Sim) -> None:
    """For a task whose observation is the first entries of its state."""
    for i in range(len(sim.observation)):
        sim.observation[i] = sim.state[i]


@kernel
def reset_in_box(sim: Sim) -> None:
    """For such a task, if its config ends with a low and a high for each entry of the first state."""
    ranges = sim.config[len(sim.config) - 2 * len(sim.state) :]
    for i in range(len(sim.state)):
        sim.state[i] = sim.rng.uniform(ranges[2 * i], ranges[2 * i + 1])
    show_state(sim)


def from_box(
    step: Kernel[[Sim], tuple[float, int]],
    observations: spaces.Space[Any],
    actions: spaces.Space[Any],
    config: list[float],
    starts: list[tuple[float, float]],
) -> Dynamics:
    """A task that starts uniformly within `starts`, and shows the first entries of its state."""
    return Dynamics(reset_in_box, step, observations, actions, len(starts), [*config, *np.ravel(starts)])
