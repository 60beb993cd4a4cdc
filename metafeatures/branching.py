"""Many futures from each of some exact states."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from metafeatures.protocol import Allowance, Array, Probeable
from metafeatures.restoring import REWARD, TERMINATED, OutOfAllowanceError, Restorer
from metafeatures.walking import ANCHORS, Anchor, Walk, random_action

ROLLOUT_STEPS = 20
_DRAWS, _MORE_DRAWS, _ROLLOUTS = 6, 26, 4  # for each action
_MOST_ACTIONS = 5
_ORDERLY_STEPS = 4  # after which the difference that an action made may be lost in chaos
_FEWEST_ANCHORS, _LATER_ANCHORS = 4, 16
_MOST_NUMBERS = 10_000_000


class Fan(NamedTuple):
    """One step from one state. The arrays are actions × draws."""

    observation: Array
    outcomes: Array  # × (the next observation, then whether it terminated)
    rewards: Array


class Rollouts(NamedTuple):
    """From one state. Every first action meets the same later actions and noise."""

    rewards: Array  # first actions × rollouts × steps
    changed: Array  # this and the rest have an entry for each input
    moved: Array  # whether the first action made a difference to it
    consistency: Array  # of that difference over the rollouts: 1 if it is always the same, and about 0 for chance


@dataclass(frozen=True)
class Branches:
    """An empty list was not measured, for `reason`."""

    fans: list[Fan] = field(default_factory=list)
    next_fans: list[Fan | None] = field(default_factory=list)  # one step on; None where the episode ended
    rollouts: list[Rollouts] = field(default_factory=list)
    method: str | None = None
    reason: str = "the budget was too small to branch from enough states"

    def only(self, inputs: Array) -> Branches:
        """The fans, as if there were no other inputs."""
        kept = np.append(inputs, True)

        def narrowed(fan: Fan) -> Fan:
            return Fan(fan.observation[inputs], fan.outcomes[..., kept], fan.rewards)

        following = [fan and narrowed(fan) for fan in self.next_fans]
        return Branches(list(map(narrowed, self.fans)), following, [], self.method, self.reason)


def branch(task: Probeable, walk: Walk, rng: np.random.Generator, allowance: Allowance, counted: bool) -> Branches:
    """`counted` says that the walk has already given the entropy, so that fewer branches will do."""
    actions = min(_MOST_ACTIONS, math.prod(levels or _MOST_ACTIONS for levels in task.action_levels.tolist()))
    count = max(_FEWEST_ANCHORS, _MOST_NUMBERS // (actions * _DRAWS * len(walk.levels)))
    count = min(count, ANCHORS // 2 if counted else ANCHORS)
    affordable = min(allowance.steps_left, allowance.seconds_left / walk.step_seconds)
    if affordable < 3 * _FEWEST_ANCHORS * actions * _DRAWS:
        return Branches()
    restorer = Restorer(task, allowance.share(0.6))
    try:
        restorer.choose_method(walk, rng, count, (count + 2 * _LATER_ANCHORS) * actions * _DRAWS)
    except OutOfAllowanceError:
        return Branches()
    if not restorer.method:
        return Branches(reason="the environment can be neither copied nor replayed from a seed")
    thorough, later = walk.discrete & (not counted), restorer.anchors[:_LATER_ANCHORS]
    fans = _while_allowed(filter(None, (_fan(restorer, anchor, rng, thorough) for anchor in restorer.anchors)))
    restorer.allowance = allowance.share(0.6)
    rollouts = _while_allowed(_rollouts(restorer, anchor, rng) for anchor in later)
    restorer.allowance = allowance
    next_fans = _while_allowed(_next_fans(restorer, later, rng))
    return Branches(fans, next_fans, rollouts, restorer.method)


def _while_allowed[T](samples: Iterator[T]) -> list[T]:
    taken = []
    with suppress(OutOfAllowanceError):
        for sample in samples:
            taken.append(sample)
    return taken if len(taken) >= _FEWEST_ANCHORS else []


def _some_actions(task: Probeable, rng: np.random.Generator) -> list[Array]:
    distinct: set[tuple[float, ...]] = set()
    for _ in range(6 * _MOST_ACTIONS):
        if len(distinct) < _MOST_ACTIONS:
            distinct.add(tuple(random_action(task, rng)))
    return [np.array(action) for action in sorted(distinct)]


def _futures(restorer: Restorer, anchor: Anchor, actions: list[Array], seeds: Array, steps: int) -> list[list[Array]]:
    def future(action: Array, seed: int) -> Array:
        restorer.restore(anchor)
        return restorer.play(seed, steps, action)

    return [[future(action, seed) for seed in row] for action, row in zip(actions, seeds.tolist(), strict=True)]


def _fan(restorer: Restorer, anchor: Anchor, rng: np.random.Generator, thorough: Array) -> Fan | None:
    """None where replays drift, which would pass for chance. It draws more where a `thorough` input shows chance."""
    observation, actions = restorer.restore(anchor), _some_actions(restorer.task, rng)

    def draw(actions: list[Array], seeds: Array) -> Array:
        return np.array(_futures(restorer, anchor, actions, seeds, 1))[:, :, 0]

    drawn = draw(actions, seeds := rng.integers(2**31, size=(len(actions), _DRAWS)))
    differs = (drawn[..., :REWARD] != drawn[:, :1, :REWARD]).any(axis=1)
    varied = np.flatnonzero(differs.any(axis=1))[:1]
    if (
        len(varied)
        and anchor.saved is None
        and not np.array_equal(draw([actions[varied[0]]], seeds[varied]), drawn[varied])
    ):
        return None
    if (differs & thorough).any():
        drawn = np.hstack([drawn, draw(actions, rng.integers(2**31, size=(len(actions), _MORE_DRAWS)))])
    return Fan(observation, np.dstack([drawn[..., :REWARD], drawn[..., TERMINATED]]), drawn[..., REWARD])


def _next_fans(restorer: Restorer, anchors: list[Anchor], rng: np.random.Generator) -> Iterator[Fan | None]:
    for successor in map(restorer.successor, anchors):
        if successor is None:
            yield None
        elif fan := _fan(restorer, successor, rng, thorough=np.zeros(1, bool)):
            yield fan


def _rollouts(restorer: Restorer, anchor: Anchor, rng: np.random.Generator) -> Rollouts:
    start = restorer.restore(anchor)
    actions = _some_actions(restorer.task, rng)
    seeds = np.tile(rng.integers(2**31, size=_ROLLOUTS), (len(actions), 1))
    futures = _futures(restorer, anchor, actions, seeds, ROLLOUT_STEPS)
    rewards = [[np.pad(future[:, REWARD], (0, ROLLOUT_STEPS - len(future))) for future in row] for row in futures]
    changed, moved = np.zeros((2, len(start)), bool)
    for first, *others in zip(*futures, strict=True):
        changed |= (first[:, :REWARD] != start).any(axis=0)
        for other in others:
            moved |= (first[: len(other), :REWARD] != other[: len(first), :REWARD]).any(axis=0)
    steps = min(_ORDERLY_STEPS, *(len(future) for row in futures for future in row))
    early = np.array([[future[:steps, :REWARD] for future in row] for row in futures])
    differences = early - early[:1]
    unit = np.abs(differences).max(axis=(0, 1, 2))
    between, residual = (each.sum(axis=0) for each in mean_squares(differences / np.where(unit > 0, unit, 1)))
    consistency = (between - residual) / np.where(unit > 0, between + residual, np.nan)
    return Rollouts(np.array(rewards), changed, moved, consistency)


def mean_squares(values: Array) -> tuple[Array, Array]:
    """Between first actions and left over, in a two-way analysis of the first two axes: actions × rollouts."""
    (actions, rollouts), effects = values.shape[:2], values.mean(axis=1, keepdims=True) - values.mean(axis=(0, 1))
    residuals, freedom = values - values.mean(axis=0) - effects, max(actions - 1, 1)
    between = rollouts * (effects**2).sum(axis=(0, 1)) / freedom
    return between, (residuals**2).sum(axis=(0, 1)) / (freedom * (rollouts - 1))
