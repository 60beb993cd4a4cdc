"""One thing at a time: probe a task, train one design, score one policy."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

from advisor.api.requests import Request, Trained, probe_task, train_request
from advisor.checks import as_path, checked, whole_number
from advisor.errors import InputError
from advisor.reporting.caveats import cap_notes
from advisor.tasks.arguments import Arguments
from advisor.tasks.source import Source, find
from advisor.trials.design import Design
from advisor.trials.policy import Policy, load
from advisor.trials.recipe import Recipe, read_recipe
from advisor.trials.scoring import Score, score
from advisor.trials.stored_task import overridden
from advisor.trials.task import Task, survey
from advisor.trials.trial import SCORING, derive_seed
from advisor.tuning.workers import Workers
from advisor.watchdog import DEFAULT_TIMEOUT
from metafeatures import Profile

_SCORE_EPISODES, _SCORE_SECONDS = 100, 10.0
_SURVEY_SECONDS = 3.0


@checked
def probe(
    env: Any,
    *,
    seed: int = 0,
    env_kwargs: dict[str, Any] | None = None,
    max_episode_steps: int | None = None,
    step_timeout: float = DEFAULT_TIMEOUT,
) -> Profile:
    """Measure a task's metafeatures."""
    with Workers(0) as workers:
        return probe_task(workers, find(env, env_kwargs, max_episode_steps, step_timeout), seed).profile


@checked
def train(
    design: Design | str | Path,
    env: Any = None,
    *,
    steps: int | None = None,
    budget: str | float | None = None,
    seed: int | None = None,
    env_kwargs: dict[str, Any] | None = None,
    max_episode_steps: int | None = None,
    step_timeout: float = DEFAULT_TIMEOUT,
    transitions: Any = None,
) -> Policy:
    """Train one design, or rebuild the policy of a `design.yaml`. Arguments override the file.

    With `transitions`, a CSV or Parquet file or a DataFrame, it learns from those alone.
    """
    request = Request(env, env_kwargs, max_episode_steps, step_timeout, seed, steps, budget, transitions)
    with Workers(0) as workers:
        trained = train_request(workers, recipe_of(design), request, with_curve=False)
    if trained.policy is None:
        raise InputError(
            f"{trained.trial.design} diverged. Try a smaller step size, or see how with advisor.run_trial."
        )
    return trained.policy


@checked
def run_trial(
    design: Design | str | Path,
    env: Any = None,
    *,
    steps: int | None = None,
    budget: str | float | None = None,
    seed: int | None = None,
    env_kwargs: dict[str, Any] | None = None,
    max_episode_steps: int | None = None,
    step_timeout: float = DEFAULT_TIMEOUT,
    transitions: Any = None,
) -> Trained:
    """As `train`, but with `.curve` and `.stability` beside the `.policy`. Divergence is a result here."""
    request = Request(env, env_kwargs, max_episode_steps, step_timeout, seed, steps, budget, transitions)
    with Workers(0) as workers:
        return train_request(workers, recipe_of(design), request)


@checked
def evaluate(
    policy: Policy | str | Path,
    env: Any,
    *,
    episodes: int = 100,
    seed: int = 0,
    env_kwargs: dict[str, Any] | None = None,
    max_episode_steps: int | None = None,
    step_timeout: float = DEFAULT_TIMEOUT,
) -> Score:
    """A policy's return on fresh episodes: `.mean_return`, `.ci95` and `.returns`."""
    policy = policy if isinstance(policy, Policy) else load(as_path("policy, unless it is a Policy,", policy))
    source = source_for(policy, env, env_kwargs, max_episode_steps, step_timeout)
    with Workers(0) as workers:
        return evaluate_policy(workers, source, policy, episodes, seed)[0]


def source_for(policy: Policy, env: Any, kwargs: Arguments | None, limit: int | None, step_timeout: float) -> Source:
    """On the environment that it was trained on, a policy is scored with the same arguments."""
    recipe, source = policy.recipe, find(env, kwargs, limit, step_timeout)
    if recipe.env or recipe.env_name:
        return overridden(recipe, env, kwargs, limit, step_timeout)[1]
    return replace(source, default_limit=recipe.episode_limit)


def score_trained(workers: Workers, source: Source, task: Task, policy: Policy) -> Score:
    seconds = max(_SCORE_SECONDS, 3 * task.horizon * task.profile.step_seconds)
    seed = derive_seed(policy.recipe.seed, SCORING)
    return workers.call(source, score, task, policy, seed, _SCORE_EPISODES, math.inf, seconds)


def evaluate_policy(
    workers: Workers, source: Source, policy: Policy, episodes: int, seed: int
) -> tuple[Score, list[str]]:
    episodes, seed = whole_number("episodes", episodes, 1), whole_number("seed", seed, 0)
    workers.open(source)
    steps = math.inf if source.insists_on_limit or not (source.default_limit or source.max_episode_steps) else 20
    task: Task = workers.call(source, survey, seed, steps, _SURVEY_SECONDS, False)
    played = workers.call(source, score, task, policy, derive_seed(seed, SCORING, 1), episodes)
    return played, cap_notes(task, played) if played.capped else []


def recipe_of(design: Design | str | Path) -> Recipe:
    return (
        Recipe(design)
        if isinstance(design, Design)
        else read_recipe(as_path("design, unless it is an advisor.Design,", design))
    )
