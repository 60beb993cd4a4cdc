"""Search over a policy's weights, with no gradient and no values.

It is the cross-entropy method (Szita and Lőrincz 2006), or augmented random search (Mania, Guy and Recht 2018).
"""

from typing import NamedTuple

import numpy as np

from advisor.approximators.interface import Model, call_outputs
from advisor.envs.simulator import RUNNING, Sim
from advisor.kernels import Doubles, Floats, FloatTable, Ints, Rng, helper, kernel
from advisor.kernels.vectormath import copy, fill
from advisor.learners.distributions import ORDERED_ACTIONS
from advisor.learners.interface import Learner, LearnerConfig
from advisor.learners.rollout import rollout
from advisor.learners.team import ALONE, Team, average, share_scales
from advisor.nn.layout import matrices_of
from advisor.parameters import Parameter, Params, Span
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
    step_size: float  # of random search, whose candidates come in mirrored pairs; 0 for the cross-entropy method
    played: Ints  # one entry: episodes that this worker has finished in this generation
    earned: Doubles  # one entry: in this episode
    team: Team  # each worker plays every candidate whose number leaves its rank as the remainder
    shared_returns: Floats
    rng: Rng  # the same in all workers, so that they draw the same candidates


def _build(config: LearnerConfig) -> SearchAgent:
    params, model = config.params, config.model(len(config.decoder.allowed))
    size, is_random_search = params["population"], params["search"] == "random"
    if is_random_search:
        size += size % 2
        last = matrices_of(model.layout, model.weights)[-1][1] if any(model.passes) else model.weights
        last[:] = 0
    elite = params["elite_fraction"] * (size // 2 if is_random_search else size)
    agent = SearchAgent(
        model,
        np.zeros(len(config.decoder.allowed), np.float32),
        model._replace(weights=model.weights.copy()),
        np.full(len(model.weights), params["sigma"] ** 2, np.float32),
        np.zeros((size, len(model.weights)), np.float32),
        np.zeros(size),
        np.zeros(max(1, round(elite)), np.int64),
        params["episodes"],
        0.0 if is_random_search else (params["noise"] * params["sigma"]) ** 2,
        params["learning_rate"] if is_random_search else 0.0,
        np.zeros(1, np.int64),
        np.zeros(1),
        ALONE,
        np.zeros(size, np.float32),
        config.rng,
    )
    _draw(agent)
    return agent


def _join(agent: SearchAgent, _params: Params, team: Team) -> SearchAgent:
    agent.played[:], agent.returns[:] = 0, 0
    return agent._replace(team=team)


@kernel
def _draw(agent: SearchAgent) -> None:
    for member in range(len(agent.returns)):
        for i in range(len(agent.variance)):
            mean, deviation = agent.model.weights[i], np.sqrt(agent.variance[i] + agent.extra_variance)
            if agent.step_size and member % 2:
                agent.population[member, i] = 2 * mean - agent.population[member - 1, i]
            else:
                agent.population[member, i] = mean + deviation * agent.rng.standard_normal()
    fill(agent.returns, 0)
    agent.played[0] = 0


@kernel
def move(agent: SearchAgent) -> None:
    """Where all earned the same there is nothing to follow, so the search widens instead."""
    tied = True
    for earned in agent.returns:
        tied &= earned == agent.returns[0]
    if tied:
        for i in range(len(agent.variance)):
            agent.variance[i] = min(1.1 * agent.variance[i], 1e4)
    elif agent.step_size:
        _follow_best_pairs(agent)
    else:
        _refit(agent)


@helper
def _follow_best_pairs(agent: SearchAgent) -> None:
    """Along each one's difference in return, in units of the deviation of their returns."""
    returns, scores, count = agent.returns, agent.shared_returns[: len(agent.returns) // 2], len(agent.elite)
    for pair in range(len(scores)):
        scores[pair] = max(returns[2 * pair], returns[2 * pair + 1])
    mean = variance = 0.0
    for place in range(count):
        agent.elite[place] = best = np.argmax(scores)
        scores[best], mean = -np.inf, mean + (returns[2 * best] + returns[2 * best + 1]) / (2 * count)
    for pair in agent.elite:
        variance += ((returns[2 * pair] - mean) ** 2 + (returns[2 * pair + 1] - mean) ** 2) / (2 * count)
    for pair in agent.elite[: count if variance else 0]:
        step = agent.step_size * (returns[2 * pair] - returns[2 * pair + 1]) / (count * np.sqrt(variance))
        for i in range(len(agent.variance)):
            direction = (agent.population[2 * pair, i] - agent.population[2 * pair + 1, i]) / 2
            agent.model.weights[i] += step * direction / np.sqrt(agent.variance[i] + 1e-30)


@helper
def _refit(agent: SearchAgent) -> None:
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
def _candidate(agent: SearchAgent) -> int:
    return agent.played[0] // agent.episodes * agent.team.size + agent.team.rank


@helper
def _begin(agent: SearchAgent) -> None:
    copy(agent.population[_candidate(agent)], agent.candidate.weights)
    agent.earned[0] = 0


@helper
def _decide(agent: SearchAgent, adapter: Adapter) -> None:
    call_outputs(agent.candidate.outputs, agent.candidate, adapter.inputs, agent.outputs)
    decide_greedily(adapter.decoder, agent.outputs)


@helper
def _learn(agent: SearchAgent, adapter: Adapter, reward: float, status: int) -> int:
    agent.earned[0] += reward
    if status != RUNNING:
        agent.returns[_candidate(agent)] += agent.earned[0]
        agent.played[0] += 1
        if _candidate(agent) >= len(agent.returns):
            if agent.team.size > 1:
                share_scales(agent.team, adapter)
                copy(agent.returns, agent.shared_returns)
                average(agent.team, agent.shared_returns)
                copy(agent.shared_returns, agent.returns)
            move(agent)
            _draw(agent)
            return 100 * agent.population.size
    return 0


@kernel
def _run(sim: Sim, adapter: Adapter, agent: SearchAgent, steps: int) -> bool:
    return rollout(_begin, _learn, _decide, sim, adapter, agent, steps)


POLICY_SEARCH = Learner(
    name="policy-search",
    summary="Cross-entropy or random search over a small policy's weights",
    revision=1,
    needs=("compact",),
    parameters=(
        Parameter("search", "cross-entropy", "Or augmented random search", words=("cross-entropy", "random")),
        Parameter("population", 32, "Candidates in a generation", 2, 10_000, Span(16, 128, log=True)),
        Parameter("elite_fraction", 0.25, "Share of them that the next one is fitted to", 0, 1, Span(0.1, 0.4)),
        Parameter("sigma", 0.5, "The weights' first deviation", 0, 100, Span(0.1, 2, log=True)),
        Parameter(
            "noise",
            0.1,
            "Deviation added in every generation, as a share of sigma",
            0,
            10,
            Span(0.02, 0.5, log=True),
            when=("search", "cross-entropy"),
        ),
        Parameter(
            "learning_rate",
            0.02,
            "Step size of random search",
            1e-6,
            100,
            Span(0.005, 0.3, log=True),
            when=("search", "random"),
        ),
        Parameter("episodes", 1, "Played by each candidate", 1, 1000, (1, 2, 4)),
        ORDERED_ACTIONS,
    ),
    build=_build,
    kernels=(_run, _draw),
    randomness=lambda _params: (0.0, 0.0),
    defaults={"net_arch": [16], "activation_fn": "tanh"},
    weight_copies=lambda params: params["population"] + 4,
    join=_join,
)
