"""Updates that stay bounded off-policy: residual (Baird 1995) and TDRC (Ghiassian 2020)."""

from functools import partial
from typing import NamedTuple

import numpy as np

from advisor.approximators.gradients import Gradient, add_to, damping, differentiate_one, inner, new_gradient
from advisor.approximators.interface import Model, call_outputs, evaluate
from advisor.envs.simulator import TERMINATED, Sim
from advisor.kernels import Bools, Doubles, Floats, helper, kernel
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
from advisor.parameters import Parameter, Params, Span
from advisor.preprocessing.adapter import GRID_POINTS, Adapter
from advisor.preprocessing.decisions import best_choice

MIX = Parameter("mix", "adaptive", "0 is the direct method, and 1 the residual gradient", 0, 1, words=("adaptive",))
CORRECTION = (
    Parameter("beta", 1.0, "Decay of the second weights; 0 gives TDC", 0, 100, Span(0.01, 3, log=True)),
    Parameter("eta", 1.0, "Their step size, as a multiple of α", 0, 1e4),
)
_STEP, _VALUE, _UNIT, _AGREEMENT, _SQUARE = range(5)
_ADAPTIVE, _CORRECTED = -1.0, -2.0
_FORGETTING, _MARGIN = 1e-3, 0.05  # of the adaptive mix


class GradientRule(NamedTuple):
    """The arrays below decay at every step. They are kept in a unit that shrinks instead, so that steps stay sparse."""

    schedule: Schedule
    here: Gradient
    ahead: Gradient
    alpha: float
    mix: float
    beta: float
    eta: float
    second: Floats  # TDRC's second weights, or the mean direct update
    descent: Floats  # the mean residual-gradient update
    state: Doubles


def build_gradient_rule(params: Params, model: Model, outputs: int) -> GradientRule:
    mix = _CORRECTED if "mix" not in params else _ADAPTIVE if params["mix"] == "adaptive" else params["mix"]
    return GradientRule(
        build_schedule(params, model),
        new_gradient(model, outputs),
        new_gradient(model, outputs),
        params["alpha"] * model.rate,
        mix,
        params.get("beta", 0.0),
        params.get("eta", 0.0),
        np.zeros(len(model.weights) if mix < 0 else 0, np.float32),
        np.zeros(len(model.weights) if mix == _ADAPTIVE else 0, np.float32),
        np.array([0.0, 0, 1, 0, 0]),
    )


@helper
def note_gradient(rule: GradientRule, model: Model, outputs: Floats, output: int) -> None:
    differentiate_one(rule.here, model, output)
    rule.state[_STEP] = rule.alpha * next_share(rule.schedule, model, output, 1.0) * damping(rule.here, model)
    rule.state[_VALUE] = outputs[output]


@helper
def gradient_update(
    rule: GradientRule, model: Model, target: float, discount: float, ahead: int, ratio: float
) -> float:
    """The target holds `discount` times the output `ahead`, at the model's last inputs. Return the error."""
    state, size, step = rule.state, model.block, rule.state[_STEP]
    error = target - state[_VALUE]
    rule.ahead.touched[0] = 0
    if discount:
        differentiate_one(rule.ahead, model, ahead)
    if rule.mix == _CORRECTED:
        pull = state[_UNIT] * inner(rule.here, size, rule.second)
        _shrink(rule, max(1 - rule.eta * step * rule.beta, 1e-3))
        add_to(rule.second, rule.eta * step * (ratio * error - pull) / state[_UNIT], rule.here, size)
    else:
        pull = error * (_adaptive_mix(rule, size, ratio * error, discount) if rule.mix == _ADAPTIVE else rule.mix)
    add_to(model.weights, step * ratio * error, rule.here, size)
    add_to(model.weights, -step * ratio * discount * pull, rule.ahead, size)
    return error


@helper
def _shrink(rule: GradientRule, factor: float) -> None:
    state = rule.state
    state[_UNIT] *= factor
    if state[_UNIT] < 1e-25:
        state[_AGREEMENT] = state[_SQUARE] = 0
        for i in range(len(rule.second)):
            rule.second[i] *= np.float32(state[_UNIT])
        for i in range(len(rule.descent)):
            rule.descent[i] *= np.float32(state[_UNIT])
            state[_AGREEMENT] += np.float64(rule.second[i]) * rule.descent[i]
            state[_SQUARE] += np.float64(rule.descent[i]) ** 2
        state[_UNIT] = 1


@helper
def _adaptive_mix(rule: GradientRule, size: int, error: float, discount: float) -> float:
    """The least mix, with a margin, whose mean update does not raise the Bellman error."""
    _shrink(rule, 1 - _FORGETTING)
    change = error / rule.state[_UNIT]
    _add_to_means(rule, rule.here, size, change, change)
    _add_to_means(rule, rule.ahead, size, 0.0, -discount * change)
    agreement, square = rule.state[_AGREEMENT], rule.state[_SQUARE]
    return min(agreement / (agreement - square) + _MARGIN, 1.0) if agreement < 0 else 0.0


@helper
def _add_to_means(rule: GradientRule, gradient: Gradient, size: int, direct: float, descent: float) -> None:
    agreement = square = 0.0
    for i in range(gradient.touched[0]):
        first = gradient.blocks[i] * size
        directs, descents, values = rule.second[first:], rule.descent[first:], gradient.values[i * size :]
        for j in range(size):
            old_direct, old = np.float64(directs[j]), np.float64(descents[j])
            directs[j], descents[j] = old_direct + direct * values[j], old + descent * values[j]
            agreement += np.float64(directs[j]) * descents[j] - old_direct * old
            square += np.float64(descents[j]) ** 2 - old * old
    rule.state[_AGREEMENT] += agreement
    rule.state[_SQUARE] += square


class GradientAgent(NamedTuple):
    model: Model
    outputs: Floats
    explorer: Explorer
    rule: GradientRule
    gamma: float
    seen: Bools  # one entry: whether the model has seen the inputs


def _build(config: LearnerConfig) -> GradientAgent:
    choices = len(config.decoder.allowed)
    model, outputs = config.model(choices), np.zeros(choices, np.float32)
    rule = build_gradient_rule(config.params, model, choices)
    return GradientAgent(model, outputs, build_explorer(config, model), rule, config.params["gamma"], np.zeros(1, bool))


@helper
def _begin(agent: GradientAgent) -> None:
    agent.seen[0] = False


@helper
def _decide(agent: GradientAgent, adapter: Adapter) -> None:
    evaluate(agent.model, adapter.inputs, agent.outputs, agent.seen[0])
    chosen = choose(agent.explorer, agent.model, agent.outputs, adapter.decoder.allowed)
    note_gradient(agent.rule, agent.model, agent.outputs, chosen)
    adapter.decoder.decision[0] = chosen


@helper
def _learn(agent: GradientAgent, adapter: Adapter, reward: float, status: int) -> int:
    model, discount = agent.model, agent.gamma * (status != TERMINATED)
    call_outputs(model.outputs, model, adapter.inputs, agent.outputs)
    agent.seen[0], best = True, best_choice(agent.outputs, adapter.decoder.allowed)
    target = observed(agent.explorer, model, reward, status) + discount * agent.outputs[best]
    error = gradient_update(agent.rule, model, target, discount, best, 1.0)
    return DIVERGED if has_diverged(adapter, abs(error) + abs(target)) else 0


@kernel
def _run(sim: Sim, adapter: Adapter, agent: GradientAgent, steps: int) -> bool:
    return rollout(_begin, _learn, _decide, sim, adapter, agent, steps)


_learner = partial(
    Learner,
    needs=("differentiable",),
    build=_build,
    kernels=(_run,),
    randomness=randomness,
    pair_defaults={"mlp": {"alpha": 0.5}},
    outputs_values=True,
    objection=exploration_objection,
)
_SHARED = (*EXPLORING, GAMMA, *SCHEDULES, GRID_POINTS)
RESIDUAL = _learner("residual", "Q-learning that also descends the Bellman error", 1, parameters=(ALPHA, MIX, *_SHARED))
QRC = _learner("qrc", "Q-learning with a regularised gradient correction", 1, parameters=(ALPHA, *CORRECTION, *_SHARED))
