"""A part of the action changes nothing, or two actions are the same."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, combinations, pairwise, zip_longest

import numpy as np

from advisor.diagnosis.evidence import CannotTellError, Evidence, Finding
from advisor.evaluation.playing import Episode, Player
from advisor.kernels import Doubles
from metafeatures import Allowance

KIND = "dead-action"
_MOST_PAIRED, _MOST_PARTS = 12, 64  # beyond so many values, only neighbours are compared
_FEWEST_CHANGES, _ENOUGH_CHANGES = 60, 1500

type Change = Callable[[Doubles], Doubles]


def check(evidence: Evidence) -> Iterator[Finding]:
    """Episodes are replayed with some actions changed, until the first difference."""
    player, space = evidence.player, evidence.player.task.interface.actions
    episodes = list(filter(None, chain(*zip_longest(evidence.own, evidence.random))))
    allowance = evidence.share(0.8)
    if allowance.exhausted or not _replays_alike(player, episodes[0], lambda action: action, allowance.up_to(30))[0]:
        raise CannotTellError
    for part, levels in enumerate(player.action_levels.tolist()[:_MOST_PARTS]):
        name, can_vary = space.name_of(part), space.low[part] < space.high[part]
        if not can_vary:
            continue
        if count := _changes_in_vain(player, episodes, partial(_shifted, part, levels), allowance):
            yield Finding(
                KIND,
                name,
                f"Changing {name} at {count:,} steps, in random play and in the policy's, changed no observation and "
                "no reward.",
                "Connect it to the dynamics or the reward, or take it out of the action space.",
            )
            continue
        pairs = combinations(range(levels), 2) if levels <= _MOST_PAIRED else pairwise(range(min(levels, _MOST_PARTS)))
        for first, second in pairs if levels > 2 else ():
            if count := _changes_in_vain(player, episodes, partial(_swapped, part, first, second), allowance):
                values = f"{space.low[part] + first:g} and {space.low[part] + second:g}"
                yield Finding(
                    KIND,
                    f"{name}: {values}",
                    f"Swapping the values {values} of {name} at {count:,} steps, in random play and in the policy's, "
                    "changed no observation and no reward.",
                    "Give each its own effect, or take one of them out of the action space.",
                )
                break


def _shifted(part: int, levels: int, action: Doubles) -> Doubles:
    action[part] = (action[part] + 1) % levels if levels else action[part] - np.copysign(1, action[part])
    return action


def _swapped(part: int, first: int, second: int, action: Doubles) -> Doubles:
    action[part] = {first: second, second: first}.get(action[part], action[part])
    return action


def _changes_in_vain(player: Player, episodes: list[Episode], change: Change, allowance: Allowance) -> int:
    """0 if any of them made a difference."""
    total = 0
    for episode in episodes:
        if allowance.exhausted:
            if total < 4 * _FEWEST_CHANGES:
                raise CannotTellError
            break
        is_alike, count = _replays_alike(player, episode, change, allowance)
        total += count
        if not is_alike:
            return 0
        if total >= _ENOUGH_CHANGES:
            break
    return total if total >= _FEWEST_CHANGES else 0


def _replays_alike(player: Player, episode: Episode, change: Change, allowance: Allowance) -> tuple[bool, int]:
    """And how many actions were changed."""
    player.start(episode.number)
    count = 0
    for step, action in enumerate(episode.actions):
        if allowance.exhausted:
            break
        other = change(action.copy())
        other = other if np.array_equal(player.nearest_legal(other), other) else action
        count += not np.array_equal(other, action)
        reward, status = player.step(other, allowance)
        is_over = step + 1 == len(episode) and episode.status
        if (reward, status) != (episode.rewards[step], is_over):
            return False, count
        if not np.array_equal(player.sim.observation, episode.observations[step + 1]):
            return False, count
    return True, count
