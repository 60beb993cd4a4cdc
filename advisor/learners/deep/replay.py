"""What off-policy learners share: when to update, and minibatches from a buffer that no running scale has touched."""

import math
import timeit
from typing import Any, NamedTuple

import numpy as np

from advisor.approximators.interface import Model
from advisor.kernels import Doubles, Floats, Ints, Rng, helper, kernel
from advisor.kernels.memory import aligned_zeros
from advisor.kernels.vectormath import clip, copy
from advisor.learners.deep.collecting import MADE, OWN, Collection, bonus, joined, record, share_of
from advisor.learners.experience import Experience, newest
from advisor.learners.interface import LearnerConfig
from advisor.learners.team import Team, share_scales
from advisor.nn import layout as at
from advisor.nn.network import backward_in_time, batch_network, forward_in_time
from advisor.parameters import Parameter, Params
from advisor.preprocessing.adapter import Adapter
from advisor.preprocessing.scaling import present_reward, present_units, steady_reward
from metafeatures import Profile

LEARNING_STARTS = Parameter("learning_starts", 100, "Decisions made at random before learning begins")
GRADIENT_STEPS = Parameter("gradient_steps", 1, "Updates each time; -1 for as many as train_freq", -1, 1e5)
UPDATES_PER_STEP = Parameter(
    "updates_per_step",
    0.0,
    "In place of gradient_steps, unless it is 0; auto sets it by what a step and an update cost",
    0,
    1e3,
    words=("auto",),
)
HINDSIGHT = Parameter("hindsight", 0, "Copies of each transition whose goal is one that was reached later", 0, 32)

_SEGMENT = 32  # decisions of one environment in a row, and of a team between its meetings
_LEARNING_SHARE, _FEWEST_UPDATES, _MOST_UPDATES = 0.85, 1 / 16, 2.0  # of the time; for each decision


class Replay(NamedTuple):
    gamma: float
    n_steps: int
    learning_starts: int
    updates_per_step: float
    period: int  # of one worker's decisions
    owed: Doubles  # one entry: the part of an update that is carried over
    shifts: Floats  # these three have an entry for each input
    factors: Floats
    limits: Floats


class Batch(NamedTuple):
    """Replayed transitions. Inputs are flat, and each row may leave room after it for the decision."""

    inputs: Floats
    next_inputs: Floats
    returns: Floats
    discounts: Floats  # of the value of the next inputs
    first_rows: Ints
    last_rows: Ints


def new_replay(config: LearnerConfig, model: Model, passes: float) -> Replay:
    """An update takes as long as so many forward passes of the model."""
    params, size = config.params, len(config.inputs.levels)
    ratio = params["updates_per_step"] or (
        params["gradient_steps"] / params["train_freq"] if params["gradient_steps"] >= 0 else 1
    )
    if ratio == "auto":
        ratio = _affordable_updates(config, model, passes)
    settings = params["gamma"], params["n_steps"], params["learning_starts"], float(ratio), params["train_freq"]
    return Replay(*settings, np.zeros(1), np.zeros(size, np.float32), np.ones(size, np.float32), config.inputs.limits)


def _affordable_updates(config: LearnerConfig, model: Model, passes: float) -> float:
    """Where steps are rationed and time is not, there is nothing to weigh, and no clock may decide the result."""
    if config.step_seconds is None:
        return 1.0
    rows = config.params["batch_size"]
    network = batch_network(model.layout, model.weights, rows)
    inputs = np.ones(rows * int(model.layout[at.INPUTS]), np.float32)

    def three_passes() -> None:
        forward_in_time(network, inputs, rows, 1)
        backward_in_time(network, inputs, rows, 1, inputs[:0])

    update_seconds = passes / 3 * min(timeit.repeat(three_passes, number=1, repeat=5))
    decision_seconds = config.step_seconds * config.params["action_repeat"]
    ratio = _LEARNING_SHARE / (1 - _LEARNING_SHARE) * decision_seconds / update_seconds
    return float(f"{min(max(ratio, _FEWEST_UPDATES), _MOST_UPDATES):.2g}")


def measured_params(agent: Any, params: Params) -> Params:
    return {"updates_per_step": agent.replay.updates_per_step} if params["updates_per_step"] == "auto" else {}


def objection(params: Params, profile: Profile) -> str | None:
    if params["hindsight"] and not profile.goal_inputs:
        return "hindsight needs achieved_goal and desired_goal in a Dict observation, and a method compute_reward"
    if params["hindsight"] and (params["history"] > 1 or params["action_repeat"] > 1):
        return "hindsight works on single steps, so it cannot be combined with history or action_repeat"
    return None


def new_batch(size: int, width: int) -> Batch:
    numbers, rows = np.zeros(size, np.float32), np.zeros(size, np.int64)
    return Batch(aligned_zeros(size * width), aligned_zeros(size * width), numbers, numbers.copy(), rows, rows.copy())


def join(agent: Any, params: Params, team: Team) -> Any:
    """Each worker replays its own experience, for its share of each minibatch."""
    collection = joined(agent.collection, params, team, agent.rng)
    period = params["train_freq"]
    if team.size > 1:
        period *= math.ceil(_SEGMENT / (team.size * period))
    return agent._replace(
        collection=collection._replace(segment=_SEGMENT if collection.environments > 1 else 2**62),
        experience=newest(agent.experience, share_of(params["buffer_size"], team)),
        replay=agent.replay._replace(period=period),
        batch=new_batch(share_of(params["batch_size"], team), len(agent.batch.inputs) // len(agent.batch.returns)),
    )


@helper
def updates_after(agent: Any, adapter: Adapter, status: int) -> int:
    """Store the transition, and return how many updates are due."""
    collection, replay = agent.collection, agent.replay
    record(agent, adapter, steady_reward(adapter.rewards), status)
    if collection.counts[OWN] % replay.period:
        return 0
    share_scales(collection.team, adapter)
    if collection.counts[MADE] <= replay.learning_starts:
        return 0
    replay.owed[0] += replay.period * collection.team.size * replay.updates_per_step
    updates = int(replay.owed[0] + 1e-6)
    replay.owed[0] -= updates
    return updates


@kernel
def draw(
    experience: Experience, collection: Collection, replay: Replay, adapter: Adapter, batch: Batch, rng: Rng
) -> None:
    """Uniformly. A sum of rewards stops early at its episode's or its segment's end, and at the newest transition."""
    rows, capacity, width = experience.rows, experience.capacity, len(batch.inputs) // len(batch.returns)
    latest, stored = (experience.added[0] - 1) % capacity, min(experience.added[0], capacity)
    if adapter.keeps_steady:
        frame = adapter.observations.width + adapter.past_actions.width
        for start in range(0, len(replay.shifts), frame):
            present_units(adapter.observations, replay.shifts[start:], replay.factors[start:])
    for i in range(len(batch.returns)):
        batch.first_rows[i] = int(rng.random() * stored)
    for i in range(len(batch.returns)):  # apart from the draws, so that the reads' cache misses overlap
        first = last = batch.first_rows[i]
        total, discount = 0.0, 1.0
        for steps_left in range(replay.n_steps, 0, -1):
            reward = present_reward(adapter.rewards, np.float64(rows.rewards[last]))
            total += discount * (reward + bonus(collection, rows.next_inputs[last]))
            discount *= replay.gamma
            if steps_left == 1 or last == latest or not rows.continues[last]:
                break
            last = (last + 1) % capacity
        if adapter.keeps_steady:
            _rescale(replay, rows.inputs[first], batch.inputs[i * width :])
            _rescale(replay, rows.next_inputs[last], batch.next_inputs[i * width :])
        else:
            copy(rows.inputs[first], batch.inputs[i * width :])
            copy(rows.next_inputs[last], batch.next_inputs[i * width :])
        batch.returns[i], batch.discounts[i], batch.last_rows[i] = total, 0.0 if rows.terminal[last] else discount, last


@helper
def _rescale(replay: Replay, steady: Floats, inputs: Floats) -> None:
    for i in range(len(steady)):
        inputs[i] = clip((steady[i] - replay.shifts[i]) * replay.factors[i], -replay.limits[i], replay.limits[i])
