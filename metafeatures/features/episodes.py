"""The action space, episodes and cost."""

import timeit

import numpy as np

from metafeatures.samples import Samples, UnmeasurableError
from metafeatures.walking import Episode

_WIDTH, _PASSES, _MOST_INPUTS = 64, 3, 30_000


def action_dimension(samples: Samples) -> int:
    """Parts of an action"""
    return len(samples.action_levels)


def continuous_actions(samples: Samples) -> int:
    """Parts of an action that are continuous"""
    return int((samples.action_levels == 0).sum())


def action_values(samples: Samples) -> int:
    """Values of the action's discrete parts, added up"""
    return int(samples.action_levels.sum())


def action_bits(samples: Samples) -> float:
    """log2 of the combinations of those values"""
    return float(np.log2(np.maximum(samples.action_levels, 1)).sum())


def episode_length(samples: Samples) -> float:
    """Mean steps of an episode of random play"""
    return float(np.mean([episode.length for episode in _ended(samples)]))


def termination_share(samples: Samples) -> float:
    """Share of those that end before any time limit"""
    return float(np.mean([episode.terminated for episode in _ended(samples)]))


def step_seconds(samples: Samples) -> float:
    """The cost of one step, with its share of the resets"""
    return samples.walk.step_seconds


def step_cost(samples: Samples) -> float:
    """That cost, over the cost of one update of a 64 × 64 network on 64 observations"""
    rows, weights = np.ones((2, _WIDTH, _WIDTH + min(len(samples.walk.levels), _MOST_INPUTS)), np.float32)
    return samples.walk.step_seconds / (_PASSES * min(timeit.repeat(lambda: rows @ weights.T, number=1, repeat=9)))


def _ended(samples: Samples) -> list[Episode]:
    if not samples.walk.ended:
        raise UnmeasurableError("no episode ended during the probe")
    return samples.walk.ended
