import numpy as np
from gymnasium import spaces

import advisor
from advisor import Design
from advisor.preprocessing.adapter import encode_observation
from advisor.preprocessing.decisions import MOST_GRID_ROWS, action_grid
from advisor.preprocessing.scaling import track_moments
from tests.support import Scripted, opened, play


def counter(**options):
    return Scripted(spaces.Box(0, 10, (1,)), spaces.Discrete(2), lambda step: [step], **options)


def test_history_is_the_last_observations_and_actions_newest_first():
    adapter, _ = Design("sarsa", "linear", {"history": 3}).build_adapter(opened(counter())[1].interface)
    encode_observation(adapter, np.array([0.0]), None, True)
    assert adapter.inputs.tolist() == [-1, -1] * 3
    for observation, action in ((5.0, 1), (10.0, 0)):
        adapter.decoder.action[0] = action
        encode_observation(adapter, np.array([observation]), None, False)
    assert adapter.inputs.tolist() == [1, -1, 0, 1, -1, -1]


def test_history_solves_a_task_that_needs_memory():
    env = Scripted(spaces.Discrete(3), spaces.Discrete(2), None, length=3, terminates=True)

    def observe(step):
        env.cue = env.np_random.integers(2) if step == 0 else env.cue
        return 2 if step else env.cue

    env.observe, env.pay = observe, lambda step, action: float(step == 3 and action == env.cue)
    policies = [advisor.train(Design("sarsa", "table", {"history": k}), env, steps=5000) for k in (1, 3)]
    assert play(policies[0], env, 50) < 0.75 < play(policies[1], env, 50) == 1


def test_an_action_is_held_and_its_rewards_add_up():
    taken = []
    env = counter(pay=lambda _, action: taken.append(int(action)) or 1.0, length=9)
    params = {"action_repeat": 3, "epsilon": 1.0, "gamma": 0.0, "reward_scaling": "none"}
    policy = advisor.train(Design("sarsa", "tiles", params), env, steps=9000)
    held = np.reshape(taken[-9000:], (-1, 3))
    assert (held == held[:, :1]).all() and 0.4 < held.mean() < 0.6
    policy.predict([3])
    np.testing.assert_allclose(policy.actor.outputs, 3, atol=1e-3)


def test_running_scaling_follows_the_moments():
    adapter, _ = Design("sarsa", "linear", {"scaling": "running"}).build_adapter(opened(counter())[1].interface)
    for value in np.random.default_rng(0).normal(8, 4, (20_000, 1)):
        track_moments(adapter.observations, value)
    np.testing.assert_allclose([adapter.observations.centre[0], 1 / adapter.observations.gain[0]], [8, 4], rtol=0.02)


def test_the_grid_is_every_combination_or_a_sample_with_every_value():
    assert action_grid(np.array([2, 0]), 3).tolist() == [[i, j] for i in (0, 1) for j in (-1, 0, 1)]
    sample = action_grid(np.array([7] + [0] * 20), 3)
    assert len(sample) <= MOST_GRID_ROWS + 1
    assert [len(set(column)) for column in sample.T] == [7] + [3] * 20
