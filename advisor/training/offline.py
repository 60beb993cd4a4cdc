"""A policy from logged transitions alone."""

import math
import time
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from advisor.approximators import APPROXIMATORS
from advisor.data.dataset import Dataset, action_space_of, observation_space_of
from advisor.designs.design import Design, require_log_learner
from advisor.designs.recipe import Recipe
from advisor.envs.actions import action_levels, to_canonical
from advisor.envs.probing import observation_levels
from advisor.errors import InputError
from advisor.kernels import Bools, BoolTable, DoubleTable, Ints
from advisor.learners import LEARNERS
from advisor.learners.distributions import ORDERED_ACTIONS, output_count
from advisor.learners.interface import Batch, LearnerConfig, LogTask, OutOfTimeError, Progress, pausing
from advisor.learners.log_steps import Steps
from advisor.policies.acting import Actor
from advisor.policies.description import Description
from advisor.policies.policy import Policy
from advisor.preprocessing.adapter import GRID_POINTS, Adapter, Interface
from advisor.preprocessing.decisions import MOST_GRID_ROWS
from advisor.preprocessing.scales import measure_scales
from advisor.training.given_rows import as_rows, steady_rows
from advisor.training.stability import CONVERGED, DIVERGED
from advisor.training.trial import Trial
from metafeatures import Allowance, Profile, Walk, measure_log, measure_spaces
from metafeatures.walking import STEPS, Episode

_MOST_MEASURED = 100_000  # rows from which the scales are taken
_FEW_VALUES, _ROWS_FOR_A_VALUE = 16, 20  # a number with so few values, or so many rows for each, is a choice
_MOST_CATEGORIES = 2**12  # a lone whole number with a wider range is a quantity
FEW_ACTIONS = 32  # up to here, bc and iql choose among the logged ones
_MOST_ROWS, _MOST_NUMBERS = 500_000, 1e8  # that their networks learn from
_ITERATING = 0.85  # the share of a budget after which the last iterate is taken


def survey_log(log: Dataset) -> tuple[Interface, Profile]:
    """From its values alone, so that lending it an environment's spaces changes nothing that is learned."""
    seen = np.vstack([log.observations, log.next_observations])
    space = observation_space_of(seen)
    extremes = np.concatenate([seen.argmin(axis=0), seen.argmax(axis=0), (seen % 1).argmax(axis=0)])
    seen = np.vstack([seen[:: len(seen) // _MOST_MEASURED + 1], seen[extremes]]) if len(seen) > _MOST_MEASURED else seen
    is_text = np.array([title in log.naming.categories for title in log.naming.inputs])
    levels = np.where(is_text, np.ptp(seen, axis=0) + 1, observation_levels(space)).astype(np.int64)
    if is_text.any():
        low, high = (
            np.where(is_text, *ends) for ends in ((seen.min(axis=0), space.low), (seen.max(axis=0), space.high))
        )
        space = replace(space, parts=[replace(space.parts[0], low=low.tolist(), high=high.tolist())])
    categorical = is_text | (space.categorical & (levels <= _MOST_CATEGORIES))
    walk = Walk(seen, np.zeros(0, int), log.actions, log.rewards, levels, categorical, [], [], 0)
    scales = replace(measure_scales(space, seen, walk.levels, log.rewards), categories=categorical.tolist())
    interface = Interface(log.observation_space, log.action_space, scales, masked=log.masks.size > 0)
    return interface, measure_spaces(walk, action_levels(action_space_of(log.actions)))


def probe_log(log: Dataset, interface: Interface) -> Profile:
    """From a sample of its episodes."""
    sample = log.at_most(STEPS)
    sample = sample.rows(sample.has_next & (np.cumsum(sample.has_next) <= STEPS))
    sample = sample if len(sample) else log.rows(log.has_next & (np.cumsum(log.has_next) <= STEPS))
    lasts = np.flatnonzero(~sample.continues)
    lengths = np.diff(lasts, prepend=-1)
    episodes = [
        Episode(0, int(length), 0.0, bool(sample.terminated[last]), ended=True)
        for last, length in zip(lasts, lengths, strict=True)
    ]
    walk = Walk(
        np.insert(sample.observations, lasts + 1, sample.next_observations[lasts], axis=0),
        1 + np.arange(len(sample)) + np.repeat(np.arange(len(lasts)), lengths),
        to_canonical(log.action_space)(sample.actions),
        sample.rewards,
        np.array(interface.scales.levels),
        interface.categorical,
        episodes,
        [],
        0.0,
    )
    count, profile = len(np.unique(log.episodes)), measure_log(walk, action_levels(log.action_space))
    return replace(profile, episode_length=len(log) / count, termination_share=float(log.terminated.sum() / count))


def learned_from(log: Dataset, recipe: Recipe) -> Bools:
    """For each row."""
    return log.places(recipe.seed) < 1 - recipe.held_out


def default_batch_design(profile: Profile) -> Design:
    tabular = Design("value-iteration", "table")
    return Design("fitted-q", "trees") if tabular.objection(profile, 0) else tabular


def require_offline(design: Design) -> None:
    require_log_learner(design.learner)
    for name, plain in (("history", 1), ("action_repeat", 1), ("model", "learned")):
        if design.params.get(name, plain) != plain:
            raise InputError(f"{name}={design.params[name]} cannot be used with a log, whose rows are single steps.")


def steps_of(design: Design, log: Dataset, interface: Interface) -> Steps:
    """For the networks of bc, of iql and of an estimate."""
    adapter = design.build_adapter(interface)[0]
    return Steps(log.at_most(int(min(_MOST_ROWS, _MOST_NUMBERS / len(adapter.inputs)))), partial(steady_rows, adapter))


def fit_log(
    recipe: Recipe, log: Dataset, interface: Interface, allowance: Allowance, steps: Steps | None = None
) -> Trial:
    """It chooses only among actions that the log holds, unless those are numbers that a network can give.

    `steps` may be those of an earlier fit with the same scaling. Raises OutOfTimeError if there is no policy in time.
    """
    design, started = recipe.design, time.perf_counter()
    trial = Trial(design, recipe.seed, len(log))
    if LEARNERS[design.learner].fit_to_log:
        actor, actions = _clone(trial, steps or steps_of(design, log, interface), interface, allowance)
    else:
        actor, actions = _iterate(trial, log.rows(log.has_next), interface, allowance)
    trial.train_seconds, levels = time.perf_counter() - started, action_levels(log.action_space)
    if actions is not None and levels.all() and (left_out := math.prod(levels.tolist()) - len(actions)):
        trial.notes.append(f"The policy never takes the {left_out:,} action(s) that the log lacks.")
    if not trial.diverged:
        description = Description.of(replace(recipe, scales=interface.scales), interface, actor, actions)
        is_flat = interface.observations.nesting == 0 and len(interface.observations.parts[0].shape) <= 1
        trial.best = Policy(replace(description, naming=log.naming if is_flat else None), actor)
    return trial


def _configure(trial: Trial, interface: Interface, actions: DoubleTable | None) -> tuple[Adapter, LearnerConfig]:
    design, size = trial.design, trial.planned_steps
    adapter, inputs = design.build_adapter(
        interface, None if actions is None else to_canonical(interface.actions)(actions)
    )
    approximator, rng = APPROXIMATORS[design.approximator], np.random.default_rng([trial.seed, 2])
    return adapter, LearnerConfig(design.params, approximator, inputs, adapter.decoder, rng, size, size)


def _allowed(masks: BoolTable, adapter: Adapter) -> BoolTable:
    """Of each output."""
    return masks[:, adapter.decoder.grid[:, 0].astype(int)] if masks.size and len(adapter.decoder.grid) else masks


def _clone(trial: Trial, steps: Steps, interface: Interface, allowance: Allowance) -> tuple[Actor, DoubleTable | None]:
    log, levels, fit = steps.log, action_levels(interface.actions), LEARNERS[trial.design.learner].fit_to_log
    choices, is_ordered = _row_codes(log.actions), trial.design.params[ORDERED_ACTIONS.name]
    actions, decisions = None, to_canonical(interface.actions)(log.actions)
    if choices.max() < FEW_ACTIONS and not is_ordered:
        actions, decisions = log.actions[np.unique(choices, return_index=True)[1]], choices[:, None].astype(float)
    elif is_ordered:
        decisions = np.where(levels > 0, 2 * decisions / np.maximum(levels - 1, 1) - 1, decisions)
    adapter, config = _configure(trial, interface, actions)
    assert fit
    allowed, pause = _allowed(log.masks, adapter), pausing(allowance)
    model = fit(LogTask(config, steps, decisions.astype(np.float32), allowed, trial.seed, pause))
    trial.diverged = not np.isfinite(model.weights).all()
    trial.verdict = DIVERGED if trial.diverged else CONVERGED
    return Actor(adapter, model, np.zeros(output_count(adapter.decoder, config.params), np.float32)), actions


def _iterate(trial: Trial, log: Dataset, interface: Interface, allowance: Allowance) -> tuple[Actor, DoubleTable]:
    learner, size = LEARNERS[trial.design.learner], len(log)
    actions, choices = _logged_choices(log.actions, trial.design.params[GRID_POINTS.name])
    adapter, config = _configure(trial, interface, actions)
    agent = learner.build(config)
    rows = as_rows(adapter, log.observations, choices, log.rewards, log.next_observations, log.terminated)
    rows = rows._replace(
        allowed=np.ascontiguousarray(_allowed(log.masks, adapter)),
        next_allowed=np.ascontiguousarray(_allowed(log.next_masks, adapter)),
    )
    agent = agent._replace(experience=agent.experience._replace(rows=rows, capacity=size, added=np.array([size])))
    deadlines, progress = [allowance, allowance.share(_ITERATING)], list[Progress]()
    assert learner.refit
    with suppress(OutOfTimeError):
        for latest in learner.refit(Batch(config, agent, None, lambda: pausing(deadlines[-1])(), goes_on=False)):
            progress = [latest]
    if not progress:
        raise OutOfTimeError
    deadlines.pop()
    fit = progress[-1]()
    trial.verdict, trial.diverged, trial.notes = fit.verdict, fit.verdict == DIVERGED, [fit.note] if fit.note else []
    return Actor(adapter, fit.agent.model, fit.agent.outputs), actions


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
