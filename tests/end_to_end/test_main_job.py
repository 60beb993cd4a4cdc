import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np

import advisor
from tests.support import command_json, play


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
    searched = [{**run.data.params, "seed": None} for run in children if run.data.tags["stage"] == "search"]
    assert len(set(map(str, searched))) == len(searched) > 5  # other settings, and not only other seeds
    assert len(client.get_metric_history(children[0].info.run_id, "mean_return")) > 1
    assert (parent.data.metrics["entropy"], parent.data.params["learner"]) == (0, result["best"]["learner"])
    files = {file.path for file in client.list_artifacts(result["run_id"])}
    tables = {f"{name}.json" for name in ("profile", "ranking", "findings", "kpis")}
    assert files == {*tables, "design.yaml", "policy.npz", "report.html", "plots"}

    rebuilt = advisor.load(command_json("train", result["design"])["policy"])
    np.testing.assert_array_equal(rebuilt.actor.model.weights, policy.actor.model.weights)
    scored = command_json("evaluate", result["policy"], "--env", "mountaincar", "--episodes", 7)
    assert (scored["env"], scored["episodes"]) == ("MountainCar-v0", 7)


def test_help_imports_nothing_heavy():
    code = "import sys, advisor.cli; print({'numba', 'scipy', 'pandas', 'optuna', 'mlflow'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_only_the_methods_in_the_race_are_compiled():
    script = """
import advisor
from advisor.api.searching import tune
from advisor.learners import LEARNERS
from advisor.tuning.request import Request
from advisor.execution.workers import Workers
with Workers(0) as workers:
    result = tune(workers, Request(env="CartPole", steps=30_000))
raced = {LEARNERS[name].kernels[0] for name in result.trials["learner"]}
assert raced == {each.kernels[0] for each in LEARNERS.values() if "_dispatcher" in vars(each.kernels[0])}
"""
    subprocess.run([sys.executable, "-c", script], check=True)
