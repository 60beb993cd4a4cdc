"""Proximal policy optimisation (Schulman et al. 2017), with the names and defaults of Stable-Baselines3."""

from typing import NamedTuple

import numpy as np

from advisor.approximators.interface import Model, call_outputs
from advisor.envs.simulator import Sim
from advisor.kernels import Floats, Ints, Rng, helper, kernel
from advisor.kernels.vectormath import clip, fill, is_finite
from advisor.learners import distributions
from advisor.learners.deep import collecting, rollouts
from advisor.learners.deep.collecting import Collection, falling_rate, outcome
from advisor.learners.deep.rollouts import (
    Rollout,
    completes_rollout,
    estimate_advantages,
    load,
    load_next,
    load_sequences,
    next_row,
    pick,
    shuffle,
)
from advisor.learners.distributions import ORDERED_ACTIONS, SHARED_NETWORK, log_probability, sample, weigh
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
from advisor.learners.rollout import DIVERGED, rollout
from advisor.learners.team import ALONE, average, share_scales
from advisor.learners.visits import COUNT_BONUS
from advisor.nn import layout as at
from advisor.nn.layout import matrices_of, orthogonalise
from advisor.nn.network import (
    Network,
    backward_in_time,
    batch_network,
    forward,
    forward_in_time,
    last_fan_in,
    size_of,
    weight_gradient,
)
from advisor.nn.optimiser import Adam, adam_step, clipping, new_adam, squared_norm
from advisor.parameters import Parameter, Params, Span
from advisor.preprocessing.adapter import Adapter
from advisor.preprocessing.decisions import Decoder
from metafeatures import Profile

_ADAM_EPSILON, _POLICY_GAIN = 1e-5, 0.01
_SCHEDULES = ("constant", "linear", "adaptive")
_, _LINEAR, _ADAPTIVE = range(3)
_RATE_STEP, _RATE_REACH = 1.15, 30.0  # the factors by which an adaptive rate moves at once, and in all


class PpoSettings(NamedTuple):
    learning_rate: float
    lr_schedule: int
    desired_kl: float
    n_epochs: int
    gamma: float
    gae_lambda: float
    recompute_advantage: bool
    clip_range: float
    normalize_advantage: bool
    ent_coef: float
    vf_coef: float
    max_grad_norm: float
    target_kl: float
    shared_network: bool


class PpoAgent(NamedTuple):
    model: Model
    outputs: Floats
    settings: PpoSettings
    collection: Collection
    experience: Experience
    rollout: Rollout
    actor: Network  # shares the model's weights
    critic: Network  # its last output is the value. With a shared network, it is the actor
    actor_adam: Adam
    critic_adam: Adam
    divergence: Floats  # one entry: the estimated KL divergence on the last minibatch
    rng: Rng


def _build(config: LearnerConfig) -> PpoAgent:
    params, heads, rows = config.params, len(config.decoder.allowed), rollouts.most_rows(config.params)
    is_shared, outputs = params["shared_network"], distributions.output_count(config.decoder, params)
    model = config.model(outputs)
    critic = model if is_shared else config.model(1)
    last = matrices_of(model.layout, model.weights)[-1][1]
    if params["ortho_init"]:
        orthogonalise(model.layout, model.weights, _POLICY_GAIN, config.rng)
        if is_shared:
            last[:, -1] /= _POLICY_GAIN
        else:
            orthogonalise(critic.layout, critic.weights, 1.0, config.rng)
    spreads = last[:, heads : outputs - is_shared]
    spreads[:-1], spreads[-1] = 0, params["log_std_init"]  # deviations are biases alone, the same in every state
    actor = batch_network(model.layout, model.weights, rows)
    settings: Params = params | {"lr_schedule": _SCHEDULES.index(params["lr_schedule"])}
    agent = PpoAgent(
        model,
        np.zeros(outputs, np.float32),
        PpoSettings(*(settings[name] for name in PpoSettings._fields)),
        collecting.new_collection(config),
        new_experience(config, 1),
        rollouts.NO_ROLLOUT,
        actor,
        critic=actor if is_shared else batch_network(critic.layout, critic.weights, rows),
        actor_adam=new_adam(len(model.weights), params["learning_rate"], _ADAM_EPSILON),
        critic_adam=new_adam(0 if is_shared else len(critic.weights), params["learning_rate"], _ADAM_EPSILON),
        divergence=np.zeros(1, np.float32),
        rng=config.rng,
    )
    return rollouts.join(agent, params, ALONE)


@helper
def _value_at(critic: Network, row: int) -> int:
    return (row + 1) * size_of(critic.layout, at.OUTPUTS) - 1


@helper
def _value_after(agent: PpoAgent, row: int) -> float:
    load_next(agent.critic, agent.rollout, agent.experience.rows, row)
    forward(agent.critic, agent.rollout.inputs, 1)
    return agent.critic.outputs[_value_at(agent.critic, 0)]


@kernel
def find_advantages(agent: PpoAgent, has_values: bool) -> None:
    rollout, critic = agent.rollout, agent.critic
    for start in range(0, 0 if has_values else len(rollout.values), len(rollout.picked)):
        picked = rollout.picked[: len(rollout.values) - start]
        for i in range(len(picked)):
            picked[i] = start + i
        load(critic, rollout, agent.experience.rows.inputs, picked)
        forward(critic, rollout.inputs, len(picked))
        for i in range(len(picked)):
            rollout.values[start + i] = critic.outputs[_value_at(critic, i)]
    estimate_advantages(agent, _value_after, agent.settings.gamma, agent.settings.gae_lambda)


@kernel
def loss_gradient(agent: PpoAgent, decoder: Decoder, picked: Ints) -> None:
    """Leave the minibatch loss's gradient in both networks, and the estimated divergence."""
    rows, rollout, actor, critic, settings = (
        agent.experience.rows,
        agent.rollout,
        agent.actor,
        agent.critic,
        agent.settings,
    )
    count, size = len(picked), len(agent.outputs)
    of_policy, mean, variance, divergence = size - settings.shared_network, 0.0, 0.0, 0.0
    for t in picked:
        mean += rollout.advantages[t] / count
    for t in picked:
        variance += (rollout.advantages[t] - mean) ** 2 / (count - 1)
    mean, gain = (mean, 1 / (np.sqrt(variance) + 1e-8)) if settings.normalize_advantage and count > 1 else (0.0, 1.0)

    load_sequences(actor, rollout, rows, picked)
    forward_in_time(actor, rollout.inputs, count, rollout.sequence_length)
    for i in range(count):
        t, gradient = picked[i], actor.output_gradient[i * size : i * size + of_policy]
        allowed = rows.allowed[t] if rows.allowed.shape[1] else decoder.allowed
        now = log_probability(decoder.heads, allowed, actor.outputs[i * size :], rows.decisions[t], gradient)
        log_ratio, advantage = np.float32(now - rollout.log_probabilities[t]), (rollout.advantages[t] - mean) * gain
        ratio = np.exp(log_ratio)
        clipped = (ratio - 1) * np.sign(advantage) > settings.clip_range
        weight = 0.0 if clipped else -advantage * ratio / count
        weigh(decoder.heads, rows.decisions[t], gradient, weight, -settings.ent_coef / count)
        divergence += (ratio - 1 - log_ratio) / count
    agent.divergence[0] = divergence

    if not settings.shared_network:
        forward(critic, rollout.inputs, count)
    for i in range(count):
        error = critic.outputs[_value_at(critic, i)] - rollout.values[picked[i]] - rollout.advantages[picked[i]]
        critic.output_gradient[_value_at(critic, i)] = 2 * settings.vf_coef * error / count
    if not settings.shared_network:
        weight_gradient(critic, rollout.inputs, count)
    backward_in_time(actor, rollout.inputs, count, rollout.sequence_length, actor.gradient[:0])
    for row in range(2, last_fan_in(actor.layout) + 2):  # of the last matrix: no weight leads to a deviation
        fill(actor.gradient[len(actor.gradient) - row * size :][len(decoder.allowed) : of_policy], 0)


@kernel
def _update(agent: PpoAgent, decoder: Decoder) -> bool:
    settings, rollout, team, actor = agent.settings, agent.rollout, agent.collection.team, agent.actor
    of_critic, divergence = agent.critic.gradient[: len(agent.critic_adam.mean)], 0.0
    if settings.lr_schedule == _LINEAR:
        rate = falling_rate(agent.collection, settings.learning_rate)
        agent.actor_adam.learning_rate[0] = agent.critic_adam.learning_rate[0] = rate
    for epoch in range(settings.n_epochs):
        if epoch == 0 or settings.recompute_advantage:
            find_advantages(agent, epoch == 0 and settings.shared_network)
        shuffle(rollout.order, agent.rng)
        divergence = 0.0
        for first in range(0, len(rollout.order), rollout.sequences):
            picked = rollout.picked[: pick(rollout, first)]
            loss_gradient(agent, decoder, picked)
            average(team, actor.gradient)
            average(team, of_critic)
            if settings.target_kl or settings.lr_schedule == _ADAPTIVE:
                average(team, agent.divergence)
            squared = squared_norm(actor.gradient) + squared_norm(of_critic)
            if not is_finite(squared):
                return False
            if 0 < 1.5 * settings.target_kl < agent.divergence[0]:
                _adapt_rate(agent, agent.divergence[0])
                return True
            divergence += agent.divergence[0] * len(picked) / len(rollout.values)
            scale = clipping(squared, settings.max_grad_norm)
            adam_step(agent.actor_adam, actor.weights, actor.gradient, scale)
            adam_step(agent.critic_adam, agent.critic.weights[: len(of_critic)], of_critic, scale)
    _adapt_rate(agent, divergence)
    return True


@helper
def _adapt_rate(agent: PpoAgent, divergence: float) -> None:
    """The policy's rate follows how far the last epoch had taken it, so it needs no known length of the run."""
    settings, rate = agent.settings, agent.actor_adam.learning_rate
    if settings.lr_schedule == _ADAPTIVE:
        rate[0] *= 1 / _RATE_STEP if divergence > settings.desired_kl else _RATE_STEP
        rate[0] = clip(rate[0], settings.learning_rate / _RATE_REACH, settings.learning_rate * np.sqrt(_RATE_REACH))


@helper
def _decide(agent: PpoAgent, adapter: Adapter) -> None:
    decoder, row = adapter.decoder, next_row(agent)
    note_state(agent.experience, adapter)
    call_outputs(agent.model.outputs, agent.model, adapter.inputs, agent.outputs)
    sample(decoder, agent.outputs, 1.0, agent.rng)
    agent.rollout.values[row] = agent.outputs[-1]  # if the network is shared
    agent.rollout.log_probabilities[row] = log_probability(
        decoder.heads, decoder.allowed, agent.outputs, decoder.decision, agent.actor.output_gradient
    )


@helper
def _learn(agent: PpoAgent, adapter: Adapter, reward: float, status: int) -> int:
    work = 0
    if completes_rollout(agent, adapter, reward, status):
        share_scales(agent.collection.team, adapter)
        if not _update(agent, adapter.decoder):
            return DIVERGED
        work = 6 * agent.settings.n_epochs * len(agent.rollout.values) * len(agent.model.weights)
    return outcome(agent.collection, status, work)


@kernel
def _run(sim: Sim, adapter: Adapter, agent: PpoAgent, steps: int) -> bool:
    return rollout(begin_episode, _learn, _decide, sim, adapter, agent, steps)


def _objection(params: Params, _profile: Profile) -> str | None:
    if "sequence_length" in params and not params["shared_network"]:
        return "a recurrent network needs shared_network=true, since the value rests on the same memory"
    return None


PPO = Learner(
    name="ppo",
    summary="Policy gradient with a clipped objective, for every action space",
    revision=2,
    needs=("minibatch", "recurrent"),
    parameters=(
        learning_rate(3e-4),
        Parameter(
            "lr_schedule",
            "constant",
            "Keep the rate, lower it over the run, or adapt it to desired_kl",
            words=_SCHEDULES,
        ),
        Parameter("desired_kl", 0.02, "Divergence that an update aims for", 0, 10, when=("lr_schedule", "adaptive")),
        collecting.n_envs(1),
        Parameter(
            "n_steps", 2048, "Decisions of each environment in a rollout", 2, 1e6, (128, 256, 512, 1024, 2048, 4096)
        ),
        batch_size(64),
        Parameter("n_epochs", 10, "Passes over each rollout", 1, 1000, (3, 5, 10, 20)),
        GAMMA,
        Parameter("gae_lambda", 0.95, "Decay in the advantage estimate", 0, 1, Span(0.8, 0.99)),
        Parameter("recompute_advantage", False, "Estimate the advantages again before each pass"),
        Parameter("clip_range", 0.2, "How far a probability's ratio may move", 0, 10),
        Parameter("normalize_advantage", True, "Standardise advantages in each minibatch"),
        Parameter("ent_coef", 0.0, "Weight of the entropy bonus", 0, 10, (0.0, 0.003, 0.01, 0.03)),
        Parameter("vf_coef", 0.5, "Weight of the value loss", 0, 100),
        Parameter("max_grad_norm", 0.5, "Gradients are clipped to this norm"),
        Parameter("target_kl", 0.0, "Stop an update at 1.5 times this divergence; 0 for never"),
        Parameter("log_std_init", 0.0, "Logarithm of the first deviation of continuous actions", -10, 2),
        Parameter("ortho_init", True, "Start from orthogonal weights"),
        SHARED_NETWORK,
        COUNT_BONUS,
        ORDERED_ACTIONS,
    ),
    build=_build,
    kernels=(_run,),
    randomness=distributions.by_sampling,
    defaults={"activation_fn": "tanh"},
    pair_defaults={
        "cnn": {
            "shared_network": True,
            "activation_fn": "relu",
            "n_envs": 8,
            "n_steps": 128,
            "batch_size": 256,
            "n_epochs": 3,
            "learning_rate": 1e-3,
            "ent_coef": 0.01,
            "reward_scaling": "running",
        },
        "recurrent": {
            "shared_network": True,
            "n_envs": 8,
            "n_steps": 256,
            "batch_size": 512,
            "n_epochs": 4,
            "learning_rate": 2e-3,
            "ent_coef": 0.003,
            "reward_scaling": "running",
        },
    },
    reserve=reserve,
    stored_steps=rollouts.rollout_length,
    objection=_objection,
    join=rollouts.join,
)
