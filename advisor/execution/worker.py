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
from advisor.designs.design import Design
from advisor.envs import simulator
from advisor.envs.randomness import globals_restored, spaces_seeded
from advisor.envs.spec import EnvSpec
from advisor.errors import BrokenEnvironmentError, InputError
from advisor.evaluation.episodes import play_steps
from advisor.execution.processes import scratch_folder
from advisor.execution.shipping import Shipment
from advisor.policies.acting import act
from advisor.tasks.endings import play_at_random
from advisor.tasks.handle import EnvHandle

type Job = Callable[..., Any]  # takes the EnvHandle first


class JobRunner:
    """Keeps the latest environment open between jobs."""

    def __init__(self) -> None:
        self._handle: EnvHandle | None = None

    def run(self, env_spec: EnvSpec, job: Job, arguments: tuple[Any, ...]) -> Any:
        try:
            with watchdog.watching(env_spec.step_timeout), spaces_seeded():
                if self._handle is None or self._handle.env_spec is not env_spec:
                    self.close()
                    self._handle = EnvHandle(env_spec)
                return job(self._handle, *arguments)
        except watchdog.HangError as error:
            raise BrokenEnvironmentError(str(error)) from None
        except InputError as error:  # the environment's own words may quote its arguments
            failure = type(error)(scrubbed(str(error), env_spec.options))
        raise failure

    def close(self) -> None:
        handle, self._handle = self._handle, None
        if handle:
            with watchdog.watching(handle.env_spec.step_timeout):
                handle.close()


def compile_hosting(handle: EnvHandle) -> bool:
    """A job that opens the environment and compiles what every run needs of it. Returns whether it has a twin."""
    for kernel in (simulator.reset_once, simulator.step_once):
        kernel.compile()
    if handle.declared_limit == simulator.NO_LIMIT:
        play_at_random.compile()
    if handle.dynamics:
        handle.dynamics.sim(seed=0, limit=1)
    return handle.dynamics is not None


def try_reset(handle: EnvHandle) -> None:
    handle.host.reset_aside(0)


def compile_playing() -> None:
    play_steps.compile()
    act.compile()


def compile_designs(handle: EnvHandle, designs: list[Design]) -> None:
    for design in designs:
        design.compile()


def compile_all(handle: EnvHandle, designs: list[Design]) -> None:
    compile_hosting(handle)
    compile_playing()
    compile_designs(handle, designs)


@contextmanager
def isolated() -> Iterator[None]:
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


_jobs = JobRunner()
_sources: dict[bytes, EnvSpec] = {}


def run_in_worker(shipment: Shipment, job: Job, arguments: tuple[Any, ...]) -> Any:
    if not _sources:
        atexit.register(_close_quietly)
    if shipment.env_spec not in _sources:
        _sources[shipment.env_spec] = shipment.unpack(scratch_folder())
    return _jobs.run(_sources[shipment.env_spec], job, arguments)


def _close_quietly() -> None:
    watchdog.exit_on_hang()
    with suppress(BrokenEnvironmentError):  # the results are in, and there is nobody left to tell
        _jobs.close()
