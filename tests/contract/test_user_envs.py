import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

import advisor
from advisor import BrokenEnvironmentError, Design, InputError
from advisor.tasks.survey import DEFAULT_CAP
from tests import user_envs
from tests.support import Scripted, opened, play, quick
from tests.user_envs import MaskedActions, _Homing

WORKING = [env for env in vars(user_envs).values() if hasattr(env, "GOOD_RETURN")]
SARSA = Design("sarsa", "tiles", {"gamma": 0.9, "epsilon": 0.1})
BOX = spaces.Box(-1, 1, (2,))


@pytest.mark.parametrize("env", WORKING)
def test_the_main_job_reaches_a_good_return(env):
    result = advisor.autotune(env, steps=150_000, workers=2, track=False)
    assert result.mean_return >= env.GOOD_RETURN
    assert not [note for note in result.notes if "random policy" in note]
    if env is not user_envs.OldGymApi:
        assert play(result.policy, env(), 10) >= env.GOOD_RETURN


class MaskInInfo(gym.Env):
    def __init__(self):
        self.inner = MaskedActions()
        self.action_space, self.observation_space = self.inner.action_space, self.inner.observation_space

    def reset(self, **options):
        return self.inner.reset(**options)[0], {"action_mask": self.inner.action_masks().astype(np.int8)}

    def step(self, action):
        return *self.inner.step(action)[:4], {"action_mask": list(self.inner.action_masks())}


class MaskedParts(user_envs.MultiDiscreteAction):
    def action_masks(self):
        return [self.position > -0.7, self.position < 0.7, self.steps % 2 == 0, True, self.steps % 3 == 0, True]

    def _push(self, action):
        assert self.action_masks()[action[0]] and self.action_masks()[2 + action[1]]
        return super()._push(action)


class NoSeedButInfo(_Homing):
    def reset(self):
        return super().reset()


class SeedButNoInfo(_Homing):
    def __init__(self):
        super().__init__()
        self.observation_space = spaces.Tuple((spaces.Discrete(2), spaces.Dict(far=spaces.Box(0, 1, ()))))

    def _observe(self):
        return int(self.position > 0), {"far": abs(self.position)}

    def reset(self, seed=None):
        return super().reset(seed=seed)[0]


class ZeroWidthBounds(_Homing):
    def __init__(self):
        super().__init__()
        self.observation_space = spaces.Dict(x=spaces.Box(0, 0, (2,)), one=spaces.Discrete(1), goal=spaces.Text(9))

    def _observe(self):
        return {"x": np.array([0, self.position]), "one": 0, "goal": "home"}


def best_homing_return(stride):
    """Over an even spread of starts: go towards 0 while a whole stride ends nearer to it, then stay."""
    totals = []
    for position in np.linspace(0.8, 1, 101):
        moves = round(position / stride) * round(stride / _Homing.STRIDE)
        places = position - _Homing.STRIDE * np.minimum(np.arange(1, _Homing.HORIZON + 1), moves)
        totals.append(np.sum(1 - np.abs(places)))
    return np.mean(totals)


@pytest.mark.parametrize("env", [MaskInInfo, MaskedParts, NoSeedButInfo, SeedButNoInfo, ZeroWidthBounds])
@pytest.mark.parametrize("params", [{}, {"history": 2, "action_repeat": 2}])
def test_other_mixtures(env, params):
    assert advisor.probe(env).entropy == 0
    near_sighted = {"gamma": 0.5, "lambda": 0.0, "epsilon": 0.4, "alpha": 0.1, "resolution": 5}
    policy = advisor.train(Design("q-learning", "tiles", near_sighted | params), env, steps=30_000)
    found = advisor.evaluate(policy, env).mean_return
    assert found == pytest.approx(best_homing_return(_Homing.STRIDE * params.get("action_repeat", 1)), rel=0.07)


@pytest.mark.parametrize("env", [*WORKING, MaskInInfo, MaskedParts])
@pytest.mark.parametrize("learner", ["actor-critic", "ppo", "dqn", "sac", "policy-search"])
def test_each_learner_reaches_a_good_return(learner, env):
    design = quick(learner, "tiles" if learner == "actor-critic" else "mlp")
    limit = 50 if env is user_envs.NeverEnds else None
    policy = advisor.train(design, env, steps=20_000, max_episode_steps=limit)
    assert advisor.evaluate(policy, env).mean_return >= getattr(env, "GOOD_RETURN", 14)


def test_useless_parts_are_left_out_with_a_note():
    notes = " ".join(opened(ZeroWidthBounds)[1].notes)
    assert all(name in notes for name in ("['goal']", "['one']", "['x'][0]"))
    assert "['x'][1]" not in notes


def test_masked_actions_stay_out_of_the_targets():
    """The illegal action keeps its first value of 0, which would be the maximum."""
    env = Scripted(spaces.Discrete(2), spaces.Discrete(2), lambda _: 0, lambda *_: -1.0)
    env.action_masks = lambda: np.array([False, True])
    policy = advisor.train(Design("q-learning", "table", {"gamma": 0.5}), env, steps=2000)
    assert policy.predict(0, action_masks=[0, 1])[0] == 1
    assert policy.actor.outputs[1] == pytest.approx(-2, abs=1e-3)


@pytest.mark.parametrize(("gain", "offset", "pay"), [(1e-12, 0, 1e-200), (1e200, 0, 1e200), (1, 1e9, 1), (-3, 7, 0.1)])
@pytest.mark.parametrize("bounds", [(-np.inf, np.inf), (0, 1)])
def test_units_do_not_change_what_is_learned(gain, offset, pay, bounds):
    class Rescaled(_Homing):
        def __init__(self):
            super().__init__()
            self.observation_space = spaces.Box(*bounds, (1,), np.float64)

        def _observe(self):
            return np.array([offset + gain * self.position])

        def _reward(self):
            return pay * super()._reward()

    score = advisor.evaluate(advisor.train(SARSA, Rescaled, steps=20_000), Rescaled)
    assert 16 < score.ci95[0] / pay <= score.ci95[1] / pay < 19
    assert advisor.recommend(Rescaled, steps=20_000)[0].design == advisor.recommend(_Homing, steps=20_000)[0].design


@pytest.mark.parametrize(("bound", "dtype"), [(60, np.float32), (500, np.int32), (2**63 - 1, np.int64)])
def test_bounds_that_are_far_too_wide_cost_no_resolution(bound, dtype):
    class Roomy(_Homing):
        def __init__(self):
            super().__init__()
            self.observation_space = spaces.Box(-bound, bound, (1,), dtype)

        def _observe(self):
            return np.array([round(5 * self.position)], dtype)

    assert advisor.evaluate(advisor.train(SARSA, Roomy, steps=20_000), Roomy).mean_return > 17


def test_an_environment_that_reseeds_itself_still_repeats():
    class Forgetful(_Homing):
        def reset(self, *, seed=None, options=None):
            self.np_random = np.random.default_rng(seed)
            return super().reset()

    first, second = (advisor.train(SARSA, Forgetful, steps=500).actor.model.weights for _ in range(2))
    np.testing.assert_array_equal(first, second)


def test_the_users_global_random_state_and_stdout_are_left_alone(capfd):
    class Chatty(user_envs.GlobalRandomness):
        def step(self, action):
            print("step")
            return super().step(action)

    np.random.seed(1)
    advisor.train(SARSA, Chatty, steps=100)
    assert np.random.random() == np.random.RandomState(1).random()
    assert capfd.readouterr().out == ""


def test_the_cap_spares_long_episodes_and_cuts_endless_ones():
    def limit(length, **options):
        env = Scripted(BOX, spaces.Discrete(2), lambda _: np.zeros(2), lambda *_: 1.0, length, terminates=True)
        policy = advisor.train(SARSA, env, steps=200_000, **options)
        return advisor.evaluate(policy, env, episodes=1).mean_return

    assert (limit(8760), limit(np.inf), limit(np.inf, max_episode_steps=50)) == (8760, DEFAULT_CAP, 50)


def late(value, otherwise):
    return lambda step, *_: value if step == 7 else otherwise


@pytest.mark.parametrize(
    ("space", "observe", "pay", "message"),
    [
        (BOX, late([0, np.inf], [0, 0]), 0, r"episode 1, step 7: observation\[1\] is infinite"),
        (BOX, late(np.zeros(1), [0, 0]), 0, r"step 7: observation has shape \(1,\), where shape \(2,\)"),
        (BOX, late(None, [0, 0]), 0, "step 7: observation is None"),
        (spaces.Dict(a=BOX), late({}, {"a": [0, 0]}), 0, r"observation\['a'\] is missing"),
        (spaces.Discrete(3, start=1), late(0, 1), 0, "observation is 0, but .* from 1 to 3"),
        (BOX, late([0, 0], [0, 0]), np.nan, "step 7: the reward is NaN"),
        (BOX, late([0, 0], [0, 0]), None, "step 7: the reward is None"),
        (BOX, late([0, 0], [0, 0]), np.ones(2), "reward is a vector.*weighted sum"),
        (BOX, lambda step: [0, 1 / (7 - step)], 0, r"(?s)ZeroDivisionError in episode 1, step 7.*1 / \(7 - step\)"),
    ],
)
def test_a_broken_environment_is_named_with_field_episode_and_step(space, observe, pay, message):
    with pytest.raises(BrokenEnvironmentError, match=message) as caught:
        advisor.probe(Scripted(space, spaces.Discrete(2), observe, late(pay, 0)))
    assert "advisor/" not in str(caught.value)


def test_a_mask_that_allows_nothing_is_an_error():
    env = Scripted(BOX, spaces.Discrete(2), lambda _: [0, 0])
    env.action_masks = lambda: [env.steps < 3] * 2
    with pytest.raises(BrokenEnvironmentError, match="step 3: the action mask allows no action"):
        advisor.probe(env)


def test_a_multi_agent_environment_is_refused():
    class Agents(_Homing):
        possible_agents = ("a", "b")

    with pytest.raises(InputError, match="multi-agent"):
        advisor.probe(Agents)


def test_many_inputs_work_and_designs_that_do_not_fit_are_left_out():
    space = spaces.Box(0, 255, (100, 100, 2), np.uint8, seed=0)
    frames = [space.sample() for _ in range(11)]
    env = Scripted(space, spaces.Discrete(2), frames.__getitem__, lambda step, action: float(action == step % 2))
    ranking = advisor.recommend(env, steps=3000)
    assert not {"table", "rbf", "fourier"} & {advice.approximator for advice in ranking}
    policy = advisor.train(Design("q-learning", "tiles", {"gamma": 0.0}), env, steps=2000)
    assert advisor.evaluate(policy, env, episodes=1).mean_return == 10
    with pytest.raises(InputError, match=r"would need [\d,.]+ GB"):
        env.action_space = spaces.Discrete(50_000)
        advisor.train(Design("sarsa", "linear", {"history": 8}), env, steps=10)
