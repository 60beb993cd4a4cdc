"""From a canonical action to one in the environment's own type, shape and range."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from advisor.envs.spaces import MAX_ACTION_VALUES, Part, Space, field_name
from advisor.errors import InputError
from advisor.kernels import Bools, Doubles, Ints, kernel
from advisor.kernels.vectormath import clip

type Reader = Callable[[], Any]

_MOST_LEVELS = 64  # an integer Box with more values is steered as a number, and rounded


def action_levels(space: Space) -> Ints:
    """How many values each coordinate of the canonical action has; 0 for a number in [-1, 1]."""
    levels = np.concatenate([_levels(part) for part in space.parts])
    if levels.sum() > MAX_ACTION_VALUES:
        raise InputError(
            f"The action has {levels.sum():,} discrete values, and the limit is {MAX_ACTION_VALUES:,}. "
            "Split it into a MultiDiscrete, or declare a quantity as a Box."
        )
    return levels


def unbounded_notes(space: Space) -> list[str]:
    notes = []
    for part in space.parts:
        low, high = _bounds(part)
        if low.tolist() != part.low or high.tolist() != part.high:
            notes.append(
                f"{field_name('action', part.path)} has no usable bounds, so {low.min():g} to {high.max():g} is used. "
                "Declare bounds for another range."
            )
    return notes


def action_units(space: Space) -> Doubles:
    """For `to_users_units`: each coordinate's offset, gain, bounds and whether it is whole."""
    low, high = np.hstack([_bounds(part) for part in space.parts])
    discrete = action_levels(space) > 0
    offset, gain = np.where(discrete, low, (low + high) / 2), np.where(discrete, 1, (high - low) / 2)
    return np.column_stack([offset, gain, low, high, space.whole]).ravel()


def impossible_actions(space: Space, values: Doubles, strict: bool = False) -> Bools:
    """Coordinate by coordinate. A number beyond its bounds is clipped, and so counts only if `strict`."""
    (low, high), discrete = np.hstack([_bounds(part) for part in space.parts]), action_levels(space) > 0
    slack = np.where(discrete, 0, 1e-5 * (high - low) if strict else np.inf)
    return (
        ~np.isfinite(values)
        | (values < low - slack)
        | (values > high + slack)
        | (discrete & (values != np.floor(values)))
    )


def to_canonical(space: Space) -> Callable[[Doubles], Doubles]:
    """The inverse of `to_users_units`, for an action or a table of them."""
    offset, gain, low, high, _ = action_units(space).reshape(-1, 5).T
    gain = np.where(gain == 0, 1, gain)
    return lambda values: (np.minimum(np.maximum(values, low), high) - offset) / gain


@kernel
def to_users_units(action: Doubles, units: Doubles, values: Doubles) -> None:
    for i in range(len(action)):
        value = clip(units[5 * i] + units[5 * i + 1] * action[i], units[5 * i + 2], units[5 * i + 3])
        values[i] = np.rint(value) if units[5 * i + 4] else value


def action_reader(space: Space, buffer: Doubles) -> Reader:
    """A function that builds an action anew from values in the user's units, so that the environment may keep it."""
    ends = np.cumsum([part.size for part in space.parts])
    readers = [_part_reader(part, buffer[end - part.size : end]) for part, end in zip(space.parts, ends, strict=True)]

    def assemble(nesting: Any) -> Reader:
        if nesting is None:
            return lambda: None
        if isinstance(nesting, int):
            return readers[nesting]
        members = [(key, assemble(member)) for key, member in nesting[1]]
        if nesting[0] == "Dict":
            return lambda: {key: read() for key, read in members}
        return lambda: tuple([read() for _, read in members])

    return assemble(space.nesting)


def _bounds(part: Part) -> tuple[Doubles, Doubles]:
    """The declared bounds, with a unit range in place of those that only say "no bound"."""
    low, high = np.array(part.low), np.array(part.high)
    if part.kind != "Box":
        return low, high
    huge, reach = (2**31 - 1, 10.0) if part.whole else (min(1e18, float(np.finfo(part.dtype).max)), 1.0)
    no_low, no_high = low <= -huge, high >= huge
    return (
        np.where(no_low, np.where(no_high, -reach, high - 2 * reach), low),
        np.where(no_high, np.where(no_low, reach, low + 2 * reach), high),
    )


def _levels(part: Part) -> Ints:
    low, high = _bounds(part)
    counts = high - low + 1
    discrete = part.kind != "Box" or (part.whole and counts.max(initial=0) <= _MOST_LEVELS)
    return (counts if discrete else np.zeros(part.size)).astype(np.int64)


def _part_reader(part: Part, flat: Doubles) -> Reader:
    dtype = np.dtype(part.dtype)
    if part.kind == "Discrete" and part.high[0] - part.low[0] > MAX_ACTION_VALUES:
        return lambda: dtype.type(flat[0])
    if part.kind == "Discrete":  # a look-up is quicker than making a NumPy scalar
        values, memory = (
            {int(value): value for value in np.arange(part.low[0], part.high[0] + 1).astype(dtype)},
            flat.data,
        )
        return lambda: values[memory[0]]
    return partial(flat.reshape(part.shape).astype, dtype)
