"""The side of a job that touches the user's environment: in a worker process, or in the user's own."""

import atexit
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from advisor import watchdog
from advisor.credentials import scrubbed
from advisor.errors import BrokenEnvironmentError, InputError
from advisor.tasks import simulator
from advisor.tasks.randomness import globals_restored, spaces_seeded
from advisor.tasks.source import Source
from advisor.trials import acting
from advisor.trials.design import Design
from advisor.trials.task import Bench
from advisor.tuning.processes import post, scratch_folder
from advisor.tuning.shipping import Shipment

type Job = Callable[..., Any]  # takes the Bench first


class Workbench:
    """Keeps the latest source's environment open between jobs."""

    def __init__(self, post: Callable[[Any], object]) -> None:
        self._bench: Bench | None = None
        self._post = post

    def run(self, source: Source, job: Job, arguments: tuple[Any, ...]) -> Any:
        try:
            with watchdog.watching(source.step_timeout), spaces_seeded():
                if self._bench is None or self._bench.source is not source:
                    self.close()
                    self._bench = Bench(source, self._post)
                return job(self._bench, *arguments)
        except watchdog.HangError as error:
            raise BrokenEnvironmentError(str(error)) from None
        except InputError as error:  # the environment's own words may quote its arguments
            failure = type(error)(scrubbed(str(error), source.kwargs))
        raise failure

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


def compile_designs(bench: Bench, designs: list[Design]) -> None:
    compile_hosting(bench)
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


_workbench = Workbench(post)
_sources: dict[bytes, Source] = {}


def run_in_worker(shipment: Shipment, job: Job, arguments: tuple[Any, ...]) -> Any:
    if not _sources:
        atexit.register(_close_quietly)
    if shipment.source not in _sources:
        _sources[shipment.source] = shipment.unpack(scratch_folder())
    return _workbench.run(_sources[shipment.source], job, arguments)


def _close_quietly() -> None:
    with suppress(BrokenEnvironmentError):  # the results are in, and there is nobody left to tell
        _workbench.close()
