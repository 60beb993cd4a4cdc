"""Each compiled gradient against finite differences of the loss as its paper writes it."""

import copy
import pickle

import numpy as np
import pytest
from gymnasium import spaces
from scipy.special import log_softmax
from scipy.stats import norm

import advisor
from advisor import Design
from advisor.learners.deep import dqn, ppo, pqn, sac
from advisor.learners.deep.replay import draw
from advisor.learners.deep.rollouts import pick
from advisor.learners.distributions import sample
from tests.reference import assert_gradient, mlp
from tests.support import Scripted, outputs_at, quick, trained

SMALL = {"net_arch": [5, 4], "activation_fn": "tanh", "batch_size": 16, "gamma": 0.9, "learning_rate": 0.01}


def noisy(actions, mask=None, terminates=False):
    rng = np.random.default_rng(0)
    env = Scripted(
        spaces.Box(-1, 1, (3,)), actions, lambda _: rng.uniform(-1, 1, 3), lambda *_: rng.normal(), 7, terminates
    )
    if mask:
        env.action_masks = lambda: mask(env.steps)
    return env


def agent_after(learner, env, steps, **params):
    return trained(Design(learner, "mlp", SMALL | params), env, steps)[0].learning


def draw_batch(adapter, agent):
    draw(agent.experience, agent.collection, agent.replay, adapter, agent.batch, agent.rng)


def values(network, inputs):
    return mlp(network.layout, network.weights, inputs)


def test_ppo_descends_the_clipped_loss_with_masks_and_mixed_heads():
    env = noisy(spaces.Tuple((spaces.Discrete(3), spaces.Box(-1, 1, (2,)))), lambda step: [True, step % 2, True])
    adapter, agent = agent_after("ppo", env, 64, n_steps=64, ent_coef=0.1, clip_range=0.1)
    picked, rows = np.arange(3, 19), agent.experience.rows
    ppo.loss_gradient(agent, adapter.decoder, picked)
    inputs, decisions, allowed = rows.inputs[picked], rows.decisions[picked], rows.allowed[picked, :3]
    advantages = agent.rollout.advantages[picked]
    advantages = (advantages - advantages.mean()) / advantages.std(ddof=1)

    def ratio_and_entropy(weights):
        hidden_to_spreads = np.zeros(len(weights), bool)
        hidden_to_spreads[-35:-7].reshape(4, 7)[:, 5:] = True
        outputs = mlp(agent.actor.layout, np.where(hidden_to_spreads, 0, weights), inputs)
        choices, gaussian = (
            log_softmax(np.where(allowed, outputs[:, :3], -1e9), axis=1),
            norm(outputs[:, 3:5], np.exp(outputs[:, 5:])),
        )
        taken_log_probability = choices[np.arange(16), decisions[:, 0].astype(int)] + gaussian.logpdf(
            decisions[:, 1:]
        ).sum(axis=1)
        entropy = gaussian.entropy().sum(axis=1) - (np.exp(choices) * choices).sum(axis=1)
        return np.exp(taken_log_probability - agent.rollout.log_probabilities[picked]), entropy

    def policy_loss(weights):
        ratio, entropy = ratio_and_entropy(weights)
        return -np.mean(np.minimum(ratio * advantages, ratio.clip(0.9, 1.1) * advantages) + 0.1 * entropy)

    assert 0 < np.mean(np.abs(ratio_and_entropy(agent.actor.weights)[0] - 1) > 0.1) < 1
    assert_gradient(agent.actor.gradient, policy_loss, agent.actor.weights)
    returns = (agent.rollout.values + agent.rollout.advantages)[picked]
    assert_gradient(
        agent.critic.gradient,
        lambda w: 0.5 * np.mean((mlp(agent.critic.layout, w, inputs)[:, 0] - returns) ** 2),
        agent.critic.weights,
    )


@pytest.mark.parametrize("terminates", [False, True])
def test_advantages_bootstrap_through_truncation_only(terminates):
    _, agent = agent_after("ppo", noisy(spaces.Discrete(2), terminates=terminates), 40, n_steps=40)
    ppo.find_advantages(agent, False)
    rows, last = agent.experience.rows, np.arange(40) % 7 == 6
    following = values(agent.critic, rows.next_inputs)[:, 0] * ~(last & terminates)
    errors = rows.rewards + 0.9 * following - values(agent.critic, rows.inputs)[:, 0]
    expected = [sum((0.9 * 0.95) ** (k - t) * errors[k] for k in range(t, min(t // 7 * 7 + 7, 40))) for t in range(40)]
    np.testing.assert_allclose(agent.rollout.advantages, expected, atol=1e-4)


@pytest.mark.parametrize("double", [False, True])
def test_dqn_descends_the_huber_loss_of_n_step_targets(double):
    env = noisy(spaces.Discrete(3), lambda step: [step % 2 > 0, True, step % 3 > 0], terminates=True)
    adapter, agent = agent_after("dqn", env, 1003, n_steps=3, double=double, buffer_size=35, batch_size=200)
    rows, batch = agent.experience.rows, agent.batch
    draw_batch(adapter, agent)
    dqn.loss_gradient(agent, adapter.decoder.allowed)
    targets = []
    for first in batch.first_rows:
        time = max(t for t in range(1003) if t % 35 == first)
        times = np.array([t for t in range(time, min(time + 3, 1003)) if t // 7 == time // 7])
        last = times[-1] % 35
        next_values = values(agent.target, rows.next_inputs[last])
        choosing = values(agent.online, rows.next_inputs[last]) if double else next_values
        best = np.where(rows.next_allowed[last], choosing, -np.inf).argmax()
        bootstrap = 0 if times[-1] % 7 == 6 else next_values[best]
        targets.append(0.9 ** (times - time) @ rows.rewards[times % 35] + 0.9 ** len(times) * bootstrap)

    def loss(weights):
        taken = rows.decisions[batch.first_rows, 0].astype(int)
        errors = np.abs(
            mlp(agent.online.layout, weights, rows.inputs[batch.first_rows])[np.arange(200), taken] - targets
        )
        return np.where(errors < 1, errors**2 / 2, errors - 0.5).mean()

    assert_gradient(agent.online.gradient, loss, agent.online.weights)


@pytest.mark.parametrize("critic_norm", [False, True])
def test_sac_descends_its_three_losses(critic_norm):
    adapter, agent = agent_after("sac", noisy(spaces.Box(-1, 1, (2,))), 150, critic_norm=critic_norm)
    rows, batch, temperature = agent.experience.rows, agent.batch, np.exp(agent.log_temperature[0])
    draw_batch(adapter, agent)
    picked, noise = batch.first_rows, copy.deepcopy(agent.rng).standard_normal((2, 16, 2))

    def soft_value(weights, states, noise, critics):
        outputs = mlp(agent.actor.layout, weights, states)
        raw = outputs[:, :2] + np.exp(outputs[:, 2:]) * noise
        taken_log_probability = (
            norm.logpdf(raw, outputs[:, :2], np.exp(outputs[:, 2:])) - np.log(1 - np.tanh(raw) ** 2 + 1e-6)
        ).sum(axis=1)
        least = np.minimum(*(values(critic, np.hstack([states, np.tanh(raw)]))[:, 0] for critic in critics))
        return least - temperature * taken_log_probability, taken_log_probability

    sac.critic_gradients(agent)
    following = soft_value(agent.actor.weights, rows.next_inputs[picked], noise[0], [c.target for c in agent.critics])[
        0
    ]
    pairs, targets = (
        np.hstack([rows.inputs[picked], np.tanh(rows.decisions[picked])]),
        rows.rewards[picked] + 0.9 * following,
    )
    onlines = [critic.online for critic in agent.critics]
    for q in onlines:
        assert_gradient(
            q.gradient, lambda w, q=q: np.mean((mlp(q.layout, w, pairs)[:, 0] - targets) ** 2) / 2, q.weights
        )
    onlines[1].weights[-1] += np.median(onlines[0].outputs - onlines[1].outputs)  # so that each is least somewhere
    sac.actor_gradients(agent)
    assert 0 < agent.critics[0].is_least.mean() < 1
    assert_gradient(
        agent.actor.gradient,
        lambda w: -soft_value(w, rows.inputs[picked], noise[1], onlines)[0].mean(),
        agent.actor.weights,
    )
    taken_log_probability = soft_value(agent.actor.weights, rows.inputs[picked], noise[1], onlines)[1]
    assert agent.log_temperature[1] == pytest.approx(-(taken_log_probability.mean() - 2), abs=1e-2)


@pytest.mark.parametrize("terminates", [False, True])
def test_pqn_descends_the_squared_error_of_lambda_returns(terminates):
    env = noisy(spaces.Discrete(3), lambda step: [step % 2 > 0, True, step % 3 > 0], terminates)
    _, agent = agent_after("pqn", env, 40, n_envs=1, n_steps=40, learning_rate=0, layer_norm=True)
    rows, picked, targets = agent.experience.rows, np.arange(5, 21), np.zeros(40)
    best = np.where(rows.next_allowed, values(agent.network, rows.next_inputs), -np.inf).max(axis=1)
    for t in reversed(range(40)):
        later = best[t] if t % 7 == 6 or t == 39 else targets[t + 1]
        targets[t] = rows.rewards[t] + 0.9 * (not (terminates and t % 7 == 6)) * (0.65 * later + 0.35 * best[t])
    pqn.loss_gradient(agent, picked)

    def loss(weights):
        taken = mlp(agent.network.layout, weights, rows.inputs)[np.arange(40), rows.decisions[:, 0].astype(int)]
        return np.mean((taken - targets)[picked] ** 2) / 2

    assert_gradient(agent.network.gradient, loss, agent.network.weights)


def test_a_recurrent_policy_is_trained_on_the_probabilities_that_it_acted_on():
    """Sequences cross the ends of episodes and the turns of environments."""
    params = {"n_envs": 3, "n_steps": 20, "sequence_length": 8, "batch_size": 24, "hidden_size": 6, "ortho_init": False}
    design = Design("ppo", "recurrent", params | {"learning_rate": 0})
    adapter, agent = trained(design, lambda: noisy(spaces.Discrete(3)), 120)[0].learning
    for first in range(0, len(agent.rollout.order), agent.rollout.sequences):
        picked = agent.rollout.picked[: pick(agent.rollout, first)]
        ppo.loss_gradient(agent, adapter.decoder, picked)
        logits = agent.actor.outputs.reshape(-1, 4)[: len(picked), :3]
        taken = log_softmax(logits, axis=1)[
            np.arange(len(picked)), agent.experience.rows.decisions[picked, 0].astype(int)
        ]
        assert np.ptp(taken) > 0.01
        np.testing.assert_allclose(taken, agent.rollout.log_probabilities[picked], atol=1e-5)


def test_replay_is_scaled_as_things_are_now_however_old_it_is():
    def drifting(step):
        shown.append(np.array([len(shown), np.sin(step)]))
        return shown[-1]

    shown = []
    env = Scripted(spaces.Box(-np.inf, np.inf, (2,), float), spaces.Discrete(2), drifting, lambda *_: 3.0, 10**6)
    design = Design("dqn", "mlp", SMALL | {"scaling": "running", "reward_scaling": "running"})
    trial, task = trained(design, env, 2000, max_episode_steps=10**6)
    (adapter, agent), observations, policy = trial.learning, np.array(shown[-2001:]), trial.policy(task)
    draw_batch(adapter, agent)
    for row, inputs in zip(agent.batch.first_rows, agent.batch.inputs.reshape(-1, 2), strict=True):
        np.testing.assert_allclose(values(agent.online, inputs), outputs_at(policy, observations[row]), atol=1e-3)
    assert np.ptp(agent.batch.first_rows) > 1000 and np.ptp(agent.batch.returns) == 0


@pytest.mark.parametrize(("desired_kl", "factor"), [(1e-12, 1.15**-5), (10, 1.15**5)])
def test_an_adaptive_rate_moves_towards_the_desired_divergence(desired_kl, factor):
    params = {"n_steps": 32, "lr_schedule": "adaptive", "desired_kl": desired_kl}
    _, agent = agent_after("ppo", noisy(spaces.Discrete(2)), 5 * 32, **params)
    assert agent.actor_adam.learning_rate[0] == pytest.approx(0.01 * factor)


@pytest.mark.parametrize(("ratio", "updates"), [(0.3, 300), (2, 2000), ("auto", 1000)])
def test_updates_keep_their_ratio_to_steps(ratio, updates):
    _, agent = agent_after("dqn", noisy(spaces.Discrete(2)), 1100, updates_per_step=ratio)
    assert agent.adam.steps[0] == updates


def test_samples_follow_the_masked_softmax_and_the_gaussian():
    env = noisy(spaces.Tuple((spaces.Discrete(4), spaces.Box(-1, 1, ()))))
    decoder, rng = agent_after("ppo", env, 1)[0].decoder, np.random.default_rng(0)
    decoder.allowed[2] = False
    outputs = np.array([*np.log([1, 5, 50, 2]), 0.3, np.log(0.5)])
    draws = np.array([sample(decoder, outputs, 1.0, rng) or decoder.decision.copy() for _ in range(5000)])
    np.testing.assert_allclose(np.bincount(draws[:, 0].astype(int)) / 5000, [1 / 8, 5 / 8, 0, 2 / 8], atol=0.02)
    np.testing.assert_allclose([draws[:, 1].mean(), draws[:, 1].std()], [0.3, 0.5], atol=0.02)


@pytest.mark.parametrize("learner", ["ppo", "sac", "actor-critic", "policy-search"])
def test_an_ordered_action_is_learned_as_one_number(learner):
    env = Scripted(spaces.Discrete(2), spaces.Discrete(200, start=10), lambda _: 0, lambda _, a: -abs(a - 150), 1, True)
    policy = advisor.train(quick(learner).with_params({"ordered_actions": True}), env, steps=30_000)
    assert len(outputs_at(policy, 0)) <= 2
    assert abs(policy.predict(0)[0] - 150) <= 10


@pytest.mark.parametrize("learner", ["dqn", "sac"])
def test_a_replay_buffer_grows_with_what_it_holds(learner):
    design = Design(learner, "mlp", {"net_arch": [8], "batch_size": 8, "buffer_size": 1_000_000})
    small, large = (len(pickle.dumps(trained(design, "Pendulum", steps)[0])) for steps in (1000, 10_000))
    assert small < 100_000 and 4 * small < large < 1_000_000


@pytest.mark.parametrize("learner", ["ppo", "dqn", "sac"])
def test_a_runaway_network_ends_its_trial_as_diverged(learner):
    params = {"learning_rate": 1000.0, "net_arch": [16] * 12, "activation_fn": "relu"}
    trial, _ = trained(Design(learner, "mlp", params), "Pendulum", 50_000)
    assert trial.diverged and trial.steps < 50_000
