"""A worker's side of the benchmark."""

import math
import time
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from advisor.learners import LEARNERS
from advisor.study.exact import judged_exactly
from advisor.tasks.probing import HostProbe
from advisor.trials.design import Design
from advisor.trials.task import Bench, Task, survey
from advisor.trials.trial import TRIAL, VALIDATION, Trial, derive_seed
from knowledge_base.records import CHECKPOINTS
from metafeatures import Allowance, Profile
from metafeatures.walking import random_walk

# The CPU seconds within which a curve's last checkpoint lies, at an effort of 1. Networks and fits need longer.
_SECONDS, _BATCH_SECONDS, _MINIBATCH_SECONDS = 0.45, 0.8, 2.2
_HOSTED_EXTRA_SECONDS = 3.0
_EPISODES, _VALIDATION_STEPS, _VALIDATION_SHARE = 500, 3_000, 1 / 16
POINTS = 8  # evenly spaced, on the curve of a run for so many steps
_STORED_STEPS = 2**20  # no learner that stores its steps gets further in the time


class Run(NamedTuple):
    name: str
    design: Design
    seed: int
    effort: float = 1.0
    steps: int = 0  # if given, it lasts so long whatever that costs
    exact: bool = False  # whether its last policy is then also judged on the task's table


def can_run(design: Design, profile: Profile) -> bool:
    return design.is_offered(profile) and not design.objection(profile, _STORED_STEPS)


def seconds_for(design: Design, task: Task | None = None, effort: float = 1.0) -> float:
    learner = LEARNERS[design.learner]
    own = _MINIBATCH_SECONDS if "minibatch" in learner.needs else _BATCH_SECONDS if learner.refit else _SECONDS
    return effort * (own + _HOSTED_EXTRA_SECONDS * bool(task and not task.compiled))


def measure_task(bench: Bench) -> tuple[Task, dict[str, Any]]:
    task = survey(bench, seed=0)
    optimum = bench.dynamics.optimum(task.limit) if bench.dynamics and bench.dynamics.optimum else None
    return task, {"random_return": _random_return(bench, task), "optimal_return": optimum, **task.profile.values()}


def run_all(bench: Bench, task: Task, runs: list[Run]) -> list[dict[str, Any]]:
    return [
        {"design": run.name, "seed": run.seed, "effort": run.effort}
        | (_run_for_steps(bench, task, run) if run.steps else run_design(bench, task, run.design, run.seed, run.effort))
        for run in runs
    ]


def late_return(returns: Sequence[float]) -> float:
    return float(np.mean(returns[-2:])) if len(returns) else -math.inf


def run_design(bench: Bench, task: Task, design: Design, seed: int, effort: float = 1.0) -> dict[str, Any]:
    trial = Trial(design, derive_seed(seed, TRIAL), planned_steps=2**16)
    return _run(bench, task, trial, seed, CHECKPOINTS, seconds_for(design, task, effort) / 2)


def _run_for_steps(bench: Bench, task: Task, run: Run) -> dict[str, Any]:
    trial, stride = Trial(run.design, derive_seed(run.seed, TRIAL), planned_steps=run.steps), run.steps // POINTS
    record = _run(bench, task, trial, run.seed, range(stride, run.steps + 1, stride), math.inf)
    return record | judged_exactly(bench, trial.policy(task)) if run.exact and not trial.diverged else record


def _run(
    bench: Bench, task: Task, trial: Trial, seed: int, checkpoints: Iterable[int], seconds: float
) -> dict[str, Any]:
    """Up to the first checkpoint that takes it beyond so many CPU seconds."""
    trial.train(bench, task, Allowance(0))  # so that loading its kernels is not counted
    least, cpu = max(_VALIDATION_STEPS, 4 * task.horizon) if task.compiled else 1.5 * task.horizon, 0.0
    for checkpoint in checkpoints:
        started = time.process_time()
        trial.train(bench, task, Allowance(checkpoint - trial.steps))
        cpu += time.process_time() - started
        if trial.diverged:
            break
        validation = Allowance(max(least, _VALIDATION_SHARE * checkpoint))
        trial.validate(bench, task, trial.policy(task), derive_seed(seed, VALIDATION), _EPISODES, validation)
        if cpu > seconds:
            break
    own_cost = cpu / trial.steps
    return {
        "returns": [point.mean_return for point in trial.curve],
        "diverged": trial.diverged,
        "stability": trial.stability,
        "seconds_per_step": max(own_cost - task.step_seconds, own_cost / 50),
    }


def _random_return(bench: Bench, task: Task) -> float:
    probe, rng, returns = HostProbe(bench.host), np.random.default_rng(0), list(task.random_returns)
    allowance = Allowance(seconds=5)
    for _ in range(3):
        returns += [episode.total_reward for episode in random_walk(probe, rng, allowance, thorough=False).ended]
    return float(np.mean(returns)) if returns else 0.0
