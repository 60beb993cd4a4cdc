"""Proximal policy optimisation (Schulman et al. 2017), with the names and defaults of Stable-Baselines3."""

import math
from typing import NamedTuple

import numpy as np

from advisor.approximators.interface import Model, call_outputs
from advisor.envs.simulator import Sim
from advisor.kernels import Floats, Ints, Rng, helper, kernel
from advisor.kernels.vectormath import copy, fill, is_finite
from advisor.learners import distributions
from advisor.learners.distributions import ORDERED_ACTIONS, log_probability, sample, weigh
from advisor.learners.experience import (
    Experience,
    batch_size,
    begin_episode,
    learning_rate,
    new_experience,
    note_state,
    reserve,
    store,
)
from advisor.learners.interface import GAMMA, Learner, LearnerConfig
from advisor.learners.rollout import DIVERGED, rollout
from advisor.nn.network import (
    Adam,
    Network,
    adam_step,
    batch_network,
    clipping,
    forward,
    layers_of,
    new_adam,
    squared_norm,
    weight_gradient,
    width_of,
)
from advisor.parameters import Parameter, Span
from advisor.preprocessing.adapter import Adapter
from advisor.preprocessing.decisions import Decoder

_ADAM_EPSILON = 1e-5


class PpoSettings(NamedTuple):
    batch_size: int
    n_epochs: int
    gamma: float
    gae_lambda: float
    clip_range: float
    normalize_advantage: bool
    ent_coef: float
    vf_coef: float
    max_grad_norm: float
    target_kl: float


class PpoAgent(NamedTuple):
    model: Model
    outputs: Floats
    settings: PpoSettings
    experience: Experience
    actor: Network  # shares the model's weights
    critic: Network
    actor_adam: Adam
    critic_adam: Adam
    log_probabilities: Floats  # these four have an entry for each transition
    values: Floats
    advantages: Floats
    order: Ints
    batch_inputs: Floats
    rng: Rng


def _build(config: LearnerConfig) -> PpoAgent:
    params, heads = config.params, len(config.decoder.allowed)
    steps, rows = params["n_steps"], min(params["batch_size"], params["n_steps"])
    model, critic = config.model(distributions.output_count(config.decoder)), config.model(1)
    if params["ortho_init"]:
        _orthogonalise(model, 0.01, config.rng)
        _orthogonalise(critic, 1.0, config.rng)
    spreads = layers_of(model.layout, model.weights)[-1][:, heads:]
    spreads[:-1], spreads[-1] = 0, params["log_std_init"]  # deviations are biases alone, the same in every state
    return PpoAgent(
        model,
        np.zeros(model.layout[-2], np.float32),
        PpoSettings(*(params[name] for name in PpoSettings._fields))._replace(batch_size=rows),
        new_experience(config, steps),
        actor=batch_network(model.layout, model.weights, rows),
        critic=batch_network(critic.layout, critic.weights, rows),
        actor_adam=new_adam(len(model.weights), params["learning_rate"], _ADAM_EPSILON),
        critic_adam=new_adam(len(critic.weights), params["learning_rate"], _ADAM_EPSILON),
        log_probabilities=np.zeros(steps, np.float32),
        values=np.zeros(steps, np.float32),
        advantages=np.zeros(steps, np.float32),
        order=np.arange(steps),
        batch_inputs=np.zeros(rows * len(config.inputs.levels), np.float32),
        rng=config.rng,
    )


def _orthogonalise(model: Model, last_gain: float, rng: Rng) -> None:
    layers = layers_of(model.layout, model.weights)
    for layer in layers:
        rows, columns = layer[:-1].shape
        basis, triangle = np.linalg.qr(rng.normal(size=(max(rows, columns), min(rows, columns))))
        basis *= np.sign(triangle.diagonal()) * (last_gain if layer is layers[-1] else math.sqrt(2))
        layer[:-1], layer[-1] = basis if rows >= columns else basis.T, 0


@kernel
def estimate_advantages(agent: PpoAgent) -> None:
    """Generalised advantage estimation (Schulman et al. 2016)."""
    rows, critic, settings = agent.experience.rows, agent.critic, agent.settings
    steps, width = len(agent.values), rows.inputs.shape[1]
    for start in range(0, steps, settings.batch_size):
        count = min(settings.batch_size, steps - start)
        for i in range(count):
            copy(rows.inputs[start + i], agent.batch_inputs[i * width :])
        forward(critic, agent.batch_inputs, count)
        copy(critic.outputs[:count], agent.values[start:])
    advantage = 0.0
    for t in range(steps - 1, -1, -1):
        if rows.continues[t] and t + 1 < steps:
            next_value = agent.values[t + 1]
        else:
            forward(critic, rows.next_inputs[t], 1)
            next_value, advantage = 0 if rows.terminal[t] else critic.outputs[0], 0.0
        error = rows.rewards[t] + settings.gamma * next_value - agent.values[t]
        agent.advantages[t] = advantage = error + settings.gamma * settings.gae_lambda * advantage


@kernel
def loss_gradient(agent: PpoAgent, decoder: Decoder, picked: Ints) -> float:
    """Leave the minibatch loss's gradient in both networks, and return the estimated KL divergence."""
    rows, actor, critic, settings = agent.experience.rows, agent.actor, agent.critic, agent.settings
    count, width, size = len(picked), rows.inputs.shape[1], len(agent.outputs)
    mean = variance = divergence = 0.0
    for i in range(count):
        copy(rows.inputs[picked[i]], agent.batch_inputs[i * width :])
        mean += agent.advantages[picked[i]] / count
    for t in picked:
        variance += (agent.advantages[t] - mean) ** 2 / (count - 1)
    mean, gain = (mean, 1 / (np.sqrt(variance) + 1e-8)) if settings.normalize_advantage and count > 1 else (0.0, 1.0)

    forward(actor, agent.batch_inputs, count)
    for i in range(count):
        t, gradient = picked[i], actor.output_gradient[i * size : (i + 1) * size]
        allowed = rows.allowed[t] if rows.allowed.shape[1] else decoder.allowed
        now = log_probability(decoder.heads, allowed, actor.outputs[i * size :], rows.decisions[t], gradient)
        log_ratio, advantage = np.float32(now - agent.log_probabilities[t]), (agent.advantages[t] - mean) * gain
        ratio = np.exp(log_ratio)
        clipped = (ratio - 1) * np.sign(advantage) > settings.clip_range
        weigh(
            decoder.heads,
            rows.decisions[t],
            gradient,
            0.0 if clipped else -advantage * ratio / count,
            -settings.ent_coef / count,
        )
        divergence += (ratio - 1 - log_ratio) / count
    weight_gradient(actor, agent.batch_inputs, count)
    for row in range(1, width_of(actor.layout, -3) + 1):  # of the last matrix: no weight leads to a deviation
        end = len(actor.gradient) - row * size
        fill(actor.gradient[end - size + len(decoder.allowed) : end], 0)

    forward(critic, agent.batch_inputs, count)
    for i in range(count):
        error = critic.outputs[i] - agent.values[picked[i]] - agent.advantages[picked[i]]
        critic.output_gradient[i] = 2 * settings.vf_coef * error / count
    weight_gradient(critic, agent.batch_inputs, count)
    return divergence


@kernel
def _update(agent: PpoAgent, decoder: Decoder) -> bool:
    settings, order = agent.settings, agent.order
    estimate_advantages(agent)
    for _ in range(settings.n_epochs):
        for i in range(len(order) - 1, 0, -1):
            j = int(agent.rng.random() * (i + 1))
            order[i], order[j] = order[j], order[i]
        for start in range(0, len(order), settings.batch_size):
            divergence = loss_gradient(agent, decoder, order[start : start + settings.batch_size])
            squared = squared_norm(agent.actor) + squared_norm(agent.critic)
            if not is_finite(squared):
                return False
            if 0 < 1.5 * settings.target_kl < divergence:
                return True
            scale = clipping(squared, settings.max_grad_norm)
            adam_step(agent.actor_adam, agent.actor.weights, agent.actor.gradient, scale)
            adam_step(agent.critic_adam, agent.critic.weights, agent.critic.gradient, scale)
    return True


@helper
def _decide(agent: PpoAgent, adapter: Adapter) -> None:
    decoder, experience = adapter.decoder, agent.experience
    call_outputs(agent.model.outputs, agent.model, adapter.inputs, agent.outputs)
    sample(decoder, agent.outputs, 1.0, agent.rng)
    probability = log_probability(
        decoder.heads, decoder.allowed, agent.outputs, decoder.decision, agent.actor.output_gradient
    )
    agent.log_probabilities[experience.added[0] % experience.capacity] = probability
    note_state(experience, adapter)


@helper
def _learn(agent: PpoAgent, adapter: Adapter, reward: float, status: int) -> int:
    if store(agent.experience, adapter, reward, status) % len(agent.order):
        return 0
    work = 6 * agent.settings.n_epochs * len(agent.order) * len(agent.model.weights)
    return work if _update(agent, adapter.decoder) else DIVERGED


@kernel
def _run(sim: Sim, adapter: Adapter, agent: PpoAgent, steps: int) -> bool:
    return rollout(begin_episode, _learn, _decide, sim, adapter, agent, steps)


PPO = Learner(
    name="ppo",
    summary="Policy gradient with a clipped objective, for every action space",
    revision=2,
    needs=("minibatch",),
    parameters=(
        learning_rate(3e-4),
        Parameter("n_steps", 2048, "Decisions in each rollout", 2, 1e6, (128, 256, 512, 1024, 2048, 4096)),
        batch_size(64),
        Parameter("n_epochs", 10, "Passes over each rollout", 1, 1000, (3, 5, 10, 20)),
        GAMMA,
        Parameter("gae_lambda", 0.95, "Decay in the advantage estimate", 0, 1, Span(0.8, 0.99)),
        Parameter("clip_range", 0.2, "How far a probability's ratio may move", 0, 10),
        Parameter("normalize_advantage", True, "Standardise advantages in each minibatch"),
        Parameter("ent_coef", 0.0, "Weight of the entropy bonus", 0, 10, (0.0, 0.003, 0.01, 0.03)),
        Parameter("vf_coef", 0.5, "Weight of the value loss", 0, 100),
        Parameter("max_grad_norm", 0.5, "Gradients are clipped to this norm"),
        Parameter("target_kl", 0.0, "Stop an update at 1.5 times this divergence; 0 for never"),
        Parameter("log_std_init", 0.0, "Logarithm of the first deviation of continuous actions", -10, 2),
        Parameter("ortho_init", True, "Start from orthogonal weights"),
        ORDERED_ACTIONS,
    ),
    build=_build,
    kernels=(_run,),
    randomness=distributions.by_sampling,
    defaults={"activation_fn": "tanh"},
    reserve=reserve,
    stored_steps=lambda params: params["n_steps"],
)
