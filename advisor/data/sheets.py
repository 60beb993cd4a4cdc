"""The cells of one table, as numbers or as the names of categories."""

from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np
lazy import pandas as pd

from advisor.data.cells import as_array, as_numbers, has_decimal_commas
from advisor.data.columns import Columns, find_roles
from advisor.errors import InputError
from advisor.kernels import Bools, Doubles

_MOST_OTHERS, _SAMPLED = 30, 1000
_OF_NUMBERS = ("observation", "next_observation", "action", "reward", "terminated", "probability")
_MAY_BE_TEXT, _FLAGS = ("observation", "next_observation", "action"), ("terminated", "truncated", "mask")


class Sheet:
    def __init__(
        self, name: str, frame: pd.DataFrame, row_name: Callable[[int], str], columns: Columns, *, needs_order: bool
    ) -> None:
        self.name, self.frame, self._row_name = name, frame.dropna(how="all"), row_name
        self.roles = find_roles(self.frame, columns, needs_order=needs_order)
        if not len(self.frame):
            raise InputError("It has no rows.")
        numbers = [column for role in _OF_NUMBERS for column in self.columns(role)]
        self._decimal_commas = has_decimal_commas([column for column in numbers if not _is_text(column)])

    def columns(self, role: str) -> list[pd.Series]:
        return [self.frame.iloc[:, place] for place in self.roles.get(role, ())]

    def row_name(self, place: int) -> str:
        return self._row_name(self.frame.index[place])

    def values(self, role: str, *, allows_text: bool) -> list[pd.Series]:
        """A column for each number of the role, or for each category. An empty cell is NaN."""
        return [each for column in self.columns(role) for each in self._parts(role, column, allows_text)]

    def others(self) -> dict[str, pd.Series]:
        """The columns of numbers that have no role."""
        used, found = {place for places in self.roles.values() for place in places}, dict[str, pd.Series]()
        for place in (place for place in range(self.frame.shape[1]) if place not in used):
            column = self.frame.iloc[:, place]
            if len(found) < _MOST_OTHERS and not pd.isna(column.name) and not _is_text(column):
                found[str(column.name)] = as_numbers(column, decimal_commas=self._decimal_commas, is_flag=False)
        return found

    def fail(self, column: pd.Series, place: int, reason: str | None) -> NoReturn:
        cell = column.iloc[place]
        shown = "empty" if column.isna().iloc[place] or not str(cell).strip() else f"{cell!s:.60}"
        raise InputError(f"In {self.row_name(place)}, {column.name} is {shown}, but {reason}.")

    def _parts(self, role: str, column: pd.Series, allows_text: bool) -> list[pd.Series]:
        is_empty = empty_cells(column)
        if not is_empty.all() and isinstance(
            first := as_array(column.iloc[is_empty.argmin()]), np.ndarray | list | tuple
        ):
            return self._entries(role, column, first, is_empty)
        if allows_text and role in _MAY_BE_TEXT and _is_text(column):
            return [column.astype(str).str.strip().mask(is_empty)]
        return [self._checked(role, column, is_empty, decimal_commas=self._decimal_commas)]

    def _entries(self, role: str, column: pd.Series, first: Any, is_empty: Bools) -> list[pd.Series]:
        """Of a column whose cells are arrays."""
        rows: list[list[Any]] = [
            [] if empty else np.ravel(as_array(cell)).tolist() for cell, empty in zip(column, is_empty, strict=True)
        ]
        if "..." in np.ravel(first).tolist():
            self.fail(column, int(is_empty.argmin()), "the array was shortened when it was printed")
        if (wrong := (np.array(list(map(len, rows))) != np.size(first)) & ~is_empty).any():
            self.fail(column, int(wrong.argmax()), f"the first row has {np.size(first)} numbers")
        cells = pd.DataFrame([row or [None] * np.size(first) for row in rows], column.index)
        entries = (cells[key].rename(f"{column.name}[{key}]") for key in cells)
        return [self._checked(role, each, is_empty, decimal_commas=False) for each in entries]

    def _checked(self, role: str, column: pd.Series, is_empty: Bools, *, decimal_commas: bool) -> pd.Series:
        numbers = as_numbers(column, decimal_commas=decimal_commas, is_flag=role in _FLAGS)
        values: Doubles = numbers.to_numpy()
        if (faults := ~np.isfinite(values) & ~is_empty).any():
            cell, reason = column.iloc[faults.argmax()], "it must be a finite number"
            if isinstance(cell, str) and "," in cell:
                reason += ", and in this file a comma may be a decimal one or may group thousands. Use a decimal point"
            elif role == "action" and isinstance(cell, str) and cell[:1].isalpha():
                reason = "a name does not say which action it is. Write the number that the environment takes for each"
            self.fail(column, int(faults.argmax()), reason)
        if role in _FLAGS and (faults := ~np.isin(values, (0, 1)) & ~is_empty).any():
            self.fail(column, int(faults.argmax()), "it must be true or false, or 1 or 0")
        if role == "probability" and (faults := (values <= 0) | (values > 1 + 1e-6)).any():
            self.fail(column, int(faults.argmax()), "the probability of the logged action must be above 0, up to 1")
        return numbers


def empty_cells(column: pd.Series) -> Bools:
    if pd.api.types.is_numeric_dtype(column) or pd.api.types.is_datetime64_any_dtype(column):
        return column.isna().to_numpy()
    return (column.isna() | column.astype(str).str.strip().isin(["", "None"])).to_numpy()


def _is_text(column: pd.Series) -> bool:
    """Whether most of its cells are words. Among numbers, a word is a mistake."""
    if pd.api.types.is_numeric_dtype(column):
        return False
    sample = column.iloc[:: 1 + len(column) // _SAMPLED].dropna().astype(str).str.strip()
    is_word = sample.str.contains(r"[^\W\d_]") & ~sample.str.fullmatch(r"(?is)true|false|none|[-+\d.,e]+|.*[\[(].*")
    return bool(2 * is_word.sum() > len(sample))
