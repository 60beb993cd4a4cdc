"""A design or a policy means the same task wherever it is used again."""

import datetime
import json
import re
import shutil
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from gymnasium.envs.classic_control import AcrobotEnv, MountainCarEnv, acrobot
from hypothesis import given
from hypothesis import strategies as st

import advisor
from advisor import Design, InputError
from advisor.designs.recipe import Recipe, read_recipe
from advisor.envs.arguments import parse_argument
from advisor.suite.twins import compiled_dynamics
from tests import shop
from tests.shop import Endless, Shop
from tests.support import command, command_json

DESIGN = Design("sarsa", "tiles", {"gamma": 0.0, "epsilon": 0.2})


@pytest.fixture(autouse=True)
def shop_file():
    shutil.copy(shop.__file__, "shop.py")


def saved(env="shop.py:Shop", **options):
    policy = advisor.train(DESIGN, env, steps=3000, **options)
    policy.save("policy.npz"), policy.recipe.save(Path("design.yaml"))
    return policy


def edit(old, new):
    text = Path("design.yaml").read_text()
    assert old in text
    Path("design.yaml").write_text(text.replace(old, new))


@pytest.mark.parametrize(
    "env", ["os:mkdir", "pathlib:Path", "numpy:savetxt", "shop.py:make", "pip.__main__:main", "zipfile:ZipFile"]
)
def test_a_file_alone_calls_nothing_but_an_environment(env):
    Path("design.yaml").write_text(f"{{learner: ppo, approximator: mlp, env: '{env}', env_kwargs: {{path: was_run}}}}")
    for use in (advisor.train, advisor.run_trial, advisor.export):
        with pytest.raises(InputError, match="was not called"):
            use("design.yaml")
    assert not Path("was_run").exists()


def test_a_factory_runs_when_the_user_names_it():
    policy = saved("shop.py:make", env_kwargs={"price": 5})
    with pytest.raises(InputError, match=r"--env shop\.py:make"):
        advisor.train("design.yaml")
    np.testing.assert_array_equal(
        advisor.train("design.yaml", "shop.py:make").actor.model.weights, policy.actor.model.weights
    )


@pytest.mark.parametrize("first", ["shop.py:Shop", Shop])
@pytest.mark.parametrize("second", ["./shop.py:Shop", Shop, partial(Shop, colour="red")])
def test_arguments_stay_however_the_environment_is_spelt(first, second):
    saved(first, env_kwargs={"price": 5}, max_episode_steps=8)
    assert 38 < advisor.evaluate("policy.npz", second).mean_return <= 40
    assert advisor.train("design.yaml", second).recipe.env_kwargs["price"] == 5
    assert 15 < advisor.evaluate("policy.npz", second, env_kwargs={"price": 2}).mean_return <= 16


def test_arguments_do_not_pass_to_another_environment(caplog):
    saved(env_kwargs={"price": 5})
    assert advisor.train("design.yaml", "CartPole").recipe.env_kwargs == {} and "price=5" in caplog.text


def test_the_command_shows_the_arguments():
    saved(env_kwargs={"price": 5})
    scored = command_json("evaluate", "policy.npz", "--env", "./shop.py:Shop")
    assert scored["env_kwargs"] == {"price": 5} and scored["mean_return"] > 45
    assert "./shop.py:Shop (price=5)" in command("train", "design.yaml", "--env", "./shop.py:Shop").stdout


VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False)
    | st.sampled_from(["no", "On", "01234", "none", "1e3", "2024-01-01", "$tuple", "a: b", "é\n"])
    | st.dates()
    | st.just(datetime.datetime(2024, 1, 2, 3, 4))
    | st.just(Path("data/prices.csv")),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.tuples(inner, inner)
        | st.dictionaries(st.sampled_from(["a", "no", "$date", 3]), inner, max_size=2)
    ),
    max_leaves=5,
)


@given(VALUES)
def test_an_argument_comes_back_as_it_was(value):
    Recipe(DESIGN, env_kwargs={"x": value}).save(Path("design.yaml"))
    assert repr(read_recipe(Path("design.yaml")).env_kwargs["x"]) == repr(value)


def test_dates_and_numpy_values_keep_the_environment():
    arguments = {"price": np.float32(2), "day": datetime.date(2024, 1, 2), "mix": np.arange(3, dtype=np.int8)}
    saved(env_kwargs=arguments)
    for recipe in (advisor.train("design.yaml").recipe, advisor.load("policy.npz").recipe):
        assert (recipe.env, repr(recipe.env_kwargs)) == ("shop.py:Shop", repr(arguments | {"price": 2.0}))


def test_an_object_that_no_file_can_hold_is_asked_for_again():
    saved(env_kwargs={"table": pd.DataFrame({"a": [1]})})
    with pytest.raises(InputError, match="table holds an object"):
        advisor.train("design.yaml")


@pytest.mark.parametrize(
    "make", [lambda n: datetime.date(2024, 1, n), lambda n: pd.DataFrame({"a": [n]}), lambda n: np.full(20_000, n)]
)
def test_resuming_refuses_a_changed_argument(make):
    search = partial(
        advisor.autotune, Shop, steps=3000, workers=1, track=False, out="out", resume=True, learner="sarsa"
    )
    assert search(env_kwargs={"x": make(1)}).mean_return == search(env_kwargs={"x": make(1)}).mean_return
    with pytest.raises(InputError, match="env_kwargs"):
        search(env_kwargs={"x": make(2)})


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *[(text, text) for text in ("#fff", "a #b", "a: b", "*.csv", "&x", "12:30", "y", "4x4", "1.2.3", "-", "@me")],
        *[("0", 0), ("-3", -3), ("0.5", 0.5), ("1e-3", 1e-3), ("1_000", 1000), ("inf", np.inf), ('"01234"', "01234")],
        *[("False", False), ("true", True), ("None", None), ("null", None), ("'no'", "no"), ("(1, 2)", (1, 2))],
        *[("[1, a]", [1, "a"]), ("{a: 1}", {"a": 1}), ("2024-01-02", datetime.date(2024, 1, 2))],
    ],
)
def test_a_typed_argument_is_what_was_meant(text, value):
    assert repr(parse_argument("x", text)) == repr(value)


@pytest.mark.parametrize("text", ["01234", "no", "Off", "YES", "none", "[1, 007]", "{a: no}"])
def test_an_ambiguous_argument_is_refused_on_the_command_line_and_in_a_file(text):
    with pytest.raises(InputError, match="ambiguous"):
        parse_argument("x", text)
    Path("design.yaml").write_text(f"learner: ppo\napproximator: mlp\nenv_kwargs:\n  x: {text}\n")
    with pytest.raises(InputError, match="ambiguous"):
        read_recipe(Path("design.yaml"))


@pytest.mark.parametrize("bounded", [True, False])
@pytest.mark.parametrize("is_first_format", [True, False])
def test_edited_arguments_get_scales_of_their_own(bounded, is_first_format):
    saved(env_kwargs={"base": 0, "bounded": bounded})
    edit("base: 0", "base: 1000")
    if is_first_format:
        edit("format: 2", "format: 1")
        edit(re.search("measured_on.*\n", Path("design.yaml").read_text())[0], "")
    assert advisor.evaluate(advisor.train("design.yaml"), "shop.py:Shop").mean_return > 9


@pytest.mark.parametrize("limit", [4, 25])
def test_a_limit_replaces_that_of_a_wrapper(limit):
    instance = shop.limited()
    for env in ("shop.py:limited", instance):
        assert advisor.probe(env, max_episode_steps=limit).episode_length == limit
    assert instance._max_episode_steps == 10
    assert advisor.probe(gym.make("MountainCar-v0"), max_episode_steps=300).episode_length == 300


def test_a_limit_that_the_environment_would_cut_short_is_refused():
    policy = saved()
    for use in (advisor.probe, partial(advisor.train, DESIGN), partial(advisor.evaluate, policy)):
        with pytest.raises(InputError, match="truncates every episode after 10 steps"):
            use(Shop, max_episode_steps=50)


def test_a_limit_that_was_only_measured_does_not_bind_another_task():
    class Long(Shop):
        def __init__(self, days):
            super().__init__()
            self.DAYS = days

    policy = saved(Long, env_kwargs={"days": 10})
    assert advisor.evaluate(policy, Long, env_kwargs={"days": 3000}, episodes=2).mean_return > 2700
    assert advisor.evaluate(policy, Endless, episodes=2).mean_return <= 1000


@pytest.mark.parametrize(
    ("name", "holder", "attribute", "value"),
    [
        ("Acrobot-v1", AcrobotEnv, "LINK_MASS_2", 5.0),
        ("Acrobot-v1", AcrobotEnv, "AVAIL_TORQUE", [-2.0, 0.0, 2.0]),
        ("Acrobot-v1", AcrobotEnv, "_terminal", lambda _: False),
        ("Acrobot-v1", acrobot, "wrap", lambda x, *_: x),
        ("MountainCar-v0", MountainCarEnv.__init__, "__defaults__", (None, 0.05)),
    ],
)
def test_a_changed_class_gets_no_twin(monkeypatch, name, holder, attribute, value):
    assert compiled_dynamics(gym.make(name))
    monkeypatch.setattr(holder, attribute, value)
    assert compiled_dynamics(gym.make(name)) is None


def test_workers_see_a_changed_class_constant(monkeypatch):
    monkeypatch.setattr(Shop, "DAYS", 4)
    assert advisor.autotune(Shop, steps=3000, workers=1, track=False, learner="sarsa").profile.episode_length == 4


@pytest.mark.parametrize("where", ["instance", "class", "nested", "new each time", "constructor"])
def test_sampling_a_space_is_seeded(where):
    class Sampling(Shop):
        shared = gym.spaces.Box(0, 1, ())

        def __init__(self):
            super().__init__(price=1 + float(gym.spaces.Box(0, 1, ()).sample()) if where == "constructor" else 1)
            self.own, self.nested = gym.spaces.Box(0, 1, ()), gym.spaces.Dict(a=gym.spaces.Box(0, 1, ()))

        def read(self):
            space = {"instance": self.own, "class": self.shared, "nested": self.nested}.get(where)
            drawn = (gym.spaces.Box(0, 1, ()) if space is None else space).sample()
            self.reading = float(drawn["a"] if where == "nested" else drawn)
            return np.array([self.reading])

    first, second, other = (advisor.train(DESIGN, Sampling, steps=300, seed=seed) for seed in (0, 0, 1))
    assert first.recipe.scales == second.recipe.scales != other.recipe.scales
    np.testing.assert_array_equal(first.actor.model.weights, second.actor.model.weights)


def test_random_play_and_a_baseline_are_discounted_as_the_policy_is():
    options = {"objective": "discounted", "params": {"gamma": 0.5}, "baseline": lambda seen: int(seen[0] > 0.5)}
    result = advisor.autotune(Shop, steps=50_000, workers=1, track=False, learner="sarsa", out="out", **options)
    best = sum(0.5**step for step in range(10))
    assert (result.random_return, result.random_objective) == pytest.approx((5, best / 2), rel=0.1)
    assert json.loads(Path("out/result.json").read_text())["baseline"]["mean_return"] == pytest.approx(best)
    assert result.baseline.difference.mean_return == pytest.approx(result.objective.mean_return - best)
    assert not [note for note in result.notes if "random policy" in note]
