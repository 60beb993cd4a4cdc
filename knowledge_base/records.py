"""Three Parquet tables of facts: tasks, designs and runs. Runs that are not yet in their table lie in shards."""

import os
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet

from metafeatures import FEATURES

FORMAT = 2
SHIPPED = Path(__file__).parent / "data"
CHECKPOINTS = [2**power for power in range(8, 26)]  # where a curve is measured, unless it has `curve_steps`

_SHARDS = "shards"
_RUN_KEY = ["task", "design", "seed"]
_COLUMNS = {
    "designs": ["design", "learner", "approximator", "params", "revision"],
    "runs": [*_RUN_KEY, "returns", "diverged", "seconds_per_step"],
    "tasks": ["task", "family", "group", "random_return", "optimal_return", "state_dimension"],  # then the features
}
_DEFAULTS: dict[str, dict[str, float | str]] = {
    "designs": {"tuned_on": ""},
    "runs": {"effort": 1.0},
    "tasks": {"code": "", "package": "", "probe_revision": 1},
}
_TEXT = (*_COLUMNS["designs"], "tuned_on", "task", "family", "group", "code", "package")
_BESIDE_RETURNS = ("curve_steps", "curve_seconds", "training_returns")  # of a run for so many seconds
_NEVER_MISSING = ("seed", "seconds_per_step", "effort", "random_return", "state_dimension")
_MOST_VALUES = 100_000_000  # of one table: over two hundred times the shipped runs


class KnowledgeError(ValueError):
    """Records cannot be read."""


@dataclass(frozen=True)
class Records:
    designs: pd.DataFrame
    runs: pd.DataFrame
    tasks: pd.DataFrame

    @classmethod
    def read(cls, folder: Path) -> Records:
        """In one order, so that a model does not depend on which worker finished first."""
        designs, runs, tasks = (_read_table(folder / f"{name}.parquet", name) for name in _COLUMNS)
        shards = [_read_table(path, "runs") for path in sorted((folder / _SHARDS).glob("*.parquet"))]
        runs = _stacked([runs, *shards]).drop_duplicates(_RUN_KEY, keep="last")
        runs = runs[runs["task"].isin(tasks["task"]) & runs["design"].isin(designs["design"])]
        return cls(designs, runs.sort_values(_RUN_KEY, ignore_index=True), tasks.sort_values("task", ignore_index=True))

    @classmethod
    def without_runs(cls, designs: pd.DataFrame, tasks: pd.DataFrame) -> Records:
        return cls(designs, pd.DataFrame(columns=[*_COLUMNS["runs"], *_DEFAULTS["runs"]]), tasks)

    def write(self, folder: Path) -> None:
        """In place of all that the folder holds, its shards too."""
        for name in _COLUMNS:
            _write_table(folder / f"{name}.parquet", getattr(self, name))
        for shard in (folder / _SHARDS).glob("*"):
            shard.unlink()
        with suppress(FileNotFoundError):
            (folder / _SHARDS).rmdir()

    def without(self, *groups: str) -> Records:
        """As if these groups or packages were unknown: the designs that were tuned on them go too."""
        tasks = self.tasks[~(self.tasks["group"].isin(groups) | self.tasks["package"].isin(groups))]
        designs = self.designs[[set(groups).isdisjoint(each.split()) for each in self.designs["tuned_on"]]]
        kept = self.runs["task"].isin(tasks["task"]) & self.runs["design"].isin(designs["design"])
        return Records(designs, self.runs[kept], tasks)

    def of_tasks(self, tasks: pd.DataFrame) -> Records:
        return Records(self.designs, self.runs[self.runs["task"].isin(tasks["task"])], tasks)

    def of_designs(self, designs: pd.DataFrame) -> Records:
        """Only the runs of these, and the tasks that have any."""
        runs = self.runs[self.runs["design"].isin(designs["design"])]
        return Records(designs, runs, self.tasks[self.tasks["task"].isin(runs["task"])])

    def renamed(self, names: dict[str, str]) -> Records:
        designs, runs = (table.assign(design=table["design"].map(names)) for table in (self.designs, self.runs))
        return Records(designs.drop_duplicates("design"), runs.drop_duplicates(_RUN_KEY, keep="last"), self.tasks)

    def __add__(self, newer: Records) -> Records:
        """Where both hold runs of a task, the newer replace the older."""
        return Records(
            pd.concat([self.designs, newer.designs]).drop_duplicates("design", keep="last", ignore_index=True),
            _stacked([self.runs[~self.runs["task"].isin(newer.runs["task"])], newer.runs]),
            pd.concat([self.tasks, newer.tasks]).drop_duplicates("task", keep="last", ignore_index=True),
        )


def add_shard(folder: Path, runs: pd.DataFrame) -> None:
    _write_table(folder / _SHARDS / f"{time.time_ns()}.parquet", runs)


def _stacked(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """An empty table has no types, and would take the others' away."""
    return pd.concat([table for table in tables if len(table)] or tables[:1], ignore_index=True)


def _write_table(path: Path, table: pd.DataFrame) -> None:
    table, draft = table.copy(), path.with_name(f".{path.name}.{os.getpid()}.draft")
    table.attrs = {"format": FORMAT}
    path.parent.mkdir(parents=True, exist_ok=True)
    table.to_parquet(draft, index=False, compression="zstd")
    draft.replace(path)


def _read_table(path: Path, name: str) -> pd.DataFrame:
    try:
        _require_small(path)
        table = pd.read_parquet(path)
    except FileNotFoundError:
        raise KnowledgeError(f"{path} does not exist. `advisor benchmark --out DIR` writes a knowledge base.") from None
    except (OSError, ValueError, TypeError, LookupError, pyarrow.ArrowException) as error:
        raise KnowledgeError(f"{path} is damaged: {error}") from None
    found = table.attrs.pop("format", None)
    if found not in range(1, FORMAT + 1):
        raise KnowledgeError(f"{path} has format {found}, and this version of rl-advisor reads up to {FORMAT}.")
    if missing := set(_COLUMNS[name]) - set(table.columns):
        raise KnowledgeError(f"{path} is damaged: it lacks {', '.join(sorted(missing))}.")
    table = table.assign(**{column: value for column, value in _DEFAULTS.get(name, {}).items() if column not in table})
    table = table.fillna(_DEFAULTS[name])
    for column in map(str, table) if len(table) else ():
        if not (_fits_returns(table, column) if column in _BESIDE_RETURNS else _is_sound(name, column, table[column])):
            raise KnowledgeError(f"{path} is damaged: its column {column} holds a value that it cannot have.")
    return table


def _require_small(path: Path) -> None:
    metadata = pyarrow.parquet.read_metadata(path)
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    values = sum(group.column(i).num_values for group in groups for i in range(group.num_columns))
    if values > _MOST_VALUES:
        raise ValueError(f"it holds {values:,} values, and the limit is {_MOST_VALUES:,}")


def _fits_returns(table: pd.DataFrame, name: str) -> bool:
    given = table[table[name].notna()]
    return all(
        isinstance(values, np.ndarray)
        and (values.dtype.kind in "iuf" or not values.size)
        and np.shape(values) == np.shape(returns)
        and (name == "training_returns" or _is_rising(values.astype(float)))
        for values, returns in zip(given[name], given["returns"], strict=True)
    )


def _is_rising(values: np.ndarray) -> bool:
    return bool((np.diff(values, prepend=0) > 0).all() and np.isfinite(values).all())


def _is_sound(table: str, name: str, column: pd.Series) -> bool:
    if name in _TEXT:
        return (
            pd.api.types.is_string_dtype(column)
            and bool(column.notna().all())
            and (name != table[:-1] or column.is_unique)
        )
    if name == "diverged":
        return pd.api.types.infer_dtype(column, skipna=False) == "boolean"
    if name == "returns":
        if not all(isinstance(curve, np.ndarray) and len(curve) <= len(CHECKPOINTS) for curve in column):
            return False
        points = np.concatenate(list(column))
        return not len(points) or (points.dtype.kind in "iuf" and bool(np.isfinite(points).all()))
    if name not in (*_NEVER_MISSING, "optimal_return", *FEATURES):
        return True
    if column.isna().all():
        return name not in _NEVER_MISSING
    if not pd.api.types.is_numeric_dtype(column) or np.isinf(column).any():
        return False
    if name in ("seconds_per_step", "effort"):
        return bool((column > 0).all())
    return name not in _NEVER_MISSING or bool(column.notna().all())
