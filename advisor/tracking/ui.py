"""The MLflow UI on our store."""

import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import psutil

from advisor.errors import InputError, ServerError
from advisor.parameters import ROLES
from advisor.tracking.connecting import connect, find_experiment, our_settings, our_variables
from advisor.tracking.store import Store

_HOST, _SEARCHES = "127.0.0.1", 5
_START_SECONDS = 120.0
_SHOWN, _BEST_FIRST = 100, "metrics.score DESC"  # the UI's first page
# By default it starts sixteen processes, and fetches a catalogue of language models.
_LEAN = {"MLFLOW_MODEL_CATALOG_URI": "", "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}


class Page(NamedTuple):
    label: str
    path: str  # within the UI
    title: str = ""

    def field(self, address: str) -> tuple[str, str]:
        return self.label, f"{self.title}  {address}{self.path}".lstrip()


def latest_pages(store: Store) -> list[Page]:
    """Those of the latest searches and of their trials."""
    with our_settings(store):
        return _latest_pages(store)


def _latest_pages(store: Store) -> list[Page]:
    if store.is_remote:
        store.require_ready()
    if store.file and not store.file.exists():
        raise InputError(f"There is no {store.file}. Run `advisor recommend` here first, or set MLFLOW_TRACKING_URI.")

    try:
        client = connect(store)
        experiment = find_experiment(client)[1]
        runs = experiment and client.search_runs(
            [experiment.experiment_id], "tags.round LIKE '%'", max_results=_SEARCHES
        )
        pages = [page for place, run in enumerate(runs or ()) for page in _pages_of(client, run, is_latest=not place)]
    except Exception as error:  # each kind of store has errors of its own
        raise ServerError(f"MLflow cannot use {store}: {store.without_password(str(error))[:200]}") from None
    if not pages:
        raise InputError(f"{store} holds no search yet. Run `advisor recommend` first.")
    return pages


def _pages_of(client: Any, run: Any, *, is_latest: bool) -> list[Page]:
    """Each search has a shared view of its own, which is saved in the experiment's tags."""
    search, experiment, params = run.data.tags["search"], run.info.experiment_id, run.data.params
    wanted = f"tags.search = '{search}' and metrics.steps > 0"
    trials = client.search_runs([experiment], wanted, max_results=_SHOWN, order_by=[_BEST_FIRST])
    task = re.sub(r"[^A-Za-z0-9]+", "-", params.get("env") or params.get("transitions", ""))[-40:].strip("-")
    key, view = f"{task}-{search[:8]}", _trials_view(wanted, [each.data.params for each in (run, *trials)])
    client.set_experiment_tag(experiment, f"mlflow.sharedViewState.{key}", view)
    table, mode = f"/#/experiments/{experiment}/runs", "workflowType=machine_learning"
    return [
        Page("Latest run" if is_latest else "Earlier run", f"{table}/{run.info.run_id}?{mode}", run.info.run_name),
        Page("Its trials", f"{table}?{mode}&viewStateShareKey={key}"),
        Page("As charts", f"{table}?{mode}&viewStateShareKey={key}&compareRunsMode=CHART"),
    ]


def _trials_view(wanted: str, params: list[dict[str, str]]) -> str:
    """What the UI saves when a view is shared: the trials by score, and their α, λ and ε side by side.

    Learners name those differently, so the winner, whose `params` come first, and the most tried each get a plot.
    """
    named = [tuple(filter(None, (next(filter(own.get, names), "") for names in ROLES.values()))) for own in params]
    plots = dict.fromkeys(filter(None, [named[0], Counter(named).most_common(1)[0][0]]))
    knobs = list(dict.fromkeys(name for plot in plots for name in plot))
    columns = {"metrics": ["score", "steps"], "params": knobs, "tags": ["winner", "stage", "stability"]}
    charts: list[dict[str, Any]] = [
        *({"type": "PARALLEL", "selectedParams": plot, "selectedMetrics": ["score"]} for plot in plots),
        {
            "type": "LINE",
            "metricKey": "mean_return",
            "xAxisKey": "step",
            "xAxisScaleType": "log",
            "displayPoints": True,
            "lineSmoothness": 0,
            "useGlobalLineSmoothing": False,
        },
    ]
    view = {
        "searchFilter": wanted,
        "orderByKey": "metrics.`score`",
        "orderByAsc": False,
        "selectedColumns": [f"{kind}.`{name}`" for kind, names in columns.items() for name in names],
        "runsHiddenMode": "SHOW_ALL",
        "compareRunSections": [{"uuid": "ours", "name": "Settings and curves", "display": True, "columns": 2}],
        "compareRunCharts": [
            {"uuid": f"chart-{i}", "metricSectionId": "ours", **each} for i, each in enumerate(charts)
        ],
    }
    return json.dumps(view)


@contextmanager
def serving(store: Store, port: int) -> Iterator[tuple[str, subprocess.Popen[bytes]]]:
    """Its address and its process, once it answers."""
    require_free(_HOST, port)
    print("Starting the MLflow UI. Ctrl-C stops it.", file=sys.stderr)
    address_of_store = {"MLFLOW_BACKEND_STORE_URI": store.uri}  # any user can read a command line
    variables = os.environ | our_variables(store) | _LEAN | address_of_store
    options = "--host", _HOST, "--port", str(port), "--workers", "1", "--app-name", "rl-advisor"
    with tempfile.TemporaryFile() as log:
        command, address = [sys.executable, "-m", "mlflow", "ui", *options], f"http://{_HOST}:{port}"
        server = subprocess.Popen(command, env=variables, stdout=log, stderr=log, start_new_session=True)
        try:
            deadline = time.monotonic() + _START_SECONDS
            while not Store(address).answers():
                if server.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    last = log.read().decode(errors="replace").strip().rpartition("\n")[2]
                    raise ServerError(store.without_password(f"The MLflow UI did not start. {last}"))
                time.sleep(0.2)
            yield address, server
        finally:
            with suppress(psutil.NoSuchProcess):
                for child in psutil.Process(server.pid).children(recursive=True):
                    child.terminate()
            server.terminate()
            server.wait()


def require_free(host: str, port: int) -> None:
    try:
        socket.create_server((host, port)).close()
    except OSError as error:
        raise ServerError(
            f"Cannot listen on {host}:{port} ({os.strerror(error.errno or 0)}). Try another --port."
        ) from None
