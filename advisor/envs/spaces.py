"""A Gymnasium space as plain data: a flat list of parts, and the nesting that holds them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from advisor.errors import InputError
from advisor.kernels import Bools, Doubles

MAX_INPUTS = 30_000
MAX_ACTION_PARTS = 1_000
MAX_ACTION_VALUES = 100_000

_KINDS = ("Box", "Discrete", "MultiDiscrete", "MultiBinary", "Dict", "Tuple", "Sequence", "Graph", "OneOf")


@dataclass(frozen=True)
class Part:
    """One Box, Discrete, MultiDiscrete or MultiBinary. Bounds are flat and inclusive."""

    path: list[Any]
    kind: str
    shape: list[int]
    dtype: str
    low: list[float]
    high: list[float]

    @property
    def size(self) -> int:
        return len(self.low)

    @property
    def whole(self) -> bool:
        return np.dtype(self.dtype).kind != "f"


@dataclass(frozen=True)
class Space:
    role: str  # "observation" or "action"
    parts: list[Part]
    nesting: Any  # a part's index, None for what is left out, or [kind, [[key, nesting], ...]]
    left_out: list[str]

    def __str__(self) -> str:
        return ", ".join(
            f"{part.kind} of shape {tuple(part.shape)} from {min(part.low):g} to {max(part.high):g}"
            + (f" at {part.path}" if part.path else "")
            for part in self.parts
            if part.size
        )

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Space:
        """Raises ValueError, or one like it, unless `describe` could have given it."""
        space = cls(data["role"], [Part(**part) for part in data["parts"]], data["nesting"], data["left_out"])
        placed = list(_placed_parts(space.nesting, []))
        if placed != [(number, part.path) for number, part in enumerate(space.parts)]:
            raise ValueError("the nesting does not hold the parts")
        if not (all(map(_is_sound, space.parts)) and space.size):
            raise ValueError("a part is not a space")
        _check_size(space.role, space.size)
        return space

    @cached_property
    def low(self) -> Doubles:
        return np.concatenate([part.low for part in self.parts], dtype=np.float64)

    @cached_property
    def high(self) -> Doubles:
        return np.concatenate([part.high for part in self.parts], dtype=np.float64)

    @cached_property
    def whole(self) -> Bools:
        return self._each_coordinate([part.whole for part in self.parts])

    @cached_property
    def categorical(self) -> Bools:
        return self._each_coordinate([part.kind != "Box" for part in self.parts])

    @property
    def size(self) -> int:
        return len(self.low)

    def name_of(self, coordinate: int) -> str:
        """As the user would index it: observation['sensors'][2]."""
        for part in self.parts:
            if coordinate < part.size:
                break
            coordinate -= part.size
        index = [int(axis) for axis in np.unravel_index(coordinate, part.shape)] if part.shape else ""
        return f"{field_name(self.role, part.path)}{index}"

    def form(self) -> list[tuple[Any, ...]]:
        """What two spaces must share for one policy to serve both. Only an observation's Box may change its bounds."""
        return [
            (field_name(self.role, part.path), part.kind, tuple(part.shape))
            + (() if (self.role, part.kind) == ("observation", "Box") else (part.low, part.high))
            for part in self.parts
        ]

    def _each_coordinate(self, flags: list[bool]) -> Bools:
        return np.repeat(flags, [part.size for part in self.parts])


def field_name(role: str, path: list[Any]) -> str:
    return role + "".join(f"[{key!r}]" for key in path)


def describe(space: Any, role: str) -> Space:
    """Read a space of Gymnasium or of the old Gym, or refuse it."""
    parts: list[Part] = []
    left_out: list[str] = []

    def visit(node: Any, path: list[Any]) -> Any:
        name = field_name(role, path)
        kind = next((base.__name__ for base in type(node).__mro__ if base.__name__ in _KINDS), None)
        if kind in ("Dict", "Tuple"):
            members = node.spaces.items() if kind == "Dict" else enumerate(node.spaces)
            return [kind, [[key, visit(member, [*path, key])] for key, member in members]]
        if kind is None and path and role == "observation":
            left_out.append(f"{name} ({type(node).__name__}) holds no numbers")
            return None
        if kind not in _KINDS[:4]:
            raise InputError(
                f"The {name} space is a {type(node).__name__}, which is not supported: it is not a fixed number of "
                "numbers. Pad or encode it to a fixed size in a wrapper, and declare it as a Box, Discrete, "
                "MultiDiscrete or MultiBinary, or a Dict or Tuple of those."
            )
        _check_size(role, sum(part.size for part in parts) + math.prod(node.shape))
        parts.append(_part(node, kind, path))
        return len(parts) - 1

    nesting = visit(space, [])
    if not any(part.size for part in parts):
        raise InputError(f"The {role} space {space} holds no numbers. Encode it as a Box or a Discrete in a wrapper.")
    return Space(role, parts, nesting, left_out)


def _placed_parts(nesting: Any, path: list[Any]) -> Iterator[tuple[int, list[Any]]]:
    if type(nesting) is int:
        yield nesting, path
    elif nesting is not None:
        if nesting[0] not in ("Dict", "Tuple"):
            raise ValueError(nesting[0])
        for key, member in dict(nesting[1]).items():
            yield from _placed_parts(member, [*path, key])


def _is_sound(part: Part) -> bool:
    if not all(type(number) is float for number in (*part.low, *part.high)):
        return False
    low, high = np.array([part.low, part.high], float)
    if part.kind not in _KINDS[:4] or np.dtype(part.dtype).kind not in "biuf" or not (low <= high).all():
        return False
    if not all(type(length) is int and length >= 0 for length in part.shape) or math.prod(part.shape) != len(low):
        return False
    if part.kind == "Box":
        return bool(np.empty(part.shape, bool).size == part.size and (low < np.inf).all() and (high > -np.inf).all())
    bounds = np.concatenate([low, high])
    is_whole = part.whole and (np.abs(bounds) <= 2**63).all() and (bounds == np.floor(bounds)).all()
    return bool(is_whole) and (part.kind != "Discrete" or not part.shape)


def _check_size(role: str, size: int) -> None:
    limit = MAX_INPUTS if role == "observation" else MAX_ACTION_PARTS
    if size > limit:
        raise InputError(
            f"The {role} has {size:,} numbers or more, and the limit is {limit:,}. "
            "Reduce it in a wrapper: resize an image, or keep only the features that matter."
        )


def _part(space: Any, kind: str, path: list[Any]) -> Part:
    if kind == "Box":
        low, high = space.low, space.high
    else:
        counts = 2 if kind == "MultiBinary" else space.n if kind == "Discrete" else space.nvec
        low = np.asarray(getattr(space, "start", 0), np.float64)
        high = low + counts - 1
    low, high = (np.broadcast_to(bound, space.shape).astype(np.float64).ravel().tolist() for bound in (low, high))
    return Part(path, kind, [int(length) for length in space.shape], np.dtype(space.dtype).name, low, high)
