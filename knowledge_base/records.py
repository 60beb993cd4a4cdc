"""Three Parquet tables of facts: tasks, designs and runs."""

import os
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pyarrow

FORMAT = 1
SHIPPED = Path(__file__).parent / "data"
CHECKPOINTS = [2**power for power in range(8, 21)]  # the steps at which every curve is measured

# The last one is written last, so a task is listed only once its runs are safe.
_COLUMNS = {
    "designs": ["design", "learner", "approximator", "params", "revision"],
    "runs": ["task", "design", "seed", "returns", "diverged", "seconds_per_step"],
    "tasks": ["task", "family", "group", "random_return", "optimal_return"],  # then the profile
}


class KnowledgeError(ValueError):
    """Records cannot be read."""


@dataclass(frozen=True)
class Records:
    designs: pd.DataFrame
    runs: pd.DataFrame
    tasks: pd.DataFrame

    @classmethod
    def read(cls, folder: Path) -> "Records":
        designs, runs, tasks = (_read_table(folder / f"{name}.parquet", _COLUMNS[name]) for name in _COLUMNS)
        return cls(designs, runs[runs["task"].isin(tasks["task"])], tasks)

    def write(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for name in _COLUMNS:
            table, draft = getattr(self, name).copy(), folder / f".{name}.{os.getpid()}"
            table.attrs = {"format": FORMAT}
            table.to_parquet(draft, index=False, compression="zstd")
            draft.replace(folder / f"{name}.parquet")

    def __add__(self, newer: "Records") -> "Records":
        """Where both hold a task, the newer records of it replace the older."""
        runs = self.runs[~self.runs["task"].isin(newer.tasks["task"])]
        return Records(
            pd.concat([self.designs, newer.designs]).drop_duplicates("design", keep="last", ignore_index=True),
            pd.concat([runs, newer.runs], ignore_index=True),
            pd.concat([self.tasks, newer.tasks]).drop_duplicates("task", keep="last", ignore_index=True),
        )


def _read_table(path: Path, columns: list[str]) -> pd.DataFrame:
    try:
        table = pd.read_parquet(path)
    except FileNotFoundError:
        raise KnowledgeError(f"{path} does not exist. `advisor benchmark --out DIR` writes a knowledge base.") from None
    except (OSError, pyarrow.ArrowException) as error:
        raise KnowledgeError(f"{path} is damaged: {error}") from None
    found = table.attrs.pop("format", None)
    if found != FORMAT:
        raise KnowledgeError(f"{path} has format {found}, and this version of rl-advisor reads format {FORMAT}.")
    if missing := set(columns) - set(table.columns):
        raise KnowledgeError(f"{path} is damaged: it lacks {', '.join(sorted(missing))}.")
    return table
