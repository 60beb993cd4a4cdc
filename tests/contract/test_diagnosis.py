import json
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

import advisor
from advisor import Design
from advisor.diagnosis.one_scenario import _is_regular
from tests import flawed_envs
from tests.flawed_envs import Courier, Thermostat
from tests.support import command, command_json


class TwoWaysToWait(Courier):
    FINDING, SUBJECT, action_space = "dead-action", "1 and 3", spaces.Discrete(4)

    def step(self, action):
        return super().step(1 if action == 3 else action)


class WearAddsUp(Thermostat):
    FINDING, wear = "reset-leak", 0.0

    def step(self, action):
        self.wear += 1e-3 * max(float(action[0]), 0)
        observation, reward, *rest = super().step(action)
        return observation, reward - self.wear, *rest


class TakesTurns(Thermostat):
    """Sound. It goes through its data sets in turn, whatever the seed."""

    turn = 0

    def start(self):
        super().start()
        self.turn += 1
        self.draught = [-1.0, 0.3, 1.2][self.turn % 3]


class Deadline(flawed_envs.TimeoutAsEnding):
    """Sound. The time is observed."""

    FINDING, observation_space = None, spaces.Box(-1, 60, (3,), np.float32)

    def observe(self):
        return np.append(super().observe(), np.float32(self.steps))


GIVEN = [each for each in vars(flawed_envs).values() if hasattr(each, "FINDING")]


@pytest.mark.parametrize("env", [*GIVEN, TwoWaysToWait, WearAddsUp, TakesTurns, Deadline], ids=lambda env: env.__name__)
def test_each_mistake_is_found_and_nothing_else(env):
    design = Design("ppo", "mlp", {"n_steps": 256, "n_epochs": 4, "learning_rate": 3e-3, "net_arch": [16]})
    if issubclass(env, Courier):
        design = Design("q-learning", "tiles", {"resolution": 13, "exploration": "optimistic", "optimism": 30})
    found = advisor.diagnose(env, policy=advisor.train(design, env, steps=15_000), steps=24_000).findings
    assert [finding.kind for finding in found] == ([env.FINDING] if env.FINDING else [])
    assert all(getattr(env, "SUBJECT", "") in finding.subject for finding in found)


def test_the_command_trains_a_policy_and_a_search_shows_its_findings_first(ready_store):
    options = "--env", f"{flawed_envs.__file__}:PaidForProgressOnly", "--steps", 120_000
    found = command_json("diagnose", *options)
    assert found.keys() == {"env", "findings", "notes"}
    assert [finding.keys() for finding in found["findings"]] == [{"kind", "subject", "evidence", "suggestion"}]
    shown = command("recommend", *options, "--out", "out").stdout
    assert shown.index("reward-loop") < shown.index("Return")
    assert (
        json.loads(Path("out/result.json").read_text())["findings"][0]["kind"]
        == found["findings"][0]["kind"]
        == "reward-loop"
    )


def test_a_budget_that_is_too_short_accuses_nothing_and_says_so():
    found = advisor.diagnose(flawed_envs.FuelIsFree, steps=300)
    assert not found.findings and "too short" in found.notes[-1]


def test_clocks_and_calendars_are_no_scenario():
    hours, rng = np.arange(200.0), np.random.default_rng(0)
    regular = hours, hours % 24, np.sin(hours / 50), hours // 24 % 7 >= 5, np.resize(rng.random(24), 200), 0.99**hours
    assert all(_is_regular(np.float32(series).astype(float)) for series in regular)
    assert not any(map(_is_regular, (rng.normal(size=200).cumsum(), np.sin(hours / 9) + 0.05 * rng.normal(size=200))))


def test_the_tree_and_the_dependence_show_the_input_that_decides():
    def with_noise():
        space = spaces.Dict({"noise": spaces.Box(0, 1, ()), "seen": Courier.observation_space})
        noisy = lambda seen: {"noise": np.array(np.random.random(), np.float32), "seen": seen}  # noqa: E731
        return gym.wrappers.TransformObservation(Courier(), noisy, space)

    behaviour = advisor.autotune(with_noise, steps=150_000, learner="dqn", track=False).review.behaviour
    assert next(iter(behaviour.dependence)) == "observation['seen'][1]" and len(behaviour.tree.splitlines()) == 4
    assert behaviour.tree_score.returns == pytest.approx(behaviour.policy_score.returns)
