"""Control of every generator that an environment may draw from, the global ones included."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from advisor.kernels import Kernel

_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
_OPAQUE = (int, float, str, type(None), np.ndarray, np.generic, type, ModuleType, FunctionType, Kernel)
_MOST_MEMBERS = 64  # a larger container is data, not a place where generators are kept
_MOST_OBJECTS = 2_000


def seed_globals(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed % 2**32)


def reseed(env: Any, seed: int) -> None:
    """In place, so that other references to a generator follow."""
    seed_globals(seed)
    for offset, generator in enumerate(_generators(env), start=1):
        if isinstance(generator, np.random.Generator):
            generator.bit_generator.state = type(generator.bit_generator)([seed, offset]).state
        else:
            generator.seed((seed + offset) % 2**32)


def next_draws(env: Any) -> list[float]:
    """One number from each generator: equal lists mean equal random states."""
    return [generator.random() for generator in (random, np.random, *_generators(env))]


@contextmanager
def globals_restored() -> Iterator[None]:
    python_state, numpy_state = random.getstate(), np.random.get_state()
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)


def _generators(env: Any) -> list[Any]:
    found, queue, seen = [], [env], {id(env)}
    for holder in queue:
        if isinstance(holder, _GENERATORS):
            found.append(holder)
        elif len(queue) < _MOST_OBJECTS:
            for member in _members(holder):
                if not isinstance(member, _OPAQUE) and id(member) not in seen:
                    seen.add(id(member))
                    queue.append(member)
    return found


def _members(holder: Any) -> Any:
    if isinstance(holder, dict | list | tuple):
        return () if len(holder) > _MOST_MEMBERS else holder.values() if isinstance(holder, dict) else holder
    try:
        return object.__getattribute__(holder, "__dict__").values()  # runs none of a proxy's own code
    except AttributeError:
        return ()
