"""A design as a script for another library."""

from pathlib import Path
from typing import Any

from advisor.api.one_design import fitted_task, stored_task
from advisor.designs.design import Design
from advisor.errors import InputError, unknown
from advisor.execution.workers import Workers
from advisor.exporting import sb3
from advisor.tasks.survey import PROBE_SECONDS, survey
from advisor.training.following import DEFAULT_STEPS
from advisor.tuning.budget import Budget
from advisor.tuning.request import Request
from advisor.watchdog import DEFAULT_TIMEOUT


def export(
    design: Design | str | Path,
    env: str | None = None,
    *,
    to: str = "sb3",
    env_kwargs: dict[str, Any] | None = None,
    reset_options: dict[str, Any] | None = None,
    max_episode_steps: int | None = None,
    step_timeout: float = DEFAULT_TIMEOUT,
) -> str:
    """The text of a Stable-Baselines3 script that trains a `ppo`, `dqn` or `sac` design."""
    request = Request(**locals())
    with Workers(0) as workers:
        return export_request(workers, request)


def export_request(workers: Workers, request: Request) -> str:
    if request.to.lower() != "sb3":
        raise unknown("library", request.to, ["sb3"])
    recipe, env_spec = stored_task(request)
    if recipe is None:
        raise InputError("Give a design to export.")
    sb3.require_counterpart(recipe)
    if not (env_spec and env_spec.is_text):
        raise InputError("A script must name its environment. Give --env, as an id or as path/to/file.py:Class.")
    workers.open(env_spec)
    task = workers.call(env_spec, survey, recipe.seed, seconds=PROBE_SECONDS, thorough=False)
    task = fitted_task(task, recipe, Budget(steps=recipe.steps or DEFAULT_STEPS))
    return workers.call(env_spec, sb3.write_script, task, recipe)
