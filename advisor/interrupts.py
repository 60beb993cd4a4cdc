"""Ctrl-C."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class Interrupted(KeyboardInterrupt):
    """Ctrl-C stopped a search. `result` is the Recommendation so far, with the best validated policy."""

    def __init__(self, result: Any) -> None:
        super().__init__("The best policy so far is in this exception's `result`.")
        self.result = result


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Ctrl-C takes effect when the block is over."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    came: list[int] = []
    handlers = {each: signal.getsignal(each) for each in (signal.SIGINT, signal.SIGTERM)}
    handlers = {each: handler for each, handler in handlers.items() if callable(handler)}
    for each in handlers:
        signal.signal(each, lambda number, _: came.append(number))
    try:
        yield
    finally:
        for each, handler in handlers.items():
            signal.signal(each, handler)
    if came:
        signal.raise_signal(came[0])
