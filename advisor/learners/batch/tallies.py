"""A model of the task over cells, from counts of what followed what, and dynamic programming on it.

Each tiling is a model of its own. Cells and pairs are named by their places in a gridded approximator's weights.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from advisor.approximators.fitting import features_at
from advisor.approximators.interface import Model
from advisor.kernels import Bools, Doubles, Ints, kernel
from advisor.learners.experience import Transitions

_TOLERANCE = 1e-9  # of the largest change in a sweep, as a share of the largest value
_WORK_PER_CALL = 20_000_000


class Tally(NamedTuple):
    """One entry for each pair and successor, in order."""

    keys: Ints  # pair × (size + 1) + the next cell, or + size for termination
    counts: Doubles
    rewards: Doubles  # summed
    legal: Bools  # for each weight: whether its action was ever allowed in its cell

    def pairs_and_successors(self) -> tuple[Ints, Ints]:
        return np.divmod(self.keys, len(self.legal) + 1)


class Mdp(NamedTuple):
    """Over the cells in which something was tried, numbered from 0. The one after the last is termination."""

    cells: Ints
    pairs: Ints
    first_pairs: Ints  # of each cell
    first_outcomes: Ints  # of each pair
    successors: Ints
    probabilities: Doubles
    rewards: Doubles  # of each pair, the mean
    tries: Doubles


def tallied(
    earlier: Tally | None,
    model: Model,
    outputs: int,
    rows: Transitions,
    choices: Ints,
    counts: Doubles,
    pause: Callable[[], object],
) -> Tally:
    size = len(model.weights)
    here, ahead = (
        features_at(model, x, outputs, 0, pause)[1].astype(np.int64) for x in (rows.inputs, rows.next_inputs)
    )
    tally = earlier or Tally(np.zeros(0, np.int64), np.zeros(0), np.zeros(0), np.full(size, not rows.allowed.shape[1]))
    legal, old_keys, parts = tally.legal.copy(), [tally.keys], [(tally.counts, tally.rewards)]
    for tiling in range(here.shape[1]):
        pause()
        for action in range(rows.allowed.shape[1]):
            legal[here[rows.allowed[:, action], tiling] + action] = True
        keys = (here[:, tiling] + choices) * (size + 1) + np.where(rows.terminal, size, ahead[:, tiling])
        keys, *sums = _summed(keys, counts, counts * rows.rewards)
        old_keys.append(keys)
        parts.append((sums[0], sums[1]))
    keys, totals, rewards = _summed(np.concatenate(old_keys), *map(np.concatenate, zip(*parts, strict=True)))
    return Tally(keys[totals > 0], totals[totals > 0], rewards[totals > 0], legal)


def _summed(keys: Ints, counts: Doubles, rewards: Doubles) -> tuple[Any, Any, Any]:
    distinct, places = np.unique(keys, return_inverse=True)
    return distinct, np.bincount(places, counts), np.bincount(places, rewards)


def as_mdp(tally: Tally, outputs: int) -> Mdp:
    """A step into a cell where nothing was tried counts as staying."""
    sources, targets = tally.pairs_and_successors()
    pairs, first_outcomes, pair_of = np.unique(sources, return_index=True, return_inverse=True)
    cells, first_pairs, cell_of = np.unique(pairs - pairs % outputs, return_index=True, return_inverse=True)
    known = np.append(cells, len(tally.legal))
    found, tries = np.searchsorted(known, targets), np.bincount(pair_of, tally.counts)
    return Mdp(
        cells,
        pairs,
        np.append(first_pairs, len(pairs)),
        np.append(first_outcomes, len(sources)),
        np.where(known[found] == targets, found, cell_of[pair_of]),
        tally.counts / tries[pair_of],
        np.bincount(pair_of, tally.rewards) / tries,
        tries.astype(float),
    )


def solve(
    mdp: Mdp, gamma: float, floors: Doubles, start: Doubles, sweeps: int, rounds: int, pause: Callable[[], object]
) -> tuple[Doubles, bool]:
    """Each pair's value, and whether they settled. A cell's value is never below its floor.

    A round improves the policy, and then evaluates it for the rest of its `sweeps`. With one, it is value iteration.
    """
    values, policy = np.append(start, 0.0), np.zeros(len(mdp.cells), np.int64)
    pair_values, each_call = np.zeros(len(mdp.pairs)), max(1, _WORK_PER_CALL // (len(mdp.successors) * sweeps))
    for first in range(0, rounds, each_call):
        pause()
        if iterate(mdp, gamma, floors, values, pair_values, policy, sweeps, min(each_call, rounds - first)):
            return pair_values, True
    return pair_values, False


@kernel
def iterate(
    mdp: Mdp,
    gamma: float,
    floors: Doubles,
    values: Doubles,
    pair_values: Doubles,
    policy: Ints,
    sweeps: int,
    rounds: int,
) -> bool:
    """In place, so that each backup uses the newest values."""
    for _ in range(rounds):
        for sweep in range(sweeps):
            change = largest = 0.0
            for cell in range(len(policy)):
                first, end = mdp.first_pairs[cell], mdp.first_pairs[cell + 1]
                best = -np.inf
                for pair in range(policy[cell] if sweep else first, policy[cell] + 1 if sweep else end):
                    total, outcome = 0.0, np.uint64(mdp.first_outcomes[pair])
                    while outcome < np.uint64(mdp.first_outcomes[pair + 1]):
                        total += mdp.probabilities[outcome] * values[np.uint64(mdp.successors[outcome])]
                        outcome += np.uint64(1)
                    pair_values[pair] = mdp.rewards[pair] + gamma * total
                    if pair_values[pair] > best:
                        best, policy[cell] = pair_values[pair], pair
                best = max(best, floors[cell])
                change, largest, values[cell] = max(change, abs(best - values[cell])), max(largest, abs(best)), best
            if change <= _TOLERANCE * largest:
                if sweep == 0:
                    return True
                break
    return False
