"""Which known tasks are like a new one. A forest learns that from how designs fare, and never sees a task's name."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from knowledge_base.forest import fitted_forest
from knowledge_base.scores import Array
from metafeatures import FEATURES, TIMINGS, Profile

# Timings decide where curves are read. Here they would keep a search from repeating.
INPUTS = [name for name in FEATURES if name not in TIMINGS]
_PRIOR = 0.02  # the weight spread over all tasks, so that a design which no neighbour ran still has a record
_FAR = 2  # times the largest known value


class Likeness:
    def __init__(
        self, tasks: pd.DataFrame, results: Array, leaf: int = 5, feature_share: float = 0.5, outside_say: float = 3.0
    ) -> None:
        """`results` has a row for each task. Other people's tasks count `outside_say` times as much as the suite's."""
        known = tasks.reindex(columns=INPUTS).to_numpy(float)
        self._largest = np.nan_to_num(known).max(axis=0)
        self._sorted = [np.sort(column[np.isfinite(column)]) for column in known.T]
        # The variants of one group are partly the same evidence.
        self._says = tasks.groupby("group")["group"].transform("size").to_numpy() ** -0.5
        self._says *= np.where(tasks.get("package", "") == "", 1, outside_say)
        self._is_used = np.isfinite(known).any(axis=0)  # a split that draws an empty column is wasted
        ranks = self._ranks(known)
        self._forest = fitted_forest(ranks, results, self._says, min_samples_leaf=leaf, max_features=feature_share)
        self._leaves = self._forest.leaves(ranks)

    def weights(self, profile: Profile) -> Array:
        """How much each known task counts: how often it shares a leaf with this one."""
        ranks = self._ranks(_features(profile)[None])
        together = self._says[:, None] * (self._leaves == self._forest.leaves(ranks))
        return (1 - _PRIOR) * (together / together.sum(axis=0)).mean(axis=1) + _PRIOR / len(together)

    def out_of_range_features(self, profile: Profile) -> list[str]:
        """The ways in which it lies far outside all known tasks."""
        return [
            f"its {name} is {value:,.0f}, and theirs is at most {largest:,.0f}"
            for name, value, largest in zip(INPUTS, _features(profile), self._largest, strict=True)
            if value > _FAR * max(largest, 1)
        ]

    def _ranks(self, features: Array) -> NDArray[np.float32]:
        """Extra trees draw thresholds evenly, and most features crowd at one end of their range."""
        ranks = [
            np.searchsorted(known, values, "left") + np.searchsorted(known, values, "right")
            for known, values in zip(self._sorted, features.T, strict=True)
        ]
        return np.where(np.isnan(features), np.nan, np.transpose(ranks))[:, self._is_used].astype(np.float32, order="C")


def _features(profile: Profile) -> Array:
    return np.array([getattr(profile, name) for name in INPUTS], float)
