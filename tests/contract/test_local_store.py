"""MLflow's local store, and what people do to it."""

import logging
import os
import shutil
import signal
from pathlib import Path

import pytest
lazy import mlflow

import advisor
from advisor.reporting.recommendation import Recommendation
from advisor.tracking.store import Store
from advisor.tracking.tracker import Tracker
from tests.processes import until

pytestmark = pytest.mark.usefixtures("ready_store")


def search(**options):
    return advisor.autotune("advisor/Cliff", steps=20_000, learner="sarsa", approximator="table", **options)


def assert_tracked(result, experiment="rl-advisor"):
    client = mlflow.MlflowClient(result.tracking_uri)
    parent = client.get_run(result.run_id).info
    children = client.search_runs([parent.experiment_id], f"tags.mlflow.parentRunId = '{result.run_id}'")
    assert len(children) == len(result.records) and {parent.status, *(run.info.status for run in children)} == {
        "FINISHED"
    }
    assert client.get_experiment(parent.experiment_id).name == experiment
    assert list(Path("mlruns").glob(f"*/{result.run_id}/artifacts/report.html"))


def mlflow_settings():
    """Not all variables, since threadpoolctl sets one of its own when it is first imported."""
    variables = {name: value for name, value in os.environ.items() if "MLFLOW" in name or "PROXY" in name.upper()}
    return variables, logging.getLogger("mlflow").level


def test_the_callers_settings_and_run_stay_and_their_experiments_name_counts(monkeypatch):
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "/team/shop")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", Store.chosen().uri)
    with mlflow.start_run(experiment_id="0") as theirs:
        before = mlflow_settings()
        result = search()
        assert mlflow_settings() == before and mlflow.active_run() is theirs
    assert_tracked(result, "/team/shop")


@pytest.mark.parametrize("lost", ["experiment", "database"])
def test_what_is_deleted_in_mid_search_is_tracked_anew(monkeypatch, empty_store, lost):
    close = Tracker.close

    def delete_and_close(tracker, *arguments):
        until(lambda: tracker._logged and tracker._writes.empty())
        if lost == "experiment":
            tracker._client.delete_experiment(tracker._experiment)
        else:
            monkeypatch.setattr("advisor.tracking.connecting._create", lambda path: shutil.copy(empty_store, path))
            Path("mlflow.db").unlink()
        return close(tracker, *arguments)

    monkeypatch.setattr(Tracker, "close", delete_and_close)
    result = search()
    assert_tracked(result, "rl-advisor-2" if lost == "experiment" else "rl-advisor")
    assert any("was deleted" in note for note in result.notes) == (lost == "experiment")


def test_a_new_store_needs_no_hard_link_and_may_have_any_path_and_be_moved(monkeypatch, tmp_path):
    first, second = tmp_path / "50% off? #1", tmp_path / "a%20b#c?d=e"
    first.mkdir()
    monkeypatch.chdir(first)
    monkeypatch.delattr(os, "link")
    assert_tracked(earlier := search())
    first.rename(second)
    assert_tracked(later := search())
    assert mlflow.MlflowClient(later.tracking_uri).list_artifacts(earlier.run_id)
    assert {path.name for path in tmp_path.iterdir()} == {second.name, "mlflow.db"}


def test_a_server_without_logged_models_gets_the_model_as_an_artifact(monkeypatch):
    def unknown_endpoint(*_, **__):
        raise mlflow.MlflowException("API request to endpoint /api/2.0/mlflow/logged-models failed with error code 404")

    monkeypatch.setattr(mlflow.MlflowClient, "create_logged_model", unknown_endpoint)
    assert_tracked(result := search())
    assert list(Path("mlruns").glob(f"*/{result.run_id}/artifacts/policy/MLmodel"))


def test_ctrl_c_while_the_results_are_written_leaves_them_whole(monkeypatch):
    write = Recommendation.write_files
    monkeypatch.setattr(Recommendation, "write_files", lambda *each: (signal.raise_signal(signal.SIGINT), write(*each)))
    with pytest.raises(advisor.Interrupted) as stop:
        search(out="out", track=False)
    assert all(Path("out", name).exists() for name in ("design.yaml", "policy.npz", "report.html", "result.json"))
    monkeypatch.setattr(Recommendation, "write_files", write)
    assert search(out="out", track=False, resume=True).score == stop.value.result.score
