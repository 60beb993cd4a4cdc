"""The registry of metafeatures. Each is a small function of shared samples, and its docstring is its meaning."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from metafeatures.branching import Branches, branch
from metafeatures.profile import Note, Profile
from metafeatures.protocol import Allowance, Probeable
from metafeatures.transitions import entropy_and_controllability
from metafeatures.walking import Walk, random_walk

Noted = tuple[float | None, Note]
_NEVER_ENDED = None, Note(reason="no episode ended during the probe")


@dataclass(frozen=True)
class Samples:
    task: Probeable
    walk: Walk
    branches: Branches

    @cached_property
    def transitions(self) -> list[Noted]:
        return entropy_and_controllability(self.walk, self.branches)


def state_dimension(samples: Samples) -> int:
    """Numbers in an observation; a category counts as one"""
    return len(samples.walk.levels)


def entropy(samples: Samples) -> Noted:
    """Bits of chance in the next state; 0 is deterministic"""
    return samples.transitions[0]


def controllability(samples: Samples) -> Noted:
    """The action's share in deciding the next state, 0 to 1"""
    return samples.transitions[1]


def state_bits(samples: Samples) -> float | Noted:
    """log2 of the number of discrete states"""
    levels = samples.walk.levels
    return float(np.log2(levels).sum()) if levels.all() else (None, Note(reason="the observations are continuous"))


def input_count(samples: Samples) -> int:
    """Numbers in an observation with categories one-hot"""
    return int(np.where(samples.task.categorical & (samples.walk.levels > 2), samples.walk.levels, 1).sum())


def action_dimension(samples: Samples) -> int:
    """Parts of an action"""
    return len(samples.task.action_levels)


def continuous_actions(samples: Samples) -> int:
    """Parts of an action that are continuous"""
    return int((samples.task.action_levels == 0).sum())


def action_values(samples: Samples) -> int:
    """Values of the action's discrete parts, added up"""
    return int(samples.task.action_levels.sum())


def action_bits(samples: Samples) -> float:
    """log2 of the combinations of those values"""
    return float(np.log2(np.maximum(samples.task.action_levels, 1)).sum())


def episode_length(samples: Samples) -> float | Noted:
    """Mean steps of an episode of random play"""
    ended = samples.walk.ended
    return float(np.mean([episode.length for episode in ended])) if ended else _NEVER_ENDED


def termination_share(samples: Samples) -> float | Noted:
    """Share of those that end before any time limit"""
    ended = samples.walk.ended
    return float(np.mean([episode.terminated for episode in ended])) if ended else _NEVER_ENDED


def reward_sparsity(samples: Samples) -> float:
    """Share of steps that pay the commonest reward"""
    return float(np.unique(samples.walk.rewards, return_counts=True)[1].max() / len(samples.walk.rewards))


def step_seconds(samples: Samples) -> float:
    """The cost of one step"""
    return samples.walk.step_seconds


FEATURES: dict[str, Callable[[Samples], Any]] = {
    feature.__name__: feature
    for feature in (
        state_dimension,
        entropy,
        controllability,
        state_bits,
        input_count,
        action_dimension,
        continuous_actions,
        action_values,
        action_bits,
        episode_length,
        termination_share,
        reward_sparsity,
        step_seconds,
    )
}


def measure(task: Probeable, walk: Walk, branches: Branches) -> Profile:
    samples = Samples(task, walk, branches)
    values, notes = {}, {}
    for name, feature in FEATURES.items():
        values[name] = feature(samples)
        if isinstance(values[name], tuple):
            values[name], notes[name] = values[name]
    return Profile(**values, notes=notes)


def probe(task: Probeable, seed: int = 0, steps: float = math.inf, seconds: float = math.inf) -> Profile:
    rng, allowance = np.random.default_rng(seed), Allowance(steps, seconds)
    walk = random_walk(task, rng, allowance.share(0.5))
    return measure(task, walk, branch(task, walk, rng, allowance))
