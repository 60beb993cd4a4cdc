"""Every-visit Monte Carlo control, on-policy and off-policy (Sutton and Barto 2018, chapter 5)."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from advisor.approximators.gradients import Gradient, ascend, differentiate_one, new_gradient, write
from advisor.approximators.interface import Model, call_outputs
from advisor.envs.simulator import TERMINATED, Sim
from advisor.kernels import Doubles, Floats, helper, kernel
from advisor.kernels.vectormath import clip, dot
from advisor.learners.choosing import epsilon_probabilities
from advisor.learners.exploration import (
    EXPLORING,
    UNDIRECTED,
    Explorer,
    build_explorer,
    choose,
    exploration_objection,
    find_probabilities,
    observed,
    randomness,
)
from advisor.learners.incremental.episodes import Episode, completed_rows, forget_episode, new_episode, note_decision
from advisor.learners.incremental.step_sizes import ALPHA, SCHEDULES, Schedule, build_schedule, next_share
from advisor.learners.interface import GAMMA, Learner, LearnerConfig
from advisor.learners.rollout import DIVERGED, has_diverged, rollout
from advisor.parameters import Parameter
from advisor.preprocessing.adapter import GRID_POINTS, Adapter
from advisor.preprocessing.decisions import best_choice

_LONGEST_HORIZON = 100_000
RETURN_ALPHA = replace(ALPHA, default=0.05)
IMPORTANCE = Parameter(
    "importance_sampling",
    "weighted",
    "Weighted is biased at first; ordinary is unbiased, with far more variance",
    words=("weighted", "ordinary"),
)


class ReturnRule(NamedTuple):
    schedule: Schedule
    gradient: Gradient
    outputs: Floats
    alpha: float
    gamma: float
    ordinary: bool
    writes: bool
    of_states: bool  # rather than of actions: then a row's own decision needs correcting too
    reward_range: Doubles  # the least and the most, with 0


def build_return_rule(config: LearnerConfig, model: Model, outputs: int, of_states: bool) -> ReturnRule:
    params = config.params
    return ReturnRule(
        build_schedule(params, model),
        new_gradient(model, outputs),
        np.zeros(outputs, np.float32),
        params["alpha"],
        params["gamma"],
        params.get("importance_sampling") == "ordinary",
        "differentiable" not in config.approximator.kinds,
        of_states,
        np.zeros(2),
    )


@kernel
def learn_returns(rule: ReturnRule, model: Model, episode: Episode, rows: int, beyond: float) -> float:
    """Return the largest error.

    `beyond` is the value after a truncated episode. It is held to what the rewards allow, so it cannot run away.
    """
    seen, horizon = rule.reward_range, 1 / max(1 - rule.gamma, 1 / _LONGEST_HORIZON)
    for reward in episode.rewards[:rows]:
        seen[0], seen[1] = min(seen[0], reward), max(seen[1], reward)
    earned, weight, largest = clip(beyond, horizon * seen[0], horizon * seen[1]), 1.0, 0.0
    for row in range(rows - 1, -1, -1):
        earned = episode.rewards[row] + rule.gamma * earned
        weight *= episode.ratios[row] if rule.of_states else 1.0
        if weight == 0 and not rule.ordinary:
            break
        output = 0 if rule.of_states else int(episode.decisions[row, 0])
        target, importance = (weight * earned, 1.0) if rule.ordinary else (earned, weight)
        call_outputs(model.outputs, model, episode.inputs[row], rule.outputs)
        alpha = rule.alpha * next_share(rule.schedule, model, output, importance)
        if importance != 1:  # never past the target; with sample means, exactly weighted importance sampling
            alpha *= importance / (1 + min(alpha, 1.0) * (importance - 1))
        error = target - rule.outputs[output]
        differentiate_one(rule.gradient, model, output)
        if rule.writes:
            write(model, rule.gradient, target, alpha)
        else:
            ascend(model, rule.gradient, alpha * model.rate * error)
        largest = largest if abs(error) < largest else abs(error)
        weight *= 1.0 if rule.of_states else episode.ratios[row]
    return largest


class MonteCarloAgent(NamedTuple):
    model: Model
    outputs: Floats
    explorer: Explorer
    rule: ReturnRule
    episode: Episode
    off_policy: bool
    greedy: Floats  # the target policy's probabilities


def _build(config: LearnerConfig) -> MonteCarloAgent:
    choices = len(config.decoder.allowed)
    model, outputs = config.model(choices), np.zeros(choices, np.float32)
    rule, off_policy = build_return_rule(config, model, choices, of_states=False), IMPORTANCE.name in config.params
    return MonteCarloAgent(
        model, outputs, build_explorer(config, model), rule, new_episode(config), off_policy, outputs.copy()
    )


@helper
def _decide(agent: MonteCarloAgent, adapter: Adapter) -> None:
    model, explorer, episode, allowed = agent.model, agent.explorer, agent.episode, adapter.decoder.allowed
    if episode.length[0] == 0:
        call_outputs(model.outputs, model, adapter.inputs, agent.outputs)
    chosen = choose(explorer, model, agent.outputs, allowed)
    if agent.off_policy:
        find_probabilities(explorer, model, agent.outputs, allowed)
        epsilon_probabilities(agent.outputs, allowed, 0.0, agent.greedy)
        episode.ratios[episode.length[0]] = agent.greedy[chosen] / explorer.probabilities[chosen]
    adapter.decoder.decision[0] = chosen
    note_decision(episode, adapter)


@helper
def _learn(agent: MonteCarloAgent, adapter: Adapter, reward: float, status: int) -> int:
    model, outputs, allowed = agent.model, agent.outputs, adapter.decoder.allowed
    call_outputs(model.outputs, model, adapter.inputs, outputs)
    rows = completed_rows(agent.episode, observed(agent.explorer, model, reward, status), status)
    if not rows:
        return 0
    find_probabilities(agent.explorer, model, outputs, allowed)
    beyond = outputs[best_choice(outputs, allowed)] if agent.off_policy else dot(agent.explorer.probabilities, outputs)
    error = learn_returns(agent.rule, model, agent.episode, rows, 0.0 if status == TERMINATED else float(beyond))
    return DIVERGED if has_diverged(adapter, error) else 0


@kernel
def _run(sim: Sim, adapter: Adapter, agent: MonteCarloAgent, steps: int) -> bool:
    return rollout(forget_episode, _learn, _decide, sim, adapter, agent, steps)


_learner = partial(Learner, build=_build, kernels=(_run,), randomness=randomness, outputs_values=True)
MONTE_CARLO = _learner(
    "monte-carlo",
    "Learns its own policy's values from whole returns",
    1,
    needs=("differentiable", "writable"),
    parameters=(RETURN_ALPHA, *EXPLORING, GAMMA, *SCHEDULES, GRID_POINTS),
    defaults={"epsilon": 0.1},
    objection=exploration_objection,
)
OFF_POLICY_MONTE_CARLO = _learner(
    "off-policy-monte-carlo",
    "Learns the greedy policy's values from whole returns, by importance sampling",
    1,
    needs=("differentiable",),
    parameters=(RETURN_ALPHA, IMPORTANCE, *UNDIRECTED, GAMMA, *SCHEDULES, GRID_POINTS),
    defaults={"epsilon": 0.1},
)
