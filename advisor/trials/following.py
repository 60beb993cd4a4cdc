"""One trial that follows a recipe from start to end. Its curve is measured afterwards, so it changes nothing."""

import math

from advisor.trials.policy import Policy
from advisor.trials.recipe import Recipe
from advisor.trials.task import Bench, Task
from advisor.trials.trial import PLAYOFF, VALIDATION, Trial, derive_seed
from advisor.trials.validating import better_form
from metafeatures import Allowance

DEFAULT_STEPS = 200_000
_POINTS, _COUNTEREXAMPLE_POINTS, _EPISODES = 24, 120, 30
_MOST_BYTES = 2**28  # of the copies that wait to be measured
_FREE_STEPS, _FREE_SECONDS = 150_000, 0.5  # that a curve may always take; else a quarter of the training's steps


def follow(bench: Bench, task: Task, recipe: Recipe, steps: float, seconds: float, with_curve: bool) -> Trial:
    """The trial's `best` is its last policy."""
    trial = Trial(recipe.design, recipe.seed, recipe.planned_steps or int(min(steps, 2**53)))
    if seconds < math.inf:
        trial.planned_steps = _affordable_steps(bench, task, recipe, Allowance(seconds=seconds / 20), seconds)
    trial.learning = trial.begin(task)
    model, length = trial.learning[1].model, min(steps, trial.planned_steps) if seconds < math.inf else steps
    curve_steps = max(length / 4, min(_FREE_STEPS, _FREE_SECONDS / (task.step_seconds or 1e-9)))
    wanted = _COUNTEREXAMPLE_POINTS if task.counterexample else _POINTS
    size = model.weights.nbytes + model.features.nbytes
    points = int(min(wanted, curve_steps / (1.5 * task.horizon), _MOST_BYTES / (size + 1))) * with_curve
    copies: dict[int, Policy] = {}

    def keep_copy() -> None:
        if trial.steps and points:
            copies[trial.steps] = trial.policy(task)

    allowance = Allowance(steps, seconds * 0.95)
    for checkpoint in [*(checkpoint for checkpoint in recipe.checkpoints if checkpoint < steps), steps]:
        if not trial.diverged:
            parts = max(1, round(points * min(1, (checkpoint - trial.steps) / length)))
            trial.train(bench, task, allowance.up_to(checkpoint - trial.steps), parts, keep_copy)
    seed, share = derive_seed(recipe.seed, VALIDATION), min(curve_steps, max(trial.steps / 4, _FREE_STEPS))
    recent, trial.recent = trial.recent, -math.inf  # the curve is the greedy form's
    for policy in copies.values():
        trial.validate(bench, task, policy, seed, _EPISODES, Allowance(max(share / len(copies), 1.5 * task.horizon)))
    trial.recent = recent
    trial.best = (
        None
        if trial.diverged
        else _in_its_form(bench, task, trial, recipe.stochastic, max(trial.steps / 4, _FREE_STEPS * task.compiled))
    )
    trial.learning = trial.memory = None
    return trial


def _in_its_form(bench: Bench, task: Task, trial: Trial, stochastic: bool | None, steps: float) -> Policy:
    """Unless the recipe says, a policy that was learned as chances stays so where that does better."""
    policy, seed = trial.policy(task), derive_seed(trial.seed, PLAYOFF)
    if stochastic is not None or not policy.randomness[1] or steps < 10 * task.horizon:
        return policy.in_form(bool(stochastic))
    return better_form(bench, task, policy, trial.goal, seed, _EPISODES, Allowance(steps), trial.recent)[0]


def _affordable_steps(bench: Bench, task: Task, recipe: Recipe, sample: Allowance, seconds: float) -> int:
    """Schedules are in steps, so under a clock a short run first measures the rate."""
    pilot = Trial(recipe.design, recipe.seed, DEFAULT_STEPS)
    pilot.train(bench, task, sample)
    return max(1, int(pilot.steps * seconds / max(pilot.train_seconds, 1e-3)))
