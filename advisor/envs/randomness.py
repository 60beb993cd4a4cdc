"""Control of every generator that an environment may draw from, the global ones included."""

import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from types import FunctionType, ModuleType
from typing import Any, cast

import numpy as np
from gymnasium import Space
from gymnasium.utils import seeding

from advisor.kernels import Kernel

type Sources = tuple[list[Any], list[Any]]  # generators and spaces

_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
_OPAQUE = (int, float, str, type(None), np.ndarray, np.generic, type, ModuleType, FunctionType, Kernel)
_MOST_MEMBERS = 64  # a larger container is data, not a place where generators are kept
_MOST_OBJECTS = 2_000


def seed_globals(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed % 2**32)


def reseed(env: Any, seed: int, sources: Sources | None = None) -> None:
    """In place, so that other references to a generator follow."""
    generators, spaces = sources or sources_of(env)
    seed_globals(seed)
    for space in spaces:
        space._np_random = None  # if it is sampled, `spaces_seeded` gives it a new generator
    for offset, generator in enumerate(generators, start=1):
        if isinstance(generator, np.random.Generator):
            generator.bit_generator.state = type(generator.bit_generator)([seed, offset]).state
        else:
            generator.seed((seed + offset) % 2**32)


def random_states(env: Any) -> list[Any]:
    generators, spaces = sources_of(env)
    own = [_state_of(generator) for generator in (random, np.random, *generators)]
    return [own, [space._np_random and _state_of(space._np_random) for space in spaces]]


def set_random_states(env: Any, states: list[Any]) -> None:
    """Also in another instance of the environment."""
    generators, spaces = sources_of(env)
    for generator, state in zip((random, np.random, *generators), states[0], strict=False):
        with suppress(TypeError, ValueError):  # a generator that each episode makes anew may be of another kind
            _set_state(generator, state)
    for space, state in zip(spaces, states[1], strict=False):
        space._np_random = state and _set_state(np.random.default_rng(0), state)


def _state_of(generator: Any) -> Any:
    if isinstance(generator, np.random.Generator):
        return generator.bit_generator.state
    if isinstance(generator, random.SystemRandom):
        return None
    if hasattr(generator, "get_state"):
        return generator.get_state(legacy=False)
    version, words, gauss = generator.getstate()
    return version, np.array(words), gauss


def _set_state(generator: Any, state: Any) -> Any:
    if isinstance(generator, np.random.Generator):
        generator.bit_generator.state = state
    elif hasattr(generator, "set_state"):
        generator.set_state(state)
    else:
        version, words, gauss = state
        generator.setstate((version, tuple(np.asarray(words).tolist()), gauss))
    return generator


def next_draws(env: Any) -> list[float]:
    """One number from each generator: equal lists mean equal random states."""
    return [generator.random() for generator in (random, np.random, *sources_of(env)[0])]


@contextmanager
def globals_restored() -> Iterator[None]:
    python_state, numpy_state = random.getstate(), np.random.get_state()
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)


@contextmanager
def spaces_seeded() -> Iterator[None]:
    """Gymnasium takes a seed from the system where none is given, as for `space.sample()`. Take it from NumPy's."""
    unseeded = seeding.np_random

    def seeded(seed: int | None = None) -> tuple[np.random.Generator, int]:
        return unseeded(int(np.random.randint(2**31 - 1)) if seed is None else seed)

    seeding.np_random = seeded
    try:
        yield
    finally:
        seeding.np_random = unseeded


def sources_of(env: Any) -> Sources:
    """The generators and the spaces that it holds, or that its class or its module does."""
    generators, spaces, queue, seen = [], [], [env], {id(env)}
    for holder in queue:
        if isinstance(holder, _GENERATORS):
            generators.append(holder)
        elif len(queue) < _MOST_OBJECTS:
            if isinstance(holder, Space):
                spaces.append(holder)
                members = _members(getattr(holder, "spaces", ()))
            else:
                members = [*_members(holder), *_shared_spaces(cast(Any, type(holder)))]
            for member in members:
                if not isinstance(member, _OPAQUE) and id(member) not in seen:
                    seen.add(id(member))
                    queue.append(member)
    return generators, spaces


@cache
def _shared_spaces(kind: type) -> list[Any]:
    if not hasattr(kind, "step"):
        return []
    holders = [*kind.__mro__, *filter(None, (sys.modules.get(base.__module__) for base in kind.__mro__))]
    return [value for holder in holders for value in vars(holder).values() if isinstance(value, Space)]


def _members(holder: Any) -> Any:
    if isinstance(holder, dict | list | tuple):
        return () if len(holder) > _MOST_MEMBERS else holder.values() if isinstance(holder, dict) else holder
    try:
        return object.__getattribute__(holder, "__dict__").values()  # runs none of a proxy's own code
    except AttributeError:
        return ()
