"""Training on logged transitions."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from advisor.data.reading import Spaces, read_log, sources_of
from advisor.designs.design import Design, approximators_of, known_name
from advisor.designs.recipe import Recipe
from advisor.envs.spec import EnvSpec
from advisor.errors import InputError
from advisor.evaluation.scoring import Score, score
from advisor.evaluation.seeds import SCORING, derive_seed
from advisor.execution.workers import Workers
from advisor.learners import ACTING, LEARNERS
from advisor.learners.interface import OutOfTimeError
from advisor.parameters import Params
from advisor.policies.policy import Policy
from advisor.tasks.survey import survey
from advisor.tasks.task import Task
from advisor.training.offline import default_batch_design, fit_log, learned_from, require_offline, survey_log
from advisor.training.trial import Trial
from advisor.tuning.budget import Stopwatch
from advisor.tuning.request import Request
from metafeatures import Allowance, Profile

_SURVEY_STEPS, SCORE_EPISODES, _SCORE_SECONDS = 200, 100, 10.0
_PREFERRED = ("table", "trees", "tiles", "mlp")


def train_on_log(
    workers: Workers, request: Request, env_spec: EnvSpec | None, transitions: Any, recipe: Recipe | None
) -> tuple[Task | None, Trial]:
    """An environment lends only its spaces."""
    seed, learner = (
        recipe.seed if recipe else request.seed or 0,
        recipe.design.learner if recipe else request.only("learner"),
    )
    if recipe:
        require_offline(recipe.design)
    task = lent_task(workers, request, env_spec, seed)
    clock, columns = Stopwatch(), request.columns or (recipe.columns if recipe else {})
    needs_order = bool(recipe and recipe.held_out) or str(learner).lower() in LEARNERS.keys() - ACTING.keys()
    log = read_log(transitions, spaces_of(task), columns, needs_order=needs_order)
    learning = log.rows(learned_from(log, recipe)) if recipe and recipe.held_out else log
    interface, profile = survey_log(learning)
    recipe = recipe or Recipe(
        _default_design(profile, learner, request.only("approximator"), request.params or {}), seed=seed
    )
    require_offline(recipe.design)
    if reason := _holding(recipe.design, len(log)).objection(profile, len(log)):
        raise InputError(f"{recipe.design.pair} cannot run on this log: {reason}.")
    with clock.paused():
        recipe.design.compile()
    recipe = replace(
        recipe, steps=None, planned_steps=None, episode_cuts=[], transitions=names_of(transitions), columns=columns
    )
    try:
        with threadpool_limits(1):  # more only wait for each other
            trial = fit_log(
                recipe, learning, interface, Allowance(seconds=(request.budget or math.inf) - clock.seconds)
            )
    except OutOfTimeError:
        raise InputError(f"The budget ended before the first fit to {len(log):,} transitions. Allow more.") from None
    trial.notes[:0] = log.understood
    return task, trial


def _holding(design: Design, rows: int) -> Design:
    return design.with_params({"buffer_size": rows}) if "buffer_size" in design.params else design


def lent_task(workers: Workers, request: Request, env_spec: EnvSpec | None, seed: int) -> Task | None:
    if request.steps is not None:
        raise InputError("A log sets the number of steps. Limit the time with --budget, or set iterations.")
    if not env_spec:
        return None
    workers.open(env_spec)
    return workers.call(env_spec, survey, seed, _SURVEY_STEPS, thorough=False)


def spaces_of(task: Task | None) -> Spaces | None:
    return (task.interface.observations, task.interface.actions) if task else None


def names_of(transitions: Any) -> str | list[str] | None:
    """As a design stores them. A DataFrame has none."""
    sources = sources_of(transitions)
    names = [
        str(each.resolve() if isinstance(each, Path) else each) for each in sources if isinstance(each, Path | str)
    ]
    return None if len(names) < len(sources) else names if len(names) > 1 else names[0]


def _default_design(profile: Profile, learner: str | None, approximator: str | None, params: Params) -> Design:
    if learner:
        able = approximators_of(known_name("learner", learner))
        require_offline(Design(learner, able[0]))
        preferred = [name for name in _PREFERRED if name in able and not Design(learner, name).objection(profile, 0)]
        return Design(learner, approximator or preferred[0], params)
    approximator = known_name("approximator", approximator or default_batch_design(profile).approximator)
    return Design("value-iteration" if approximator == "table" else "fitted-q", approximator, params)


def score_trained(workers: Workers, env_spec: EnvSpec, task: Task, policy: Policy) -> Score:
    allowance = Allowance(seconds=max(_SCORE_SECONDS, 3 * task.horizon * task.profile.step_seconds))
    seed = derive_seed(policy.recipe.seed, SCORING)
    return workers.call(env_spec, score, task, policy, seed, range(SCORE_EPISODES), allowance)
