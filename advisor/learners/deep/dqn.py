"""Deep Q-networks (Mnih et al. 2015), with the names and defaults of Stable-Baselines3."""

from typing import NamedTuple

import numpy as np

from advisor.approximators.interface import Model, call_outputs
from advisor.envs.simulator import Sim
from advisor.kernels import Bools, Floats, Rng, helper, kernel
from advisor.kernels.vectormath import clip, fill, is_finite
from advisor.learners import experience as memory
from advisor.learners.choosing import epsilon_greedy
from advisor.learners.experience import Batch, Experience, begin_episode, note_state, replay, store
from advisor.learners.interface import GAMMA, Learner, LearnerConfig
from advisor.learners.rollout import DIVERGED, has_diverged, rollout
from advisor.nn.network import (
    Adam,
    Network,
    adam_step,
    batch_network,
    clipping,
    follow,
    forward,
    new_adam,
    squared_norm,
    weight_gradient,
)
from advisor.parameters import Parameter, Span
from advisor.preprocessing.adapter import GRID_POINTS, Adapter
from advisor.preprocessing.decisions import best_choice


class DqnSettings(NamedTuple):
    learning_starts: int
    tau: float
    gamma: float
    train_freq: int
    gradient_steps: int
    n_steps: int
    double: bool
    target_update_interval: int
    exploration_initial_eps: float
    exploration_final_eps: float
    max_grad_norm: float


class DqnAgent(NamedTuple):
    model: Model
    outputs: Floats
    settings: DqnSettings
    exploration_steps: float
    experience: Experience
    batch: Batch
    online: Network  # shares the model's weights
    target: Network
    adam: Adam
    rng: Rng


def _build(config: LearnerConfig) -> DqnAgent:
    params, choices = config.params, len(config.decoder.allowed)
    model, rows = config.model(choices), params["batch_size"]
    return DqnAgent(
        model,
        np.zeros(choices, np.float32),
        DqnSettings(*(params[name] for name in DqnSettings._fields)),
        max(params["exploration_fraction"] * config.planned_steps / params["action_repeat"], 1e-9),
        memory.new_experience(config, params["buffer_size"]),
        memory.new_batch(rows, len(config.inputs.levels)),
        batch_network(model.layout, model.weights, rows),
        batch_network(model.layout, model.weights.copy(), rows),
        new_adam(len(model.weights), params["learning_rate"]),
        config.rng,
    )


@kernel
def loss_gradient(agent: DqnAgent, every_choice: Bools) -> float:
    """Leave the gradient of the batch's Huber loss in the online network, and return the largest error."""
    batch, online, target, rows = agent.batch, agent.online, agent.target, agent.experience.rows
    count, size, largest = len(batch.returns), len(agent.outputs), 0.0
    forward(target, batch.next_inputs, count)
    if agent.settings.double:  # van Hasselt, Guez and Silver 2016
        forward(online, batch.next_inputs, count)
    choosing = online.outputs if agent.settings.double else target.outputs
    for i in range(count):
        allowed = rows.next_allowed[batch.last_rows[i]] if rows.next_allowed.shape[1] else every_choice
        batch.returns[i] += batch.discounts[i] * target.outputs[i * size + best_choice(choosing[i * size :], allowed)]
    forward(online, batch.inputs, count)
    fill(online.output_gradient, 0)
    for i in range(count):
        taken = i * size + int(rows.decisions[batch.first_rows[i], 0])
        error = online.outputs[taken] - batch.returns[i]
        online.output_gradient[taken] = clip(error, -1.0, 1.0) / count
        largest = largest if abs(error) < largest else abs(error)
    weight_gradient(online, batch.inputs, count)
    return largest


@helper
def _decide(agent: DqnAgent, adapter: Adapter) -> None:
    settings, made = agent.settings, agent.experience.added[0]
    progress = min(made / agent.exploration_steps, 1.0)
    epsilon = settings.exploration_initial_eps * (1 - progress) + settings.exploration_final_eps * progress
    call_outputs(agent.model.outputs, agent.model, adapter.inputs, agent.outputs)
    epsilon = 1.0 if made < settings.learning_starts else epsilon
    adapter.decoder.decision[0] = epsilon_greedy(agent.outputs, adapter.decoder.allowed, epsilon, agent.rng)
    note_state(agent.experience, adapter)


@helper
def _learn(agent: DqnAgent, adapter: Adapter, reward: float, status: int) -> int:
    settings, online = agent.settings, agent.online
    stored = store(agent.experience, adapter, reward, status)
    if stored % settings.target_update_interval == 0:
        follow(agent.target.weights, online.weights, settings.tau)
    updates = memory.updates_due(stored, settings.learning_starts, settings.train_freq, settings.gradient_steps)
    for _ in range(updates):
        replay(agent.experience, agent.batch, settings.gamma, settings.n_steps, agent.rng)
        error, squared = loss_gradient(agent, adapter.decoder.allowed), squared_norm(online)
        if has_diverged(adapter, error) or not is_finite(squared):
            return DIVERGED
        adam_step(agent.adam, online.weights, online.gradient, clipping(squared, settings.max_grad_norm))
    return 4 * updates * len(agent.batch.returns) * len(online.weights)


@kernel
def _run(sim: Sim, adapter: Adapter, agent: DqnAgent, steps: int) -> bool:
    return rollout(begin_episode, _learn, _decide, sim, adapter, agent, steps)


DQN = Learner(
    name="dqn",
    summary="Q-learning from replayed experience, with a target network",
    revision=1,
    needs=("minibatch",),
    parameters=(
        memory.learning_rate(1e-4),
        memory.BUFFER_SIZE,
        memory.LEARNING_STARTS,
        memory.batch_size(32),
        Parameter("tau", 1.0, "Share by which the target network moves", 0, 1),
        GAMMA,
        Parameter("train_freq", 4, "Decisions between updates", 1, 1e6, (1, 2, 4, 8, 16)),
        memory.GRADIENT_STEPS,
        memory.N_STEPS,
        Parameter("double", False, "Choose the next action with the online network"),
        Parameter("target_update_interval", 10_000, "Decisions between its moves", 1, 1e9, Span(100, 10_000, log=True)),
        Parameter("exploration_fraction", 0.1, "Share of training over which epsilon falls", 0, 1),
        Parameter("exploration_initial_eps", 1.0, "Epsilon at first", 0, 1),
        Parameter("exploration_final_eps", 0.05, "Epsilon at last", 0, 1, Span(0.005, 0.2, log=True)),
        Parameter("max_grad_norm", 10.0, "Gradients are clipped to this norm"),
        GRID_POINTS,
    ),
    build=_build,
    kernels=(_run,),
    randomness=lambda params: (params["exploration_final_eps"], 0.0),
    outputs_values=True,
    reserve=memory.reserve,
    stored_steps=lambda params: params["buffer_size"],
)
