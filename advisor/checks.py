"""Values of the wrong type, from a user or from a file, refused where they come in."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import is_dataclass
from functools import cache
from pathlib import Path
from types import UnionType
from typing import Any, TypeAliasType, get_args, get_origin, get_type_hints

lazy import numpy as np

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


def typed(data: Any, kind: Any) -> Any:
    """JSON as the annotated type. Raises TypeError, or one like it, if it has another."""
    origin, members = get_origin(kind), get_args(kind)
    if isinstance(kind, TypeAliasType):
        return typed(data, kind.__value__)
    if origin is UnionType:
        return None if data is None else typed(data, members[0])
    if hasattr(kind, "from_data"):
        return kind.from_data(data)
    if is_dataclass(kind) or hasattr(kind, "_fields"):
        hints = _hints(kind)
        named = data if is_dataclass(kind) else dict(zip(hints, data, strict=True))
        return kind(**{name: typed(value, hints[name]) for name, value in named.items()})
    if origin in (list, tuple) and isinstance(data, list):
        return origin(typed(member, members[0]) for member in data)
    if type(data) is (origin or kind) or (kind is float and type(data) is int and abs(data) < 1e300):
        return data
    raise TypeError(data)


@cache
def _hints(kind: Any) -> dict[str, Any]:
    return get_type_hints(kind)
