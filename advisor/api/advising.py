"""Recommending and tuning, from Python."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from advisor.errors import InputError
from advisor.execution.workers import Workers, start_workers
from advisor.parameters import Params
from advisor.tuning.request import Request
from advisor.watchdog import DEFAULT_TIMEOUT
lazy from advisor.api.logs import log_name, tune_on_log
lazy from advisor.api.searching import advise, tune
lazy from advisor.reporting.recommendation import Recommendation
lazy from advisor.tracking.store import Store
lazy from advisor.tuning.advice import Ranking
lazy from advisor.tuning.folders import results_folder

type Names = str | Sequence[str] | None


def recommend(
    env: Any,
    *,
    budget: str | float | None = None,
    steps: int | None = None,
    seed: int = 0,
    learner: Names = None,
    approximator: Names = None,
    params: Params | None = None,
    knowledge: str | Path | None = None,
    server: str | None = None,
    env_kwargs: dict[str, Any] | None = None,
    reset_options: dict[str, Any] | None = None,
    max_episode_steps: int | None = None,
    step_timeout: float = DEFAULT_TIMEOUT,
) -> Ranking:
    """Rank designs for one training run of that length, best first. Trains nothing."""
    request = Request(**locals())
    with Workers(0) as workers:
        return advise(workers, request).ranking


def autotune(
    env: Any = None,
    *,
    transitions: Any = None,
    columns: dict[str, str | Sequence[str]] | None = None,
    budget: str | float | None = None,
    steps: int | None = None,
    seed: int = 0,
    workers: int | None = None,
    out: str | Path | None = None,
    resume: bool = False,
    scheduler: str | None = None,
    track: bool = True,
    objective: str = "final",
    target_return: float | None = None,
    online_steps: int | None = None,
    baseline: Any = None,
    limits: Names = None,
    start_from: Any = None,
    test_env: Any = None,
    test_kwargs: dict[str, Any] | None = None,
    learner: Names = None,
    approximator: Names = None,
    params: Params | None = None,
    knowledge: str | Path | None = None,
    server: str | None = None,
    env_kwargs: dict[str, Any] | None = None,
    reset_options: dict[str, Any] | None = None,
    max_episode_steps: int | None = None,
    step_timeout: float = DEFAULT_TIMEOUT,
) -> Recommendation:
    """Probe, rank, race and tune within `budget` (30 s by default) or `steps`, and return the best policy.

    With `transitions`, it learns from that log alone, and the result has an `.estimate` of its return.
    """
    request = Request(**locals())
    if request.resume and request.out is None:
        raise InputError("To resume a search, name its folder with `out`.")
    with opened_search(request, has_folder=request.out is not None) as (pool, folder):
        return (tune if request.transitions is None else tune_on_log)(pool, request, folder)


@contextmanager
def opened_search(request: Request, *, has_folder: bool) -> Iterator[tuple[Workers, Path | None]]:
    """The workers start first, so that they import what they need while this process does."""
    if request.env is None and request.transitions is None:
        raise InputError("Name an environment, with --env, or a log, with --transitions.")
    is_log = request.transitions is not None
    with (
        Workers(int(request.env is not None))
        if is_log
        else start_workers(request.workers, request.scheduler) as workers
    ):
        if request.track:
            Store.chosen().require_ready()
        if not has_folder:
            yield workers, None
            return
        name = log_name(request) if is_log else request.env_spec.name
        with results_folder(request.out, name, resume=request.resume and not is_log) as folder:
            yield workers, folder
