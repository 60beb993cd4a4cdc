"""Arrays that act, without pickle and without the environment."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from advisor.checks import as_flag, as_path
from advisor.designs.design import Design
from advisor.designs.recipe import Recipe
from advisor.envs.observations import (
    MalformedError,
    batch_rows,
    conformed,
)
from advisor.errors import InputError
from advisor.learners import LEARNERS
from advisor.policies.acting import Actor
from advisor.policies.description import Description
from advisor.policies.file import read_policy, write_policy
from advisor.policies.naming import in_numbers, in_words
from advisor.policies.predictor import Predictor
from advisor.preprocessing.adapter import Interface


class Policy:
    def __init__(self, description: Description, actor: Actor | None = None) -> None:
        """Nothing compiled is loaded until it acts."""
        self.description, self._actor = description, actor

    def __repr__(self) -> str:
        trained = f"for {self.recipe.steps:,} steps" if self.recipe.steps else "on a log"
        return f"Policy({self.design}, trained {trained})"

    def __reduce__(self) -> tuple[Any, ...]:
        return Policy, (self.description,)

    @cached_property
    def actor(self) -> Actor:
        epsilon, sharpness = self.randomness if self.stochastic else (0.0, 0.0)
        return (self._actor or self.description.actor())._replace(epsilon=epsilon, sharpness=sharpness)

    @property
    def recipe(self) -> Recipe:
        return self.description.recipe

    @property
    def interface(self) -> Interface:
        return self.description.interface

    @property
    def design(self) -> Design:
        return self.recipe.design

    @property
    def stochastic(self) -> bool:
        """Whether it was scored and saved as one that samples its actions."""
        return bool(self.recipe.stochastic)

    @property
    def randomness(self) -> tuple[float, float]:
        return LEARNERS[self.design.learner].randomness(self.design.params)

    def with_recipe(self, recipe: Recipe) -> Policy:
        return Policy(replace(self.description, recipe=recipe), vars(self).get("actor", self._actor))

    def in_form(self, *, stochastic: bool) -> Policy:
        return self.with_recipe(replace(self.recipe, stochastic=stochastic))

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
        action_masks: Any = None,
    ) -> tuple[Any, Any]:
        """The action, and the state to pass with the next observation, as in Stable-Baselines3.

        `state=None` starts an episode. A leading axis on the observation makes a batch, with one state each.
        A policy that was saved as stochastic always samples.
        """
        predictor, naming = self._predictor, self.description.naming
        if naming:
            observation = in_numbers(naming, observation, self.interface.observations.parts[0].shape)
        if deterministic is not True:
            deterministic = as_flag("deterministic", deterministic)
        try:
            if (batch := batch_rows(self.interface.observations, observation)) is None:
                first = state is None or (
                    episode_start is not None and bool(conformed(episode_start, (), "episode_start"))
                )
                action, state = predictor.predict(observation, None if first else state, deterministic, action_masks)
                return in_words(naming, action) if naming else action, state
            count = len(batch)
            states, starts = _rows("state", state, count), _rows("episode_start", episode_start, count)
            rows = zip(batch, states, starts, _rows("action_masks", action_masks, count), strict=True)
        except MalformedError as error:
            raise InputError(f"This policy cannot act here: {error}.") from None
        actions, states = zip(*(self.predict(*row[:3], deterministic, row[3]) for row in rows), strict=True)
        return _stacked(self.interface.actions.nesting, actions), None if states[0] is None else np.array(states)

    def save(self, path: str | Path) -> None:
        write_policy(as_path("path", path), self.description)

    @cached_property
    def _predictor(self) -> Predictor:
        return Predictor(self.description, self.actor, self.in_form(stochastic=True).actor)


def load(path: str | Path) -> Policy:
    """Read a `policy.npz`."""
    return Policy(*read_policy(as_path("path", path)))


def _stacked(nesting: Any, actions: Any) -> Any:
    """As a vector environment takes them."""
    if isinstance(nesting, int):
        return np.array(actions)
    members = {key: _stacked(member, [action[key] for action in actions]) for key, member in nesting[1]}
    return members if nesting[0] == "Dict" else tuple(members.values())


def _rows(name: str, column: Any, count: int) -> Any:
    if not count:
        raise MalformedError("the batch is empty")
    if column is None or isinstance(column, bool | np.bool_):
        return [column] * count
    if isinstance(column, dict):
        members = {key: _rows(name, member, count) for key, member in column.items()}
        return [{key: member[place] for key, member in members.items()} for place in range(count)]
    if not (isinstance(column, list | tuple) or np.ndim(column)) or len(column) != count:
        raise MalformedError(f"{name} must have a row for each of the batch's {count} observations")
    return column
