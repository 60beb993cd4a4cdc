"""A policy's return on fresh episodes of the real environment."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from advisor.errors import InputError
from advisor.trials.acting import Actor, play
from advisor.trials.policy import Policy
from advisor.trials.task import Bench, Task
from metafeatures import Allowance


@dataclass(frozen=True)
class Score:
    returns: list[float]
    capped: int = 0  # episodes that the limit cut short
    steps: int = 0

    def __repr__(self) -> str:
        return f"Score(mean_return={self.mean_return}, ci95={self.ci95}, episodes={self.episodes})"

    @property
    def episodes(self) -> int:
        return len(self.returns)

    @property
    def mean_return(self) -> float | None:
        return float(np.mean(self.returns)) if self.returns else None

    @property
    def standard_error(self) -> float:
        unit = max(map(abs, self.returns), default=0) or 1.0  # raw squares may overflow
        return (
            float(unit * np.std(np.divide(self.returns, unit), ddof=1) / math.sqrt(self.episodes))
            if self.episodes > 1
            else 0.0
        )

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
) -> Score:
    played = play(bench.start(task, seed, real), actor_for(policy, task), episodes, Allowance(steps, seconds))
    return Score(played.returns.tolist(), played.capped, played.steps)


def actor_for(policy: Policy, task: Task) -> Actor:
    for role in ("observations", "actions"):
        trained, given = getattr(policy.interface, role), getattr(task.interface, role)
        if trained.form() != given.form():
            raise InputError(f"The policy was trained on {role} {trained}, but those of {task.name} are {given}.")
    adapter, masked = policy.actor.adapter, task.interface.masked or policy.interface.masked
    return policy.actor._replace(adapter=adapter._replace(decoder=adapter.decoder._replace(masked=masked)))
