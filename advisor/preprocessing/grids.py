"""A grid's inputs for a convolution, which needs the same units in every cell."""

from dataclasses import replace

import numpy as np

from advisor.envs.spaces import Space
from advisor.kernels import Bools
from advisor.preprocessing.scales import Scales
from advisor.preprocessing.scaling import Coder

_MOST_CODES = 16  # a channel of whole numbers that stay below this names kinds of thing


def pooled(scales: Scales, space: Space, categorical: Bools, grid: np.ndarray) -> tuple[Scales, Bools]:
    """Each channel has one range. Its inputs run from 0 to 1, or are one-hot if it holds a few codes."""
    low, high, mean = np.array(scales.low), np.array(scales.high), np.array(scales.mean)
    levels, by_range = np.array(scales.levels), categorical.copy()
    # The range of a cell that never changed is only the declared one, such as 0 to 255 for a handful of codes.
    is_guess = np.isclose(scales.deviation, (high - low) / 2) & ~categorical & (high - low >= _MOST_CODES)
    for cells in grid.reshape(-1, grid.shape[2]).T:
        least, most = np.where(is_guess, mean, low)[cells].min(), np.where(is_guess, mean, high)[cells].max()
        if least == most:
            least, most = low[cells].min(), high[cells].max()
        are_codes = categorical[cells].all() or (space.whole[cells].all() and most - least < _MOST_CODES)
        if are_codes and most - least > 1:
            low[cells], high[cells] = np.floor(least), np.ceil(most)
            levels[cells] = np.ceil(most) - np.floor(least) + 1
        else:
            low[cells], high[cells], levels[cells] = 2 * least - most, most, 2 if are_codes else 0
        by_range[cells] = True
    unused = np.setdiff1d(scales.unused, grid).astype(int).tolist()
    return replace(scales, low=low.tolist(), high=high.tolist(), levels=levels.tolist(), unused=unused), by_range


def grid_inputs(coder: Coder, grid: np.ndarray) -> np.ndarray:
    """Where the coder writes the grid, as rows × columns × channels. A one-hot channel becomes several."""
    size = max(coder.numbers.max(initial=0), coder.categories.max(initial=0)) + 1
    first, counts = np.zeros(size, int), np.ones(size, int)
    first[coder.numbers], first[coder.categories] = np.arange(len(coder.numbers)), coder.starts
    counts[coder.categories] = np.diff([*coder.starts, coder.width])
    channels = [first[cells] + value for cells in np.moveaxis(grid, 2, 0) for value in range(counts[cells[0, 0]])]
    return np.stack(channels, axis=-1)
