"""From a task to its Profile."""

import math
from collections.abc import Container
from typing import Any

import numpy as np

from metafeatures.branching import Branches
from metafeatures.features import CHEAP, FEATURES
from metafeatures.profile import Note, Profile
from metafeatures.protocol import Allowance, Array, Probeable
from metafeatures.samples import Samples, UnmeasurableError
from metafeatures.walking import Walk, random_walk


def probe(task: Probeable, seed: int = 0, steps: float = math.inf, seconds: float = math.inf) -> Profile:
    return walk_and_measure(task, np.random.default_rng(seed), Allowance(steps, seconds))[1]


def walk_and_measure(
    task: Probeable, rng: np.random.Generator, allowance: Allowance, thorough: bool = True
) -> tuple[Walk, Profile]:
    """Unless `thorough`, only the features of the spaces and episodes are measured."""
    walk = random_walk(task, rng, allowance.share(0.5), thorough)
    if thorough:
        return walk, _measure(Samples.gather(task, walk, rng, allowance), FEATURES)
    return walk, measure_spaces(walk, task.action_levels)


def measure_spaces(walk: Walk, action_levels: Array) -> Profile:
    return _measure(Samples(walk, action_levels, Branches()), CHEAP)


def measure_log(walk: Walk, action_levels: Array) -> Profile:
    """What can be told from steps that someone else took."""
    return _measure(Samples(walk, action_levels, Branches(reason="a log cannot be replayed")), FEATURES)


def _measure(samples: Samples, wanted: Container[str]) -> Profile:
    values: dict[str, Any] = {}
    notes = {}
    for name, feature in FEATURES.items():
        try:
            values[name] = feature(samples) if name in wanted else (None, Note(reason="not asked for"))
        except UnmeasurableError as error:
            values[name] = None, Note(reason=str(error))
        if isinstance(values[name], tuple):
            values[name], notes[name] = values[name]
    return Profile(**values, notes=notes)
