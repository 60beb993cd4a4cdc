"""What counts tell where states are discrete and repeat."""

from dataclasses import dataclass

import numpy as np
lazy from scipy.special import digamma, hyperu

from metafeatures.protocol import Array
from metafeatures.walking import Walk

_FEWEST_DRAWS = 4
_REWARD_BINS = 4


def labels(*columns: Array) -> Array:
    """Equal rows get equal labels, from 0."""
    rows = np.ascontiguousarray(np.column_stack(columns), float) + 0.0  # adding 0 makes -0 into 0
    if not rows.shape[1]:
        return np.zeros(len(rows), int)
    return np.unique(rows.view(f"V{rows.shape[1] * 8}").ravel(), return_inverse=True)[1]


def _joint(first: Array, second: Array) -> Array:
    return np.unique(first * (second.max() + 1) + second, return_inverse=True)[1]


def shannon(groups: Array, outcomes: Array) -> Array:
    """Bits in each group's outcomes, with an estimate for those not yet seen (Chao, Wang and Jost 2013)."""
    cells = _joint(groups, outcomes)
    counts, group, sizes = np.bincount(cells), np.zeros(cells.max() + 1, int), np.bincount(groups)
    group[cells] = groups
    seen = np.bincount(group, counts / sizes[group] * (digamma(sizes[group]) - digamma(counts)))
    once, twice = np.bincount(group, counts == 1), np.bincount(group, counts == 2)
    odds = (sizes - 1) * np.where(twice > 0, once / np.maximum(2 * twice, 1), np.maximum(once - 1, 0) / 2)
    decay = np.log1p(1 / np.where(odds > 0, odds, 1))
    # The paper's sum over k ≥ 1 of exp(−decay·k) / (size − 1 + k), as an integral.
    tail = np.exp(-decay / 2) * hyperu(1, 1, decay * (sizes - 0.5))
    return (seen + once / sizes * np.where(odds > 0, tail, 0)) / np.log(2)


@dataclass(frozen=True)
class Counts:
    """A walk's steps as labels."""

    walk: Walk
    states: Array
    pairs: Array  # of state and action
    outcomes: Array

    @classmethod
    def of(cls, walk: Walk, action_levels: Array) -> Counts | None:
        if not (walk.discrete.all() and action_levels.all()):
            return None
        seen = labels(walk.observations)
        states = labels(seen[walk.arrivals - 1])
        return cls(walk, states, labels(states, walk.actions), labels(seen[walk.arrivals], walk.terminal))

    def local_entropies(self) -> tuple[Array, Array]:
        """For the states seen often enough: the entropy given the action and overall, and their share of the steps."""
        visits, draws = np.bincount(self.states), np.bincount(self.pairs)[self.pairs]
        enough = np.bincount(self.states, draws >= _FEWEST_DRAWS) >= 0.9 * visits
        given_action = np.bincount(self.states, shannon(self.pairs, self.outcomes)[self.pairs]) / visits
        local = np.column_stack([given_action, shannon(self.states, self.outcomes)])
        return local[enough], visits[enough] / len(self.states)

    def novelty(self) -> float:
        """The share of steps whose outcome was seen only that once."""
        return float(np.mean(np.bincount(cells := _joint(self.pairs, self.outcomes))[cells] == 1))

    def memory_gain(self) -> float | None:
        """The most that a recent step adds to guessing the next state or the reward, as a share of what is left.

        A guess is another step's outcome, from the same state and action, with or without the same past.
        """
        walk = self.walk
        if np.mean(np.bincount(self.pairs)[self.pairs] >= _FEWEST_DRAWS) < 0.5:
            return None
        rewards = labels(walk.rewards)
        if rewards.max() > 50:
            rewards = np.digitize(walk.rewards, np.quantile(walk.rewards, np.arange(1, _REWARD_BINS) / _REWARD_BINS))
        usual = (rewards == np.bincount(rewards).argmax()).astype(int)

        def past(values: Array, lag: int) -> Array:
            return np.where(walk.ages >= lag, np.roll(values, lag) + 1, 0)

        pasts = [past(values, lag) for lag in (1, 2, 3, 4) for values in (self.states, self.pairs)]
        pasts.append(labels(*(past(usual, lag) for lag in (1, 2, 3, 4))))
        return max(self._gain(_joint(self.pairs, one), target) for one in pasts for target in (self.outcomes, rewards))

    def _gain(self, informed: Array, target: Array) -> float:
        def hits(groups: Array) -> Array:
            cells = _joint(groups, target)
            return (np.bincount(cells)[cells] - 1) / np.maximum(np.bincount(groups)[groups] - 1, 1)

        usable = np.bincount(informed)[informed] > 1
        if usable.sum() < 30:
            return 0.0
        plain = hits(self.pairs)[usable]
        gains = hits(informed)[usable] - plain
        surely = gains.mean() - 4 * gains.std() / np.sqrt(len(gains))
        return max(float(surely / (1.02 - plain.mean())), 0.0)
