"""Learning the state values of a given policy, from its own steps or from another's."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from advisor.approximators.interface import Model, call_outputs, evaluate
from advisor.envs.simulator import RUNNING, TERMINATED, Sim
from advisor.kernels import Bools, Doubles, Floats, Ints, Rng, helper, kernel
from advisor.kernels.vectormath import copy
from advisor.learners.batch.collecting import stored_rows
from advisor.learners.batch.least_squares import RIDGE, lstd_for
from advisor.learners.batch.tallies import as_mdp, solve, tallied
from advisor.learners.experience import Experience, new_experience, note_state, store
from advisor.learners.incremental.episodes import Episode, completed_rows, new_episode, note_decision
from advisor.learners.incremental.gradient_td import (
    CORRECTION,
    MIX,
    GradientRule,
    build_gradient_rule,
    gradient_update,
    note_gradient,
)
from advisor.learners.incremental.monte_carlo import (
    IMPORTANCE,
    RETURN_ALPHA,
    ReturnRule,
    build_return_rule,
    learn_returns,
)
from advisor.learners.incremental.step_sizes import ALPHA, SCHEDULES
from advisor.learners.incremental.td_rule import TD_PARAMETERS, TdRule, build_td_rule, limit_step, td_update, visit
from advisor.learners.incremental.traces import clear
from advisor.learners.interface import LearnerConfig
from advisor.learners.rollout import DIVERGED, has_diverged, rollout
from advisor.parameters import Parameter, Params
from advisor.prediction.given_policies import GivenPolicy, consult, settle
from advisor.preprocessing.adapter import Adapter

_RETURNS, _TRACES, _GRADIENTS, STORED = range(4)
_FIRST, _EPISODES_LEFT, UNCOVERED = range(3)
_MOST_SWEEPS = 20_000
_NEGLIGIBLE = 1e-6  # of traces: here accuracy counts for more than speed


class Method(NamedTuple):
    rule: int
    needs: tuple[str, ...]
    parameters: tuple[Parameter, ...]


METHODS = {
    "monte-carlo": Method(_RETURNS, ("differentiable", "writable"), (RETURN_ALPHA, IMPORTANCE, *SCHEDULES)),
    "td": Method(_TRACES, ("differentiable", "writable"), TD_PARAMETERS),
    "residual": Method(_GRADIENTS, ("differentiable",), (ALPHA, MIX, *SCHEDULES)),
    "tdrc": Method(_GRADIENTS, ("differentiable",), (ALPHA, *CORRECTION, *SCHEDULES)),
    "lstd": Method(STORED, ("linear",), (RIDGE,)),
    "dp": Method(STORED, ("gridded",), ()),
}


class Predictor(NamedTuple):
    model: Model
    value: Floats
    one: Floats
    rule: int
    returns: ReturnRule
    traces: TdRule
    gradients: GradientRule
    episode: Episode
    experience: Experience  # each decision is stored as its ratio
    target: GivenPolicy
    behaviour: GivenPolicy
    off_policy: bool
    gamma: float
    observation: Doubles  # the simulator's own
    mask: Bools
    ratio: Doubles  # one entry
    counts: Ints
    rng: Rng


def build_predictor(
    method: Method, config: LearnerConfig, model: Model, sim: Sim, given_policies: list[GivenPolicy], episodes: int
) -> Predictor:
    params = (
        {item.name: item.default for item in TD_PARAMETERS}
        | ({} if method.rule == _GRADIENTS else {"mix": 0.0})
        | config.params
    )
    return Predictor(
        model,
        np.zeros(1, np.float32),
        np.ones(1, np.float32),
        method.rule,
        build_return_rule(replace(config, params=params), model, 1, of_states=True),
        build_td_rule(params, model, 1, "differentiable" not in config.approximator.kinds, _NEGLIGIBLE),
        build_gradient_rule(params, model, 1),
        new_episode(config),
        new_experience(config, 2**62 if method.rule == STORED else 0),
        given_policies[0],
        given_policies[-1],
        len(given_policies) > 1,
        config.params["gamma"],
        sim.observation,
        sim.mask,
        np.ones(1),
        np.array([1, episodes, 0]),
        config.rng,
    )


def solve_stored(method: str, predictor: Predictor, params: Params) -> None:
    """Set the weights from all the steps at once."""
    model, rows, pause = predictor.model, stored_rows(predictor.experience), lambda: None
    ratios, only = rows.decisions[:, 0].astype(float), np.zeros(len(rows.rewards), np.int64)
    if method == "lstd":
        model.weights[:] = lstd_for(model)(model, 1, rows, only, ratios, params, pause).solve(only).weights
    elif ratios.any():
        mdp = as_mdp(tallied(None, model, 1, rows, only, ratios, pause), 1)
        values, _ = solve(
            mdp, params["gamma"], np.full(len(mdp.cells), -np.inf), np.zeros(len(mdp.cells)), 1, _MOST_SWEEPS, pause
        )
        model.weights[mdp.pairs] = values / len(model.active)


def has_finished(predictor: Predictor) -> bool:
    return bool(predictor.counts[_EPISODES_LEFT] == 0)


@helper
def _begin(agent: Predictor) -> None:
    clear(agent.traces.traces)
    agent.episode.length[0], agent.counts[_FIRST] = 0, 1


@helper
def _decide(agent: Predictor, adapter: Adapter) -> None:
    model, target, behaviour, first = agent.model, agent.target, agent.behaviour, agent.counts[_FIRST] == 1
    for given in (behaviour, target):
        consult(given, agent.observation, agent.mask, first)
        if not agent.off_policy:
            break
    settle(behaviour, agent.mask, agent.rng)
    copy(behaviour.action, adapter.decoder.decision)
    copy(behaviour.action[: len(behaviour.action) * target.acts], target.actor.adapter.decoder.action)
    if agent.off_policy:
        agent.ratio[0] = (
            target.probabilities[int(behaviour.action[0])] / behaviour.probabilities[int(behaviour.action[0])]
        )
        for i in range(len(target.probabilities)):
            agent.counts[UNCOVERED] += target.probabilities[i] > 0 and behaviour.probabilities[i] == 0
    agent.counts[_FIRST] = 0
    if agent.rule == STORED:
        note_state(agent.experience, adapter)
        return
    if agent.rule == _RETURNS:
        agent.episode.ratios[agent.episode.length[0]] = agent.ratio[0]
        note_decision(agent.episode, adapter)
        return
    before = agent.value[0]
    evaluate(model, adapter.inputs, agent.value, not first)
    if agent.rule == _TRACES:
        visit(agent.traces, model, agent.value, 0, agent.value[0] if first else before, agent.ratio[0])
    else:
        note_gradient(agent.gradients, model, agent.value, 0)


@helper
def _learn(agent: Predictor, adapter: Adapter, reward: float, status: int) -> int:
    model, goes_on, error = agent.model, status != TERMINATED, 0.0
    rows = completed_rows(agent.episode, reward, status) if agent.rule == _RETURNS else 1
    if rows:
        call_outputs(model.outputs, model, adapter.inputs, agent.value)
    beyond = float(agent.value[0]) * goes_on
    if agent.rule == _TRACES:
        if agent.traces.limits_itself:
            limit_step(agent.traces, model, agent.one, agent.gamma * goes_on)
        error = td_update(agent.traces, model, reward + agent.gamma * beyond)
    elif agent.rule == _GRADIENTS:
        target, discount = reward + agent.gamma * beyond, agent.gamma * goes_on
        error = gradient_update(agent.gradients, model, target, discount, 0, agent.ratio[0])
    elif agent.rule == STORED:
        agent.experience.rows.decisions[store(agent.experience, adapter, reward, status) - 1, 0] = agent.ratio[0]
    elif rows:
        error = learn_returns(agent.returns, model, agent.episode, rows, beyond)
    if has_diverged(adapter, abs(error) + abs(beyond)):
        return DIVERGED
    agent.counts[_EPISODES_LEFT] -= status != RUNNING
    return DIVERGED if agent.counts[_EPISODES_LEFT] == 0 or agent.counts[UNCOVERED] else 0  # which stops the loop


@kernel
def predict_steps(sim: Sim, adapter: Adapter, agent: Predictor, steps: int) -> bool:
    return rollout(_begin, _learn, _decide, sim, adapter, agent, steps)
