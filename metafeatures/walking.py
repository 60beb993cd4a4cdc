"""Uniformly random play: the sample that every feature shares."""

import time
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from metafeatures.protocol import Allowance, Array, Probeable

STEPS = 4_000
ANCHORS = 48
_MOST_EPISODES = 400
_FEW_LEVELS = 32  # a wider range of whole numbers is believed only if play covers a fifth of it
_MOST_NUMBERS = 10_000_000


class Episode(NamedTuple):
    seed: int
    length: int
    total_reward: float
    terminated: bool
    ended: bool


class Anchor(NamedTuple):
    """A visited state: the one after so many steps of the episode with this seed."""

    seed: int
    step: int
    saved: Any


@dataclass(frozen=True)
class Walk:
    observations: Array
    change_deviation: Array  # of each coordinate over one step
    levels: Array  # the declared ones, or 0 where the observations belie them
    rewards: Array
    episodes: list[Episode]
    anchors: list[Anchor]
    step_seconds: float

    @property
    def ended(self) -> list[Episode]:
        return [episode for episode in self.episodes if episode.ended]


def action_stream(seed: int) -> np.random.Generator:
    """Apart from the stream that an environment makes of the same seed, or actions would follow its noise."""
    return np.random.default_rng([seed, 0, 1])


def random_action(task: Probeable, rng: np.random.Generator) -> Array:
    action, mask, at = rng.random(len(task.action_levels)), task.mask(), 0
    for part, levels in enumerate(task.action_levels.tolist()):
        if levels:
            legal = mask[at : at + levels].nonzero()[0]
            action[part] = legal[int(action[part] * len(legal))] if len(legal) else 0
            at += levels
        else:
            action[part] = 2 * action[part] - 1
    return action


def random_walk(task: Probeable, rng: np.random.Generator, allowance: Allowance, keep_anchors: bool = True) -> Walk:
    """Takes at least one step, whatever the allowance."""
    steps = min(STEPS, _MOST_NUMBERS // len(task.observation_levels))
    seen: list[Array] = []
    arrivals: list[int] = []
    rewards: list[float] = []
    episodes: list[Episode] = []
    kept: list[Anchor] = []
    seconds = 0.0

    def goes_on() -> bool:
        return not rewards or (len(rewards) < steps and not allowance.exhausted)

    while goes_on() and len(episodes) < _MOST_EPISODES:
        seed, first = int(rng.integers(2**31)), len(rewards)
        actions = action_stream(seed)  # so that the seed alone replays the episode
        seen.append(task.reset(seed))
        terminated = truncated = False
        while goes_on() and not (terminated or truncated):
            slot = int(rng.random() * (len(rewards) + 1))  # reservoir sampling: the walk's length is not known
            if keep_anchors and slot < ANCHORS:
                replaced = len(kept) == ANCHORS
                kept[slot : slot + replaced] = [Anchor(seed, len(rewards) - first, task.save())]
            action = random_action(task, actions)
            started = time.perf_counter()
            observation, reward, terminated, truncated = task.step(action)
            seconds += time.perf_counter() - started
            allowance.spend(1)
            arrivals.append(len(seen))
            seen.append(observation)
            rewards.append(reward)
        episodes.append(Episode(seed, len(rewards) - first, sum(rewards[first:]), terminated, terminated or truncated))
    observations, after = np.array(seen), np.array(arrivals)
    span = np.ptp(observations, axis=0)
    unit = np.where(span > 0, span, 1)
    deviation = ((observations[after] - observations[after - 1]) / unit).std(axis=0) * unit
    true_levels = (span < task.observation_levels) & (observations == np.floor(observations)).all(axis=0)
    true_levels &= task.categorical | (span == 0) | (task.observation_levels <= np.maximum(5 * span, _FEW_LEVELS))
    levels = task.observation_levels * true_levels
    return Walk(observations, deviation, levels, np.array(rewards), episodes, kept, seconds / len(rewards))
