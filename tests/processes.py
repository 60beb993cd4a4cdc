"""Real processes for the tests of faults: a search, an MLflow server and a Dask cluster, all on loopback."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import requests

BIN = Path(sys.executable).parent


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return value


def start(*arguments, **options):
    return subprocess.Popen(
        [BIN / "advisor", *map(str, arguments), "--json"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        **options,
    )


def finish(process, status=0):
    output, errors = process.communicate(timeout=240)
    assert process.returncode == status and "Traceback" not in errors, errors
    return json.loads(output) if output else errors


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def kill_coordinator(process):
    """Returns once none of its workers is left."""
    children = psutil.Process(process.pid).children(recursive=True)
    process.kill()
    until(lambda: not any(map(is_alive, children)), 30)
    process.communicate()


def logged():
    """The whole lines of a trial log."""
    path = Path("out/trials.jsonl")
    return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []


def tracked(uri):
    """The parent runs and the child runs."""
    from mlflow import MlflowClient

    client = MlflowClient(uri)
    runs = client.search_runs([client.get_experiment_by_name("rl-advisor").experiment_id], max_results=10_000)
    return [[run for run in runs if ("mlflow.parentRunId" in run.data.tags) == is_child] for is_child in (False, True)]


def assert_whole(result):
    """Each trial is in the log once and in MLflow once, and no run is open."""
    numbers, (parents, children) = [trial["number"] for trial in logged()], tracked(result["tracking_uri"])
    assert len(numbers) == len(set(numbers)) == result["trials"]
    assert sorted(int(run.data.tags["trial"]) for run in children) == sorted(numbers)
    assert {run.data.tags["mlflow.parentRunId"] for run in children} == {result["run_id"]}
    assert {run.info.status for run in parents + children} == {"FINISHED"}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextmanager
def serving(*command, **options):
    process = subprocess.Popen(
        [BIN / command[0], *map(str, command[1:])], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options
    )
    try:
        yield process
    finally:
        kill_family(process)


def kill_family(process):
    with suppress(psutil.NoSuchProcess):
        for member in (
            [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
            if process.poll() is None
            else ()
        ):
            with suppress(psutil.NoSuchProcess):
                member.kill()
    process.wait()


@contextmanager
def mlflow_server(port):
    lean = {"MLFLOW_MODEL_CATALOG_URI": "", "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "PATH": str(BIN)}
    options = "--backend-store-uri", "sqlite:///server.db", "--host", "127.0.0.1", "--port", port, "--workers", 1

    def answers():
        with suppress(OSError):
            return requests.get(f"http://127.0.0.1:{port}/health", timeout=1).ok

    with serving("mlflow", "server", *options, env=os.environ | lean) as server:
        until(answers)
        yield server


@contextmanager
def dask_scheduler(folder):
    """Yields the process and its address."""
    file = Path(folder, "scheduler.json")
    options = "--host", "127.0.0.1", "--port", 0, "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
    with serving("dask", "scheduler", *options, "--scheduler-file", file, cwd=folder) as scheduler:
        until(lambda: file.exists() and file.read_text().strip().endswith("}"))
        yield scheduler, json.loads(file.read_text())["address"]


@contextmanager
def dask_workers(address, count, folder, **environment):
    from distributed import Client

    options = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--nthreads", 1
    with (
        serving(
            "dask", "worker", address, *options, "--nworkers", count, cwd=folder, env=os.environ | environment
        ) as workers,
        Client(address, set_as_default=False) as client,
    ):
        client.wait_for_workers(count, timeout=120)
        yield workers
