"""Other ways to weigh the known tasks, which the shipped forest is compared with."""

import numpy as np
from scipy.stats import rankdata

from knowledge_base.likeness import Likeness, _features


class ByKind(Likeness):
    """Sees only whether states and actions are discrete. Its ranking is the static portfolio."""

    def __init__(self, tasks, results):
        super().__init__(tasks, results[:, :1], leaf=len(tasks))
        self._discrete, self._continuous = tasks["state_bits"].notna(), tasks["continuous_actions"] > 0

    def weights(self, profile):
        alike = self._discrete == np.isfinite(np.array(profile.state_bits, float))
        weights = (alike & (self._continuous == (profile.continuous_actions > 0))).to_numpy() * self._says**2 + 1e-6
        return weights / weights.sum()


class Nearest(Likeness):
    """Nearest neighbours on the ranks of the features."""

    def __init__(self, tasks, results):
        super().__init__(tasks, results[:, :1], leaf=len(tasks))
        self._known = self._shares(np.array([_features(task) for task in tasks.itertuples()]))

    def _shares(self, features):
        return np.nan_to_num(self._ranks(features) / [2 * len(known) for known in self._sorted if len(known)], nan=0.5)

    def weights(self, profile):
        distances = np.abs(self._known - self._shares(_features(profile)[None])).sum(axis=1)
        weights = np.exp(-rankdata(distances) / 12) * self._says
        return weights / weights.sum()
