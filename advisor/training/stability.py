"""How a trial ended, by one rule on its curve and its weights."""

from collections.abc import Sequence

import numpy as np

from advisor.evaluation.goals import Point

CONVERGED, IMPROVING, OSCILLATING, DIVERGED = "converged", "improving", "oscillating", "diverged"

_FEWEST_POINTS = 3
_SWING, _RISE = 0.2, 0.05  # shares of the whole range of returns
_RUNAWAY_FACTOR, _RUNAWAY_NORM = 4, 100


def stability(
    curve: Sequence[Point], blew_up: bool, random_return: float | None = None, verdict: str | None = None
) -> str:
    """Judged on the later half of the curve. One too short to tell counts as still improving.

    A batch learner adds its `verdict` on the iterations of its last fit.
    """
    if blew_up or verdict == OSCILLATING:
        return DIVERGED if blew_up else OSCILLATING
    if len(curve) < _FEWEST_POINTS:
        return IMPROVING if curve else verdict or IMPROVING
    late = curve[-max(_FEWEST_POINTS, len(curve) // 2 + 1) :]
    returns, norms = np.array([(point.mean_return, point.weight_norm) for point in late]).T
    noise = float(np.hypot.reduce([point.standard_error for point in late])) / np.sqrt(len(late))
    extent = np.ptp([point.mean_return for point in curve] + ([] if random_return is None else [random_return]))
    half = len(late) // 2
    rise, fall = returns[-half:].mean() - returns[:half].mean(), (np.maximum.accumulate(returns) - returns).max()
    if rise > max(_RISE * extent, 2 * noise * np.sqrt(2 / half), fall):
        return IMPROVING
    growth = _RUNAWAY_FACTOR ** np.log2(max(2, late[-1].steps / late[0].steps))  # faster than the square of the steps
    if norms[-1] > max(growth * norms[0], _RUNAWAY_NORM) and (np.diff(norms) > 0).all():
        return DIVERGED
    return OSCILLATING if fall > max(_SWING * extent, 5 * noise) else CONVERGED
