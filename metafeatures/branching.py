"""Many next states from one exact state, reached through a copy or a replay. Either is checked before it is trusted."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from metafeatures.protocol import Allowance, Array, Probeable
from metafeatures.walking import ANCHORS, Anchor, Walk, action_stream, random_action

_DRAWS, _DISCRETE_DRAWS = 8, 16  # for each action
_MOST_ACTIONS = 6
_FEWEST_ANCHORS = 4
_MOST_REPLAY_STEPS = 40_000
_MOST_NUMBERS = 10_000_000
_CHECK_STEPS = 4

Restore = Callable[[Anchor], None]


@dataclass(frozen=True)
class Branches:
    """For each anchor, an array of actions × draws × (the next observation, then whether it terminated)."""

    outcomes: list[Array]
    method: str | None = None
    reason: str | None = None  # why there are none


class _OutOfAllowanceError(Exception):
    pass


def branch(task: Probeable, walk: Walk, rng: np.random.Generator, allowance: Allowance) -> Branches:
    def step(action: Array) -> Array:
        if allowance.exhausted:
            raise _OutOfAllowanceError
        allowance.spend(1)
        observation, _, terminated, truncated = task.step(action)
        return np.append(observation, [terminated, truncated])

    def replay(anchor: Anchor) -> None:
        _replay(task, step, anchor.seed, anchor.step)

    draws = _DISCRETE_DRAWS if walk.levels.all() else _DRAWS
    actions = min(_MOST_ACTIONS, math.prod(levels or _MOST_ACTIONS for levels in task.action_levels.tolist()))
    count = min(ANCHORS, max(_FEWEST_ANCHORS, _MOST_NUMBERS // (actions * draws * len(walk.levels))))
    copied = [anchor for anchor in walk.anchors if anchor.saved is not None][: count if task.cheap_to_copy else 12]
    early = _early_anchors(walk, rng, count, depth=2 * _MOST_REPLAY_STEPS // (count * actions * draws))
    methods: dict[str, tuple[Restore, list[Anchor]]] = {
        "copies": (lambda anchor: task.load(anchor.saved), copied),
        "replay": (replay, early),
    }
    outcomes: list[Array] = []
    used = None
    try:
        for method, (restore, anchors) in methods.items() if task.cheap_to_copy else reversed(methods.items()):
            if anchors and all(_restores(task, step, restore, anchor, method == "copies") for anchor in anchors[:3]):
                used = method
                for anchor in anchors:
                    outcomes.append(_fan_out(task, step, restore, anchor, draws, rng))
                break
        else:
            return Branches([], reason="the environment can be neither copied nor replayed from a seed")
    except _OutOfAllowanceError:
        if len(outcomes) < _FEWEST_ANCHORS:
            return Branches([], reason="the budget was too small to branch from enough states")
    return Branches(outcomes, used)


def _early_anchors(walk: Walk, rng: np.random.Generator, count: int, depth: int) -> list[Anchor]:
    """A replay pays for every step up to its anchor, so these lie early in their episodes."""
    states = [(episode.seed, step) for episode in walk.episodes for step in range(min(episode.length, depth))]
    return [Anchor(*states[int(i)], None) for i in rng.choice(len(states), count)]


def _replay(task: Probeable, step: Callable[[Array], Array], seed: int, steps: int) -> None:
    """Actions are drawn under the mask as it is now, so they stay legal where the episode does not repeat."""
    rng = action_stream(seed)
    task.reset(seed)
    for _ in range(steps):
        if step(random_action(task, rng))[-2:].any():
            task.reset(seed)
            return


def _restores(task: Probeable, step: Callable[[Array], Array], restore: Restore, anchor: Anchor, copies: bool) -> bool:
    """Whether the same actions and randomness lead the same way each time, and a copy goes as its original does."""

    def onward() -> Array:
        task.reseed(0)
        rng = np.random.default_rng(0)
        seen = [step(random_action(task, rng))]
        while len(seen) < _CHECK_STEPS and not seen[-1][-2:].any():
            seen.append(step(random_action(task, rng)))
        return np.array(seen)

    if copies:
        _replay(task, step, anchor.seed, _CHECK_STEPS)
        anchor = anchor._replace(saved=task.save())
        if anchor.saved is None:
            return False
    else:
        restore(anchor)
    original = onward()
    for _ in range(2):
        restore(anchor)
        if not np.array_equal(original, onward()):
            return False
    return True


def _fan_out(
    task: Probeable,
    step: Callable[[Array], Array],
    restore: Restore,
    anchor: Anchor,
    draws: int,
    rng: np.random.Generator,
) -> Array:
    restore(anchor)
    distinct = dict.fromkeys(tuple(random_action(task, rng)) for _ in range(8 * _MOST_ACTIONS))
    outcomes = []
    for action in list(distinct)[:_MOST_ACTIONS]:
        for _ in range(draws):
            restore(anchor)
            task.reseed(int(rng.integers(2**31)))
            outcomes.append(step(np.array(action))[:-1])
    return np.array(outcomes).reshape(-1, draws, len(outcomes[0]))
