from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import dijkstra

import advisor
from advisor import Design, InputError
from advisor.learners.batch.tallies import Tally, as_mdp, solve
from advisor.learners.interface import pausing
from advisor.training.trial import Trial
from metafeatures import Allowance
from tests.support import opened, outputs_at

EXACT = {"reward_scaling": "none"}


@given(st.integers(0, 2**31), st.floats(0, 0.999))
def test_the_bellman_operator_contracts(seed, gamma):
    rng, states, actions = np.random.default_rng(seed), 6, 3
    size = states * actions
    keys = (np.arange(size)[:, None] * (size + 1) + actions * np.arange(states + 1)).ravel()
    mdp = as_mdp(Tally(keys, rng.exponential(size=len(keys)), rng.normal(size=len(keys)), np.ones(size, bool)), actions)
    first, second = rng.normal(size=(2, states)) * 10
    after = [solve(mdp, gamma, np.full(states, -np.inf), start, 1, 1, str)[0] for start in (first, second)]
    assert np.abs(after[0] - after[1]).max() <= gamma * np.abs(first - second).max() + 1e-12


@pytest.mark.parametrize("layout", range(3))
@pytest.mark.parametrize(
    ("learner", "params"),
    [
        ("value-iteration", {}),
        ("policy-iteration", {"sweeps": 3}),
        ("policy-iteration", {"sweeps": 100}),
        ("value-iteration", {"model": "given"}),
    ],
)
def test_shortest_paths_are_dijkstras(learner, params, layout):
    env = gym.make("advisor/GridWorld-v0", layout=layout)
    table = env.unwrapped.P
    edges = np.zeros((len(table) + 1, len(table) + 1))
    for state, row in table.items():
        for ((_, following, _, ends),) in row.values():
            edges[-1 if ends else following, state] = 1
    policy = advisor.train(Design(learner, "table", EXACT | params | {"gamma": 1}), env, steps=8000)
    np.testing.assert_allclose([outputs_at(policy, state).max() for state in table], -dijkstra(edges, indices=-1)[:-1])


@pytest.mark.parametrize(
    "design",
    [
        ("lspi", "table", {"ridge": 1e-6}),
        ("lspi", "linear", {"ridge": 1e-6}),
        ("fitted-q", "knn", {}),
        ("policy-iteration", "table", {}),
    ],
)
def test_batch_methods_agree_on_the_values_of_a_deterministic_task(design):
    def values(learner, approximator, params):
        params = EXACT | params | {"gamma": 0.9, "epsilon": 1}
        policy = advisor.train(
            Design(learner, approximator, params), "FrozenLake-v1", steps=30_000, env_kwargs={"is_slippery": False}
        )
        return [outputs_at(policy, state) for state in (0, 1, 2, 4, 6, 8, 9, 10, 13, 14)]

    np.testing.assert_allclose(values(*design), values("value-iteration", "table", {"model": "given"}), atol=1e-3)


def test_curiosity_finds_the_one_path_that_pays():
    def score(curiosity):
        options = {"env_kwargs": {"depth": 16}}
        policy = advisor.train(
            Design("value-iteration", "table", {"curiosity": curiosity}), "advisor/DeepSea", steps=40_000, **options
        )
        return advisor.evaluate(policy, "advisor/DeepSea", episodes=1, **options).mean_return

    assert score(0) <= 0 < 0.9 < score(1)


def lake_with(change):
    env = gym.make("FrozenLake-v1").unwrapped
    wrong = {state: {action: change(outcomes) for action, outcomes in row.items()} for state, row in env.P.items()}

    class Described(gym.Env):
        observation_space, action_space, P = env.observation_space, env.action_space, wrong
        reset, step = env.reset, env.step

    return Described()


@pytest.mark.parametrize(
    ("env", "message"),
    [
        (lambda: lake_with(lambda outcomes: [(1, *outcomes[0][1:])]), "gives no probability"),
        (
            lambda: lake_with(lambda outcomes: [(p * 9**i, *rest) for i, (p, *rest) in enumerate(outcomes)]),
            "other rates",
        ),
        (lambda: lake_with(lambda outcomes: [(p, s, r - 0.1, end) for p, s, r, end in outcomes]), "rewards"),
        (lambda: lake_with(lambda outcomes: [outcome[:3] for outcome in outcomes]), "does not have the form"),
        ("Blackjack-v1", "needs Discrete states"),
    ],
)
def test_a_given_table_is_checked(env, message):
    with pytest.raises(InputError, match=message):
        advisor.train(Design("value-iteration", "table", {"model": "given"}), env, steps=5000)


def test_a_given_table_never_enters_a_ranking():
    assert all(advice.params.get("model", "learned") == "learned" for advice in advisor.recommend("FrozenLake-v1"))
    with pytest.raises(InputError, match="fair"):
        advisor.recommend("FrozenLake-v1", params={"model": "given"})


def quadratic_grid(learner, approximator, degree=2):
    return [
        advisor.run_trial(
            Design(learner, approximator), "advisor/QuadraticGrid", seed=seed, env_kwargs={"degree": degree}
        )
        for seed in range(5)
    ]


def test_fitted_value_iteration_diverges_with_quadratic_regression():
    assert sum(result.stability == "diverged" for result in quadratic_grid("fitted-q", "linear")) >= 4


@pytest.mark.parametrize(
    "design",
    [("fitted-q", "linear", 1), ("fitted-q", "knn"), ("fitted-q", "fuzzy-automaton", 1), ("grow-support", "linear")],
)
def test_linear_regression_averagers_and_grow_support_settle_there(design):
    for result in quadratic_grid(*design):
        assert result.stability == "converged" and result.curve["value_error"].iloc[-1] < 4


def test_lstd_gives_the_weights_between_which_policy_iteration_cycles():
    for probabilities, weight in (([1, 0], 10), ([0, 1], 0)):
        rule = lambda state, probabilities=probabilities: probabilities if state[0] == 1 else [1, 0]  # noqa: E731
        values = advisor.estimate_values(rule, "advisor/FlippingPolicy", method="lstd", behaviour=rule, steps=10_000)
        assert values([1]) == pytest.approx(weight, abs=1e-3)


def test_a_fit_that_the_clock_cuts_leaves_a_policy_that_can_be_rebuilt(monkeypatch):
    (handle, task), design = opened("CartPole"), Design("fitted-q", "trees", {"iterations": 3})
    trial = Trial(design, 0, 4000)
    trial.train(handle, task, Allowance(900))
    with monkeypatch.context() as patched:
        patched.setattr("advisor.training.trial.pausing", lambda _: pausing(Allowance(seconds=0)))
        trial.train(handle, task, Allowance(500))
    assert trial.steps == 1024
    cut = trial.policy(task)
    trial.train(handle, task, Allowance(1000))
    for policy in (cut, trial.policy(task)):
        policy.recipe.save(Path("design.yaml"))
        np.testing.assert_array_equal(
            advisor.train("design.yaml", "CartPole").actor.model.weights, policy.actor.model.weights
        )
