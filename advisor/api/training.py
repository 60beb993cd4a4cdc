"""One thing at a time: probe a task, train one design, score one policy."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

from advisor.api.requests import Request, Trained, probe_task, train_request
from advisor.errors import InputError
from advisor.reporting.caveats import cap_notes
from advisor.tasks.source import Source, find
from advisor.trials.design import Design
from advisor.trials.policy import Policy, load
from advisor.trials.recipe import Recipe, read_recipe, whole_number
from advisor.trials.scoring import Score, score
from advisor.trials.task import Task, survey
from advisor.trials.trial import SCORING, derive_seed
from advisor.tuning.workers import Workers
from advisor.watchdog import DEFAULT_TIMEOUT
from metafeatures import Profile

_SCORE_EPISODES, _SCORE_SECONDS = 100, 10.0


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
    policy = policy if isinstance(policy, Policy) else load(policy)
    source = find(env, env_kwargs, max_episode_steps, step_timeout)
    with Workers(0) as workers:
        return evaluate_policy(workers, source, policy, episodes, seed)[0]


def score_trained(workers: Workers, source: Source, task: Task, policy: Policy) -> Score:
    seconds = max(_SCORE_SECONDS, 3 * task.horizon * task.profile.step_seconds)
    seed = derive_seed(policy.recipe.seed, SCORING)
    return workers.call(source, score, task, policy, seed, _SCORE_EPISODES, math.inf, seconds)


def evaluate_policy(
    workers: Workers, source: Source, policy: Policy, episodes: int, seed: int
) -> tuple[Score, list[str]]:
    episodes, seed = whole_number("episodes", episodes, 1), whole_number("seed", seed, 0)
    workers.open(source)
    task: Task = workers.call(source, survey, seed, 20, math.inf, False)
    if task.limit_is_ours and policy.recipe.max_episode_steps:
        task = replace(task, limit=policy.recipe.max_episode_steps)
    played = workers.call(source, score, task, policy, derive_seed(seed, SCORING, 1), episodes)
    return played, cap_notes(task, played) if played.capped else []


def recipe_of(design: Design | str | Path) -> Recipe:
    return Recipe(design) if isinstance(design, Design) else read_recipe(Path(design))
