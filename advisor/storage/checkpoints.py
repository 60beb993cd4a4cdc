"""A trial with all that its learner holds, as arrays and JSON. Only the release that wrote one reads it."""

import importlib.metadata
import json
import sys
import zipfile
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from advisor.files import DAMAGE, ArrayFile, write_arrays
from advisor.kernels.compiling import Address, Kernel
from advisor.trials.design import Design
from advisor.trials.goals import Goal
from advisor.trials.policy import Policy
from advisor.trials.recipe import recipe_from_data
from advisor.trials.scoring import Score
from advisor.trials.task import Task
from advisor.trials.trial import Trial
from advisor.tuning.entries import Entry

_RELEASE = importlib.metadata.version("rl-advisor")


def write(path: Path, entry: Entry, spent: tuple[float, int], compressed: bool = False) -> None:
    """`spent` is the whole search's seconds and steps."""
    trial, arrays, generators = entry.trial, dict[int, Any](), dict[int, Any]()

    def plain(value: Any) -> Any:
        """What is shared stays shared, since each array and generator is stored once."""
        if isinstance(value, np.ndarray | np.generic):
            arrays[id(value)] = value
            return {"array" if isinstance(value, np.ndarray) else "scalar": str(id(value))}
        if isinstance(value, np.random.Generator):
            generators[id(value)] = value.bit_generator.state
            return {"generator": str(id(value))}
        if isinstance(value, Address):
            return {"kernel": _name_of(value.kernel.function)}
        if isinstance(value, tuple):
            parts = [plain(part) for part in value]
            return (
                {"named": [_name_of(type(value)), value._fields, parts]}
                if hasattr(value, "_fields")
                else {"tuple": parts}
            )
        return [plain(part) for part in value] if isinstance(value, list) else value

    state = {name: value for name, value in vars(trial).items() if name not in ("design", "goal", "best")}
    state |= {"latest": np.array(trial.latest.returns), "actor": trial.best and trial.best.actor}
    header = {
        "release": [_RELEASE, trial.design.revision],
        "spent": spent,
        "entry": {name: value for name, value in vars(entry).items() if name != "trial"},
        "design": trial.design.to_data(),
        "recipe": trial.best and replace(trial.best.recipe, scales=None).to_data(),
        "trial": {name: plain(value) for name, value in state.items()},
        "generators": generators,
    }
    named = {str(key): array for key, array in arrays.items()}
    write_arrays(path, header | {"digest": _digest(header, named)}, named, compressed)


def read(path: Path, task: Task, goal: Goal) -> tuple[Entry, tuple[float, int]] | None:
    """None if it is damaged, or from another release."""
    try:
        with zipfile.ZipFile(path) as archive:
            file = ArrayFile(archive)
            header, arrays = file.header(), {name: file.read(name) for name in file.names if name != "header"}
        if header.pop("digest") != _digest(header, arrays):
            return None
        return _restored(header, arrays, task, goal)
    except (OSError, *DAMAGE):
        return None


def _digest(header: dict[str, Any], arrays: dict[str, Any]) -> int:
    """Kernels check no index, so the arrays must be the very ones that the header was written with."""
    digest = zlib.crc32(json.dumps(header).encode())
    for name, array in sorted(arrays.items()):
        digest = zlib.crc32(f"{name} {array.dtype} {array.shape}".encode(), digest)
        digest = zlib.crc32(np.ascontiguousarray(array).reshape(-1).data, digest)
    return digest


def _restored(
    header: dict[str, Any], arrays: dict[str, Any], task: Task, goal: Goal
) -> tuple[Entry, tuple[float, int]] | None:
    design, generators = Design(**header["design"]), {}
    if header["release"] != [_RELEASE, design.revision]:
        return None
    for key, state in header["generators"].items():
        generators[key] = np.random.default_rng(0)
        generators[key].bit_generator.state = state

    def live(value: Any) -> Any:
        match value:
            case {"array": key}:
                return arrays[key]
            case {"scalar": key}:
                return arrays[key][()]
            case {"generator": key}:
                return generators[key]
            case {"kernel": name} if isinstance(kernel := _ours(name), Kernel):
                return kernel.address()
            case {"named": [name, fields, parts]} if issubclass(kind := _ours(name), tuple):
                return kind(**dict(zip(fields, map(live, parts), strict=True)))
            case {"tuple": parts}:
                return tuple(map(live, parts))
            case dict():
                raise ValueError(value)
        return list(map(live, value)) if isinstance(value, list) else value

    state = {name: live(value) for name, value in header["trial"].items()}
    actor, latest = state.pop("actor"), Score(state.pop("latest").tolist())
    trial = Trial(design, goal=goal, latest=latest, **state)
    if actor:
        trial.best = Policy(
            replace(recipe_from_data(header["recipe"]), scales=task.interface.scales), task.interface, actor
        )
    return Entry(trial=trial, **header["entry"]), tuple(header["spent"])


def _name_of(defined: Any) -> list[str]:
    return [defined.__module__, defined.__name__]


def _ours(name: list[str]) -> Any:
    """Looked up, never imported."""
    module, attribute = name
    return vars(sys.modules[f"advisor.{module.removeprefix('advisor.')}"])[attribute]
