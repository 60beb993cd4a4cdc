"""Chance and control in one step (after Ratitch and Precup 2002)."""

import numpy as np
lazy from scipy.spatial.distance import pdist, squareform

from metafeatures.branching import Fan
from metafeatures.counting import labels, shannon
from metafeatures.notes import Note
from metafeatures.protocol import Array
from metafeatures.samples import Samples, UnmeasurableError
from metafeatures.walking import Walk

RESOLUTION = 0.25  # of continuous states, as a share of the deviation of one step's change
_RESAMPLES = 200
_NO_EFFECT = 1e-6  # bits
_LEAST_COUNTED = 0.3

Noted = tuple[float, Note]


def entropy(samples: Samples) -> Noted:
    """Bits of chance in the next values of the inputs that matter; 0 is deterministic"""
    bits, estimator, reason = _resampled_bits(samples.relevant)
    return _noted(bits[:, 0], estimator, reason)


def controllability(samples: Samples) -> Noted:
    """The action's share in deciding those values, 0 to 1"""
    bits, estimator, reason = _resampled_bits(samples.relevant)
    return _noted(_control(bits), estimator, "actions had no effect" if bits[0, 1] <= _NO_EFFECT else reason)


def forward_controllability(samples: Samples) -> float:
    """Controllability one step on, which is 0 after the episode's end"""
    following = samples.required(samples.relevant.branches.next_fans)
    fans = [fan for fan in following if fan]
    if not fans:
        return 0.0
    bits = _bits(samples.relevant.walk, fans, np.ones((1, len(fans))) / len(fans))
    return float(_control(bits)[0]) * len(fans) / len(following)


def action_effect(samples: Samples) -> float:
    """The action's share in a coordinate's change, where that is largest; the rest is drift and chance"""
    walk = samples.walk

    def distance(first: Array, second: Array) -> Array:
        gaps = (first - second) / np.where(walk.span > 0, walk.span, np.inf)
        return np.where(walk.categorical, gaps != 0, gaps**2).mean(axis=(0, 1))

    due_to_action = change = np.zeros(len(walk.span))
    for fan in samples.fans:
        seen = fan.outcomes[..., :-1]
        redrawn = np.roll(seen, 1, axis=1)
        between = np.mean([distance(seen, np.roll(redrawn, shift, axis=0)) for shift in range(len(seen))], axis=0)
        due_to_action = due_to_action + (between - distance(seen, redrawn)) / 2
        change = change + distance(seen, fan.observation)
    return float(np.clip(due_to_action / np.where(change > 0, change, np.inf), 0, 1).max())


def noise_share(samples: Samples) -> float:
    """Share of a step's change that a smooth model misses: an upper bound on noise"""
    return float(samples.unexplained.informed[:-2].mean().clip(0, 1))


def action_share(samples: Samples) -> float:
    """Share of that model's error without the action that the action removes"""
    blind, informed = (errors[:-2].sum() for errors in samples.unexplained[:2])
    return float(np.clip(1 - informed / blind, 0, 1)) if blind > 1e-6 else 0.0


def _resampled_bits(samples: Samples) -> tuple[Array, str, str | None]:
    """Rows of the entropy given the action and overall: first the estimate, then one for each resampling."""
    walk, fans, rng = samples.walk, samples.branches.fans, np.random.default_rng(0)
    local, shares = samples.counted_entropies
    if samples.well_counted or (not fans and shares.sum() >= _LEAST_COUNTED):
        weights = np.vstack([shares, shares * rng.exponential(size=(_RESAMPLES, len(shares)))])
        estimator = f"Shannon, by counts over {len(shares)} states in random play"
        reason = None if samples.well_counted else "from trajectories alone, with few repeats or with hidden state"
        return weights @ local / weights.sum(axis=1, keepdims=True), estimator, reason
    if not fans:
        raise UnmeasurableError(samples.branches.reason)
    even = np.full(len(fans), 1 / len(fans))
    bits = _bits(walk, fans, np.vstack([even, rng.multinomial(len(fans), even, _RESAMPLES) / len(fans)]))
    kind = "Shannon" if walk.discrete.all() else f"order 2 at {RESOLUTION} of a step's deviation"
    saturated = not walk.discrete.all() and bits[0, 0] >= -np.log2(_rarest(fans)) - 1e-9
    estimator = f"{kind}, by {samples.branches.method} of {len(fans)} states in random play"
    return bits, estimator, "a lower bound: no two outcomes were alike" if saturated else None


def _bits(walk: Walk, fans: list[Fan], weights: Array) -> Array:
    if walk.discrete.all():
        return weights @ np.array([_shannon(fan.outcomes) for fan in fans])
    alike = weights @ np.array([_collisions(fan.outcomes, walk) for fan in fans])
    bits = -np.log2(np.maximum(alike, _rarest(fans)))
    return np.where(bits > 1e-9, bits, 0)


def _rarest(fans: list[Fan]) -> float:
    return 1 / sum(fan.rewards.size * (fan.rewards.shape[1] - 1) / 2 for fan in fans)


def _control(bits: Array) -> Array:
    return np.where(bits[:, 1] > _NO_EFFECT, 1 - bits[:, 0] / np.maximum(bits[:, 1], _NO_EFFECT), 0).clip(0, 1)


def _noted(values: Array, estimator: str, reason: str | None) -> Noted:
    low, high = np.quantile(values[1:], [0.025, 0.975]).tolist()
    return float(values[0]), Note(estimator, (low, high), reason)


def _shannon(outcomes: Array) -> tuple[float, float]:
    actions, draws, _ = outcomes.shape
    seen = labels(outcomes.reshape(actions * draws, -1))
    return shannon(np.arange(actions).repeat(draws), seen).mean(), shannon(np.zeros_like(seen), seen)[0]


def _collisions(outcomes: Array, walk: Walk) -> tuple[float, float]:
    """Unbiased probabilities that two outcomes are alike: of one action, and of two random ones."""
    actions, draws, _ = outcomes.shape
    flat = outcomes.reshape(actions * draws, -1)
    # Whole numbers and termination must match exactly. A coordinate that never varied its change cannot tell.
    units = np.where(walk.change_deviation > 0, RESOLUTION * walk.change_deviation, np.inf)
    units = np.append(np.where(walk.levels > 0, 1e-3, units), 1e-3)
    alike = squareform(np.exp(-pdist((flat - flat[0]) / units, "sqeuclidean") / 2))
    pairs = alike.reshape(actions, draws, actions, draws).sum(axis=(1, 3)) / (draws * (draws - np.eye(actions)))
    return float(pairs.diagonal().mean()), float(pairs.mean())
