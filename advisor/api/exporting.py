"""A design as a script for another library."""

import math
from pathlib import Path
from typing import Any

from advisor.api.requests import PROBE_SECONDS, Request, apply_to, fitted_task
from advisor.api.training import recipe_of
from advisor.checks import checked
from advisor.errors import InputError, unknown
from advisor.exporting import sb3
from advisor.trials.design import Design
from advisor.trials.following import DEFAULT_STEPS
from advisor.trials.task import survey
from advisor.tuning.budget import Budget
from advisor.tuning.workers import Workers
from advisor.watchdog import DEFAULT_TIMEOUT


@checked
def export(
    design: Design | str | Path,
    env: str | None = None,
    *,
    to: str = "sb3",
    env_kwargs: dict[str, Any] | None = None,
    max_episode_steps: int | None = None,
    step_timeout: float = DEFAULT_TIMEOUT,
) -> str:
    """The text of a Stable-Baselines3 script that trains a `ppo`, `dqn` or `sac` design."""
    with Workers(0) as workers:
        return export_request(workers, design, to, Request(env, env_kwargs, max_episode_steps, step_timeout))


def export_request(workers: Workers, design: Design | str | Path, to: str, request: Request) -> str:
    if str(to).lower() != "sb3":
        raise unknown("library", to, ["sb3"])
    sb3.require_counterpart(recipe := recipe_of(design))
    recipe, source = apply_to(recipe, request) if request.env is not None or recipe.env else (recipe, None)
    if not (source and source.is_text):
        raise InputError("A script must name its environment. Give --env, as an id or as path/to/file.py:Class.")
    workers.open(source)
    task = workers.call(source, survey, recipe.seed, math.inf, PROBE_SECONDS, False)
    task = fitted_task(task, recipe, Budget(steps=recipe.steps or DEFAULT_STEPS))
    return workers.call(source, sb3.write_script, task, recipe)
