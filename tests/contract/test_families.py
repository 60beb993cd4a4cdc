import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from advisor.envs.spec import find
from advisor.study.tasks import VARIANTS, suite_tasks, task_name
from advisor.suite.families import BENCHMARKS, EXAMPLES, FAMILIES
from tests.reference import exact_attributes


def make(family, **options):
    return gym.make(f"advisor/{family}-v0", disable_env_checker=True, **options)


def optimum(family, **options):
    return make(family, **options).unwrapped.dynamics.optimum(FAMILIES[family].limit)


def episode(env, actions):
    env.reset(seed=1)
    return [env.step(action) for action in actions]


@pytest.mark.filterwarnings("ignore:.*(infinity|symmetric)")
@pytest.mark.parametrize("source", suite_tasks() + [find(f"advisor/{name}-v0") for name in EXAMPLES], ids=task_name)
def test_passes_gymnasiums_checks_and_stays_in_its_space(source):
    env = gym.make(source.name, **source.kwargs)
    check_env(env.unwrapped, skip_render_check=True)
    env.reset(seed=0), env.action_space.seed(0)
    for _ in range(500):
        observation, reward, terminated, truncated, _ = env.step(env.action_space.sample())
        assert observation in env.observation_space and np.isfinite(reward)
        if terminated or truncated:
            env.reset()


def test_every_family_is_in_the_knowledge_base():
    assert VARIANTS.keys() == BENCHMARKS.keys()


@pytest.mark.parametrize("options", VARIANTS["RandomMDP"])
def test_random_mdps_have_the_entropy_and_controllability_asked_for(options):
    assert exact_attributes(make("RandomMDP", **options)) == pytest.approx(tuple(options.values()), abs=1e-3)


def test_an_impossible_random_mdp_is_refused():
    with pytest.raises(ValueError, match="at most"):
        make("RandomMDP", entropy=3, controllability=0.9)


@pytest.mark.parametrize(
    ("family", "options", "known"),
    [
        ("WindyGrid", {}, -15),  # Sutton and Barto, examples 6.5 and 6.6
        ("Cliff", {}, -13),
        ("Taxi", {}, 7.93),
        ("GridWorld", {"walls": 0, "size": 5, "reward_scale": 2}, -16),
        ("DeepSea", {}, 0.99),
        ("Catch", {}, 1),
    ],
)
def test_optimal_returns(family, options, known):
    assert optimum(family, **options) == pytest.approx(known, abs=0.005)


def test_blackjack_has_a_small_house_edge():
    assert -0.06 < optimum("Blackjack") < -0.04


def test_the_compiled_table_is_the_one_that_was_solved():
    env = make("Inventory", capacity=1, max_episode_steps=2)
    wanted = np.arange(1, 60)
    probabilities = np.exp(-4) * np.cumprod(4 / wanted)
    expected = -(8 + 0.5 * np.exp(-4) + 5 * probabilities @ (wanted - 1))
    env.reset(seed=0)
    assert np.mean([(env.reset(), env.step(1))[1][1] for _ in range(4000)]) == pytest.approx(expected, abs=0.6)


def test_modifiers_change_units_and_add_or_hide_inputs():
    plain = episode(make("CartPole"), [0, 1] * 5)
    changed = episode(make("CartPole", observation_scale=100, reward_scale=3, irrelevant=3, hidden=[1, 3]), [0, 1] * 5)
    for before, after in zip(plain, changed, strict=True):
        np.testing.assert_allclose(after[0][:2], 100 * before[0][::2], rtol=1e-5)
        assert (after[0].shape, after[1]) == ((5,), 3)


def test_late_and_sparse_rewards_are_the_same_rewards():
    def rewards(**options):
        return np.array([step[1] for step in episode(make("Pendulum", **options), np.ones((12, 1)))])

    np.testing.assert_allclose(rewards(reward_delay=3), [0, 0, 0, *rewards()[:-3]])
    np.testing.assert_allclose(
        rewards(reward_every=4).reshape(3, 4), np.outer(rewards().reshape(3, 4).sum(axis=1), [0, 0, 0, 1])
    )
    falling = episode(make("CartPole", reward_delay=2, reward_every=5), [1] * 12)
    length = next(i for i, step in enumerate(falling, 1) if step[2])
    assert sum(step[1] for step in falling[:length]) == length
