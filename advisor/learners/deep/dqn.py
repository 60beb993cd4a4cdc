"""Deep Q-networks (Mnih et al. 2015), with the names and defaults of Stable-Baselines3."""

from typing import NamedTuple

import numpy as np

from advisor.approximators.interface import Model, call_outputs
from advisor.envs.simulator import Sim
from advisor.kernels import Bools, Floats, Rng, helper, kernel
from advisor.kernels.memory import aligned_copy
from advisor.kernels.vectormath import clip, fill, is_finite
from advisor.learners import experience as memory
from advisor.learners.choosing import epsilon_greedy
from advisor.learners.deep import collecting, replay
from advisor.learners.deep.collecting import MADE, Collection, falling_epsilon, outcome
from advisor.learners.deep.replay import Batch, Replay, draw, updates_after
from advisor.learners.experience import Experience, begin_episode, note_state
from advisor.learners.interface import GAMMA, Learner, LearnerConfig
from advisor.learners.rollout import DIVERGED, has_diverged, rollout
from advisor.learners.team import ALONE, average
from advisor.learners.visits import COUNT_BONUS
from advisor.nn.network import Network, batch_network, forward, weight_gradient
from advisor.nn.optimiser import Adam, adam_step, clipping, follow, new_adam, squared_norm
from advisor.parameters import Parameter, Span
from advisor.preprocessing.adapter import GRID_POINTS, Adapter
from advisor.preprocessing.decisions import best_choice


class DqnSettings(NamedTuple):
    tau: float
    double: bool
    target_update_interval: int
    exploration_fraction: float
    exploration_initial_eps: float
    exploration_final_eps: float
    max_grad_norm: float


class DqnAgent(NamedTuple):
    model: Model
    outputs: Floats
    settings: DqnSettings
    collection: Collection
    experience: Experience
    replay: Replay
    batch: Batch
    online: Network  # shares the model's weights
    target: Network
    adam: Adam
    rng: Rng


def _build(config: LearnerConfig) -> DqnAgent:
    params, choices = config.params, len(config.decoder.allowed)
    model, rows = config.model(choices), params["batch_size"]
    agent = DqnAgent(
        model,
        np.zeros(choices, np.float32),
        DqnSettings(*(params[name] for name in DqnSettings._fields)),
        collecting.new_collection(config),
        memory.new_experience(config, params["buffer_size"], is_steady=True),
        replay.new_replay(config, model, passes=4 + params["double"]),
        replay.new_batch(rows, len(config.inputs.levels)),
        batch_network(model.layout, model.weights, rows),
        batch_network(model.layout, aligned_copy(model.weights), rows),
        new_adam(len(model.weights), params["learning_rate"]),
        config.rng,
    )
    return replay.join(agent, params, ALONE)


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
    is_early = agent.collection.counts[MADE] < agent.replay.learning_starts
    epsilon = 1.0 if is_early else falling_epsilon(agent.collection, agent.settings)
    call_outputs(agent.model.outputs, agent.model, adapter.inputs, agent.outputs)
    adapter.decoder.decision[0] = epsilon_greedy(agent.outputs, adapter.decoder.allowed, epsilon, agent.rng)
    note_state(agent.experience, adapter)


@helper
def _learn(agent: DqnAgent, adapter: Adapter, reward: float, status: int) -> int:
    settings, online, collection = agent.settings, agent.online, agent.collection
    updates = updates_after(agent, adapter, status)
    if collection.counts[MADE] % settings.target_update_interval < collection.team.size:
        follow(agent.target.weights, online.weights, settings.tau)
    for _ in range(updates):
        draw(agent.experience, collection, agent.replay, adapter, agent.batch, agent.rng)
        error = loss_gradient(agent, adapter.decoder.allowed)
        average(collection.team, online.gradient)
        squared = squared_norm(online.gradient)
        if has_diverged(adapter, error) or not is_finite(squared):
            return DIVERGED
        adam_step(agent.adam, online.weights, online.gradient, clipping(squared, settings.max_grad_norm))
    return outcome(collection, status, 4 * updates * len(agent.batch.returns) * len(online.weights))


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
        replay.LEARNING_STARTS,
        memory.batch_size(32),
        Parameter("tau", 1.0, "Share by which the target network moves", 0, 1),
        GAMMA,
        Parameter("train_freq", 4, "Decisions between updates", 1, 1e6, (1, 2, 4, 8, 16)),
        replay.GRADIENT_STEPS,
        replay.UPDATES_PER_STEP,
        memory.N_STEPS,
        Parameter("double", False, "Choose the next action with the online network"),
        Parameter("target_update_interval", 10_000, "Decisions between its moves", 1, 1e9, Span(100, 10_000, log=True)),
        *collecting.exploration_parameters(0.1),
        Parameter("max_grad_norm", 10.0, "Gradients are clipped to this norm"),
        collecting.n_envs(1),
        replay.HINDSIGHT,
        COUNT_BONUS,
        GRID_POINTS,
    ),
    build=_build,
    kernels=(_run,),
    randomness=lambda params: (params["exploration_final_eps"], 0.0),
    outputs_values=True,
    reserve=memory.reserve,
    stored_steps=lambda params: params["buffer_size"],
    objection=replay.objection,
    join=replay.join,
    measured_params=replay.measured_params,
)
