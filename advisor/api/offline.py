"""Training on logged transitions."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

from advisor.errors import InputError
from advisor.parameters import Params
from advisor.tasks.logs import read_log
from advisor.tasks.source import Source
from advisor.trials.design import Design, approximators_of, known_name
from advisor.trials.offline import fit_log, require_offline, survey_log
from advisor.trials.recipe import Recipe
from advisor.trials.task import Task, survey
from advisor.trials.trial import Trial
from advisor.tuning.budget import Budget
from advisor.tuning.workers import Workers
from metafeatures import Allowance, Profile

_SURVEY_STEPS = 200
_PREFERRED = ("table", "trees", "tiles")


def train_on_log(
    workers: Workers,
    source: Source | None,
    transitions: Any,
    recipe: Recipe | None,
    names: tuple[str | None, str | None, Params],
    seed: int,
    duration: str | float | None,
) -> tuple[Task | None, Trial]:
    """An environment lends only its spaces. `names` choose the design if there is no recipe."""
    budget, task = Budget(duration), None
    if recipe:
        require_offline(recipe.design)
    if source:
        workers.open(source)
        task = workers.call(source, survey, seed, _SURVEY_STEPS, math.inf, False)
    budget.start()
    log = read_log(transitions, (task.interface.observations, task.interface.actions) if task else None)
    interface, profile = survey_log(log)
    recipe = recipe or Recipe(_default_design(profile, *names), seed=seed)
    require_offline(recipe.design)
    if reason := recipe.design.with_params({"buffer_size": len(log.rewards)}).objection(profile, len(log.rewards)):
        raise InputError(f"{recipe.design.pair} cannot run on this log: {reason}.")
    with budget.paused():
        recipe.design.compile()
    path = str(Path(transitions).resolve()) if isinstance(transitions, str | Path) else None
    recipe = replace(recipe, steps=None, planned_steps=None, checkpoints=[], transitions=path)
    return task, fit_log(recipe, log, interface, Allowance(seconds=math.inf if duration is None else budget.left))


def _default_design(profile: Profile, learner: str | None, approximator: str | None, params: Params) -> Design:
    if learner:
        able = approximators_of(known_name("learner", learner))
        require_offline(Design(learner, able[0]))
        preferred = [name for name in _PREFERRED if name in able and not Design(learner, name).objection(profile, 0)]
        return Design(learner, approximator or preferred[0], params)
    tabular = not Design("value-iteration", "table").objection(profile, 0)
    approximator = known_name("approximator", approximator or ("table" if tabular else "trees"))
    return Design("value-iteration" if approximator == "table" else "fitted-q", approximator, params)
