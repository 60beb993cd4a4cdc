"""`policy.npz`. Kernels check no index, so a file's arrays are held to its header before any of them sees one."""

import zipfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from advisor.approximators import APPROXIMATORS
from advisor.approximators.interface import Approximator
from advisor.checks import typed
from advisor.data.dataset import Naming
from advisor.designs.recipe import recipe_from_data
from advisor.envs.actions import action_levels
from advisor.envs.spaces import Space
from advisor.envs.structure import grid_coordinates
from advisor.errors import InputError
from advisor.files import DAMAGE, ArrayFile, check_format, write_arrays
from advisor.kernels import DoubleTable, Ints
from advisor.learners import LEARNERS
from advisor.policies.acting import Actor
from advisor.policies.description import ApproximatorArrays, Description, Head, Preprocessing, blank_actor
from advisor.preprocessing.adapter import GRID_POINTS, Interface, check_interface
from advisor.preprocessing.decisions import MOST_GRID_ROWS
from metafeatures import Profile

FORMAT = 2
_SMALL_MODEL = 2**26  # weights; a header that asks for more is believed only if the file holds as many


def write_policy(path: Path, policy: Description, *, compressed: bool = True) -> None:
    header = {
        "format": FORMAT,
        "recipe": policy.recipe.to_data(),
        "observations": asdict(policy.interface.observations),
        "actions": asdict(policy.interface.actions),
        "masked": policy.interface.masked,
        "mask_key": policy.interface.mask_key,
        "mask_lists": policy.interface.mask_lists,
        "outputs": policy.head.outputs,
        "naming": policy.naming and asdict(policy.naming),
    }
    arrays = policy.preprocessing._asdict() | policy.approximator._asdict() | {"grid": policy.head.grid}
    if not APPROXIMATORS[policy.recipe.design.approximator].stores_layout:
        del arrays["layout"]
    if policy.head.logged_actions is not None:
        arrays["logged_actions"] = policy.head.logged_actions
    write_arrays(path, header, arrays, compressed=compressed)


def read_policy(path: Path) -> tuple[Description, Actor]:
    try:
        with zipfile.ZipFile(path) as archive, np.errstate(all="ignore"):
            file = ArrayFile(archive)
            header = file.header()
            check_format("It", header["format"], FORMAT)
            return _read(file, header)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None
    except DAMAGE:
        raise InputError(f"{path} is damaged, or is not a policy that rl-advisor saved.") from None


def _read(file: ArrayFile, header: dict[str, Any]) -> tuple[Description, Actor]:
    recipe = recipe_from_data(header["recipe"])
    if recipe.scales is None:
        raise ValueError("it has no scales")
    spaces = Space.from_data(header["observations"]), Space.from_data(header["actions"])
    masking: Any = header["masked"], header.get("mask_key"), header.get("mask_lists", False)
    interface, design = Interface(*spaces, recipe.scales, *masking), recipe.design
    check_interface(interface)
    levels = action_levels(interface.actions)
    _require(not design.misfit(_profile(interface, levels)))
    chooses_logged = LEARNERS[design.learner].fit_to_log is not None and "logged_actions" in file.names
    grid = _read_grid(file, levels, GRID_POINTS.name in design.params or chooses_logged)
    blank = blank_actor(design, interface, grid, max(_SMALL_MODEL, file.size_of("weights")))
    coder = blank.adapter.observations
    preprocessing = Preprocessing(_like(file, "centre", coder.centre), _like(file, "gain", coder.gain))
    _require(np.isfinite(preprocessing).all() and (preprocessing.gain > 0).all())
    logged = _like(file, "logged_actions", grid) if "logged_actions" in file.names else None
    _require(logged is None or (len(grid) and np.isfinite(logged).all()))
    _require(header["outputs"] == len(blank.outputs))
    arrays = _read_approximator(file, APPROXIMATORS[design.approximator], blank)
    naming = _read_naming(header["naming"], interface) if header.get("naming") else None
    description = Description(recipe, interface, preprocessing, arrays, Head(len(blank.outputs), grid, logged), naming)
    return description, description.actor(blank)


def _read_naming(data: Any, interface: Interface) -> Naming:
    naming = typed(data, Naming)
    _require((len(naming.inputs), len(naming.actions)) == (interface.observations.size, interface.actions.size))
    for title, low, high in zip(naming.actions, interface.actions.low, interface.actions.high, strict=True):
        _require(title not in naming.categories or 0 <= low <= high < len(naming.categories[title]))
    _require(all(typed(names, list[str]) for names in naming.categories.values()))
    return naming


def _read_grid(file: ArrayFile, levels: Ints, is_used: bool) -> DoubleTable:
    most_rows = max(MOST_GRID_ROWS, int(levels.max())) + 1
    grid = np.ascontiguousarray(file.read("grid", 8 * most_rows * len(levels)), float)
    _require(grid.ndim == 2 and grid.shape[1] == len(levels) and bool(len(grid)) == is_used)
    _require(np.where(levels > 0, (grid >= 0) & (grid < levels) & (grid % 1 == 0), np.abs(grid) <= 1.001).all())
    return grid


def _read_approximator(file: ArrayFile, approximator: Approximator, blank: Actor) -> ApproximatorArrays:
    arrays: dict[str, Any] = {} if approximator.stores_layout else {"layout": blank.model.layout}
    for name in set(ApproximatorArrays._fields) - set(arrays):
        like = getattr(blank.model, name)
        arrays[name] = array = file.read(name) if approximator.grows else _like(file, name, like)
        _require(array.ndim == 1 and array.dtype == like.dtype and not np.isnan(array).any())
    sizes = len(blank.adapter.inputs), len(blank.outputs)
    _require(approximator.is_sound(blank.model._replace(**arrays), blank.model, *sizes))
    return ApproximatorArrays(**arrays)


def _like(file: ArrayFile, name: str, blank: np.ndarray) -> Any:
    _require(file.size_of(name) == blank.size)
    array = file.read(name, blank.nbytes)
    _require(array.shape == blank.shape and array.dtype == blank.dtype)
    return np.ascontiguousarray(array)


def _profile(interface: Interface, action_levels: Ints) -> Profile:
    """The sizes on which it depends whether an approximator can be built at all."""
    levels, discrete = np.array(interface.scales.levels, float), action_levels[action_levels > 0]
    return Profile(
        state_dimension=len(levels),
        input_count=int(np.where(interface.categorical & (levels > 2), levels, 1).sum()),
        action_dimension=len(action_levels),
        continuous_actions=len(action_levels) - len(discrete),
        action_values=int(discrete.sum()),
        action_bits=float(np.log2(discrete).sum()),
        step_seconds=0.0,
        grid_inputs=grid_coordinates(interface.observations).size,
        state_bits=float(np.log2(levels).sum()) if levels.all() else None,
    )


def _require(condition: Any) -> None:
    if not condition:
        raise ValueError("the arrays do not match the header")
