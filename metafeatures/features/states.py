"""The size and shape of the state space, and whether observations show all of it."""

from contextlib import suppress

import numpy as np
lazy from scipy.special import entr

from metafeatures.notes import HIDDEN_STATE_GAIN, Note
from metafeatures.protocol import Array
from metafeatures.samples import Samples, UnmeasurableError

_BINS = 10
_APART = 5  # states this many samples apart are taken to be independent
_MOST_COORDINATES = _SPARSITY_ROWS = 1_000
_LEFT_BY_THE_PAST, _LEFT_OF_MANY_INPUTS, _MANY_INPUTS = 0.6, 0.3, 40


def state_dimension(samples: Samples) -> int:
    """Numbers in an observation; a category counts as one"""
    return len(samples.walk.levels)


def input_count(samples: Samples) -> int:
    """Numbers in an observation with categories one-hot"""
    walk = samples.walk
    return int(np.where(walk.categorical & (walk.levels > 2), walk.levels, 1).sum())


def grid_inputs(samples: Samples) -> int:
    """Numbers in the observation's grid or image"""
    return samples.walk.grid_inputs


def goal_inputs(samples: Samples) -> int:
    """Numbers in the goal, if the task can compute the reward of any goal"""
    return samples.walk.goal_inputs


def state_bits(samples: Samples) -> float:
    """log2 of the number of discrete states"""
    if not samples.walk.levels.all():
        raise UnmeasurableError("the observations are continuous")
    return float(np.log2(samples.walk.levels).sum())


def effective_dimension(samples: Samples) -> float:
    """How many uncorrelated inputs would vary as much"""
    states = samples.spread_steps[0]
    products = states @ states.T
    squared = np.mean(products[np.triu_indices(len(states), _APART)] ** 2)  # the correlations' squared sum, unbiased
    return float(np.clip(products.diagonal().mean() ** 2 / max(squared, 1e-12), 1, states.shape[1]))


def smoothness(samples: Samples) -> float:
    """How near each other neighbouring states stay after a step; 0 is no nearer than any two"""
    before, after = samples.spread_steps
    distances = (before**2).sum(axis=1) - 2 * before @ before.T
    np.fill_diagonal(distances, np.inf)
    apart = ((after - after[distances.round(9).argmin(axis=1)]) ** 2).mean()
    return float(np.clip(1 - apart / max(2 * after.var(axis=0).mean(), 1e-12), 0, 1))


def coverage(samples: Samples) -> float:
    """How evenly random play covers each coordinate's values, 0 to 1"""
    walk, shares = samples.walk, []
    for j in np.flatnonzero(walk.span > 0)[:: 1 + len(walk.span) // _MOST_COORDINATES]:
        column, cells = walk.observations[:, j], walk.levels[j] or _BINS
        places = (column - column.min()) / walk.span[j] * (walk.span[j] + 0.5 if walk.levels[j] else _BINS - 1e-6)
        shares.append(np.exp(entr(np.unique(places.astype(int), return_counts=True)[1] / len(places)).sum()) / cells)
    if not shares:
        raise UnmeasurableError("the observation never changed")
    return float(np.mean(shares))


def irrelevant_share(samples: Samples) -> float:
    """Share of the inputs that no action moves, and that bear neither on the reward nor on what actions move"""
    return _share_of_inputs(samples, samples.roles.irrelevant)


def exogenous_share(samples: Samples) -> float:
    """Share of the inputs that matter, but that no action moves"""
    return _share_of_inputs(samples, samples.roles.exogenous)


def _share_of_inputs(samples: Samples, flags: Array) -> float:
    samples.required(samples.branches.rollouts)
    return float(flags.sum() / max((samples.walk.span > 0).sum(), 1))


def input_sparsity(samples: Samples) -> float:
    """Share of the inputs, with categories one-hot, that are at their usual value"""
    walk = samples.walk
    seen = walk.observations[:: 1 + len(walk.observations) // _SPARSITY_ROWS]
    is_one_hot = walk.categorical & (walk.levels > 2)
    rows, is_new = (
        np.arange(len(seen))[:, None],
        np.diff(np.sort(seen, axis=0), axis=0, prepend=-np.inf) > 1e-9 * walk.span,
    )
    commonest = (1 + rows - np.maximum.accumulate(rows * is_new, axis=0)).max(axis=0)  # the longest run of one value
    unusual = np.where(is_one_hot, 1, 1 - commonest / len(seen))
    return float(1 - unusual.sum() / input_count(samples))


def hidden_state(samples: Samples) -> tuple[float, Note]:
    """What earlier steps add to predicting the next; above 0.1 the observation hides something"""
    gains = {}
    with suppress(UnmeasurableError):
        gains["by a cue for the reward"] = samples.cue.gain
    try:
        gains = dict([_recent_gain(samples)]) | gains
    except UnmeasurableError:
        if not gains:
            raise
    estimator = max(gains, key=gains.__getitem__)
    return gains[estimator], Note(
        estimator, reason="hidden state found" if gains[estimator] > HIDDEN_STATE_GAIN else None
    )


def _recent_gain(samples: Samples) -> tuple[str, float]:
    if samples.counted_memory_gain is not None:
        return "by counts", samples.counted_memory_gain
    errors = samples.unexplained
    # Where a smooth model fits badly, as at contacts, the past makes up for a part of that. It makes up for most of it
    # only where something is hidden. The more inputs, the worse the fit.
    left = _LEFT_OF_MANY_INPUTS if (samples.walk.span > 0).sum() > _MANY_INPUTS else _LEFT_BY_THE_PAST
    gains = np.where(errors.with_past < left * errors.informed, errors.informed - errors.with_past, 0)
    return "by a smooth model", float(np.clip(max(gains.max(), errors.reward_lead), 0, 1))


def cue_distance(samples: Samples) -> float:
    """Steps back to an observation that tells which action will be paid; 0 if none was found"""
    return samples.cue.steps_back if samples.cue.gain > HIDDEN_STATE_GAIN else 0.0
