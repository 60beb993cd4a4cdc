"""Prediction: how good is a given policy, in each state?"""

import math
from pathlib import Path
from typing import Any

from advisor.api.training import source_for
from advisor.checks import as_text, checked, whole_number
from advisor.errors import InputError, unknown
from advisor.parameters import Params
from advisor.tasks.source import find
from advisor.trials.estimation import estimate, settings
from advisor.trials.following import DEFAULT_STEPS
from advisor.trials.policy import Policy, load
from advisor.trials.prediction import (
    METHODS,
)
from advisor.trials.task import survey
from advisor.trials.values import Values
from advisor.tuning.workers import Workers
from advisor.watchdog import DEFAULT_TIMEOUT

_SURVEY_STEPS = 2_000


@checked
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
    max_episode_steps: int | None = None,
    step_timeout: float = DEFAULT_TIMEOUT,
) -> Values:
    """Estimate a policy's state values, from its own steps or from those of `behaviour`.

    Each is a Policy or its path, a function from an observation to an action or to the chance of each action,
    a table of chances, or "random".
    """
    if approximator is not None:
        approximator = as_text("approximator", approximator)
    if str(method).lower() not in METHODS:
        raise unknown("method", method, METHODS)
    if steps is not None and episodes is not None:
        raise InputError("Give a number of steps or of episodes, not both.")
    length = whole_number("steps", DEFAULT_STEPS if steps is None else steps, 1) if episodes is None else math.inf
    count, seed = -1 if episodes is None else whole_number("episodes", episodes, 1), whole_number("seed", seed, 0)
    rules, options = [_opened(policy), _opened(behaviour)], (env, env_kwargs, max_episode_steps, step_timeout)
    source = source_for(rules[0], *options) if isinstance(rules[0], Policy) else find(*options)
    with Workers(0) as workers:
        task = workers.call(source, survey, seed, _SURVEY_STEPS, math.inf, False)
        settles = "alpha" not in (params or {}) and not task.counterexample
        name, chosen = settings(task, method.lower(), approximator, params or {})
        return workers.call(source, estimate, task, method.lower(), name, chosen, rules, length, count, seed, settles)


def _opened(rule: Any) -> Policy | Any:
    return load(rule) if isinstance(rule, Path) or (isinstance(rule, str) and rule != "random") else rule
