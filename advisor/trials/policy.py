"""Arrays that act, without pickle and without the environment."""

import threading
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from advisor.adapters.adapter import Interface, largest_inputs
from advisor.checks import as_flag, as_path
from advisor.errors import InputError
from advisor.kernels import Doubles, DoubleTable
from advisor.learners import LEARNERS
from advisor.tasks.actions import action_reader, action_units, to_users_units
from advisor.tasks.host import mask_in
from advisor.tasks.observations import (
    MalformedError,
    conformed,
    invalid_value,
    is_batch,
    is_valid,
    observation_writer,
    valid_values,
    write_mask,
)
from advisor.tasks.source import Source
from advisor.trials.acting import Actor, act
from advisor.trials.design import Design
from advisor.trials.policy_file import read_policy, write_policy
from advisor.trials.recipe import Recipe
from advisor.trials.stored_task import naming


@dataclass(eq=False)
class Policy:
    recipe: Recipe
    interface: Interface
    actor: Actor
    logged_actions: DoubleTable | None = None  # of a policy from a log: each choice, exactly as it was logged

    def __repr__(self) -> str:
        trained = f"for {self.recipe.steps:,} steps" if self.recipe.steps else "on a log"
        return f"Policy({self.design}, trained {trained})"

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_predictor"}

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

    def in_form(self, stochastic: bool) -> Policy:
        epsilon, sharpness = self.randomness if stochastic else (0.0, 0.0)
        actor = self.actor._replace(epsilon=epsilon, sharpness=sharpness)
        return replace(self, recipe=replace(self.recipe, stochastic=stochastic), actor=actor)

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
        predictor = self._predictor
        if deterministic is not True:
            deterministic = as_flag("deterministic", deterministic)
        try:
            if not is_batch(self.interface.observations, observation):
                first = state is None or (
                    episode_start is not None and bool(conformed(episode_start, (), "episode_start"))
                )
                return predictor.predict(observation, None if first else state, deterministic, action_masks)
            count = len(observation)
            states, starts = _rows("state", state, count), _rows("episode_start", episode_start, count)
            rows = zip(observation, states, starts, _rows("action_masks", action_masks, count), strict=True)
        except MalformedError as error:
            raise InputError(f"This policy cannot act here: {error}.") from None
        actions, states = zip(*(self.predict(*row[:3], deterministic, row[3]) for row in rows), strict=True)
        stacked = np.array(actions) if self.interface.actions.nesting == 0 else actions
        return stacked, None if states[0] is None else np.array(states)

    def save(self, path: str | Path) -> None:
        write_policy(as_path("path", path), self.recipe, self.interface, self.actor, self.logged_actions)

    @cached_property
    def _predictor(self) -> _Predictor:
        return _Predictor(self)


def load(path: str | Path) -> Policy:
    """Read a `policy.npz`."""
    policy = Policy(*read_policy(as_path("path", path)))
    return policy.in_form(policy.stochastic)


def attributed(policy: Policy, source: Source) -> Policy:
    return replace(policy, recipe=naming(policy.recipe, source))


def _rows(name: str, column: Any, count: int) -> Any:
    if not count:
        raise MalformedError("the batch is empty")
    if column is None or isinstance(column, bool | np.bool_):
        return [column] * count
    if not (isinstance(column, list | tuple) or np.ndim(column)) or len(column) != count:
        raise MalformedError(f"{name} must have a row for each of the batch's {count} observations")
    return column


class _Predictor:
    """The buffers of `Policy.predict`, which one thread uses at a time."""

    def __init__(self, policy: Policy) -> None:
        adapter = deepcopy(policy.actor.adapter)
        self._adapter = adapter._replace(decoder=adapter.decoder._replace(masked=True))
        own: dict[str, Any] = {"adapter": self._adapter, "rng": np.random.default_rng()}
        self._usual, self._sampling = policy.actor._replace(**own), policy.in_form(True).actor._replace(**own)
        self._space, self._needs_mask = policy.interface.observations, policy.interface.masked
        self._observation, self._mask = np.zeros(self._space.size), np.ones(adapter.decoder.levels.sum(), bool)
        self._write = observation_writer(self._space, self._observation)
        self._units, self._action = action_units(policy.interface.actions), np.zeros(len(adapter.decoder.action))
        self._read, self._logged = action_reader(policy.interface.actions, self._action), policy.logged_actions
        self._remembers = adapter.repeat > 1 or adapter.past_actions.width > 0
        self._largest_inputs = largest_inputs(adapter)
        self._valid, self._act, self._lock = valid_values(self._space), act.compile(), threading.Lock()

    def predict(self, observation: Any, state: Doubles | None, deterministic: bool, mask: Any) -> tuple[Any, Any]:
        adapter = self._adapter
        with self._lock:
            self._write(observation)
            if not is_valid.compile()(self._observation, self._valid):
                raise MalformedError(str(invalid_value(self._space, self._observation)))
            self._set_mask(mask_in(observation) if mask is None else mask)
            if self._remembers and state is not None:
                self._set_state(state)
            self._act(self._usual if deterministic else self._sampling, self._observation, self._mask, state is None)
            to_users_units.compile()(adapter.decoder.action, self._units, self._action)
            if self._logged is not None:  # free of the rounding in that change of units
                np.copyto(
                    self._action, self._logged[int(adapter.decoder.decision[0])], where=adapter.decoder.levels == 0
                )
            if not self._remembers:
                return self._read(), None
            return self._read(), np.concatenate([adapter.inputs, adapter.decoder.action, adapter.held])

    def _set_mask(self, mask: Any) -> None:
        if mask is not None and len(self._mask):
            write_mask(mask, self._mask)
            if not self._mask.any():
                raise MalformedError("the action mask allows no action")
        elif self._needs_mask:
            raise MalformedError(
                "it was trained with action masks, and would pick illegal actions without one. Pass the mask, as in "
                'predict(observation, state, action_masks=env.action_masks()) or action_masks=info["action_mask"]'
            )
        else:
            self._mask[:] = True

    def _set_state(self, state: Any) -> None:
        adapter, levels = self._adapter, self._adapter.decoder.levels
        state = conformed(state, (len(adapter.inputs) + len(levels) + 1,), "the state")
        inputs, action = state[: len(adapter.inputs)], state[len(adapter.inputs) : -1]
        is_sound = (np.abs(inputs) <= self._largest_inputs).all() and 0 <= state[-1] <= adapter.repeat
        if not (is_sound and ((action >= -1.0 * (levels == 0)) & (action <= np.where(levels, levels - 1, 1))).all()):
            raise MalformedError("the state is not one that this policy returned")
        adapter.inputs[:], adapter.decoder.action[:], adapter.held[0] = inputs, action, state[-1]
