import re
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import advisor
from tests.support import command, command_json, play, refusal


def test_the_main_job():
    from mlflow import MlflowClient

    result = command_json("recommend", "--env", "MountainCar", "--steps", 20_000_000, "--workers", 2)
    policy = advisor.load(result["policy"])
    assert play(policy, gym.make("MountainCar-v0"), 100) >= -110
    assert result["best"]["ci95"][0] < result["best"]["mean_return"] < result["best"]["ci95"][1]
    assert result["env_steps"] <= 20_000_000
    scores = [advice["score"] for advice in result["ranking"] if advice["score"] is not None]
    assert scores == sorted(scores, reverse=True)

    client = MlflowClient(result["tracking_uri"])
    parent = client.get_run(result["run_id"])
    children = client.search_runs([parent.info.experiment_id], f"tags.mlflow.parentRunId = '{result['run_id']}'")
    assert (
        len(children)
        == result["trials"]
        == len(Path(result["policy"]).with_name("trials.jsonl").read_text().splitlines())
    )
    assert {run.info.status for run in [parent, *children]} == {"FINISHED"}
    assert {run.data.tags["stage"] for run in children} >= {"race", "search"}
    assert len({str(run.data.params) for run in children}) == len(children)
    assert len(client.get_metric_history(children[0].info.run_id, "mean_return")) > 1
    assert (parent.data.metrics["entropy"], parent.data.params["learner"]) == (0, result["best"]["learner"])
    files = {file.path for file in client.list_artifacts(result["run_id"])}
    assert files == {"profile.json", "ranking.json", "design.yaml", "policy.npz", "report.html", "plots"}

    rebuilt = advisor.load(command_json("train", result["design"])["policy"])
    np.testing.assert_array_equal(rebuilt.actor.model.weights, policy.actor.model.weights)
    scored = command_json("evaluate", result["policy"], "--env", "mountaincar", "--episodes", 7)
    assert (scored["env"], scored["episodes"]) == ("MountainCar-v0", 7)


def test_no_tune_writes_a_design_that_trains():
    result = command_json("recommend", "--env", "CartPole", "--no-tune", "--steps", 20_000)
    assert (result["trials"], result["policy"], result["run_id"]) == (0, None, None)
    trained = command_json("train", result["design"], "--param", "gamma=9e-1")
    assert (trained["learner"], trained["env_steps"]) == (result["ranking"][0]["learner"], 20_000)
    assert trained["params"]["gamma"] == 0.9


def test_results_for_people():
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


def test_help_imports_nothing_heavy():
    code = "import sys, advisor.cli; print({'numba', 'scipy', 'pandas', 'optuna', 'mlflow'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
