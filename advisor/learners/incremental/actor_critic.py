"""Actor-critic with eligibility traces (Sutton and Barto 2018, section 13.6)."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from advisor.approximators.gradients import Gradient, differentiate, differentiate_one, new_gradient
from advisor.approximators.interface import Model, call_outputs, evaluate
from advisor.envs.simulator import TERMINATED, Sim
from advisor.kernels import Bools, Doubles, Floats, Rng, helper, kernel
from advisor.kernels.vectormath import clip
from advisor.learners.distributions import ORDERED_ACTIONS, by_sampling, natural_score, output_count, sample
from advisor.learners.incremental.step_sizes import ALPHA
from advisor.learners.incremental.traces import LAMBDA, Traces, accumulate, apply, build_traces, clear, decay
from advisor.learners.interface import GAMMA, Learner, LearnerConfig
from advisor.learners.rollout import DIVERGED, has_diverged, rollout
from advisor.parameters import Parameter, Span
from advisor.preprocessing.adapter import Adapter

ACTOR_ALPHA = Parameter("actor_alpha", 0.03, "The policy's step size", 0, 100, Span(0.001, 0.5, log=True))
_ERROR_MEMORY = 1e-3


class ActorCriticAgent(NamedTuple):
    model: Model
    outputs: Floats
    critic: Model
    value: Floats  # the critic's one output
    actor_traces: Traces
    critic_traces: Traces
    actor_gradient: Gradient
    critic_gradient: Gradient
    actor_alpha: float
    alpha: float
    gamma: float
    score: Floats  # ∇ log π with respect to the outputs
    usual_square: Doubles  # one entry: of recent errors
    seen: Bools  # one entry: whether the critic has seen the inputs
    rng: Rng


def _build(config: LearnerConfig) -> ActorCriticAgent:
    params, outputs = config.params, output_count(config.decoder, config.params)
    actor, critic, fading = config.model(outputs), config.model(1), params["gamma"] * params["lambda"]
    return ActorCriticAgent(
        actor,
        np.zeros(outputs, np.float32),
        critic,
        np.zeros(1, np.float32),
        build_traces(actor, fading),
        build_traces(critic, fading, replacing=critic.block == 1),
        new_gradient(actor, outputs),
        new_gradient(critic, 1),
        params["actor_alpha"] * actor.rate,
        params["alpha"] * critic.rate,
        params["gamma"],
        np.zeros(outputs, np.float32),
        np.ones(1),
        np.zeros(1, bool),
        config.rng,
    )


@helper
def _begin(agent: ActorCriticAgent) -> None:
    clear(agent.actor_traces)
    clear(agent.critic_traces)
    agent.seen[0] = False


@helper
def _decide(agent: ActorCriticAgent, adapter: Adapter) -> None:
    decoder, actor, critic = adapter.decoder, agent.model, agent.critic
    evaluate(critic, adapter.inputs, agent.value, agent.seen[0])
    differentiate_one(agent.critic_gradient, critic, 0)
    accumulate(agent.critic_traces, agent.critic_gradient, critic.block, 1.0)
    call_outputs(actor.outputs, actor, adapter.inputs, agent.outputs)
    sample(decoder, agent.outputs, 1.0, agent.rng)
    natural_score(decoder.heads, decoder.allowed, agent.outputs, decoder.decision, agent.score)
    differentiate(agent.actor_gradient, actor, agent.score)
    accumulate(agent.actor_traces, agent.actor_gradient, actor.block, 1.0)


@helper
def in_usual_sizes(error: float, usual_square: Doubles) -> float:
    """An actor sees errors in units of their recent size, so that its step size suits any task."""
    usual_square[0] += _ERROR_MEMORY * (error * error - usual_square[0])
    return clip(error / math.sqrt(usual_square[0] + 1e-8), -5.0, 5.0)


@helper
def _learn(agent: ActorCriticAgent, adapter: Adapter, reward: float, status: int) -> int:
    actor, critic, error = agent.model, agent.critic, reward - agent.value[0]
    if status != TERMINATED:
        call_outputs(critic.outputs, critic, adapter.inputs, agent.value)
        agent.seen[0] = True
        error += agent.gamma * agent.value[0]
    if has_diverged(adapter, error):
        return DIVERGED
    apply(agent.critic_traces, critic, agent.critic_gradient, agent.alpha * error)
    apply(
        agent.actor_traces, actor, agent.actor_gradient, agent.actor_alpha * in_usual_sizes(error, agent.usual_square)
    )
    decay(agent.critic_traces, critic.block)
    decay(agent.actor_traces, actor.block)
    return 0


@kernel
def _run(sim: Sim, adapter: Adapter, agent: ActorCriticAgent, steps: int) -> bool:
    return rollout(_begin, _learn, _decide, sim, adapter, agent, steps)


ACTOR_CRITIC = Learner(
    name="actor-critic",
    summary="Incremental policy gradient with traces, softmax or Gaussian",
    revision=2,
    needs=("differentiable",),
    parameters=(
        replace(ALPHA, default=0.1),
        ACTOR_ALPHA,
        LAMBDA,
        GAMMA,
        ORDERED_ACTIONS,
    ),
    build=_build,
    kernels=(_run,),
    randomness=by_sampling,
)
