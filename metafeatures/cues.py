"""Whether an earlier observation tells which action will be paid, and how far back it lies."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from metafeatures.protocol import Array
from metafeatures.regression import action_codes, bounded, products_of, residuals
from metafeatures.walking import STEPS, Walk, standardised

_MOST_LAG, _MOST_INPUTS, _MOST_VALUES, _MOST_FEATURES = 64, 96, 16, 48
_SURE, _TRIED = 6.0, 3  # standard errors; the surest distances


class Cue(NamedTuple):
    gain: float = 0.0  # the share of the reward's variance that it explains, on steps that were not fitted
    steps_back: float = 0.0
    inputs: tuple[int, ...] = ()  # that show it


def find_cue(walk: Walk, action_levels: Array) -> Cue:
    arrivals, ages = walk.arrivals[:STEPS], walk.ages[:STEPS]
    (inputs, sources), rewards = _one_hot(walk, arrivals - 1), bounded(walk.rewards[:STEPS, None])
    if not (inputs.size and rewards.any()):
        return Cue()
    actions = action_codes(walk.actions[:STEPS], action_levels)
    left = residuals(inputs, actions, ages, rewards)
    # Where the reward is in doubt on few steps, those are the steps on which a cue counts.
    doubt = (left**2 - residuals(inputs, actions[:, :0], ages, left**2)).clip(0)
    partners = np.hstack([np.ones_like(left), actions[:, :12]]) * np.sqrt(doubt / max(doubt.mean(), 1e-12))
    pasts = list(_pasts(ages))
    weighted, squared = (left * partners).astype(np.float32), inputs.astype(np.float32) ** 2
    scores = [_scores(inputs.astype(np.float32), squared, weighted, rows) for rows in pasts]
    cues = [Cue()]
    for best in np.argsort(list(map(_surety, scores)), kind="stable")[-_TRIED:]:
        if _surety(scores[best]) < _SURE:
            continue
        rows, chosen = pasts[best], np.argsort(-np.abs(scores[best]).ravel())[:_MOST_FEATURES]
        past, now = (products_of(each, partners)[:, chosen] for each in (inputs[rows] * (rows >= 0)[:, None], inputs))
        gain = (_held_out_error(now, left) - _held_out_error(np.hstack([now, past]), left)) / (rewards**2).sum()
        distance = np.average(np.arange(len(rows)) - rows, weights=left[:, 0] ** 2 * (rows >= 0))
        strengths = np.abs(scores[best]).max(axis=1)
        shown = set(sources[strengths > 0.6 * strengths.max()].tolist())
        cues.append(Cue(float(np.clip(gain, 0, 1)), float(distance), tuple(shown)))
    return max(cues)


def _one_hot(walk: Walk, rows: Array) -> tuple[Array, Array]:
    """Standardised, with a column for each of a category's commonest values. Also each column's input."""
    columns, sources = [np.zeros((len(rows), 0))], []
    for j in sorted(np.flatnonzero(walk.span > 0), key=lambda j: not walk.discrete[j])[:_MOST_INPUTS]:
        seen = walk.observations[rows, j, None]
        values, counts = np.unique(seen, return_counts=True)
        is_category = walk.discrete[j] and len(values) > 2 and (walk.categorical[j] or len(values) <= _MOST_VALUES)
        columns.append(seen == values[np.argsort(-counts, kind="stable")[:_MOST_VALUES]] if is_category else seen)
        sources += [j] * columns[-1].shape[1]
    return standardised(np.hstack(columns)[:, :_MOST_INPUTS]), np.array(sources[:_MOST_INPUTS])


def _pasts(ages: Array) -> Iterator[Array]:
    """For each step an earlier one of its episode, or -1: the first, and then the one at each distance."""
    steps = np.arange(len(ages))
    yield np.where(ages > 0, steps - ages, -1)
    for lag in range(1, min(_MOST_LAG, ages.max()) + 1):
        yield np.where(ages >= lag, steps - lag, -1)


def _scores(inputs: Array, squared: Array, weighted: Array, rows: Array) -> Array:
    """Each sum of products over its own standard error, so that a few large rewards are never sure."""
    earlier, weighted = rows[rows >= 0], weighted[rows >= 0]
    return inputs[earlier].T @ weighted / np.sqrt(squared[earlier].T @ weighted**2 + 1e-9)


def _surety(scores: Array) -> float:
    """Of the surest product, or of the few surest inputs together."""
    by_input = np.sort((scores**2).sum(axis=1))[::-1][:4]
    freedom = len(by_input) * scores.shape[1]
    return max(float(np.abs(scores).max()), float((by_input.sum() - freedom) / np.sqrt(4 * freedom)))


def _held_out_error(features: Array, targets: Array) -> float:
    """Of ridge regression, with each step left out in turn."""
    features = features / np.maximum(np.linalg.norm(features, axis=0), 1e-9)
    solved = np.linalg.solve(features.T @ features + 1e-2 * np.eye(features.shape[1]), features.T)
    leverage = np.einsum("ij,ji->i", features, solved)[:, None]
    return float((((targets - features @ (solved @ targets)) / (1 - leverage)) ** 2).sum())
