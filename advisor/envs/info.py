"""The numbers in an environment's `info`, and the user's limits on them."""

import math
import re
from collections.abc import Iterator
from functools import lru_cache
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from advisor.errors import InputError

_MOST_ENTRIES, _MOST_DEPTH = 16, 3  # of an array, and of nested dicts
_NOT_OF_THE_TASK = re.compile(r"mask|^(legal|valid|avail)\w*actions$|^TimeLimit\.truncated$|^_?episode$")
_LIMIT = re.compile(r"\s*(.*?\S)\s*(<=|>=|≤|≥)\s*(\S+)\s*")


class Limit(NamedTuple):
    """A bound on the mean over episodes of an episode's sum of `info[key]`."""

    key: str
    bound: float
    is_upper: bool = True

    def __str__(self) -> str:
        return f"{self.key}{'<=' if self.is_upper else '>='}{self.bound:.12g}"

    def excess(self, total: float) -> float:
        return total - self.bound if self.is_upper else self.bound - total


def parse_limits(name: str, given: Any) -> tuple[Limit, ...]:
    if not isinstance(given, str | list | tuple):
        raise InputError(f"{name} must be text such as 'cost<=10', or a list of such, not {given!r:.80}.")
    return tuple(map(_parse_limit, [given] if isinstance(given, str) else given))


def _parse_limit(text: Any) -> Limit:
    if isinstance(text, Limit):
        return text
    found = _LIMIT.fullmatch(text) if isinstance(text, str) and len(text) < 1000 else None
    try:
        bound = float(found[3]) if found else math.nan
    except ValueError:
        bound = math.nan
    if not (found and math.isfinite(bound)):
        raise InputError(f"A limit must be like 'cost<=10' or 'served>=0.5', in quotes, and not {text!r:.80}.")
    return Limit(found[1], bound, found[2] in ("<=", "≤"))


def numbers_in(info: Any, prefix: str = "", depth: int = 0) -> Iterator[tuple[str, float]]:
    """Those in a nested dict are named `outer.inner`, and those in a short array `key[0]`."""
    for key, value in info.items() if isinstance(info, dict) and depth < _MOST_DEPTH else ():
        name = f"{prefix}{key}"
        if isinstance(value, Real | np.bool_):
            if (value.bit_length() < 1000 if isinstance(value, int) else math.isfinite(value)) and _is_of_the_task(
                name
            ):
                yield name, float(value)
        elif isinstance(value, dict):
            if _is_of_the_task(name):
                yield from numbers_in(value, f"{name}.", depth + 1)
        elif isinstance(value, np.ndarray) and value.size <= _MOST_ENTRIES and _is_of_the_task(name):
            entries = value.ravel().tolist()
            names = [name] if len(entries) == 1 else [f"{name}[{i}]" for i in range(len(entries))]
            yield from numbers_in(dict(zip(names, entries, strict=True)))


@lru_cache(1024)
def _is_of_the_task(name: str) -> bool:
    return not _NOT_OF_THE_TASK.search(name)
