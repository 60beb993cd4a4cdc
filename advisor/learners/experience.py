"""Stored transitions: a rollout for on-policy learners, and a replay buffer for the others."""

from typing import Any, NamedTuple

import numpy as np

from advisor.envs.simulator import RUNNING, TERMINATED
from advisor.kernels import Bools, BoolTable, Floats, FloatTable, Ints, helper
from advisor.kernels.vectormath import copy
from advisor.learners.interface import LearnerConfig
from advisor.parameters import Parameter, Span
from advisor.preprocessing.adapter import Adapter

BUFFER_SIZE = Parameter("buffer_size", 1_000_000, "The most transitions kept for replay", 1, 1e9)
N_STEPS = Parameter("n_steps", 1, "Rewards summed before bootstrapping", 1, 1000, (1, 3, 5))


def learning_rate(default: float) -> Parameter:
    return Parameter("learning_rate", default, "Adam's step size", 0, 1e3, Span(1e-4, 1e-2, log=True))


def batch_size(default: int) -> Parameter:
    return Parameter("batch_size", default, "Transitions in a minibatch", 1, 65_536)


class Transitions(NamedTuple):
    """One row each."""

    inputs: FloatTable
    allowed: BoolTable  # without columns if the task has no mask
    decisions: FloatTable
    rewards: Floats
    next_inputs: FloatTable
    next_allowed: BoolTable
    terminal: Bools
    continues: Bools  # whether the next row follows this one in its episode


class Experience(NamedTuple):
    """A ring of transitions, whose arrays grow as it fills."""

    rows: Transitions
    capacity: int
    added: Ints  # one entry: how many ever were
    last_inputs: Floats
    last_allowed: Bools
    is_steady: bool  # whether it keeps inputs as they would be if no scale were running


def new_experience(config: LearnerConfig, capacity: int, *, is_steady: bool = False) -> Experience:
    inputs, flags = (
        np.zeros(len(config.inputs.levels) + config.inputs.state_size, np.float32),
        np.zeros(len(config.decoder.allowed) * config.decoder.masked, bool),
    )
    examples: tuple[Any, ...] = (
        inputs,
        flags,
        config.decoder.decision,
        np.float32(0),
        inputs,
        flags,
        np.False_,
        np.False_,
    )
    rows = Transitions(*(np.zeros((0, *example.shape), example.dtype) for example in examples))
    return Experience(rows, capacity, np.zeros(1, np.int64), inputs, flags, is_steady)


def reserve(agent: Any, steps: int) -> Any:
    """The agent, with room in its `experience` for so many more steps."""
    experience: Experience = agent.experience
    size = len(experience.rows.rewards)
    needed = min(experience.capacity, int(experience.added[0]) + steps)
    if needed <= size:
        return agent
    grown = min(experience.capacity, max(needed, 2 * size))
    rows = Transitions._make(np.zeros((grown, *array.shape[1:]), array.dtype) for array in experience.rows)
    for old, new in zip(experience.rows, rows, strict=True):
        new[:size] = old
    return agent._replace(experience=experience._replace(rows=rows))


def newest(experience: Experience, capacity: int) -> Experience:
    """With another capacity, and as many of its latest transitions as fit."""
    added = int(experience.added[0])
    kept = np.arange(added - min(added, experience.capacity, capacity), added) % experience.capacity
    rows = Transitions._make(array[kept] for array in experience.rows)
    return experience._replace(rows=rows, capacity=capacity, added=np.array([len(kept)]))


def append(experience: Experience, rows: Transitions) -> None:
    """There must be room for them."""
    places = (experience.added[0] + np.arange(len(rows.rewards))) % experience.capacity
    for stored, new in zip(experience.rows, rows, strict=True):
        stored[places] = new
    experience.added[0] += len(places)


def emptied(experience: Experience) -> Experience:
    rows = Transitions._make(array[:0].copy() for array in experience.rows)
    return experience._replace(rows=rows, added=np.zeros(1, np.int64))


@helper
def begin_episode(agent: Any) -> None:
    """The last one may have been cut without ending."""
    experience = agent.experience
    if experience.added[0]:
        experience.rows.continues[(experience.added[0] - 1) % experience.capacity] = False


@helper
def note_state(experience: Experience, adapter: Adapter) -> None:
    copy(adapter.steady if experience.is_steady else adapter.inputs, experience.last_inputs)
    copy(adapter.decoder.allowed[: len(experience.last_allowed)], experience.last_allowed)


@helper
def store(experience: Experience, adapter: Adapter, reward: float, status: int) -> int:
    """The transition from the noted state to the adapter's. Return how many have been stored in all."""
    rows, row = experience.rows, experience.added[0] % experience.capacity
    copy(experience.last_inputs, rows.inputs[row])
    copy(experience.last_allowed, rows.allowed[row])
    copy(adapter.decoder.decision, rows.decisions[row])
    copy(adapter.steady if experience.is_steady else adapter.inputs, rows.next_inputs[row])
    copy(adapter.decoder.allowed[: len(experience.last_allowed)], rows.next_allowed[row])
    rows.rewards[row], rows.terminal[row], rows.continues[row] = reward, status == TERMINATED, status == RUNNING
    experience.added[0] += 1
    return experience.added[0]
