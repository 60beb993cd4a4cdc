"""A policy from logged transitions alone."""

import time
from contextlib import suppress
from dataclasses import replace

import numpy as np

from advisor.adapters.adapter import GRID_POINTS, Interface
from advisor.adapters.decisions import action_grid
from advisor.adapters.scales import measure_scales
from advisor.approximators import APPROXIMATORS
from advisor.errors import InputError
from advisor.kernels import DoubleTable, Ints
from advisor.learners import LEARNERS
from advisor.learners.interface import Batch, Blueprint, OutOfTimeError, Progress, pausing
from advisor.tasks.actions import action_levels, to_canonical
from advisor.tasks.logs import Log
from advisor.tasks.probing import observation_levels
from advisor.trials.acting import Actor
from advisor.trials.design import Design
from advisor.trials.given_rows import as_rows
from advisor.trials.policy import Policy, adapter_for
from advisor.trials.recipe import Recipe
from advisor.trials.stability import DIVERGED
from advisor.trials.trial import Trial
from metafeatures import Allowance, Profile, Walk, measure_spaces

_MOST_MEASURED = 100_000  # rows from which the scales are taken
_ITERATING = 0.85  # the share of a budget after which the last iterate is taken


def survey_log(log: Log) -> tuple[Interface, Profile]:
    space, seen = log.observation_space, np.vstack([log.observations, log.next_observations])
    extremes = np.concatenate([seen.argmin(axis=0), seen.argmax(axis=0), (seen % 1).argmax(axis=0)])
    seen = np.vstack([seen[:: len(seen) // _MOST_MEASURED + 1], seen[extremes]]) if len(seen) > _MOST_MEASURED else seen
    walk = Walk(
        seen, np.zeros(0, int), log.actions, log.rewards, observation_levels(space), space.categorical, [], [], 0
    )
    interface = Interface(space, log.action_space, measure_scales(space, seen, walk.levels, log.rewards), False)
    return interface, measure_spaces(walk, action_levels(log.action_space))


def require_offline(design: Design) -> None:
    if not LEARNERS[design.learner].refit:
        able = ", ".join(name for name, learner in LEARNERS.items() if learner.refit)
        raise InputError(f"{design.learner} learns only by acting. These learn from a log: {able}.")
    for name, plain in (("history", 1), ("action_repeat", 1), ("model", "learned")):
        if design.params.get(name, plain) != plain:
            raise InputError(f"{name}={design.params[name]} cannot be used with a log, whose rows are single steps.")


def fit_log(recipe: Recipe, log: Log, interface: Interface, allowance: Allowance) -> Trial:
    """The policy chooses only among actions that the log holds: it has no evidence for others."""
    design, learner, started = recipe.design, LEARNERS[recipe.design.learner], time.perf_counter()
    grid, choices, left_out = _logged_choices(log, design.params[GRID_POINTS.name])
    adapter, inputs = adapter_for(design, interface, grid)
    rng, size = np.random.default_rng([recipe.seed, 2]), len(choices)
    plan = Blueprint(design.params, APPROXIMATORS[design.approximator], inputs, adapter.decoder, rng, size, size)
    agent = learner.build(plan)
    rows = as_rows(adapter, log.observations, choices, log.rewards, log.next_observations, log.terminated)
    agent = agent._replace(experience=agent.experience._replace(rows=rows, capacity=size, added=np.array([size])))
    deadlines, progress = [allowance, allowance.share(_ITERATING)], list[Progress]()
    try:
        assert learner.refit
        with suppress(OutOfTimeError):
            for latest in learner.refit(Batch(plan, agent, None, lambda: pausing(deadlines[-1])(), goes_on=False)):
                progress = [latest]
        deadlines.pop()
        fit = progress[-1]()
    except (OutOfTimeError, IndexError):
        raise InputError(f"The budget ended before the first fit to {size:,} transitions. Allow more.") from None
    trial = Trial(design, recipe.seed, size, train_seconds=time.perf_counter() - started)
    trial.verdict, trial.diverged = fit.verdict, fit.verdict == DIVERGED
    trial.notes = [fit.note] * bool(fit.note)
    trial.notes += [f"The policy never takes the {left_out} action(s) that the log lacks."] * bool(left_out)
    if not trial.diverged:
        actor = Actor(adapter, fit.agent.model, fit.agent.outputs)
        trial.best = Policy(replace(recipe, scales=interface.scales), interface, actor)
    return trial


def _logged_choices(log: Log, points: int) -> tuple[DoubleTable, Ints, int]:
    """The grid's rows that occur, each transition's among them, and how many do not. A number takes the nearest."""
    levels, actions = action_levels(log.action_space), to_canonical(log.action_space)(log.actions)
    snapped = np.where(levels > 0, actions, np.rint((actions + 1) / 2 * (points - 1)) * 2 / (points - 1) - 1)
    codes = np.zeros(len(snapped), np.int64)
    for part in snapped.T:  # far quicker than sorting whole rows
        values, places = np.unique(part, return_inverse=True)
        _, firsts, codes = np.unique(codes * len(values) + places, return_index=True, return_inverse=True)
    most = len(action_grid(levels, points))
    if len(firsts) > most:
        raise InputError(
            f"The log holds {len(firsts):,} different actions, and the limit here is {most}. Lower action_grid."
        )
    return snapped[firsts], codes, most - len(firsts)
