"""From a store to a client and our experiment, whatever has happened to the store since it was last used."""

import logging
import os
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from importlib import import_module
from itertools import count
from pathlib import Path
from typing import Any
from urllib.parse import quote

from filelock import FileLock
lazy from mlflow import MlflowClient, MlflowException
lazy from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

from advisor.errors import ServerError
from advisor.proxies import proxy_exception
from advisor.tracking.store import Store

_EXPERIMENT, _ARTIFACTS = "rl-advisor", "mlruns"
_QUIET = {
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SKIP_PIP_REQUIREMENTS_CHECK": "true",  # it would ask a package index
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",  # by default it blocks for four minutes, and a retry may make a run twice
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "30",
}
_LOCATIONS = {"experiments": "artifact_location", "runs": "artifact_uri", "logged_models": "artifact_location"}


def our_variables(store: Store) -> dict[str, str]:
    unset = {name: value for name, value in _QUIET.items() if name not in os.environ}
    return unset | {"MLFLOW_DISABLE_TELEMETRY": "true"} | proxy_exception(store.uri)


@contextmanager
def our_settings(store: Store) -> Iterator[None]:
    """MLflow takes them only from the environment. The caller's own are put back."""
    logger, ours = logging.getLogger("mlflow"), our_variables(store)
    level, theirs = logger.level if "mlflow" in sys.modules else logging.INFO, dict(os.environ)
    os.environ.update(ours)
    try:
        yield
    finally:
        logger.setLevel(level)
        for name in ours:
            os.environ.pop(name, None)
        os.environ.update({name: theirs[name] for name in ours.keys() & theirs.keys()})


def connect(store: Store) -> Any:
    import_module("mlflow")  # now, since it sets its own level
    logging.getLogger("mlflow").setLevel(logging.CRITICAL)  # we report its errors, without a traceback
    if store.file:
        if not store.file.exists():
            _create(store.file)
        _release(store)  # the file may have been replaced since this process last used it
    client = MlflowClient(store.uri)
    if store.file:
        _follow_move(store.file)
    return client


def experiment_name() -> str:
    return os.environ.get("MLFLOW_EXPERIMENT_NAME") or _EXPERIMENT


def find_experiment(client: Any) -> tuple[str, Any]:
    """Its name, and the experiment if it exists. A deleted one keeps its name, so a number follows that."""
    for number in count(1):
        name = experiment_name() + (f"-{number}" if number > 1 else "")
        experiment = client.get_experiment_by_name(name)
        if experiment is None or experiment.lifecycle_stage == "active":
            break
    return name, experiment


def open_experiment(client: Any, store: Store) -> Any:
    name, experiment = find_experiment(client)
    if experiment is None:
        folder = store.file and store.file.parent / _ARTIFACTS / quote(name, safe="").replace("%", "_").lstrip(".")
        with suppress(MlflowException):  # another run may have made it meanwhile
            client.create_experiment(
                name, folder and folder.as_uri(), {"mlflow.experimentKind": "custom_model_development"}
            )
        if (experiment := client.get_experiment_by_name(name)) is None:
            raise ServerError(f"the experiment {name} could not be created")
    return experiment


def _create(path: Path) -> None:
    """MLflow's own creation is neither locked nor atomic, so build the store aside, under a lock."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    with FileLock(path.parent / _ARTIFACTS / ".lock"):
        if path.exists():
            return
        try:
            SqlAlchemyStore(Store.at(draft).uri, (path.parent / _ARTIFACTS).as_uri())
            _release(Store.at(draft))
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def _release(store: Store) -> None:
    if engine := SqlAlchemyStore._engine_map.get(store.uri):
        engine.dispose()


def _follow_move(path: Path) -> None:
    """MLflow keeps absolute paths to the artifacts, which move or are copied with the store's folder."""
    here = (path.parent / _ARTIFACTS).as_uri()
    with closing(sqlite3.connect(path, timeout=20)) as database, database:
        for (location,) in database.execute(
            "SELECT artifact_location FROM experiments WHERE name = ? OR name GLOB ? || '-[0-9]*'",
            [experiment_name()] * 2,
        ).fetchall():
            folder, _, name = location.rpartition("/")
            if folder != here and folder.startswith("file:") and folder.endswith(f"/{_ARTIFACTS}"):
                for table, column in _LOCATIONS.items():
                    database.execute(
                        f"UPDATE {table} SET {column} = ? || substr({column}, ?) WHERE instr({column} || '/', ?) = 1",
                        [f"{here}/{name}", len(location) + 1, f"{location}/"],
                    )
