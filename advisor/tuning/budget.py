"""What a run may spend: wall time, or environment steps."""

import math
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from numbers import Real
from typing import Any

from advisor.checks import whole_number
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


class Budget:
    """Amounts are in seconds or in steps. In steps, no clock affects any decision."""

    def __init__(self, duration: str | float | None = None, steps: int | None = None) -> None:
        if duration is not None and steps is not None:
            raise InputError("Give a budget in time or in steps, not both.")
        self.by_clock, self.is_stated = steps is None, (duration, steps) != (None, None)
        seconds = DEFAULT_SECONDS if duration is None else parse_duration(duration)
        self.total = seconds if steps is None else float(whole_number("steps", steps, 1))
        self.env_steps, self._paused_at = 0, 0.0
        self.start()

    def start(self) -> None:
        self._started = time.monotonic()

    def carry_on(self, spent: Sequence[Any]) -> None:
        self._started, self.env_steps = time.monotonic() - spent[0], spent[1]

    @property
    def spent(self) -> tuple[float, int]:
        """Seconds and steps."""
        return (self._paused_at or time.monotonic()) - self._started, self.env_steps

    @property
    def left(self) -> float:
        return self.total - self.spent[0 if self.by_clock else 1]

    def limits(self, amount: float) -> tuple[float, float]:
        """An amount as (steps, seconds)."""
        return (math.inf, amount) if self.by_clock else (amount, math.inf)

    def cost(self, steps: float, seconds_per_step: float) -> float:
        return steps * seconds_per_step if self.by_clock else steps

    @contextmanager
    def paused(self) -> Iterator[None]:
        self._paused_at = time.monotonic()
        try:
            yield
        finally:
            self._started, self._paused_at = self._started + time.monotonic() - self._paused_at, 0.0
