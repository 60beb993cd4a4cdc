"""REINFORCE (Williams 1992), with a learned value as its baseline."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from advisor.approximators.gradients import Gradient, ascend, differentiate, differentiate_one, new_gradient
from advisor.approximators.interface import Model, call_outputs
from advisor.envs.simulator import TERMINATED, Sim
from advisor.kernels import Doubles, Floats, Rng, helper, kernel
from advisor.learners.distributions import ORDERED_ACTIONS, by_sampling, natural_score, output_count, sample
from advisor.learners.incremental.actor_critic import ACTOR_ALPHA, in_usual_sizes
from advisor.learners.incremental.episodes import Episode, completed_rows, forget_episode, new_episode, note_decision
from advisor.learners.incremental.monte_carlo import RETURN_ALPHA
from advisor.learners.interface import GAMMA, Learner, LearnerConfig
from advisor.learners.rollout import DIVERGED, has_diverged, rollout
from advisor.parameters import Parameter
from advisor.preprocessing.adapter import Adapter


class ReinforceAgent(NamedTuple):
    model: Model
    outputs: Floats
    critic: Model
    value: Floats  # the critic's one output
    actor_gradient: Gradient
    critic_gradient: Gradient
    episode: Episode
    actor_alpha: float
    alpha: float  # 0 without a baseline
    gamma: float
    score: Floats
    usual_square: Doubles  # one entry if advantages are normalised, else none
    rng: Rng


def _build(config: LearnerConfig) -> ReinforceAgent:
    params, outputs = config.params, output_count(config.decoder, config.params)
    actor, critic = config.model(outputs), config.model(1)
    return ReinforceAgent(
        actor,
        np.zeros(outputs, np.float32),
        critic,
        np.zeros(1, np.float32),
        new_gradient(actor, outputs),
        new_gradient(critic, 1),
        new_episode(config),
        params["actor_alpha"] * actor.rate,
        params["alpha"] * critic.rate * params["baseline"],
        params["gamma"],
        np.zeros(outputs, np.float32),
        np.ones(int(params["normalize_advantage"])),
        config.rng,
    )


@helper
def _decide(agent: ReinforceAgent, adapter: Adapter) -> None:
    call_outputs(agent.model.outputs, agent.model, adapter.inputs, agent.outputs)
    sample(adapter.decoder, agent.outputs, 1.0, agent.rng)
    note_decision(agent.episode, adapter)


@helper
def _baseline(agent: ReinforceAgent, inputs: Floats) -> float:
    if agent.alpha:
        call_outputs(agent.critic.outputs, agent.critic, inputs, agent.value)
    return float(agent.value[0])


@helper
def _learn(agent: ReinforceAgent, adapter: Adapter, reward: float, status: int) -> int:
    """Forwards in time: a baseline that had just learned the later rows would already know this episode's luck."""
    actor, episode = agent.model, agent.episode
    rows, returns = completed_rows(episode, reward, status), episode.rewards
    earned = _baseline(agent, adapter.inputs) if rows and status != TERMINATED else 0.0
    for row in range(rows - 1, -1, -1):
        earned = returns[row] + agent.gamma * earned
        returns[row] = earned
    for row in range(rows):
        advantage = returns[row] - _baseline(agent, episode.inputs[row])
        if has_diverged(adapter, advantage):
            return DIVERGED
        if agent.alpha:
            differentiate_one(agent.critic_gradient, agent.critic, 0)
            ascend(agent.critic, agent.critic_gradient, agent.alpha * advantage)
        if len(agent.usual_square):
            advantage = in_usual_sizes(advantage, agent.usual_square)
        call_outputs(actor.outputs, actor, episode.inputs[row], agent.outputs)
        natural_score(adapter.decoder.heads, episode.allowed[row], agent.outputs, episode.decisions[row], agent.score)
        differentiate(agent.actor_gradient, actor, agent.score)
        ascend(actor, agent.actor_gradient, agent.actor_alpha * advantage)
    return 0


@kernel
def _run(sim: Sim, adapter: Adapter, agent: ReinforceAgent, steps: int) -> bool:
    return rollout(forget_episode, _learn, _decide, sim, adapter, agent, steps)


REINFORCE = Learner(
    name="reinforce",
    summary="Policy gradient from whole returns, with a learned baseline",
    revision=1,
    needs=("differentiable",),
    parameters=(
        ACTOR_ALPHA,
        replace(RETURN_ALPHA, default=0.02, meaning="The baseline's step size"),
        Parameter("baseline", True, "Subtract a learned value from each return"),
        Parameter("normalize_advantage", True, "Divide advantages by their recent size"),
        GAMMA,
        ORDERED_ACTIONS,
    ),
    build=_build,
    kernels=(_run,),
    randomness=by_sampling,
)
