"""MLflow: a parent run for the search, and a child run for every trial."""

import logging
import os
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from advisor.errors import StoreError
from advisor.reporting.recommendation import DESIGN_FILE, POLICY_FILE, Recommendation

EXPERIMENT = "rl-advisor"
LOCAL_STORE = "mlflow.db"
_QUIET = {
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",  # by default a server that is down blocks for four minutes
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "10",
}


class Tracker:
    """Writes from one background thread, so that MLflow's seconds of start-up run beside the search."""

    def __init__(self, env: str, settings: dict[str, Any]) -> None:
        os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
        for name, value in _QUIET.items():
            os.environ.setdefault(name, value)
        self._local = None if os.environ.get("MLFLOW_TRACKING_URI") else Path(LOCAL_STORE).resolve()
        self.uri = os.environ.get("MLFLOW_TRACKING_URI") or _sqlite_uri(Path(LOCAL_STORE).resolve())
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="mlflow")
        self._writes: list[Future[None]] = []
        self._run_id: str | None = None
        self._later(self._open, env, settings)

    def log_trial(self, record: dict[str, Any]) -> None:
        self._later(self._log_trial, record)

    def close(self, result: Recommendation, status: str) -> None:
        """Wait for every write, and put the run's address into `result`."""
        self._later(self._log_result, result, status)
        self._thread.shutdown()
        if self._run_id:
            result.tracking_uri, result.run_id = self.uri, self._run_id

    def check(self, folder: Path | None) -> None:
        for write in self._writes:
            if error := write.exception():
                cause = str(error).splitlines()[0] if str(error) else repr(error)
                kept = f" The results are safe in {folder}." if folder else ""
                raise StoreError(f"MLflow could not write to {self.uri}: {cause}{kept}") from error

    def _later(self, write: Callable[..., None], *arguments: Any) -> None:
        def unless_broken() -> None:
            if write == self._open or self._run_id:
                write(*arguments)

        self._writes.append(self._thread.submit(unless_broken))

    def _open(self, env: str, settings: dict[str, Any]) -> None:
        from mlflow import MlflowClient, MlflowException

        logging.getLogger("mlflow").setLevel(logging.ERROR)
        if self._local and not self._local.exists():
            _create_store(self._local)
        self._client = MlflowClient(self.uri)
        if not self._client.get_experiment_by_name(EXPERIMENT):
            artifacts = (self._local.parent / "mlruns" / EXPERIMENT).as_uri() if self._local else None
            with suppress(MlflowException):  # another run may have made it meanwhile
                self._client.create_experiment(
                    EXPERIMENT, artifacts, {"mlflow.experimentKind": "custom_model_development"}
                )
        experiment = self._client.get_experiment_by_name(EXPERIMENT)
        if experiment is None:
            raise StoreError(f"the experiment {EXPERIMENT} could not be created")
        self._experiment = experiment.experiment_id
        self._run_id = self._client.create_run(self._experiment, run_name=env).info.run_id
        self._log(self._run_id, {"env": env} | settings, [])

    def _log_trial(self, record: dict[str, Any]) -> None:
        name = f"{record['number']:03} {record['learner']} + {record['approximator']}"
        tags = {
            "mlflow.parentRunId": self._run_id,
            "stage": record["stage"],
            "diverged": str(record["diverged"]).lower(),
            "stability": record["stability"],
        }
        run_id = self._client.create_run(self._experiment, tags=tags, run_name=name).info.run_id
        params = {key: record[key] for key in ("learner", "approximator", "seed")} | record["params"]
        metrics = [(key, record[key], 0) for key in ("score", "steps", "train_seconds")]
        for (steps, mean), norm in zip(record["curve"], record["weight_norms"], strict=True):
            metrics += [("mean_return", mean, steps), ("weight_norm", norm, steps)]
        self._log(run_id, params, metrics)
        self._client.set_terminated(run_id)

    def _log_result(self, result: Recommendation, status: str) -> None:
        assert self._run_id
        data, design = result.to_data(), result.design
        params = {"learner": design.learner, "approximator": design.approximator, **design.params} if design else {}
        low, high = result.ci95 or (None, None)
        totals = {key: data[key] for key in ("trials", "env_steps", "seconds")}
        metrics = (
            result.profile.values() | totals | {"mean_return": result.mean_return, "ci95_low": low, "ci95_high": high}
        )
        metrics["objective"] = result.objective.mean_return
        if compared := data["baseline"]:
            metrics |= {"baseline_return": compared["mean_return"], "baseline_difference": compared["difference"]}
        try:
            self._log(self._run_id, params, [(key, value, 0) for key, value in metrics.items()])
            for name in ("profile", "ranking"):
                self._client.log_dict(self._run_id, data[name], f"{name}.json")
            with tempfile.TemporaryDirectory() as folder:
                if result.recipe:
                    result.recipe.save(Path(folder, DESIGN_FILE))
                if result.policy:
                    result.policy.save(Path(folder, POLICY_FILE))
                self._client.log_artifacts(self._run_id, folder)
        finally:
            self._client.set_terminated(self._run_id, status)

    def _log(self, run_id: str, params: dict[str, Any], metrics: list[tuple[str, float | None, int]]) -> None:
        from mlflow.entities import Metric, Param

        now = int(time.time() * 1000)
        measured = [Metric(key, float(value), now, step) for key, value, step in metrics if value is not None]
        self._client.log_batch(run_id, measured, [Param(key, str(value)) for key, value in params.items()])


def _sqlite_uri(path: Path) -> str:
    return f"sqlite:///{path.as_posix()}"


def _create_store(path: Path) -> None:
    """MLflow's own creation is neither locked nor atomic, so build the store aside and link it into place."""
    from mlflow import MlflowClient

    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        MlflowClient(_sqlite_uri(draft))
        with suppress(FileExistsError):
            os.link(draft, path)
    finally:
        draft.unlink(missing_ok=True)
