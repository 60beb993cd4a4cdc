"""Uniformly random play: the sample that every feature shares."""

import time
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from metafeatures.protocol import Allowance, Array, Probeable

STEPS = 4_000
ANCHORS = 48
_MOST_STEPS, _VISITS = 30_000, 60  # a thorough walk among discrete states goes on until each pair is seen so often
_MOST_EPISODES = 1_500
_FEW_LEVELS = 32  # a wider range of whole numbers is believed only if play covers a fifth of it
_REPEATS = 10  # of each value, on average, from which an input is taken to be discrete
_SEEDING_SECONDS = 3e-4  # about what seeding adds to a reset, and training does not pay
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
    saved: Any = None
    observation: Any = None


@dataclass(frozen=True)
class Walk:
    observations: Array
    arrivals: Array  # for each step, the row of the observation after it. The row before is where it began
    actions: Array
    rewards: Array
    declared_levels: Array
    categorical: Array
    episodes: list[Episode]
    anchors: list[Anchor]
    step_seconds: float
    grid_inputs: int = 0
    goal_inputs: int = 0

    @property
    def ended(self) -> list[Episode]:
        return [episode for episode in self.episodes if episode.ended]

    @cached_property
    def span(self) -> Array:
        return np.ptp(self.observations, axis=0)

    @cached_property
    def levels(self) -> Array:
        """The declared ones, or 0 where the observations belie them."""
        declared, span = self.declared_levels, self.span
        true = (span < declared) & (self.observations == np.floor(self.observations)).all(axis=0)
        return declared * (true & (self.categorical | (span == 0) | (declared <= np.maximum(5 * span, _FEW_LEVELS))))

    @cached_property
    def discrete(self) -> Array:
        """For each input: whether it is declared so, or takes the same values again and again."""
        distinct = 1 + (np.diff(np.sort(self.observations, axis=0), axis=0) > 0).sum(axis=0)
        changes = (np.diff(self.observations, axis=0) != 0).sum(axis=0)
        return (self.levels > 0) | (distinct <= np.maximum(changes / _REPEATS, 2))

    def only(self, inputs: Array) -> Walk:
        """As if there were no other inputs."""
        declared = {"declared_levels": self.declared_levels[inputs], "categorical": self.categorical[inputs]}
        return replace(self, observations=self.observations[:, inputs], **declared)  # type: ignore[arg-type]

    @cached_property
    def change_deviation(self) -> Array:
        """Of each coordinate over one step."""
        return deviation(self.observations[self.arrivals] - self.observations[self.arrivals - 1])

    @cached_property
    def ages(self) -> Array:
        """For each step, how many came before it in its episode."""
        return np.concatenate([np.arange(episode.length) for episode in self.episodes])

    @cached_property
    def terminal(self) -> Array:
        """For each step. Episodes that all end at one length are ended by a clock, not by their states."""
        flags = np.zeros(len(self.rewards), bool)
        if len({episode.length for episode in self.ended}) > 1:
            last_steps = np.cumsum([episode.length for episode in self.episodes]) - 1
            flags[last_steps] = [episode.terminated for episode in self.episodes]
        return flags


def deviation(values: Array) -> Array:
    """Along the first axis, in units where squares cannot overflow."""
    size = np.abs(values).max(axis=0)
    unit = np.where(size > 0, size, 1)
    spread = (values / unit).std(axis=0)
    return np.where(spread > 1e-14, spread, 0) * unit


def standardised(values: Array) -> Array:
    """Constant columns become 0."""
    spread = deviation(values)
    return (values - values.mean(axis=0)) / np.where(spread > 0, spread, np.inf)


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


def random_walk(task: Probeable, rng: np.random.Generator, allowance: Allowance, thorough: bool = True) -> Walk:
    """Takes at least one step, whatever the allowance. Only a thorough walk keeps anchors to branch from."""
    most_steps = min(_MOST_STEPS, _MOST_NUMBERS // len(task.observation_levels))
    counts_pairs = thorough and task.observation_levels.all() and task.action_levels.all()
    seen: list[Array] = []
    steps: list[tuple[int, Array, float]] = []
    episodes: list[Episode] = []
    kept: list[Anchor] = []
    pairs: set[int] = set()
    seconds = 0.0

    def goes_on() -> bool:
        wanted = len(steps) < STEPS or 1.2 * len(pairs) < len(steps) < _VISITS * len(pairs)
        return not steps or (wanted and len(steps) < most_steps and not allowance.exhausted)

    while goes_on() and len(episodes) < _MOST_EPISODES:
        seed, first = int(rng.integers(2**31)), len(steps)
        actions = action_stream(seed)  # so that the seed alone replays the episode
        started = time.perf_counter()
        seen.append(task.reset(seed))
        seconds += max(time.perf_counter() - started - _SEEDING_SECONDS, 0)
        total, terminated, truncated = 0.0, False, False
        while len(steps) == first or (goes_on() and not (terminated or truncated)):
            slot = int(rng.random() * (len(steps) + 1))  # reservoir sampling: the walk's length is not known
            if thorough and slot < ANCHORS:
                kept[slot : slot + (len(kept) == ANCHORS)] = [Anchor(seed, len(steps) - first, task.save(), seen[-1])]
            action = random_action(task, actions)
            if counts_pairs:
                pairs.add(hash(seen[-1].tobytes() + action.tobytes()))
            started = time.perf_counter()
            observation, reward, terminated, truncated = task.step(action)
            seconds += time.perf_counter() - started
            allowance.spend(1)
            steps.append((len(seen), action, reward))
            seen.append(observation)
            total += reward
        episodes.append(Episode(seed, len(steps) - first, total, terminated, terminated or truncated))
    arrivals, taken, rewards = map(np.array, zip(*steps, strict=True))
    declared = task.observation_levels, task.categorical
    structure = getattr(task, "grid_inputs", 0), getattr(task, "goal_inputs", 0)
    return Walk(np.array(seen), arrivals, taken, rewards, *declared, episodes, kept, seconds / len(steps), *structure)
