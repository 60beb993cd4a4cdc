"""Entropy and controllability (after Ratitch and Precup 2002) from branches."""

import numpy as np
from scipy.spatial.distance import pdist, squareform

from metafeatures.branching import Branches
from metafeatures.profile import Note
from metafeatures.protocol import Array
from metafeatures.walking import Walk

RESOLUTION = 0.25  # of continuous states, as a share of the deviation of one step's change
_RESAMPLES = 200
_NO_EFFECT = 1e-6  # bits


def entropy_and_controllability(walk: Walk, branches: Branches) -> list[tuple[float | None, Note]]:
    """Intervals come from resampling the anchors."""
    if not branches.outcomes:
        return [(None, Note(reason=branches.reason))] * 2
    discrete = bool(walk.levels.all())
    local = np.array([_shannon(fan) if discrete else _collisions(fan, walk) for fan in branches.outcomes])
    picks = np.random.default_rng(0).integers(len(local), size=(_RESAMPLES, len(local)))
    means = np.vstack([local.mean(axis=0), local[picks].mean(axis=1)])
    rarest = 1 / sum(fan.shape[0] * fan.shape[1] * (fan.shape[1] - 1) / 2 for fan in branches.outcomes)
    given_action, overall = (means if discrete else np.abs(np.log2(np.maximum(means, rarest)))).T
    control = np.where(overall > _NO_EFFECT, 1 - given_action / np.maximum(overall, _NO_EFFECT), 0).clip(0, 1)
    kind = "Shannon" if discrete else f"order 2 at {RESOLUTION} of a step's deviation"
    estimator = f"{kind}, by {branches.method} of {len(local)} states in random play"
    saturated = not discrete and means[0, 0] <= rarest
    reasons = (
        "a lower bound: no two outcomes were alike" if saturated else None,
        "actions had no effect" if overall[0] <= _NO_EFFECT else None,
    )
    return [
        (float(values[0]), Note(estimator, tuple(np.quantile(values[1:], [0.025, 0.975]).tolist()), reason))
        for values, reason in zip((given_action, control), reasons, strict=True)
    ]


def _shannon(fan: Array) -> tuple[float, float]:
    """The next state's entropy given the action, and under a random action."""
    labels = np.unique(fan.reshape(-1, fan.shape[2]), axis=0, return_inverse=True)[1].reshape(fan.shape[:2])
    return float(np.mean([_miller_madow(row) for row in labels])), _miller_madow(labels.ravel())


def _miller_madow(labels: Array) -> float:
    shares = np.unique(labels, return_counts=True)[1] / len(labels)
    return float(shares @ np.log2(1 / shares) + (len(shares) - 1) / (2 * len(labels) * np.log(2)))


def _collisions(fan: Array, walk: Walk) -> tuple[float, float]:
    """Unbiased chances that two outcomes are alike: of one action, and of two random ones."""
    actions, draws, _ = fan.shape
    outcomes = fan.reshape(actions * draws, -1)
    # Whole numbers and termination must match exactly. A coordinate that never varied its change cannot tell.
    varies = walk.change_deviation > 0
    units = np.where(walk.levels > 0, 1e-3, np.where(varies, RESOLUTION * walk.change_deviation, np.inf))
    alike = squareform(np.exp(-pdist((outcomes - outcomes[0]) / np.append(units, 1e-3), "sqeuclidean") / 2))
    pairs = alike.reshape(actions, draws, actions, draws).sum(axis=(1, 3)) / (draws * (draws - np.eye(actions)))
    return float(pairs.diagonal().mean()), float(pairs.mean())
