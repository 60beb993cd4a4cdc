"""Arguments of the wrong type, refused where they come in."""

import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from pathlib import Path
from typing import Any

import numpy as np

from advisor.credentials import without_secrets
from advisor.errors import InputError
from advisor.parameters import Parameter


def whole_number(name: str, value: Any, least: int) -> int:
    return Parameter(name, 0, "", least, 2**53).checked(value)


def as_path(name: str, value: Any) -> Path:
    if not isinstance(value, str | os.PathLike) or "\0" in str(value) or not str(value):
        raise _wrong(name, "a path", value)
    return Path(value)


def as_mapping(name: str, value: Any) -> dict[str, Any]:
    if not (isinstance(value, Mapping) and all(isinstance(key, str) for key in value)):
        raise InputError(f"{name} must be a dict of names and values, not a {type(value).__name__}.")
    return dict(value)


def as_names(name: str, value: Any) -> list[str]:
    if isinstance(value, str):
        return [value]
    if not (isinstance(value, Sequence | set | frozenset) and all(isinstance(each, str) for each in value)):
        raise _wrong(name, "a name or a list of names", value)
    return sorted(value) if isinstance(value, set | frozenset) else list(value)


def as_text(name: str, value: Any) -> str:
    if not isinstance(value, str):
        raise _wrong(name, "text", value)
    return value


def as_flag(name: str, value: Any) -> bool:
    if not isinstance(value, int | np.bool_) or value not in (0, 1):
        raise _wrong(name, "True or False", value)
    return bool(value)


def as_seconds(name: str, value: Any) -> float:
    if isinstance(value, bool) or not (isinstance(value, int | float | np.number) and 0 < value < 1e8):
        raise _wrong(name, "a number of seconds above 0", value)
    return float(value)


def _wrong(name: str, expected: str, value: Any) -> InputError:
    return InputError(f"{name} must be {expected}, not {without_secrets(value)!r:.80}.")


def _at_least(least: int) -> Callable[[str, Any], int]:
    return lambda name, value: whole_number(name, value, least)


_BY_NAME: dict[str, Callable[[str, Any], Any]] = {
    **dict.fromkeys(("env_kwargs", "params"), as_mapping),
    **dict.fromkeys(("out", "knowledge"), as_path),
    **dict.fromkeys(("server", "scheduler", "objective", "method", "to"), as_text),
    **dict.fromkeys(("resume", "track"), as_flag),
    **dict.fromkeys(("steps", "episodes", "workers", "max_episode_steps", "online_steps"), _at_least(1)),
    "learner": as_names,
    "seed": _at_least(0),
    "step_timeout": as_seconds,
}


def checked[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """An argument means the same in every public function, so its name decides its check."""
    parameters = inspect.signature(function).parameters

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        for name, value in kwargs.items():
            if name in _BY_NAME and name in parameters and not (value is None and parameters[name].default is None):
                kwargs[name] = _BY_NAME[name](name, value)
        return function(*args, **kwargs)

    return call
