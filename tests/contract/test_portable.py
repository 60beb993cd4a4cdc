"""An exported policy acts as `predict` does, as C and as ONNX."""

import ctypes
import re
import subprocess
from dataclasses import replace
from functools import partial
from pathlib import Path
from uuid import uuid4

import gymnasium as gym
import numpy as np
import onnx
import pandas as pd
import pytest
from gymnasium import spaces
from onnx.reference import ReferenceEvaluator

import advisor
from advisor import Design, InputError
from advisor.approximators import LISTED
from advisor.envs.observations import observation_writer
from advisor.exporting.approximators import GRAPHS
from tests.support import command, outputs_at, refusal

STORED = Path(__file__).parents[1] / "stored/policies"
EPISODES, STEPS = 40, 50


class Compiled:
    def __init__(self, policy):
        Path(f"{(name := uuid4().hex)}.c").write_text(text := advisor.export(policy, to="c"))
        flags = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror", "-O1", "-shared", "-fPIC"]
        subprocess.run(["cc", *flags, f"{name}.c", "-o", f"{name}.so", "-lm"], check=True)
        self.library = ctypes.CDLL(str(Path(f"{name}.so").resolve()))
        self.sizes = {name: int(size) for name, size in re.findall(r"#define POLICY_(\w+)_SIZE (\d+)", text)}

    def __call__(self, observation, action_mask=None, state=None, noise=None):
        actions, state = (
            np.zeros((len(observation), self.sizes["ACTION"]), np.float32),
            None if state is None else state.copy(),
        )
        function = self.library.policy_act if noise is None else self.library.policy_sample
        for row in range(len(actions)):
            arrays = [observation, action_mask, state, *([] if noise is None else [noise]), actions]
            function(*(None if each is None else ctypes.c_void_p(each[row].ctypes.data) for each in arrays))
        return actions, state


class Evaluated:
    def __init__(self, policy):
        model = onnx.load_from_string(advisor.export(policy, to="onnx"))
        onnx.checker.check_model(model, full_check=True)
        self.runtime = ReferenceEvaluator(model)

    def __call__(self, observation, **more):
        feeds = {"observation": observation} | {name: each for name, each in more.items() if each is not None}
        assert list(feeds) == self.runtime.input_names
        with np.errstate(over="ignore"):
            return [*self.runtime.run(None, feeds), None][:2]


def flat(space, value):
    observation_writer(space, row := np.zeros(space.size))(value)
    return row


def recorded(policy, env):
    """Steps × episodes × observations, masks and actions. The policy is asked at every step, and followed on half."""
    interface, rng, episodes = policy.interface, np.random.default_rng(0), []
    env.action_space.seed(0)
    for seed in range(EPISODES):
        (seen, info), state, rows = env.reset(seed=seed), None, []
        for _ in range(STEPS):
            mask = info["action_mask"] if interface.masked else None
            action, state = policy.predict(seen, state, action_masks=mask)
            rows.append((flat(interface.observations, seen), mask, flat(interface.actions, action)))
            seen, _, *ends, info = env.step(action if rng.random() < 0.5 else env.action_space.sample())
            seen, info = env.reset() if any(ends) else (seen, info)
        episodes.append(rows)
    return [np.swapaxes([[row[part] for row in rows] for rows in episodes], 0, 1) for part in range(3)]


def is_decided_by_rounding(policy, observation):
    """Sums of the same stored targets in another order differ in the last bit."""
    second, best = np.sort(outputs_at(policy, observation))[-2:]
    return policy.design.approximator == "knn" and best - second <= 4 * np.spacing(abs(best))


def assert_acts_alike(policy, env):
    policy = policy.in_form(stochastic=False)
    (observations, masks, actions), compiled = recorded(policy, env), Compiled(policy)
    for exported in (compiled, Evaluated(policy)):
        state = np.zeros((EPISODES, compiled.sizes["STATE"]), np.float32) if compiled.sizes["STATE"] else None
        for seen, mask, wanted in zip(observations, masks, actions, strict=True):
            mask = np.ascontiguousarray(mask, bool) if policy.interface.masked else None
            found, state = exported(np.ascontiguousarray(seen, np.float32), action_mask=mask, state=state)
            for row in np.flatnonzero((np.abs(found - wanted) > 2e-4).any(axis=1)):
                assert state is None and is_decided_by_rounding(policy, seen[row]), (found[row], wanted[row])


def as_grid():
    env = gym.make("advisor/Catch-v0", rows=6, columns=5)
    return gym.wrappers.TransformObservation(env, lambda seen: seen.reshape(6, 5), spaces.MultiBinary((6, 5)))


class Mixed(gym.Env):
    """Every kind of space at once, and masks that change."""

    observation_space = spaces.Dict(kind=spaces.Discrete(5, start=2), place=spaces.Box(-np.inf, np.inf, (3,)))

    def __init__(self, with_numbers=True):
        whole = spaces.MultiDiscrete([4, 3], start=[1, -1])
        self.action_space = spaces.Dict(gear=whole, push=spaces.Box(0, 50, (2,))) if with_numbers else whole

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.step(None)[::4]

    def step(self, action):
        rng = self.np_random
        mask = (rng.random(7) < 0.6) | np.isin(range(7), [rng.integers(4), 4 + rng.integers(3)])
        seen = {"kind": rng.integers(2, 7), "place": rng.normal(30, 9, 3).astype(np.float32)}
        return seen, rng.normal(), False, rng.random() < 0.05, {"action_mask": mask}


FEW = {"iterations": 4, "refits": 1}
DEEP = {"n_steps": 64, "scaling": "running"}
CASES = {
    "table, masks": ("Taxi", "q-learning", "table", {}),
    "tiles": ("MountainCar", "sarsa", "tiles", {"action_repeat": 3}),
    "hashed tiles": ("Acrobot", "sarsa", "tiles", {"tilings": 16, "resolution": 12, "history": 2}),
    "linear": ("Pendulum", "policy-search", "linear", {}),
    "fourier": ("Pendulum", "actor-critic", "fourier", {}),
    "rbf": ("CartPole", "sarsa", "rbf", {}),
    "soft-aggregation": ("CartPole", "q-learning", "soft-aggregation", {"resolution": 4}),
    "adaptive-rbf": ("Pendulum", "sarsa", "adaptive-rbf", {"resolution": 5, "action_grid": 5}),
    "multilinear automaton": ("CartPole", "sarsa", "fuzzy-automaton", {"resolution": 6}),
    "simplex automaton": ("advisor/Lander", "sarsa", "fuzzy-automaton", {"resolution": 3}),
    "knn": ("CartPole", "fitted-q", "knn", FEW),
    "knn, with equal distances": ("advisor/Inventory", "fitted-q", "knn", FEW),
    "locally-weighted": ("Pendulum", "fitted-q", "locally-weighted", FEW),
    "trees": ("Pendulum", "fitted-q", "trees", FEW),
    "boosted": ("CartPole", "fitted-q", "boosted", FEW),
    "sac": ("Pendulum", "sac", "mlp", {"net_arch": [16], "batch_size": 16, "layer_norm": True, "history": 3}),
    "cnn": (as_grid, "ppo", "cnn", DEEP | {"filters": [4, 4], "history": 2}),
    "recurrent": ("CartPole", "ppo", "recurrent", DEEP | {"hidden_size": 8, "action_repeat": 2}),
    "mixed spaces": (Mixed, "ppo", "mlp", DEEP | {"history": 2, "action_repeat": 3}),
    "ordered actions": (Mixed, "ppo", "mlp", DEEP | {"ordered_actions": True}),
    "a grid of masked actions": (partial(Mixed, with_numbers=False), "sarsa", "linear", {"action_repeat": 2}),
}


def made(env):
    return advisor.envs.spec.find(env).make()[0] if isinstance(env, str) else env()


@pytest.mark.parametrize("case", CASES)
def test_the_actions_are_those_of_predict(case):
    env, *design = CASES[case]
    assert_acts_alike(advisor.train(Design(*design), env, steps=3000), made(env))


def test_every_approximator_is_covered():
    assert {case[2] for case in CASES.values()} == set(GRAPHS) == set(LISTED)


@pytest.mark.parametrize(
    "name", ["fitted-q+knn", "ppo+mlp", "dqn+mlp", "hashed", "history", "masked", "running", "tuple"]
)
def test_a_policy_of_the_first_release_is_exported(name):
    policy = advisor.load(STORED / f"{name}.npz")
    assert_acts_alike(policy, gym.make(policy.recipe.env, **policy.recipe.env_kwargs))


@pytest.mark.parametrize(
    ("env", "design"), [(Mixed, Design("ppo", "mlp", DEEP)), ("Taxi", Design("q-learning", "table", {"epsilon": 0.4}))]
)
def test_a_stochastic_policy_samples_as_predict_does(env, design):
    policy, count = advisor.train(design, env, steps=500).in_form(stochastic=True), 6000
    (seen, info), compiled = made(env).reset(seed=3), Compiled(policy)
    actions = policy.interface.actions
    wanted = [flat(actions, policy.predict(seen, action_masks=info["action_mask"])[0]) for _ in range(count)]
    rows = np.tile(flat(policy.interface.observations, seen).astype(np.float32), (count, 1))
    masks = np.tile(info["action_mask"].astype(bool), (count, 1))
    noise = np.random.default_rng(0).random((count, compiled.sizes["NOISE"]), np.float32)
    found, other = (each(rows, action_mask=masks, noise=noise)[0] for each in (compiled, Evaluated(policy)))
    np.testing.assert_allclose(found, other, atol=1e-3)
    for ours, theirs in zip(found.T, np.transpose(wanted), strict=True):
        edges = np.quantile(theirs, np.linspace(0, 1, 21)) + 1e-3
        assert np.abs((ours[:, None] < edges).mean(axis=0) - (theirs[:, None] < edges).mean(axis=0)).max() < 0.045


def test_the_command_exports_a_policy_from_a_log_and_its_names_stay_text():
    title = '*/ int x = "??/\n é /*'
    log = pd.DataFrame({title: [0.5, 1.5] * 60, "price": [4.49, 19.99] * 60, "reward": 1.0, "episode": range(120)})
    columns = {"observation": [title], "action": ["price"]}
    policy = advisor.train(Design("bc", "mlp"), transitions=log.assign(terminated=1), columns=columns)
    policy.save("policy.npz")
    command("export", "policy.npz", "--to", "onnx", "--out", "policy.onnx")
    assert Path("policy.onnx").read_bytes() == advisor.export(policy, to="onnx")
    assert command("export", "policy.npz", "--to", "c").stdout == advisor.export(policy, to="c")
    np.testing.assert_allclose(Compiled(policy)(np.float32([[0.5], [1.5]]))[0].ravel(), [4.49, 19.99])
    assert "--out" in refusal("export", "policy.npz", "--to", "onnx")
    assert "--to onnx or --to c" in refusal("export", "policy.npz")
    assert "overwritten" in refusal("export", "policy.npz", "--to", "c", "--out", "policy.npz")
    with pytest.raises(InputError, match="on spiral cannot be exported"):
        advisor.export(policy.with_recipe(replace(policy.recipe, design=Design("sarsa", "spiral"))), to="c")
