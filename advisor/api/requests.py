"""From what a user asks to have trained to the trial that does it."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

lazy import pandas as pd

from advisor.api.offline import train_on_log
from advisor.checks import whole_number
from advisor.errors import InputError
from advisor.learners.dynamic_programming import MODEL
from advisor.parameters import Params
from advisor.tasks.source import Source, find
from advisor.trials.design import Design
from advisor.trials.following import DEFAULT_STEPS, follow
from advisor.trials.policy import Policy, attributed
from advisor.trials.recipe import Recipe
from advisor.trials.stability import Point
from advisor.trials.stored_task import overridden, with_stored_scales
from advisor.trials.task import Task, counterexample_of, survey
from advisor.trials.trial import Trial
from advisor.tuning.budget import Budget
from advisor.tuning.space import SearchSpace
from advisor.tuning.workers import Workers
lazy from advisor.tuning.advice import local_adviser
lazy from knowledge_base import Run

PROBE_SECONDS = 10.0  # only a slow environment gets near it


@dataclass(frozen=True)
class Request:
    """What is given overrides a recipe."""

    env: Any
    env_kwargs: dict[str, Any] | None
    max_episode_steps: int | None
    step_timeout: float
    seed: int | None = None
    steps: int | None = None
    budget: str | float | None = None
    transitions: Any = None
    names: tuple[str | None, str | None, Params] = field(default_factory=lambda: (None, None, {}))


@dataclass(frozen=True, repr=False)
class Trained:
    task: Task | None  # None for a log without an environment
    trial: Trial
    policy: Policy | None  # None if its numbers blew up
    source: Source | None

    def __repr__(self) -> str:
        return f"Trained({self.trial.design}: {self.stability} after {self.trial.steps:,} steps)"

    @property
    def stability(self) -> str:
        return self.trial.stability

    @property
    def curve(self) -> pd.DataFrame:

        return pd.DataFrame(self.trial.curve, columns=list(Point._fields))


def train_request(workers: Workers, recipe: Recipe | None, request: Request, with_curve: bool = True) -> Trained:
    """Without a recipe, the request's names choose the design."""
    transitions = recipe.transitions if recipe and request.transitions is None else request.transitions
    has_env, source = request.env is not None or bool(recipe and recipe.env), None
    if not has_env and transitions is None:
        raise InputError("Name the environment to train on, with --env, or a log, with --transitions.")
    if recipe:
        seed = recipe.seed if request.seed is None else whole_number("seed", request.seed, 0)
        recipe = replace(recipe, design=recipe.design.changed(*request.names), seed=seed)
        recipe, source = apply_to(recipe, request) if has_env else (recipe, None)
    else:
        seed = whole_number("seed", request.seed or 0, 0)
        source = (
            find(request.env, request.env_kwargs, request.max_episode_steps, request.step_timeout) if has_env else None
        )
    if source and transitions is None:
        recipe = recipe or Recipe(
            _choose_design(workers, source, *request.names, request.steps, request.budget), seed=seed
        )
        return _train_recipe(workers, source, recipe, request.steps, request.budget, with_curve)
    if request.steps is not None:
        raise InputError("A log sets the number of steps. Limit the time with --budget, or set iterations.")
    task, trial = train_on_log(workers, source, transitions, recipe, request.names, seed, request.budget)
    return Trained(task, trial, attributed(trial.best, source) if trial.best and source else trial.best, source)


def probe_task(workers: Workers, source: Source, seed: int) -> Task:
    seed = whole_number("seed", seed, 0)
    workers.open(source)
    return workers.call(source, survey, seed, math.inf, PROBE_SECONDS)


def _choose_design(
    workers: Workers,
    source: Source,
    learner: str | None,
    approximator: str | None,
    params: Params,
    steps: int | None,
    duration: str | float | None,
) -> Design:
    """The ranking fills in a missing name. With neither name it gives the parameters too."""
    if learner and approximator:
        return Design(learner, approximator, params)
    workers.open(source)
    if example := workers.call(source, counterexample_of):
        return Design(learner or example.learner, approximator or example.approximator, params)
    searched = {name: value for name, value in params.items() if name != MODEL.name}
    space = SearchSpace([learner] if learner else [], [approximator] if approximator else [], searched)
    if len(pairs := space.pairs()) == 1:
        return Design(*pairs[0], params)

    budget = Budget(duration, DEFAULT_STEPS if steps is None and duration is None else steps)
    task = probe_task(workers, source, 0)
    ranking = local_adviser().rank(task.profile, space, Run(*budget.limits(budget.total), task.step_seconds))
    first = next((advice for advice in ranking if params.keys() <= advice.params.keys()), ranking[0]).design
    return Design(first.learner, first.approximator, params) if learner or approximator else first.with_params(params)


def apply_to(recipe: Recipe, request: Request) -> tuple[Recipe, Source]:
    return overridden(recipe, request.env, request.env_kwargs, request.max_episode_steps, request.step_timeout)


def _train_recipe(
    workers: Workers,
    source: Source,
    recipe: Recipe,
    steps: int | None,
    duration: str | float | None,
    with_curve: bool,
) -> Trained:
    Budget(duration, steps)  # a bad one is refused before the environment is opened
    workers.open(source)
    if example := workers.call(source, counterexample_of):
        recipe = replace(
            recipe, design=recipe.design.with_defaults(example.params), steps=recipe.steps or example.steps
        )
    if steps is not None or duration is not None:
        recipe = replace(recipe, planned_steps=None, stochastic=None) if steps != recipe.steps else recipe
    else:
        steps = recipe.steps or DEFAULT_STEPS
    budget = Budget(duration, steps)
    look = budget.total / 5 if budget.by_clock else max(budget.total / 5, 200)
    task: Task = workers.call(source, survey, recipe.seed, *budget.limits(look), False)
    task = fitted_task(task, recipe, budget)
    with budget.paused():
        workers.compile(source, [recipe.design])
    trial = workers.call(source, follow, task, recipe, *budget.limits(budget.left), with_curve)
    if not trial.steps:
        raise InputError(f"A budget of {duration} ended before the first training step. Allow more.")
    return Trained(task, trial, trial.best and attributed(trial.best, source), source)


def fitted_task(task: Task, recipe: Recipe, budget: Budget) -> Task:
    """With the recipe's scales, if the recipe can run on it."""
    recipe.design.require_support(task.profile, task.most_steps(*budget.limits(budget.total)))
    return with_stored_scales(task, recipe)
