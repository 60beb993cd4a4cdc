"""Recommending and tuning, from Python."""

from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from advisor.api.searching import advise, tune
from advisor.checks import as_names, checked
from advisor.errors import InputError
from advisor.parameters import Params
from advisor.reporting.recommendation import Recommendation
from advisor.reporting.store import Store
from advisor.storage.folders import results_folder
from advisor.tasks.source import find
from advisor.tuning.advice import Ranking
from advisor.tuning.budget import Budget
from advisor.tuning.order import Order, goal_for
from advisor.tuning.space import SearchSpace
from advisor.tuning.workers import Workers, hire
from advisor.watchdog import DEFAULT_TIMEOUT

type Names = str | Sequence[str] | None


@checked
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
    max_episode_steps: int | None = None,
    step_timeout: float = DEFAULT_TIMEOUT,
) -> Ranking:
    """Rank designs for one training run of that length, best first. Trains nothing."""
    source, space = find(env, env_kwargs, max_episode_steps, step_timeout), search_space(learner, approximator, params)
    order = Order(source, Budget(budget, steps), space, seed=seed, knowledge=knowledge, server=server)
    with Workers(0) as workers:
        return advise(workers, order).ranking


@checked
def autotune(
    env: Any,
    *,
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
    learner: Names = None,
    approximator: Names = None,
    params: Params | None = None,
    knowledge: str | Path | None = None,
    server: str | None = None,
    env_kwargs: dict[str, Any] | None = None,
    max_episode_steps: int | None = None,
    step_timeout: float = DEFAULT_TIMEOUT,
) -> Recommendation:
    """Probe, rank, race and tune within `budget` (30 s by default) or `steps`, and return the best policy."""
    source, space = find(env, env_kwargs, max_episode_steps, step_timeout), search_space(learner, approximator, params)
    source, goal = source.with_baseline(baseline), goal_for(objective, target_return, online_steps, space)
    order = Order(source, Budget(budget, steps), space, goal, seed, knowledge, server)
    if resume and out is None:
        raise InputError("To resume a search, name its folder with `out`.")
    if track:
        Store.chosen().require_ready()
    claim = nullcontext() if out is None else results_folder(Path(out), source.name, resume)
    with claim as folder, hire(workers, scheduler) as pool:
        return tune(pool, order, folder, track)


def search_space(learner: Names, approximator: Names, params: Params | None) -> SearchSpace:
    approximators = [] if approximator is None else as_names("approximator", approximator)
    return SearchSpace(as_names("learner", learner or []), approximators, dict(params or {}))
