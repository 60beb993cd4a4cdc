"""Arrays that act, without pickle and without the environment."""

import json
import zipfile
import zlib
from copy import deepcopy
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from advisor.adapters.adapter import Adapter, Inputs, Interface, build_adapter
from advisor.approximators import APPROXIMATORS
from advisor.errors import InputError
from advisor.files import check_format, replacing
from advisor.kernels import Doubles, DoubleTable
from advisor.learners import LEARNERS
from advisor.tasks.actions import action_reader, action_units, to_users_units
from advisor.tasks.host import mask_in
from advisor.tasks.observations import (
    MalformedError,
    invalid_value,
    is_batch,
    is_valid,
    observation_writer,
    valid_values,
    write_mask,
)
from advisor.tasks.source import Source
from advisor.tasks.spaces import Space
from advisor.trials.acting import Actor, act
from advisor.trials.design import Design
from advisor.trials.recipe import Recipe, naming, recipe_from_data

FORMAT = 1
_MODEL_ARRAYS = ("weights", "constants", "layout")


@dataclass(eq=False)
class Policy:
    recipe: Recipe
    interface: Interface
    actor: Actor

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

    def in_form(self, stochastic: bool) -> "Policy":
        epsilon, sharpness = self.randomness if stochastic else (0.0, 0.0)
        actor = self.actor._replace(epsilon=epsilon, sharpness=sharpness)
        return Policy(replace(self.recipe, stochastic=stochastic), self.interface, actor)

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
        try:
            if not is_batch(self.interface.observations, observation):
                first = state is None or bool(episode_start is not None and np.any(episode_start))
                return predictor.predict(observation, None if first else state, deterministic, action_masks)
        except MalformedError as error:
            raise InputError(f"This policy cannot act here: {error}.") from None
        columns = (state, episode_start, action_masks)
        states, starts, masks = ([None] * len(observation) if column is None else column for column in columns)
        rows = zip(observation, states, starts, masks, strict=True)
        actions, states = zip(*(self.predict(*row[:3], deterministic, row[3]) for row in rows), strict=True)
        stacked = np.array(actions) if self.interface.actions.nesting == 0 else actions
        return stacked, None if states[0] is None else np.array(states)

    def save(self, path: str | Path) -> None:
        header = {
            "format": FORMAT,
            "recipe": self.recipe.to_data(),
            "observations": asdict(self.interface.observations),
            "actions": asdict(self.interface.actions),
            "masked": self.interface.masked,
            "outputs": len(self.actor.outputs),
        }
        arrays: dict[str, Any] = _arrays(self.actor)
        with replacing(Path(path)) as file:
            np.savez_compressed(file, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)

    @cached_property
    def _predictor(self) -> "_Predictor":
        return _Predictor(self)


def load(path: str | Path) -> Policy:
    """Read a `policy.npz`."""
    try:
        with np.load(path, allow_pickle=False) as file:
            header = json.loads(file["header"].tobytes())
            check_format(path, header["format"], FORMAT)
            policy = _untrained(header, np.ascontiguousarray(file["grid"], float))
            if APPROXIMATORS[policy.design.approximator].grows:
                model = policy.actor.model
                sized = {name: np.zeros_like(getattr(model, name), shape=file[name].size) for name in _MODEL_ARRAYS}
                policy.actor = policy.actor._replace(model=model._replace(**sized))
            for name, array in _arrays(policy.actor).items():
                array[...] = file[name].reshape(array.shape)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None
    except (ValueError, LookupError, TypeError, EOFError, zipfile.BadZipFile, zlib.error):
        raise InputError(f"{path} is damaged, or is not a policy that rl-advisor saved.") from None
    return policy.in_form(policy.stochastic)


def attributed(policy: Policy, source: Source) -> Policy:
    return replace(policy, recipe=naming(policy.recipe, source))


def adapter_for(design: Design, interface: Interface, grid: DoubleTable | None = None) -> tuple[Adapter, Inputs]:
    boxed, squashes = APPROXIMATORS[design.approximator].boxed, LEARNERS[design.learner].squashes
    return build_adapter(interface, design.params, boxed, squashes, grid)


def _untrained(header: dict[str, Any], grid: DoubleTable) -> Policy:
    recipe = recipe_from_data(header["recipe"])
    if recipe.scales is None:
        raise ValueError
    spaces = Space.from_data(header["observations"]), Space.from_data(header["actions"])
    interface, design = Interface(*spaces, recipe.scales, header["masked"]), recipe.design
    adapter, inputs = adapter_for(design, interface, grid)
    model = APPROXIMATORS[design.approximator].build(design.params, inputs, header["outputs"], np.random.default_rng())
    return Policy(recipe, interface, Actor(adapter, model, np.zeros(header["outputs"], np.float32)))


def _arrays(actor: Actor) -> dict[str, np.ndarray]:
    """All that was learned or drawn at random."""
    model, coder = actor.model, actor.adapter.observations
    return {
        **{name: getattr(model, name) for name in _MODEL_ARRAYS},
        "centre": coder.centre,
        "gain": coder.gain,
        "grid": actor.adapter.decoder.grid,
    }


class _Predictor:
    """The buffers of `Policy.predict`."""

    def __init__(self, policy: Policy) -> None:
        adapter = deepcopy(policy.actor.adapter)
        self._adapter = adapter._replace(decoder=adapter.decoder._replace(masked=True))
        own: dict[str, Any] = {"adapter": self._adapter, "rng": np.random.default_rng()}
        self._usual, self._sampling = policy.actor._replace(**own), policy.in_form(True).actor._replace(**own)
        self._space = policy.interface.observations
        self._observation, self._mask = np.zeros(self._space.size), np.ones(adapter.decoder.levels.sum(), bool)
        self._write = observation_writer(self._space, self._observation)
        self._units, self._action = action_units(policy.interface.actions), np.zeros(len(adapter.decoder.action))
        self._read = action_reader(policy.interface.actions, self._action)
        self._remembers = adapter.repeat > 1 or adapter.past_actions.width > 0
        self._valid, self._act = valid_values(self._space), act.compile()

    def predict(self, observation: Any, state: Doubles | None, deterministic: bool, mask: Any) -> tuple[Any, Any]:
        adapter = self._adapter
        self._write(observation)
        mask = mask_in(observation) if mask is None else mask
        if mask is None or not len(self._mask):
            self._mask[:] = True
        else:
            write_mask(mask, self._mask)
            if not self._mask.any():
                raise MalformedError("the action mask allows no action")
        if not is_valid.compile()(self._observation, self._valid):
            raise MalformedError(invalid_value(self._space, self._observation))
        memory: tuple[np.ndarray, ...] = (adapter.inputs, adapter.decoder.action, adapter.held)
        if self._remembers and state is not None:
            for array, kept in zip(memory, np.split(state, [len(adapter.inputs), len(state) - 1]), strict=True):
                array[:] = kept
        self._act(self._usual if deterministic else self._sampling, self._observation, self._mask, state is None)
        to_users_units.compile()(adapter.decoder.action, self._units, self._action)
        return self._read(), np.concatenate(memory) if self._remembers else None
