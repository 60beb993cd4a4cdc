"""A worker's side of a stint: train in legs, and validate after each."""

import math
import os
import platform
import time
from dataclasses import replace
from typing import Any, NamedTuple

from advisor.trials.task import Bench, Task
from advisor.trials.trial import Trial
from metafeatures import Allowance

_VALIDATION_EPISODES = 20_000
MOST_VALIDATING = 0.4  # of a leg
POST_SECONDS = 30.0


class Snapshot(NamedTuple):
    """A trial in the middle of a long stint, as it would be had its episode been cut there."""

    trial: Trial
    share_done: float


class Travelling(Allowance):
    """The journey to a worker counts, where that reads the same clock. A job that is sent again has it all again."""

    def __init__(self, steps: float, seconds: float) -> None:
        super().__init__(steps, seconds)
        self._seconds = seconds

    def __reduce__(self) -> tuple[Any, ...]:
        return _arrived, (self.steps_left, self._seconds, time.time(), (platform.node(), os.getpid()))


def _arrived(steps: float, seconds: float, sent: float, sender: tuple[str, int]) -> Allowance:
    return Allowance(steps, seconds - (time.time() - sent) * (sender == (platform.node(), os.getppid())))


def run_stint(
    bench: Bench,
    task: Task,
    trial: Trial,
    allowance: Allowance,
    legs: int,
    validation_share: float,
    validation_steps: float,
    seed: int,
) -> Trial:
    steps, seconds, posted = allowance.steps_left, allowance.seconds_left, time.monotonic()

    def post_if_due() -> None:
        nonlocal posted
        if time.monotonic() - posted > POST_SECONDS and not trial.diverged:
            left = allowance.steps_left / steps if steps < math.inf else allowance.seconds_left / seconds
            bench.post(Snapshot(replace(trial, checkpoints=sorted({*trial.checkpoints, trial.steps})), 1 - left))
            posted = time.monotonic()

    for legs_left in range(legs, 0, -1):
        leg = allowance.share(1 / legs_left)
        # Acting takes time too. The last validation says how much; before one, allow for a slow policy.
        measured = 1.4 * trial.validation_seconds / max(leg.seconds_left, 1e-9) or 0.15 * bool(validation_share)
        share = validation_share if steps < math.inf else min(max(measured, validation_share), MOST_VALIDATING)
        before, most = trial.steps, (trial.goal.online_steps or math.inf) - trial.steps
        trial.train(bench, task, leg.share(1 - share).up_to(most), often=post_if_due)
        if trial.steps > before and not trial.diverged:
            started = time.monotonic()
            trial.validate(
                bench, task, trial.policy(task), seed, _VALIDATION_EPISODES, allowance.up_to(validation_steps)
            )
            trial.validation_seconds = time.monotonic() - started
        if trial.is_over or trial.reached_target:
            break
    return trial
