import re
from pathlib import Path

import pytest

from tests.support import command, command_json, refusal


def test_no_tune_writes_a_design_that_trains():
    result = command_json("recommend", "--env", "CartPole", "--no-tune", "--steps", 20_000)
    assert (result["trials"], result["policy"], result["run_id"]) == (0, None, None)
    trained = command_json("train", result["design"], "--param", "gamma=9e-1")
    assert (trained["learner"], trained["env_steps"]) == (result["ranking"][0]["learner"], 20_000)
    assert trained["params"]["gamma"] == 0.9


def test_results_for_people(ready_store):
    shown = command("recommend", "--env", "FrozenLake", "--env-kwargs", "is_slippery=false", "--budget", "3s").stdout
    assert all(
        word in shown for word in ("deterministic", "Recommended", "Why", "policy.npz", "report.html", "advisor ui")
    )
    assert len(shown.splitlines()) <= 24
    assert "controllability" in command("probe", "--env", "CartPole").stdout


def test_list():
    learners = {item["name"]: item for item in command_json("list", "learners")}
    assert {"table", "linear", "tiles", "rbf", "fourier"} <= set(learners["sarsa"]["approximators"])
    assert "advisor/GridWorld-v0" in command("list", "tasks").stdout


SARSA = "train --env MountainCar --learner sarsa --approximator"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("recommend --env MountianCar", "Did you mean MountainCar-v0"),
        ("probe --env Taxi-v3", "Did you mean Taxi-v4"),
        ("probe --env nowhere:Env", "no module 'nowhere'"),
        ("probe --env missing.py:Env", "no file"),
        ("probe --env CartPole --env-kwargs colour=red", "colour"),
        ("recommend --env CartPole --learner sarsaa", "Did you mean sarsa"),
        ("recommend --env CartPole --budget soon", "such as 30s"),
        ("recommend --env CartPole --budget 5s --steps 1000", "not both"),
        ("recommend --env CartPole --param alpha=0.5..0.1", "is empty"),
        (f"{SARSA} tiles --param lamda=0.5", "Did you mean lambda"),
        (f"{SARSA} tiles --param lambda=1.5", "nearest valid value is 1"),
        (f"{SARSA} table", "needs discrete observations.*sarsa . tiles"),
        ("evaluate none.npz --env CartPole", "none.npz"),
    ],
)
def test_bad_input_is_named_and_leaves_nothing(arguments, words):
    assert re.search(words, refusal(*arguments.split()))
    assert not list(Path().iterdir())


def test_an_earlier_result_is_not_overwritten():
    arguments = *SARSA.split(), "tiles", "--steps", 1000, "--out", "mine"
    command_json(*arguments)
    assert "already holds a result" in refusal(*arguments)


def test_divergence_is_a_result():
    result = command_json(*SARSA.split(), "fourier", "--param", "alpha=50")
    assert (result["diverged"], result["policy"], result["mean_return"]) == (True, None, None)
