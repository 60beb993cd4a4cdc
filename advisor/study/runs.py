"""A worker's side of the benchmark."""

import math
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from advisor.designs.design import Design
from advisor.envs.probing import HostProbe
from advisor.evaluation.seeds import TRIAL, VALIDATION, derive_seed
from advisor.learners import LEARNERS
from advisor.study.exact import judged_exactly
from advisor.study.timed_runs import run_for_seconds
from advisor.tasks.handle import EnvHandle
from advisor.tasks.survey import PROBE_SECONDS, survey
from advisor.tasks.task import Task
from advisor.training.trial import Trial
from knowledge_base.records import CHECKPOINTS
from metafeatures import FEATURES, REVISION, TIMINGS, Allowance, Profile
from metafeatures.walking import random_walk

# The CPU seconds within which a curve's last checkpoint lies, at an effort of 1. Networks and fits need longer.
_SECONDS, _BATCH_SECONDS, _MINIBATCH_SECONDS = 0.45, 0.8, 2.2
_HOSTED_EXTRA_SECONDS = 3.0
_EPISODES, _VALIDATION_STEPS, _VALIDATION_SHARE = 500, 3_000, 1 / 16
POINTS = 8  # evenly spaced, on the curve of a run for so many steps
_SURVEY_SECONDS = 1.0
_MEASURED = ("random_return", "optimal_return", "probe_revision")


class Run(NamedTuple):
    name: str
    design: Design
    seed: int
    effort: float = 1.0
    steps: int = 0  # if given, it lasts so long whatever that costs
    exact: bool = False  # whether its last policy is then also judged on the task's table
    is_timed: bool = False  # whether it uses all of its seconds, with schedules that are planned for them


def seconds_for(design: Design, task: Task | None = None, effort: float = 1.0) -> float:
    learner = LEARNERS[design.learner]
    own = _MINIBATCH_SECONDS if "minibatch" in learner.needs else _BATCH_SECONDS if learner.refit else _SECONDS
    return effort * (own + (_HOSTED_EXTRA_SECONDS if task and not task.compiled else 0))


def measure_task(handle: EnvHandle, earlier: dict[str, Any] | None = None) -> tuple[Task, dict[str, Any]]:
    """With the row of an `earlier` measurement, it only finds what training needs."""
    if earlier:
        row: dict[str, Any] = {
            name: None if pd.isna(earlier[name]) else earlier[name] for name in (*_MEASURED, *FEATURES)
        }
        task = _survey_in_cpu_time(handle, _SURVEY_SECONDS, thorough=False)
        cheap = {name: value for name, value in task.profile.values().items() if value is not None}
        return replace(task, profile=Profile(**{name: row[name] for name in FEATURES} | cheap)), row
    task = _survey_in_cpu_time(handle, PROBE_SECONDS, thorough=True)
    optimum = handle.dynamics.optimum(task.limit) if handle.dynamics and handle.dynamics.optimum else None
    measured = _random_return(handle, task), optimum, REVISION
    return task, dict(zip(_MEASURED, measured, strict=True)) | task.profile.values()


def _survey_in_cpu_time(handle: EnvHandle, seconds: float, *, thorough: bool) -> Task:
    """As the runs are timed, so that other work on the machine does not count."""
    cpu, wall = time.process_time(), time.perf_counter()
    task = survey(handle, seed=0, seconds=seconds, thorough=thorough, tries_second=True)
    share = min((time.process_time() - cpu) / (time.perf_counter() - wall), 1)
    timings = {name: value * share for name, value in task.profile.values().items() if value and name in TIMINGS}
    return replace(task, profile=replace(task.profile, **timings))


def run_all(handle: EnvHandle, task: Task, runs: list[Run]) -> list[dict[str, Any]]:
    return [{"design": run.name, "seed": run.seed, "effort": run.effort} | _record(handle, task, run) for run in runs]


def _record(handle: EnvHandle, task: Task, run: Run) -> dict[str, Any]:
    if run.is_timed:
        return run_for_seconds(handle, task, run.design, run.seed, seconds_for(run.design, task, run.effort))
    return (
        _run_for_steps(handle, task, run) if run.steps else run_design(handle, task, run.design, run.seed, run.effort)
    )


def late_return(returns: Sequence[float]) -> float:
    return float(np.mean(returns[-2:])) if len(returns) else -math.inf


def run_design(handle: EnvHandle, task: Task, design: Design, seed: int, effort: float = 1.0) -> dict[str, Any]:
    trial = Trial(design, derive_seed(seed, TRIAL), planned_steps=2**16)
    return _run(handle, task, trial, seed, CHECKPOINTS, seconds_for(design, task, effort) / 2)


def _run_for_steps(handle: EnvHandle, task: Task, run: Run) -> dict[str, Any]:
    trial, stride = Trial(run.design, derive_seed(run.seed, TRIAL), planned_steps=run.steps), run.steps // POINTS
    record = _run(handle, task, trial, run.seed, range(stride, run.steps + 1, stride), math.inf)
    return record | judged_exactly(handle, trial.policy(task)) if run.exact and not trial.diverged else record


def _run(
    handle: EnvHandle, task: Task, trial: Trial, seed: int, checkpoints: Iterable[int], seconds: float
) -> dict[str, Any]:
    """Up to the first checkpoint that takes it beyond so many CPU seconds."""
    trial.train(handle, task, Allowance(0))  # so that loading its kernels is not counted
    least, cpu = max(_VALIDATION_STEPS, 4 * task.horizon) if task.compiled else 1.5 * task.horizon, 0.0
    for checkpoint in checkpoints:
        started = time.process_time()
        trial.train(handle, task, Allowance(checkpoint - trial.steps))
        cpu += time.process_time() - started
        if trial.diverged:
            break
        validation = Allowance(max(least, _VALIDATION_SHARE * checkpoint))
        trial.validate(handle, task, trial.policy(task), derive_seed(seed, VALIDATION), _EPISODES, validation)
        if cpu > seconds:
            break
    own_cost = cpu / trial.steps
    return {
        "returns": [point.mean_return for point in trial.curve],
        "diverged": trial.diverged,
        "stability": trial.stability(task),
        "seconds_per_step": max(own_cost - task.step_seconds, own_cost / 50),
    }


def _random_return(handle: EnvHandle, task: Task) -> float:
    probe, rng, returns = HostProbe(handle.host), np.random.default_rng(0), list(task.random_returns)
    allowance = Allowance(seconds=3)
    for _ in range(3):
        returns += [episode.total_reward for episode in random_walk(probe, rng, allowance, thorough=False).ended]
    return float(np.mean(returns)) if returns else 0.0
