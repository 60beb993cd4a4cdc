"""Constants that a user may have changed on an environment's class, which another process imports afresh."""

import sys
from collections.abc import Iterator
from importlib import import_module
from typing import Any

import gymnasium as gym
import numpy as np

type ClassConstants = tuple[tuple[str, str, dict[str, Any]], ...]  # a module, a class in it, and values by name

_PLAIN = (bool, int, float, str, type(None), np.generic, np.ndarray)


def is_constant(value: Any) -> bool:
    if type(value) in (list, tuple, dict):
        return all(map(is_constant, value.values() if isinstance(value, dict) else value))
    return isinstance(value, _PLAIN) and getattr(value, "dtype", None) != np.dtype(object)


def class_constants() -> ClassConstants:
    """Of every environment class that this process has imported."""
    found = []
    for kind in dict.fromkeys(_subclasses(gym.Env)):
        values = {name: value for name, value in vars(kind).items() if name[0] != "_" and is_constant(value)}
        values.pop("metadata", None)
        if values and kind.__module__ != "__main__":  # a script's own class is sent whole
            found.append((kind.__module__, kind.__qualname__, values))
    return tuple(found)


def set_class_constants(constants: ClassConstants) -> None:
    for module, name, values in constants:
        if module.startswith("gymnasium.envs."):  # an id imports its class only when it is made
            import_module(module)
        if kind := getattr(sys.modules.get(module), name, None):
            for key, value in values.items():
                setattr(kind, key, value)


def _subclasses(kind: Any) -> Iterator[type]:
    for subclass in kind.__subclasses__():
        yield subclass
        yield from _subclasses(subclass)
