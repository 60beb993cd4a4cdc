"""Dyna-Q (Sutton 1990): after each real step, Q-learning on steps drawn from a model.

The model remembers the last few outcomes of each action in each cell of the first tiling.
"""

from typing import NamedTuple

import numpy as np

from advisor.approximators.interface import Model, call_outputs
from advisor.envs.simulator import Sim
from advisor.kernels import Bools, Floats, IndexTable, Indices, Ints, helper, kernel
from advisor.learners import experience as memory
from advisor.learners.experience import Experience, begin_episode, note_state, store
from advisor.learners.exploration import (
    EXPLORING,
    Explorer,
    build_explorer,
    choose,
    exploration_objection,
    observed,
    randomness,
)
from advisor.learners.incremental.step_sizes import ALPHA, SCHEDULES, Schedule, build_schedule, next_share
from advisor.learners.interface import GAMMA, Learner, LearnerConfig
from advisor.learners.rollout import DIVERGED, has_diverged, rollout
from advisor.parameters import Parameter, Span
from advisor.preprocessing.adapter import GRID_POINTS, Adapter
from advisor.preprocessing.decisions import best_choice

_OUTCOMES, _MOST_PAIRS = 31, 2**16


class DynaAgent(NamedTuple):
    model: Model
    outputs: Floats
    explorer: Explorer
    schedule: Schedule
    experience: Experience
    slots: Indices  # for each weight, its row of `outcomes` plus one, or 0
    outcomes: IndexTable  # for each pair that was tried: how often, then a ring of rows of the experience
    pairs: Ints  # one entry: how many were
    every_choice: Bools
    alpha: float
    gamma: float
    planning_steps: int


def _build(config: LearnerConfig) -> DynaAgent:
    params, choices = config.params, len(config.decoder.allowed)
    model = config.model(choices)
    return DynaAgent(
        model,
        np.zeros(choices, np.float32),
        build_explorer(config, model),
        build_schedule(params, model),
        memory.new_experience(config, params["buffer_size"]),
        np.zeros(len(model.weights), np.uint32),
        np.zeros((min(len(model.weights), _MOST_PAIRS), 1 + _OUTCOMES), np.uint32),
        np.zeros(1, np.int64),
        np.ones(choices, bool),
        params["alpha"] * model.rate,
        params["gamma"],
        params["planning_steps"],
    )


@helper
def _decide(agent: DynaAgent, adapter: Adapter) -> None:
    call_outputs(agent.model.outputs, agent.model, adapter.inputs, agent.outputs)
    adapter.decoder.decision[0] = choose(agent.explorer, agent.model, agent.outputs, adapter.decoder.allowed)
    note_state(agent.experience, adapter)


@helper
def _back_up(agent: DynaAgent, row: int) -> float:
    """Return the target. The model is left at the row's inputs."""
    model, rows, outputs = agent.model, agent.experience.rows, agent.outputs
    action, target = int(rows.decisions[row, 0]), float(rows.rewards[row])
    if not rows.terminal[row]:
        call_outputs(model.outputs, model, rows.next_inputs[row], outputs)
        allowed = rows.next_allowed[row] if rows.next_allowed.shape[1] else agent.every_choice
        target += agent.gamma * outputs[best_choice(outputs, allowed)]
    call_outputs(model.outputs, model, rows.inputs[row], outputs)
    change = np.float32(agent.alpha * next_share(agent.schedule, model, action, 1.0) * (target - outputs[action]))
    for cell in model.active:
        model.weights[cell + action] += change
    return target


@helper
def _remember(agent: DynaAgent, row: int) -> None:
    """Once the model is full, a new pair shares the ring of an old one."""
    pair = agent.model.active[0] + int(agent.experience.rows.decisions[row, 0])
    if not agent.slots[pair]:
        agent.slots[pair] = 1 + agent.pairs[0] % len(agent.outcomes)
        agent.pairs[0] += 1
    ring = agent.outcomes[agent.slots[pair] - 1]
    ring[1 + ring[0] % _OUTCOMES] = row
    ring[0] += 1


@helper
def _learn(agent: DynaAgent, adapter: Adapter, reward: float, status: int) -> int:
    model, rng = agent.model, agent.explorer.rng
    if agent.explorer.note:
        call_outputs(model.outputs, model, adapter.inputs, agent.outputs)
    stored = store(agent.experience, adapter, observed(agent.explorer, model, reward, status), status)
    row = (stored - 1) % agent.experience.capacity
    for planned in range(1 + agent.planning_steps):
        if has_diverged(adapter, _back_up(agent, row)):
            return DIVERGED
        if not planned:
            _remember(agent, row)
        ring = agent.outcomes[int(rng.random() * min(agent.pairs[0], len(agent.outcomes)))]
        row = int(ring[1 + int(rng.random() * min(ring[0], _OUTCOMES))])
    return 1000 * agent.planning_steps


@kernel
def _run(sim: Sim, adapter: Adapter, agent: DynaAgent, steps: int) -> bool:
    return rollout(begin_episode, _learn, _decide, sim, adapter, agent, steps)


DYNA_Q = Learner(
    name="dyna-q",
    summary="Q-learning that also learns from steps of a remembered model",
    revision=1,
    needs=("gridded",),
    parameters=(
        ALPHA,
        Parameter("planning_steps", 10, "Drawn from the model after each real step", 0, 1e5, Span(2, 100, log=True)),
        *EXPLORING,
        GAMMA,
        *SCHEDULES,
        memory.BUFFER_SIZE,
        GRID_POINTS,
    ),
    build=_build,
    kernels=(_run,),
    randomness=randomness,
    defaults={"epsilon": 0.1},
    outputs_values=True,
    reserve=memory.reserve,
    stored_steps=lambda params: params["buffer_size"],
    objection=exploration_objection,
)
