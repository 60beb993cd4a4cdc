"""One thing at a time: probe a task, train one design, score one policy."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from advisor.api.offline import SCORE_EPISODES
from advisor.api.one_design import Trained, probe_task, train_request, worker_count
from advisor.checks import as_path
from advisor.designs.design import Design
from advisor.envs.randomness import globals_restored
from advisor.envs.spec import EnvSpec
from advisor.errors import InputError
from advisor.evaluation.baselines import Comparison, compare
from advisor.evaluation.scoring import Score, kpi_table, score
from advisor.evaluation.seeds import SCORING, derive_seed
from advisor.execution.workers import Workers
from advisor.policies.policy import Policy, load
from advisor.reporting.caveats import cap_notes
from advisor.tasks.survey import survey
from advisor.tasks.task import Task
from advisor.training.stored_task import overridden
from advisor.tuning.request import Request
from advisor.watchdog import DEFAULT_TIMEOUT
from metafeatures import Allowance, Profile
lazy from advisor.api.logs import estimate_request

_SURVEY_SECONDS = 3.0


def probe(
    env: Any,
    *,
    seed: int = 0,
    env_kwargs: dict[str, Any] | None = None,
    reset_options: dict[str, Any] | None = None,
    max_episode_steps: int | None = None,
    step_timeout: float = DEFAULT_TIMEOUT,
) -> Profile:
    """Measure a task's metafeatures."""
    request = Request(**locals())
    with Workers(0) as workers:
        return probe_task(workers, request.env_spec, request.seed or 0).profile


def train(
    design: Design | str | Path,
    env: Any = None,
    *,
    steps: int | None = None,
    budget: str | float | None = None,
    seed: int | None = None,
    env_kwargs: dict[str, Any] | None = None,
    reset_options: dict[str, Any] | None = None,
    max_episode_steps: int | None = None,
    step_timeout: float = DEFAULT_TIMEOUT,
    transitions: Any = None,
    columns: dict[str, str | Sequence[str]] | None = None,
    workers: int | None = None,
    limits: str | Sequence[str] | None = None,
    start_from: Any = None,
) -> Policy:
    """Train one design, or rebuild the policy of a `design.yaml`. Arguments override the file.

    With `transitions`, a CSV, Excel or Parquet file or a DataFrame, it learns from those alone. With `workers`, a
    deep learner or `policy-search` trains the one policy on so many cores.
    """
    request = Request(**locals())
    with _training_workers(request) as pool:
        trained = train_request(pool, request, with_curve=False)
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
    reset_options: dict[str, Any] | None = None,
    max_episode_steps: int | None = None,
    step_timeout: float = DEFAULT_TIMEOUT,
    transitions: Any = None,
    columns: dict[str, str | Sequence[str]] | None = None,
    workers: int | None = None,
    limits: str | Sequence[str] | None = None,
    start_from: Any = None,
) -> Trained:
    """As `train`, but with `.curve` and `.stability` beside the `.policy`. Divergence is a result here."""
    request = Request(**locals())
    with _training_workers(request) as pool:
        return train_request(pool, request)


def _training_workers(request: Request) -> Workers:
    count = worker_count(request)
    return Workers(count if count > 1 else 0)


@dataclass(frozen=True, repr=False)
class Evaluation(Score):
    baseline: Comparison | None = None

    @property
    def kpis(self) -> dict[str, dict[str, Any]]:
        return kpi_table(self, self.baseline.rule if self.baseline else None, None)


def evaluate(
    policy: Policy | str | Path,
    env: Any = None,
    *,
    transitions: Any = None,
    columns: dict[str, str | Sequence[str]] | None = None,
    episodes: int = 100,
    seed: int = 0,
    baseline: Any = None,
    env_kwargs: dict[str, Any] | None = None,
    reset_options: dict[str, Any] | None = None,
    max_episode_steps: int | None = None,
    step_timeout: float = DEFAULT_TIMEOUT,
) -> Any:
    """A policy's return on fresh episodes: `.mean_return`, `.ci95`, `.returns`, `.kpis` and `.baseline`.

    With `transitions`, an estimate from that log: `.mean_return`, `.ci95`, `.logged_return` and `.method`.
    """
    request = Request(**locals())
    if is_on_log(request):
        return estimate_request(request, policy_of(request))[0]
    with Workers(0) as workers:
        return evaluate_request(workers, request)[1]


def is_on_log(request: Request) -> bool:
    if (request.env is None) == (request.transitions is None):
        raise InputError("Name either an environment, with --env, or a log, with --transitions.")
    return request.env is None


def evaluate_request(workers: Workers, request: Request) -> tuple[EnvSpec, Evaluation, list[str]]:
    policy, seed = policy_of(request), request.seed or 0
    workers.open(env_spec := env_spec_for(policy, request))
    is_limit_known = (env_spec.default_limit or env_spec.max_episode_steps) and not env_spec.insists_on_limit
    task: Task = workers.call(
        env_spec, survey, seed, 20 if is_limit_known else math.inf, _SURVEY_SECONDS, thorough=False
    )
    task = replace(task, interface=replace(task.interface, mask_lists=policy.interface.mask_lists))
    arguments = task, policy, derive_seed(seed, SCORING, 1), range(request.episodes or SCORE_EPISODES), Allowance()
    compared = None if env_spec.baseline is None else workers.call(env_spec, compare, *arguments, gamma=1.0)
    played = compared.ours if compared else workers.call(env_spec, score, *arguments, with_info=True)
    return env_spec, Evaluation(**vars(played), baseline=compared), cap_notes(task, played) if played.capped else []


def policy_of(request: Request) -> Policy:
    given = request.policy
    return given if isinstance(given, Policy) else load(as_path("policy, unless it is a Policy,", given))


def env_spec_for(policy: Policy, request: Request) -> EnvSpec:
    """On the environment that it was trained on, a policy is scored with the same arguments."""
    env_spec, recipe = request.env_spec, policy.recipe
    if recipe.env or recipe.env_name:
        return overridden(recipe, env_spec)[1]
    return replace(env_spec, default_limit=recipe.episode_limit)


def make_env(policy: Policy, env: Any, *, env_kwargs: dict[str, Any] | None = None) -> Any:
    """The environment as the policy met it: with the stored arguments, and without running normalisers."""
    with globals_restored():
        return env_spec_for(policy, Request(env=env, env_kwargs=env_kwargs)).make()[0]
