"""Stored transitions: a rollout for on-policy learners, and a replay buffer for the others."""

from typing import Any, NamedTuple

import numpy as np

from advisor.envs.simulator import RUNNING, TERMINATED
from advisor.kernels import Bools, BoolTable, Floats, FloatTable, Ints, Rng, helper, kernel
from advisor.kernels.vectormath import copy
from advisor.learners.interface import LearnerConfig
from advisor.parameters import Parameter, Span
from advisor.preprocessing.adapter import Adapter

BUFFER_SIZE = Parameter("buffer_size", 1_000_000, "The most transitions kept for replay", 1, 1e9)
LEARNING_STARTS = Parameter("learning_starts", 100, "Decisions made at random before learning begins")
N_STEPS = Parameter("n_steps", 1, "Rewards summed before bootstrapping", 1, 1000, (1, 3, 5))
GRADIENT_STEPS = Parameter("gradient_steps", 1, "Updates each time; -1 for as many as train_freq", -1, 1e5)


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


class Batch(NamedTuple):
    """Replayed transitions. Inputs are flat, and each row leaves room after it for the decision."""

    inputs: Floats
    next_inputs: Floats
    returns: Floats
    discounts: Floats  # of the value of the next inputs
    first_rows: Ints
    last_rows: Ints


def new_experience(config: LearnerConfig, capacity: int) -> Experience:
    inputs, flags = (
        np.zeros(len(config.inputs.levels), np.float32),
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
    return Experience(rows, capacity, np.zeros(1, np.int64), inputs, flags)


def new_batch(size: int, width: int) -> Batch:
    inputs, numbers, rows = np.zeros(size * width, np.float32), np.zeros(size, np.float32), np.zeros(size, np.int64)
    return Batch(inputs, inputs.copy(), numbers, numbers.copy(), rows, rows.copy())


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
    copy(adapter.inputs, experience.last_inputs)
    copy(adapter.decoder.allowed[: len(experience.last_allowed)], experience.last_allowed)


@helper
def store(experience: Experience, adapter: Adapter, reward: float, status: int) -> int:
    """The transition from the noted state to the adapter's. Return how many have been stored in all."""
    rows, row = experience.rows, experience.added[0] % experience.capacity
    copy(experience.last_inputs, rows.inputs[row])
    copy(experience.last_allowed, rows.allowed[row])
    copy(adapter.decoder.decision, rows.decisions[row])
    copy(adapter.inputs, rows.next_inputs[row])
    copy(adapter.decoder.allowed[: len(experience.last_allowed)], rows.next_allowed[row])
    rows.rewards[row], rows.terminal[row], rows.continues[row] = reward, status == TERMINATED, status == RUNNING
    experience.added[0] += 1
    return experience.added[0]


@helper
def updates_due(stored: int, learning_starts: int, train_freq: int, gradient_steps: int) -> int:
    if stored <= learning_starts or stored % train_freq:
        return 0
    return train_freq if gradient_steps < 0 else gradient_steps


@kernel
def replay(experience: Experience, batch: Batch, gamma: float, n_steps: int, rng: Rng) -> None:
    """Draw uniformly. A sum of rewards stops early at its episode's end, and at the newest transition."""
    rows, capacity, width = experience.rows, experience.capacity, len(batch.inputs) // len(batch.returns)
    newest, stored = (experience.added[0] - 1) % capacity, min(experience.added[0], capacity)
    for i in range(len(batch.returns)):
        batch.first_rows[i] = int(rng.random() * stored)
    for i in range(len(batch.returns)):  # apart from the draws, so that the reads' cache misses overlap
        first = last = batch.first_rows[i]
        total, discount = np.float64(rows.rewards[first]), gamma
        for _ in range(n_steps - 1):
            if last == newest or not rows.continues[last]:
                break
            last = (last + 1) % capacity
            total += discount * rows.rewards[last]
            discount *= gamma
        copy(rows.inputs[first], batch.inputs[i * width :])
        copy(rows.next_inputs[last], batch.next_inputs[i * width :])
        batch.returns[i], batch.discounts[i], batch.last_rows[i] = total, 0.0 if rows.terminal[last] else discount, last
