"""A worker's side of the benchmark: all designs on one task."""

import time
from typing import Any

import numpy as np

from advisor.learners import LEARNERS
from advisor.tasks.probing import HostProbe
from advisor.trials.design import Design
from advisor.trials.task import Bench, Task, survey
from advisor.trials.trial import TRIAL, VALIDATION, Trial, derive_seed
from metafeatures import Allowance
from metafeatures.walking import random_walk

# Seeds, and the CPU seconds within which a curve's last checkpoint lies. Networks and fits need longer.
_EFFORT, _BATCH_EFFORT, _MINIBATCH_EFFORT = (1, 0.24), (1, 0.4), (1, 1.0)
_HOSTED_EXTRA_SECONDS = 1.5
_EPISODES, _VALIDATION_STEPS = 30, 3_000


def run_task(
    bench: Bench, designs: dict[str, Design], checkpoints: list[int]
) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    task = survey(bench, seed=0)
    runs = [
        {"design": name, "seed": seed, **_run(bench, task, design, seed, checkpoints)}
        for name, design in designs.items()
        if not design.objection(task.profile, checkpoints[-1]) and design.is_offered(task.profile)
        for seed in range(_effort(design)[0])
    ]
    optimum = bench.dynamics.optimum(task.limit) if bench.dynamics and bench.dynamics.optimum else None
    return {"random_return": _random_return(bench, task), "optimal_return": optimum, **task.profile.values()}, runs


def _effort(design: Design) -> tuple[int, float]:
    learner = LEARNERS[design.learner]
    return _MINIBATCH_EFFORT if "minibatch" in learner.needs else _BATCH_EFFORT if learner.refit else _EFFORT


def _random_return(bench: Bench, task: Task) -> float:
    probe, rng, returns = HostProbe(bench.host), np.random.default_rng(0), list(task.random_returns)
    allowance = Allowance(seconds=5)
    for _ in range(3):
        returns += [episode.total_reward for episode in random_walk(probe, rng, allowance, thorough=False).ended]
    return float(np.mean(returns)) if returns else 0.0


def _run(bench: Bench, task: Task, design: Design, seed: int, checkpoints: list[int]) -> dict[str, Any]:
    trial = Trial(design, derive_seed(seed, TRIAL), planned_steps=2**16)
    seconds = _effort(design)[1] + (0 if task.compiled else _HOSTED_EXTRA_SECONDS)
    cpu = 0.0
    for checkpoint in checkpoints:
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
