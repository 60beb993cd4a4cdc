"""What batch learners share: a loop that only collects, and fits to all that it has, ever less often."""

import math
from typing import Any, NamedTuple

import numpy as np

from advisor.approximators.interface import Model, call_outputs
from advisor.envs.simulator import Sim
from advisor.kernels import Doubles, Floats, FloatTable, Ints, helper, kernel
from advisor.kernels.vectormath import add_scaled
from advisor.learners import experience as memory
from advisor.learners.experience import Experience, Transitions, begin_episode, note_state, store
from advisor.learners.exploration import UNDIRECTED, Explorer, build_explorer, choose, randomness
from advisor.learners.interface import GAMMA, Learner, LearnerConfig
from advisor.learners.rollout import rollout
from advisor.learners.visits import Visits, cell_of, new_visits, novelty
from advisor.parameters import Parameter, Params
from advisor.preprocessing.adapter import GRID_POINTS, Adapter
from advisor.preprocessing.decisions import best_choice
from metafeatures import Profile

_FIRST_FIT = 128
_FADING = np.float32(0.2)
_COUNTED_PAIRS, _NOVELTY_RATE, _NOVELTY_GAMMA, _HOLDING = 2**18, 0.5, 0.99, 0.9
COLLECTING = (Parameter("refits", 2, "Fits for each doubling of the steps", 1, 1000), memory.BUFFER_SIZE)


class Collector(NamedTuple):
    model: Model
    outputs: Floats
    behaviour: Model  # that it acts on: the model, or an optimistic copy of a gridded one
    fades: bool  # whether a try moves the behaviour towards the model, so that it cannot stay with one stale hope
    explorer: Explorer
    experience: Experience
    visits: Visits
    shortfalls: FloatTable  # for each cell and action, by how much less novelty lies ahead than if all were unseen
    cell: Ints  # one entry: of the last decision


def batch_learner(name: str, summary: str, revision: int, own: tuple[Parameter, ...], **rest: Any) -> Learner:
    return Learner(
        name,
        summary,
        revision,
        parameters=(*own, GAMMA, *UNDIRECTED, *COLLECTING, GRID_POINTS),
        build=_build,
        kernels=(_collect, *rest.pop("kernels", ())),
        randomness=randomness,
        defaults={"epsilon": 0.15} | rest.pop("defaults", {}),
        outputs_values=True,
        reserve=memory.reserve,
        stored_steps=lambda params: params["buffer_size"],
        objection=_objection,
        **rest,
    )


def next_fit(params: Params, steps: int, planned_steps: int) -> int:
    """Also at the planned end, and before the buffer drops a step that no fit has seen."""
    place = math.floor(params["refits"] * math.log2(max(steps, 1))) + 1
    while (due := math.ceil(2 ** (place / params["refits"]))) <= steps:
        place += 1
    return min(max(due, _FIRST_FIT), steps + params["buffer_size"], planned_steps if planned_steps > steps else due)


def stored_rows(experience: Experience) -> Transitions:
    return Transitions._make(array[: min(experience.added[0], experience.capacity)] for array in experience.rows)


def choices_of(rows: Transitions) -> Ints:
    return rows.decisions[:, 0].astype(np.int64)


def legal_only(values: FloatTable, rows: Transitions) -> FloatTable:
    """Of the next states."""
    return np.where(rows.next_allowed, values, -np.inf) if rows.next_allowed.shape[1] else values


def backed_up(rows: Transitions, next_values: Floats | Doubles, gamma: float) -> Doubles:
    return np.where(rows.terminal, 0.0, gamma * next_values.astype(float)) + rows.rewards


def is_runaway(values: np.ndarray, rows: Transitions) -> bool:
    return not np.abs(values).max() < 1e6 * max(1.0, float(np.abs(rows.rewards).max()))


def with_model(agent: Collector, model: Model) -> Collector:
    return agent._replace(model=model, behaviour=model)


def _objection(params: Params, _profile: Profile) -> str | None:
    drifts = "running" in (params["scaling"], params["reward_scaling"])
    return "a running scale would leave its stored steps in different units" if drifts else None


def _build(config: LearnerConfig) -> Collector:
    model, experience = (
        config.model(len(config.decoder.allowed)),
        memory.new_experience(config, config.params["buffer_size"]),
    )
    outputs = np.zeros(len(config.decoder.allowed), np.float32)
    visits = new_visits(config, max(1, _COUNTED_PAIRS // len(outputs)))
    return Collector(
        model,
        outputs,
        model,
        fades=False,
        explorer=build_explorer(config, model),
        experience=experience,
        visits=visits,
        shortfalls=np.zeros((len(visits.counts), len(outputs)), np.float32),
        cell=np.zeros(1, np.int64),
    )


@helper
def _choose(agent: Collector, adapter: Adapter) -> int:
    """With a count bonus it mostly holds an action while it crosses a cell, which may take many steps."""
    if agent.visits.weight:
        cell, last, has_moved = cell_of(agent.visits, adapter.inputs), int(adapter.decoder.decision[0]), False
        for i in range(len(adapter.inputs)):
            has_moved |= adapter.inputs[i] != agent.experience.last_inputs[i]
        is_crossing, agent.cell[0] = has_moved and cell == agent.cell[0], cell
        if is_crossing and adapter.decoder.allowed[last] and agent.explorer.rng.random() < _HOLDING:
            return last
        add_scaled(agent.outputs, agent.visits.weight, agent.shortfalls[cell])
    return choose(agent.explorer, agent.behaviour, agent.outputs, adapter.decoder.allowed)


@helper
def _decide(agent: Collector, adapter: Adapter) -> None:
    behaviour = agent.behaviour
    call_outputs(behaviour.outputs, behaviour, adapter.inputs, agent.outputs)
    chosen = _choose(agent, adapter)
    for cell in behaviour.active[: len(behaviour.active) * agent.fades]:
        behaviour.weights[cell + chosen] += _FADING * (
            agent.model.weights[cell + chosen] - behaviour.weights[cell + chosen]
        )
    adapter.decoder.decision[0] = chosen
    note_state(agent.experience, adapter)


@helper
def _learn(agent: Collector, adapter: Adapter, reward: float, status: int) -> int:
    store(agent.experience, adapter, reward, status)
    if agent.visits.weight:  # Q-learning on the bonus alone, since a fit comes too seldom to follow it
        cell, own = cell_of(agent.visits, adapter.inputs), agent.shortfalls[agent.cell[0]]
        agent.visits.counts[cell] += 1
        ahead = agent.shortfalls[cell][best_choice(agent.shortfalls[cell], adapter.decoder.allowed)]
        target, taken = novelty(agent.visits, cell) - 1 + _NOVELTY_GAMMA * ahead, int(adapter.decoder.decision[0])
        own[taken] += _NOVELTY_RATE * (target - own[taken])
    return 0


@kernel
def _collect(sim: Sim, adapter: Adapter, agent: Collector, steps: int) -> bool:
    return rollout(begin_episode, _learn, _decide, sim, adapter, agent, steps)
