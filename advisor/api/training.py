"""One thing at a time: probe a task, train one design, score one policy."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from advisor.adapters.scales import Scales
from advisor.errors import InputError
from advisor.parameters import Params
from advisor.reporting.caveats import cap_notes
from advisor.suite.dynamics import Counterexample
from advisor.tasks.source import Source, find
from advisor.trials.design import Design
from advisor.trials.following import DEFAULT_STEPS, follow
from advisor.trials.policy import Policy, load
from advisor.trials.recipe import Recipe, read_recipe, whole_number
from advisor.trials.scoring import Score, score
from advisor.trials.stability import Point
from advisor.trials.task import Bench, Task, survey
from advisor.trials.trial import SCORING, Trial, derive_seed
from advisor.tuning.budget import Budget
from advisor.tuning.space import SearchSpace
from advisor.tuning.workers import Workers
from advisor.watchdog import DEFAULT_TIMEOUT
from metafeatures import Profile

if TYPE_CHECKING:
    import pandas as pd

PROBE_SECONDS = 10.0  # only a slow environment gets near it
_SCORE_EPISODES, _SCORE_SECONDS = 100, 10.0


def probe(
    env: Any,
    *,
    seed: int = 0,
    env_kwargs: dict[str, Any] | None = None,
    max_episode_steps: int | None = None,
    step_timeout: float = DEFAULT_TIMEOUT,
) -> Profile:
    """Measure a task's metafeatures."""
    with Workers(0) as workers:
        return probe_task(workers, find(env, env_kwargs, max_episode_steps, step_timeout), seed).profile


def train(
    design: Design | str | Path,
    env: Any = None,
    *,
    steps: int | None = None,
    budget: str | float | None = None,
    seed: int | None = None,
    env_kwargs: dict[str, Any] | None = None,
    max_episode_steps: int | None = None,
    step_timeout: float = DEFAULT_TIMEOUT,
) -> Policy:
    """Train one design, or rebuild the policy of a `design.yaml`. Arguments override the file."""
    recipe, source = overridden(_recipe(design), env, env_kwargs, max_episode_steps, step_timeout, seed)
    with Workers(0) as workers:
        policy = train_recipe(workers, source, recipe, steps, budget, with_curve=False).policy
    if policy is None:
        raise InputError(f"{recipe.design} diverged. Try a smaller step size, or see how with advisor.run_trial.")
    return policy


def run_trial(
    design: Design | str | Path,
    env: Any = None,
    *,
    steps: int | None = None,
    budget: str | float | None = None,
    seed: int | None = None,
    env_kwargs: dict[str, Any] | None = None,
    max_episode_steps: int | None = None,
    step_timeout: float = DEFAULT_TIMEOUT,
) -> "Trained":
    """As `train`, but with `.curve` and `.stability` beside the `.policy`. Divergence is a result here."""
    recipe, source = overridden(_recipe(design), env, env_kwargs, max_episode_steps, step_timeout, seed)
    with Workers(0) as workers:
        return train_recipe(workers, source, recipe, steps, budget)


def evaluate(
    policy: Policy | str | Path,
    env: Any,
    *,
    episodes: int = 100,
    seed: int = 0,
    env_kwargs: dict[str, Any] | None = None,
    max_episode_steps: int | None = None,
    step_timeout: float = DEFAULT_TIMEOUT,
) -> Score:
    """A policy's return on fresh episodes: `.mean_return`, `.ci95` and `.returns`."""
    policy = policy if isinstance(policy, Policy) else load(policy)
    with Workers(0) as workers:
        return evaluate_policy(workers, find(env, env_kwargs, max_episode_steps, step_timeout), policy, episodes, seed)[
            0
        ]


@dataclass(frozen=True, repr=False)
class Trained:
    task: Task
    trial: Trial
    policy: Policy | None  # None if its numbers blew up

    def __repr__(self) -> str:
        return f"Trained({self.trial.design}: {self.stability} after {self.trial.steps:,} steps)"

    @property
    def stability(self) -> str:
        return self.trial.stability

    @property
    def curve(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.trial.curve, columns=list(Point._fields))


def probe_task(workers: Workers, source: Source, seed: int) -> Task:
    seed = whole_number("seed", seed, 0)
    workers.open(source)
    return workers.call(source, survey, seed, math.inf, PROBE_SECONDS)


def choose_design(
    workers: Workers,
    source: Source,
    learner: str | None,
    approximator: str | None,
    params: Params,
    steps: int | None,
    duration: str | None,
) -> Design:
    """The ranking fills in a missing name. With neither name it gives the parameters too."""
    if learner and approximator:
        return Design(learner, approximator, params)
    workers.open(source)
    if example := workers.call(source, _counterexample):
        return Design(learner or example.learner, approximator or example.approximator, params)
    space = SearchSpace([learner] if learner else [], [approximator] if approximator else [], params)
    if len(pairs := space.pairs()) == 1:
        return Design(*pairs[0], params)
    from advisor.tuning.advice import load_ranker, rank  # scikit-learn is slow to import

    budget = Budget(duration, DEFAULT_STEPS if steps is None and duration is None else steps)
    first = rank(load_ranker(), probe_task(workers, source, 0), space, *budget.limits(budget.total))[0].design
    return Design(first.learner, first.approximator, params) if learner or approximator else first.with_params(params)


def overridden(
    recipe: Recipe, env: Any, kwargs: dict[str, Any] | None, limit: int | None, step_timeout: float, seed: int | None
) -> tuple[Recipe, Source]:
    """What was measured of one environment does not carry over to another."""
    if env is None and recipe.env is None:
        raise InputError("Name the environment to train on, with --env.")
    if env is not None and recipe.env and find(env).name != find(recipe.env).name:
        recipe = Recipe(recipe.design, seed=recipe.seed, steps=recipe.steps)
    merged = recipe.env_kwargs | (kwargs or {})
    source = find(
        recipe.env if env is None else env, merged, recipe.max_episode_steps if limit is None else limit, step_timeout
    )
    scales = recipe.scales if merged == recipe.env_kwargs else None
    return replace(recipe, scales=scales, seed=recipe.seed if seed is None else whole_number("seed", seed, 0)), source


def train_recipe(
    workers: Workers,
    source: Source,
    recipe: Recipe,
    steps: int | None,
    duration: str | float | None,
    with_curve: bool = True,
) -> Trained:
    Budget(duration, steps)  # a bad one is refused before the environment is opened
    workers.open(source)
    if example := workers.call(source, _counterexample):
        recipe = replace(
            recipe, design=recipe.design.with_defaults(example.params), steps=recipe.steps or example.steps
        )
    if steps is not None or duration is not None:
        recipe = replace(recipe, planned_steps=None) if steps != recipe.steps else recipe
    else:
        steps = recipe.steps or DEFAULT_STEPS
    budget = Budget(duration, steps)
    look = budget.total / 5 if budget.by_clock else max(budget.total / 5, 200)
    task: Task = workers.call(source, survey, recipe.seed, *budget.limits(look), False)
    recipe.design.require_support(task.profile, task.most_steps(*budget.limits(budget.total)))
    if recipe.scales:
        _require_fit(recipe.scales, task)
        task = replace(task, interface=replace(task.interface, scales=recipe.scales))
    with budget.paused():
        recipe.design.compile()
    trial = workers.call(source, follow, task, recipe, *budget.limits(budget.left), with_curve)
    if not trial.steps:
        raise InputError(f"A budget of {duration} ended before the first training step. Allow more.")
    return Trained(task, trial, trial.best and attributed(trial.best, source))


def score_trained(workers: Workers, source: Source, task: Task, policy: Policy) -> Score:
    seconds = max(_SCORE_SECONDS, 3 * task.horizon * task.profile.step_seconds)
    seed = derive_seed(policy.recipe.seed, SCORING)
    return workers.call(source, score, task, policy, seed, _SCORE_EPISODES, math.inf, seconds)


def evaluate_policy(
    workers: Workers, source: Source, policy: Policy, episodes: int, seed: int
) -> tuple[Score, list[str]]:
    episodes, seed = whole_number("episodes", episodes, 1), whole_number("seed", seed, 0)
    workers.open(source)
    task: Task = workers.call(source, survey, seed, 20, math.inf, False)
    if task.limit_is_ours and policy.recipe.max_episode_steps:
        task = replace(task, limit=policy.recipe.max_episode_steps)
    played = workers.call(source, score, task, policy, derive_seed(seed, SCORING, 1), episodes)
    return played, cap_notes(task, played) if played.capped else []


def attributed(policy: Policy, source: Source) -> Policy:
    return replace(policy, recipe=naming(policy.recipe, source))


def naming(recipe: Recipe, source: Source) -> Recipe:
    """With the environment, if text can name it."""
    return replace(recipe, env=source.name, env_kwargs=source.kwargs) if source.is_text else recipe


def _recipe(design: Design | str | Path) -> Recipe:
    return Recipe(design) if isinstance(design, Design) else read_recipe(Path(design))


def _counterexample(bench: Bench) -> Counterexample | None:
    return bench.dynamics.counterexample if bench.dynamics else None


def _require_fit(scales: Scales, task: Task) -> None:
    own, space = task.interface.scales, task.interface.observations
    if (
        len(scales.low) != space.size
        or any((scales.low[i], scales.levels[i]) != (own.low[i], own.levels[i]) for i in space.categorical.nonzero()[0])
        or any(levels > mine for levels, mine in zip(scales.levels, space.high - space.low + 1, strict=True))
    ):
        raise InputError(f"The design's scales do not fit {task.name}. Delete them, and they will be measured again.")
