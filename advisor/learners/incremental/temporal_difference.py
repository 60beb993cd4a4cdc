"""SARSA(λ), Expected SARSA(λ) and Watkins's Q(λ). They differ only in the value that they bootstrap from."""

from functools import partial
from typing import NamedTuple

import numpy as np

from advisor.approximators.interface import Model, call_outputs, evaluate
from advisor.approximators.soft_aggregation import SOFT_AGGREGATION, mean_of_best
from advisor.envs.simulator import TERMINATED, Sim
from advisor.kernels import Floats, Ints, helper, kernel
from advisor.kernels.vectormath import copy, dot
from advisor.learners.exploration import (
    EXPLORING,
    Explorer,
    build_explorer,
    choose,
    exploration_objection,
    find_probabilities,
    observed,
    randomness,
)
from advisor.learners.incremental.td_rule import TD_PARAMETERS, TdRule, build_td_rule, limit_step, td_update, visit
from advisor.learners.incremental.traces import clear
from advisor.learners.interface import GAMMA, Learner, LearnerConfig
from advisor.learners.rollout import DIVERGED, has_diverged, rollout
from advisor.preprocessing.adapter import GRID_POINTS, Adapter
from advisor.preprocessing.decisions import best_choice

_CHOSEN, _EXPECTED, _BEST, _BEST_OF_EACH_CLUSTER = range(4)
_UNSEEN, _UNDECIDED = -2, -1


class TdAgent(NamedTuple):
    model: Model
    outputs: Floats
    before: Floats  # the outputs before the last update
    explorer: Explorer
    rule: TdRule
    bootstrap: int
    gamma: float
    chosen: Ints  # one entry: the next action if the last target used it, else whether the model has seen the inputs


def _build(bootstrap: int, config: LearnerConfig) -> TdAgent:
    params, choices = config.params, len(config.decoder.allowed)
    if bootstrap == _BEST and config.approximator is SOFT_AGGREGATION:
        bootstrap = _BEST_OF_EACH_CLUSTER
    model = config.model(choices)
    writes = bootstrap == _BEST_OF_EACH_CLUSTER or "differentiable" not in config.approximator.kinds
    return TdAgent(
        model,
        np.zeros(choices, np.float32),
        np.zeros(choices, np.float32),
        build_explorer(config, model),
        build_td_rule(params, model, choices, writes),
        bootstrap,
        params["gamma"],
        np.zeros(1, np.int64),
    )


@helper
def _begin(agent: TdAgent) -> None:
    clear(agent.rule.traces)
    agent.chosen[0] = _UNSEEN


@helper
def _decide(agent: TdAgent, adapter: Adapter) -> None:
    model, outputs, allowed, chosen = agent.model, agent.outputs, adapter.decoder.allowed, agent.chosen[0]
    if chosen < 0 or not model.linear:
        evaluate(model, adapter.inputs, outputs, chosen != _UNSEEN)
    if chosen < 0:
        chosen = choose(agent.explorer, model, outputs, allowed)
    if agent.bootstrap >= _BEST and outputs[chosen] < outputs[best_choice(outputs, allowed)]:
        clear(agent.rule.traces)
    before = outputs[chosen] if agent.chosen[0] == _UNSEEN else agent.before[chosen]
    visit(agent.rule, model, outputs, chosen, before, 1.0)
    adapter.decoder.decision[0] = chosen


@helper
def _next_value(agent: TdAgent, adapter: Adapter) -> float:
    """A self-limiting step also needs the mix of actions that it stands for, which it leaves in the probabilities."""
    explorer, outputs, allowed = agent.explorer, agent.outputs, adapter.decoder.allowed
    if agent.bootstrap == _EXPECTED:
        find_probabilities(explorer, agent.model, outputs, allowed)
        return float(dot(explorer.probabilities, outputs))
    if agent.bootstrap == _CHOSEN:
        agent.chosen[0] = choose(explorer, agent.model, outputs, allowed)
    action = agent.chosen[0] if agent.bootstrap == _CHOSEN else best_choice(outputs, allowed)
    for other in range(len(outputs) if agent.rule.limits_itself else 0):
        explorer.probabilities[other] = other == action
    return mean_of_best(agent.model, allowed) if agent.bootstrap == _BEST_OF_EACH_CLUSTER else float(outputs[action])


@helper
def _learn(agent: TdAgent, adapter: Adapter, reward: float, status: int) -> int:
    model, goes_on = agent.model, status != TERMINATED
    agent.chosen[0] = _UNDECIDED
    if goes_on:
        call_outputs(model.outputs, model, adapter.inputs, agent.outputs)
    target = observed(agent.explorer, model, reward, status)
    if goes_on:
        target += agent.gamma * _next_value(agent, adapter)
    if agent.rule.true_online:
        copy(agent.outputs, agent.before)
    if agent.rule.limits_itself:
        limit_step(agent.rule, model, agent.explorer.probabilities, agent.gamma * goes_on)
    return DIVERGED if has_diverged(adapter, abs(td_update(agent.rule, model, target)) + abs(target)) else 0


@kernel
def _run(sim: Sim, adapter: Adapter, agent: TdAgent, steps: int) -> bool:
    return rollout(_begin, _learn, _decide, sim, adapter, agent, steps)


_PAIR_DEFAULTS = {"mlp": {"alpha": 0.5, "lambda": 0.4}}  # long traces make a network diverge
_learner = partial(
    Learner,
    needs=("differentiable", "writable"),
    parameters=(*TD_PARAMETERS[:2], *EXPLORING, GAMMA, *TD_PARAMETERS[2:], GRID_POINTS),
    kernels=(_run,),
    randomness=randomness,
    pair_defaults=_PAIR_DEFAULTS,
    outputs_values=True,
    objection=exploration_objection,
)
SARSA = _learner("sarsa", "On-policy temporal differences with traces", 2, build=partial(_build, _CHOSEN))
EXPECTED_SARSA = _learner(
    "expected-sarsa", "SARSA that bootstraps from its policy's mean value", 1, build=partial(_build, _EXPECTED)
)
Q_LEARNING = _learner(
    "q-learning",
    "Off-policy temporal differences with traces",
    2,
    build=partial(_build, _BEST),
    pair_defaults=_PAIR_DEFAULTS | {SOFT_AGGREGATION.name: {"lambda": 0.0}},
)
