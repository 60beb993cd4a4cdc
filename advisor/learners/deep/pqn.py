"""The parallelised Q-network (Gallici et al. 2025): Q(λ) on fresh rollouts, which layer norm keeps stable."""

from typing import NamedTuple

import numpy as np

from advisor.approximators.interface import Model, call_outputs
from advisor.envs.simulator import Sim
from advisor.kernels import Bools, Floats, Ints, Rng, helper, kernel
from advisor.kernels.vectormath import fill, is_finite
from advisor.learners.choosing import epsilon_greedy
from advisor.learners.deep import collecting, rollouts
from advisor.learners.deep.collecting import Collection, falling_epsilon, falling_rate, outcome
from advisor.learners.deep.rollouts import (
    Rollout,
    completes_rollout,
    estimate_advantages,
    load_next,
    load_sequences,
    next_row,
    pick,
    shuffle,
)
from advisor.learners.experience import (
    Experience,
    batch_size,
    begin_episode,
    learning_rate,
    new_experience,
    note_state,
    reserve,
)
from advisor.learners.interface import GAMMA, Learner, LearnerConfig
from advisor.learners.rollout import DIVERGED, has_diverged, rollout
from advisor.learners.team import ALONE, average, share_scales
from advisor.learners.visits import COUNT_BONUS
from advisor.nn.network import Network, backward_in_time, batch_network, forward, forward_in_time
from advisor.nn.optimiser import Adam, adam_step, clipping, new_adam, squared_norm
from advisor.parameters import Parameter, Span
from advisor.preprocessing.adapter import GRID_POINTS, Adapter
from advisor.preprocessing.decisions import best_choice


class PqnSettings(NamedTuple):
    learning_rate: float
    rate_falls: bool
    n_epochs: int
    gamma: float
    decay: float
    exploration_fraction: float
    exploration_initial_eps: float
    exploration_final_eps: float
    max_grad_norm: float


class PqnAgent(NamedTuple):
    model: Model
    outputs: Floats
    settings: PqnSettings
    collection: Collection
    experience: Experience
    rollout: Rollout  # its values are those of the best action, so that value + advantage is the λ-return
    network: Network  # shares the model's weights
    adam: Adam
    every_choice: Bools
    rng: Rng


def _build(config: LearnerConfig) -> PqnAgent:
    params, choices = config.params, len(config.decoder.allowed)
    model = config.model(choices)
    settings = params | {"rate_falls": params["lr_schedule"] == "linear", "decay": params["lambda"]}
    agent = PqnAgent(
        model,
        np.zeros(choices, np.float32),
        PqnSettings(*(settings[name] for name in PqnSettings._fields)),
        collecting.new_collection(config),
        new_experience(config, 1),
        rollouts.NO_ROLLOUT,
        batch_network(model.layout, model.weights, rollouts.most_rows(params)),
        new_adam(len(model.weights), params["learning_rate"]),
        np.ones(choices, bool),
        config.rng,
    )
    return rollouts.join(agent, params, ALONE)


@helper
def _value_after(agent: PqnAgent, row: int) -> float:
    rows, values = agent.experience.rows, agent.network.outputs
    load_next(agent.network, agent.rollout, rows, row)
    forward(agent.network, agent.rollout.inputs, 1)
    return values[best_choice(values, rows.next_allowed[row] if rows.next_allowed.shape[1] else agent.every_choice)]


@kernel
def loss_gradient(agent: PqnAgent, picked: Ints) -> None:
    """Of half the mean squared error."""
    rows, rollout, network, size = agent.experience.rows, agent.rollout, agent.network, len(agent.outputs)
    load_sequences(network, rollout, rows, picked)
    forward_in_time(network, rollout.inputs, len(picked), rollout.sequence_length)
    fill(network.output_gradient, 0)
    for i in range(len(picked)):
        t = picked[i]
        taken = i * size + int(rows.decisions[t, 0])
        error = network.outputs[taken] - rollout.values[t] - rollout.advantages[t]
        network.output_gradient[taken] = error / len(picked)
    backward_in_time(network, rollout.inputs, len(picked), rollout.sequence_length, network.gradient[:0])


@kernel
def _update(agent: PqnAgent) -> bool:
    settings, rollout, network = agent.settings, agent.rollout, agent.network
    if settings.rate_falls:
        agent.adam.learning_rate[0] = falling_rate(agent.collection, settings.learning_rate)
    estimate_advantages(agent, _value_after, settings.gamma, settings.decay)
    for _ in range(settings.n_epochs):
        shuffle(rollout.order, agent.rng)
        for first in range(0, len(rollout.order), rollout.sequences):
            loss_gradient(agent, rollout.picked[: pick(rollout, first)])
            average(agent.collection.team, network.gradient)
            squared = squared_norm(network.gradient)
            if not is_finite(squared):
                return False
            adam_step(agent.adam, network.weights, network.gradient, clipping(squared, settings.max_grad_norm))
    return True


@helper
def _decide(agent: PqnAgent, adapter: Adapter) -> None:
    values, allowed = agent.outputs, adapter.decoder.allowed
    note_state(agent.experience, adapter)
    call_outputs(agent.model.outputs, agent.model, adapter.inputs, values)
    agent.rollout.values[next_row(agent)] = values[best_choice(values, allowed)]
    epsilon = falling_epsilon(agent.collection, agent.settings)
    adapter.decoder.decision[0] = epsilon_greedy(values, allowed, epsilon, agent.rng)


@helper
def _learn(agent: PqnAgent, adapter: Adapter, reward: float, status: int) -> int:
    work = 0
    if completes_rollout(agent, adapter, reward, status):
        share_scales(agent.collection.team, adapter)
        if has_diverged(adapter, agent.rollout.values[0]) or not _update(agent):
            return DIVERGED
        work = 3 * agent.settings.n_epochs * len(agent.rollout.values) * len(agent.model.weights)
    return outcome(agent.collection, status, work)


@kernel
def _run(sim: Sim, adapter: Adapter, agent: PqnAgent, steps: int) -> bool:
    return rollout(begin_episode, _learn, _decide, sim, adapter, agent, steps)


PQN = Learner(
    name="pqn",
    summary="Q(λ) on many environments, with no replay and no target network; for cheap steps",
    revision=1,
    needs=("minibatch", "recurrent"),
    parameters=(
        learning_rate(1e-3),
        Parameter("lr_schedule", "linear", "Keep the rate, or lower it over the run", words=("constant", "linear")),
        collecting.n_envs(32),
        Parameter("n_steps", 32, "Decisions of each environment in a rollout", 2, 1e6, (16, 32, 64, 128)),
        batch_size(128),
        Parameter("n_epochs", 2, "Passes over each rollout", 1, 1000, (1, 2, 4)),
        GAMMA,
        Parameter("lambda", 0.65, "Decay in the λ-return", 0, 1, Span(0.5, 0.95)),
        *collecting.exploration_parameters(0.1),
        Parameter("max_grad_norm", 10.0, "Gradients are clipped to this norm"),
        COUNT_BONUS,
        GRID_POINTS,
    ),
    build=_build,
    kernels=(_run,),
    randomness=lambda params: (params["exploration_final_eps"], 0.0),
    defaults={"layer_norm": True},
    pair_defaults={"recurrent": {"sequence_length": 32}},
    outputs_values=True,
    reserve=reserve,
    stored_steps=rollouts.rollout_length,
    join=rollouts.join,
)
