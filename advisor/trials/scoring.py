"""A policy's return on fresh episodes."""

import math
from copy import deepcopy
from dataclasses import dataclass, field

import numpy as np
from scipy.special import stdtrit

from advisor.errors import InputError
from advisor.trials.acting import Actor, Episodes, play
from advisor.trials.policy import Policy
from advisor.trials.task import Bench, Task
from metafeatures import Allowance

_WORST_SHARE = 0.05
_NOTED_STEPS, _TRAIL_ROWS = 20_000, 600


@dataclass(frozen=True)
class Score:
    returns: list[float]
    capped: int = 0  # episodes that the limit cut short
    steps: int = 0
    discounted: list[float] = field(default_factory=list)
    trail: list[list[float]] = field(default_factory=list)  # with two inputs: those, and the return still to come

    def __repr__(self) -> str:
        return f"Score(mean_return={self.mean_return}, ci95={self.ci95}, episodes={self.episodes})"

    def __add__(self, more: Score) -> Score:
        return Score(
            self.returns + more.returns,
            self.capped + more.capped,
            self.steps + more.steps,
            self.discounted + more.discounted,
            self.trail or more.trail,
        )

    def __sub__(self, other: Score) -> Score:
        """Episode by episode, over those that both played."""
        return Score([ours - theirs for ours, theirs in zip(self.returns, other.returns, strict=False)])

    @classmethod
    def of(cls, played: Episodes) -> Score:
        trail = played.trail[:: 1 + len(played.trail) // _TRAIL_ROWS]
        return cls(played.returns.tolist(), played.capped, played.steps, played.discounted.tolist(), trail.tolist())

    @property
    def episodes(self) -> int:
        return len(self.returns)

    @property
    def mean_return(self) -> float | None:
        return float(np.mean(self.returns)) if self.returns else None

    @property
    def worst_returns(self) -> float | None:
        """The mean of the worst 5%."""
        return Score(sorted(self.returns)[: math.ceil(_WORST_SHARE * self.episodes)]).mean_return

    @property
    def standard_error(self) -> float:
        if self.episodes < 2:
            return 0.0
        unit = float(np.abs(self.returns).max()) or 1.0  # raw squares may overflow
        return unit * float(np.std(np.divide(self.returns, unit), ddof=1)) / math.sqrt(self.episodes)

    @property
    def ci95(self) -> tuple[float, float] | None:
        """Student's interval for the mean."""
        if self.episodes < 2:
            return None
        mean, margin = float(np.mean(self.returns)), float(stdtrit(self.episodes - 1, 0.975) * self.standard_error)
        return mean - margin, mean + margin


def score(
    bench: Bench,
    task: Task,
    policy: Policy,
    seed: int,
    episodes: int,
    steps: float = math.inf,
    seconds: float = math.inf,
    real: bool = True,
    gamma: float = 1.0,
) -> Score:
    sim, actor = bench.start(task, seed, real), actor_for(policy, task, seed)
    return Score.of(play(sim, actor, episodes, Allowance(steps, seconds), gamma, noted=_NOTED_STEPS * real))


def actor_for(policy: Policy, task: Task, seed: int) -> Actor:
    for role in ("observations", "actions"):
        trained, given = getattr(policy.interface, role), getattr(task.interface, role)
        if trained.form() != given.form():
            raise InputError(f"The policy was trained on {role} {trained}, but those of {task.name} are {given}.")
    adapter, masked = deepcopy(policy.actor.adapter), task.interface.masked or policy.interface.masked
    adapter = adapter._replace(decoder=adapter.decoder._replace(masked=masked))
    return policy.actor._replace(adapter=adapter, rng=np.random.default_rng([seed, 4]))
