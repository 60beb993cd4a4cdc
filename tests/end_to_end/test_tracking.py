"""An MLflow store that is new, down, or goes down."""

import socket
from pathlib import Path

import pytest

from advisor.errors import ServerError
from advisor.tracking.store import Store
from tests.processes import assert_whole, finish, free_port, kill_family, logged, mlflow_server, start, tracked, until

SEARCH = "recommend", "--env", "MountainCar", "--learner", "sarsa", "--workers", 1


def test_two_runs_that_start_together_share_a_new_store():
    results = list(map(finish, [start(*SEARCH, "--steps", 500_000) for _ in range(2)]))
    parents, children = tracked(results[0]["tracking_uri"])
    assert {run.info.run_id for run in parents} == {result["run_id"] for result in results}
    assert len(children) == sum(result["trials"] for result in results)
    assert results[0]["policy"] != results[1]["policy"]


def test_a_server_that_is_down_or_silent_at_the_start_is_named_before_the_work(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        for port in (free_port(), silent.getsockname()[1]):
            monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{port}")
            assert f"127.0.0.1:{port} does not answer" in finish(start(*SEARCH), 1)
    assert not list(Path().iterdir())


def test_a_password_is_never_shown():
    with pytest.raises(ServerError, match=r"me:\*\*\*@"):
        Store(f"postgresql://me:secret@127.0.0.1:{free_port()}/runs").require_ready()


def test_a_server_that_goes_down_costs_no_trial_and_resume_uploads_the_rest(monkeypatch):
    port, arguments = free_port(), (*SEARCH, "--steps", 8_000_000, "--out", "out")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{port}")
    with mlflow_server(port) as server:
        process = start(*arguments)
        until(lambda: len(logged()) > 1)
        kill_family(server)
        result = finish(process)
    assert result["best"]["mean_return"] > -150 and "--resume uploads" in result["notes"][-1]
    with mlflow_server(port):
        uploaded = finish(start(*arguments, "--resume"))
        assert (uploaded["best"], uploaded["run_id"]) == (result["best"], result["run_id"])
        assert_whole(uploaded)
