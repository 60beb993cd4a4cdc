"""Curves on one scale: 0 is a random policy, and 1 the optimum or, without one, the best design."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from knowledge_base.records import CHECKPOINTS, Records

type Array = NDArray[np.float64]

FLOOR = -0.25  # also the score of a diverged run
_LEAST_UNIT = 0.8  # of the best gain on all seeds, since that on fresh seeds alone may be near nothing by chance


@dataclass(frozen=True)
class Scores:
    """Arrays of tasks × designs × seeds, NaN where there is no run."""

    curves: Array  # × checkpoints. A curve is never extrapolated: it holds its last value
    recorded_steps: Array
    diverged: Array
    seconds_per_step: Array
    units: Array  # for each task, the gain over random play that scores 1

    @cached_property
    def ran(self) -> NDArray[np.bool_]:
        """Tasks × designs."""
        return np.isfinite(self.diverged).sum(axis=2) > 0

    def means(self) -> Scores:
        """Without the axis of seeds."""
        longest = np.nan_to_num(self.recorded_steps).max(axis=2)
        diverged, costs = over_seeds(self.diverged), over_seeds(self.seconds_per_step)
        return Scores(over_seeds(self.curves), longest, diverged, costs, self.units)


def over_seeds(values: Array) -> Array:
    counts = np.isfinite(values).sum(axis=2)
    return np.nansum(values, axis=2) / np.where(counts, counts, np.nan)


def read_at(curves: Array, steps: Array) -> Array:
    """At steps that broadcast over all axes but the last. Averaged with half the steps, as one checkpoint is noisy."""
    grid, at = np.log2([1, *CHECKPOINTS]), np.log2(np.clip(steps, 2, CHECKPOINTS[-1]))
    mix = [(np.interp(at, grid, unit) + np.interp(at - 1, grid, unit)) / 2 for unit in np.eye(len(grid))[1:]]
    return np.einsum("...c,c...->...", curves, np.array(mix))


def at_stages(curves: Array) -> Array:
    """Early, later and at the end, along a new first axis."""
    return np.array([read_at(curves, np.array(steps)) for steps in (2**12, 2**16, np.inf)])


def score_runs(records: Records) -> Scores:
    runs, tasks = records.runs, records.tasks
    task = pd.Index(tasks["task"]).get_indexer(pd.Index(runs["task"]))
    design = pd.Index(records.designs["design"]).get_indexer(pd.Index(runs["design"]))
    seed = pd.factorize(runs["seed"], sort=True)[0]

    def spread(values: NDArray[np.generic]) -> Array:
        table = np.full((len(tasks), len(records.designs), seed.max(initial=0) + 1, *values.shape[1:]), np.nan)
        table[task, design, seed] = values
        return table

    returns, last_steps = _at_checkpoints(runs)
    gains = np.nan_to_num(returns - tasks["random_return"].to_numpy(float)[task, None])
    diverged = runs["diverged"].to_numpy(bool)
    failed = diverged[:, None] & (last_steps[:, None] < CHECKPOINTS)
    best = _best_on_fresh_seeds(spread(np.where(failed, 0, gains)))
    optimal = (tasks["optimal_return"] - tasks["random_return"]).to_numpy(float)
    unit = np.where(optimal > 0, optimal, np.where(best > 0, best, np.inf))
    curves = spread(np.where(failed, FLOOR, np.maximum(gains / unit[task, None], FLOOR)))
    steps = spread(last_steps)
    curves = _drawn_out(curves, steps, spread(runs["effort"].to_numpy(float)))
    return Scores(curves, steps, spread(diverged), spread(runs["seconds_per_step"].to_numpy(float)), unit)


def _at_checkpoints(runs: pd.DataFrame) -> tuple[Array, Array]:
    """Each run's returns, which hold beyond its end and are NaN if it has none, and the steps at that end."""
    lengths = runs["returns"].map(len).to_numpy(int)
    joined, points = np.concatenate([[np.nan], *runs["returns"]]), np.arange(1, len(CHECKPOINTS) + 1)
    places = (np.cumsum(lengths) - lengths)[:, None] + np.minimum(points, lengths[:, None])
    returns, last_steps = joined[places * (lengths[:, None] > 0)], np.array([0.0, *CHECKPOINTS])[lengths]
    timed = runs.reindex(columns=["returns", "curve_steps"]).to_numpy()
    for row in np.flatnonzero(pd.notna(timed[:, 1]) & (lengths > 0)):
        measured, steps = timed[row]
        returns[row], last_steps[row] = np.interp(np.log(CHECKPOINTS), np.log(steps), measured), steps[-1]
        returns[row, steps[0] > 2 * np.array(CHECKPOINTS)] = np.nan  # it was not yet measured, so it gets no credit
    return returns, last_steps


def _best_on_fresh_seeds(gains: Array) -> Array:
    """The best of many is partly luck, so half of the seeds choose it and the others score it."""
    whole, *halves = (
        over_seeds(gains[:, :, seeds]).reshape(len(gains), -1)
        for seeds in (slice(None), slice(0, None, 2), slice(1, None, 2))
    )
    best, rows = np.nan_to_num(whole).max(axis=1), np.arange(len(gains))
    fresh = [scoring[rows, np.nan_to_num(choosing).argmax(axis=1)] for choosing, scoring in (halves, halves[::-1])]
    return np.where(np.isfinite(sum(fresh)), np.maximum(sum(fresh) / 2, _LEAST_UNIT * best), best)


def _drawn_out(curves: Array, steps: Array, efforts: Array) -> Array:
    """Beyond its end, a curve moves as does that of a seed which was given more effort."""
    lead = np.nan_to_num(efforts).argmax(axis=2)[..., None]
    shorter = np.nonzero(efforts < np.take_along_axis(efforts, lead, axis=2))
    longest = curves[shorter[0], shorter[1], lead[*shorter[:2], 0]]
    ends = np.minimum(np.searchsorted(CHECKPOINTS, steps[shorter])[:, None], np.arange(len(CHECKPOINTS)))
    curves[shorter] = np.maximum(curves[shorter] + longest - np.take_along_axis(longest, ends, axis=1), FLOOR)
    return curves
