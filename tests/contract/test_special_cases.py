"""General rules collapse to their special cases, and each option does what it says."""

import numpy as np
import pytest
from gymnasium import spaces

import advisor
from advisor import Design, InputError
from advisor.learners.directed import controllability
from advisor.learners.exploration import STRATEGIES
from tests.reference import finite_differences
from tests.support import Scripted, online, opened, outputs_at, trained

ONE_STEP, ROAMING = {"lambda": 0.0}, {"epsilon": 1.0, "alpha": 0.1}


def weights(learner, approximator, params, env="advisor/Garnet", steps=2000):
    return trained(Design(learner, approximator, params), env, steps)[0].learning[1].model.weights


@pytest.mark.parametrize("approximator", ["table", "fourier"])
@pytest.mark.parametrize(
    ("general", "special"),
    [
        (("expected-sarsa", ONE_STEP | {"epsilon": 0.0}), ("q-learning", ONE_STEP | {"epsilon": 0.0})),
        (("residual", ROAMING | {"mix": 0}), ("q-learning", ONE_STEP | ROAMING)),
        (("qrc", ROAMING | {"eta": 0}), ("q-learning", ONE_STEP | ROAMING)),
        (("sarsa", ONE_STEP | ROAMING | {"trace": "true-online"}), ("sarsa", ONE_STEP | ROAMING)),
        (("off-policy-monte-carlo", {"epsilon": 0.0}), ("monte-carlo", {"epsilon": 0.0})),
        (("sarsa", ROAMING | {"step_size": "decaying", "decay_steps": 1e15}), ("sarsa", ROAMING)),
        (("sarsa", ROAMING | {"step_size": "self-limiting", "alpha": 0.01}), ("sarsa", ROAMING | {"alpha": 0.01})),
        (("sarsa", {"exploration": "optimistic", "optimism": 0}), ("sarsa", {"epsilon": 0.0})),
    ],
)
def test_collapses(general, special, approximator):
    found, expected = (weights(learner, approximator, params) for learner, params in (general, special))
    assert np.abs(expected).max() > 0.01
    np.testing.assert_allclose(found, expected, atol=1e-4 * np.abs(expected).max())


def test_vaps_at_beta_one_is_reinforce():
    """To first order in α: one goes forwards through an episode, and the other backwards."""
    plain = {"gamma": 1.0, "reward_scaling": "none"}
    vaps = weights("vaps", "table", plain | {"beta": 1, "alpha": 1e-6}, "advisor/ShortCorridor")
    raw = plain | {"actor_alpha": 1e-6, "baseline": False, "normalize_advantage": False}
    design = Design("reinforce", "table", raw)
    assert vaps == pytest.approx(trained(design, "advisor/ShortCorridor", 2000)[0].learning[1].model.weights, rel=0.01)


@pytest.mark.parametrize("beta", [0.0, 0.4])
def test_vaps_descends_its_expected_error(beta):
    """The mean update over episodes, against finite differences of the exact objective on a two-step task."""
    rewards, start = np.array([[1.0, 0.0], [-1.0, 2.0]]), np.array([0.3, -0.2, 0.5, 0.1])
    env = Scripted(spaces.Discrete(3), spaces.Discrete(2), lambda t: t, lambda t, a: rewards[t - 1, a], 2, True)

    def objective(w):
        values = w.reshape(2, 2)
        probabilities = np.exp(values) / np.exp(values).sum(axis=1, keepdims=True)
        errors = rewards + np.array([[0.9 * probabilities[1] @ values[1]], [0]]) - values
        return (probabilities * ((1 - beta) * errors**2 / 2 - beta * np.array([[1], [0.9]]) * rewards)).sum()

    def prepare(agent):
        agent.model.weights[:4] = start

    design = Design("vaps", "table", {"alpha": 2e-6, "beta": beta, "gamma": 0.9, "reward_scaling": "none"})
    moved = online(design, opened(env), 0, episodes=8000, prepare=prepare).agent.model.weights[:4] - start
    np.testing.assert_allclose(moved / (2e-6 * 8000), -finite_differences(objective, start), atol=0.04)


def test_a_self_limiting_step_survives_a_size_that_diverges():
    wild = {"alpha": 30.0, "lambda": 0.9, "epsilon": 0.0}
    assert advisor.run_trial(Design("sarsa", "fourier", wild), "MountainCar", steps=50_000).stability == "diverged"
    policy = advisor.train(
        Design("sarsa", "fourier", wild | {"step_size": "self-limiting"}), "MountainCar", steps=50_000
    )
    assert advisor.evaluate(policy, "MountainCar", episodes=20).mean_return > -170


@pytest.mark.parametrize("learner", ["sarsa", "monte-carlo", "residual"])
@pytest.mark.parametrize(
    "schedule", [{"step_size": "averaging", "decay_visits": 1}, {"step_size": "decaying", "decay_steps": 1}]
)
def test_a_step_size_of_one_over_n_gives_the_mean(learner, schedule):
    rng = np.random.default_rng(0)
    env = Scripted(spaces.Discrete(1), spaces.Discrete(1), lambda _: 0, lambda *_: rng.normal(), 1, True)
    run = online(Design(learner, "table", schedule | {"alpha": 1, "reward_scaling": "none"}), opened(env), 0, steps=500)
    assert run.agent.model.weights[0] == pytest.approx(run.rewards.mean(), abs=1e-5)


def test_q_learning_on_soft_aggregation_reaches_the_fixed_point_over_clusters():
    design = Design("q-learning", "soft-aggregation", {"epsilon": 1, "gamma": 0.8, "resolution": 2, "width": 1.0})
    design = design.with_params({"reward_scaling": "none", "step_size": "decaying", "decay_steps": 100})
    rewards = np.array([[1.0, 0.0], [0.0, 0.5]])
    env = Scripted(spaces.Discrete(2), spaces.Discrete(2), lambda t: t % 2, lambda t, a: rewards[(t - 1) % 2, a], 100)
    bumps = np.exp(-((np.array([[-0.5], [0.5]]) - [-1, 1]) ** 2) / 8)
    member, values = bumps / bumps.sum(axis=1, keepdims=True), np.zeros((2, 2))
    for _ in range(200):
        values = member.T @ (rewards + 0.8 * (member[::-1] @ values.max(axis=1))[:, None]) / member.sum(axis=0)[:, None]
    policy = advisor.train(design, env, steps=100_000)
    np.testing.assert_allclose(policy.actor.model.weights.reshape(2, 2).T, values, atol=0.02)


@pytest.mark.parametrize("exploration", STRATEGIES)
def test_every_strategy_finds_the_best_arm_and_prefers_it(exploration):
    params = {"exploration": exploration, "alpha": 1, "step_size": "averaging", "decay_visits": 1, "lambda": 0}
    design = Design(
        "q-learning", "table", params | {"gamma": 0.99 * (exploration == "information-state"), "bonus": 0.7}
    )
    if exploration == "optimistic":
        design = design.with_params({"alpha": 0.03, "step_size": "constant"})
    bandit, probabilities = (
        opened("advisor/Bandit", env_kwargs={"bernoulli": True, "arms": 4}),
        np.random.default_rng(0).random(4),
    )
    late = [online(design, bandit, seed, steps=2000).actions[1000:] for seed in range(10)]
    assert np.mean(np.equal(late, probabilities.argmax())) > 0.85


def test_gittins_indices_earn_more_than_epsilon_greedy():
    earned = dict.fromkeys(("information-state", "epsilon-greedy"), 0.0)
    for layout in range(25):
        bandit = opened("advisor/Bandit", env_kwargs={"bernoulli": True, "layout": layout})
        for name in earned:
            design = Design("q-learning", "table", {"exploration": name, "gamma": 0.99 * (name != "epsilon-greedy")})
            earned[name] += online(design, bandit, layout, steps=300).rewards.mean() / 25
    assert earned["information-state"] > earned["epsilon-greedy"] + 0.05


def test_softmax_acts_in_proportion_to_its_exponentials():
    design = Design("expected-sarsa", "table", {"exploration": "softmax", "temperature": 0.5, "reward_scaling": "none"})
    env = Scripted(spaces.Discrete(1), spaces.Discrete(3), lambda _: 0, lambda _, action: action / 2, 1, True)
    expected, policy = np.exp([0, 1, 2]) / np.exp([0, 1, 2]).sum(), advisor.train(design, env, steps=3000)
    for actions in (
        online(design, opened(env), 0, steps=6000).actions,
        policy.predict([0] * 6000, deterministic=False)[0],
    ):
        np.testing.assert_allclose(np.bincount(actions.astype(int)) / 6000, expected, atol=0.03)
    np.testing.assert_allclose(outputs_at(policy, 0), [0, 0.5, 1], atol=1e-3)


def test_optimism_finds_what_random_actions_miss():
    def best(name):
        design = Design("q-learning", "table", {"exploration": name, "alpha": 0.8, "lambda": 0, "optimism": 100})
        options = {"env_kwargs": {"depth": 12}}
        return max(online(design, opened("advisor/DeepSea", **options), 0, steps=30_000).returns)

    assert best("epsilon-greedy") < 0.5 < best("optimistic")


@pytest.mark.parametrize(("slip", "expected"), [(0.0, 1.0), (1.0, 0.0)])
def test_attribute_guidance_measures_controllability_as_it_goes(slip, expected):
    grid = opened("advisor/GridWorld", env_kwargs={"size": 4, "walls": 0, "slip": slip})
    design = Design("sarsa", "table", {"exploration": "attribute-guided", "temperature": 1e3})
    record = online(design, grid, 0, steps=40_000).agent.explorer.record
    assert np.mean([controllability(record, 4 * state) for state in range(10)]) == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize(
    ("design", "message"),
    [
        (("sarsa", "fourier", {"exploration": "ucb"}), "exploration=ucb cannot work with fourier.*table, tiles"),
        (("sarsa", "mlp", {"trace": "true-online"}), "linear in its weights"),
        (("sarsa", "rbf", {"step_size": "averaging"}), "cells"),
        (("off-policy-monte-carlo", "table", {"exploration": "thompson"}), "epsilon-greedy, softmax"),
        (("sarsa", "table", {"exploration": "information-state"}), "for bandits"),
        (("sarsa", "table", {"temperature": 2}), "no effect here. Also set exploration to softmax"),
        (("sarsa", "spiral"), "made for advisor/Spiral"),
    ],
)
def test_an_option_is_refused_where_it_does_not_apply(design, message):
    with pytest.raises(InputError, match=message):
        advisor.train(Design(*design), "advisor/Cliff", steps=100)


def test_a_search_keeps_only_the_designs_that_take_an_option():
    ranking = advisor.recommend("advisor/Cliff", params={"exploration": "ucb"})
    assert {advice.approximator for advice in ranking} == {"table", "tiles"}
    ranking = advisor.recommend("advisor/Cliff", params={"epsilon": 0.3})
    assert {advice.params["exploration"] for advice in ranking} == {"epsilon-greedy"}
