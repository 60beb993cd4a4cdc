"""Notices an environment that has stopped answering.

The stack is looked at three times in a timeout, and each look must find the environment's code. So a machine that
sleeps, or a long update of ours, is no hang. In a worker `faulthandler` looks, which needs no GIL and so also sees a
hang in C code, and the coordinator reads its report. In the user's own process, an alarm raises an error.
"""

import faulthandler
import re
import signal
import threading
import time
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType
from typing import IO

DEFAULT_TIMEOUT = 30.0
_BEAT_SECONDS, _LOOKS = 0.25, 3
_ROOT = Path(__file__).parents[1]
_OURS = tuple((_ROOT / name).as_posix() + "/" for name in ("advisor", "metafeatures"))
_CALLS_THE_USER = tuple(_OURS[0] + name for name in ("envs/", "tasks/handle.py", "execution/"))

_report: IO[str] | None = None
_timeout = _armed_at = 0.0
_looks = 0
_is_exiting = False


class HangError(BaseException):
    """Not an `Exception`, so that an environment's own `except Exception` cannot swallow it."""


def hang_message(timeout: float) -> str:
    return f"The environment did not answer for {timeout:g} s. If it is only slow, raise --step-timeout."


def is_ours(filename: str) -> bool:
    return Path(filename).as_posix().startswith(_OURS)


def report_to(file: IO[str]) -> None:
    """From now on the stack goes to `file`, which is open for appending, at each look and at a crash."""
    global _report
    _report = file
    faulthandler.enable(file, all_threads=False)


def exit_on_hang() -> None:
    """For a worker that is ending, whose report nobody reads."""
    global _is_exiting
    _is_exiting = True


def shows_hang(report: str) -> bool:
    looks = report.split("Timeout (")[1:][-_LOOKS:]
    return len(looks) == _LOOKS and all(_is_in_users_code(file for file, _ in job_stack(look)) for look in looks)


def job_stack(report: str) -> list[tuple[str, str]]:
    """The file and the place of each call in the report's last stack of a job, innermost first."""
    job = report.rpartition(" in run_in_worker")[0].rpartition("\n\n")[2]
    return re.findall(r'^  File "(.*)", (line .*)$', job, re.MULTILINE)


def beat() -> None:
    """Say that the environment has answered."""
    if _timeout and time.monotonic() - _armed_at > _BEAT_SECONDS:
        _arm(_timeout)


@contextmanager
def watching(timeout: float) -> Iterator[None]:
    """Allow `timeout` seconds between beats. 0 suspends the watch."""
    outer = _timeout
    if not (timeout or outer) or not (_report or _alarm_is_usable()):
        yield
        return
    handler = None if _report else signal.signal(signal.SIGALRM, _look)
    _arm(timeout)
    try:
        yield
    finally:
        _arm(outer)
        if handler is not None:
            signal.signal(signal.SIGALRM, handler)


def _is_in_users_code(files: Iterable[str]) -> bool:
    """By the innermost of our own files, since both we and the user call libraries."""
    return Path(next(filter(is_ours, files), "")).as_posix().startswith(_CALLS_THE_USER)


def _alarm_is_usable() -> bool:
    """There is one alarm in a process, and one that the user has set stays theirs."""
    if not hasattr(signal, "SIGALRM") or threading.current_thread() is not threading.main_thread():
        return False
    return bool(_timeout) or not signal.getitimer(signal.ITIMER_REAL)[0]


def _arm(timeout: float) -> None:
    global _timeout, _armed_at, _looks
    _timeout, _armed_at, _looks = timeout, time.monotonic(), 0
    interval = timeout and timeout / _LOOKS + _BEAT_SECONDS
    if not _report:
        signal.setitimer(signal.ITIMER_REAL, interval, interval)
        return
    faulthandler.cancel_dump_traceback_later()
    _report.truncate(0)
    if timeout:
        faulthandler.dump_traceback_later(
            timeout if _is_exiting else interval, repeat=True, file=_report, exit=_is_exiting
        )


def _look(_signal: int, frame: FrameType | None) -> None:
    global _looks
    files = (each.f_code.co_filename for each, _ in traceback.walk_stack(frame))
    _looks = _looks + 1 if _is_in_users_code(files) else 0
    if _looks == _LOOKS:
        _looks = 0
        raise HangError(hang_message(_timeout))
