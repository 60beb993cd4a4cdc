"""A run for so many CPU seconds, with its whole curve against steps and time."""

import math
import time
from typing import Any

from advisor.designs.design import Design
from advisor.evaluation.seeds import TRIAL, VALIDATION, derive_seed
from advisor.tasks.handle import EnvHandle
from advisor.tasks.task import Task
from advisor.training.trial import Trial
from metafeatures import Allowance

_SHARES = (1 / 32, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 3 / 4, 1)  # of its seconds, after which it is validated
_PILOT_SECONDS = 0.3
_EPISODES, _FEWEST_EPISODES = 500, 2
_VALIDATING, _LAST_VALIDATING = 0.006, 0.04  # of its seconds, in steps of the environment
_MOST_VALIDATING = 6  # times those, where episodes are long
_LEAST_STEP_SECONDS = 2e-5


def run_for_seconds(handle: EnvHandle, task: Task, design: Design, seed: int, seconds: float) -> dict[str, Any]:
    planned = _affordable_steps(handle, task, design, seconds)
    trial, cpu, points = Trial(design, derive_seed(seed, TRIAL), planned, by_clock=True), 0.0, list[tuple[float, ...]]()
    for share in _SHARES:
        cpu += _train(handle, task, trial, share * seconds - cpu)
        if trial.diverged:
            break
        if points and trial.steps == points[-1][0]:
            continue
        affordable = (_LAST_VALIDATING if share == 1 else _VALIDATING) * seconds
        affordable /= max(task.profile.step_seconds, _LEAST_STEP_SECONDS)
        steps = min(max(affordable, _FEWEST_EPISODES * task.horizon), _MOST_VALIDATING * affordable)
        if share == 1:  # however slow it is
            steps = max(steps, min(task.horizon, 5 * (task.profile.episode_length or task.horizon)))
        trial.validate(handle, task, trial.policy(task), derive_seed(seed, VALIDATION), _EPISODES, Allowance(steps))
        if len(trial.curve) > len(points):
            points.append((trial.steps, cpu, trial.recent if math.isfinite(trial.recent) else math.nan))
    own_cost = cpu / max(trial.steps, 1)
    names = "curve_steps", "curve_seconds", "training_returns"
    return {
        "returns": [point.mean_return for point in trial.curve],
        **{name: [float(point[i]) for point in points] for i, name in enumerate(names)},
        "diverged": trial.diverged,
        "stability": trial.stability(task),
        "seconds_per_step": max(own_cost - task.step_seconds, own_cost / 50),
    }


def _affordable_steps(handle: EnvHandle, task: Task, design: Design, seconds: float) -> int:
    """By a short run that learns from its first step."""
    eager = design.with_params({"learning_starts": 0}) if "learning_starts" in design.params else design
    pilot = Trial(eager, 0, 2**16, by_clock=True)
    pilot.train(handle, task, Allowance(0))
    cpu = _train(handle, task, pilot, min(_PILOT_SECONDS, seconds / 4))
    return max(1, int(pilot.steps * seconds / cpu))


def _train(handle: EnvHandle, task: Task, trial: Trial, seconds: float) -> float:
    """Return the CPU seconds that it took. The clock on the wall runs at least as fast."""
    trial.train(handle, task, Allowance(0))  # so that making its environments is not counted
    started = time.process_time()
    while (left := seconds - (time.process_time() - started)) > 0.02 * abs(seconds) and not trial.diverged:
        trial.train(handle, task, Allowance(seconds=left))
    return time.process_time() - started
