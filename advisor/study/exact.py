"""A policy on a task with a known table and no ending, judged without sampling."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
lazy from scipy.sparse import csr_array

from advisor.evaluation.validating import action_values
from advisor.learners import LEARNERS
from advisor.policies.policy import Policy
from advisor.tasks.handle import EnvHandle
from knowledge_base.scores import Array

GAMMA = 0.9
_SWEEPS = 120


class Solved(NamedTuple):
    moves: csr_array  # (states × actions) × states
    rewards: Array  # states × actions

    def values(self, probabilities: Array | None = None) -> Array:
        """Of each action, under a policy or else the optimal one."""
        values = self.rewards
        for _ in range(_SWEEPS):
            following = values.max(axis=1) if probabilities is None else (probabilities * values).sum(axis=1)
            values = self.rewards + GAMMA * (self.moves @ following).reshape(values.shape)
        return values

    def worth(self, probabilities: Array) -> float:
        return float((probabilities * self.values(probabilities)).sum(axis=1).mean())


def judged_exactly(handle: EnvHandle, policy: Policy) -> dict[str, float]:
    """At GAMMA. Errors are root mean squares, in units of the mean gap between the best action and the next."""
    mdp, optimal, random = _solved(handle)
    learned, best = action_values(policy, np.arange(len(optimal))), optimal.max(axis=1)
    greedy = learned == learned.max(axis=1, keepdims=True)
    score = (mdp.worth(greedy / greedy.sum(axis=1, keepdims=True)) - random) / (best.mean() - random)
    if not LEARNERS[policy.design.learner].outputs_values:
        return {"exact_score": score}
    errors = (learned - optimal) / np.mean(best - np.sort(optimal)[:, -2])
    value_error, gap_error = np.sqrt([np.mean(errors**2), errors.var(axis=1).mean()])
    return {"exact_score": score, "value_error": value_error, "gap_error": gap_error}


@lru_cache(1)
def _solved(handle: EnvHandle) -> tuple[Solved, Array, float]:
    assert handle.dynamics and handle.dynamics.table
    table = handle.dynamics.table()
    pairs = [outcomes for state in sorted(table) for outcomes in table[state].values()]
    row, chance, following, reward, _ = np.array([(i, *each) for i, pair in enumerate(pairs) for each in pair]).T
    moves = csr_array((chance, (row.astype(int), following.astype(int))), shape=(len(pairs), len(table)))
    mdp = Solved(moves, np.bincount(row.astype(int), chance * reward).astype(float).reshape(len(table), -1))
    return mdp, mdp.values(), mdp.worth(np.full_like(mdp.rewards, 1 / mdp.rewards.shape[1]))
