"""A weight for each state and output: one tiling whose tiles are the states."""

import math

import numpy as np

from advisor.approximators.interface import Approximator, Model
from advisor.approximators.tiles import has_same_tiles, tile_gradient, tile_outputs, tiled_model
from advisor.parameters import Params
from advisor.preprocessing.adapter import Inputs
from metafeatures import Profile

_MOST_BITS = 22  # of states × actions


def _build(_params: Params, inputs: Inputs, outputs: int, rng: np.random.Generator) -> Model:
    cells = inputs.levels[np.newaxis]
    return tiled_model(np.arange(cells.size)[np.newaxis], cells, np.zeros(cells.shape), cells, outputs, math.inf, rng)


def _objection(params: Params, profile: Profile) -> str | None:
    if profile.state_bits is None:
        return "it needs discrete observations, and these are continuous"
    if params["history"] > 1 and profile.continuous_actions:
        return "it cannot hold a history of continuous actions"
    past_actions = params["history"] * profile.action_bits if params["history"] > 1 else 0
    bits = params["history"] * profile.state_bits + past_actions + min(profile.action_bits, 8)
    return f"it would need 2^{bits:.0f} entries, and the limit is 2^{_MOST_BITS}" if bits > _MOST_BITS else None


TABLE = Approximator(
    name="table",
    summary="One value for each discrete state",
    revision=1,
    kinds=frozenset({"differentiable", "linear", "gridded"}),
    parameters=(),
    boxed=True,
    build=_build,
    weight_count=lambda _params, _inputs, outputs: 2 ** (_MOST_BITS - 8) * max(outputs, 2**8),
    kernels=(tile_outputs, tile_gradient),
    objection=_objection,
    is_sound=has_same_tiles,
)
