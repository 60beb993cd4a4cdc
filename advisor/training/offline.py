"""A policy from logged transitions alone."""

import math
import time
from contextlib import suppress
from dataclasses import replace

import numpy as np

from advisor.approximators import APPROXIMATORS
from advisor.data.dataset import Dataset, action_space_of, observation_space_of
from advisor.designs.design import Design
from advisor.designs.recipe import Recipe
from advisor.envs.actions import action_levels, to_canonical
from advisor.envs.probing import observation_levels
from advisor.errors import InputError
from advisor.kernels import DoubleTable, Ints
from advisor.learners import LEARNERS
from advisor.learners.interface import Batch, LearnerConfig, OutOfTimeError, Progress, pausing
from advisor.policies.acting import Actor
from advisor.policies.description import Description
from advisor.policies.policy import Policy
from advisor.preprocessing.adapter import GRID_POINTS, Interface
from advisor.preprocessing.decisions import MOST_GRID_ROWS
from advisor.preprocessing.scales import measure_scales
from advisor.training.given_rows import as_rows
from advisor.training.stability import DIVERGED
from advisor.training.trial import Trial
from metafeatures import Allowance, Profile, Walk, measure_spaces

_MOST_MEASURED = 100_000  # rows from which the scales are taken
_FEW_VALUES, _ROWS_FOR_A_VALUE = 16, 20  # a number with so few values, or so many rows for each, is a choice
_ITERATING = 0.85  # the share of a budget after which the last iterate is taken


def survey_log(log: Dataset) -> tuple[Interface, Profile]:
    """From its values alone, so that lending it an environment's spaces changes nothing that is learned."""
    seen = np.vstack([log.observations, log.next_observations])
    space = observation_space_of(seen)
    extremes = np.concatenate([seen.argmin(axis=0), seen.argmax(axis=0), (seen % 1).argmax(axis=0)])
    seen = np.vstack([seen[:: len(seen) // _MOST_MEASURED + 1], seen[extremes]]) if len(seen) > _MOST_MEASURED else seen
    walk = Walk(
        seen, np.zeros(0, int), log.actions, log.rewards, observation_levels(space), space.categorical, [], [], 0
    )
    scales = replace(measure_scales(space, seen, walk.levels, log.rewards), categories=space.categorical.tolist())
    interface = Interface(log.observation_space, log.action_space, scales, masked=False)
    return interface, measure_spaces(walk, action_levels(action_space_of(log.actions)))


def require_offline(design: Design) -> None:
    if not LEARNERS[design.learner].refit:
        able = ", ".join(name for name, learner in LEARNERS.items() if learner.refit)
        raise InputError(f"{design.learner} learns only by acting. These learn from a log: {able}.")
    for name, plain in (("history", 1), ("action_repeat", 1), ("model", "learned")):
        if design.params.get(name, plain) != plain:
            raise InputError(f"{name}={design.params[name]} cannot be used with a log, whose rows are single steps.")


def fit_log(recipe: Recipe, log: Dataset, interface: Interface, allowance: Allowance) -> Trial:
    """The policy chooses only among actions that the log holds: it has no evidence for others."""
    design, learner, started = recipe.design, LEARNERS[recipe.design.learner], time.perf_counter()
    actions, choices = _logged_choices(log.actions, design.params[GRID_POINTS.name])
    adapter, inputs = design.build_adapter(interface, to_canonical(log.action_space)(actions))
    rng, size = np.random.default_rng([recipe.seed, 2]), len(choices)
    config = LearnerConfig(design.params, APPROXIMATORS[design.approximator], inputs, adapter.decoder, rng, size, size)
    agent = learner.build(config)
    rows = as_rows(adapter, log.observations, choices, log.rewards, log.next_observations, log.terminated)
    agent = agent._replace(experience=agent.experience._replace(rows=rows, capacity=size, added=np.array([size])))
    deadlines, progress = [allowance, allowance.share(_ITERATING)], list[Progress]()
    try:
        assert learner.refit
        with suppress(OutOfTimeError):
            for latest in learner.refit(Batch(config, agent, None, lambda: pausing(deadlines[-1])(), goes_on=False)):
                progress = [latest]
        deadlines.pop()
        fit = progress[-1]()
    except OutOfTimeError, IndexError:
        raise InputError(f"The budget ended before the first fit to {size:,} transitions. Allow more.") from None
    trial = Trial(design, recipe.seed, size, train_seconds=time.perf_counter() - started)
    trial.verdict, trial.diverged = fit.verdict, fit.verdict == DIVERGED
    trial.notes = [fit.note] if fit.note else []
    levels = action_levels(log.action_space)
    if levels.all() and (left_out := math.prod(levels.tolist()) - len(actions)):
        trial.notes.append(f"The policy never takes the {left_out:,} action(s) that the log lacks.")
    if not trial.diverged:
        actor = Actor(adapter, fit.agent.model, fit.agent.outputs)
        trial.best = Policy(Description.of(replace(recipe, scales=interface.scales), interface, actor, actions), actor)
    return trial


def _logged_choices(actions: DoubleTable, points: int) -> tuple[DoubleTable, Ints]:
    """The logged actions among which the policy chooses, and each transition's among them.

    Where a part is a number with many values, it counts as the nearest of `points` values. The logged action that is
    nearest to the mean of such a group then stands for it.
    """
    is_number, (low, high) = action_levels(action_space_of(actions)) == 0, (actions.min(axis=0), actions.max(axis=0))
    shares = (actions - low) / np.where(high > low, high - low, 1)
    most_values = min(MOST_GRID_ROWS, max(_FEW_VALUES, len(actions) // _ROWS_FOR_A_VALUE))
    has_many = np.array([len(np.unique(part)) > most_values for part in actions.T])
    most = MOST_GRID_ROWS + 1 if actions.shape[1] > 1 else len(actions)
    for is_grouped in (is_number & has_many, is_number):
        choices = _row_codes(np.where(is_grouped, np.rint(shares * (points - 1)), actions))
        if (count := choices.max() + 1) <= most:
            break
    else:
        raise InputError(
            f"The log holds {count:,} different actions, and the limit is {MOST_GRID_ROWS}. Lower action_grid."
        )
    means = np.transpose([np.bincount(choices, part) for part in shares.T]) / np.bincount(choices)[:, np.newaxis]
    order = np.lexsort((((shares - means[choices]) ** 2).sum(axis=1), choices))
    return actions[order[np.searchsorted(choices[order], np.arange(count))]], choices


def _row_codes(table: DoubleTable) -> Ints:
    """Each row's place among the distinct rows. Far quicker than sorting whole rows."""
    codes = np.zeros(len(table), np.int64)
    for column in table.T:
        values, places = np.unique(column, return_inverse=True)
        codes = np.unique(codes * len(values) + places, return_inverse=True)[1]
    return codes
