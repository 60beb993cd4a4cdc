"""Curves on one scale: 0 is a random policy, and 1 the best design on that task."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from knowledge_base.records import CHECKPOINTS, Records

FLOOR = -0.25  # also the score of a diverged run


@dataclass(frozen=True)
class Scores:
    """Arrays of tasks × designs, NaN where a design did not run on a task."""

    curves: NDArray[np.float64]  # × checkpoints. A curve is never extrapolated: it holds its last value
    recorded_steps: NDArray[np.float64]
    divergence: NDArray[np.float64]
    seconds_per_step: NDArray[np.float64]


def score_runs(records: Records) -> Scores:
    runs, tasks, designs = records.runs, records.tasks, records.designs
    task = pd.Index(tasks["task"]).get_indexer(pd.Index(runs["task"]))
    design = pd.Index(designs["design"]).get_indexer(pd.Index(runs["design"]))
    counts = np.zeros((len(tasks), len(designs)))
    np.add.at(counts, (task, design), 1)

    def over_seeds(values: NDArray[np.float64]) -> NDArray[np.float64]:
        totals = np.zeros(counts.shape + values.shape[1:])
        np.add.at(totals, (task, design), values)
        return (totals.T / np.where(counts > 0, counts, np.nan).T).T

    lengths, diverged = runs["returns"].map(len).to_numpy(), runs["diverged"].to_numpy()
    gains = np.zeros((len(runs), len(CHECKPOINTS)))
    for row, (returns, random) in enumerate(zip(runs["returns"], tasks["random_return"].to_numpy()[task], strict=True)):
        if len(returns):
            gains[row] = returns[-1] - random
            gains[row, : len(returns)] = np.asarray(returns) - random
    failed = diverged[:, None] & (np.arange(len(CHECKPOINTS)) >= lengths[:, None])
    best = np.nan_to_num(over_seeds(np.where(failed, 0, gains))).max(axis=(1, 2))
    scores = np.where(failed, FLOOR, gains / np.where(best > 0, best, np.inf)[task, None]).clip(FLOOR, 1)
    steps = np.array([0, *CHECKPOINTS], float)[lengths]
    return Scores(*map(over_seeds, (scores, steps, diverged.astype(float), runs["seconds_per_step"].to_numpy())))
