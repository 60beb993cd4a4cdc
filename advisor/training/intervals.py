"""A worker's side of a search: one training interval of one trial, with a validation after each part of it."""

import math
import time
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from advisor.designs.design import Design
from advisor.evaluation.goals import ONLINE, Goal, Point
from advisor.execution.teams import TeamFolder
from advisor.learners.team import ALONE
from advisor.policies.policy import Policy
from advisor.tasks.handle import EnvHandle
from advisor.tasks.task import Task
from advisor.training import checkpoints
from advisor.training.teamwork import set_workers
from advisor.training.trial import Trial
from metafeatures import Allowance

MOST_VALIDATING = 0.4  # of an interval
_VALIDATION_EPISODES = 20_000
_FIRST_VALIDATION_SHARE = 0.15  # under a clock: before one has been timed, the policy may be slow to act
_SAMPLE = 32  # returns of the last validation, from which the noise in comparing two trials is estimated
_CHECKPOINT_SECONDS = 30.0


class Interval(NamedTuple):
    """It states where the trial stood when it was ordered, so a checkpoint from halfway through finishes it alike."""

    design: Design
    seed: int
    planned_steps: int
    goal: Goal
    steps_before: int  # of training and validation
    validations_before: int
    points_before: int
    steps: float
    seconds: float
    points: int
    validation_share: float
    validation_steps: float
    validation_seed: int


@dataclass(frozen=True)
class Measurements:
    """A trial's totals, with the points that an interval added to its curve."""

    steps: int
    validation_steps: int
    validations: int
    train_seconds: float
    points: list[Point]
    diverged: bool = False
    verdict: str | None = None
    sample: tuple[float, ...] = ()
    episodes: int = 0  # of the last validation
    policy_steps: int | None = None  # of the policy, while no episode has been short enough to give a point
    training_return: float | None = None  # of its last stretch


class Report(NamedTuple):
    measurements: Measurements | None  # None if the interval is to be sent again, with this checkpoint
    checkpoint: bytes | None
    best: Policy | None  # if it has bettered its score


def train_interval(
    handle: EnvHandle,
    task: Task,
    checkpoint: bytes | None,
    interval: Interval,
    cores: int = 1,
    folder: Path | None = None,
) -> Report:
    """With a `folder`, this worker leads those that wait there."""
    started, goal = time.monotonic(), interval.goal
    allowance = Allowance(interval.steps, interval.seconds)
    trial = Trial(interval.design, interval.seed, interval.planned_steps, goal, by_clock=interval.seconds < math.inf)
    if checkpoint:
        checkpoints.restore(trial, checkpoint)
    allowance.spend(trial.steps + trial.validation_steps - interval.steps_before)
    if folder:
        set_workers(TeamFolder(folder), trial, cores)
    for points_left in range(interval.points - (trial.validations - interval.validations_before), 0, -1):
        _train_and_validate(handle, task, trial, interval, allowance, points_left)
        if trial.diverged or trial.steps == goal.online_steps or goal.is_reached(trial.curve):
            break
        is_overdue = time.monotonic() - started > _CHECKPOINT_SECONDS and interval.seconds == math.inf
        if is_overdue and points_left > 1 and trial.can_pause_unchanged(handle):
            trial.pause(handle)
            return Report(None, checkpoints.dump(trial), trial.best)
    trial.pause(handle)
    if folder and not trial.diverged:
        trial.join(ALONE)
    measurements = Measurements(
        trial.steps,
        trial.validation_steps,
        trial.validations,
        trial.train_seconds,
        trial.curve[interval.points_before :],
        trial.diverged,
        trial.verdict,
        tuple(trial.latest.returns[:_SAMPLE]),
        trial.latest.episodes,
        trial.best.recipe.steps if trial.best and not trial.curve else None,
        trial.recent if math.isfinite(trial.recent) else None,
    )
    return Report(measurements, None if trial.diverged else checkpoints.dump(trial), trial.best)


def latest_policy(_handle: EnvHandle, task: Task, checkpoint: bytes, trial: Trial) -> Policy:
    """As the trial is now, in the form in which it did best."""
    checkpoints.restore(trial, checkpoint)
    return trial.policy(task).in_form(stochastic=trial.best_is_stochastic)


def _train_and_validate(
    handle: EnvHandle, task: Task, trial: Trial, interval: Interval, allowance: Allowance, points_left: int
) -> None:
    if not trial.has_imitated:
        allowance.spend(trial.take_lessons(handle, task))
        if trial.has_imitated and trial.goal.objective != ONLINE:  # so that the imitation itself can win
            trial.train(handle, task, Allowance(1))
            allowance.spend(1)
            _validate(handle, task, trial, interval, allowance, interval.seconds / 4)
            trial.validations -= 1
    part, share, before = allowance.share(1 / points_left), interval.validation_share, trial.steps
    seconds, is_online = part.seconds_left, trial.goal.objective == ONLINE
    if interval.seconds < math.inf and not is_online:
        measured = 1.4 * trial.validation_seconds / max(seconds, 1e-9) or _FIRST_VALIDATION_SHARE
        share = min(max(measured, share), MOST_VALIDATING)
    training = part.share(1 - share).up_to((trial.goal.online_steps or math.inf) - trial.steps)
    trial.train(handle, task, training, to_episode_end=not is_online)
    if trial.steps == before or trial.diverged:
        trial.validations += 1
        return
    _validate(handle, task, trial, interval, allowance, max(min(allowance.seconds_left, seconds), seconds * share))


def _validate(
    handle: EnvHandle, task: Task, trial: Trial, interval: Interval, allowance: Allowance, seconds: float
) -> None:
    validation, spent = Allowance(min(interval.validation_steps, allowance.steps_left), seconds), trial.validation_steps
    trial.validate(handle, task, trial.policy(task), interval.validation_seed, _VALIDATION_EPISODES, validation)
    allowance.spend(trial.validation_steps - spent)
