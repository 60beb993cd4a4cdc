"""A Dataset from files, DataFrames or Minari."""

import glob
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
lazy import pandas as pd

from advisor.checks import as_path
from advisor.data import minari_logs
from advisor.data.columns import Columns, is_known
from advisor.data.dataset import Dataset, Naming, action_space_of, category_key, observation_space_of
from advisor.data.ordering import Order, episode_keys, put_in_order, times_of
from advisor.data.sheets import Sheet
from advisor.data.tables import RowName, position, read_table
from advisor.envs.actions import action_levels, impossible_actions
from advisor.envs.observations import invalid_value
from advisor.envs.spaces import Space
from advisor.errors import InputError
from advisor.kernels import Bools, DoubleTable, Ints

type Spaces = tuple[Space, Space]

_TABLES = ("observation", "next_observation", "action", "reward", "terminated", "truncated", "probability", "mask")
_MOST_CATEGORIES, _MOST_LISTED = 1000, 12


def sources_of(given: Any) -> list[Any]:
    """Each is a DataFrame, a whole path, or the name of a Minari dataset."""
    sources: list[Any] = []
    for each in given if isinstance(given, list | tuple) else [given]:
        if isinstance(each, pd.DataFrame) or minari_logs.is_named(each):
            sources.append(each if isinstance(each, pd.DataFrame) else str(each))
        else:
            path = as_path("transitions, unless it is a DataFrame,", each)
            sources += [path] if path.exists() else list(map(Path, sorted(glob.glob(str(path))))) or [path]  # noqa: PTH207
    if not sources:
        raise InputError("The list of logs is empty.")
    return sources


def read_log(
    given: Any, known_spaces: Spaces | None, columns: Columns | None = None, *, needs_order: bool = False
) -> Dataset:
    """Without an environment's spaces, they are inferred from the values."""
    sheets, columns = [], columns or {}
    row_name: RowName
    for source in sources_of(given):
        name = "The transitions" if isinstance(source, pd.DataFrame) else str(source)
        with _naming(name):
            if isinstance(source, str):
                frame, spaces = minari_logs.read(source)
                sheets.append(Sheet(name, frame, position, {}, needs_order=True))
                known_spaces = known_spaces or spaces
                continue
            if isinstance(source, pd.DataFrame):
                frame, row_name = source.reset_index(drop=True), position
            else:
                frame, row_name = read_table(source, partial(is_known, columns))
            sheets.append(Sheet(name, frame, row_name, columns, needs_order=needs_order))
    return _Joined(sheets, known_spaces).dataset()


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror or error}.") from None


class _Joined:
    """The rows of all sheets, one after another."""

    def __init__(self, sheets: list[Sheet], known_spaces: Spaces | None) -> None:
        self._sheets, self._spaces, self._roles = sheets, known_spaces, sheets[0].roles
        self._name = sheets[0].name + (" and the other logs" if len(sheets) > 1 else "")
        sizes = [len(sheet.frame) for sheet in sheets]
        self._files, self._starts = np.repeat(np.arange(len(sheets)), sizes), np.cumsum([0, *sizes])
        self._categories: dict[str, list[str]] = {}
        self._titles: dict[str, list[str]] = {}
        self._tables = {role: self._table(role) for role in _TABLES}

    def dataset(self) -> Dataset:
        order = self._order()
        rows, gives_next = order.rows, "next_observation" in self._roles
        tables = {role: table[rows] for role, table in self._tables.items()}
        here, actions, rewards = tables["observation"], tables["action"], tables["reward"]
        terminated, truncated = ((tables[role] == 1).any(axis=1) for role in ("terminated", "truncated"))
        is_first, strides = order.is_first.copy(), order.strides
        # A last row may hold only the observation in which its episode ended.
        is_closing = np.isnan(np.hstack([actions, rewards])).all(axis=1) & (not gives_next)
        is_closing &= np.append(is_first[1:], True) | terminated | truncated
        is_first[1:] |= (terminated | truncated)[:-1] & ~is_closing[1:] | is_closing[:-1]
        if "episode" not in self._roles:
            is_first |= strides > 1
        continues = np.append(~is_first[1:] & (strides[1:] == 1), False)
        terminated[:-1] |= (terminated & is_closing)[1:] & continues[:-1]
        self._require_cells(tables, rows, is_closing, terminated)
        following = np.arange(len(rows)) + continues
        ahead, has_next = here[following], continues | terminated
        if gives_next:
            ahead, has_next = (
                np.where(np.isnan(tables["next_observation"]), here, tables["next_observation"]),
                ~is_closing,
            )
            continues &= np.isclose(ahead, here[following], rtol=1e-5).all(axis=1)
            if "episode" not in self._roles:
                is_first[1:] |= ~continues[:-1]
        episodes, steps, kept = np.cumsum(is_first) - 1, np.cumsum(strides), ~is_closing
        if not (has_next & kept).any():
            raise InputError(f"{self._name}: No row is followed by another step. Check the episode and time columns.")
        spaces = self._spaces or (observation_space_of(np.vstack([here, ahead])), action_space_of(actions[kept]))
        self._require_spaces(spaces, np.isin(np.arange(len(self._files)), rows[kept]))
        masks, (other_names, others) = self._masks(spaces[1], rows, kept), self._others()
        log = Dataset(
            *(here, actions, rewards[:, 0], ahead, terminated, has_next, continues, episodes),
            steps - steps[is_first][episodes],
            np.bincount(episodes, kept).astype(np.int64)[episodes],
            *(
                tables["probability"],
                masks,
                masks[following] | ~continues[:, None],
                others[rows],
                *spaces,
            ),
            Naming(self._titles["observation"], self._titles["action"], self._categories),
            other_names,
        ).rows(kept)
        log.understood.extend([*self._in_words(log), *order.understood])
        return log

    def _table(self, role: str) -> DoubleTable:
        """A category becomes its place among the sorted names."""
        parts = []
        for sheet in self._sheets:
            with _naming(sheet.name):
                parts.append(self._in_order(role, sheet.values(role, allows_text=not self._spaces)))
                titles = [str(column.name) for column in parts[0]]
                parts[-1].sort(key=lambda each: titles.index(str(each.name)) if str(each.name) in titles else 0)
                if len(parts[-1]) != len(titles):
                    raise InputError(f"It has {len(parts[-1])} columns for {role}, and the first log {len(titles)}.")
        self._titles[role], table = titles, np.empty((len(self._files), len(titles)))
        for place, pieces in enumerate(zip(*parts, strict=True)):
            column = pd.concat(pieces, ignore_index=True)
            table[:, place] = column if pd.api.types.is_numeric_dtype(column) else self._codes(role, place, column)
        return table

    def _in_order(self, role: str, columns: list[pd.Series]) -> list[pd.Series]:
        """Columns that are named as the entries of a Dict space follow its order."""
        if not self._spaces or role not in _TABLES[:3]:
            return columns
        keys = [str(part.path[-1]).lower() for part in self._spaces[role == "action"].parts if part.path]
        prefix = r"^(next_?)?(obs(ervation)?|state|action)s?[_\[]|\]$"
        names = list(pd.Index([str(each.name) for each in columns]).str.lower().str.replace(prefix, "", regex=True))
        return [columns[names.index(key)] for key in keys] if sorted(keys) == sorted(names) else columns

    def _codes(self, role: str, place: int, column: pd.Series) -> Any:
        """The next observation shares those of the observation."""
        title = self._titles[role.removeprefix("next_")][place]
        codes, words = pd.factorize(column)
        names = self._categories.setdefault(title, [])
        places = {category_key(name): number for number, name in enumerate(names)}
        for word in sorted(map(str, words), key=lambda word: (category_key(word), len(word), word.swapcase())):
            if places.setdefault(category_key(word), len(names)) == len(names):
                names.append(word)
        if len(names) > _MOST_CATEGORIES:
            raise InputError(
                f"{self._name}: The column {title} holds {len(names):,} different texts, and a category may have "
                f"{_MOST_CATEGORIES:,}. Leave it out, or turn it into numbers."
            )
        return np.array([*(places[category_key(str(word))] for word in words), np.nan])[codes]

    def _order(self) -> Order:
        def joined(role: str, read: Callable[[Sheet], Any]) -> Any:
            parts = []
            for sheet in self._sheets if role in self._roles else ():
                with _naming(sheet.name):
                    if role not in sheet.roles:
                        raise InputError(f"It lacks the {role} column that the first log has.")
                    parts.append(pd.Series(read(sheet)))
            return pd.concat(parts, ignore_index=True) if parts else None

        def are_same(rows: Ints, others: Ints) -> Bools:
            left, right = (np.hstack([table[each] for table in self._tables.values()]) for each in (rows, others))
            return ((left == right) | (np.isnan(left) & np.isnan(right))).all(axis=1)

        def row_name(row: int) -> str:
            sheet, place = self._origin(row)
            return sheet.row_name(place) + (f" of {sheet.name}" if len(self._sheets) > 1 else "")

        keys, times = joined("episode", episode_keys), joined("time", times_of)
        with _naming(self._name):
            return put_in_order(self._files, keys, None if times is None else times.to_numpy(), are_same, row_name)

    def _origin(self, row: int) -> tuple[Sheet, int]:
        return self._sheets[self._files[row]], int(row - self._starts[self._files[row]])

    def _refuse(self, faults: Bools, role: str, reason: Callable[..., str | None], rows: Ints | None = None) -> None:
        if faults.any():
            row, part = np.argwhere(faults)[0]
            sheet, place = self._origin(row if rows is None else rows[row])
            columns = sheet.columns(role)
            named = [each for each in columns if self._titles[role][part].split("[")[0] == str(each.name).split("[")[0]]
            with _naming(sheet.name):
                sheet.fail((columns[part:][:1] if len(named) > 1 else named or columns)[0], place, reason(row))

    def _require_cells(self, tables: dict[str, DoubleTable], rows: Ints, is_closing: Bools, terminated: Bools) -> None:
        sizes = {role: table.shape[1] for role, table in tables.items()}
        if sizes["next_observation"] not in (0, sizes["observation"]) or sizes["reward"] > 1 or sizes["terminated"] > 1:
            raise InputError(f"{self._name}: It needs as many next_obs as obs, and one reward and one terminated.")
        for role, table in tables.items():
            excused = terminated if role == "next_observation" else is_closing & (role != "observation")
            self._refuse(np.isnan(table) & ~excused[:, None], role, lambda _: "every step needs a value", rows)

    def _require_spaces(self, spaces: Spaces, is_step: Bools) -> None:
        (observed, taken), tables = spaces, self._tables
        for role, space in (("observation", observed), ("action", taken)):
            if (size := tables[role].shape[1]) != space.size:
                name = role.replace("observation", "obs")
                raise InputError(f"{self._name}: It has {size} numbers for {name}, and the environment {space.size}.")
        if self._spaces:
            impossible = impossible_actions(taken, tables["action"], strict=True) & is_step[:, None]
            self._refuse(impossible, "action", lambda _: f"the actions are {taken}")
            for role in self._roles.keys() & _TABLES[:2]:
                table = tables[role]
                outside = observed.categorical & ((table < observed.low) | (table > observed.high) | (table % 1 > 0))
                self._refuse(outside, role, lambda row, table=table: invalid_value(observed, table[row]))

    def _masks(self, space: Space, rows: Ints, kept: Bools) -> Any:
        masks, levels = self._tables["mask"][rows] != 0, action_levels(space)
        if not masks.size:
            return masks
        if len(levels) > 1 or masks.shape[1] != levels[0]:
            raise InputError(f"{self._name}: A mask needs one discrete action, and a flag for each of its values.")
        titles = [title.casefold() for title in self._titles["mask"]]
        names = [name.casefold() for name in self._categories.get(self._titles["action"][0], ())]
        named = [[place for place, title in enumerate(titles) if title.endswith(name)] for name in names]
        if names and all(len(places) == 1 for places in named):
            masks = masks[:, np.ravel(named)]
        choices = np.nan_to_num(self._tables["action"][rows] - space.low).astype(int)
        illegal = ~np.take_along_axis(masks, choices, axis=1) & kept[:, None]
        self._refuse(illegal, "action", lambda _: "the mask of that row does not allow it", rows)
        return masks

    def _others(self) -> tuple[list[str], DoubleTable]:
        found = pd.concat([pd.DataFrame(sheet.others(), sheet.frame.index) for sheet in self._sheets], join="inner")
        return list(found.columns), found.to_numpy(np.float32)

    def _in_words(self, log: Dataset) -> list[str]:
        def listed(names: list[str]) -> str:
            more = f" and {len(names) - _MOST_LISTED:,} more" if len(names) > _MOST_LISTED else ""
            return ", ".join(names[:_MOST_LISTED]) + more

        first, count = self._sheets[0], len(np.unique(log.episodes))
        roles = [f"{role}: {listed([str(each.name) for each in first.columns(role)])}" for role in self._roles]
        used = {place for places in self._roles.values() for place in places}
        unused = [str(title) for place, title in enumerate(first.frame.columns) if place not in used]
        return [
            f"{len(log):,} steps in {count:,} episode(s), of which {log.terminated.sum():,} terminated. "
            "The others count as ended by a time limit.",
            "; ".join(roles) + (f"; not used: {listed(unused)}." if unused else "."),
            *(f"{title} is a category, numbered from 0: {listed(names)}." for title, names in self._categories.items()),
        ]
