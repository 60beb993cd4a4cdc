"""A local Minari dataset as a table with the usual column names."""

from functools import reduce
from importlib.util import find_spec
from operator import getitem
from typing import Any

import numpy as np
lazy import minari
lazy import pandas as pd

from advisor.envs.spaces import Space, describe
from advisor.errors import InputError

_PREFIX = "minari:"


def is_named(source: Any) -> bool:
    return isinstance(source, str) and source.startswith(_PREFIX)


def read(source: str) -> tuple[pd.DataFrame, tuple[Space, Space]]:
    """Nothing is downloaded, and the dataset's environment is not made."""
    if not find_spec("minari"):
        raise InputError('It needs the extra `minari`. In the checkout, run: pip install ".[minari]"')
    name = source.removeprefix(_PREFIX)
    try:
        dataset = minari.load_dataset(name)
        spaces = describe(dataset.observation_space, "observation"), describe(dataset.action_space, "action")
        episodes = [_columns(number, each, *spaces) for number, each in enumerate(dataset.iterate_episodes())]
    except FileNotFoundError:
        raise InputError(f"Minari has no such dataset on this machine. Get it with: minari download {name}") from None
    except (ValueError, ImportError) as error:
        raise InputError(f"Minari cannot read it: {error}") from None
    if not episodes:
        raise InputError("It has no rows.")
    return pd.DataFrame({title: np.concatenate([each[title] for each in episodes]) for title in episodes[0]}), spaces


def _columns(number: int, episode: Any, observations: Space, actions: Space) -> dict[str, Any]:
    seen, count = _flat(observations, episode.observations), len(episode.rewards)
    tables = {"obs": seen[:-1], "next_obs": seen[1:], "action": _flat(actions, episode.actions)}
    columns = {f"{name}_{i}": column for name, table in tables.items() for i, column in enumerate(table.T)}
    return columns | {"reward": episode.rewards, "terminated": episode.terminations, "episode": np.full(count, number)}


def _flat(space: Space, values: Any) -> Any:
    return np.hstack([np.reshape(reduce(getitem, part.path, values), (-1, part.size)) for part in space.parts])
