"""A worker's side of the benchmark: all designs on one task."""

import time
from typing import Any

import numpy as np

from advisor.learners import LEARNERS
from advisor.tasks.probing import HostProbe
from advisor.trials.design import Design
from advisor.trials.task import Bench, Task, survey
from advisor.trials.trial import TRIAL, VALIDATION, Trial, derive_seed
from knowledge_base.records import CHECKPOINTS
from metafeatures import Allowance
from metafeatures.walking import random_walk

# The CPU seconds within which a curve's last checkpoint lies. Networks and fits need longer.
_EFFORT, _BATCH_EFFORT, _MINIBATCH_EFFORT = 0.24, 0.4, 1.0
_HOSTED_EXTRA_SECONDS = 1.5
_EPISODES, _VALIDATION_STEPS = 30, 3_000


def run_task(bench: Bench, designs: dict[str, Design]) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    task = survey(bench, seed=0)
    runs = [
        {"design": name, "seed": 0, **run_design(bench, task, design, 0)}
        for name, design in designs.items()
        if not design.objection(task.profile, CHECKPOINTS[-1]) and design.is_offered(task.profile)
    ]
    optimum = bench.dynamics.optimum(task.limit) if bench.dynamics and bench.dynamics.optimum else None
    return {"random_return": _random_return(bench, task), "optimal_return": optimum, **task.profile.values()}, runs


def seconds_for(design: Design) -> float:
    learner = LEARNERS[design.learner]
    return _MINIBATCH_EFFORT if "minibatch" in learner.needs else _BATCH_EFFORT if learner.refit else _EFFORT


def _random_return(bench: Bench, task: Task) -> float:
    probe, rng, returns = HostProbe(bench.host), np.random.default_rng(0), list(task.random_returns)
    allowance = Allowance(seconds=5)
    for _ in range(3):
        returns += [episode.total_reward for episode in random_walk(probe, rng, allowance, thorough=False).ended]
    return float(np.mean(returns)) if returns else 0.0


def run_design(bench: Bench, task: Task, design: Design, seed: int) -> dict[str, Any]:
    trial = Trial(design, derive_seed(seed, TRIAL), planned_steps=2**16)
    seconds = seconds_for(design) + (0 if task.compiled else _HOSTED_EXTRA_SECONDS)
    cpu = 0.0
    for checkpoint in CHECKPOINTS:
        started = time.process_time()
        trial.train(bench, task, Allowance(checkpoint - trial.steps))
        cpu += time.process_time() - started
        if trial.diverged:
            break
        trial.validate(
            bench,
            task,
            trial.policy(task),
            derive_seed(seed, VALIDATION),
            _EPISODES,
            Allowance(max(_VALIDATION_STEPS, 4 * task.limit)),
        )
        if 2 * cpu > seconds:
            break
    own_cost = trial.train_seconds / trial.steps
    returns = [point.mean_return for point in trial.curve]
    return {
        "returns": returns,
        "diverged": trial.diverged,
        "stability": trial.stability,
        "seconds_per_step": max(own_cost - task.step_seconds, own_cost / 50),
    }
