"""Control by temporal differences with traces. A learner adds only the value that it bootstraps from."""

from typing import Any, NamedTuple

import numpy as np

from advisor.adapters.adapter import GRID_POINTS, Adapter
from advisor.approximators.interface import Model, call_outputs
from advisor.kernels import Doubles, Floats, Ints, Kernel, Rng, caller, helper, kernel
from advisor.learners.exploration import epsilon_greedy, explore_greedily
from advisor.learners.interface import GAMMA, Blueprint, Learner
from advisor.learners.rollout import DIVERGED, has_diverged, rollout
from advisor.learners.traces import Traces, add_gradient, apply_and_decay, build_traces, clear, linear_output
from advisor.parameters import Parameter, Span
from advisor.tasks.simulator import TERMINATED, Sim

ALPHA = Parameter("alpha", 0.2, "Step size; 1 corrects one error fully", 0, 100, Span(0.003, 1, log=True))
LAMBDA = Parameter("lambda", 0.8, "Decay of the eligibility traces", 0, 1, Span(0, 0.98))
EPSILON = Parameter("epsilon", 0.05, "Chance of a random action", 0, 1, Span(0.001, 0.4, log=True))


class TdAgent(NamedTuple):
    model: Model
    traces: Traces
    bootstrap: int  # address
    cuts_traces: bool  # after an action that is not greedy
    alpha: float
    gamma: float
    epsilon: float
    outputs: Floats
    selector: Floats  # all 0 between steps
    last_value: Doubles
    chosen: Ints  # one entry: the next action, which the last target already used; -1 at an episode's start
    rng: Rng


@caller
def call_bootstrap(values: Floats, chosen: int, best: int) -> float:
    """The value of the next state."""
    raise NotImplementedError


def td_learner(name: str, summary: str, revision: int, bootstrap: Kernel[..., Any], cuts_traces: bool) -> Learner:
    def build(plan: Blueprint) -> TdAgent:
        params, choices = plan.params, len(plan.decoder.allowed)
        model = plan.model(choices)
        return TdAgent(
            model,
            build_traces(model, params["gamma"] * params["lambda"], replacing=model.block == 1),
            bootstrap.address(),
            cuts_traces,
            params["alpha"] * model.rate,
            params["gamma"],
            params["epsilon"],
            np.zeros(choices, np.float32),
            np.zeros(choices, np.float32),
            np.zeros(1),
            np.zeros(1, np.int64),
            plan.rng,
        )

    parameters = (ALPHA, LAMBDA, EPSILON, GAMMA, GRID_POINTS)
    return Learner(name, summary, revision, "differentiable", parameters, build, (_run, bootstrap), explore_greedily)


@helper
def _choose(agent: TdAgent, adapter: Adapter) -> tuple[int, int]:
    call_outputs(agent.model.outputs, agent.model, adapter.inputs, agent.outputs)
    return epsilon_greedy(agent.outputs, adapter.decoder.allowed, agent.epsilon, agent.rng)


@helper
def _decide(agent: TdAgent, adapter: Adapter) -> None:
    """Make the chosen action eligible, and note its value under the weights as they are now."""
    model, chosen = agent.model, agent.chosen[0]
    if chosen < 0:
        chosen = _choose(agent, adapter)[0]
    elif not model.linear:
        call_outputs(model.outputs, model, adapter.inputs, agent.outputs)
    adapter.decoder.decision[0] = chosen
    agent.selector[chosen] = 1
    add_gradient(agent.traces, model, agent.selector)
    agent.selector[chosen] = 0
    agent.last_value[0] = linear_output(agent.traces, model) if model.linear else agent.outputs[chosen]


@helper
def _begin(agent: TdAgent) -> None:
    clear(agent.traces)
    agent.chosen[0] = -1


@helper
def _learn(agent: TdAgent, adapter: Adapter, reward: float, status: int) -> int:
    chosen, best, target = 0, 0, reward
    if status != TERMINATED:
        chosen, best = _choose(agent, adapter)
        target += agent.gamma * call_bootstrap(agent.bootstrap, agent.outputs, chosen, best)
    error = target - agent.last_value[0]
    if has_diverged(adapter, error):
        return DIVERGED
    apply_and_decay(agent.traces, agent.model, agent.alpha * error)
    if agent.cuts_traces and agent.outputs[chosen] < agent.outputs[best]:
        clear(agent.traces)
    agent.chosen[0] = chosen
    return 0


@kernel
def _run(sim: Sim, adapter: Adapter, agent: TdAgent, steps: int) -> bool:
    return rollout(_begin, _learn, _decide, sim, adapter, agent, steps)
