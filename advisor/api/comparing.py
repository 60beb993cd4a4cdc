"""What differs between runs, and whether their results differ by more than the noise."""

import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from scipy.special import stdtrit

from advisor.checks import as_path, typed
from advisor.designs.recipe import Recipe, read_recipe
from advisor.envs.spec import name_parts
from advisor.errors import InputError
from advisor.files import DAMAGE, read_at_most
from advisor.tuning.folders import DESIGN_FILE, RESULT_FILE, SEARCH_FILE
from advisor.tuning.search_file import SearchFile

_MOST_BYTES, _MANY_EPISODES = 2**28, 1000


class _Run(NamedTuple):
    name: str
    task: dict[str, Any]
    design: dict[str, Any]
    mean_return: float | None
    ci95: list[float] | None
    episodes: int

    @property
    def variance(self) -> float:
        """Of its mean."""
        low, high = self.ci95 or (0, math.inf)
        return float(((high - low) / 2 / stdtrit(max(self.episodes - 1, 1), 0.975)) ** 2)


@dataclass(frozen=True)
class RunComparison:
    runs: list[dict[str, Any]]  # each with `difference`, `difference_ci95` and `beyond_noise`, from the best
    task: dict[str, list[Any]]  # of each thing that differs, its value in each run
    design: dict[str, list[Any]]
    best: str | None  # None where the runs cannot be ranked
    notes: list[str]


def compare(*runs: str | Path) -> RunComparison:
    """Each run is a folder that `recommend` or `train` wrote."""
    if len(runs) == 1 and isinstance(runs[0], list | tuple):
        runs = tuple(runs[0])
    if len(runs) < 2:
        raise InputError("Name at least two runs to compare.")
    found = [_read(as_path("run", each)) for each in runs]
    task, design = _differences([each.task for each in found]), _differences([each.design for each in found])
    scored = [each for each in found if each.mean_return is not None]
    best = max(scored, key=lambda each: each.mean_return or 0) if len(scored) > 1 and not task else None
    rows = [{"run": each.name, "mean_return": each.mean_return, "ci95": each.ci95} | _gap(each, best) for each in found]
    if task:
        note = f"These runs are on different tasks ({', '.join(task)}), so their returns are not ranked."
    elif best:
        note = "The intervals hold the luck of the episodes. Another seed of training can move a return by more."
    else:
        note = "Fewer than two of these runs have a score."
    return RunComparison(rows, task, design, best and best.name, [note])


def _read(folder: Path) -> _Run:
    folder = folder.parent if folder.is_file() else folder
    if not (folder / DESIGN_FILE).is_file():
        raise InputError(f"{folder} holds no {DESIGN_FILE}. Name the folder of a finished run.")
    recipe, result = read_recipe(folder / DESIGN_FILE), {}
    try:
        if (folder / RESULT_FILE).exists():
            result = json.loads(read_at_most(folder / RESULT_FILE, _MOST_BYTES))
        score = (result["best"] or {}) if "best" in result else result
        mean, interval = typed(score.get("mean_return"), float | None), typed(score.get("ci95"), list[float] | None)
        episodes = typed(score.get("episodes", _MANY_EPISODES), int)
        if interval and len(interval) != 2:
            raise ValueError(interval)
    except DAMAGE:
        raise InputError(f"{folder / RESULT_FILE} is damaged.") from None
    code = SearchFile.read(folder / SEARCH_FILE).code if (folder / SEARCH_FILE).exists() else {}
    design = recipe.design.to_data() | {"seed": recipe.seed, "steps": recipe.steps, "start_from": recipe.start_from}
    return _Run(str(folder), _task(recipe, code), design | dict(recipe.design.params), mean, interval, episodes)


def _task(recipe: Recipe, code: dict[str, str]) -> dict[str, Any]:
    name = recipe.env or recipe.env_name or ""
    data = recipe.to_data()
    return {
        "env": name_parts(name)[1] if ":" in name else name,
        **{f"env_kwargs.{key}": value for key, value in data["env_kwargs"].items()},
        **{f"reset_options.{key}": value for key, value in data.get("reset_options", {}).items()},
        "max_episode_steps": recipe.max_episode_steps,
        "limits": recipe.limits,
        "transitions": recipe.transitions,
        **{f"code of {file}": digest for file, digest in code.items()},
    }


def _differences(tables: list[dict[str, Any]]) -> dict[str, list[Any]]:
    """Code counts only between runs that both recorded it."""
    found = {}
    for key in dict.fromkeys(key for table in tables for key in table if key != "params"):
        values = [table.get(key) for table in tables]
        compared = [value for value in values if value is not None or not key.startswith("code of ")]
        if any(value != compared[0] for value in compared):
            found[key] = values
    return found


def _gap(run: _Run, best: _Run | None) -> dict[str, Any]:
    """Welch's interval."""
    if best is None or run is best or run.mean_return is None:
        return {"difference": None, "difference_ci95": None, "beyond_noise": None}
    difference, variance = run.mean_return - (best.mean_return or 0), run.variance + best.variance
    if variance == math.inf:
        return {"difference": difference, "difference_ci95": None, "beyond_noise": False}
    spread = sum(each.variance**2 / max(each.episodes - 1, 1) for each in (run, best))
    margin = float(stdtrit(variance**2 / spread, 0.975)) * math.sqrt(variance) if spread else 0.0
    interval = [difference - margin, difference + margin]
    return {"difference": difference, "difference_ci95": interval, "beyond_noise": interval[1] < 0}
