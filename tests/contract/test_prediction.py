import gymnasium as gym
import numpy as np
import pytest

import advisor
from advisor import Design, InputError
from advisor.designs.design import of_kind
from advisor.prediction.estimation import estimate, settings
from advisor.prediction.methods import METHODS
from tests.support import agrees, opened

WALK_VALUES = np.arange(-9, 10) / 10
LAKE = gym.make("FrozenLake-v1").unwrapped.P


def estimator(env, method, params, policy, behaviour=None):
    """Without opening the environment for each of many runs."""
    handle, task = opened(env)
    name, params = settings(task, method, None, params)
    return lambda seed, episodes: estimate(
        handle, task, method, name, params, [policy, behaviour], np.inf, episodes, seed
    )


def lake_values(probabilities, gamma=0.9):
    moves, rewards = np.zeros((16, 16)), np.zeros(16)
    for state, action in np.ndindex(16, 4):
        for chance, following, reward, ends in LAKE[state][action]:
            moves[state, following] += probabilities[state][action] * chance * (not ends)
            rewards[state] += probabilities[state][action] * chance * reward
    return np.linalg.solve(np.eye(16) - gamma * moves, rewards)


@pytest.mark.parametrize(
    ("trace", "decay", "alpha", "mean", "deviation"),
    [
        ("accumulating", 0.0, 0.8, 0.345, 0.019),
        ("accumulating", 0.4, 0.6, 0.279, 0.036),
        ("accumulating", 0.8, 0.3, 0.263, 0.051),
        ("accumulating", 0.9, 0.2, 0.290, 0.053),
        ("true-online", 0.8, 0.4, 0.255, 0.055),
        ("true-online", 0.9, 0.2, 0.286, 0.049),
        ("true-online", 0.9, 0.8, 0.379, 0.058),
    ],
)
def test_nineteen_state_random_walk(trace, decay, alpha, mean, deviation):
    run = estimator("advisor/RandomWalk", "td", {"trace": trace, "lambda": decay, "alpha": alpha, "gamma": 1}, "random")
    errors = [
        [np.sqrt(np.mean((run(seed, n)(np.arange(19)) - WALK_VALUES) ** 2)) for n in range(1, 11)] for seed in range(50)
    ]
    agrees(np.mean(errors, axis=1), mean, deviation)


def test_accumulating_traces_blow_up_where_true_online_ones_do_not():
    run = estimator("advisor/RandomWalk", "td", {"trace": "accumulating", "lambda": 0.9, "alpha": 0.8, "gamma": 1}, [1])
    assert sum(each.diverged or np.abs(each(np.arange(19))).max() > 10 for each in map(run, range(20), [10] * 20)) > 10


@pytest.mark.parametrize("approximator", ["table", "fourier"])
def test_true_online_td_is_the_online_lambda_return_algorithm(approximator):
    states, options = [], {"approximator": approximator, "env_kwargs": {"states": 7}, "episodes": 3}
    params = {"trace": "true-online", "lambda": 0.8, "alpha": 0.4, "gamma": 0.95}
    found = advisor.estimate_values(
        lambda state: states.append(state) or 0, "advisor/RandomWalk", params=params, **options
    )
    expected, model = np.zeros(len(found.weights)), found.model
    final = found(np.arange(7))
    features = np.zeros((7, len(expected)))
    for i, unit in enumerate(np.eye(len(expected))):
        model.weights[:] = unit
        features[:, i] = found(np.arange(7))
    step = (
        0.4 * model.rate / np.abs(features).max() ** 2
        if approximator == "table"
        else 0.4 * model.rate / features[0, 0] ** 2
    )
    starts = [i for i in range(len(states)) if i == 0 or abs(states[i] - states[i - 1]) > 1]
    for walk in np.split(states, starts[1:]):
        x, first, next_values = features[walk], expected, []
        rewards = np.append(np.zeros(len(walk) - 1), np.sign(walk[-1] - 3))
        for horizon in range(1, len(walk) + 1):
            next_values.append(x[horizon] @ expected if horizon < len(walk) else 0.0)
            targets = [next_values[-1]]
            for t in reversed(range(horizon)):
                targets.append(rewards[t] + 0.95 * (0.2 * next_values[t] + 0.8 * targets[-1]))
            expected = first
            for t, target in enumerate(targets[:0:-1]):
                expected = expected + step * (target - x[t] @ expected) * x[t]
    np.testing.assert_allclose(final, features @ expected, atol=1e-5)


class ThirteenAgainstTwo(gym.Wrapper):
    def __init__(self):
        super().__init__(gym.make("Blackjack-v1").unwrapped)

    def reset(self, **options):
        self.env.reset(**options)
        self.env.player, self.env.dealer[0] = [1, 2], 2
        return (13, 2, 1), {}


def test_blackjack_off_policy():
    """The exact value is −0.2772. Weighting has far less error at first, and both end there."""
    errors = {}
    for kind in ("weighted", "ordinary"):
        params = {"importance_sampling": kind, "alpha": 1, "step_size": "averaging", "decay_visits": 1, "gamma": 1}
        run = estimator(ThirteenAgainstTwo, "monte-carlo", params, lambda hand: int(hand[0] < 20), "random")
        errors[kind] = [
            np.mean([(run(seed, n)((13, 2, 1)) + 0.2772) ** 2 for seed in range(runs)])
            for n, runs in ((1, 300), (100, 40))
        ]
        assert run(0, 20_000)((13, 2, 1)) == pytest.approx(-0.2772, abs=0.09)
    assert errors["weighted"][0] == pytest.approx(0.2, abs=0.1) and errors["ordinary"][0] > 3
    assert 0.04 < errors["weighted"][1] < 0.25 and 0.04 < errors["ordinary"][1] < 0.25


def test_on_bairds_star_td_diverges_and_tdc_stays_near_its_published_error():
    states = opened("advisor/Baird")[1].counterexample.observations
    with pytest.raises(InputError, match="diverged"):
        advisor.estimate_values([0, 1], "advisor/Baird")(states[0])
    params = {"alpha": 0.025, "eta": 10, "beta": 0}  # 0.005 and 0.05 before dividing by the features' norm
    runs = [
        advisor.estimate_values([0, 1], "advisor/Baird", method="tdrc", params=params, steps=1000, seed=seed)
        for seed in range(15)
    ]
    assert np.median([np.sqrt(np.mean(values(states) ** 2)) for values in runs]) == pytest.approx(1.9, abs=0.25)
    np.testing.assert_allclose(np.median([values.weights[6:8] for values in runs], axis=0), [6.6, -2.3], atol=0.4)


@pytest.mark.parametrize("behaviour", [None, "random"])
@pytest.mark.parametrize("method", METHODS)
def test_agrees_with_the_exact_values_on_and_off_policy(method, behaviour):
    probabilities, params = (
        np.tile([0.1, 0.4, 0.4, 0.1], (16, 1)),
        {"gamma": 0.9} | ({"mix": 0} if method == "residual" else {}),
    )
    values = advisor.estimate_values(
        probabilities, "FrozenLake-v1", method=method, behaviour=behaviour, params=params, steps=150_000
    )
    assert np.sqrt(np.mean((values(np.arange(16)) - lake_values(probabilities)) ** 2)) < 0.025


@pytest.mark.parametrize("approximator", of_kind("differentiable", "writable"))
def test_works_over_every_approximator_in_the_users_units(approximator):
    options = {"env_kwargs": {"states": 5, "reward_scale": 1000}, "params": {"gamma": 1}, "steps": 60_000}
    values = advisor.estimate_values("random", "advisor/RandomWalk", approximator=approximator, **options)
    np.testing.assert_allclose(values(np.arange(5)), np.arange(-2, 3) * 1000 / 3, atol=110)


def test_a_policy_its_file_and_its_function_have_the_same_values():
    policy = advisor.train(Design("sarsa", "tiles"), "MountainCar", steps=100_000)
    policy.save("policy.npz")
    forms = policy, "policy.npz", lambda observation: policy.predict(observation)[0]
    found = [
        advisor.estimate_values(form, "MountainCar", params={"gamma": 1}, steps=60_000)([-0.5, 0]) for form in forms
    ]
    assert found[0] == found[1] == pytest.approx(found[2], abs=1)
    assert found[0] == pytest.approx(advisor.evaluate(policy, "MountainCar").mean_return, rel=0.2)


@pytest.mark.parametrize(
    ("policy", "options", "message"),
    [
        ([0.5, 0.5], {}, "needs 4 probabilities"),
        ([1, 1, 0, 0], {}, "sum to 1"),
        (lambda _: 7, {}, "The policy returned 7"),
        (lambda _: (np.ones(2), None, 1, 2), {}, "The policy returned"),
        (lambda _: 1 / 0, {}, "The policy raised ZeroDivisionError"),
        ("random", {"behaviour": [1, 0, 0, 0]}, "no probability"),
        ("random", {"method": "tdd"}, "Did you mean td"),
        ("random", {"params": {"lamda": 1}}, "Did you mean lambda"),
        ("random", {"behaviour": "random", "params": {"trace": "true-online"}}, "on-policy only"),
        ("missing.npz", {}, "Cannot read"),
    ],
)
def test_bad_input(policy, options, message):
    with pytest.raises(InputError, match=message):
        advisor.estimate_values(policy, "FrozenLake-v1", steps=100, **options)


def test_a_parameter_without_effect_is_refused():
    with pytest.raises(InputError, match="decay_steps has no effect"):
        advisor.estimate_values("random", "advisor/RandomWalk", params={"alpha": 0.1, "decay_steps": 100})
