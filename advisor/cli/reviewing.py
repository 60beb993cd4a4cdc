"""The commands that examine a task, or runs that have been made."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from advisor.cli import options
from advisor.cli.options import print_json, request_from
from advisor.watchdog import DEFAULT_TIMEOUT
lazy from advisor.api import comparing
lazy from advisor.api.diagnosing import diagnose_request
lazy from advisor.reporting.phrases import finding_fields, number
lazy from advisor.reporting.terminal import progress_bar, show_fields, show_table


def diagnose(
    env: options.Env,
    budget: Annotated[str | None, Option(help="Wall time, such as 90s or 5m. Default: 20s.")] = None,
    steps: Annotated[int | None, Option(help="Total environment steps, instead of a time.")] = None,
    policy: Annotated[Path | None, Option(help="Examine this policy.npz, and train none.")] = None,
    seed: options.Seed = 0,
    workers: options.WorkerCount = None,
    env_kwargs: options.EnvKwargs = None,
    reset_options: options.ResetOptions = None,
    max_episode_steps: options.MaxEpisodeSteps = None,
    step_timeout: options.StepTimeout = DEFAULT_TIMEOUT,
    as_json: options.Json = False,
) -> None:
    """Look for mistakes in how a task is modelled."""
    request = request_from(locals())
    with progress_bar() as announce:
        found = diagnose_request(request, announce)
    if as_json:
        print_json(found.to_data())
    else:
        fields = finding_fields(found.findings) or [("Findings", "none")]
        show_fields([("Task", request.env_spec.label), *fields], found.notes)


def compare(
    runs: Annotated[list[Path], Argument(help="Folders that recommend or train wrote.", show_default=False)],
    as_json: options.Json = False,
) -> None:
    """Show what differs between runs, and whether their returns differ beyond the noise."""
    found = comparing.compare(*runs)
    if as_json:
        print_json(vars(found))
        return
    rows = [[key, *map(_in_words, values)] for key, values in (found.task | found.design).items()]
    rows.append(["return", *(_with_interval(each["mean_return"], each["ci95"]) for each in found.runs)])
    if found.best:
        rows.append(["against the best", *(_verdict(each, found.best) for each in found.runs)])
    show_table(["", *(each["run"] for each in found.runs)], rows)
    show_fields([], found.notes)


def _in_words(value: Any) -> str:
    return "-" if value is None else number(value) if isinstance(value, float) else str(value)


def _with_interval(mean: float | None, interval: list[float] | None) -> str:
    return number(mean) + (f" ({number(interval[0])} to {number(interval[1])})" if interval else "")


def _verdict(run: dict[str, Any], best: str) -> str:
    if run["difference"] is None:
        return "the best" if run["run"] == best else "-"
    noise = "beyond" if run["beyond_noise"] else "within"
    return f"{_with_interval(run['difference'], run['difference_ci95'])}, {noise} the noise"
