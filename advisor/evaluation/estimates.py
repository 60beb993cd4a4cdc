"""A policy's return, estimated from a log.

Fitted Q evaluation by least squares, with Q(s, a) = V(s) + A(s, a), where A is 0 at the policy's own action. The policy
then earns what the log earned, less the sum of A over an episode's steps. Since A accounts for every step on which the
log did otherwise, errors can be summed along logged episodes, as in LSTD(λ), and so a poor V does little harm.
"""

from copy import deepcopy
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
lazy from scipy.special import stdtrit

from advisor.data.dataset import Dataset
from advisor.envs.actions import action_levels, action_units
from advisor.kernels import Bools, BoolTable, Doubles, DoubleTable, FloatTable, kernel
from advisor.learners.log_steps import Steps, add_later_rows
from advisor.learners.logged.critic import Critic
from advisor.policies.acting import Actor, choose_action
from advisor.policies.policy import Policy

FITTED_Q, DOUBLY_ROBUST = "fitted-q-evaluation", "doubly-robust"
MOST_ROWS = 60_000
_LAMBDA, _BLOCKS, _DRAWS = 0.85, 20, 8
_MOST_INPUTS, _RANDOM_FEATURES, _ROWS_FOR_A_FEATURE, _MOST_PARTS = 128, 96, 40, 6
_RIDGE, _ADVANTAGE_RIDGE = 0.3, 1.0  # in rows
_FIRST_FEATURES, _FEWEST_AGREEING = 2, 30
_ENDLESS_GAMMA = 0.995
_BIAS = 0.3  # of all that A adds and takes away: the interval's allowance for what the features cannot show


@dataclass(frozen=True)
class Estimate:
    mean_return: float
    ci95: tuple[float, float]
    logged_return: float
    method: str
    gain_ci95: tuple[float, float]  # of the difference from the log's return, which has less noise
    unsupported: float  # the share of steps on which the log says nothing of the policy's action
    episodes: int  # that it rests on

    @property
    def gain(self) -> float:
        return self.mean_return - self.logged_return

    def to_data(self) -> dict[str, object]:
        return dict(vars(self))


class Fold(NamedTuple):
    """Steps, with a critic that was fitted to others."""

    steps: Steps
    critic: Critic


class Estimator:
    """What does not depend on the policy is computed once."""

    def __init__(self, whole: Dataset, folds: list[Fold]) -> None:
        self._folds, self._returns = folds, whole.returns[whole.episodes[np.diff(whole.episodes, prepend=-1) != 0]]
        self._horizon = int(whole.ages.max()) + 1
        self._gamma = 1 - 0.05 / self._horizon if whole.terminated.any() else _ENDLESS_GAMMA
        lows, highs = min(whole.rewards.min(), 0), max(whole.rewards.max(), 0)
        ending = whole.rewards[whole.terminated]
        going = whole.rewards[~whole.terminated] if not whole.terminated.all() else np.zeros(1)
        self._bounds = (
            (self._horizon * lows, self._horizon * highs)
            if not len(ending)
            else (self._horizon * min(going.min(), 0) + lows, self._horizon * max(going.max(), 0) + highs)
        )
        self._rewards, self._ages = self._joined("rewards"), self._joined("ages")
        self._ends = self._joined("terminated") | (self._ages + 1 == self._horizon)
        self._is_known = self._joined("has_next") | self._ends
        self._links = (self._gamma * _LAMBDA * self._joined("continues")).astype(np.float32)
        self._shares = 1 / self._joined("lengths")  # of an episode
        self._blocks = np.concatenate([fold.steps.log.pieces for fold in folds])
        self._blocks = self._blocks * min(_BLOCKS, self._blocks.max() + 1) // (self._blocks.max() + 1)
        self._left = self._time_left(self._ages)
        self._states, self._next_states = self._state_features()
        self._changes = self._summed(self._states - self._gamma * self._next_states)
        self._grams = self._products(self._states, self._changes)

    def estimate(self, policy: Policy, unsupported: float = 0.0) -> Estimate:
        deviations, matches = self._deviations(policy)
        size, systems = self._states.shape[1], self._systems(deviations)
        # First every row, and then all but one block in turn: the jackknife.
        kept = np.arange(-1, self._blocks.max() + 1)[:, None] != self._blocks
        episodes, logged, totals = kept @ self._shares, kept @ self._rewards, kept @ deviations.astype(float)

        def fitted(features: int) -> tuple[Estimate, DoubleTable, float]:
            count = size + features
            weights = np.linalg.solve(systems[:, :count, :count], systems[:, :count, -1:])[..., 0]
            gains = -(totals[:, :features] * weights[:, size:]).sum(axis=1)
            # Gains and losses cancel in the estimate, but their errors need not.
            bias = _BIAS * float(np.abs(deviations[:, :features] @ weights[0, size:]).sum() / episodes[0])
            found = self._summary(FITTED_Q, (logged + gains) / episodes, logged / episodes, unsupported, bias)
            return found, np.pad(weights[0], (0, deviations.shape[1] - features)), bias

        # Where few episodes cannot pin down all of A, its first features do better alone.
        (found, weights, bias), simple = fitted(deviations.shape[1]), fitted(_FIRST_FEATURES)
        if np.ptp(found.gain_ci95) > 4 * np.ptp(simple[0].gain_ci95):
            found, weights, bias = simple
        if corrected := self._corrections(deviations, matches, weights, kept):
            robust = self._summary(DOUBLY_ROBUST, corrected[0], logged / episodes, unsupported, corrected[1] * bias)
            return robust if np.ptp(robust.ci95) <= 2 * np.ptp(found.ci95) else found
        return found

    def _joined(self, name: str) -> np.ndarray:
        return np.concatenate([getattr(fold.steps.log, name) for fold in self._folds])

    def _time_left(self, ages: np.ndarray) -> FloatTable:
        return ((1 - self._gamma ** (self._horizon - ages)) / (1 - self._gamma**self._horizon)).astype(np.float32)[
            :, None
        ]

    def _state_features(self) -> tuple[FloatTable, FloatTable]:
        """The critic's value, the inputs and random functions of them, and the time that is left."""
        sides = [
            (
                np.vstack([getattr(fold.steps, name) for fold in self._folds]),
                np.concatenate([fold.critic.values(getattr(fold.steps, name)) for fold in self._folds])[:, None],
            )
            for name in ("inputs", "next_inputs")
        ]
        (seen, values), rng = sides[0], np.random.default_rng(0)
        most, width = max(2, len(seen) // _ROWS_FOR_A_FEATURE), seen.shape[1]
        mixing = rng.normal(size=(width, min(_RANDOM_FEATURES, most // 2))) / np.sqrt(max(seen.var(axis=0).sum(), 1e-9))
        offsets = rng.normal(size=mixing.shape[1]) - seen.mean(axis=0) @ mixing
        shown = np.argsort(-seen.var(axis=0), kind="stable")[: min(_MOST_INPUTS, most // 2)]
        self._values = (values - values.mean()) / (values.std() or 1)
        tables = []
        for (inputs, own), left in zip(sides, (self._left, self._time_left(self._ages + 1)), strict=True):
            own = np.hstack([np.ones_like(own), (own - values.mean()) / (values.std() or 1)])
            random = np.maximum(inputs @ mixing.astype(np.float32) + offsets.astype(np.float32), 0)
            timed = [own * left, own * left**2, own * np.sqrt(left), own[:, 1:] ** 2 / 2]
            tables.append(np.hstack([30 * np.hstack([own, *timed]), inputs[:, shown], random], dtype=np.float32))
        return tables[0] * self._is_known[:, None], tables[1] * (self._is_known & ~self._ends)[:, None]

    def _deviations(self, policy: Policy) -> tuple[FloatTable, Doubles]:
        """The features of A, each 0 where the log did as the policy would. Also how likely the policy was to do so."""
        features = np.vstack([_expected_differences(policy, fold) for fold in self._folds])
        matches, main = 1 - features[:, 0].astype(float), features[:, 1:3]
        features = np.hstack([features[:, 1:], main * self._left, main * self._values.clip(-3, 3)])
        sizes = np.sqrt((features**2).mean(axis=0))
        return (features * self._is_known[:, None] / np.where(sizes > 0, sizes, 1)).astype(np.float32), matches

    def _summed(self, values: FloatTable) -> FloatTable:
        add_later_rows(values := np.array(values, np.float32, order="C"), self._links)
        return values

    def _products(self, left: FloatTable, right: FloatTable) -> np.ndarray:
        """For each block."""
        blocks = (self._blocks == block for block in range(self._blocks.max() + 1))
        return np.array([left[rows].T.astype(float) @ right[rows].astype(float) for rows in blocks])

    def _systems(self, deviations: FloatTable) -> np.ndarray:
        """The equations for the weights of V and then of A, from all blocks and from all but each one."""
        unit = float(np.abs(self._rewards).max()) or 1.0
        sums = self._summed(np.column_stack([deviations, self._rewards * self._is_known / unit]))
        top = np.concatenate([self._grams, self._products(self._states, sums)], axis=2)
        systems = np.concatenate([top, self._products(deviations, np.hstack([self._changes, sums]))], axis=1)
        systems = systems.sum(axis=0) - np.concatenate([0 * systems[:1], systems])
        ridge = np.diag([_RIDGE] * self._states.shape[1] + [_ADVANTAGE_RIDGE] * deviations.shape[1])
        return np.concatenate([systems[..., :-1] + ridge, unit * systems[..., -1:]], axis=2)

    def _corrections(
        self, deviations: FloatTable, matches: Doubles, weights: Doubles, kept: BoolTable
    ) -> tuple[Doubles, float] | None:
        """The weighted doubly robust estimate (Thomas and Brunskill 2016), where whole episodes have probabilities.

        Also the share of the steps at which too few episodes agree with the policy to correct anything.
        """
        probabilities, is_first = self._joined("probabilities"), self._ages == 0
        is_whole = np.array_equal(is_first[1:], ~self._joined("continues")[:-1]) and is_first[0]
        if not (probabilities.size and is_whole and action_levels(self._folds[0].steps.log.action_space).all()):
            return None
        of_values, of_advantages = np.split(weights, [self._states.shape[1]])
        values, episodes = self._states @ of_values, np.cumsum(is_first) - 1
        errors = self._rewards + self._next_states @ of_values - values - deviations @ of_advantages
        logarithms = np.cumsum(steps := np.log(np.maximum(matches, 1e-30) / probabilities[:, 0]))
        ratios = np.exp(np.minimum(logarithms - (logarithms - steps)[is_first][episodes], 300)).round(20)
        is_last, found = np.append(is_first[1:], True), []
        for rows in kept:  # an episode that is over keeps its last ratio
            over = np.cumsum(np.bincount(self._ages + 1, ratios * is_last * rows, self._horizon + 1))[:-1]
            totals = np.bincount(self._ages, ratios * rows, self._horizon) + over
            by_age = np.bincount(self._ages, ratios * rows * errors, self._horizon)
            # Where no episode still agrees with the policy, the fitted values stand alone.
            found.append(values[is_first & rows].mean() + (by_age / np.where(totals > 0, totals, np.inf)).sum())
        sums, squares = (np.bincount(self._ages, ratios**power) for power in (1, 2))
        return np.array(found), float((sums**2 <= _FEWEST_AGREEING * squares)[self._ages].mean())

    def _summary(self, method: str, ours: Doubles, logged: Doubles, unsupported: float, bias: float) -> Estimate:
        """From the jackknife. These episodes' luck shows in how far their return is from the whole log's."""
        blocks, whole = len(ours) - 1, float(self._returns.mean())
        (variance, shared), (_, of_log) = np.cov(ours[1:], logged[1:], bias=True) * (blocks - 1)
        slope = float(np.clip(shared / of_log, 0, 1)) if of_log > 0 else 1.0
        fitted = ours[0] - slope * (logged[0] - whole)
        mean = float(np.clip(fitted, *self._bounds))
        own = max(variance - 2 * slope * shared + slope**2 * of_log, 0)
        of_whole = self._returns.var(ddof=1) / len(self._returns) if len(self._returns) > 1 else of_log
        reach = max(self._returns.std(), abs(mean - whole), np.sqrt(self._horizon) * self._rewards.std())
        bias += abs(fitted - mean) + 2 * unsupported * reach

        def around(centre: float, variance: float) -> tuple[float, float]:
            margin = float(np.hypot(stdtrit(blocks - 1, 0.975) * np.sqrt(variance), bias))
            return centre - margin, centre + margin

        low, high = np.clip(around(mean, own + slope**2 * of_whole), *self._bounds).tolist()
        gains = around(mean - whole, own + (1 - slope) ** 2 * of_whole)
        return Estimate(mean, (low, high), whole, method, gains, unsupported, round(float(self._shares.sum())))


def actions_of(policy: Policy, log: Dataset, seed: int = 0) -> DoubleTable:
    """In the user's units, for each row by itself."""
    adapter = deepcopy(policy.actor.adapter)
    actor = policy.actor._replace(adapter=adapter, rng=np.random.default_rng(seed))
    masks = log.masks if log.masks.size else np.ones((1, adapter.decoder.levels.sum()), bool)
    actions = np.zeros(log.actions.shape)
    act_on_rows(actor, np.ascontiguousarray(log.observations), np.ascontiguousarray(masks), actions)
    offset, gain, low, high, is_whole = action_units(policy.interface.actions).reshape(-1, 5).T
    actions = np.clip(offset + gain * actions, low, high)
    return np.where(is_whole, np.rint(actions), actions)


def are_same(actions: DoubleTable, others: DoubleTable) -> Bools:
    """But for rounding."""
    return np.isclose(actions, others, rtol=1e-6, atol=1e-9).all(axis=1)


def _expected_differences(policy: Policy, fold: Fold) -> FloatTable:
    """A policy that samples also differs from itself, which is no departure from it."""
    log = fold.steps.log
    if not policy.stochastic:
        return _differences(fold, log.actions, actions_of(policy, log))
    draws = [actions_of(policy, log, seed) for seed in range(_DRAWS + 1)]
    found = np.mean([_differences(fold, log.actions, own) for own in draws], axis=0)
    found[:, 1:] -= np.mean([_differences(fold, *pair) for pair in pairwise(draws)], axis=0)[:, 1:]
    return found


def _differences(fold: Fold, logged: DoubleTable, own: DoubleTable) -> FloatTable:
    """Whether the actions differ, the critic's opinion of that, how far apart they are, and in which direction."""
    (steps, critic), differs = fold, ~are_same(logged, own)
    opinion = critic.advantages(steps.inputs, logged) - critic.advantages(steps.inputs, own)
    gaps = (logged - own) / critic.codes.deviation
    distance = np.sqrt((gaps**2).mean(axis=1))
    is_choice = all(len(values) for values in critic.codes.values)
    sizes = [differs, distance] if is_choice else [distance**2, distance]
    return np.column_stack([differs, opinion, *sizes, gaps[:, :_MOST_PARTS]]).astype(np.float32)


@kernel
def act_on_rows(actor: Actor, observations: DoubleTable, masks: BoolTable, actions: DoubleTable) -> None:
    for row in range(len(actions)):
        choose_action(actor, observations[row], masks[row % len(masks)], first=True)
        for part in range(actions.shape[1]):
            actions[row, part] = actor.adapter.decoder.action[part]
