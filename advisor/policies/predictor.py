"""From an observation in the user's form to an action in the environment's."""

import threading
from copy import deepcopy
from typing import Any

import numpy as np

from advisor.envs.actions import action_reader, action_units, to_users_units
from advisor.envs.masks import MaskReader, MaskSource, mask_from
from advisor.envs.observations import (
    MalformedError,
    conformed,
    invalid_value,
    is_valid,
    observation_writer,
    valid_values,
)
from advisor.kernels import Doubles
from advisor.policies.acting import Actor, act
from advisor.policies.description import Description
from advisor.preprocessing.adapter import largest_inputs


class Predictor:
    """The buffers of `Policy.predict`, which one thread uses at a time."""

    def __init__(self, policy: Description, usual: Actor, sampling: Actor) -> None:
        adapter = deepcopy(usual.adapter)
        self._adapter = adapter._replace(decoder=adapter.decoder._replace(masked=True))
        own: dict[str, Any] = {"adapter": self._adapter, "rng": np.random.default_rng()}
        self._usual, self._sampling = usual._replace(**own), sampling._replace(**own)
        self._space, self._needs_mask = policy.interface.observations, policy.interface.masked
        self._observation, self._mask = np.zeros(self._space.size), np.ones(adapter.decoder.levels.sum(), bool)
        self._masks = MaskReader(policy.interface.actions, self._mask, lists=policy.interface.mask_lists)
        self._mask_source = MaskSource("observation", key) if (key := policy.interface.mask_key) else None
        self._write = observation_writer(self._space, self._observation)
        self._units, self._action = action_units(policy.interface.actions), np.zeros(len(adapter.decoder.action))
        self._read, self._logged = action_reader(policy.interface.actions, self._action), policy.head.logged_actions
        self._remembers = adapter.repeat > 1 or adapter.past_actions.width > 0  # a recurrent network sees them too
        self._largest_inputs = largest_inputs(adapter)
        self._valid, self._act, self._lock = valid_values(self._space), act.compile(), threading.Lock()

    def predict(self, observation: Any, state: Doubles | None, deterministic: bool, mask: Any) -> tuple[Any, Any]:
        adapter = self._adapter
        with self._lock:
            self._write(observation)
            if not is_valid.compile()(self._observation, self._valid):
                raise MalformedError(str(invalid_value(self._space, self._observation)))
            self._set_mask(mask_from(self._mask_source, [], observation, None) if mask is None else mask)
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
            self._masks.write(mask)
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
        if not (is_sound and ((action >= np.where(levels, 0, -1)) & (action <= np.where(levels, levels - 1, 1))).all()):
            raise MalformedError("the state is not one that this policy returned")
        adapter.inputs[:], adapter.decoder.action[:], adapter.held[0] = inputs, action, state[-1]
