"""`policy.npz`. Kernels check no index, so a file's arrays are held to its header before any of them sees one."""

import zipfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from advisor.adapters.adapter import GRID_POINTS, Inputs, Interface, check_interface
from advisor.adapters.decisions import MOST_GRID_ROWS
from advisor.approximators import APPROXIMATORS
from advisor.approximators.interface import Model
from advisor.errors import InputError
from advisor.files import DAMAGE, ArrayFile, check_format, write_arrays
from advisor.kernels import DoubleTable, Ints
from advisor.learners import LEARNERS
from advisor.learners.distributions import output_count
from advisor.tasks.actions import action_levels
from advisor.tasks.spaces import Space
from advisor.trials.acting import Actor
from advisor.trials.design import Design
from advisor.trials.recipe import Recipe, recipe_from_data
from metafeatures import Profile

FORMAT = 2
_MODEL_ARRAYS = ("weights", "constants", "layout")
_SMALL_MODEL = 2**26  # weights; a header that asks for more is believed only if the file holds as many


def write_policy(path: Path, recipe: Recipe, interface: Interface, actor: Actor, logged: DoubleTable | None) -> None:
    header = {
        "format": FORMAT,
        "recipe": recipe.to_data(),
        "observations": asdict(interface.observations),
        "actions": asdict(interface.actions),
        "masked": interface.masked,
        "outputs": len(actor.outputs),
    }
    coder = actor.adapter.observations
    arrays = {name: getattr(actor.model, name) for name in _MODEL_ARRAYS}
    arrays |= {"centre": coder.centre, "gain": coder.gain, "grid": actor.adapter.decoder.grid}
    if logged is not None:
        arrays["logged_actions"] = logged
    write_arrays(path, header, arrays, compressed=True)


def read_policy(path: Path) -> tuple[Recipe, Interface, Actor, DoubleTable | None]:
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


def _read(file: ArrayFile, header: dict[str, Any]) -> tuple[Recipe, Interface, Actor, DoubleTable | None]:
    recipe = recipe_from_data(header["recipe"])
    if recipe.scales is None:
        raise ValueError("it has no scales")
    spaces = Space.from_data(header["observations"]), Space.from_data(header["actions"])
    interface, design = Interface(*spaces, recipe.scales, header["masked"]), recipe.design
    check_interface(interface)
    levels = action_levels(interface.actions)
    _require(not design.misfit(_profile(interface, levels)))
    grid = _read_grid(file, levels, GRID_POINTS.name in design.params)
    adapter, inputs = design.build_adapter(interface, grid)
    coder, decoder = adapter.observations, adapter.decoder
    coder.centre[:], coder.gain[:] = _like(file, "centre", coder.centre), _like(file, "gain", coder.gain)
    _require(np.isfinite([coder.centre, coder.gain]).all() and (coder.gain > 0).all())
    samples = LEARNERS[design.learner].randomness(design.params)[1]
    outputs = output_count(decoder) if samples else len(decoder.allowed)
    _require(header["outputs"] == outputs)
    logged = _like(file, "logged_actions", grid) if "logged_actions" in file.names else None
    _require(logged is None or (len(grid) and np.isfinite(logged).all()))
    actor = Actor(adapter, _read_model(file, design, inputs, outputs), np.zeros(outputs, np.float32))
    return recipe, interface, actor, logged


def _read_grid(file: ArrayFile, levels: Ints, is_used: bool) -> DoubleTable:
    most_rows = max(MOST_GRID_ROWS, int(levels.max())) + 1
    grid = np.ascontiguousarray(file.read("grid", 8 * most_rows * len(levels)), float)
    _require(grid.ndim == 2 and grid.shape[1] == len(levels) and bool(len(grid)) == is_used)
    _require(np.where(levels > 0, (grid >= 0) & (grid < levels) & (grid % 1 == 0), np.abs(grid) <= 1.001).all())
    return grid


def _read_model(file: ArrayFile, design: Design, inputs: Inputs, outputs: int) -> Model:
    approximator = APPROXIMATORS[design.approximator]
    most = approximator.weight_count(design.params, len(inputs.levels), outputs)
    _require(approximator.boxed or most <= max(_SMALL_MODEL, file.size_of("weights")))
    blank = approximator.build(design.params, inputs, outputs, np.random.default_rng(0))
    arrays: dict[str, Any]
    if approximator.grows:
        arrays = {name: file.read(name) for name in _MODEL_ARRAYS}
        _require(all(array.ndim == 1 and array.dtype == getattr(blank, name).dtype for name, array in arrays.items()))
    else:
        arrays = {name: _like(file, name, getattr(blank, name)) for name in _MODEL_ARRAYS}
    model = blank._replace(**arrays)
    _require(not np.isnan(model.weights).any() and not np.isnan(model.constants).any())
    _require(approximator.is_sound(model, blank, len(inputs.levels), outputs))
    return model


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
        state_bits=float(np.log2(levels).sum()) if levels.all() else None,
    )


def _require(condition: Any) -> None:
    if not condition:
        raise ValueError("the arrays do not match the header")
