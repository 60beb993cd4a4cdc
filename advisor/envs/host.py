"""A Python environment behind the simulator interface. Its habits end here."""

import inspect
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NoReturn

import numpy as np
from gymnasium.vector import VectorWrapper

from advisor.envs.actions import action_levels, action_reader, action_units, to_users_units
from advisor.envs.blame import FAILURES, raised, users_code
from advisor.envs.masks import MaskReader, find_mask, mask_from
from advisor.envs.observations import (
    MalformedError,
    conformed,
    invalid_value,
    is_valid,
    non_finite,
    observation_writer,
    valid_values,
)
from advisor.envs.randomness import Sources, next_draws, random_states, reseed, set_random_states
from advisor.envs.simulator import (
    EPISODE,
    LIMIT,
    RUNNING,
    STATUS,
    STEP,
    TERMINATED,
    TRUNCATED,
    Sim,
    new_clock,
)
from advisor.envs.spaces import Space, describe
from advisor.errors import BrokenEnvironmentError, InputError
from advisor.kernels import call_python, helper, kernel
from advisor.kernels.vectormath import is_finite

# A hosted Sim's state: the last outcome, three functions, then the action in the user's units.
_REWARD, _STATUS, _RESET, _STEP, _COMPLAIN, _ACTION = range(6)


class Host:
    """Owns the `Sim` through which kernels step `env`."""

    def __init__(self, env: Any, limit: int, reset_options: dict[str, Any]) -> None:
        _require_single(env)
        self.env, self._reset_options = env, reset_options
        self.seeds_every_episode = self.masked = False
        self.info: Any = None  # of the last step
        self._seed: int | None = None
        self._sources: Sources | None = None
        self._takes_seed, self._takes_options = _takes(env, "seed"), _takes(env, "options")
        try:
            first = self.reset_aside(0)  # a simulator may announce its spaces only now
        except BrokenEnvironmentError:
            if all(getattr(env, name, None) is not None for name in ("observation_space", "action_space")):
                _spaces(env)  # one that is not supported is the first thing to mend
            raise
        self.observations, self.actions = _spaces(env)
        self.sim = Sim(
            _hosted_reset.address(),
            _hosted_step.address(),
            config=np.concatenate([valid_values(self.observations), action_units(self.actions)]),
            state=np.zeros(_ACTION + self.actions.size),
            action=np.zeros(self.actions.size),
            observation=np.zeros(self.observations.size),
            mask=np.ones(action_levels(self.actions).sum(), bool),
            clock=new_clock(limit),
            rng=np.random.default_rng(0),
        )
        self._write = observation_writer(self.observations, self.sim.observation)
        self.masks = MaskReader(self.actions, self.sim.mask)
        self.mask_source = find_mask(layers(env), first, self.actions) if len(self.sim.mask) else None
        self.swap(env)
        self._callbacks = (self._reset, self._stepper(), self._complain)  # held, since kernels know only their ids
        self._step = self._callbacks[1]
        self.sim.state[_RESET:_ACTION] = [id(callback) for callback in self._callbacks]

    def restart(self, seed: int, sources: Sources | None = None) -> Sim:
        """End the episode. What follows depends on `seed` alone. Known `sources` spare the search for them."""
        self._seed, self._sources = seed, sources
        self.sim.clock[STATUS] = TRUNCATED
        if sources is None:  # else every episode has a seed of its own
            self.sim.rng.bit_generator.state = np.random.PCG64(seed).state
        return self.sim

    def suspend(self) -> list[Any] | None:
        """Between episodes, what follows depends on the random states alone. In the middle of one there is nothing."""
        if self.sim.clock[STATUS] == RUNNING or self._seed is not None:
            return None
        return [self.sim.rng.bit_generator.state, random_states(self.env)]

    def resume(self, suspended: list[Any]) -> Sim:
        self._seed, self.sim.clock[STATUS] = None, TRUNCATED
        self.sim.rng.bit_generator.state = suspended[0]
        set_random_states(self.env, suspended[1])
        return self.sim

    @property
    def reward(self) -> float:
        """Of the last step."""
        return float(self.sim.state[_REWARD])

    @property
    def has_ended(self) -> bool:
        """With the step that is being taken."""
        return bool(self.sim.state[_STATUS] != RUNNING or self.sim.clock[STEP] >= self.sim.clock[LIMIT])

    def penalise(self, amount: float) -> None:
        """Lower the reward that the last step gives the learner."""
        self.sim.state[_REWARD] -= amount

    @contextmanager
    def stepping_through(self, wrapper: Callable[[Callable[[], None]], None]) -> Iterator[None]:
        """Meanwhile a step calls `wrapper` with the function that takes it."""
        inner = self._step
        self._step = partial(wrapper, inner)
        self.sim.state[_STEP] = id(self._step)
        try:
            yield
        finally:
            self._step, self.sim.state[_STEP] = inner, id(inner)

    def swap(self, env: Any) -> None:
        """Go on with a copy of the environment."""
        self.env = env
        self._layers = layers(env)

    def reset_aside(self, seed: int) -> Any:
        """A reset that begins no episode of the simulator."""
        try:
            reseed(self.env, seed)
            return self._call_reset(seed)
        except FAILURES as error:
            raise self._with_hint(raised(error, "in episode 1, step 0 (reset)")) from None

    def forgets_its_seed(self) -> bool:
        """Whether a reset without a seed draws a new one, as `self.rng = default_rng(seed)` does."""
        draws = []
        for _ in range(2):
            self.restart(0)
            self._reset()
            self._reset()
            draws.append(next_draws(self.env))
        return draws[0] != draws[1]

    def _reset(self) -> None:
        seed, self._seed = self._seed, None
        if seed is not None:
            reseed(self.env, seed, self._sources)
        elif self.seeds_every_episode:
            seed = int(self.sim.rng.integers(2**31))
        try:
            observation, info = self._split_reset(self._call_reset(seed))
            self._write(observation)
            if len(self.sim.mask):
                self._read_mask(observation, info)
        except FAILURES as error:
            self._fail(error)

    def _call_reset(self, seed: int | None) -> Any:
        arguments: dict[str, Any] = {"seed": seed} if self._takes_seed else {}
        if seed is not None and not self._takes_seed and callable(getattr(self.env, "seed", None)):
            self.env.seed(seed)
        if self._reset_options:
            options = dict(self._reset_options)  # it may take them out
            arguments |= {"options": options} if self._takes_options else options
        return self.env.reset(**arguments)

    def _with_hint(self, error: BrokenEnvironmentError) -> BrokenEnvironmentError:
        if not re.search(r"(?i)option|'NoneType'|KeyError|required .*argument", str(error)):
            return error
        return BrokenEnvironmentError(
            f"{error}\nIf its reset needs options, give them with --reset-options KEY=VALUE, or with reset_options."
        )

    def _split_reset(self, result: Any) -> tuple[Any, Any]:
        """The old API returns the observation alone, which may itself be a pair."""
        if isinstance(result, tuple | list) and len(result) == 2 and isinstance(result[1], dict | None):
            try:
                self._write(result[0])
            except MalformedError:
                if self.observations.nesting == 0 or self.observations.nesting[0] != "Tuple":
                    raise
            else:
                return result[0], result[1]
        return result, None

    def _stepper(self) -> Callable[[], None]:
        """The hot path: all that it needs is local, and checks of values are left to compiled code."""
        read_action, write = action_reader(self.actions, self.sim.state[_ACTION:]), self._write
        outcome: Any = self.sim.state.data
        maskable = len(self.sim.mask) > 0

        def step() -> None:
            try:
                result = self.env.step(read_action())
                try:
                    observation, reward, terminated, truncated, info = result
                except TypeError, ValueError:
                    observation, reward, terminated, truncated, info = _from_old_api(result)
                try:
                    outcome[_REWARD] = reward
                except TypeError:
                    outcome[_REWARD] = _single_reward(reward)
                try:
                    outcome[_STATUS] = TERMINATED if terminated else TRUNCATED if truncated else RUNNING
                except ValueError:
                    raise MalformedError("terminated and truncated must each be one flag, not an array") from None
                self.info = info
                if observation is not None or not terminated:  # nothing reads a terminal observation
                    write(observation)
                if (self.masked or (info and maskable)) and not terminated:
                    self._read_mask(observation, info)
            except FAILURES as error:
                self._fail(error)

        return step

    def _read_mask(self, observation: Any, info: Any) -> None:
        mask = mask_from(self.mask_source, self._layers, observation, info)
        if mask is not None:
            self.masked = True
            self.masks.write(mask)
        elif self.masked:
            self.sim.mask[:] = True

    def _complain(self) -> NoReturn:
        reward = self.sim.state[_REWARD]
        fault = invalid_value(self.observations, self.sim.observation) or (
            "the action mask allows no action, yet the episode goes on"
            if np.isfinite(reward)
            else f"the reward is {non_finite(reward)}"
        )
        self._fail(MalformedError(fault))

    def _fail(self, error: BaseException) -> NoReturn:
        episode, step = max(self.sim.clock[EPISODE], 1), self.sim.clock[STEP]
        when = f"in episode {episode}, " + (f"step {step}" if step else "step 0 (reset)")
        if isinstance(error, MalformedError):
            raise BrokenEnvironmentError(f"The environment is broken {when}: {error}.") from None
        raise raised(error, when) if step else self._with_hint(raised(error, when)) from None


def layers(env: Any) -> list[Any]:
    """The wrappers from the outside in, then the environment."""
    inner = getattr(env, "__dict__", {}).get("env")
    is_wrapper = hasattr(type(env), "class_name") or isinstance(env, VectorWrapper)
    return [env, *layers(inner)] if is_wrapper and hasattr(inner, "step") else [env]


def _require_single(env: Any) -> None:
    with users_code("when asked for its spaces"):
        if hasattr(env, "possible_agents") or inspect.ismethod(getattr(env, "action_space", None)):
            raise InputError(
                "This is a multi-agent environment, which is not supported. "
                "Wrap it as one agent's Gymnasium environment, with the other agents' policies inside."
            )
        if hasattr(env, "num_envs") and (hasattr(env, "single_action_space") or hasattr(env, "step_async")):
            raise InputError(
                "This is a vectorised environment, but not a gymnasium.vector.VectorEnv. Pass one of those, or a "
                "single environment or its factory: the advisor makes its own copies."
            )
        _require_attributes(env, "reset", "step")


def _spaces(env: Any) -> tuple[Space, Space]:
    with users_code("when asked for its spaces"):
        _require_attributes(env, "observation_space", "action_space")
        return describe(env.observation_space, "observation"), describe(env.action_space, "action")


def _require_attributes(env: Any, *names: str) -> None:
    for name in names:
        if getattr(env, name, None) is None:
            raise InputError(f"{type(env).__name__} is not an environment: it has no {name}.")


def _takes(env: Any, argument: str) -> bool:
    parameters = [inspect.signature(layer.reset).parameters for layer in layers(env)]
    return all(argument in names or any(p.kind is p.VAR_KEYWORD for p in names.values()) for names in parameters)


def time_limits(env: Any) -> list[Any]:
    return [layer for layer in layers(env) if type(layer).__name__ == "TimeLimit"]


def _from_old_api(result: Any) -> tuple[Any, Any, Any, Any, Any]:
    if not isinstance(result, tuple | list) or len(result) != 4:
        raise MalformedError(f"step returned {result!r:.80}, not (observation, reward, terminated, truncated, info)")
    observation, reward, done, info = result
    truncated = isinstance(info, dict) and info.get("TimeLimit.truncated", False)
    return observation, reward, not truncated and done, truncated, info


def _single_reward(reward: Any) -> float:
    count = len(reward) if isinstance(reward, dict) else np.size(reward)
    if count > 1:
        raise MalformedError(
            f"the reward is a vector of {count} values, which is not supported. "
            "Combine them into one number in a wrapper, such as a weighted sum"
        )
    return float(conformed(reward, (), "the reward"))


@helper
def _check(sim: Sim, status: int) -> None:
    can_act = status != RUNNING or len(sim.mask) == 0 or sim.clock[STEP] >= sim.clock[LIMIT]
    for allowed in sim.mask:
        can_act |= allowed
    if not (can_act and is_finite(sim.state[_REWARD]) and is_valid(sim.observation, sim.config)):
        call_python(int(sim.state[_COMPLAIN]))


@kernel
def _hosted_reset(sim: Sim) -> None:
    call_python(int(sim.state[_RESET]))
    _check(sim, RUNNING)


@kernel
def _hosted_step(sim: Sim) -> tuple[float, int]:
    to_users_units(sim.action, sim.config[3 * len(sim.observation) :], sim.state[_ACTION:])
    call_python(int(sim.state[_STEP]))
    status = int(sim.state[_STATUS])
    _check(sim, status)
    return sim.state[_REWARD], status
