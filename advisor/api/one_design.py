"""From what a user asks to have trained to the trial that does it."""

import math
from dataclasses import dataclass, replace
from functools import partial

lazy import pandas as pd

from advisor.api.offline import train_on_log
from advisor.designs.design import Design, parallel_learners
from advisor.designs.recipe import Recipe, worker_changes
from advisor.envs.spec import EnvSpec
from advisor.errors import InputError
from advisor.evaluation.goals import Point
from advisor.execution.workers import Workers
from advisor.learners.batch.dynamic_programming import MODEL
from advisor.memory import PROCESS_BYTES, memory_limit
from advisor.policies.policy import Policy
from advisor.tasks.survey import PROBE_SECONDS, counterexample_of, survey
from advisor.tasks.task import Task
from advisor.training.following import DEFAULT_STEPS, follow
from advisor.training.imitation import IMITATORS, can_imitate
from advisor.training.stored_task import attributed, overridden, with_stored_scales
from advisor.training.teamwork import assist
from advisor.training.trial import Trial
from advisor.tuning.budget import Budget, Stopwatch
from advisor.tuning.request import Request
lazy from advisor.tuning.advice import local_adviser
lazy from knowledge_base import Run


@dataclass(frozen=True, repr=False)
class Trained:
    task: Task | None  # None for a log without an environment
    trial: Trial
    policy: Policy | None  # None if its numbers blew up
    env_spec: EnvSpec | None

    def __repr__(self) -> str:
        return f"Trained({self.trial.design}: {self.stability} after {self.trial.steps:,} steps)"

    @property
    def stability(self) -> str:
        return self.trial.stability(self.task)

    @property
    def curve(self) -> pd.DataFrame:
        return pd.DataFrame(self.trial.curve, columns=list(Point._fields))


def train_request(workers: Workers, request: Request, *, with_curve: bool = True) -> Trained:
    """Without a design, the request's names choose one."""
    recipe, env_spec = stored_task(request)
    transitions = recipe.transitions if recipe and request.transitions is None else request.transitions
    if recipe:
        design = recipe.design.changed(request.only("learner"), request.only("approximator"), request.params or {})
        recipe = replace(recipe, design=design, seed=recipe.seed if request.seed is None else request.seed)
    if transitions is not None and (request.workers or 1) > 1:
        raise InputError("Learning from a log uses one worker.")
    if transitions is not None:
        task, trial = train_on_log(workers, request, env_spec, transitions, recipe)
    elif env_spec:
        workers.open(env_spec)
        recipe = recipe or Recipe(_choose_design(workers, request), seed=request.seed or 0)
        if request.workers and request.workers != recipe.most_workers:
            recipe = replace(recipe, workers=worker_changes(request.workers))
        _require_start(recipe, env_spec)
        task, trial = _train_recipe(workers, request, env_spec, recipe, with_curve=with_curve)
    else:
        raise InputError("Name the environment to train on, with --env, or a log, with --transitions.")
    return Trained(task, trial, attributed(trial.best, env_spec) if trial.best and env_spec else trial.best, env_spec)


def _require_start(recipe: Recipe, env_spec: EnvSpec) -> None:
    """A rule is code, so one that only a file names is never called."""
    if recipe.start_from and env_spec.start is None:
        raise InputError(f"This design first imitated {recipe.start_from}. Name that again, with --start-from.")
    if env_spec.start is not None and not can_imitate(recipe.design):
        raise InputError(f"Only {IMITATORS[0].pair} can start from something, and only with no history or repeat.")


def worker_count(request: Request) -> int:
    """For `train`. The design's own, unless the request says."""
    count = request.workers or (request.recipe.most_workers if request.recipe else 1)
    if count * PROCESS_BYTES > memory_limit():
        raise InputError(f"There is memory for at most {memory_limit() // PROCESS_BYTES} workers, not for {count}.")
    return count


def stored_task(request: Request) -> tuple[Recipe | None, EnvSpec | None]:
    """The request's design, and the environment that it or the request names."""
    recipe = request.recipe
    if request.env is not None:
        return overridden(recipe, request.env_spec) if recipe else (None, request.env_spec)
    if recipe and recipe.env:
        return overridden(recipe, replace(replace(request, env=recipe.env).env_spec, named_by_file=True))
    return recipe, None


def probe_task(workers: Workers, env_spec: EnvSpec, seed: int) -> Task:
    workers.open(env_spec)
    return workers.call(env_spec, survey, seed, math.inf, PROBE_SECONDS)


def fitted_task(task: Task, recipe: Recipe, budget: Budget) -> Task:
    """With the recipe's scales, if the recipe can run on it."""
    recipe.design.require_support(task.profile, task.most_steps(*budget.limits(budget.total)))
    return with_stored_scales(task, recipe)


def _choose_design(workers: Workers, request: Request) -> Design:
    """The ranking fills in a missing name. With neither name it gives the parameters too."""
    learner, approximator, params = request.only("learner"), request.only("approximator"), request.params or {}
    if request.start_from is not None:
        return IMITATORS[0].changed(learner, approximator, params)
    if learner and approximator:
        return Design(learner, approximator, params)
    if example := workers.call(request.env_spec, counterexample_of):
        return Design(learner or example.learner, approximator or example.approximator, params)
    learners = request.learner or (parallel_learners() if (request.workers or 1) > 1 else None)
    searched = {name: value for name, value in params.items() if name != MODEL.name}
    space = replace(request, learner=learners, params=searched).space
    if len(pairs := space.pairs()) == 1:
        return Design(*pairs[0], params)
    budget = request.allowed if request.budget or request.steps else Budget(steps=DEFAULT_STEPS)
    task = probe_task(workers, request.env_spec, 0)
    ranking = local_adviser().rank(task.profile, space, Run(*budget.limits(budget.total), task.step_seconds))
    first = next((advice for advice in ranking if params.keys() <= advice.params.keys()), ranking[0]).design
    return Design(first.learner, first.approximator, params) if learner or approximator else first.with_params(params)


def _train_recipe(
    workers: Workers, request: Request, env_spec: EnvSpec, recipe: Recipe, *, with_curve: bool
) -> tuple[Task | None, Trial]:
    if example := workers.call(env_spec, counterexample_of):
        design = recipe.design.with_defaults(example.params)
        recipe = replace(recipe, design=design, steps=recipe.steps or example.steps)
    budget, clock = Budget(steps=recipe.steps or DEFAULT_STEPS), Stopwatch()
    if request.budget or request.steps:
        budget = request.allowed
        if request.steps != recipe.steps or request.budget:
            recipe = replace(recipe, planned_steps=None, stochastic=None)
    look = budget.total / 5 if budget.by_clock else max(budget.total / 5, 200)
    options = {"thorough": False, "ending_steps": None if budget.by_clock else budget.total / 4}
    options["tries_second"] = recipe.design.params.get("n_envs", 1) > 1
    task = fitted_task(workers.call(env_spec, survey, recipe.seed, *budget.limits(look), **options), recipe, budget)
    if recipe.most_workers > 1:
        most_steps = task.most_steps(
            *budget.limits(budget.total * recipe.most_workers if budget.by_clock else budget.total)
        )
        recipe.design.require_workers(recipe.most_workers, task.profile, most_steps)
        if workers.count < recipe.most_workers:
            recipe, task = replace(recipe, workers=[]), replace(task, notes=[*task.notes, *workers.notes])
    with clock.paused():
        workers.compile(env_spec, [recipe.design])
    limits = budget.limits(budget.total - clock.seconds if budget.by_clock else budget.total)
    lead = partial(follow, task=task, recipe=recipe, steps=limits[0], seconds=limits[1], with_curve=with_curve)
    others = [partial(assist, task=task, design=recipe.design, rank=rank) for rank in range(1, recipe.most_workers)]
    trial = workers.result(
        workers.submit_together(env_spec, [lead, *others]) if others else workers.submit(env_spec, lead)
    )
    if not trial.steps:
        raise InputError(f"A budget of {budget.total:g} s ended before the first training step. Allow more.")
    return task, trial
