"""Actor-critic with eligibility traces (Sutton and Barto 2018, section 13.6)."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from advisor.adapters.adapter import Adapter
from advisor.approximators.interface import Model, call_outputs
from advisor.kernels import Doubles, Floats, Rng, helper, kernel
from advisor.kernels.vectormath import clip
from advisor.learners.distributions import (
    ORDERED_ACTIONS,
    explore_by_sampling,
    log_deviation,
    log_probability,
    output_count,
    sample,
)
from advisor.learners.interface import GAMMA, Blueprint, Learner
from advisor.learners.rollout import DIVERGED, has_diverged, rollout
from advisor.learners.temporal_difference import ALPHA, LAMBDA
from advisor.learners.traces import Traces, add_gradient, apply_and_decay, build_traces, clear
from advisor.parameters import Parameter, Span
from advisor.tasks.simulator import TERMINATED, Sim

_VALUE, _ERROR_SQUARE = range(2)
_ERROR_MEMORY = 1e-3
_NARROWEST, _WIDEST = -3.0, 1.0  # logarithms between which a Gaussian's deviation learns


class ActorCriticAgent(NamedTuple):
    model: Model
    outputs: Floats
    critic: Model
    value: Floats  # the critic's one output
    actor_traces: Traces
    critic_traces: Traces
    actor_alpha: float
    alpha: float
    gamma: float
    score: Floats  # ∇ log π with respect to the outputs
    state: Doubles
    rng: Rng


def _build(plan: Blueprint) -> ActorCriticAgent:
    params, outputs = plan.params, output_count(plan.decoder)
    actor, critic, decay = plan.model(outputs), plan.model(1), params["gamma"] * params["lambda"]
    return ActorCriticAgent(
        actor,
        np.zeros(outputs, np.float32),
        critic,
        np.zeros(1, np.float32),
        build_traces(actor, decay),
        build_traces(critic, decay, replacing=critic.block == 1),
        params["actor_alpha"] * actor.rate,
        params["alpha"] * critic.rate,
        params["gamma"],
        np.zeros(outputs, np.float32),
        np.array([0.0, 1.0]),
        plan.rng,
    )


@helper
def _begin(agent: ActorCriticAgent) -> None:
    clear(agent.actor_traces)
    clear(agent.critic_traces)


@helper
def _decide(agent: ActorCriticAgent, adapter: Adapter) -> None:
    decoder = adapter.decoder
    call_outputs(agent.critic.outputs, agent.critic, adapter.inputs, agent.value)
    agent.state[_VALUE], agent.value[0] = agent.value[0], 1
    add_gradient(agent.critic_traces, agent.critic, agent.value)
    call_outputs(agent.model.outputs, agent.model, adapter.inputs, agent.outputs)
    sample(decoder, agent.outputs, agent.rng)
    log_probability(decoder.heads, decoder.allowed, agent.outputs, decoder.decision, agent.score)
    _condition_gaussians(agent, adapter)
    add_gradient(agent.actor_traces, agent.model, agent.score)


@helper
def _condition_gaussians(agent: ActorCriticAgent, adapter: Adapter) -> None:
    """Use the natural gradient, which stays bounded as a deviation shrinks."""
    at, spread = 0, len(adapter.decoder.allowed)
    for choices in adapter.decoder.heads:
        if choices == 0:
            logarithm = log_deviation(agent.outputs[spread])
            agent.score[at] *= math.exp(2 * logarithm)
            agent.score[spread] *= 0.5 if _NARROWEST < logarithm < _WIDEST else 0.0
            spread += 1
        at += max(choices, 1)


@helper
def _learn(agent: ActorCriticAgent, adapter: Adapter, reward: float, status: int) -> int:
    state = agent.state
    error = reward - state[_VALUE]
    if status != TERMINATED:
        call_outputs(agent.critic.outputs, agent.critic, adapter.inputs, agent.value)
        error += agent.gamma * agent.value[0]
    if has_diverged(adapter, error):
        return DIVERGED
    apply_and_decay(agent.critic_traces, agent.critic, agent.alpha * error)
    # The actor sees errors in units of their recent size, so that its step size suits any task.
    state[_ERROR_SQUARE] += _ERROR_MEMORY * (error * error - state[_ERROR_SQUARE])
    relative = clip(error / math.sqrt(state[_ERROR_SQUARE] + 1e-8), -5.0, 5.0)
    apply_and_decay(agent.actor_traces, agent.model, agent.actor_alpha * relative)
    return 0


@kernel
def _run(sim: Sim, adapter: Adapter, agent: ActorCriticAgent, steps: int) -> bool:
    return rollout(_begin, _learn, _decide, sim, adapter, agent, steps)


ACTOR_CRITIC = Learner(
    name="actor-critic",
    summary="Incremental policy gradient with traces, softmax or Gaussian",
    revision=1,
    needs="differentiable",
    parameters=(
        replace(ALPHA, default=0.1),
        Parameter("actor_alpha", 0.03, "The policy's step size", 0, 100, Span(0.001, 0.5, log=True)),
        LAMBDA,
        GAMMA,
        ORDERED_ACTIONS,
    ),
    build=_build,
    kernels=(_run,),
    explore=explore_by_sampling,
)
