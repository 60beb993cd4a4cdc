"""The user's own figures, limits, tests, baselines and starts."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import advisor
from advisor import Design, InputError
from advisor.envs.info import Limit, numbers_in, parse_limits
from docs.tables import DOCS
from tests import flawed_envs
from tests.flawed_envs import Courier, OnePriceHistory, SpeedingPays, Thermostat
from tests.support import command, command_json, play

FILE = flawed_envs.__file__
MYOPIC = {"learner": "ppo", "approximator": "mlp", "params": {"gamma": 0.9}}
LINEAR = {"learner": "actor-critic", "approximator": "linear", "track": False}


def cautious(observation):
    return np.clip(-0.2 * observation[:1], -1, 1)


class Alternating:
    def reset(self):
        self.steps = 0

    def __call__(self, _):
        self.steps += 1
        return int(self.steps <= 7)


def test_every_number_in_info_gets_a_name():
    info = {"a": True, "b": {"c": np.float32(2)}, "d": np.array([1, 2]), "e": "text", "f": np.nan, "action_mask": 1}
    assert dict(numbers_in(info)) == {"a": 1, "b.c": 2, "d[0]": 1, "d[1]": 2}


def test_limits_are_read_as_people_type_them():
    assert parse_limits("limits", [" fuel used <= 1e3 ", "x≥-2"]) == (Limit("fuel used", 1000), Limit("x", -2, False))
    for text in ("cost<10", "cost<=", "<=1", "cost<=nan", "cost<=1,5", 3):
        with pytest.raises(InputError, match="must be"):
            parse_limits("limits", text)
    with pytest.raises(InputError, match="Did you mean speeding"):
        advisor.autotune(SpeedingPays, steps=50_000, limits="speding<=1", track=False)


def test_a_limit_is_learned_kept_and_stored_with_the_design():
    result = advisor.autotune(SpeedingPays, steps=300_000, limits="speeding<=1", track=False, **MYOPIC)
    (limit,) = result.to_data()["limits"]
    assert limit["holds"] and limit["mean"] <= 1 and result.mean_return > 21 and not result.findings
    assert result.kpis["speeding"]["random"]["mean"] == pytest.approx(16, abs=1.5)
    result.save("out")
    np.testing.assert_array_equal(
        advisor.train("out/design.yaml", SpeedingPays).actor.model.weights, result.policy.actor.model.weights
    )


def test_a_limit_that_no_policy_keeps_is_said_first():
    result = advisor.autotune(SpeedingPays, steps=5000, limits="speeding<=-1", **LINEAR)
    assert result.notes[0].startswith("No policy kept the limit speeding<=-1") and result.limits[0]["holds"] is False


def test_a_test_shows_what_was_learned_by_heart():
    options = {"learner": "q-learning", "approximator": "tiles", "test_kwargs": {"year": 2021}, "track": False}
    result = advisor.autotune(OnePriceHistory, steps=150_000, **options)
    assert result.test.mean_return == pytest.approx(play(result.policy, OnePriceHistory(2021), 1))
    assert result.test.mean_return < result.mean_return / 2 and "held" in result.to_data()["test"]["kpis"]
    with pytest.raises(InputError, match="The test's observations"):
        advisor.autotune(OnePriceHistory, steps=5000, test_env=flawed_envs.UnseenDraught, track=False)


def test_a_baseline_may_have_state_or_be_a_saved_policy():
    advisor.train(Design("sarsa", "tiles"), flawed_envs.Trader, steps=500).save("policy.npz")
    scored = advisor.evaluate("policy.npz", flawed_envs.Trader, episodes=5, baseline=Alternating())
    assert scored.kpis["held"]["baseline"] == {"mean": 7, "ci95": (7, 7), "last": 0}
    assert scored.returns == advisor.evaluate("policy.npz", flawed_envs.Trader, episodes=5).returns
    options = "evaluate", "policy.npz", "--env", f"{FILE}:Trader", "--episodes", 5, "--baseline", "policy.npz"
    assert command_json(*options)["baseline"]["difference_ci95"] == [0, 0]
    assert "too few to rely on" in command(*options).stdout


@pytest.mark.parametrize("kind", ["rule", "policy", "log"])
def test_a_start_is_imitated_before_the_first_update(kind):
    start, expected = cautious, advisor.train(Design("ppo", "mlp"), Thermostat, steps=1)
    expected = advisor.evaluate(expected, Thermostat, baseline=cautious).baseline.rule.mean_return
    if kind == "policy":
        start = advisor.train(Design("ppo", "mlp"), Thermostat, steps=2000, start_from=cautious)
    elif kind == "log":
        seen = np.random.default_rng(0).uniform([-6, -1.5], [6, 1.5], (2000, 2))
        columns = {"obs": list(seen), "action": cautious(seen.T)[0], "next_obs": list(seen)}
        start = pd.DataFrame(columns | {"reward": 0, "terminated": 0})
    clone = advisor.train(Design("ppo", "mlp", {"n_steps": 10_000}), Thermostat, steps=5000, start_from=start)
    assert advisor.evaluate(clone, Thermostat).mean_return == pytest.approx(expected, rel=0.06)


def test_a_search_improves_on_its_start_and_a_file_alone_never_calls_it():
    result = advisor.autotune(Thermostat, steps=60_000, start_from=cautious, learner="ppo", track=False)
    assert result.baseline.winner == "policy" and result.recipe.start_from == "cautious"
    result.save("out")
    with pytest.raises(InputError, match="Name that again"):
        advisor.train("out/design.yaml", Thermostat)
    again = advisor.train("out/design.yaml", Thermostat, start_from=cautious)
    np.testing.assert_array_equal(again.actor.model.weights, result.policy.actor.model.weights)


def test_runs_are_compared_and_those_on_other_tasks_are_not_ranked():
    design = "train", "--env", f"{FILE}:Courier", "--learner", "sarsa", "--approximator", "tiles"
    for out, *options in (("long", 20_000), ("short", 20), ("same", 20_000), ("cut", 20, "--max-episode-steps", 9)):
        command(*design, "--out", out, "--steps", *options)
    found = advisor.compare("long", "short", "same")
    assert (found.best, found.task, found.design) == ("long", {}, {"steps": [20_000, 20, 20_000]})
    assert [run["beyond_noise"] for run in found.runs] == [None, True, False]
    assert "beyond the noise" in " ".join(command("compare", "long", "short").stdout.split())
    other = command_json("compare", "long", "cut")
    assert other["best"] is None and other["task"] == {"max_episode_steps": [None, 9]}
    with pytest.raises(InputError, match="holds no design"):
        advisor.compare("long", "nowhere")
    assert play(advisor.load("long/policy.npz"), Courier(), 5) > 10


def test_the_tutorial_does_what_it_says(monkeypatch, capsys):
    monkeypatch.syspath_prepend(DOCS)
    names = {}
    for block in re.findall("```python\n(.*?)```", (DOCS / "tutorial.md").read_text(encoding="utf-8"), re.DOTALL):
        exec(block, names)
    result = names["result"]
    assert capsys.readouterr().out.startswith("one-scenario\nobservation['sun']") and not result.findings
    assert result.baseline.winner == "policy" and result.limits[0]["holds"]
    assert result.test.kpi("waste")["mean"] < 110 and result.test.mean_return > result.baseline.rule.mean_return
    assert 'id="plot-episodes"' in Path("bakery-result/report.html").read_text(encoding="utf-8")
