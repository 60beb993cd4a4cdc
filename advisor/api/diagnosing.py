"""What is wrong with a task."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from advisor.api.advising import opened_search
from advisor.api.reviewing import review
from advisor.api.searching import Announce, tune
from advisor.api.training import env_spec_for, policy_of
from advisor.diagnosis.evidence import Finding
from advisor.errors import InputError
from advisor.execution.workers import Workers
from advisor.policies.policy import Policy
from advisor.tasks.survey import PROBE_SECONDS, survey
from advisor.tuning.budget import Stopwatch
from advisor.tuning.request import Request
from advisor.tuning.rules import FOR_DIAGNOSIS
from advisor.watchdog import DEFAULT_TIMEOUT

DEFAULT_SECONDS = 20.0


@dataclass(frozen=True)
class Diagnosis:
    env: str
    findings: list[Finding]
    notes: list[str]

    def to_data(self) -> dict[str, Any]:
        return {"env": self.env, "findings": [finding._asdict() for finding in self.findings], "notes": self.notes}


def diagnose(
    env: Any,
    *,
    budget: str | float | None = None,
    steps: int | None = None,
    policy: Policy | str | Path | None = None,
    seed: int = 0,
    workers: int | None = None,
    env_kwargs: dict[str, Any] | None = None,
    reset_options: dict[str, Any] | None = None,
    max_episode_steps: int | None = None,
    step_timeout: float = DEFAULT_TIMEOUT,
) -> Diagnosis:
    """Look for mistakes in how a task is modelled. Without a `policy`, most of the budget goes to finding one."""
    return diagnose_request(Request(**locals()))


def diagnose_request(request: Request, announce: Announce = lambda *_: None) -> Diagnosis:
    request = replace(request, budget=request.budget or (None if request.steps else DEFAULT_SECONDS), diagnoses=True)
    if request.policy is not None:
        return _with_policy(request, policy_of(request))
    with opened_search(request, has_folder=False) as (workers, _):
        result = tune(workers, request, None, announce)
    if not (result.policy and result.search_state):
        raise InputError("Every trial diverged, so there is no policy to examine. Give one with --policy.")
    return Diagnosis(result.env, result.findings, result.search_state.task.notes + result.review.notes)


def _with_policy(request: Request, policy: Policy) -> Diagnosis:
    budget, seed = request.allowed, request.seed or 0
    with Workers(min(request.workers or 2, 2)) as workers:
        workers.open(env_spec := env_spec_for(policy, request))
        clock, (steps, seconds) = Stopwatch(), budget.limits(budget.total)
        task = workers.call(env_spec, survey, seed, steps / 3, min(seconds / 3, PROBE_SECONDS))
        limits = min(steps - task.survey_steps, FOR_DIAGNOSIS.most_review_steps), seconds - clock.seconds
        found = review(workers, env_spec, task, policy, seed, limits, is_trained=True)
    return Diagnosis(env_spec.name, found.findings, task.notes + found.notes)
