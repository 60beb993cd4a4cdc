"""MLflow: a parent run for the search, and a child run for every trial."""

import logging
import re
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from datetime import datetime
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import Any, NamedTuple

lazy from mlflow.entities import Metric, Param, RunTag

from advisor.errors import ServerError
from advisor.tracking.connecting import connect, experiment_name, open_experiment, our_settings
from advisor.tracking.models import log_policy
from advisor.tracking.store import Store
from advisor.tuning.folders import POLICY_FILE
lazy from advisor.tuning.state import Record

FINISHED, KILLED, FAILED = "FINISHED", "KILLED", "FAILED"
_PARENT, _DESCRIPTION = "mlflow.parentRunId", "mlflow.note.content"
_WINNER, _LONGEST_NAME = "★ winner ", 150
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 1.0, 60.0


class Summary(NamedTuple):
    """Of a whole search."""

    params: dict[str, Any]
    metrics: dict[str, float | None]
    steps: int
    description: str
    write_artifacts: Callable[[Path], None]
    can_resume: bool
    headline: str = ""  # for the run's name
    winner: int | None = None  # its trial


class Tracker:
    """Writes from a background thread, which waits out a store that is down while the search goes on.

    Runs carry the search's identity, so after any failure it asks the store what is there, and adds what is missing.
    """

    def __init__(self, store: Store, env: str, identity: str, round: int, settings: dict[str, Any]) -> None:
        self._store, self._env, self._identity, self._round, self._settings = store, env, identity, str(round), settings
        self._of_round = "" if round == 1 else f", round {round}"
        self._writes: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._has_tried, self._closing, self._has_ended = (threading.Event() for _ in range(3))
        self._error: Exception | None = None
        self._run_id: str | None = None
        self._writes.put(lambda: None)
        self._followed, self._logged = 0, dict[int, tuple[Record, str]]()
        self._restoring, self._notes = ExitStack(), list[str]()
        self._thread = threading.Thread(target=self._write_all, name="mlflow", daemon=True)

    def start(self) -> None:
        """Once the search's identity is on disk, since its runs carry that."""
        if not self._thread.ident:
            self._restoring.enter_context(our_settings(self._store))
            self._thread.start()

    def follow(self, records: list[Record]) -> None:
        """The records are those of the event log so far."""
        for record in records[self._followed :]:
            self.log_trial(record)
        self._followed = len(records)

    def require_open(self) -> None:
        """A server that refuses us is reported before the work. A local store takes seconds, and starts beside it."""
        if self._store.is_remote and self._has_tried.wait() and self._error:
            raise ServerError(self._trouble())

    def wait_for_start(self) -> None:
        """For work in this process, which starting would slow."""
        self._has_tried.wait()
        self.require_open()

    def log_trial(self, record: Record, *, is_paused: bool = False) -> None:
        self._writes.put(
            partial(self._log_trial, record, KILLED if is_paused else FAILED if record["failure"] else FINISHED)
        )

    def close(self, summary: Summary, status: str) -> tuple[str | None, str | None, list[str]]:
        """Wait for every write while the store answers. Return the store, the run, and notes for the user."""
        self.start()
        self._writes.put(partial(self._log_summary, summary, status))
        self._writes.put(None)
        self._closing.set()
        try:
            self._wait()
        except KeyboardInterrupt:
            logging.getLogger("advisor").warning("Closing the MLflow runs. Ctrl-C again leaves them open.")
            self._wait()
            raise
        finally:
            self._restoring.close()
        notes = list(dict.fromkeys(self._notes))
        if self._error or not self._has_ended.is_set():
            remedy = " No trial is lost, and --resume uploads what is missing." if summary.can_resume else ""
            notes.append(self._trouble() + remedy)
        return str(self._store) if self._run_id else None, self._run_id, notes

    def _wait(self) -> None:
        while not self._has_ended.wait(1) and self._store.answers():
            pass

    def _trouble(self) -> str:
        cause = (str(self._error) or repr(self._error)) if self._error else "it does not answer"
        cause = self._store.without_password(cause).splitlines()[0][:200]
        return f"MLflow could not write to {self._store}: {cause.rstrip('.')}."

    def _write_all(self) -> None:
        try:
            if not all(map(self._persist, iter(self._writes.get, None))):
                with suppress(Exception):
                    self._client.set_terminated(self._run_id or "", FAILED)
        finally:
            self._has_ended.set()

    def _persist(self, write: Callable[[], None]) -> bool:
        """Try until it works, or until a fresh start has failed after the search is over."""
        pause = _FIRST_PAUSE_SECONDS
        while True:
            connects = self._error is not None or self._run_id is None
            is_last_try = connects and self._closing.is_set()
            try:
                if connects:
                    self._connect()
                write()
            except Exception as error:
                is_news, self._error = self._error is None, error
                if is_last_try:
                    return False
                if is_news and not self._closing.is_set() and (self._has_tried.is_set() or not self._store.is_remote):
                    logging.getLogger("advisor").warning("%s The search goes on.", self._trouble())
            else:
                self._error = None
                return True
            finally:
                self._has_tried.set()
            self._closing.wait(pause)
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)

    def _connect(self) -> None:
        self._client = connect(self._store)
        experiment = open_experiment(self._client, self._store)
        if experiment.name != experiment_name():
            self._notes.append(f"The MLflow experiment {experiment_name()} was deleted, so {experiment.name} is used.")
        self._experiment = experiment.experiment_id
        self._children: dict[int, tuple[Any, str]] = {}  # of each number: the run's info, and its parent
        parent = None
        for run in self._our_runs():
            if _PARENT in run.data.tags:
                self._children[int(run.data.tags["trial"])] = run.info, run.data.tags[_PARENT]
            elif run.data.tags["round"] == self._round:
                parent = run.info
            if run.info.status == "RUNNING" and run.info is not parent:
                self._client.set_terminated(run.info.run_id, KILLED)
        if parent and parent.status != FINISHED:
            self._client.update_run(parent.run_id, "RUNNING")
        tags = {"search": self._identity, "round": self._round}
        name = f"{self._env[:_LONGEST_NAME]} {datetime.now():%Y-%m-%d %H:%M}{self._of_round}"
        self._parent = parent or self._client.create_run(self._experiment, tags=tags, run_name=name).info
        self._run_id = self._parent.run_id
        self._log(self._parent, self._settings, [])
        for record, status in list(self._logged.values()):  # the store may have lost them
            self._log_trial(record, status)

    def _our_runs(self) -> Iterator[Any]:
        token = None
        while page := self._client.search_runs(
            [self._experiment], f"tags.search = '{self._identity}'", page_token=token
        ):
            yield from page
            if not (token := page.token):
                break

    def _log_trial(self, record: Record, status: str) -> None:
        run, parent = self._children.get(record["number"], (None, self._run_id))
        self._logged[record["number"]] = record, status
        if run and parent != self._run_id:  # of an earlier round
            self._client.set_tag(run.run_id, _PARENT, self._run_id)
        if run and run.status in (FINISHED, FAILED):
            return
        tags = {_PARENT: self._run_id, "search": self._identity, "trial": str(record["number"])}
        lasted = round(1000 * record["train_seconds"])
        if not run:  # it is logged once it is over
            began = time.time_ns() // 10**6 - lasted
            run = self._client.create_run(self._experiment, began, tags, self._trial_name(record)).info
        self._children[record["number"]] = run, self._parent.run_id
        params = {key: record[key] for key in ("learner", "approximator", "seed")} | record["params"]
        metrics = [(key, record[key], record["steps"]) for key in ("score", "steps", "train_seconds")]
        for (steps, mean), norm in zip(record["curve"], record["weight_norms"], strict=True):
            metrics += [("mean_return", mean, steps), ("weight_norm", norm, steps)]
        tags = {"stage": record["stage"], "diverged": str(record["diverged"]).lower(), "stability": record["stability"]}
        self._log(run, params, metrics, tags | ({"failure": record["failure"]} if record["failure"] else {}))
        self._client.set_terminated(run.run_id, status, run.start_time + lasted)

    def _trial_name(self, record: Record) -> str:
        task = re.split(r"[:/]", self._env)[-1][:_LONGEST_NAME]
        return f"{task} {record['number']:03} {record['learner']} + {record['approximator']}"

    def _mark_winner(self, winner: int | None) -> None:
        """That of an earlier round loses its mark."""
        for number, (run, _) in self._children.items():
            if run.run_name.startswith(_WINNER) != (number == winner):
                name = _WINNER * (number == winner) + run.run_name.removeprefix(_WINNER)
                self._log(run, {}, [], {"mlflow.runName": name, "winner": str(number == winner).lower()})

    def _log_summary(self, summary: Summary, status: str) -> None:
        if self._parent.status == FINISHED:
            return
        points = [(key, value, summary.steps) for key, value in summary.metrics.items()]
        params = summary.params if status == FINISHED else {}  # a parameter can never change
        tags = {_DESCRIPTION: summary.description}
        if summary.headline:
            tags["mlflow.runName"] = f"{self._env[:_LONGEST_NAME]}: {summary.headline}{self._of_round}"
        self._log(self._parent, params, points, tags)
        self._mark_winner(summary.winner)
        with tempfile.TemporaryDirectory() as name:
            summary.write_artifacts(folder := Path(name))
            self._client.log_artifacts(self._parent.run_id, name)
            if (folder / POLICY_FILE).exists() and status == FINISHED:
                log_policy(self._client, self._parent, folder / POLICY_FILE)
        self._client.set_terminated(self._parent.run_id, status)

    def _log(
        self, run: Any, params: dict[str, Any], metrics: list[tuple[str, Any, int]], tags: dict[str, Any] | None = None
    ) -> None:
        """Every point has the run's own time, so that logging it again adds nothing."""

        measured = [
            Metric(key, float(value), run.start_time, step) for key, value, step in metrics if value is not None
        ]
        named = [Param(key, str(value)) for key, value in params.items()]
        self._client.log_batch(run.run_id, measured, named, [RunTag(*tag) for tag in (tags or {}).items()])
