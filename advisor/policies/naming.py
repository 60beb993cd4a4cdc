"""A policy from a log takes rows as the log holds them, and names its actions as the log does."""

from collections.abc import Mapping
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np

from advisor.data.dataset import Naming, category_key
from advisor.errors import InputError, unknown


def in_numbers(naming: Naming, observation: Any, shape: list[int]) -> Any:
    """From a dict, a row of a DataFrame, a whole DataFrame, or a list that may hold text. `shape` is the space's."""
    if hasattr(observation, "columns"):
        return np.array([in_numbers(naming, row, shape) for row in observation.to_dict("records")])
    if isinstance(observation, Mapping) or set(naming.inputs) <= set(getattr(observation, "keys", tuple)()):
        titled = {str(title): value for title, value in observation.items()}
        if missing := [title for title in naming.inputs if title not in titled]:
            raise InputError(f"This policy cannot act here: the observation lacks {missing[0]}.")
        observation = [titled[title] for title in naming.inputs] if shape else titled[naming.inputs[0]]
    if naming.categories.keys().isdisjoint(naming.inputs):
        return observation
    cells = np.array(observation, object)
    if cells.size % len(naming.inputs):
        return observation  # which is refused for its shape
    return np.reshape(
        np.array(list(map(partial(code_of, naming), cycle(naming.inputs), cells.flat)), object), cells.shape
    )[()]


def code_of(naming: Naming, title: str, cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    names = naming.categories.get(title, [])
    if cell in names:
        return names.index(cell)
    keys = list(map(category_key, names))
    if category_key(cell) not in keys:
        raise unknown(f"category of {title}:", cell, names)
    return keys.index(category_key(cell))


def in_words(naming: Naming, action: Any) -> Any:
    if naming.categories.keys().isdisjoint(naming.actions):
        return action
    parts = [
        naming.categories[title][int(value)] if title in naming.categories else value
        for title, value in zip(naming.actions, np.ravel(action).tolist(), strict=True)
    ]
    return parts[0] if len(parts) == 1 else np.array(parts, object)
