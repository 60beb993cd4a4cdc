"""The cross-entropy method over a policy's weights (Szita and Lőrincz 2006). It needs no gradient and no values."""

from typing import NamedTuple

import numpy as np

from advisor.approximators.interface import Model, call_outputs
from advisor.envs.simulator import RUNNING, Sim
from advisor.kernels import Doubles, Floats, FloatTable, Ints, Rng, helper, kernel
from advisor.kernels.vectormath import copy, fill
from advisor.learners.distributions import ORDERED_ACTIONS
from advisor.learners.interface import Learner, LearnerConfig
from advisor.learners.rollout import rollout
from advisor.parameters import Parameter, Span
from advisor.preprocessing.adapter import Adapter
from advisor.preprocessing.decisions import decide_greedily

_SMOOTHING = 0.3  # the share of the variance that one generation replaces


class SearchAgent(NamedTuple):
    model: Model  # its weights are the mean of the search
    outputs: Floats
    candidate: Model
    variance: Floats
    population: FloatTable
    returns: Doubles
    elite: Ints
    episodes: int  # for each candidate
    extra_variance: float
    played: Ints  # one entry: episodes finished in this generation
    earned: Doubles  # one entry: in this episode
    rng: Rng


def _build(config: LearnerConfig) -> SearchAgent:
    params, model = config.params, config.model(len(config.decoder.allowed))
    size = params["population"]
    agent = SearchAgent(
        model,
        np.zeros(len(config.decoder.allowed), np.float32),
        model._replace(weights=model.weights.copy()),
        np.full(len(model.weights), params["sigma"] ** 2, np.float32),
        np.zeros((size, len(model.weights)), np.float32),
        np.zeros(size),
        np.zeros(max(1, round(size * params["elite_fraction"])), np.int64),
        params["episodes"],
        (params["noise"] * params["sigma"]) ** 2,
        np.zeros(1, np.int64),
        np.zeros(1),
        config.rng,
    )
    _draw(agent)
    return agent


@kernel
def _draw(agent: SearchAgent) -> None:
    for member in range(len(agent.returns)):
        for i in range(len(agent.variance)):
            deviation = np.sqrt(agent.variance[i] + agent.extra_variance)
            agent.population[member, i] = agent.model.weights[i] + deviation * agent.rng.standard_normal()
    fill(agent.returns, 0)
    agent.played[0] = 0


@helper
def _refit(agent: SearchAgent) -> None:
    """Where all earned the same there is nothing to follow, so the search widens instead."""
    tied = True
    for earned in agent.returns:
        tied &= earned == agent.returns[0]
    if tied:
        for i in range(len(agent.variance)):
            agent.variance[i] = min(1.1 * agent.variance[i], 1e4)
        return
    for place in range(len(agent.elite)):
        best = 0
        for member in range(len(agent.returns)):
            best = member if agent.returns[member] > agent.returns[best] else best
        agent.elite[place], agent.returns[best] = best, -np.inf
    for i in range(len(agent.variance)):
        mean = spread = 0.0
        for member in agent.elite:
            mean += agent.population[member, i] / len(agent.elite)
            spread += (agent.population[member, i] - agent.model.weights[i]) ** 2 / len(agent.elite)
        agent.model.weights[i] = mean
        agent.variance[i] += _SMOOTHING * (spread - agent.variance[i])


@helper
def _begin(agent: SearchAgent) -> None:
    copy(agent.population[agent.played[0] // agent.episodes], agent.candidate.weights)
    agent.earned[0] = 0


@helper
def _decide(agent: SearchAgent, adapter: Adapter) -> None:
    call_outputs(agent.candidate.outputs, agent.candidate, adapter.inputs, agent.outputs)
    decide_greedily(adapter.decoder, agent.outputs)


@helper
def _learn(agent: SearchAgent, adapter: Adapter, reward: float, status: int) -> int:
    agent.earned[0] += reward
    if status != RUNNING:
        agent.returns[agent.played[0] // agent.episodes] += agent.earned[0]
        agent.played[0] += 1
        if agent.played[0] == len(agent.returns) * agent.episodes:
            _refit(agent)
            _draw(agent)
            return 100 * agent.population.size
    return 0


@kernel
def _run(sim: Sim, adapter: Adapter, agent: SearchAgent, steps: int) -> bool:
    return rollout(_begin, _learn, _decide, sim, adapter, agent, steps)


POLICY_SEARCH = Learner(
    name="policy-search",
    summary="Cross-entropy search over a small policy's weights",
    revision=1,
    needs=("compact",),
    parameters=(
        Parameter("population", 32, "Candidates in a generation", 2, 10_000, Span(16, 128, log=True)),
        Parameter("elite_fraction", 0.25, "Share of them that the next one is fitted to", 0, 1, Span(0.1, 0.4)),
        Parameter("sigma", 0.5, "The weights' first deviation", 0, 100, Span(0.1, 2, log=True)),
        Parameter(
            "noise", 0.1, "Deviation added in every generation, as a share of sigma", 0, 10, Span(0.02, 0.5, log=True)
        ),
        Parameter("episodes", 1, "Played by each candidate", 1, 1000, (1, 2, 4)),
        ORDERED_ACTIONS,
    ),
    build=_build,
    kernels=(_run, _draw),
    randomness=lambda _params: (0.0, 0.0),
    defaults={"net_arch": [16], "activation_fn": "tanh"},
    weight_copies=lambda params: params["population"] + 4,
)
