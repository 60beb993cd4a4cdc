"""Where jobs run. Processes keep a crash or a hang of the environment from taking the run with it."""

import os
import re
import signal
import tempfile
from concurrent.futures import Future, wait
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import cloudpickle
import psutil
from loky import BrokenProcessPool, ProcessPoolExecutor, cpu_count

from advisor.errors import BrokenEnvironmentError
from advisor.learners import LEARNERS
from advisor.tasks.blame import is_ours
from advisor.tasks.host import layers
from advisor.tasks.probing import is_rebuilt_by_pickle
from advisor.tasks.source import Source
from advisor.trials.design import Design
from advisor.trials.recipe import whole_number
from advisor.tuning.worker import (
    CannotShipError,
    Job,
    Workbench,
    compile_designs,
    compile_hosting,
    run_in_worker,
    sheltered,
    start_worker,
)
from advisor.watchdog import hang_message

_GRACE_SECONDS = 3.0
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
_NO_RESTARTS = {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e18"}  # loky takes compiling, or a replay buffer, for a leak


def worker_count(wanted: int | None) -> int:
    return min(cpu_count(), 8) if wanted is None else whole_number("workers", wanted, 1)


class Workers:
    """`processes=0` runs jobs in this process, as happens anyway when the environment cannot be sent to another."""

    def __init__(self, processes: int) -> None:
        self.count = max(processes, 1)
        self.note: str | None = None
        self._workbench = Workbench()
        self._running: set[Future[Any]] = set()
        self._shipped: dict[int, tuple[Source, bytes]] = {}
        self._executor: Any = None
        if processes:
            self._reports = tempfile.TemporaryDirectory(prefix="rl-advisor-")
            arguments = Path(self._reports.name), os.getpid()
            self._executor = ProcessPoolExecutor(
                processes, initializer=start_worker, initargs=arguments, env=_ONE_THREAD | _NO_RESTARTS
            )
            self._executor.submit(int)  # starts them now, beside whatever the caller does next

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop_processes()
        with sheltered(), suppress(BrokenEnvironmentError):
            self._workbench.close()

    def open(self, source: Source) -> None:
        """Make the environment, and compile for it once rather than in every worker."""
        try:
            self.call(source, compile_hosting)
        except CannotShipError as error:
            self._stop_processes()
            self.count = 1
            self.note = (
                f"The environment cannot be sent to other processes ({error}), so one worker ran in this process. "
                "Pass a class or a factory to use more."
            )
            self.call(source, compile_hosting)

    def compile(self, source: Source, designs: list[Design]) -> None:
        """Each learner's loop in one worker, side by side. The other processes then find it in the cache."""
        by_loop: dict[Any, list[Design]] = {}
        for design in designs:
            by_loop.setdefault(LEARNERS[design.learner].kernels[0], []).append(design)
        for future in [self.submit(source, compile_designs, group) for group in by_loop.values()]:
            self.result(future)
        for design in designs:  # a trial that arrives here brings the addresses of its kernels
            design.compile(libraries=False)

    def call(self, source: Source, job: Job, *arguments: Any) -> Any:
        return self.result(self.submit(source, job, *arguments))

    def submit(self, source: Source, job: Job, *arguments: Any) -> Future[Any]:
        future: Future[Any] = Future()
        self._timeout = source.step_timeout
        if self._executor is None:
            with sheltered():
                future.set_result(self._workbench.run(source, job, arguments))
            return future
        try:
            future = self._executor.submit(run_in_worker, self._ship(source), job, arguments)
        except BrokenProcessPool as error:
            raise self._death(error) from None
        self._running.add(future)
        future.add_done_callback(self._running.discard)
        return future

    def result(self, future: Future[Any]) -> Any:
        try:
            return future.result()
        except BrokenProcessPool as error:
            raise self._death(error) from None

    def _ship(self, source: Source) -> bytes:
        if id(source) not in self._shipped:
            if source.is_instance and any(map(is_rebuilt_by_pickle, layers(source.target))):
                raise CannotShipError("a copy would lose any change made to it")
            try:
                self._shipped[id(source)] = source, cloudpickle.dumps(source)
            except Exception as error:
                raise CannotShipError(str(error)) from None
        return self._shipped[id(source)][1]

    def _death(self, error: Exception) -> BrokenEnvironmentError:
        report = max((path.read_text() for path in Path(self._reports.name).iterdir()), key=len, default="")
        job = report.rpartition(" in run_in_worker")[0].rpartition("\n\n")[2]  # the innermost call comes first
        stack = re.findall(r'^  File "(.*)", (line .*)$', job, re.MULTILINE)
        lines = "".join(f'\n  File "{file}", {place}' for file, place in reversed(stack) if not is_ours(file))
        if report.startswith("Timeout"):
            return BrokenEnvironmentError(hang_message(self._timeout) + (lines and f" It hung here:{lines}"))
        cause = re.search(r"exit codes of the workers are \{(.*?)\}", str(error))
        ending = f" ({cause[1]})" if cause else ""
        return BrokenEnvironmentError(
            f"The environment crashed its process{ending}, or the system killed it."
            + (lines and f" It was here:{lines}")
        )

    def _stop_processes(self) -> None:
        """Interrupt running jobs first, so that their environments are still closed."""
        executor, self._executor = self._executor, None
        if executor is None:
            return
        running = set(self._running)
        for child in psutil.Process().children() if running else ():
            if (Path(self._reports.name) / str(child.pid)).exists():
                with suppress(psutil.NoSuchProcess):
                    child.send_signal(signal.SIGINT)
        executor.shutdown(kill_workers=bool(wait(running, _GRACE_SECONDS).not_done))
        self._reports.cleanup()
