"""Results of Sutton and Barto (2018), as means and per-run deviations from independent simulations."""

import numpy as np
import pytest

import advisor
from advisor import Design
from advisor.envs.spec import find
from advisor.learners.gittins import index_table
from advisor.tasks.handle import EnvHandle
from tests.support import agrees, online, opened, outputs_at

PLAIN = {"reward_scaling": "none", "lambda": 0.0, "gamma": 1.0}
MEANS = {"alpha": 1.0, "step_size": "averaging", "decay_visits": 1.0}


@pytest.fixture(scope="module")
def testbed():
    task = opened("advisor/Bandit", max_episode_steps=1000)[1]
    return [(EnvHandle(find("advisor/Bandit", {"layout": layout})), task) for layout in range(300)]


@pytest.mark.parametrize(
    ("params", "overall", "late", "optimal"),
    [
        (MEANS | {"epsilon": 0.0}, 1.03, 1.03, 0.36),
        (MEANS | {"epsilon": 0.01}, 1.21, 1.33, 0.59),
        (MEANS | {"epsilon": 0.1}, 1.31, 1.38, 0.80),
        ({"exploration": "optimistic", "optimism": 5, "alpha": 0.1}, 1.30, 1.50, 0.86),
        (MEANS | {"exploration": "ucb", "bonus": 2}, 1.38, 1.48, 0.85),
        (MEANS | {"exploration": "ucb", "bonus": 1}, 1.47, 1.52, 0.92),
    ],
)
def test_ten_armed_testbed(testbed, params, overall, late, optimal):
    design = Design("q-learning", "table", PLAIN | params | {"gamma": 0.0})
    runs = [online(design, bandit, seed, steps=1000) for seed, bandit in enumerate(testbed)]
    best = [np.random.default_rng(layout).normal(size=10).argmax() for layout in range(len(runs))]
    shares = [np.mean(run.actions[900:] == arm) for run, arm in zip(runs, best, strict=True)]
    agrees([run.rewards.mean() for run in runs], overall, 0.6)
    agrees([run.rewards[900:].mean() for run in runs], late, 0.6)
    agrees(shares, optimal, np.std(shares))


@pytest.mark.parametrize(
    ("planning_steps", "total", "deviation", "second"), [(0, 4109, 995, 703), (5, 1022, 78, 149), (50, 845, 66, 38)]
)
def test_dyna_maze(planning_steps, total, deviation, second):
    params = {"planning_steps": planning_steps, "alpha": 0.1, "epsilon": 0.1, "gamma": 0.95, "reward_scaling": "none"}
    maze, design = opened("advisor/DynaMaze"), Design("dyna-q", "table", params)
    runs = np.array([online(design, maze, seed, episodes=50).lengths for seed in range(40)])
    agrees(runs[:, 1:].sum(axis=1), total, deviation)
    agrees(runs[:, 1], second, runs[:, 1].std())
    assert runs.min() == 14


@pytest.mark.parametrize("learner", ["value-iteration", "policy-iteration"])
def test_gambler(learner):
    design = Design(learner, "table", {"model": "given", "gamma": 1, "reward_scaling": "none"})
    policy, known = advisor.train(design, "advisor/Gambler", steps=500), {25: 0.16, 50: 0.4, 75: 0.64}
    for capital, value in (known | {1: 0.002066, 51: 0.403098, 99: 0.964333}).items():
        assert outputs_at(policy, capital).max() == pytest.approx(value, abs=1e-6)


def test_gittins_indices():
    table = index_table(0.9)
    np.testing.assert_allclose([table[0, 0], table[1, 0], table[1, 1]], [0.7029, 0.5001, 0.8001], atol=2e-4)
    assert index_table(0.99)[0, 0] == pytest.approx(0.8699, abs=2e-4)


def test_windy_gridworld():
    design = Design("sarsa", "table", PLAIN | {"alpha": 0.5, "epsilon": 0.1})
    grid = opened("advisor/WindyGrid", max_episode_steps=10**6)
    runs = [online(design, grid, seed, episodes=500).lengths for seed in range(30)]
    agrees([np.sum(lengths.cumsum() <= 8000) for lengths in runs], 160, 10)
    agrees([lengths[:170].sum() for lengths in runs], 8222, 238)
    agrees([lengths[400:].mean() for lengths in runs], 20.4, 1.7)


@pytest.mark.parametrize(
    ("learner", "alpha", "early", "late"),
    [
        ("sarsa", 0.5, (-71.3, 6.4), (-26.9, 6.6)),
        ("q-learning", 0.5, (-81.0, 7.1), (-50.0, 7.2)),
        ("expected-sarsa", 0.5, (-56.3, 3.3), (-20.9, 2.0)),
        ("expected-sarsa", 1.0, (-44.1, 2.7), (-20.6, 2.0)),
    ],
)
def test_cliff_walking(learner, alpha, early, late):
    design, cliff = (
        Design(learner, "table", PLAIN | {"alpha": alpha, "epsilon": 0.1}),
        opened("advisor/Cliff", max_episode_steps=10**6),
    )
    runs = [online(design, cliff, seed, episodes=500).returns for seed in range(30)]
    agrees([returns[:100].mean() for returns in runs], *early)
    agrees([returns[400:].mean() for returns in runs], *late)
    greedy = advisor.evaluate(advisor.train(design, "advisor/Cliff", steps=15_000), "advisor/Cliff", episodes=1)
    assert (greedy.mean_return == -13) == (learner == "q-learning")


@pytest.mark.parametrize(
    ("params", "episodes", "mean", "deviation"),
    [
        ({"lambda": 0.0}, slice(50), 236, 4.7),
        ({"lambda": 0.5}, slice(50), 220, 5.7),
        ({"lambda": 0.9}, slice(50), 189, 10.9),
        ({"lambda": 0.95}, slice(50), 178, 14.3),
        ({"lambda": 0.9}, slice(20), 277, 18.8),
        ({"lambda": 0.9, "trace": "true-online"}, slice(20), 258, 21.4),
        ({"alpha": 0.5}, slice(400, 500), 118, 3.6),
    ],
)
def test_mountain_car(params, episodes, mean, deviation):
    """The tolerance is doubled, since the tiles' layout matters."""
    design = Design("sarsa", "tiles", PLAIN | {"alpha": 1.0, "epsilon": 0.0, "tilings": 8, "resolution": 8} | params)
    car = opened("MountainCar", max_episode_steps=5000)
    runs = [online(design, car, seed, episodes.stop).lengths[episodes].mean() for seed in range(10)]
    agrees(runs, mean, deviation, slack=2)


@pytest.mark.parametrize(
    ("params", "early", "late"),
    [
        ({"baseline": False, "actor_alpha": 2**-13}, -25.3, -12.3),
        ({"actor_alpha": 2**-9, "alpha": 2**-6}, -11.95, -11.94),
    ],
)
def test_short_corridor(params, early, late):
    def mostly_left(agent):
        agent.model.weights[:] = np.log([0.95, 0.05])

    design = Design("reinforce", "table", params | {"reward_scaling": "none", "gamma": 1, "normalize_advantage": False})
    corridor = opened("advisor/ShortCorridor")
    runs = np.array([online(design, corridor, seed, 1000, prepare=mostly_left).returns for seed in range(25)])
    assert np.median(runs[:, 100:200].mean(axis=1)) == pytest.approx(early, rel=0.12)
    assert np.median(runs[:, 900:].mean(axis=1)) == pytest.approx(late, rel=0.07)
