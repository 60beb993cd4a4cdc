"""Tile coding (Albus 1975; Sutton and Barto 2018, section 9.5.4)."""

import math

import numpy as np
from numpy import uint32

from advisor.approximators.interface import NO_FLOATS, Approximator, Model, read_out
from advisor.kernels import Floats, Indices, kernel
from advisor.parameters import Parameter, Params, Span
from advisor.preprocessing.adapter import Inputs

MOST_WEIGHTS = 2**20  # beyond this, tiles share weights by hashing


def _build(params: Params, inputs: Inputs, outputs: int, rng: np.random.Generator) -> Model:
    tilings, dimension = params["tilings"], len(inputs.levels)
    coupled = min(params["coupling"], dimension)
    if coupled == dimension:
        watched = np.tile(np.arange(dimension), (tilings, 1))
    else:  # each tiling sees a few inputs, and the inputs take turns
        rounds = math.ceil(tilings / (dimension // coupled))
        frozen = np.random.RandomState(0)  # the same in every NumPy, so that a saved policy keeps its shape
        order = np.concatenate([frozen.permutation(dimension)[: dimension // coupled * coupled] for _ in range(rounds)])
        watched = order[: tilings * coupled].reshape(tilings, coupled)
    exact = (inputs.levels > 0) & (inputs.categorical | (inputs.levels <= params["resolution"]))
    cells = np.where(exact, inputs.levels, params["resolution"])[watched]
    shifts = np.outer(np.arange(tilings), 2 * np.arange(coupled) + 1) % tilings / tilings  # asymmetric: 1, 3, 5, ...
    return tiled_model(watched, cells, shifts * ~exact[watched], cells + ~exact[watched], outputs, MOST_WEIGHTS, rng)


def tiled_model(
    watched: np.ndarray,
    cells: np.ndarray,
    shifts: np.ndarray,
    extents: np.ndarray,
    outputs: int,
    most_weights: float,
    rng: np.random.Generator,
) -> Model:
    """Each array has a row for each tiling, and a column for each input that it watches."""
    sizes = [math.prod(row) for row in extents.tolist()]
    tiles, dropped_bits = sum(sizes), 0
    if tiles * outputs <= most_weights:
        strides, firsts = np.cumprod(extents, axis=1) // extents, np.cumsum(sizes) - sizes
    else:  # multiply-shift hashing: random strides, and the top bits of the sum
        bits = max(int(math.log2(most_weights / outputs)), 8)
        tiles, dropped_bits = 2**bits, 32 - bits
        strides, firsts = rng.integers(2**32, size=extents.shape), rng.integers(2**32, size=len(extents))
    return Model(
        tile_outputs.address(),
        tile_gradient.address(),
        weights=np.zeros(tiles * outputs, np.float32),
        constants=np.stack([cells / 2, cells / 2 + shifts], axis=-1).astype(np.float32).ravel(),
        layout=np.concatenate([np.stack([watched, strides], axis=-1).ravel(), firsts, [dropped_bits]]).astype(uint32),
        features=NO_FLOATS,
        active=np.zeros(len(watched), uint32),
        block=1,
        most_blocks=len(watched) * outputs,
        rate=1 / len(watched),
        linear=True,
    )


def has_same_tiles(model: Model, blank: Model, _inputs: int, _outputs: int) -> bool:
    """Hashed tiles have random strides, and any of those stays inside the weights."""
    is_hashed, watched = bool(blank.layout[-1]), slice(0, len(blank.constants), 2)
    fixed = watched if is_hashed else slice(None)
    return (
        np.array_equal(model.constants, blank.constants)
        and model.layout[-1] == blank.layout[-1]
        and np.array_equal(model.layout[fixed], blank.layout[fixed])
    )


@kernel
def tile_outputs(model: Model, inputs: Floats, outputs: Floats) -> None:
    constants, layout, active = model.constants, model.layout, model.active
    firsts, dropped_bits = layout[len(constants) :], layout[-1]
    coupled, at, one = len(constants) // (2 * len(active)), np.uint64(0), np.uint64(1)
    for tiling in range(len(active)):
        tile, left = firsts[tiling], coupled
        while left:  # not a `for`: vectorising so short a loop costs more than it gains
            cell = uint32(np.int32(inputs[layout[at]] * constants[at] + constants[at + one]))
            tile = uint32(tile + cell * layout[at + one])
            at, left = at + one + one, left - 1
        active[tiling] = (tile >> dropped_bits) * uint32(len(outputs))
    read_out(model, outputs)


@kernel
def tile_gradient(model: Model, output_weights: Floats, blocks: Indices, values: Floats) -> int:
    count = np.uint64(0)
    for output in range(len(output_weights)):
        weight = output_weights[output]
        if weight != 0:
            for first in model.active:
                blocks[count], values[count] = first + uint32(output), weight
                count += np.uint64(1)
    return int(count)


TILES = Approximator(
    name="tiles",
    summary="Overlapping grids: local, sparse and fast",
    revision=1,
    kinds=frozenset({"differentiable", "linear", "gridded"}),
    parameters=(
        Parameter("tilings", 8, "How many offset grids", 1, 1024, Span(4, 32, log=True)),
        Parameter("resolution", 8, "Tiles along each input", 1, 1000, Span(2, 24, log=True)),
        Parameter("coupling", 6, "The most inputs that one grid sees", 1, 64),
    ),
    boxed=True,
    build=_build,
    weight_count=lambda _params, _inputs, outputs: max(MOST_WEIGHTS, 256 * outputs),
    kernels=(tile_outputs, tile_gradient),
    is_sound=has_same_tiles,
)
