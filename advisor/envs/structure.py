"""What an observation's space says beyond its numbers: a grid, or a goal."""

from typing import Any

import numpy as np

from advisor.envs.spaces import Space

_LEAST_SIDE = 3
ACHIEVED, DESIRED = "achieved_goal", "desired_goal"


def grid_coordinates(space: Space) -> np.ndarray:
    """Those of the largest grid or image, as rows × columns × channels. Empty if there is none."""
    grids = [_channels_last(each) for each in _coordinates(space) if 2 <= each.ndim <= 4]
    grids = [grid for grid in grids if min(grid.shape[:2]) >= _LEAST_SIDE]
    return max(grids, key=np.size, default=np.zeros((0, 0, 0), int))


def goal_coordinates(space: Space) -> tuple[np.ndarray, np.ndarray] | None:
    """Those of the achieved and the desired goal, in their own shapes."""
    found = {tuple(part.path): each for part, each in zip(space.parts, _coordinates(space), strict=True)}
    achieved, desired = found.get((ACHIEVED,)), found.get((DESIRED,))
    if achieved is None or desired is None or achieved.shape != desired.shape:
        return None
    return achieved, desired


def method_of(layers: list[Any], name: str) -> Any:
    """That of the outermost wrapper which has it, or None."""
    return next((method for layer in layers if callable(method := getattr(layer, name, None))), None)


def _coordinates(space: Space) -> list[np.ndarray]:
    ends = np.cumsum([part.size for part in space.parts])
    return [np.arange(end - part.size, end).reshape(part.shape) for part, end in zip(space.parts, ends, strict=True)]


def _channels_last(coordinates: np.ndarray) -> np.ndarray:
    """The channels are the axis that is unlike the other two, or else the shorter end. Stacked frames join them."""
    if coordinates.ndim == 2:
        return coordinates[:, :, np.newaxis]
    if coordinates.ndim == 4:
        return np.concatenate([_channels_last(frame) for frame in coordinates], axis=-1)
    first, middle, last = coordinates.shape
    comes_first = first != middle and (middle == last or first < last)
    return np.moveaxis(coordinates, 0, -1) if comes_first else coordinates
