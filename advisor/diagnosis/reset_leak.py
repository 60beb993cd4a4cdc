"""What happens after a seeded reset depends on the actions of the episode before."""

from collections.abc import Iterator

import numpy as np

from advisor.diagnosis.evidence import CannotTellError, Evidence, Finding
from advisor.envs.simulator import RUNNING
from advisor.evaluation.playing import Agent
from advisor.kernels import DoubleTable
from metafeatures import Allowance

KIND = "reset-leak"
# Which of two ways to act comes before each look. It is irregular, so that no cycle through data sets can match it.
_ORDER = np.array([0, 1, 1, 0, 0, 0, 1, 0, 1, 1], bool)
_LOOKED_STEPS, _MOST_STEPS = 12, 200
_LEAST_CHANGE = 1e-3  # of a deviation. A physics engine's warm start leaves less


def check(evidence: Evidence) -> Iterator[Finding]:
    player, levels = evidence.player, evidence.player.action_levels
    lowest, highest = (player.constant(np.where(levels, end * (levels - 1), 2.0 * end - 1)) for end in (0, 1))
    steps = np.vstack([np.column_stack([each.observations[1:], each.rewards]) for each in evidence.random])
    allowance = evidence.share(0.4)
    for agents in ((lowest, highest), (player.at_random, player.agent_for(evidence.policy))):
        looks = [_look(evidence, agent, allowance) for agent in agents]
        if np.array_equal(looks[0], looks[1]):
            continue
        looks += [_look(evidence, agents[int(second)], allowance) for second in _ORDER[2:]]
        seen = np.array(looks) / np.where(steps.std(axis=0) > 0, steps.std(axis=0), 1)
        # What is left over either stands in place of the last, or adds up.
        gaps = np.maximum(_separation(seen, _ORDER), _separation(np.diff(seen, axis=0), _ORDER[1:]))
        if gaps.max() > _LEAST_CHANGE:
            step = int((gaps > _LEAST_CHANGE).any(axis=1).argmax())
            column, space = int(gaps[step].argmax()), player.task.interface.observations
            name = space.name_of(column) if column < space.size else "the reward"
            yield Finding(
                KIND,
                name,
                f"With the same seed and the same actions, {name} was {looks[0][step, column]:.4g} at step {step} "
                f"after one kind of episode, and {looks[1][step, column]:.4g} after another. That held over "
                f"{len(looks)} trials.",
                "Set every variable of the environment's state in reset, and not only in __init__.",
            )
            return


def _look(evidence: Evidence, earlier: Agent, allowance: Allowance) -> DoubleTable:
    """A row for each step after the reset: the observation, then the reward that came with it."""
    player = evidence.player
    player.play(earlier, 1, allowance.up_to(_MOST_STEPS), keeps_inputs=False)
    episode = player.play(player.at_random, 0, allowance.up_to(_LOOKED_STEPS))
    if episode.status == RUNNING and len(episode) < _LOOKED_STEPS:
        raise CannotTellError
    rows = np.column_stack([episode.observations, np.append(0, episode.rewards)])
    return np.pad(rows, ((0, 1 + _LOOKED_STEPS - len(rows)), (0, 0)), "edge")


def _separation(seen: np.ndarray, is_second: np.ndarray) -> DoubleTable:
    """The gap between the two groups, where it is far wider than either."""
    first, second = seen[~is_second], seen[is_second]
    gaps = np.maximum(first.min(axis=0) - second.max(axis=0), second.min(axis=0) - first.max(axis=0))
    return np.where(gaps > 2 * np.maximum(np.ptp(first, axis=0), np.ptp(second, axis=0)), gaps, 0)
