"""The task that a design or a policy was stored with, and what of it carries over to the one that is asked for."""

import logging
from dataclasses import replace
from typing import Any

from advisor.adapters.scales import are_far_apart, declares_other_bounds
from advisor.tasks.arguments import Arguments, digest_of, in_words, require_given, storable
from advisor.tasks.source import Source, find, is_same_environment, name_parts
from advisor.trials.recipe import Recipe
from advisor.trials.task import Task

_log = logging.getLogger("advisor")


def naming(recipe: Recipe, source: Source) -> Recipe:
    """With the task that it was made on."""
    return replace(
        recipe,
        env=source.name if source.is_text else None,
        env_name=None if source.is_text else source.full_name,
        env_kwargs=storable(source.kwargs),
        max_episode_steps=source.max_episode_steps,
        measured_on=_digest(source),
    )


def overridden(
    recipe: Recipe, env: Any, kwargs: Arguments | None, limit: int | None, step_timeout: float
) -> tuple[Recipe, Source]:
    """What is given overrides the recipe. What was measured of one task does not carry over to another."""
    source = replace(find(recipe.env if env is None else env, kwargs, limit, step_timeout), named_by_file=env is None)
    stored_name = recipe.env or recipe.env_name
    if stored_name and not is_same_environment(stored_name, source.name):
        if recipe.env_kwargs:
            _log.warning("The stored arguments of %s are not used here: %s", stored_name, in_words(recipe.env_kwargs))
        return Recipe(recipe.design, seed=recipe.seed, steps=recipe.steps), source
    if not source.is_instance:
        source = replace(source, kwargs=recipe.env_kwargs | source.kwargs)
        require_given(source.kwargs)
    if limit is None:
        is_edited = recipe.max_episode_steps not in (None, recipe.episode_limit)
        source = replace(source, max_episode_steps=recipe.max_episode_steps, insists_on_limit=is_edited)
    if recipe.measured_on:
        is_same_task = recipe.measured_on == _digest(source)
    else:
        is_same_task = digest_of(recipe.env_kwargs) == digest_of(source.kwargs)
    if not is_same_task:
        return replace(recipe, scales=None, episode_limit=None), source
    return recipe, replace(source, default_limit=recipe.episode_limit)


def with_stored_scales(task: Task, recipe: Recipe) -> Task:
    """Unless random play shows that they are another task's, as after a change to the environment's code."""
    scales, fresh, space = recipe.scales, task.interface.scales, task.interface.observations
    if scales is None:
        return task
    if (
        len(scales.low) != space.size
        or any(
            (scales.low[i], scales.levels[i]) != (fresh.low[i], fresh.levels[i]) for i in space.categorical.nonzero()[0]
        )
        or any(levels > most for levels, most in zip(scales.levels, space.high - space.low + 1, strict=True))
    ):
        return _remeasured(task)
    is_known_task = recipe.env and recipe.measured_on  # an object's name says little of it
    if declares_other_bounds(scales, space) or (not is_known_task and are_far_apart(scales, fresh)):
        return _remeasured(task)
    return replace(task, interface=replace(task.interface, scales=replace(scales, categories=None)))


def _remeasured(task: Task) -> Task:
    return replace(task, notes=[*task.notes, "The design's scales were another task's, so they were measured again."])


def _digest(source: Source) -> str:
    return digest_of([name_parts(source.full_name), source.options])
