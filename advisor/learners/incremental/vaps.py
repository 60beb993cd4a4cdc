"""Value and policy search (Baird and Moore 1999): one gradient, from the Bellman error at β = 0 to REINFORCE at 1."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from advisor.approximators.gradients import Gradient, ascend, differentiate, new_gradient
from advisor.approximators.interface import Model, call_outputs
from advisor.envs.simulator import TERMINATED, Sim
from advisor.kernels import Bools, Floats, Rng, helper, kernel
from advisor.kernels.vectormath import clip, dot
from advisor.learners.choosing import draw, softmax
from advisor.learners.exploration import TEMPERATURE
from advisor.learners.incremental.episodes import Episode, completed_rows, forget_episode, new_episode, note_decision
from advisor.learners.incremental.step_sizes import ALPHA
from advisor.learners.interface import GAMMA, Learner, LearnerConfig
from advisor.learners.rollout import DIVERGED, has_diverged, rollout
from advisor.parameters import Parameter, Span
from advisor.preprocessing.adapter import GRID_POINTS, Adapter


class VapsAgent(NamedTuple):
    model: Model
    outputs: Floats
    episode: Episode
    here: Gradient
    ahead: Gradient  # of the next state's mean value
    alpha: float
    beta: float
    baseline: float
    sharpness: float
    gamma: float
    probabilities: Floats
    mix: Floats  # of outputs, for a gradient
    rng: Rng


def _build(config: LearnerConfig) -> VapsAgent:
    params, choices = config.params, len(config.decoder.allowed)
    model, outputs = config.model(choices), np.zeros(choices, np.float32)
    return VapsAgent(
        model,
        outputs,
        new_episode(config),
        new_gradient(model, choices),
        new_gradient(model, choices),
        params["alpha"],
        params["beta"],
        params["reward_baseline"],
        1 / params["temperature"],
        params["gamma"],
        outputs.copy(),
        outputs.copy(),
        config.rng,
    )


@helper
def _look(agent: VapsAgent, inputs: Floats, allowed: Bools) -> None:
    call_outputs(agent.model.outputs, agent.model, inputs, agent.outputs)
    softmax(agent.outputs, allowed, agent.sharpness, agent.probabilities)


@helper
def _decide(agent: VapsAgent, adapter: Adapter) -> None:
    _look(agent, adapter.inputs, adapter.decoder.allowed)
    adapter.decoder.decision[0] = draw(agent.probabilities, adapter.decoder.allowed, agent.rng)
    note_decision(agent.episode, adapter)


@helper
def _mean_value(agent: VapsAgent) -> float:
    """Of the last state looked at. Leaves its gradient, through the policy too, in `ahead`."""
    mean = dot(agent.probabilities, agent.outputs)
    for i in range(len(agent.mix)):
        agent.mix[i] = agent.probabilities[i] * (1 + np.float32(agent.sharpness) * (agent.outputs[i] - mean))
    differentiate(agent.ahead, agent.model, agent.mix)
    return float(mean)


@helper
def _learn(agent: VapsAgent, adapter: Adapter, reward: float, status: int) -> int:
    """Backwards, since Σ e_t·T_t equals the sum of each ∇ ln π times the errors from then on, which needs no trace."""
    model, episode, beta, step = agent.model, agent.episode, agent.beta, agent.alpha * agent.model.rate
    rows = completed_rows(episode, reward, status)
    if not rows:
        return 0
    _look(agent, adapter.inputs, adapter.decoder.allowed)
    beyond, discount, to_come = _mean_value(agent), agent.gamma * (status != TERMINATED), 0.0
    weight = 1.0
    for row in range(rows):
        episode.ratios[row], weight = weight, weight * agent.gamma
    most_pull = 1 / (agent.alpha * agent.sharpness)  # so that no single step moves a logit by more than 1
    for row in range(rows - 1, -1, -1):
        _look(agent, episode.inputs[row], episode.allowed[row])
        action, earned = int(episode.decisions[row, 0]), episode.rewards[row]
        error = earned + discount * beyond - agent.outputs[action]
        if has_diverged(adapter, abs(error) + abs(beyond)):
            return DIVERGED
        to_come += (1 - beta) * error * error / 2 + beta * (agent.baseline - episode.ratios[row] * earned)
        pull = clip(to_come * agent.sharpness, -most_pull, most_pull)
        for i in range(len(agent.mix)):
            agent.mix[i] = pull * agent.probabilities[i] + (i == action) * ((1 - beta) * error - pull)
        differentiate(agent.here, model, agent.mix)
        ascend(model, agent.ahead, -step * (1 - beta) * error * discount)
        beyond, discount = _mean_value(agent), agent.gamma
        ascend(model, agent.here, step)
    return 0


@kernel
def _run(sim: Sim, adapter: Adapter, agent: VapsAgent, steps: int) -> bool:
    return rollout(forget_episode, _learn, _decide, sim, adapter, agent, steps)


VAPS = Learner(
    name="vaps",
    summary="One gradient that spans learning values and searching for a policy",
    revision=1,
    needs=("differentiable",),
    parameters=(
        replace(ALPHA, default=0.001, search=Span(1e-4, 0.1, log=True)),
        Parameter("beta", 0.9, "0 lowers the Bellman error alone, and 1 raises the return alone", 0, 1, Span(0, 1)),
        replace(TEMPERATURE, default=1.0, search=Span(0.1, 5, log=True), when=()),
        Parameter(
            "reward_baseline", 0.0, "Taken from each scaled reward; keep 0 if episodes vary in length", -1e6, 1e6
        ),
        GAMMA,
        GRID_POINTS,
    ),
    build=_build,
    kernels=(_run,),
    randomness=lambda params: (0.0, 1 / params["temperature"]),
    outputs_values=True,
)
