"""The side of a job that touches the user's environment: in a worker process, or in the user's own."""

import atexit
import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from pathlib import Path
from types import FrameType
from typing import Any

from threadpoolctl import threadpool_limits

from advisor import watchdog
from advisor.errors import BrokenEnvironmentError
from advisor.tasks import simulator
from advisor.tasks.randomness import globals_restored
from advisor.tasks.source import Source
from advisor.trials import acting
from advisor.trials.design import Design
from advisor.trials.task import Bench

Job = Callable[..., Any]  # takes the Bench first


class CannotShipError(Exception):
    """The environment cannot be rebuilt in another process."""


class Workbench:
    """Keeps the latest source's environment open between jobs."""

    def __init__(self) -> None:
        self._bench: Bench | None = None

    def run(self, source: Source, job: Job, arguments: tuple[Any, ...]) -> Any:
        try:
            with watchdog.watching(source.step_timeout):
                if self._bench is None or self._bench.source is not source:
                    self.close()
                    self._bench = Bench(source)
                return job(self._bench, *arguments)
        except watchdog.HangError as error:
            raise BrokenEnvironmentError(str(error)) from None

    def close(self) -> None:
        bench, self._bench = self._bench, None
        if bench:
            with watchdog.watching(bench.source.step_timeout):
                bench.close()


def compile_hosting(bench: Bench) -> None:
    """A job that does nothing but open the environment and compile what every run needs of it."""
    for kernel in (simulator.reset_once, simulator.step_once, acting.play_steps):
        kernel.compile()
    if bench.dynamics:
        bench.dynamics.sim(seed=0, limit=1)


def compile_designs(_bench: Bench, designs: list[Design]) -> None:
    for design in designs:
        design.compile()


@contextmanager
def sheltered() -> Iterator[None]:
    """For the user's own process: the environment prints to nowhere, and global random state is put back."""
    sys.stdout.flush()
    with Path(os.devnull).open("w") as nowhere, redirect_stdout(nowhere), globals_restored(), threadpool_limits(1):
        kept = os.dup(1)
        os.dup2(nowhere.fileno(), 1)
        try:
            yield
        finally:
            os.dup2(kept, 1)
            os.close(kept)


_workbench = Workbench()
_sources: dict[bytes, Source] = {}
_busy = False


def start_worker(reports: Path, coordinator: int) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    threadpool_limits(1)
    signal.signal(signal.SIGINT, _interrupt)
    watchdog.report_to((reports / str(os.getpid())).open("w"))
    threading.Thread(target=_die_with, args=(coordinator,), daemon=True).start()
    atexit.register(_close_quietly)


def run_in_worker(shipped: bytes, job: Job, arguments: tuple[Any, ...]) -> Any:
    global _busy
    if shipped not in _sources:
        try:
            _sources[shipped] = pickle.loads(shipped)
        except Exception as error:
            raise CannotShipError(str(error)) from None
    _busy = True
    try:
        return _workbench.run(_sources[shipped], job, arguments)
    finally:
        _busy = False


def _interrupt(_signal: int, _frame: FrameType | None) -> None:
    """Ends the job but not the worker, which still has an environment to close."""
    global _busy
    if _busy:
        _busy = False
        raise KeyboardInterrupt


def _close_quietly() -> None:
    with suppress(BrokenEnvironmentError):  # the results are in, and there is nobody left to tell
        _workbench.close()


def _die_with(coordinator: int) -> None:
    while os.getppid() == coordinator:
        time.sleep(0.5)
    os._exit(1)
