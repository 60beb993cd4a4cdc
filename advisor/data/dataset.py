"""Logged transitions, from a file or a DataFrame."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
from gymnasium import spaces
lazy import pandas as pd

from advisor.checks import as_path
from advisor.data.cells import as_array, as_numbers, has_decimal_commas
from advisor.data.tables import position, read_table
from advisor.envs.actions import impossible_actions
from advisor.envs.observations import invalid_value
from advisor.envs.spaces import Space, describe
from advisor.errors import InputError
from advisor.kernels import Bools, Doubles, DoubleTable

_COLUMN = re.compile(
    r"(next_?)?(obs(?:ervation)?|state|action|reward|terminated|terminal)s?(?:_?(\d+)|_?\[(\d+)\]|_(\w+)|_?\[(\w+)\])?"
)
_ABOUT_AN_ACTION = re.compile(r"prob|logp|log_p|mask|name|label|type|time|source")
_SAME_AS = {"observation": "obs", "state": "obs", "terminal": "terminated"}
_NEEDED = ("obs", "action", "reward", "next_obs", "terminated")
_MOST_CHOICES = 1000  # whole actions over a wider range are read as numbers


@dataclass(frozen=True)
class Dataset:
    """In the user's units."""

    observations: DoubleTable
    actions: DoubleTable
    rewards: Doubles
    next_observations: DoubleTable
    terminated: Bools
    observation_space: Space
    action_space: Space


def read_log(source: Any, known_spaces: tuple[Space, Space] | None) -> Dataset:
    """Without an environment's spaces, they are inferred from the values."""

    if not isinstance(source, pd.DataFrame):
        source = as_path("transitions, unless it is a DataFrame,", source)
    name = "The transitions" if isinstance(source, pd.DataFrame) else str(source)
    try:
        if isinstance(source, pd.DataFrame):
            return _Reader(source.reset_index(drop=True), position).log(known_spaces)
        return _Reader(*read_table(source, _column_name)).log(known_spaces)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror or error}.") from None


def _column_name(title: object) -> re.Match[str] | None:
    return _COLUMN.fullmatch(re.sub(r"[\s.-]+", "_", str(title).strip().lower()))


class _Reader:
    def __init__(self, frame: pd.DataFrame, row_name: Callable[[int], str]) -> None:
        self._frame, self._row_name = frame.dropna(how="all"), row_name
        self._groups: dict[str, dict[int | None, int]] = {}  # of each role, its columns by their number
        self._named: dict[str, dict[str, int]] = {}  # and those that have a name, such as obs_speed
        for place, title in enumerate(frame.columns):
            if found := _column_name(title):
                role = ("next_" if found[1] else "") + _SAME_AS.get(found[2], found[2])
                key: Any = found[5] or found[6] or (int(found[3] or found[4]) if found[3] or found[4] else None)
                group: dict[Any, int] = (self._named if isinstance(key, str) else self._groups).setdefault(role, {})
                if key in group or (group and None in (key, *group)):
                    other = frame.columns[group.get(key, min(group.values()))]
                    raise InputError(f"The columns {other} and {title} hold the same thing. Keep one.")
                group[key] = place
        self._choose_named()
        self._require_columns()
        self._decimal_commas = has_decimal_commas([column for name in _NEEDED for column in self._columns(name)])

    def _choose_named(self) -> None:
        """Keep the named columns that are parts of the observation or the action, and not remarks on them."""
        here, ahead = self._named.get("obs", {}), self._named.get("next_obs", {})
        for name, place in (here | ahead).items():
            if name not in here.keys() & ahead.keys() and pd.api.types.is_numeric_dtype(self._frame.iloc[:, place]):
                raise InputError(
                    f"The column {'next_' if name in here else ''}obs_{name} is missing beside "
                    f"{self._frame.columns[place]}. Add it, or rename that column if it is no part of the observation."
                )
        paired = [name for name in here if name in ahead]
        parts = {
            name: place for name, place in self._named.get("action", {}).items() if not _ABOUT_AN_ACTION.search(name)
        }
        self._named = {
            "obs": {name: here[name] for name in paired},
            "next_obs": {name: ahead[name] for name in paired},
            "action": {} if None in self._groups.get("action", {}) else parts,
        }

    def _order_as(self, space: Space, *roles: str) -> None:
        """Columns that are named as the entries of a Dict space follow its order."""
        keys = [str(part.path[-1]).lower() for part in space.parts if part.path]
        for role in roles:
            if sorted(keys) == sorted(self._named[role]):
                self._named[role] = {key: self._named[role][key] for key in keys}

    def log(self, known_spaces: tuple[Space, Space] | None) -> Dataset:
        if known_spaces:
            self._order_as(known_spaces[0], "obs", "next_obs")
            self._order_as(known_spaces[1], "action")
        here, actions, rewards, terminated = (self._numbers(name) for name in _NEEDED if name != "next_obs")
        ahead = self._numbers("next_obs", may_be_empty=terminated[:, 0] == 1)
        if not len(here):
            raise InputError("It has no rows.")
        if ahead.shape != here.shape or rewards.shape[1] > 1 or terminated.shape[1] > 1:
            raise InputError("It needs as many next_obs as obs, and one reward and one terminated.")
        ahead = np.where(np.isnan(ahead), here, ahead)  # nothing is learned from the state after the last
        self._refuse(~np.isin(terminated, (0, 1)), "terminated", lambda _: "it must be true or false, or 1 or 0")
        observed, taken = known_spaces or (observation_space_of(np.vstack([here, ahead])), action_space_of(actions))
        for name, table, space in (("obs", here, observed), ("next_obs", ahead, observed), ("action", actions, taken)):
            if table.shape[1] != space.size:
                raise InputError(f"It has {table.shape[1]} numbers for {name}, and the environment {space.size}.")
        self._refuse(impossible_actions(taken, actions, strict=True), "action", lambda _: f"the actions are {taken}")
        for name, table in (("obs", here), ("next_obs", ahead)):
            outside = observed.categorical & ((table < observed.low) | (table > observed.high) | (table % 1 != 0))
            self._refuse(outside, name, lambda row, table=table: invalid_value(observed, table[row]))
        return Dataset(here, actions, rewards[:, 0], ahead, terminated[:, 0] == 1, observed, taken)

    def _require_columns(self) -> None:
        titles = [str(title) for title in self._frame.columns]
        for name in _NEEDED:
            numbers = sorted(number or 0 for number in self._groups.get(name, ()))
            first = min((number or 0 for number in self._groups.get(name.removeprefix("next_"), [0])), default=0)
            count = max(
                len(numbers), len(self._groups.get("obs", ())) if name == "next_obs" else 0, not self._named.get(name)
            )
            if missing := [n for n in range(min(first, 1), min(first, 1) + count) if n not in numbers]:
                hint = (
                    "Put commas, semicolons or tabs between the cells."
                    if len(titles) < len(_NEEDED) and not self._groups
                    else "If done is never set by a time limit, rename it."
                    if name == "terminated" and "done" in map(str.lower, titles)
                    else "It needs obs (or obs_0, obs_1, ...), action, reward, next_obs (likewise) and terminated."
                )
                column = f"{name}_{missing[0]}" if numbers or count > 1 else name
                raise InputError(
                    f"The column {column} is missing from the header row: {', '.join(titles)!r:.200}. {hint}"
                )

    def _columns(self, name: str) -> list[pd.Series]:
        group = self._groups.get(name, {})
        numbered = [group[number] for number in sorted(group, key=lambda number: number or 0)]
        return [self._frame.iloc[:, place] for place in (*numbered, *self._named.get(name, {}).values())]

    def _numbers(self, name: str, may_be_empty: Any = False) -> DoubleTable:
        return np.column_stack([self._column_numbers(name, column, may_be_empty) for column in self._columns(name)])

    def _column_numbers(self, name: str, column: pd.Series, may_be_empty: Any) -> Any:
        is_empty = column.isna().to_numpy()
        if not pd.api.types.is_numeric_dtype(column):
            is_empty = is_empty | column.astype(str).str.strip().isin(["", "None"]).to_numpy()
        if not is_empty.all() and isinstance(
            first := as_array(column.iloc[is_empty.argmin()]), np.ndarray | list | tuple
        ):
            rows: list[list[Any]] = [
                [] if empty else np.ravel(as_array(cell)).tolist() for cell, empty in zip(column, is_empty, strict=True)
            ]
            if "..." in np.ravel(first).tolist():
                self._fail(column, int(is_empty.argmin()), "the array was shortened when it was printed")
            if (wrong := (np.array(list(map(len, rows))) != np.size(first)) & ~(is_empty & may_be_empty)).any():
                self._fail(column, int(wrong.argmax()), f"the first row has {np.size(first)} numbers")
            cells = pd.DataFrame([row or [None] * np.size(first) for row in rows], column.index)
            entries = (cells[key].rename(f"{column.name}[{key}]") for key in cells)
            return np.column_stack([self._checked(name, each, is_empty, decimal_commas=False) for each in entries])
        return self._checked(name, column, is_empty & may_be_empty, decimal_commas=self._decimal_commas)

    def _checked(self, name: str, column: pd.Series, is_excused: Bools, *, decimal_commas: bool) -> Doubles:
        values = as_numbers(column, decimal_commas=decimal_commas, is_flag=name == "terminated").to_numpy()
        if (faults := ~np.isfinite(values) & ~is_excused).any():
            cell, reason = column.iloc[faults.argmax()], "it must be a finite number"
            if isinstance(cell, str) and "," in cell:
                reason += ", and in this file a comma may be a decimal one or may group thousands. Use a decimal point"
            elif name == "action" and isinstance(cell, str) and cell[:1].isalpha():
                reason = "a name does not say which action it is. Write the number that the environment takes for each"
            self._fail(column, int(faults.argmax()), reason)
        return values

    def _refuse(self, faults: Bools, name: str, reason: Callable[..., str | None]) -> None:
        if faults.any():
            (row, place), columns = np.argwhere(faults)[0], self._columns(name)
            self._fail(columns[min(place, len(columns) - 1)], row, reason(row))

    def _fail(self, column: pd.Series, place: int, reason: str | None) -> NoReturn:
        cell = column.iloc[place]
        shown = "empty" if column.isna().iloc[place] or not str(cell).strip() else f"{cell!s:.60}"
        raise InputError(f"In {self._row_name(column.index[place])}, {column.name} is {shown}, but {reason}.")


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
