"""One trial that follows a recipe from start to end. Its curve is measured afterwards, so it changes nothing."""

import math
from pathlib import Path

from advisor.designs.recipe import Recipe
from advisor.evaluation.seeds import SELECTION, VALIDATION, derive_seed
from advisor.evaluation.validating import better_form
from advisor.execution.teams import TeamFolder
from advisor.learners.team import ALONE
from advisor.policies.policy import Policy
from advisor.tasks.handle import EnvHandle
from advisor.tasks.task import Task
from advisor.training.teamwork import set_workers
from advisor.training.trial import Trial
from metafeatures import Allowance

DEFAULT_STEPS = 200_000
_POINTS, _COUNTEREXAMPLE_POINTS, _EPISODES = 24, 120, 30
_MOST_BYTES = 2**28  # of the copies that wait to be measured
_FREE_STEPS, _FREE_SECONDS = 150_000, 0.5  # that a curve may always take; else a quarter of the training's steps


def follow(
    handle: EnvHandle,
    task: Task,
    recipe: Recipe,
    steps: float,
    seconds: float,
    *,
    with_curve: bool,
    folder: Path | None = None,
) -> Trial:
    """The trial's `best` is its last policy. With a `folder`, this worker leads those that wait there."""
    team = TeamFolder(folder) if folder else None
    planned = recipe.planned_steps or int(min(steps, 2**53))
    trial = Trial(recipe.design, recipe.seed, planned, by_clock=seconds < math.inf)
    if trial.by_clock:
        trial.planned_steps = _affordable_steps(handle, task, recipe, team, seconds)
    trial.learning = trial.begin(task)
    trial.take_lessons(handle, task)
    model, length = trial.learning[1].model, min(steps, trial.planned_steps) if seconds < math.inf else steps
    curve_steps = max(length / 4, min(_FREE_STEPS, _FREE_SECONDS / (task.step_seconds or 1e-9)))
    wanted = _COUNTEREXAMPLE_POINTS if task.counterexample else _POINTS
    size = model.weights.nbytes + model.features.nbytes
    points = int(min(wanted, curve_steps / (1.5 * task.horizon), _MOST_BYTES / (size + 1))) if with_curve else 0
    copies: dict[int, Policy] = {}
    allowance = Allowance(steps, seconds * 0.95)
    cuts = sorted({*recipe.episode_cuts, *(step for step, _ in recipe.workers if step)})
    for end in [*(cut for cut in cuts if cut < steps), steps]:
        trial.cut_episode()
        if team and not trial.diverged and max(trial.team.size, count := recipe.workers_at(trial.steps)) > 1:
            set_workers(team, trial, count)
        stretch = allowance.up_to(end - trial.steps)
        for parts_left in range(max(1, round(points * min(1, (end - trial.steps) / length))), 0, -1):
            if not trial.diverged:
                trial.train(handle, task, stretch.share(1 / parts_left), fitting=stretch)
            if points and trial.steps and not trial.diverged:
                copies[trial.steps] = trial.policy(task)
    trial.pause(handle)
    if team:
        team.stop()
    seed, share = derive_seed(recipe.seed, VALIDATION), min(curve_steps, max(trial.steps / 4, _FREE_STEPS))
    recent, trial.recent = trial.recent, -math.inf  # the curve is the greedy form's
    for policy in copies.values():
        trial.validate(handle, task, policy, seed, _EPISODES, Allowance(max(share / len(copies), 1.5 * task.horizon)))
    trial.recent = recent
    steps_to_compare = max(trial.steps / 4, _FREE_STEPS if task.compiled else 0)
    trial.best = None if trial.diverged else _in_its_form(handle, task, trial, recipe.stochastic, steps_to_compare)
    trial.learning, trial.memory, trial.team = None, None, ALONE
    return trial


def _in_its_form(handle: EnvHandle, task: Task, trial: Trial, stochastic: bool | None, steps: float) -> Policy:
    """Unless the recipe says, a policy that was learned as probabilities stays so where that does better."""
    policy, seed = trial.policy(task), derive_seed(trial.seed, SELECTION)
    if stochastic is not None or not policy.randomness[1] or steps < 10 * task.horizon:
        return policy.in_form(stochastic=bool(stochastic))
    return better_form(handle, task, policy, trial.goal, seed, _EPISODES, Allowance(steps), trial.recent)[0]


def _affordable_steps(handle: EnvHandle, task: Task, recipe: Recipe, team: TeamFolder | None, seconds: float) -> int:
    """Schedules are in steps, so under a clock a short run first measures the rate."""
    pilot = Trial(recipe.design, recipe.seed, DEFAULT_STEPS, by_clock=True, has_imitated=True)
    if team:
        pilot.learning = pilot.begin(task)
        set_workers(team, pilot, recipe.workers_at(0))
    pilot.train(handle, task, Allowance(seconds=seconds / 20))
    return max(1, int(pilot.steps * seconds / max(pilot.train_seconds, 1e-3)))
