"""Training on logged transitions."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

from advisor.data.dataset import read_log
from advisor.designs.design import Design, approximators_of, known_name
from advisor.designs.recipe import Recipe
from advisor.envs.spec import EnvSpec
from advisor.errors import InputError
from advisor.execution.workers import Workers
from advisor.parameters import Params
from advisor.tasks.survey import survey
from advisor.tasks.task import Task
from advisor.training.offline import fit_log, require_offline, survey_log
from advisor.training.trial import Trial
from advisor.tuning.budget import Stopwatch
from advisor.tuning.request import Request
from metafeatures import Allowance, Profile

_SURVEY_STEPS = 200
_PREFERRED = ("table", "trees", "tiles")


def train_on_log(
    workers: Workers, request: Request, env_spec: EnvSpec | None, transitions: Any, recipe: Recipe | None
) -> tuple[Task | None, Trial]:
    """An environment lends only its spaces."""
    if request.steps is not None:
        raise InputError("A log sets the number of steps. Limit the time with --budget, or set iterations.")
    seed, task = recipe.seed if recipe else request.seed or 0, None
    if recipe:
        require_offline(recipe.design)
    if env_spec:
        workers.open(env_spec)
        task = workers.call(env_spec, survey, seed, _SURVEY_STEPS, thorough=False)
    clock = Stopwatch()
    log = read_log(transitions, (task.interface.observations, task.interface.actions) if task else None)
    interface, profile = survey_log(log)
    recipe = recipe or Recipe(
        _default_design(profile, request.only("learner"), request.only("approximator"), request.params or {}), seed=seed
    )
    require_offline(recipe.design)
    if reason := recipe.design.with_params({"buffer_size": len(log.rewards)}).objection(profile, len(log.rewards)):
        raise InputError(f"{recipe.design.pair} cannot run on this log: {reason}.")
    with clock.paused():
        recipe.design.compile()
    path = str(Path(transitions).resolve()) if isinstance(transitions, str | Path) else None
    recipe = replace(recipe, steps=None, planned_steps=None, episode_cuts=[], transitions=path)
    return task, fit_log(recipe, log, interface, Allowance(seconds=(request.budget or math.inf) - clock.seconds))


def _default_design(profile: Profile, learner: str | None, approximator: str | None, params: Params) -> Design:
    if learner:
        able = approximators_of(known_name("learner", learner))
        require_offline(Design(learner, able[0]))
        preferred = [name for name in _PREFERRED if name in able and not Design(learner, name).objection(profile, 0)]
        return Design(learner, approximator or preferred[0], params)
    tabular = not Design("value-iteration", "table").objection(profile, 0)
    approximator = known_name("approximator", approximator or ("table" if tabular else "trees"))
    return Design("value-iteration" if approximator == "table" else "fitted-q", approximator, params)
