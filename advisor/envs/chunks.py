"""Compiled code sees neither the clock nor Ctrl-C, so it is called for a moment at a time."""

import time
from collections.abc import Callable

from advisor import watchdog
from advisor.envs.simulator import TOTAL_STEPS
from advisor.kernels import Ints
from metafeatures import Allowance

_CHUNK_SECONDS = 0.05


def in_chunks(clock: Ints, advance: Callable[[int], bool], allowance: Allowance) -> int:
    """Call `advance(steps)` until it returns False or the allowance is spent, and return the steps taken."""
    chunk, total, goes_on = 1.0, 0, True
    while goes_on and not allowance.exhausted:
        before, started = clock[TOTAL_STEPS], time.perf_counter()
        goes_on = advance(int(min(chunk, allowance.steps_left)))
        taken, seconds = int(clock[TOTAL_STEPS] - before), time.perf_counter() - started
        allowance.spend(taken)
        total += taken
        watchdog.beat()
        chunk = max(1, taken * min(4, min(_CHUNK_SECONDS, allowance.seconds_left / 2) / max(seconds, 1e-9)))
    return total
