"""What on-policy learners share: a rollout, its advantages, and minibatches of single steps or of sequences."""

import math
from typing import Any, NamedTuple

import numpy as np

from advisor.kernels import Floats, FloatTable, Ints, Rng, helper
from advisor.kernels.memory import aligned_zeros
from advisor.kernels.vectormath import copy
from advisor.learners.deep.collecting import OWN, bonus, joined, record, share_of
from advisor.learners.experience import Transitions
from advisor.learners.team import Team
from advisor.nn import layout as at
from advisor.nn.network import Network, size_of
from advisor.parameters import Params
from advisor.preprocessing.adapter import Adapter


class Rollout(NamedTuple):
    """One worker's share. Its transitions are the agent's `experience`, one environment after another."""

    sequence_length: int
    sequences: int  # in a minibatch
    values: Floats  # these three have an entry for each transition
    log_probabilities: Floats
    advantages: Floats
    order: Ints  # of the sequences
    picked: Ints  # the rows of a minibatch, time by time
    inputs: Floats  # of those rows


NO_ROLLOUT: Any = None  # until `join` has made one


def rollout_length(params: Params) -> int:
    return params["n_steps"] * params["n_envs"]


def most_rows(params: Params) -> int:
    """Of a minibatch."""
    return min(max(params["batch_size"], params.get("sequence_length", 1)), rollout_length(params))


def join(agent: Any, params: Params, team: Team) -> Any:
    """The team shares out the rollout and each minibatch, so its size does not change how often it learns."""
    collection = joined(agent.collection, params, team, agent.rng)
    segment = max(1, rollout_length(params) // (team.size * collection.environments))
    size = segment * collection.environments
    length = min(params.get("sequence_length", 1), size)
    sequences = max(1, min(share_of(params["batch_size"], team), size) // length)
    rollout = Rollout(
        length,
        sequences,
        values=np.zeros(size, np.float32),
        log_probabilities=np.zeros(size, np.float32),
        advantages=np.zeros(size, np.float32),
        order=np.arange(math.ceil(size / length)),
        picked=np.zeros(sequences * length, np.int64),
        inputs=aligned_zeros(sequences * length * int(agent.model.layout[at.INPUTS])),
    )
    experience = agent.experience._replace(capacity=size, added=np.zeros(1, np.int64))
    return agent._replace(collection=collection._replace(segment=segment), experience=experience, rollout=rollout)


@helper
def next_row(agent: Any) -> int:
    return agent.collection.counts[OWN] % len(agent.rollout.values)


@helper
def completes_rollout(agent: Any, adapter: Adapter, reward: float, status: int) -> bool:
    """Store the transition, with its bonus."""
    row = record(agent, adapter, reward, status)
    agent.experience.rows.rewards[row] += bonus(agent.collection, adapter.steady)
    return row + 1 == len(agent.rollout.values)


@helper
def load(network: Network, rollout: Rollout, table: FloatTable, picked: Ints) -> None:
    """Each row's inputs, and the recurrent state that it was acted on with."""
    width, state = size_of(network.layout, at.INPUTS), size_of(network.layout, at.STATE)
    for i in range(len(picked)):
        copy(table[picked[i]][:width], rollout.inputs[i * width :])
        copy(table[picked[i]][width:], network.states[i * state :])


@helper
def load_sequences(network: Network, rollout: Rollout, rows: Transitions, picked: Ints) -> None:
    load(network, rollout, rows.inputs, picked)
    for i in range(len(picked) if rollout.sequence_length > 1 else 0):
        network.continues[i] = picked[i] > 0 and rows.continues[picked[i] - 1]


@helper
def shuffle(order: Ints, rng: Rng) -> None:
    for i in range(len(order) - 1, 0, -1):
        j = int(rng.random() * (i + 1))
        order[i], order[j] = order[j], order[i]


@helper
def pick(rollout: Rollout, first: int) -> int:
    """The minibatch at this place in the order: count its rows. A last sequence that is short goes on at row 0."""
    starts = rollout.order[first : first + rollout.sequences]
    for time in range(rollout.sequence_length):
        for i in range(len(starts)):
            row = starts[i] * rollout.sequence_length + time
            rollout.picked[time * len(starts) + i] = row if row < len(rollout.values) else row - len(rollout.values)
    return rollout.sequence_length * len(starts)


@helper
def estimate_advantages(agent: Any, value_after: Any, gamma: float, decay: float) -> None:
    """Generalised advantage estimation (Schulman et al. 2016). `value_after(agent, row)` bootstraps a cut."""
    rows, rollout, advantage = agent.experience.rows, agent.rollout, 0.0
    for t in range(len(rollout.values) - 1, -1, -1):
        if rows.continues[t]:
            next_value = rollout.values[t + 1]
        else:
            next_value, advantage = np.float32(0) if rows.terminal[t] else value_after(agent, t), 0.0
        error = rows.rewards[t] + gamma * next_value - rollout.values[t]
        rollout.advantages[t] = advantage = error + gamma * decay * advantage


@helper
def load_next(network: Network, rollout: Rollout, rows: Transitions, row: int) -> None:
    rollout.picked[0] = row
    load(network, rollout, rows.next_inputs, rollout.picked[:1])
