"""The episode so far, for learners that wait for its end."""

from typing import Any, NamedTuple

import numpy as np

from advisor.envs.simulator import RUNNING
from advisor.kernels import BoolTable, Doubles, FloatTable, Ints, helper
from advisor.kernels.vectormath import copy
from advisor.learners.interface import LearnerConfig
from advisor.preprocessing.adapter import Adapter

_MOST_NUMBERS, _FEWEST_ROWS = 2**22, 1000  # a longer episode is learned from in pieces, as if it were truncated


class Episode(NamedTuple):
    """One row a decision."""

    inputs: FloatTable
    allowed: BoolTable
    decisions: FloatTable
    rewards: Doubles
    ratios: Doubles  # of the probabilities that the target policy and the behaviour gave it
    length: Ints  # one entry


def new_episode(config: LearnerConfig) -> Episode:
    inputs, flags, heads = len(config.inputs.levels), len(config.decoder.allowed), len(config.decoder.heads)
    rows = min(config.limit, max(_FEWEST_ROWS, _MOST_NUMBERS // (inputs + flags + 4)))
    return Episode(
        np.zeros((rows, inputs), np.float32),
        np.ones((rows, flags), bool),
        np.zeros((rows, heads), np.float32),
        np.zeros(rows),
        np.ones(rows),
        np.zeros(1, np.int64),
    )


@helper
def forget_episode(agent: Any) -> None:
    agent.episode.length[0] = 0


@helper
def note_decision(episode: Episode, adapter: Adapter) -> None:
    row = episode.length[0]
    copy(adapter.inputs, episode.inputs[row])
    copy(adapter.decoder.decision, episode.decisions[row])
    if adapter.decoder.masked:
        copy(adapter.decoder.allowed, episode.allowed[row])


@helper
def completed_rows(episode: Episode, reward: float, status: int) -> int:
    """Note the reward. Return how many rows there are to learn from now, which is 0 until the end."""
    rows = episode.length[0] + 1
    episode.rewards[rows - 1] = reward
    goes_on = status == RUNNING and rows < len(episode.rewards)
    episode.length[0] = rows if goes_on else 0
    return 0 if goes_on else rows
