"""What a run may spend: wall time, or environment steps."""

import math
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from numbers import Real

from advisor.errors import InputError

DEFAULT_SECONDS = 30.0
_UNITS = {"ms": 1e-3, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
_TERM = r"(\d+\.?\d*|\.\d+)\s*(ms|sec|min|s|m|h|d)\s*"


def parse_duration(duration: str | float) -> float:
    """Seconds, from a number or from text such as 30s, 5m or 1h30m."""
    text = str(duration).strip().lower()
    seconds = math.nan
    if isinstance(duration, timedelta):
        seconds = duration.total_seconds()
    elif (isinstance(duration, Real) and not isinstance(duration, bool)) or re.fullmatch(r"\d+\.?\d*", text):
        seconds = float(text)
    elif re.fullmatch(f"({_TERM})+", text):
        seconds = sum(float(number) * _UNITS[unit] for number, unit in re.findall(_TERM, text))
    if not 0 < seconds < math.inf:
        raise InputError(f"The budget must be a time above zero, such as 30s, 5m or 1h30m, not {duration!r}.")
    return seconds


@dataclass(frozen=True)
class Budget:
    """Amounts are in seconds or in steps. In steps, no clock affects any decision."""

    seconds: float | None = None
    steps: float | None = None

    @property
    def by_clock(self) -> bool:
        return self.steps is None

    @property
    def total(self) -> float:
        return self.steps or self.seconds or DEFAULT_SECONDS

    def limits(self, amount: float) -> tuple[float, float]:
        """An amount as (steps, seconds)."""
        return (math.inf, amount) if self.by_clock else (amount, math.inf)

    def cost(self, steps: float, seconds_per_step: float) -> float:
        return steps * seconds_per_step if self.by_clock else steps


class Stopwatch:
    def __init__(self, seconds: float = 0.0) -> None:
        self._started, self._paused_at = time.monotonic() - seconds, 0.0

    @property
    def seconds(self) -> float:
        return (self._paused_at or time.monotonic()) - self._started

    @contextmanager
    def paused(self) -> Iterator[None]:
        self._paused_at = time.monotonic()
        try:
            yield
        finally:
            self._started, self._paused_at = self._started + time.monotonic() - self._paused_at, 0.0
