"""Which inputs matter: those that actions move, and those that bear on these or on the reward."""

from typing import NamedTuple

import numpy as np

from metafeatures.branching import Branches
from metafeatures.protocol import Array
from metafeatures.regression import FEWEST_STEPS, action_codes, bounded, products_of, residuals
from metafeatures.walking import STEPS, Walk, standardised

_BLOCKS = 25  # of the walk. Steps are not independent, so standard errors come from the means of blocks
_SURE, _LEAST_SHARE = 6.5, 0.002  # standard errors of a correlation, and the share of variance that it must explain
_CHANCE_CONSISTENCY = 0.4  # its standard deviation, in one state
_MOST_TARGETS, _MOST_PRODUCTS, _ROUNDS = 16, 1e9, 3


class Roles(NamedTuple):
    """For each input. One that never varied has no role."""

    controlled: Array
    exogenous: Array  # it matters, but no action moves it
    irrelevant: Array


def find_roles(walk: Walk, action_levels: Array, branches: Branches, cues: Array) -> Roles:
    """`cues` marks the inputs that are known to bear on a later reward."""
    varying = walk.span > 0
    controlled = varying & _controlled_in_branches(walk, branches)
    matters = varying if len(walk.rewards) < FEWEST_STEPS or varying.sum() == 1 else controlled
    if (varying & ~matters).any():
        steps = _Steps(walk, action_levels)
        controlled = controlled | steps.follow_actions(varying & ~controlled)
        matters = steps.bearing_on(controlled, varying) | (varying & (_clocks(walk) | cues))
    return Roles(controlled, matters & ~controlled, varying & ~matters)


def _controlled_in_branches(walk: Walk, branches: Branches) -> Array:
    """An action can also move mere noise, by changing how many random numbers are drawn, but never consistently."""
    is_noisy, moved = np.zeros((2, len(walk.span)), bool)
    for fan in branches.fans:
        seen = fan.outcomes[..., :-1]
        is_noisy |= (seen != seen[:, :1]).any(axis=(0, 1))
        moved |= (seen != seen[:1]).any(axis=(0, 1))
    if not branches.rollouts:
        return moved & ~is_noisy
    changed = np.any([each.changed for each in branches.rollouts], axis=0)
    moved_later = np.any([each.moved for each in branches.rollouts], axis=0)
    consistency = np.array([each.consistency for each in branches.rollouts])
    is_consistent = np.nansum(consistency, axis=0) > 4 * _CHANCE_CONSISTENCY * np.isfinite(consistency).sum(0) ** 0.5
    controlled = ((moved | moved_later) & ~is_noisy) | is_consistent
    is_untested = ~changed & (walk.change_deviation > 0)
    return (controlled if controlled.any() else moved_later) | is_untested


def _clocks(walk: Walk) -> Array:
    """Inputs that go the same way in every episode. What they tell cannot be told from the time itself."""
    if len(walk.episodes) < 3:
        return np.zeros(len(walk.span), bool)
    order = np.argsort(walk.ages[:STEPS], kind="stable")
    seen, is_same_age = walk.observations[walk.arrivals[order]], np.diff(walk.ages[order]) == 0
    return (seen[1:] == seen[:-1])[is_same_age].all(axis=0)


class _Steps:
    """The walk's first steps, standardised."""

    def __init__(self, walk: Walk, action_levels: Array) -> None:
        count = min(STEPS, len(walk.rewards)) // _BLOCKS * _BLOCKS
        arrivals, values = walk.arrivals[:count], walk.observations[: walk.arrivals[count - 1] + 1]
        # Categories have no order, so each gets a number at random.
        values = standardised(np.where(walk.categorical & (walk.levels > 3), np.sin(1e3 * values), values))
        self._before, self._after, self._ages = values[arrivals - 1], values[arrivals], walk.ages[:count]
        self._actions = action_codes(walk.actions[:count], action_levels)
        self._outcomes = bounded(np.column_stack([walk.rewards[:count], walk.terminal[:count]]))

    def follow_actions(self, inputs: Array) -> Array:
        found, causes = np.zeros(len(inputs), bool), self._actions[:, :16]
        changes = bounded(self._after[:, inputs] - self._before[:, inputs])
        for form in (changes, bounded(changes**2)):
            found[inputs] |= _is_sure(*_correlations(form, causes)).any(axis=1)
        return found

    def bearing_on(self, controlled: Array, inputs: Array) -> Array:
        """The controlled inputs, those that bear on them or on the reward, those that bear on these, and so on."""
        matters, newest = controlled.copy(), controlled
        for _ in range(_ROUNDS):
            newest = self._bearing_directly(matters, newest, inputs & ~matters)
            matters |= newest
            if not newest.any() or matters[inputs].all():
                break
        return matters

    def _bearing_directly(self, known: Array, affected: Array, candidates: Array) -> Array:
        found, states = np.zeros(len(known), bool), self._before[:, known]
        changes = (self._after - self._before)[:, np.flatnonzero(affected)[:: 1 + affected.sum() // _MOST_TARGETS]]
        left = residuals(states, self._actions, self._ages, np.hstack([self._outcomes, bounded(changes)]))
        # An input may count only together with an action, as a price does, or with a state, as a goal does.
        partners = np.hstack([np.ones((len(left), 1)), self._actions[:, :8], states[:, :: 1 + states.shape[1] // 8]])
        before, after = self._before[:, candidates], self._after[:, candidates]
        effects = products_of(left, partners)[:, : max(9, int(_MOST_PRODUCTS / (3 * before.size + 1)))]
        for form in (after, bounded(before**2), before):
            sizes, errors = _correlations(form, effects)
            found[candidates] |= _is_sure(sizes, errors).any(axis=1)
        # Many inputs may each bear a little on the reward, and then none can be told from the rest.
        weak = (sizes / errors)[~found[candidates], : 1 + min(8, self._actions.shape[1])] ** 2
        if len(weak) >= 8 and weak.mean() > 1.1 + 8 / len(weak) ** 0.5 and left[:, 0].var() > 10 * _LEAST_SHARE:
            return candidates
        return found


def _correlations(left: Array, right: Array) -> tuple[Array, Array]:
    """The mean product of each two columns, and its standard error."""
    sums, squares = np.zeros((2, left.shape[1], right.shape[1]))
    for one, other in zip(np.split(left, _BLOCKS), np.split(right, _BLOCKS), strict=True):
        means = one.T @ other / len(one)
        sums, squares = sums + means, squares + means**2
    mean = sums / _BLOCKS
    return mean, np.sqrt((squares / _BLOCKS - mean**2).clip(1e-18) / (_BLOCKS - 1))


def _is_sure(sizes: Array, errors: Array) -> Array:
    return (np.abs(sizes) > _SURE * errors) & (sizes**2 > _LEAST_SHARE)
