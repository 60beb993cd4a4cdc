"""What a smooth model of one step leaves unexplained: without the action, with it, and with the recent past too."""

from typing import NamedTuple

import numpy as np
lazy from scipy.linalg import cholesky, solve_triangular
lazy from scipy.spatial.distance import cdist

from metafeatures.protocol import Array
from metafeatures.walking import STEPS, Walk, standardised

MOST_INPUTS = 256
FEWEST_STEPS = 500
_CENTRES = 250
_RIDGE = 1e-7
_LAGS = 4
_EPISODES_FOR_AN_AGE = 30  # with fewer, the steps of an episode are taken in stretches


class Unexplained(NamedTuple):
    """Shares of the variance of each coordinate's change, and then of the reward."""

    blind: Array
    informed: Array
    with_past: Array
    reward_lead: float  # how much better a later reward is explained than the step's own


def fit_one_step(walk: Walk, action_levels: Array, rng: np.random.Generator) -> Unexplained:
    """Least squares on nested sets of features, corrected for their number."""
    blocks, targets, own = _one_step(walk, action_levels, rng)
    blind, informed, with_past = _nested_errors(blocks, targets)
    lead = float(informed[own] - informed[own + 2 :].min()) if targets[:, own].any() else 0.0
    return Unexplained(blind[: own + 2], informed[: own + 2], with_past[: own + 2], lead)


def errors_with(walk: Walk, action_levels: Array, extras: list[Array]) -> tuple[Array, Array, Array]:
    """What that model leaves of each change and of the reward, and what it leaves given also each of `extras`.

    An extra has a value for each step. The recent past counts as one more. Also how much of each the model leaves.
    """
    (states, acting, past), targets, own = _one_step(walk, action_levels, np.random.default_rng(0))
    partners = np.hstack([states[0], acting[0][:, :4]])
    sets = [*(products_of(bounded(extra[:STEPS, None]), partners) for extra in extras), np.hstack(past)]
    features = np.hstack([*states, *acting])
    left = _residuals(features, np.hstack([targets[:, : own + 1], *sets]))
    outcomes, *sets = np.split(left, np.cumsum([own + 1, *(each.shape[1] for each in sets[:-1])]), axis=1)
    freedom = max(len(left) - features.shape[1], 1)
    errors = [(_residuals(each, outcomes) ** 2).sum(axis=0) / max(freedom - each.shape[1], 1) for each in sets]
    unknown = [(each[:, 0] ** 2).sum() / freedom for each in sets]
    return (outcomes**2).sum(axis=0) / freedom, np.array(errors), np.array(unknown)


def _one_step(walk: Walk, action_levels: Array, rng: np.random.Generator) -> tuple[list[list[Array]], Array, int]:
    """The three sets of features, the targets, and how many of those are changes."""
    arrivals, ages, varying = walk.arrivals[:STEPS], walk.ages[:STEPS], walk.span > 0
    observations = standardised(walk.observations[:, varying])
    states, changes = observations[arrivals - 1], bounded(observations[arrivals] - observations[arrivals - 1])
    actions, rewards = action_codes(walk.actions[:STEPS], action_levels), bounded(walk.rewards[:STEPS, None])
    values, counts = np.unique(walk.rewards, return_counts=True)
    sparse = 0.5 < counts.max() / counts.sum() < 0.98  # then it can be learned when a reward is due
    unusual = standardised((walk.rewards[:STEPS, None] != values[counts.argmax()]) * float(sparse))
    lags = range(1, _LAGS + 1 if states.shape[1] <= 40 else 2)

    def shifted(values: Array, lag: int) -> Array:
        return np.roll(values, lag, axis=0) * (np.roll(ages, lag) == ages - lag)[:, None]

    relevant = _relevant(states, np.hstack([changes, rewards]))
    few = relevant[:, np.argsort(-relevant.var(axis=0))[:8]]
    products = products_of(few, few)[:, np.triu(np.ones((few.shape[1],) * 2, bool)).ravel()]
    blocks = [
        [np.ones((len(states), 1)), states, np.abs(states), states**2, products, _bumps(relevant, rng)],
        [actions, actions**2, products_of(actions[:, :12], few), _bumps(np.hstack([relevant, actions / 2]), rng)],
        [shifted(np.hstack([changes, actions, unusual]), lag) for lag in lags],
    ]
    later = [shifted(rewards, -lag) for lag in range(1, _LAGS + 1)]
    return blocks, np.hstack([changes, rewards, unusual, *later]), changes.shape[1]


def bounded(values: Array) -> Array:
    """Standardised, with rare jumps clipped so that they do not make up all of the variance."""
    clipped = standardised(values).clip(-5, 5)
    return (clipped - clipped.mean(axis=0)) / np.maximum(clipped.std(axis=0), 0.5)


def action_codes(actions: Array, levels: Array) -> Array:
    one_hot = [actions[:, [part]] == np.arange(1, count) for part, count in enumerate(levels) if 2 < count <= 12]
    return standardised(np.hstack([*one_hot, actions[:, (levels <= 2) | (levels > 12)]]))[:, :64]


def products_of(left: Array, right: Array) -> Array:
    return (left[:, :, None] * right[:, None, :]).reshape(len(left), left.shape[1] * right.shape[1])


def _relevant(states: Array, targets: Array) -> Array:
    """Each coordinate weighted by how much it drives others, so that noise inputs do not blur distances."""
    size = states.shape[1]
    inputs = np.hstack([states, standardised(states**2)])
    slopes = np.linalg.solve(inputs.T @ inputs / len(inputs) + 0.1 * np.eye(2 * size), inputs.T @ targets / len(inputs))
    effects = np.hypot(slopes[:size], slopes[size:])
    drives = (effects * (1 - np.eye(*effects.shape))).max(axis=1)
    weights = np.maximum(drives, effects.diagonal() ** 2)
    return states * np.minimum(weights / max(0.4 * weights.max(), 1e-9), 1)


def _bumps(points: Array, rng: np.random.Generator) -> Array:
    centres = points[rng.choice(len(points), min(_CENTRES, len(points) // 12), replace=False)]
    distances = cdist(points, centres, "sqeuclidean")
    widths = np.where(np.arange(len(centres)) % 2, 0.7, 0.1) * max(distances.mean(), 1e-9)
    return np.exp(-distances / widths)


def _nested_errors(blocks: list[list[Array]], targets: Array) -> list[Array]:
    """One Cholesky factor solves the fits on the first block, the first two, and so on."""
    features = np.hstack([columns for block in blocks for columns in block])
    features /= np.maximum(np.linalg.norm(features, axis=0), 1e-9)
    factor = cholesky(features.T @ features + _RIDGE * np.eye(features.shape[1]), lower=True)
    explained = np.cumsum(solve_triangular(factor, features.T @ targets, lower=True) ** 2, axis=0)
    freedom = len(targets) - np.cumsum(1 - _RIDGE / factor.diagonal() ** 2)
    ends = np.cumsum([sum(columns.shape[1] for columns in block) for block in blocks]) - 1
    return [((targets**2).sum(axis=0) - explained[end]).clip(0) / max(freedom[end], 1) for end in ends]


def residuals(states: Array, actions: Array, ages: Array, targets: Array) -> Array:
    """What a quick model of these states, the actions and the time in the episode leaves of the targets."""
    states = states[:, :: 1 + states.shape[1] // (len(states) // 40)]
    few = states[:, :: 1 + states.shape[1] // 8]
    stages = ages if ages.max() < len(ages) / _EPISODES_FOR_AN_AGE else np.log2(1 + ages).astype(int)
    times = stages[:, None] == np.arange(stages.max() + 1)
    mixed = products_of(np.hstack([actions[:, :12], few]), few)
    ageing = np.hstack([times, standardised(ages[:, None])])
    return _residuals(np.hstack([ageing, states, states**2, actions, actions**2, mixed]), targets)


def _residuals(features: Array, targets: Array) -> Array:
    features = features / np.maximum(np.linalg.norm(features, axis=0), 1e-9)
    gram = features.T @ features + _RIDGE * np.eye(features.shape[1])
    return targets - features @ np.linalg.solve(gram, features.T @ targets)
