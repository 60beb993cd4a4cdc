"""From what an environment returns to a flat array of numbers."""

from collections.abc import Callable, Mapping
from functools import reduce
from operator import getitem
from typing import Any

import numpy as np

from advisor.envs.spaces import Part, Space, field_name
from advisor.errors import InputError
from advisor.kernels import Doubles, kernel

type Writer = Callable[[Any], None]


class MalformedError(InputError):
    """A value does not have the form that its space declares."""


def observation_writer(space: Space, buffer: Doubles) -> Writer:
    """A function that copies an observation into `buffer`, so that the environment may reuse its own."""
    ends = np.cumsum([part.size for part in space.parts])
    writers = [_part_writer(part, buffer[end - part.size : end]) for part, end in zip(space.parts, ends, strict=True)]
    if space.nesting == 0:
        return writers[0]
    routes = [(part.path, writer) for part, writer in zip(space.parts, writers, strict=True)]

    def write(observation: Any) -> None:
        for path, write_part in routes:
            value = observation
            try:
                for key in path:
                    value = value[key]
            except LookupError, TypeError:
                raise MalformedError(f"{field_name('observation', path)} is missing") from None
            write_part(value)

    return write


def batch_rows(space: Space, observation: Any) -> Any:
    """Each observation of a batch, or None if this is one observation."""
    if space.nesting == 0:
        return observation if _batch_size(space.parts[0], observation) is not None else None
    if space.nesting[0] == "Dict" and isinstance(observation, list | tuple | np.ndarray):
        is_listed = np.ndim(observation) == 1 and all(isinstance(row, Mapping) for row in observation)
        return observation if is_listed else None
    sizes = set()
    for part in space.parts:
        try:
            sizes.add(_batch_size(part, reduce(getitem, part.path, observation)))
        except LookupError, TypeError:
            return None
        if None in sizes:
            return None
    if len(sizes) > 1:
        raise MalformedError("the entries of the batch have different numbers of rows")
    return [_row(space.nesting, observation, place) for place in range(sizes.pop() or 0)]


def _row(nesting: Any, batch: Any, place: int) -> Any:
    if isinstance(nesting, int):
        return batch[place]
    return {key: _row(member, batch[key], place) for key, member in nesting[1] if member is not None}


def _batch_size(part: Part, value: Any) -> int | None:
    shape = tuple(part.shape)
    try:
        found = np.shape(value)
    except ValueError:
        name = field_name("the observation", part.path)
        raise MalformedError(f"{name} has rows of different lengths, where shape {shape} is expected") from None
    return found[0] if len(found) > len(shape) and found[1:] == shape else None


def _part_writer(part: Part, flat: Doubles) -> Writer:
    shape, view, memory = tuple(part.shape), flat.reshape(part.shape), flat.data
    name = field_name("observation", part.path)

    def write_array(value: Any) -> None:
        try:
            if value.shape == shape:  # else NumPy would broadcast a wrong shape in silence
                view[...] = value
                return
        except AttributeError, TypeError, ValueError, OverflowError:
            pass
        view[...] = conformed(value, shape, name)

    def write_scalar(value: Any) -> None:
        try:
            memory[0] = value
        except TypeError, ValueError:
            write_array(value)

    return write_array if shape else write_scalar


def conformed(value: Any, shape: tuple[int, ...], name: str) -> Doubles:
    """`value` as numbers of this shape. Axes of length one may come and go."""
    try:
        if value is None or isinstance(value, str):
            raise TypeError
        array = np.asarray(value, np.float64)
    except TypeError, ValueError, OverflowError:
        raise MalformedError(f"{name} is {value!r:.80}, where numbers of shape {shape} are expected") from None
    if array.shape == shape:
        return array
    if array.squeeze().shape != tuple(length for length in shape if length != 1):
        raise MalformedError(f"{name} has shape {array.shape}, where shape {shape} is expected")
    return array.reshape(shape)


def valid_values(space: Space) -> Doubles:
    """Lows, then highs, then which must be whole. Only categories are held to their bounds: a Box's are often false."""
    largest = np.finfo(np.float64).max
    low, high = np.where(space.categorical, space.low, -largest), np.where(space.categorical, space.high, largest)
    return np.concatenate([low, high, space.categorical])


@kernel
def is_valid(observation: Doubles, valid: Doubles) -> bool:
    size, good = len(observation), True
    for i in range(size):
        value = observation[i]
        whole = (valid[2 * size + i] == 0) | (value == np.floor(value))
        good &= (valid[i] <= value) & (value <= valid[size + i]) & whole
    return good


def invalid_value(space: Space, observation: Doubles) -> str | None:
    """What `is_valid` objects to, in words."""
    outside = (observation < space.low) | (observation > space.high) | (observation != np.floor(observation))
    for i in np.flatnonzero(~np.isfinite(observation) | space.categorical & outside):
        if not np.isfinite(observation[i]):
            return f"{space.name_of(int(i))} is {non_finite(observation[i])}"
        return (
            f"{space.name_of(int(i))} is {observation[i]:g}, but its space holds only the whole numbers "
            f"from {space.low[i]:g} to {space.high[i]:g}"
        )
    return None


def non_finite(value: float) -> str:
    return "NaN" if np.isnan(value) else f"infinite ({value})"
