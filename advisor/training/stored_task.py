"""The task that a design or a policy was stored with, and what of it carries over to the one that is asked for."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

from advisor.designs.recipe import Recipe
from advisor.envs.arguments import digest_of, in_words, require_given, storable
from advisor.envs.info import parse_limits
from advisor.envs.spec import EnvSpec, is_same_environment, name_parts
from advisor.policies.policy import Policy
from advisor.preprocessing.scales import are_far_apart, declares_other_bounds
from advisor.tasks.task import Task
from advisor.training.imitation import can_imitate

_log = logging.getLogger("advisor")


def naming(recipe: Recipe, env_spec: EnvSpec) -> Recipe:
    """With the task that it was made on."""
    return replace(
        recipe,
        env=env_spec.name if env_spec.is_text else None,
        env_name=None if env_spec.is_text else env_spec.full_name,
        env_kwargs=storable(env_spec.kwargs),
        reset_options=storable(env_spec.reset_options),
        max_episode_steps=env_spec.max_episode_steps,
        measured_on=_digest(env_spec),
        limits=list(map(str, env_spec.limits)),
        start_from=name_of(env_spec.start) if env_spec.start is not None and can_imitate(recipe.design) else None,
    )


def name_of(start: Any) -> str:
    return str(start) if isinstance(start, str | Path) else getattr(start, "__name__", type(start).__name__)


def attributed(policy: Policy, env_spec: EnvSpec) -> Policy:
    return policy.with_recipe(naming(policy.recipe, env_spec))


def overridden(recipe: Recipe, env_spec: EnvSpec) -> tuple[Recipe, EnvSpec]:
    """What `env_spec` states overrides the recipe. What was measured of one task does not carry over to another."""
    stored_name = recipe.env or recipe.env_name
    if stored_name and not is_same_environment(stored_name, env_spec.name):
        if recipe.env_kwargs:
            _log.warning("The stored arguments of %s are not used here: %s", stored_name, in_words(recipe.env_kwargs))
        return Recipe(recipe.design, seed=recipe.seed, steps=recipe.steps, workers=recipe.workers), env_spec
    if not env_spec.is_instance:
        env_spec = replace(env_spec, kwargs=recipe.env_kwargs | env_spec.kwargs)
        require_given(env_spec.kwargs)
    env_spec = replace(env_spec, reset_options=recipe.reset_options | env_spec.reset_options)
    require_given(env_spec.reset_options, "reset_options")
    env_spec = replace(env_spec, limits=env_spec.limits or parse_limits("limits", recipe.limits))
    if env_spec.max_episode_steps is None:
        is_edited = recipe.max_episode_steps not in (None, recipe.episode_limit)
        env_spec = replace(env_spec, max_episode_steps=recipe.max_episode_steps, insists_on_limit=is_edited)
    if recipe.measured_on:
        is_same_task = recipe.measured_on == _digest(env_spec)
    else:
        is_same_task = digest_of([recipe.env_kwargs, recipe.reset_options]) == digest_of(
            [env_spec.kwargs, env_spec.reset_options]
        )
    if not is_same_task:
        return replace(recipe, scales=None, episode_limit=None), env_spec
    return recipe, replace(env_spec, default_limit=recipe.episode_limit)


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


def _digest(env_spec: EnvSpec) -> str:
    return digest_of([name_parts(env_spec.full_name), env_spec.options])
