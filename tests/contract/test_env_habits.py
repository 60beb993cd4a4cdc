"""Normalisers, simulators, long episodes, reset options, the command line, and late spaces."""

import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces, wrappers

import advisor
from advisor import Design, InputError
from tests import more_user_envs as envs
from tests.support import command_json, play, refusal

PARAMS = {"gamma": 0.7, "lambda": 0.0, "epsilon": 0.3, "alpha": 0.1}
DESIGN = Design("q-learning", "tiles", PARAMS)
SEARCH = {"steps": 30_000, "params": PARAMS, "learner": "q-learning", "approximator": "tiles", "track": False}


@pytest.mark.parametrize(
    "env",
    [
        envs.ClientFreesItsWorld,
        envs.ParsesCommandLine,
        envs.SpacesKnownAfterReset,
        envs.MaskNamedMask,
        envs.DictActionMasks,
        envs.LegalActionList,
    ],
)
def test_the_saved_policy_does_well_on_a_fresh_environment(env, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["kernel.py", "-f", "kernel.json"])
    result = advisor.autotune(env, **SEARCH, out="out")
    monkeypatch.setattr(sys, "argv", ["kernel.py"])
    assert min(result.mean_return, play(advisor.load("out/policy.npz"), env(), 10)) >= env.GOOD_RETURN


def test_a_scripts_own_arguments_reach_its_environment_and_ours_do_not(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["mine.py", "--horizon", "7"])
    assert advisor.probe(envs.ParsesCommandLine).episode_length == 7
    Path("seeded.py").write_text(
        "import sys\nfrom tests.more_user_envs import _Homing\n"
        "class Env(_Homing):\n    def _start(self):\n        assert not sys.argv[1:]\n        return 1.0\n"
    )
    assert command_json("probe", "--env", "seeded.py:Env")["profile"]["episode_length"] == 20


def clipped_as_in_cleanrl():
    env = wrappers.NormalizeObservation(wrappers.RecordEpisodeStatistics(envs._FarFromZero()))
    env = wrappers.TransformObservation(env, lambda seen: np.clip(seen, -10, 10), env.observation_space)
    return wrappers.TimeLimit(wrappers.ClipReward(wrappers.NormalizeReward(env), -0.1, 0.1), 20)


@pytest.mark.parametrize("make", [envs.RunningNormalisation, clipped_as_in_cleanrl])
def test_running_normalisers_change_nothing_that_is_learned_or_reported(make):
    env = make()
    policy, plain = (
        advisor.train(DESIGN, each, steps=10_000, max_episode_steps=20) for each in (env, envs._FarFromZero)
    )
    np.testing.assert_array_equal(policy.actor.model.weights, plain.actor.model.weights)
    assert advisor.evaluate(policy, make).returns == advisor.evaluate(plain, envs._FarFromZero).returns
    assert play(policy, make().unwrapped, 10) > 14 and str(env) == str(make())
    assert "NormalizeObservation" in advisor.run_trial(DESIGN, make, steps=100).task.notes[0]


class YearOfHours(envs.YearLongEpisode):
    def __init__(self):
        super().__init__()
        self.observation_space = spaces.Box(-np.inf, np.inf, (1,))

    def _observe(self):
        return np.array([self.steps / 4], np.float32)


@pytest.mark.parametrize("env", [envs.YearLongEpisode, YearOfHours])
def test_a_year_is_played_to_its_end(env):
    result = advisor.run_trial(DESIGN.with_params({"gamma": 0.0}), env)
    assert result.task.horizon == 35_040 and result.task.random_return == pytest.approx(35_040 / 3, rel=0.02)
    assert advisor.evaluate(result.policy, env, episodes=1).mean_return > env.GOOD_RETURN


def test_a_goal_that_random_play_meets_by_luck_sets_no_limit():
    class Lottery(envs.YearLongEpisode):
        def step(self, action):
            self.EPISODE_STEPS = 40_000 if Lottery.has_ended else 11_000
            result = super().step(action)
            Lottery.has_ended |= result[2]
            return result

    Lottery.has_ended = False
    assert advisor.run_trial(DESIGN, Lottery).task.limit == 1000


def test_reset_options_are_asked_for_passed_and_stored():
    env = f"{envs.__file__}:ResetRequiresOptions"
    assert "--reset-options KEY=VALUE" in refusal("probe", "--env", env)
    options = "--learner", "sarsa", "--approximator", "tiles", "--steps", 5000, "--out", "out"
    trained = command_json("train", "--env", env, "--reset-options", "level=0", *options)
    near, far = (advisor.evaluate("out/policy.npz", env, reset_options=given) for given in (None, {"level": 2}))
    assert near.mean_return == pytest.approx(trained["mean_return"], abs=0.5) and far.mean_return < near.mean_return - 1
    np.testing.assert_array_equal(
        advisor.train("out/design.yaml").actor.model.weights, advisor.load("out/policy.npz").actor.model.weights
    )
    assert "ResetOptions(env, options={'level': 1})" in advisor.export(
        Design("ppo", "mlp"), env, reset_options={"level": 1}
    )


def test_reset_options_reach_an_environment_that_has_a_twin():
    near_goal = {"low": 0.55, "high": 0.55}
    result = advisor.run_trial(DESIGN, "MountainCar", steps=200, reset_options=near_goal)
    assert np.median(result.task.random_returns) == -1


def test_provisional_spaces_give_way_to_those_after_the_first_reset():
    class Provisional(envs._Homing):
        def __init__(self):
            super().__init__()
            self.announced = self.observation_space, self.action_space
            self.observation_space, self.action_space = spaces.Box(0, 1, (9,)), spaces.Discrete(1)

        def reset(self, **options):
            self.observation_space, self.action_space = self.announced
            return super().reset(**options)

    assert advisor.probe(Provisional).action_values == 3


class SharedWorld(envs._Homing):
    """All instances move one cart."""

    world = dict(position=0.0)  # noqa: C408, RUF012
    position = property(lambda self: self.world["position"], lambda self, value: self.world.update(position=value))


class Licensed(envs._Homing):
    holder = None

    def __init__(self):
        if Licensed.holder:
            raise RuntimeError("the licence is in use")
        Licensed.holder = self
        super().__init__()

    def close(self):
        Licensed.holder = None


@pytest.mark.parametrize("env", [SharedWorld, Licensed])
def test_a_simulator_that_allows_one_instance_gets_one(env):
    result = advisor.autotune(env, **SEARCH)
    assert result.mean_return > 14 and "only one instance" in result.notes[0] and Licensed.holder is None


def test_a_batch_of_dict_observations_gives_actions_that_a_vector_environment_takes():
    class Nested(envs.DictActionMasks):
        def __init__(self):
            super().__init__()
            self.observation_space = spaces.Dict(x=self.observation_space, more=spaces.Tuple([spaces.Discrete(2)]))

        def _observe(self):
            return {"x": super()._observe(), "more": (int(self.position > 0),)}

    policy, many = advisor.train(DESIGN, Nested, steps=3000), gym.vector.SyncVectorEnv([Nested] * 3)
    batch, masks = many.reset(seed=0)[0], many.call("action_masks")
    alone = [policy.predict(env._observe(), action_masks=env.action_masks())[0] for env in many.envs]
    for given in (masks, {key: np.array([mask[key] for mask in masks]) for key in ("gear", "push")}):
        actions = policy.predict(batch, action_masks=given)[0]
        assert list(gym.vector.utils.iterate(many.action_space, actions)) == alone
    with pytest.raises(InputError, match="different numbers of rows"):
        policy.predict(batch | {"x": batch["x"][:2]}, action_masks=masks)
