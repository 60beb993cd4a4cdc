"""What a learner declares."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from advisor.approximators.interface import Approximator, Model
from advisor.kernels import BoolTable, Doubles, FloatTable, Kernel
from advisor.learners.log_steps import Steps
from advisor.learners.team import Team
from advisor.parameters import Parameter, Params
from advisor.preprocessing.adapter import Inputs
from advisor.preprocessing.decisions import Decoder
from metafeatures import Allowance, Profile

type Agent = Any  # a named tuple of all the learner's state, with the policy's `model` and a buffer for its `outputs`

GAMMA = Parameter("gamma", 0.99, "Discount", 0, 1, (0.9, 0.95, 0.98, 0.99, 0.995, 0.999, 1.0))


@dataclass(frozen=True)
class LearnerConfig:
    """What a learner builds its agent from."""

    params: Params
    approximator: Approximator
    inputs: Inputs
    decoder: Decoder
    rng: np.random.Generator
    planned_steps: int  # the length over which schedules run
    limit: int  # on the steps of an episode
    behaviour: Doubles | None = None  # a counterexample's probability of each action, in place of exploration
    step_seconds: float | None = None  # of the environment; None unless the budget is one of time

    def model(self, outputs: int) -> Model:
        return self.approximator.build(self.params, self.inputs, outputs, self.rng)


class OutOfTimeError(Exception):
    """A fit must stop."""


def pausing(allowance: Allowance) -> Callable[[], None]:
    def pause() -> None:
        if allowance.seconds_left <= 0:
            raise OutOfTimeError

    return pause


class Batch(NamedTuple):
    """What a batch learner is given to fit. It changes none of it, so a fit that is cut short leaves no trace."""

    config: LearnerConfig
    agent: Agent
    memory: Any  # from its last fit
    pause: Callable[[], None]  # to be called often: it raises OutOfTimeError
    goes_on: bool  # whether more steps may follow
    given: Any = None  # a function for the rows of the environment's own table, and their probabilities


class Fit(NamedTuple):
    agent: Agent
    memory: Any = None
    verdict: str | None = None  # the stability of its iterations, if they came to an end
    note: str = ""


class LogTask(NamedTuple):
    """What a learner that only reads a log is given."""

    config: LearnerConfig
    steps: Steps
    decisions: FloatTable
    allowed: BoolTable  # without columns if the log has no masks
    seed: int
    pause: Callable[[], None]


type Progress = Callable[[], Fit]  # gives the fit so far


@dataclass(frozen=True)
class Learner:
    name: str
    summary: str
    revision: int
    needs: tuple[str, ...]  # any one of these kinds of approximator
    parameters: tuple[Parameter, ...]
    build: Callable[[LearnerConfig], Agent]
    kernels: tuple[Kernel[..., Any], ...]  # first `run(sim, adapter, agent, steps)`, which is False on divergence
    randomness: Callable[[Params], tuple[float, float]]  # as it acts in training: ε, or a softmax's sharpness
    defaults: Params = field(default_factory=dict)  # its own, for parameters of the approximator or the adapters
    pair_defaults: dict[str, dict[str, Any]] = field(default_factory=dict)  # those that differ with some approximators
    outputs_values: bool = False  # whether its outputs estimate the value of each action
    squashes: bool = False  # whether its continuous decisions pass through tanh
    reserve: Callable[[Agent, int], Agent] = lambda agent, _steps: agent  # make room for so many more steps
    stored_steps: Callable[[Params], int] = lambda _params: 0  # the most transitions that it keeps
    weight_copies: Callable[[Params], int] = lambda _params: 8  # with traces or moments, and the best policy
    objection: Callable[[Params, Profile], str | None] = lambda _params, _profile: None
    refit: Callable[[Batch], Iterator[Progress]] | None = None  # of a batch learner, whose kernel only collects
    fit_to_log: Callable[[LogTask], Model] | None = None  # of a learner that cannot act
    libraries: tuple[str, ...] = ()  # as an approximator's
    most_dense_weights: float = math.inf
    join: Callable[[Agent, Params, Team], Agent] | None = None  # if several workers can train it: as one of them
    measured_params: Callable[[Agent, Params], Params] = lambda _agent, _params: {}  # that a clock has decided
