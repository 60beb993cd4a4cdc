"""A worker's side of a stint: train in legs, and validate after each."""

import math
import time
from copy import copy

from advisor.trials.task import Bench, Task
from advisor.trials.trial import Trial
from metafeatures import Allowance

_VALIDATION_EPISODES = 20_000
MOST_VALIDATING = 0.4  # of a leg


def run_stint(
    bench: Bench,
    task: Task,
    trial: Trial,
    steps: float,
    deadline: float,
    legs: int,
    validation_share: float,
    validation_steps: float,
    seed: int,
) -> Trial:
    trial = copy(trial)  # in one process too, the coordinator's trial must not change until the stint is over
    allowance = Allowance(steps, deadline - time.time())  # the journey here, and opening the environment, count too
    for legs_left in range(legs, 0, -1):
        leg = allowance.share(1 / legs_left)
        # Acting takes time too. The last validation says how much; before one, allow for a slow policy.
        measured = 1.4 * trial.validation_seconds / max(leg.seconds_left, 1e-9) or 0.15 * bool(validation_share)
        share = validation_share if steps < math.inf else min(max(measured, validation_share), MOST_VALIDATING)
        before, most = trial.steps, (trial.goal.online_steps or math.inf) - trial.steps
        trial.train(bench, task, leg.share(1 - share).up_to(most))
        if trial.steps > before and not trial.diverged:
            started = time.monotonic()
            trial.validate(
                bench, task, trial.policy(task), seed, _VALIDATION_EPISODES, allowance.up_to(validation_steps)
            )
            trial.validation_seconds = time.monotonic() - started
        if trial.is_over or trial.reached_target:
            break
    return trial
