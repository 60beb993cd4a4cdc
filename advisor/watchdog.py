"""Notices an environment that has stopped answering.

A worker process is ended by `faulthandler`, which needs no GIL and so also catches a hang in C code. The user's own
process must survive, so there an alarm raises an error instead.
"""

import faulthandler
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import IO

DEFAULT_TIMEOUT = 30.0
_BEAT_SECONDS = 0.25

_report: IO[str] | None = None
_timeout = 0.0
_armed_at = 0.0


class HangError(BaseException):
    """Not an `Exception`, so that an environment's own `except Exception` cannot swallow it."""


def hang_message(timeout: float) -> str:
    return f"The environment did not answer for {timeout:g} s. If it is only slow, raise --step-timeout."


def report_to(file: IO[str]) -> None:
    """From now on a hang ends this process, and its stack goes to `file`, as does that of a crash."""
    global _report
    _report = file
    faulthandler.enable(file, all_threads=False)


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
    handler = None if _report else signal.signal(signal.SIGALRM, _raise_hang)
    _arm(timeout)
    try:
        yield
    finally:
        _arm(outer)
        if handler is not None:
            signal.signal(signal.SIGALRM, handler)


def _alarm_is_usable() -> bool:
    """There is one alarm in a process, and one that the user has set stays theirs."""
    if not hasattr(signal, "SIGALRM") or threading.current_thread() is not threading.main_thread():
        return False
    return bool(_timeout) or not signal.getitimer(signal.ITIMER_REAL)[0]


def _arm(timeout: float) -> None:
    global _timeout, _armed_at
    _timeout, _armed_at = timeout, time.monotonic()
    if not _report:
        signal.setitimer(signal.ITIMER_REAL, timeout and timeout + _BEAT_SECONDS)
    elif timeout:
        faulthandler.dump_traceback_later(timeout + _BEAT_SECONDS, exit=True, file=_report)
    else:
        faulthandler.cancel_dump_traceback_later()


def _raise_hang(_signal: int, _frame: FrameType | None) -> None:
    raise HangError(hang_message(_timeout))
