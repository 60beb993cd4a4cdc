"""Soft actor-critic (Haarnoja et al. 2018), with the names and defaults of Stable-Baselines3."""

import math
from typing import NamedTuple

import numpy as np
from numpy import float32 as f32

from advisor.approximators.interface import Model, call_outputs
from advisor.envs.simulator import Sim
from advisor.kernels import Bools, Floats, Rng, helper, kernel
from advisor.kernels.memory import aligned_copy, aligned_zeros
from advisor.kernels.vectormath import copy, fill, tanh
from advisor.learners import experience as memory
from advisor.learners.deep import collecting, replay
from advisor.learners.deep.collecting import MADE, Collection, outcome
from advisor.learners.deep.replay import Batch, Replay, draw, updates_after
from advisor.learners.distributions import HALF_LOG_TWO_PI, ORDERED_ACTIONS, by_sampling, log_deviation, sample
from advisor.learners.experience import Experience, begin_episode, note_state
from advisor.learners.interface import GAMMA, Learner, LearnerConfig
from advisor.learners.rollout import DIVERGED, has_diverged, rollout
from advisor.learners.team import ALONE, average
from advisor.learners.visits import COUNT_BONUS
from advisor.nn.layout import NORM
from advisor.nn.network import (
    LAYER_KERNELS,
    Network,
    backward_in_time,
    batch_network,
    forward,
    keep_rows,
    weight_gradient,
)
from advisor.nn.optimiser import Adam, adam_step, follow, new_adam
from advisor.parameters import Parameter, Params, Span
from advisor.preprocessing.adapter import Adapter
from metafeatures import Profile

_TINY = 1e-6  # keeps the logarithm of tanh's slope finite


class SacSettings(NamedTuple):
    tau: float
    policy_delay: int
    target_update_interval: int


class Critic(NamedTuple):
    online: Network
    target: Network  # shares the online network's buffers
    adam: Adam
    is_least: Bools  # for each row of the batch
    input_gradient: Floats  # of those rows


class SacAgent(NamedTuple):
    model: Model
    outputs: Floats
    settings: SacSettings
    collection: Collection
    experience: Experience
    replay: Replay
    batch: Batch
    actor: Network  # shares the model's weights
    actor_adam: Adam
    critics: tuple[Critic, Critic]
    log_temperature: Floats  # its value, then its gradient
    temperature_adam: Adam
    target_entropy: float
    states: Floats  # the batch's inputs without their actions
    noise: Floats
    log_probabilities: Floats
    rng: Rng


def _build(config: LearnerConfig) -> SacAgent:
    params, inputs, actions = config.params, len(config.inputs.levels), len(config.decoder.heads)
    model, rows, rate = config.model(2 * actions), params["batch_size"], params["learning_rate"]
    normalised = {"layer_norm": params["layer_norm"] or params["critic_norm"]}

    def critic() -> Critic:
        q = config.approximator.build(params | normalised, config.inputs.with_numbers(actions), 1, config.rng)
        online, slopes = batch_network(q.layout, q.weights, rows), aligned_zeros(rows * (inputs + actions))
        target = online._replace(weights=aligned_copy(q.weights))
        return Critic(online, target, new_adam(len(q.weights), rate), np.zeros(rows, bool), slopes)

    word, _, start = str(params["ent_coef"]).partition("_")
    temperature = float(start or 1) if word == "auto" else params["ent_coef"]
    agent = SacAgent(
        model,
        np.zeros(2 * actions, f32),
        SacSettings(*(params[name] for name in SacSettings._fields)),
        collecting.new_collection(config),
        memory.new_experience(config, params["buffer_size"], is_steady=True),
        replay.new_replay(config, model, passes=11 + 7 / params["policy_delay"]),
        replay.new_batch(rows, inputs + actions),
        batch_network(model.layout, model.weights, rows),
        new_adam(len(model.weights), rate),
        (critic(), critic()),
        np.array([math.log(max(temperature, 1e-30)), 0], f32),
        new_adam(1, rate if word == "auto" else 0.0),
        float(-actions if params["target_entropy"] == "auto" else params["target_entropy"]),
        states=aligned_zeros(rows * inputs),
        noise=np.zeros(rows * actions, f32),
        log_probabilities=np.zeros(rows, f32),
        rng=config.rng,
    )
    return replay.join(agent, params, ALONE)


@kernel
def _draw_actions(agent: SacAgent, pairs: Floats) -> None:
    """Fill the action's place in each row of `pairs` from the policy, and note the noise and the log-probabilities."""
    count, actions = len(agent.batch.returns), len(agent.outputs) // 2
    inputs = len(pairs) // count - actions
    for i in range(count):
        copy(pairs[i * (inputs + actions) :][:inputs], agent.states[i * inputs :])
    forward(agent.actor, agent.states, count)
    for i in range(count):
        outputs, total = agent.actor.outputs[2 * i * actions :], 0.0
        for j in range(actions):
            noise, logarithm = agent.rng.standard_normal(), log_deviation(outputs[actions + j])
            action = tanh(f32(outputs[j] + np.exp(f32(logarithm)) * noise))
            agent.noise[i * actions + j], pairs[i * (inputs + actions) + inputs + j] = noise, action
            total -= noise * noise / 2 + logarithm + HALF_LOG_TWO_PI + np.log(f32(1 - action * action + _TINY))
        agent.log_probabilities[i] = total


@kernel
def critic_gradients(agent: SacAgent) -> float:
    """Leave in each critic the gradient of half its mean squared error, and return the errors' mean size."""
    batch, (first, second) = agent.batch, agent.critics
    count, actions, temperature = len(batch.returns), len(agent.outputs) // 2, np.exp(agent.log_temperature[0])
    width, size = len(batch.inputs) // count, 0.0
    _draw_actions(agent, batch.next_inputs)
    forward(first.target, batch.next_inputs, count)
    forward(second.target, batch.next_inputs, count)
    for i in range(count):
        value = min(first.target.outputs[i], second.target.outputs[i]) - temperature * agent.log_probabilities[i]
        batch.returns[i] += batch.discounts[i] * value
        for j in range(actions):
            batch.inputs[(i + 1) * width - actions + j] = tanh(agent.experience.rows.decisions[batch.first_rows[i], j])
    for critic in agent.critics:
        forward(critic.online, batch.inputs, count)
        for i in range(count):
            critic.online.output_gradient[i] = (critic.online.outputs[i] - batch.returns[i]) / count
            size += abs(critic.online.output_gradient[i])
        weight_gradient(critic.online, batch.inputs, count)
    return size


@kernel
def actor_gradients(agent: SacAgent) -> None:
    """Of the mean of temperature · log π − min Q, through the sampled actions; and of the temperature's own loss."""
    pairs, actor, (first, second) = agent.batch.inputs, agent.actor, agent.critics
    count, actions, temperature = len(agent.batch.returns), len(agent.outputs) // 2, np.exp(agent.log_temperature[0])
    width = len(pairs) // count
    _draw_actions(agent, pairs)
    for critic in agent.critics:
        forward(critic.online, pairs, count)
    for i in range(count):
        first.is_least[i] = first.online.outputs[i] <= second.online.outputs[i]
        second.is_least[i] = not first.is_least[i]
    for critic in agent.critics:  # each row's gradient goes through one critic only, which halves the work
        fill(critic.online.output_gradient, 1)
        rows = keep_rows(critic.online, count, critic.is_least)
        if rows > 0:
            backward_in_time(critic.online, pairs, rows, 1, critic.input_gradient)
    first_rows = 0
    agent.log_temperature[1] = -agent.target_entropy
    for i in range(count):
        agent.log_temperature[1] -= agent.log_probabilities[i] / count
        slopes = first.input_gradient if first.is_least[i] else second.input_gradient
        row = first_rows if first.is_least[i] else i - first_rows
        first_rows += first.is_least[i]
        for j in range(actions):
            at, mean, spread = (i + 1) * width - actions + j, 2 * i * actions + j, (2 * i + 1) * actions + j
            slope, logarithm = 1 - pairs[at] * pairs[at], log_deviation(actor.outputs[spread])
            value_slope = slopes[(row + 1) * width - actions + j]
            through_mean = slope * (2 * temperature * pairs[at] / (slope + _TINY) - value_slope)
            through_spread = through_mean * np.exp(f32(logarithm)) * agent.noise[i * actions + j] - temperature
            actor.output_gradient[mean] = through_mean / count
            actor.output_gradient[spread] = through_spread / count if logarithm == actor.outputs[spread] else 0.0
    weight_gradient(actor, agent.states, count)


@helper
def _decide(agent: SacAgent, adapter: Adapter) -> None:
    decoder = adapter.decoder
    if agent.collection.counts[MADE] < agent.replay.learning_starts:
        for j in range(len(decoder.decision)):
            decoder.decision[j] = math.atanh(agent.rng.uniform(-1 + _TINY, 1 - _TINY))
    else:
        call_outputs(agent.model.outputs, agent.model, adapter.inputs, agent.outputs)
        sample(decoder, agent.outputs, 1.0, agent.rng)
    note_state(agent.experience, adapter)


@helper
def _learn(agent: SacAgent, adapter: Adapter, reward: float, status: int) -> int:
    settings, actor, team = agent.settings, agent.actor, agent.collection.team
    updates = updates_after(agent, adapter, status)
    for _ in range(updates):
        draw(agent.experience, agent.collection, agent.replay, adapter, agent.batch, agent.rng)
        if has_diverged(adapter, critic_gradients(agent)):
            return DIVERGED
        for critic in agent.critics:
            average(team, critic.online.gradient)
            adam_step(critic.adam, critic.online.weights, critic.online.gradient, 1.0)
            if critic.adam.steps[0] % settings.target_update_interval == 0:
                follow(critic.target.weights, critic.online.weights, settings.tau)
        if agent.critics[0].adam.steps[0] % settings.policy_delay == 0:
            actor_gradients(agent)
            average(team, actor.gradient)
            average(team, agent.log_temperature[1:])
            adam_step(agent.actor_adam, actor.weights, actor.gradient, 1.0)
            adam_step(agent.temperature_adam, agent.log_temperature[:1], agent.log_temperature[1:], 1.0)
    return outcome(agent.collection, status, 16 * updates * len(agent.batch.returns) * len(actor.weights))


@kernel
def _run(sim: Sim, adapter: Adapter, agent: SacAgent, steps: int) -> bool:
    return rollout(begin_episode, _learn, _decide, sim, adapter, agent, steps)


def _objection(params: Params, profile: Profile) -> str | None:
    if profile.action_values and not params["ordered_actions"]:
        return "it needs continuous actions, or ordered_actions=true to treat discrete ones as numbers"
    return replay.objection(params, profile)


SAC = Learner(
    name="sac",
    summary="Off-policy actor-critic with an entropy bonus, for continuous actions",
    revision=1,
    needs=("minibatch",),
    parameters=(
        memory.learning_rate(3e-4),
        memory.BUFFER_SIZE,
        replay.LEARNING_STARTS,
        memory.batch_size(256),
        Parameter("tau", 0.005, "Share by which the target networks move", 0, 1, Span(0.003, 0.05, log=True)),
        GAMMA,
        Parameter("train_freq", 1, "Decisions between updates", 1, 1e6),
        replay.GRADIENT_STEPS,
        replay.UPDATES_PER_STEP,
        memory.N_STEPS,
        Parameter(
            "ent_coef",
            "auto",
            "Weight of entropy; auto learns it, from 1 or from the value after it",
            0,
            1e3,
            words=("auto", "auto_0.1", "auto_0.01"),
        ),
        Parameter("target_update_interval", 1, "Updates between their moves", 1, 1e9),
        Parameter(
            "target_entropy", "auto", "What auto aims for; by default −1 for each action", -1e4, 1e4, words=("auto",)
        ),
        Parameter("policy_delay", 1, "Updates of the critics for each one of the policy", 1, 100),
        Parameter("critic_norm", False, "Normalise the critics' hidden layers", kernels=LAYER_KERNELS[NORM]),
        collecting.n_envs(1),
        replay.HINDSIGHT,
        COUNT_BONUS,
        ORDERED_ACTIONS,
    ),
    build=_build,
    kernels=(_run,),
    randomness=by_sampling,
    defaults={"net_arch": [256, 256]},
    squashes=True,
    reserve=memory.reserve,
    stored_steps=lambda params: params["buffer_size"],
    objection=_objection,
    join=replay.join,
    measured_params=replay.measured_params,
)
