"""Ordinary mistakes raise InputError, and never an inner traceback."""

import inspect
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import advisor
from advisor import Design, InputError

DESIGN = Design("sarsa", "tiles")
POLICIES = Path(__file__).parents[1] / "stored/policies"
WRONG = [object(), [object()], {1: 2}, b"x", 1j, np.zeros((2, 2)), float("nan"), -(10**400), dict]


@cache
def policy(name="history"):
    return advisor.load(POLICIES / f"{name}.npz")


def calls():
    run = {"env": "CartPole", "steps": 200}
    valid = {
        advisor.probe: {"env": "CartPole"},
        advisor.recommend: run,
        advisor.autotune: run | {"track": False},
        advisor.train: run | {"design": DESIGN},
        advisor.run_trial: run | {"design": DESIGN},
        advisor.evaluate: {"env": "CartPole", "policy": POLICIES / "history.npz"},
        advisor.estimate_values: run | {"policy": "random"},
        advisor.export: {"env": "CartPole", "design": Design("ppo", "mlp")},
        advisor.load: {},
        Design: {"learner": "sarsa", "approximator": "tiles"},
    }
    for function, arguments in valid.items():
        for name in inspect.signature(function).parameters:
            yield pytest.param(function, arguments, name, id=f"{function.__name__}-{name}")


@pytest.mark.parametrize(("function", "arguments", "name"), list(calls()))
def test_an_argument_of_the_wrong_type(function, arguments, name):
    for value in WRONG:
        if not (value is dict and name == "baseline"):  # it is callable, so it is refused only when it is tried
            with pytest.raises(InputError):
                function(**arguments | {name: value})


ANYTHING = st.recursive(
    st.sampled_from([None, True, 0, 1, -1, 0.5, 1e308, 10**400, np.nan, "a", b"a", 1j, object(), np.float32(1)])
    | st.sampled_from([np.zeros(4), np.zeros((2, 4)), np.zeros((0, 4)), np.ones(6), np.full(11, 9.0), np.array("a")]),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from(["a", 0]), inner, max_size=2),
    max_leaves=6,
)


@settings(max_examples=500)
@given(
    st.sampled_from([("history", np.zeros(4)), ("history", np.zeros((2, 4))), ("masked", 3), ("tuple", (4, 4, 0))]),
    st.dictionaries(
        st.sampled_from(["observation", "state", "episode_start", "deterministic", "action_masks"]), ANYTHING
    ),
)
def test_predict_acts_or_refuses(case, changes):
    with suppress(InputError):
        assert np.isin(policy(case[0]).predict(**{"observation": case[1]} | changes)[0], range(6)).all()


def test_a_policy_that_was_trained_with_masks_needs_one():
    observation, info = gym.make("Taxi-v4").reset(seed=0)
    for given_alone in (observation, [observation] * 2):
        with pytest.raises(InputError, match="action_masks="):
            policy("masked").predict(given_alone)
    assert info["action_mask"][policy("masked").predict(observation, action_masks=info["action_mask"])[0]]


def test_threads_may_share_a_policy():
    class Yielding(list):
        """Reading it lets another thread run, between the observation and the action."""

        def __iter__(self):
            time.sleep(1e-4)
            return super().__iter__()

    rows, shared = np.random.default_rng(0).uniform(-0.2, 0.2, (200, 4)), policy("ppo+mlp")
    expected = shared.predict(rows)[0].tolist()
    with ThreadPoolExecutor(4) as threads:
        found = threads.map(lambda row: shared.predict(row, action_masks=Yielding([1, 1]))[0], rows)
    assert list(found) == expected and len(set(expected)) == 2
