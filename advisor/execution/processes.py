"""Worker processes on this machine. One that dies is replaced, and its job is run again."""

import atexit
import gc
import os
import re
import shutil
import signal
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from queue import LifoQueue
from types import FrameType
from typing import Any, NamedTuple

import psutil
from loky import BrokenProcessPool, ProcessPoolExecutor

from advisor import watchdog
from advisor.execution import YOUNG_OBJECTS

_ATTEMPTS = 3
_MOST_CRASHES, _CRASH_WINDOW_SECONDS = 5, 600.0
_GRACE_SECONDS, _LOOK_SECONDS = 3.0, 0.25
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
_NO_RESTARTS = {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e18"}  # loky takes compiling, or a replay buffer, for a leak


class Death(NamedTuple):
    ending: str  # the signal or the exit status
    stack: str = ""  # as faulthandler wrote it
    is_hopeless: bool = False  # a hang, or one crash of many: a retry would hide the environment's fault
    is_hang: bool = False


class DeathError(Exception):
    """Its argument is the last Death of a job that will not be tried again."""


class Processes(Executor):
    """Each process is a pool of its own, since one death breaks a whole pool, and would hide whose job caused it."""

    def __init__(self, count: int) -> None:
        self.count, self._closing = count, False
        self._scratch = tempfile.TemporaryDirectory(prefix="rl-advisor-", ignore_cleanup_errors=True)
        self._slots = [_Slot(Path(self._scratch.name, str(number))) for number in range(count)]
        self._idle: LifoQueue[_Slot] = LifoQueue()  # the latest to have worked is the warmest
        for slot in self._slots:
            self._idle.put(slot)
        self._all_held = threading.Barrier(count)
        self._threads = ThreadPoolExecutor(count, thread_name_prefix="worker")
        self._running, self._crashes, self._deaths = set[Future[Any]](), list[float](), list[Death]()

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **_: Any) -> Future[Any]:
        return self._submit(function, arguments, None)

    def submit_once(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        return self._submit(function, arguments, None, attempts=1)

    def new_folder(self) -> Path:
        """It lasts as long as the processes."""
        return Path(tempfile.mkdtemp(dir=self._scratch.name))

    def submit_to_each(self, function: Callable[..., Any], *arguments: Any) -> list[Future[Any]]:
        """The jobs start once each holds a process, so that no process takes two of them."""
        return [self._submit(function, arguments, self._all_held) for _ in range(self.count)]

    def _submit(
        self,
        function: Callable[..., Any],
        arguments: tuple[Any, ...],
        barrier: threading.Barrier | None,
        attempts: int = _ATTEMPTS,
    ) -> Future[Any]:
        future = self._threads.submit(self._attempt, function, arguments, barrier, attempts)
        self._running.add(future)
        future.add_done_callback(self._running.discard)
        return future

    def take_deaths(self) -> list[Death]:
        """Those since the last call, of jobs that were then tried again."""
        return [self._deaths.pop(0) for _ in range(len(self._deaths))]

    def shutdown(self, *_: Any, **__: Any) -> None:
        """Interrupt running jobs first, so that their environments are still closed."""
        self._closing = True
        self._all_held.abort()
        self._threads.shutdown(wait=False, cancel_futures=True)
        running = set(self._running)
        for slot in self._slots if running else ():
            slot.interrupt()
        by_force = bool(wait(running, _GRACE_SECONDS).not_done)
        with ThreadPoolExecutor(self.count) as together:
            list(together.map(lambda slot: slot.stop(by_force), self._slots))
        self._scratch.cleanup()

    def _attempt(
        self, function: Callable[..., Any], arguments: tuple[Any, ...], barrier: threading.Barrier | None, attempts: int
    ) -> Any:
        slot = self._idle.get()
        try:
            if barrier:
                barrier.wait()
            while True:
                try:
                    slot.started.result()
                    return slot.run(function, arguments)
                except BrokenProcessPool as error:
                    death, attempts = self._judged(slot.death(error)), attempts - 1
                if self._closing:
                    raise DeathError(death)
                slot.start()
                if death.is_hopeless or not attempts:
                    raise DeathError(death)
                self._deaths.append(death)
        finally:
            self._idle.put(slot)

    def _judged(self, death: Death) -> Death:
        if not death.ending.startswith(("SIGKILL", "SIGTERM")):  # those come from outside
            now = time.monotonic()
            self._crashes = [now, *(then for then in self._crashes if now - then < _CRASH_WINDOW_SECONDS)]
        return death._replace(is_hopeless=death.is_hang or len(self._crashes) >= _MOST_CRASHES)


class _Slot:
    pool: Any = None

    def __init__(self, folder: Path) -> None:
        self.folder, self._lock, self._stopped = folder, threading.Lock(), False
        folder.mkdir()
        self.start()

    def start(self) -> None:
        with self._lock:
            if not self._stopped:
                (self.folder / "stack").write_text("")
                self._has_hung = False
                arguments = self.folder, os.getpid()
                self.pool = ProcessPoolExecutor(
                    1, initializer=_begin, initargs=arguments, env=_ONE_THREAD | _NO_RESTARTS
                )
                self.started: Future[int] = self.pool.submit(os.getpid)  # now, beside whatever the caller does next

    def run(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        future = self.pool.submit(_run, function, arguments)
        while wait([future], _LOOK_SECONDS).not_done:
            if not self._has_hung and watchdog.shows_hang(self._stack()):
                self._has_hung = True
                with suppress(psutil.NoSuchProcess):
                    _kill_children(worker := psutil.Process(self.started.result()))
                    worker.kill()
        return future.result()

    def _stack(self) -> str:
        return "" if self._stopped else (self.folder / "stack").read_text(errors="replace")

    def death(self, error: Exception) -> Death:
        ending = re.search(r"exit codes of the workers are \{(.*?)\}", str(error))
        return Death(ending[1] if ending else str(error).splitlines()[0], self._stack(), is_hang=self._has_hung)

    def interrupt(self) -> None:
        if self.started.done() and not self.started.exception():
            with suppress(psutil.NoSuchProcess, ValueError):  # Windows has no such signal, so there it is killed
                psutil.Process(self.started.result()).send_signal(signal.SIGINT)

    def stop(self, by_force: bool) -> None:
        with self._lock:
            self._stopped = True
        self.pool.shutdown(kill_workers=by_force or not self.started.done())


def _kill_children(process: psutil.Process) -> None:
    for simulator in process.children(recursive=True):
        with suppress(psutil.Error):
            simulator.kill()


# The rest runs in the worker.
_folder = Path()
_busy = False


def scratch_folder() -> Path:
    return _folder


def _begin(folder: Path, parent: int) -> None:
    global _folder
    _folder = folder
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    signal.signal(signal.SIGINT, _interrupt)
    threading.Thread(target=_die_with, args=(parent,), daemon=True).start()
    watchdog.report_to((folder / "stack").open("a"))
    gc.set_threshold(YOUNG_OBJECTS)
    import_module("advisor.execution.worker")
    atexit.register(gc.freeze)


def _run(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    global _busy
    _busy = True
    try:
        return function(*arguments)
    finally:
        _busy = False


def _interrupt(_signal: int, _frame: FrameType | None) -> None:
    """Ends the job but not the worker, which still has an environment to close."""
    global _busy
    if _busy:
        _busy = False
        raise KeyboardInterrupt


def _die_with(parent: int) -> None:
    with suppress(psutil.NoSuchProcess):
        coordinator = psutil.Process(parent)
        while coordinator.is_running() and coordinator.status() != psutil.STATUS_ZOMBIE:
            time.sleep(_LOOK_SECONDS)
    _kill_children(psutil.Process())
    shutil.rmtree(_folder.parent, ignore_errors=True)
    os._exit(1)
