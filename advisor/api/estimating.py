"""Prediction: how good is a given policy, in each state?"""

import math
from pathlib import Path
from typing import Any

from advisor.api.training import env_spec_for
from advisor.errors import unknown
from advisor.execution.workers import Workers
from advisor.parameters import Params
from advisor.policies.policy import Policy, load
from advisor.prediction.estimation import estimate, settings
from advisor.prediction.methods import (
    METHODS,
)
from advisor.prediction.values import Values
from advisor.tasks.survey import survey
from advisor.training.following import DEFAULT_STEPS
from advisor.tuning.request import Request
from advisor.watchdog import DEFAULT_TIMEOUT

_SURVEY_STEPS = 2_000


def estimate_values(
    policy: Any,
    env: Any,
    *,
    method: str = "td",
    approximator: str | None = None,
    params: Params | None = None,
    behaviour: Any = None,
    steps: int | None = None,
    episodes: int | None = None,
    seed: int = 0,
    env_kwargs: dict[str, Any] | None = None,
    reset_options: dict[str, Any] | None = None,
    max_episode_steps: int | None = None,
    step_timeout: float = DEFAULT_TIMEOUT,
) -> Values:
    """Estimate a policy's state values, from its own steps or from those of `behaviour`.

    Each is a Policy or its path, a function from an observation to an action or to the chance of each action,
    a table of probabilities, or "random".
    """
    request = Request(**locals())
    if (method := request.method.lower()) not in METHODS:
        raise unknown("method", method, METHODS)
    rules, params, seed = [_opened(policy), _opened(behaviour)], request.params or {}, request.seed or 0
    env_spec = env_spec_for(rules[0], request) if isinstance(rules[0], Policy) else request.env_spec
    lengths = (math.inf, request.episodes) if request.episodes else (request.steps or DEFAULT_STEPS, -1)
    with Workers(0) as workers:
        task = workers.call(env_spec, survey, seed, _SURVEY_STEPS, thorough=False)
        name, chosen = settings(task, method, request.only("approximator"), params)
        averages = "alpha" not in params and not task.counterexample
        return workers.call(env_spec, estimate, task, method, name, chosen, rules, *lengths, seed, averages=averages)


def _opened(rule: Any) -> Policy | Any:
    return load(rule) if isinstance(rule, Path) or (isinstance(rule, str) and rule != "random") else rule
