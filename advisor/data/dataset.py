"""Logged steps, in the order of their episodes."""

import unicodedata
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces

from advisor.envs.spaces import Space, describe
from advisor.kernels import Bools, BoolTable, Doubles, DoubleTable, Ints

_MOST_CHOICES = 1000  # whole actions over a wider range are read as numbers
_FEWEST_EPISODES, _PIECES, _SHORTEST_PIECE = 20, 40, 5


def category_key(name: str) -> str:
    """What two spellings of one category share."""
    return unicodedata.normalize("NFKC", name).casefold().strip().strip("\0").rstrip(".")


@dataclass(frozen=True)
class Naming:
    """The user's words for the parts of an observation and of an action."""

    inputs: list[str] = field(default_factory=list)
    actions: list[str] = field(default_factory=list)
    categories: dict[str, list[str]] = field(default_factory=dict)  # of a column of text: the names of 0, 1, ...


@dataclass(frozen=True)
class Dataset:
    """In the user's units. Every array has a row for each step."""

    observations: DoubleTable
    actions: DoubleTable
    rewards: Doubles
    next_observations: DoubleTable
    terminated: Bools
    has_next: Bools  # whether what followed is known. If not, the step is no transition, but its reward counts
    continues: Bools  # whether the next row is the next step
    episodes: Ints
    ages: Ints  # steps since its episode began
    lengths: Ints  # of its episode, in rows
    probabilities: DoubleTable  # of the logged action: one column or none
    masks: BoolTable  # of the legal actions. These two have no columns if the log has none
    next_masks: BoolTable
    others: DoubleTable  # columns of numbers that have no role
    observation_space: Space
    action_space: Space
    naming: Naming = field(default_factory=Naming)
    other_names: list[str] = field(default_factory=list)
    understood: list[str] = field(default_factory=list)  # how it was read, in sentences

    def __len__(self) -> int:
        return len(self.rewards)

    def rows(self, kept: Bools) -> Dataset:
        if kept.all():
            return self
        arrays: dict[str, Any] = {each.name: getattr(self, each.name) for each in fields(self)}
        arrays = {name: array[kept] for name, array in arrays.items() if isinstance(array, np.ndarray)}
        return replace(self, **arrays | {"continues": (self.continues & np.append(kept[1:], False))[kept]})

    @cached_property
    def returns(self) -> Doubles:
        """Of each episode, by its number."""
        return np.bincount(self.episodes, self.rewards)

    @cached_property
    def pieces(self) -> Ints:
        """For each row, the number of its episode or, where those are few, of a stretch of it."""
        is_first = np.diff(self.episodes, prepend=-1) != 0
        if is_first.sum() < _FEWEST_EPISODES:
            is_first[:: max(len(self) // _PIECES, _SHORTEST_PIECE)] = True
        return np.cumsum(is_first) - 1

    def places(self, seed: int) -> Doubles:
        """For each row a number in [0, 1), which its piece shares, so that any range of them is a fair sample."""
        count = int(self.pieces[-1]) + 1
        return (np.random.default_rng([seed, 3]).permutation(count) / count)[self.pieces]

    def at_most(self, count: int) -> Dataset:
        """About so many rows, in whole pieces."""
        return self.rows(self.places(0) < count / len(self)) if len(self) > count else self


def observation_space_of(seen: DoubleTable) -> Space:
    if (seen % 1 != 0).any() or np.abs(seen).max() > 2**31:
        return describe(spaces.Box(-np.inf, np.inf, seen.shape[1:], np.float64), "observation")
    if seen.shape[1] > 1:
        return describe(spaces.Box(seen.min(axis=0), seen.max(axis=0), dtype=np.int64), "observation")
    start = min(int(seen.min()), 0)
    return describe(spaces.Discrete(int(seen.max()) - start + 1, start=start), "observation")


def action_space_of(taken: DoubleTable) -> Space:
    low, high = taken.min(axis=0), taken.max(axis=0)
    if (taken % 1 != 0).any() or (high - np.minimum(low, 0)).max() > _MOST_CHOICES:
        return describe(spaces.Box(low, high, dtype=np.float64), "action")
    start = np.minimum(low, 0).astype(int)
    counts = high.astype(int) - start + 1
    whole = spaces.MultiDiscrete(counts, start=start) if len(low) > 1 else spaces.Discrete(counts[0], start=start[0])
    return describe(whole, "action")
