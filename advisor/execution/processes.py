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
_GRACE_SECONDS = 3.0
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
_NO_RESTARTS = {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e18"}  # loky takes compiling, or a replay buffer, for a leak


class Death(NamedTuple):
    ending: str  # the signal or the exit status
    stack: str = ""  # as faulthandler wrote it
    is_hopeless: bool = False  # a hang, or one crash of many: a retry would hide the environment's fault

    @property
    def is_hang(self) -> bool:
        return self.stack.startswith("Timeout")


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
        self._threads = ThreadPoolExecutor(count, thread_name_prefix="worker")
        self._running, self._crashes, self._deaths = set[Future[Any]](), list[float](), list[Death]()

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **_: Any) -> Future[Any]:
        future = self._threads.submit(self._attempt, function, arguments)
        self._running.add(future)
        future.add_done_callback(self._running.discard)
        return future

    def submit_to_each(self, function: Callable[..., Any], *arguments: Any) -> list[Future[Any]]:
        return [self.submit(function, *arguments) for _ in range(self.count)]

    def take_deaths(self) -> list[Death]:
        """Those since the last call, of jobs that were then tried again."""
        return [self._deaths.pop(0) for _ in range(len(self._deaths))]

    def shutdown(self, *_: Any, **__: Any) -> None:
        """Interrupt running jobs first, so that their environments are still closed."""
        self._closing = True
        self._threads.shutdown(wait=False, cancel_futures=True)
        running = set(self._running)
        for slot in self._slots if running else ():
            slot.interrupt()
        by_force = bool(wait(running, _GRACE_SECONDS).not_done)
        with ThreadPoolExecutor(self.count) as together:
            list(together.map(lambda slot: slot.stop(by_force), self._slots))
        self._scratch.cleanup()

    def _attempt(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        slot, attempts = self._idle.get(), 0
        try:
            while True:
                try:
                    slot.started.result()
                    return slot.pool.submit(_run, function, arguments).result()
                except BrokenProcessPool as error:
                    death, attempts = self._judged(slot.death(error)), attempts + 1
                if self._closing:
                    raise DeathError(death)
                slot.start()
                if death.is_hopeless or attempts == _ATTEMPTS:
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
                arguments = self.folder, os.getpid()
                self.pool = ProcessPoolExecutor(
                    1, initializer=_begin, initargs=arguments, env=_ONE_THREAD | _NO_RESTARTS
                )
                self.started: Future[int] = self.pool.submit(os.getpid)  # now, beside whatever the caller does next

    def death(self, error: Exception) -> Death:
        ending = re.search(r"exit codes of the workers are \{(.*?)\}", str(error))
        stack = "" if self._stopped else (self.folder / "stack").read_text()
        return Death(ending[1] if ending else str(error).splitlines()[0], stack)

    def interrupt(self) -> None:
        if self.started.done() and not self.started.exception():
            with suppress(psutil.NoSuchProcess):
                psutil.Process(self.started.result()).send_signal(signal.SIGINT)

    def stop(self, by_force: bool) -> None:
        with self._lock:
            self._stopped = True
        self.pool.shutdown(kill_workers=by_force or not self.started.done())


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
    watchdog.report_to((folder / "stack").open("w"))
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
    while os.getppid() == parent:
        time.sleep(0.25)
    for simulator in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            simulator.kill()
    shutil.rmtree(_folder.parent, ignore_errors=True)
    os._exit(1)
