"""A policy for use without Python, or a design as a script for another library."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

from advisor.api.one_design import fitted_task, stored_task
from advisor.designs.design import Design
from advisor.errors import InputError, unknown
from advisor.execution.workers import Workers
from advisor.exporting import sb3
from advisor.files import replacing
from advisor.policies.policy import Policy, load
from advisor.tasks.survey import PROBE_SECONDS, survey
from advisor.training.following import DEFAULT_STEPS
from advisor.tuning.budget import Budget
from advisor.tuning.request import Request
from advisor.watchdog import DEFAULT_TIMEOUT
lazy from advisor.exporting.c_source import c_source
lazy from advisor.exporting.onnx_model import onnx_model

_FORMS = ("onnx", "c", "sb3")


def export(
    design: Policy | Design | str | Path,
    env: str | None = None,
    *,
    to: str = "sb3",
    out: str | Path | None = None,
    env_kwargs: dict[str, Any] | None = None,
    reset_options: dict[str, Any] | None = None,
    max_episode_steps: int | None = None,
    step_timeout: float = DEFAULT_TIMEOUT,
) -> Any:
    """A policy as "onnx" bytes or "c" text, or an "sb3" script that trains a design. It also goes to `out`."""
    request = Request(**locals())
    with Workers(0) as workers:
        return export_request(workers, request)


def export_request(workers: Workers, request: Request) -> str | bytes:
    if (form := request.to.lower()) not in _FORMS:
        raise unknown("form to export to", request.to, _FORMS)
    source = request.design if isinstance(request.design, str | Path) else None
    if source and request.out and Path(source).resolve() == request.out.resolve():
        raise InputError(f"{source} would be overwritten. Choose another file for --out.")
    is_policy = isinstance(request.design, Policy) or str(source).lower().endswith(".npz")
    if is_policy == (form == "sb3"):
        raise InputError("A policy.npz is exported with --to onnx or --to c, and a design.yaml with --to sb3.")
    content = (
        _script(workers, request) if form == "sb3" else _portable(load(source) if source else request.design, form)
    )
    if request.out:
        with replacing(request.out) as file:
            file.write(content.encode() if isinstance(content, str) else content)
    return content


def _portable(policy: Policy, form: str) -> str | bytes:
    if form == "onnx" and not find_spec("onnx"):
        raise InputError('That needs the extra `onnx`. In the checkout, run: pip install ".[onnx]"')
    return onnx_model(policy) if form == "onnx" else c_source(policy)


def _script(workers: Workers, request: Request) -> str:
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
